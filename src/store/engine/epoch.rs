//! Keeps sled from freeing its log buffer under one of its own threads.
//!
//! sled frees what it has replaced two epochs later, and the epoch waits for every pinned thread. But its
//! flushes take the log buffer unpinned, so a thread that is descheduled just then uses freed memory.
//! They do hold sled's process-wide lock, for reading. So one thread here is always pinned, and lets the
//! epoch move on only while it holds that lock for writing.

use std::cell::RefCell;
use std::sync::{OnceLock, mpsc};
use std::thread::Thread;
use std::time::Duration;

use sled::Transactional;
use sled::transaction::abort;

use super::watchdog;

/// Each advance holds up sled's readers, and the wait for the next keeps its garbage alive.
const ADVANCE_EVERY: Duration = Duration::from_millis(2);

static HOLDER: OnceLock<Result<Thread, String>> = OnceLock::new();

/// Must come before each use of sled. The epoch hardly moves between uses, so an idle store costs little.
pub fn note_use() -> Result<(), String> {
    HOLDER.get_or_init(start).as_ref().map(Thread::unpark).map_err(Clone::clone)
}

fn start() -> Result<Thread, String> {
    let (pinned, is_pinned) = mpsc::channel();
    let holder = std::thread::Builder::new().name("sled epoch".into()).spawn(move || {
        crate::budget::share_arena();
        let pin = RefCell::new(sled::crossbeam_pin());
        pinned.send(()).ok();
        loop {
            std::thread::park();
            exclusively(|| pin.borrow_mut().repin());
            watchdog::note_progress();
            std::thread::sleep(ADVANCE_EVERY);
        }
    });
    let holder = holder.map(|holder| holder.thread().clone());
    let holder = holder.and_then(|holder| watchdog::start(holder.clone()).map(|()| holder));
    is_pinned.recv().ok();
    holder.map_err(|error| format!("a thread cannot be started: {error}"))
}

/// A transaction takes the lock, even one over no trees.
fn exclusively(work: impl Fn()) {
    let trees: &[sled::Tree] = &[];
    let work_and_abort = |_: &_| {
        work();
        abort::<(), ()>(())
    };
    trees.transaction(work_and_abort).ok();
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::time::Instant;

    use super::*;

    #[test]
    fn nothing_is_freed_until_those_inside_sled_have_left() {
        let buffer = Arc::new(());
        let is_freed_by_use = || {
            note_use().unwrap();
            sled::crossbeam_pin().flush();
            Arc::strong_count(&buffer) == 1
        };
        note_use().unwrap();
        exclusively(|| {
            let replaced = Arc::clone(&buffer);
            sled::crossbeam_pin().defer(move || drop(replaced));
            assert!(!(0..10_000).any(|_| is_freed_by_use()));
        });
        let deadline = Instant::now() + Duration::from_secs(120);
        while !is_freed_by_use() {
            assert!(Instant::now() < deadline, "it was never freed");
        }
    }
}
