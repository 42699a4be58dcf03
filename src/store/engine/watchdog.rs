//! Ends the process once sled has hung for good.
//!
//! If the disk fills up while sled writes a large page, sled never gives that page's place in its log back. The next
//! flush then waits for ever, holding the lock that all of sled shares. Only a new process gets past that, and the
//! store survives an exit as it does a kill.

use std::io::{self, Write};
use std::sync::atomic::{AtomicU32, Ordering};
use std::thread::Thread;
use std::time::Duration;

const CHECK_EVERY: Duration = Duration::from_secs(5);
/// Checks are counted, and not seconds, so that a process that was suspended does not seem to have hung.
const MAX_MISSED_CHECKS: u32 = 12;

static MISSED_CHECKS: AtomicU32 = AtomicU32::new(0);

/// Each time that `prober` is unparked, it must take sled's lock and then call [`note_progress`].
pub fn start(prober: Thread) -> io::Result<()> {
    let watch = move || {
        while MISSED_CHECKS.fetch_add(1, Ordering::Relaxed) < MAX_MISSED_CHECKS {
            prober.unpark();
            std::thread::sleep(CHECK_EVERY);
        }
        let advice = "the disk may have filled up or stopped answering. Nothing committed is lost; start again";
        writeln!(io::stderr(), "error: sled has hung for a minute: {advice}").ok();
        std::process::exit(2)
    };
    std::thread::Builder::new().name("sled watchdog".into()).spawn(watch).map(drop)
}

pub fn note_progress() {
    MISSED_CHECKS.store(0, Ordering::Relaxed);
}
