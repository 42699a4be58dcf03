//! Every limit on what a client may ask for. Beyond one, a request is refused at once.

use std::sync::Arc;
use std::time::Duration;

use axum::http::StatusCode;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::problem::Problem;

const MAX_BODY_BYTES: usize = 8 << 20;
/// As for YAML.
const MAX_JSON_DEPTH: usize = 100;
pub const MAX_HEADER_BYTES: usize = 64 << 10;
pub const DEFAULT_PAGE: usize = 1_000;
pub const MAX_PAGE: usize = 5_000;
/// For a request's headers, and for an idle connection.
pub const HEADER_TIMEOUT: Duration = Duration::from_secs(15);
pub const BODY_TIMEOUT: Duration = Duration::from_secs(30);
/// For a client that has stopped reading.
pub const WRITE_TIMEOUT: Duration = Duration::from_secs(30);
/// For a client to finish sending a request that has already been refused.
pub const LINGER: Duration = Duration::from_secs(2);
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
/// Not counted of each body, so that large uploads cannot crowd out the webhook's small ones.
const FREE_UPLOAD_KIB: usize = 64;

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
            permits.extend(self.turn_to_scan().await);
        }
        Ok(permits)
    }

    pub async fn turn_to_scan(&self) -> Option<OwnedSemaphorePermit> {
        Arc::clone(&self.scans).acquire_owned().await.ok()
    }

    pub fn admit_follower(&self) -> Result<OwnedSemaphorePermit, Problem> {
        take(&self.followers, 1, || format!("{MAX_FOLLOWERS} followers"))
    }

    pub fn admit_backup(&self) -> Result<OwnedSemaphorePermit, Problem> {
        take(&self.backups, 1, || format!("{MAX_BACKUPS} backups at once"))
    }

    /// Extends `held` to a body's first `size` bytes. Only what has arrived counts, so a client
    /// that announces much and sends little takes nothing from others.
    pub fn admit_upload(&self, held: &mut Option<OwnedSemaphorePermit>, size: usize) -> Result<(), Problem> {
        check_size(size as u64)?;
        let covered = FREE_UPLOAD_KIB + held.as_ref().map_or(0, OwnedSemaphorePermit::num_permits);
        let kib = u32::try_from(size.div_ceil(1 << 10).saturating_sub(covered)).unwrap_or(u32::MAX);
        let more = take(&self.uploads, kib, || format!("{} MiB of request bodies at once", UPLOAD_KIB >> 10))?;
        match held {
            Some(held) => held.merge(more),
            None => *held = Some(more),
        }
        Ok(())
    }
}

pub fn check_size(size: u64) -> Result<(), Problem> {
    if size <= MAX_BODY_BYTES as u64 {
        return Ok(());
    }
    let detail = format!("the body is larger than the limit of {} MiB", MAX_BODY_BYTES >> 20);
    Err(Problem::new(StatusCode::PAYLOAD_TOO_LARGE, detail))
}

/// The JSON parser limits only the fields that it decodes. The YAML parser has a limit of its own.
pub fn check_json_depth(text: &str) -> Result<(), String> {
    if !text.trim_start().starts_with(['{', '[']) {
        return Ok(());
    }
    let (mut bytes, mut depth, mut is_quoted) = (text.bytes(), 0, false);
    while let Some(byte) = bytes.next() {
        match (byte, is_quoted) {
            (b'"', _) => is_quoted = !is_quoted,
            (b'\\', true) => drop(bytes.next()),
            (b'{' | b'[', false) if depth == MAX_JSON_DEPTH => {
                return Err(format!("the body is nested more than {MAX_JSON_DEPTH} deep"));
            }
            (b'{' | b'[', false) => depth += 1,
            (b'}' | b']', false) => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    Ok(())
}
