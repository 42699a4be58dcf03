//! How long a watcher waits after a fault, and when it believes a denial.
//!
//! An API server that is starting denies rights and kinds that it has. Believing that would blind
//! a source, or delete all its objects, so a denial counts only once the server has said that it is
//! ready. Where it never says so, the denial counts when it has been repeated for long enough.

use std::time::Duration;

use super::client::Client;

pub const FIRST_RETRY: Duration = Duration::from_millis(200);
const LONGEST_RETRY: Duration = Duration::from_secs(15);
/// With the waits between them, these take about twenty seconds.
const DENIALS_TO_BELIEVE: u32 = 7;

pub struct Patience {
    /// Tries in a row that got nowhere.
    tries: u32,
    denials: u32,
    was_down: bool,
}

impl Patience {
    /// A source that has never been listed has nothing to lose, so its first denial is believed.
    pub fn new(was_listed: bool) -> Self {
        Self { tries: 0, denials: if was_listed { 0 } else { DENIALS_TO_BELIEVE }, was_down: false }
    }

    pub fn next_wait(&mut self) -> Duration {
        let longest = FIRST_RETRY.saturating_mul(1 << self.tries.min(16)).min(LONGEST_RETRY);
        self.tries = self.tries.saturating_add(1);
        longest.mul_f64(0.5 + fastrand::f64() / 2.0)
    }

    /// After progress or news, earlier faults say nothing about the next try.
    pub fn renew(&mut self) {
        self.tries = 0;
    }

    /// The next denial would be news.
    pub fn forget_denials(&mut self) {
        self.denials = 0;
    }

    /// A server that is back has a 429 or a 410 in store, which should not cost an outage's wait.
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
        // This one may date from before the server was ready, but the next will not.
        let is_ready = client.get_bytes("/readyz").await.is_ok();
        self.denials = if is_ready { DENIALS_TO_BELIEVE } else { self.denials + 1 };
        true
    }
}
