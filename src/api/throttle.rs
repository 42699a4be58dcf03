//! Keeps a warning that anyone can cause from filling the log.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

const WARN_EVERY: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Throttle(Mutex<Option<Instant>>);

impl Throttle {
    /// Whether to warn now, which begins the next pause.
    pub fn is_due(&self) -> bool {
        let mut warned = self.0.lock();
        let is_due = warned.is_none_or(|last| last.elapsed() >= WARN_EVERY);
        if is_due {
            *warned = Some(Instant::now());
        }
        is_due
    }
}
