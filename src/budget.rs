//! How much time and memory one piece of work may take, and whether anyone still waits for it.
//!
//! The work runs on one thread, [`within`] a [`Budget`], and its loops call [`check`]. Memory is what
//! that thread has allocated and not freed, as jemalloc counts it. Outside a budget, checks pass.

use std::cell::RefCell;
use std::time::{Duration, Instant};

use tikv_jemalloc_ctl::thread::{ThreadLocal, allocatedp, deallocatedp};
use tikv_jemalloc_ctl::{Access, AsName};
use tokio_util::sync::CancellationToken;

const MEMORY_BYTES: i64 = 64 << 20;

#[derive(Clone, Debug)]
pub struct Budget {
    pub time: Duration,
    /// What earlier steps of the same work still hold.
    pub held_bytes: i64,
    pub cancelled: Option<CancellationToken>,
}

impl Budget {
    /// An unoptimised build takes about ten times as long for the same work.
    pub const USUAL: Self = Self::of(Duration::from_secs(if cfg!(debug_assertions) { 300 } else { 30 }));
    /// For a thread that serves other requests too.
    pub const INSTANT: Self = Self::of(Duration::from_millis(2));

    pub const fn of(time: Duration) -> Self {
        Self { time, held_bytes: 0, cancelled: None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Exhausted {
    #[error("it takes more than the limit of {} s", .0.as_secs())]
    Time(Duration),
    #[error("it takes more than the limit of {} MiB of memory", MEMORY_BYTES >> 20)]
    Memory,
    #[error("nobody waits for it any more")]
    Cancelled,
}

#[derive(Clone)]
struct Running {
    budget: Budget,
    deadline: Instant,
    /// The thread's count at which the work would hold nothing.
    baseline: i64,
    exhausted: Option<Exhausted>,
}

thread_local! {
    static RUNNING: RefCell<Option<Running>> = const { RefCell::new(None) };
    static COUNTERS: Option<(ThreadLocal<u64>, ThreadLocal<u64>)> =
        allocatedp::read().ok().zip(deallocatedp::read().ok());
}

/// Has this thread allocate from jemalloc's first arena. Each arena keeps what was freed in it for
/// some seconds, so with one for each thread, the peaks of separate pieces of work would add up.
pub fn share_arena() {
    b"thread.arena\0".name().write(0_u32).ok();
}

fn allocated() -> i64 {
    COUNTERS.with(|counters| counters.map_or(0, |(taken, freed)| taken.get().wrapping_sub(freed.get()).cast_signed()))
}

/// Fails if any check did, whatever the work made of that. Budgets do not nest.
pub fn within<T>(budget: Budget, work: impl FnOnce() -> T) -> Result<T, Exhausted> {
    struct End;
    impl Drop for End {
        fn drop(&mut self) {
            RUNNING.take();
        }
    }
    let (deadline, baseline) = (Instant::now() + budget.time, allocated() - budget.held_bytes);
    RUNNING.set(Some(Running { budget, deadline, baseline, exhausted: None }));
    let (_end, outcome) = (End, work());
    RUNNING.with_borrow(|running| running.as_ref()?.exhausted).map_or(Ok(outcome), Err)
}

pub fn check() -> Result<(), Exhausted> {
    require_room(0)
}

/// A check for work that is about to take so much more memory in one step.
pub fn require_room(bytes: usize) -> Result<(), Exhausted> {
    RUNNING.with_borrow_mut(|running| {
        let Some(Running { budget, deadline, baseline, exhausted }) = running else { return Ok(()) };
        if budget.cancelled.as_ref().is_some_and(CancellationToken::is_cancelled) {
            *exhausted = Some(Exhausted::Cancelled);
        } else if (allocated() - *baseline).saturating_add_unsigned(bytes as u64) > MEMORY_BYTES {
            *exhausted = Some(Exhausted::Memory);
        } else if Instant::now() >= *deadline {
            *exhausted = Some(Exhausted::Time(budget.time));
        }
        exhausted.map_or(Ok(()), Err)
    })
}

pub fn deadline() -> Option<Instant> {
    RUNNING.with_borrow(|running| Some(running.as_ref()?.deadline))
}

pub fn held_bytes() -> i64 {
    RUNNING.with_borrow(|running| running.as_ref().map_or(0, |running| allocated() - running.baseline))
}

/// Goes on with the same budget on a thread that has a larger stack.
pub fn with_stack<T: Send>(bytes: usize, work: impl FnOnce() -> T + Send) -> std::io::Result<T> {
    let leave = || RUNNING.take().map(|running| Running { baseline: running.baseline - allocated(), ..running });
    let enter =
        |left: Option<Running>| RUNNING.set(left.map(|it| Running { baseline: it.baseline + allocated(), ..it }));
    let left = leave();
    let joined = std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(bytes).spawn_scoped(scope, || {
            enter(left.clone());
            (work(), leave())
        });
        thread?.join().map_err(|_| std::io::Error::other("its thread panicked"))
    });
    // A thread that failed hands nothing back, and the rest of the work must not go on without a budget.
    let (outcome, left) = joined.map_or_else(|error| (Err(error), left), |(outcome, later)| (Ok(outcome), later));
    enter(left);
    outcome
}

/// Runs work whose result is kept for all. Its memory counts while the result is being made, and not afterwards.
pub fn for_keeping<T>(work: impl FnOnce() -> T) -> T {
    let (held, outcome) = (held_bytes(), work());
    RUNNING.with_borrow_mut(|running| running.iter_mut().for_each(|running| running.baseline = allocated() - held));
    outcome
}

/// Lets the work hold so much more, for something of which a cluster may rightly have very many.
pub fn allow(bytes: usize) {
    RUNNING.with_borrow_mut(|running| {
        running.iter_mut().for_each(|running| running.baseline = running.baseline.saturating_add_unsigned(bytes as u64))
    });
}

/// Runs work on something that all share, such as a cache, without counting the memory that it leaves allocated.
pub fn uncounted<T>(work: impl FnOnce() -> T) -> T {
    let (before, outcome) = (allocated(), work());
    RUNNING.with_borrow_mut(|running| running.iter_mut().for_each(|running| running.baseline += allocated() - before));
    outcome
}

#[cfg(test)]
mod tests {
    use super::*;

