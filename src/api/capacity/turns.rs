//! The few turns in which work runs, and the queue for them.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

use super::{Held, Quota};

/// Most work ends sooner by itself, so a turn is taken away only once it has lasted, and been awaited, this long.
const PATIENCE: Duration = Duration::from_secs(1);

/// A semaphore for each caller who has or awaits a turn, and one twice as large for all.
pub struct Turns {
    per_caller: usize,
    all: Arc<Semaphore>,
    callers: Mutex<HashMap<String, Weak<Semaphore>>>,
    running: Quota,
}

pub struct Turn {
    // Fields are dropped in order, so `running` has room by the time that a permit is free.
    pub held: Held,
    _permits: [OwnedSemaphorePermit; 2],
}

impl Turns {
    pub fn new(per_caller: usize) -> Self {
        let running = Quota::new(per_caller, format!("{per_caller} turns"));
        Self { per_caller, all: Arc::new(Semaphore::new(2 * per_caller)), callers: Mutex::default(), running }
    }

    fn semaphore_of(&self, caller: &str) -> Arc<Semaphore> {
        let mut callers = self.callers.lock();
        callers.get(caller).and_then(Weak::upgrade).unwrap_or_else(|| {
            let own = Arc::new(Semaphore::new(self.per_caller));
            callers.retain(|_, semaphore| semaphore.strong_count() > 0);
            callers.insert(caller.to_owned(), Arc::downgrade(&own));
            own
        })
    }

    /// A caller queues behind its own work first, so it has few places in the queue that all share.
    pub async fn wait(&self, caller: &str) -> Option<Turn> {
        let own = self.semaphore_of(caller).acquire_owned().await.ok()?;
        let mut queued = pin!(Arc::clone(&self.all).acquire_owned());
        loop {
            if let Ok(shared) = timeout(PATIENCE, &mut queued).await {
                return Some(Turn { _permits: [own, shared.ok()?], held: self.running.take(caller, 1).ok()? });
            }
            self.running.make_way_for(caller, PATIENCE);
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;
    use crate::api::capacity::lost;

    #[tokio::test]
    async fn a_caller_who_has_all_its_turns_leaves_some_for_another() {
        let turns = Turns::new(2);
        let taken = ["greedy", "greedy", "greedy", "other"].map(|caller| turns.wait(caller).now_or_never());
        assert_eq!(taken.map(|turn| turn.is_some()), [true, true, false, true]);
    }

    #[tokio::test]
    async fn a_long_second_turn_gives_way_to_a_caller_who_has_none() {
        let turns = Turns::new(2);
        let [_first, second, _others @ ..] =
            ["a", "a", "b", "c"].map(|caller| turns.wait(caller).now_or_never().flatten().unwrap());
        let stop_when_lost = async move { lost([&second.held]).wait().map(|()| drop(second)).await };
        assert!(tokio::join!(turns.wait("d"), stop_when_lost).0.is_some());
    }
}
