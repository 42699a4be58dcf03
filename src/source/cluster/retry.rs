//! How long a watcher waits after a fault, and when it believes a denial.
//!
//! An API server that is starting denies rights and kinds that it has. Believing that would blind
//! a source, or delete all its objects, so a denial counts only once the server has said that it is
//! ready. Where it never says so, the denial counts when it has been repeated for long enough.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};

use super::client::Client;

pub const FIRST_RETRY: Duration = Duration::from_millis(200);
const LONGEST_RETRY: Duration = Duration::from_secs(15);
/// With the waits between them, this many denials take about twenty seconds.
const DENIALS_TO_BELIEVE: u32 = 7;

pub struct RetryPolicy {
    waits: ExponentialBackoff,
    denials: u32,
    was_down: bool,
    has_expired: bool,
}

/// Jitter adds up to as much again to each wait.
fn waits() -> ExponentialBackoff {
    let doubling = ExponentialBuilder::new().with_min_delay(FIRST_RETRY / 2).with_max_delay(LONGEST_RETRY / 2);
    doubling.with_jitter().without_max_times().build()
}

impl RetryPolicy {
    /// A source that has never been listed has nothing to lose, so its first denial is believed.
    pub fn new(was_listed: bool) -> Self {
        Self {
            waits: waits(),
            denials: if was_listed { 0 } else { DENIALS_TO_BELIEVE },
            was_down: false,
            has_expired: false,
        }
    }

    pub fn next_wait(&mut self) -> Duration {
        self.waits.next().unwrap_or(LONGEST_RETRY)
    }

    /// A run's first expiry is what a long stop leads to, and no sign of a server in trouble.
    pub fn is_first_expiry(&mut self) -> bool {
        !std::mem::replace(&mut self.has_expired, true)
    }

    /// Goes back to the shortest wait, as after a success or a change of the CRD.
    pub fn renew(&mut self) {
        self.waits = waits();
    }

    /// Makes the next denial one that must be confirmed before it is believed.
    pub fn forget_denials(&mut self) {
        self.denials = 0;
    }

    /// A server that has just come back often answers 429 or 410 first. The wait after that must be
    /// short, not the long one that the outage has led to.
    pub fn note_server(&mut self, is_up: bool) {
        if std::mem::replace(&mut self.was_down, !is_up) && is_up {
            self.renew();
            self.forget_denials();
        }
    }

    /// Whether to ask again before believing a denial.
    pub async fn doubts(&mut self, client: &Client) -> bool {
        if self.denials >= DENIALS_TO_BELIEVE {
            return false;
        }
        // The denial may date from before the server was ready, so only the next one counts.
        let is_ready = client.get_bytes("/readyz").await.is_ok();
        self.denials = if is_ready { DENIALS_TO_BELIEVE } else { self.denials + 1 };
        true
    }
}
