//! How much goes on at once, shared out so that no caller can take it all.
//!
//! A request first takes a place in a [`Quota`], or is refused. It then waits for one of the few
//! [`Turns`] to run. One caller gets at most half of either.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::problem::{Code, Problem};

/// Each lane has its own places and turns, so that long questions never keep a short one waiting.
#[derive(Clone, Copy)]
pub enum Lane {
    Queries,
    Lookups,
    /// Here the namespace stands for the caller, which is always the API server.
    Webhook,
    Followers,
}

pub struct Capacity {
    queries: (Quota, Turns),
    lookups: (Quota, Turns),
    webhook: (Quota, Turns),
    followers: (Quota, Turns),
    pub backups: Quota,
    /// In KiB.
    pub uploads: Quota,
}

impl Default for Capacity {
    fn default() -> Self {
        let lane = |places: usize, what: &str| (Quota::new(places, format!("{places} {what}")), Turns::new(2));
        Self {
            queries: lane(128, "queries at once"),
            lookups: lane(128, "lookups at once"),
            webhook: lane(128, "reviews at once"),
            followers: lane(256, "followers"),
            backups: Quota::new(2, "2 backups at once".into()),
            uploads: Quota::new(64 << 10, "64 MiB of request bodies at once".into()),
        }
    }
}

impl Capacity {
    pub fn lane(&self, lane: Lane) -> &(Quota, Turns) {
        match lane {
            Lane::Queries => &self.queries,
            Lane::Lookups => &self.lookups,
            Lane::Webhook => &self.webhook,
            Lane::Followers => &self.followers,
        }
    }
}

/// Given back when dropped.
pub struct Held(#[expect(dead_code, reason = "held for their drop")] [OwnedSemaphorePermit; 2]);

/// A semaphore for each caller who holds or awaits anything, and one twice as large for all.
struct Shares {
    per_caller: usize,
    all: Arc<Semaphore>,
    callers: Mutex<HashMap<String, Weak<Semaphore>>>,
}

impl Shares {
    fn new(per_caller: usize) -> Self {
        Self { per_caller, all: Arc::new(Semaphore::new(2 * per_caller)), callers: Mutex::default() }
    }

    fn of(&self, caller: &str) -> Arc<Semaphore> {
        let mut callers = self.callers.lock();
        callers.get(caller).and_then(Weak::upgrade).unwrap_or_else(|| {
            let share = Arc::new(Semaphore::new(self.per_caller));
            callers.retain(|_, share| share.strong_count() > 0);
            callers.insert(caller.to_owned(), Arc::downgrade(&share));
            share
        })
    }
}

pub struct Quota {
    shares: Shares,
    limit: String,
}

impl Quota {
    fn new(per_caller: usize, limit: String) -> Self {
        Self { shares: Shares::new(per_caller), limit }
    }

    pub fn take(&self, caller: &str, amount: u32) -> Result<Held, Problem> {
        let take = |from: Arc<Semaphore>, whose: &str| {
            let overloaded = || format!("overloaded: the limit is {} for one caller{whose}; try again", self.limit);
            from.try_acquire_many_owned(amount).map_err(|_| Problem::new(Code::Overloaded, overloaded()))
        };
        Ok(Held([take(self.shares.of(caller), "")?, take(Arc::clone(&self.shares.all), ", and twice that for all")?]))
    }
}

pub struct Turns(Shares);

impl Turns {
    pub fn new(per_caller: usize) -> Self {
        Self(Shares::new(per_caller))
    }

    /// A caller queues behind its own work first, so it has few places in the queue that all share.
    pub async fn wait(&self, caller: &str) -> Option<Held> {
        let own = self.0.of(caller).acquire_owned().await.ok()?;
        Some(Held([own, Arc::clone(&self.0.all).acquire_owned().await.ok()?]))
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[test]
    fn a_caller_who_has_used_up_a_quota_leaves_room_for_another() {
        let quota = Quota::new(3, "3 things".into());
        let _all = quota.take("greedy", 3).unwrap();
        assert_eq!(["greedy", "other"].map(|caller| quota.take(caller, 1).is_ok()), [false, true]);
    }

    #[test]
    fn a_caller_who_has_all_its_turns_leaves_some_for_another() {
        let turns = Turns::new(2);
        let taken = ["greedy", "greedy", "greedy", "other"].map(|caller| turns.wait(caller).now_or_never());
        assert_eq!(taken.map(|turn| turn.is_some()), [true, true, false, true]);
    }
}
