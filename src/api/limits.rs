//! Every limit on what a client may ask for. Beyond one, a request is refused at once.

use std::sync::Arc;
use std::time::Duration;

use axum::http::StatusCode;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::problem::Problem;

pub const MAX_BODY_BYTES: usize = 8 << 20;
pub const MAX_HEADER_BYTES: usize = 64 << 10;
pub const DEFAULT_PAGE: usize = 1_000;
pub const MAX_PAGE: usize = 5_000;
/// For a request's headers, and for an idle connection.
pub const HEADER_TIMEOUT: Duration = Duration::from_secs(15);
pub const BODY_TIMEOUT: Duration = Duration::from_secs(30);
/// For a client that has stopped reading.
pub const WRITE_TIMEOUT: Duration = Duration::from_secs(30);
pub const MAX_CONNECTIONS: usize = 1_024;
/// Beyond `MAX_CONNECTIONS`, this many more get a moment to make one request, if it is a probe.
pub const PROBE_CONNECTIONS: usize = 256;
pub const PROBE_TIMEOUT: Duration = Duration::from_secs(1);

const MAX_QUERIES: usize = 128;
/// Scans hold the writer up, so only a few of the admitted queries run at a time.
const MAX_SCANS: usize = 4;
const MAX_FOLLOWERS: usize = 256;
const MAX_BACKUPS: usize = 2;
/// All bodies together, in KiB.
const UPLOAD_KIB: usize = 64 << 10;

pub struct Capacity {
    queries: Arc<Semaphore>,
    scans: Arc<Semaphore>,
    followers: Arc<Semaphore>,
    backups: Arc<Semaphore>,
    uploads: Arc<Semaphore>,
}

impl Default for Capacity {
    fn default() -> Self {
        let sizes = [MAX_QUERIES, MAX_SCANS, MAX_FOLLOWERS, MAX_BACKUPS, UPLOAD_KIB];
        let [queries, scans, followers, backups, uploads] = sizes.map(|size| Arc::new(Semaphore::new(size)));
        Self { queries, scans, followers, backups, uploads }
    }
}

fn take(
    semaphore: &Arc<Semaphore>,
    permits: u32,
    limit: impl FnOnce() -> String,
) -> Result<OwnedSemaphorePermit, Problem> {
    let taken = Arc::clone(semaphore).try_acquire_many_owned(permits);
    taken.map_err(|_| Problem::unavailable(format!("overloaded: the limit is {}; try again", limit())))
}

impl Capacity {
    pub async fn admit(&self, is_scan: bool) -> Result<Vec<OwnedSemaphorePermit>, Problem> {
        let mut permits = vec![take(&self.queries, 1, || format!("{MAX_QUERIES} queries at once"))?];
        if is_scan {
            permits.extend(Arc::clone(&self.scans).acquire_owned().await);
        }
        Ok(permits)
    }

    pub fn admit_follower(&self) -> Result<OwnedSemaphorePermit, Problem> {
        take(&self.followers, 1, || format!("{MAX_FOLLOWERS} followers"))
    }

    pub fn admit_backup(&self) -> Result<OwnedSemaphorePermit, Problem> {
        take(&self.backups, 1, || format!("{MAX_BACKUPS} backups at once"))
    }

    /// A body of unknown size counts as the largest allowed.
    pub fn admit_upload(&self, size: Option<u64>) -> Result<OwnedSemaphorePermit, Problem> {
        let size = size.unwrap_or(MAX_BODY_BYTES as u64);
        if size > MAX_BODY_BYTES as u64 {
            return Err(too_large());
        }
        let kib = u32::try_from(size.div_ceil(1 << 10)).unwrap_or(u32::MAX);
        take(&self.uploads, kib, || format!("{} MiB of request bodies at once", UPLOAD_KIB >> 10))
    }
}

pub fn too_large() -> Problem {
    Problem::new(
        StatusCode::PAYLOAD_TOO_LARGE,
        format!("the body is larger than the limit of {} MiB", MAX_BODY_BYTES >> 20),
    )
}