    #[global_allocator]
    static ALLOCATOR: tikv_jemallocator::Jemalloc = tikv_jemallocator::Jemalloc;

    fn mebibyte() -> Vec<u8> {
        std::hint::black_box(vec![0; 1 << 20])
    }

    #[test]
    fn memory_that_is_held_counts() {
        let hoard = || (0..100).map(|_| check().map(|()| mebibyte())).collect::<Result<Vec<_>, _>>().is_ok();
        assert_eq!(within(Budget::USUAL, hoard), Err(Exhausted::Memory));
    }

    #[test]
    fn memory_that_another_thread_took_for_it_counts() {
        let hoard =
            || with_stack(1 << 20, || Vec::from_iter((0..100).map(|_| mebibyte()))).map(|_held| check()).is_ok();
        assert_eq!(within(Budget::USUAL, hoard), Err(Exhausted::Memory));
    }

    #[test]
    fn the_budget_outlasts_a_thread_that_fails() {
        let work = || {
            with_stack(1 << 20, || std::panic::resume_unwind(Box::new(()))).map(|()| true).is_err() && check().is_ok()
        };
        assert_eq!(within(Budget::of(Duration::ZERO), work), Err(Exhausted::Time(Duration::ZERO)));
    }

    #[test]
    fn memory_that_is_freed_does_not() {
        assert_eq!(within(Budget::USUAL, || (0..100).all(|_| !mebibyte().is_empty() && check().is_ok())), Ok(true));
    }

    #[test]
    fn a_cache_that_a_read_fills_does_not() {
        let mut cache = Vec::new();
        let read = |_| check().map(|()| uncounted(|| cache.push(mebibyte()))).is_ok();
        assert_eq!(within(Budget::USUAL, || (0..100).all(read)), Ok(true));
    }

    #[test]
    fn what_is_kept_for_all_counts_only_while_it_is_made() {
        let make = |size: usize| for_keeping(|| (0..size).map(|_| check().map(|()| mebibyte())).collect::<Vec<_>>());
        assert_eq!(within(Budget::USUAL, || [50, 50].map(make).len()), Ok(2));
        assert_eq!(within(Budget::USUAL, || make(100).len()), Err(Exhausted::Memory));
    }

    #[test]
    fn work_that_ignores_a_failed_check_still_fails() {
        assert_eq!(within(Budget::of(Duration::ZERO), || check().ok()), Err(Exhausted::Time(Duration::ZERO)));
        assert_eq!(check(), Ok(()));
    }
}
