//! Places that are taken or refused at once, and taken away from the caller who holds the most.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use crate::query::{Code, Problem};

/// Who holds how much of one thing.
#[derive(Default)]
struct Ledger {
    callers: HashMap<Arc<str>, Share>,
    total: usize,
    last_id: u64,
}

#[derive(Default)]
struct Share {
    /// By id, and so oldest first.
    holdings: BTreeMap<u64, Holding>,
    total: usize,
}

struct Holding {
    amount: usize,
    since: Instant,
    lost: CancellationToken,
}

impl Ledger {
    fn held_by(&self, caller: &str) -> usize {
        self.callers.get(caller).map_or(0, |share| share.total)
    }

    fn add(&mut self, held: &Held, amount: usize) {
        let share = self.callers.entry(Arc::clone(&held.caller)).or_default();
        let new = || Holding { amount: 0, since: Instant::now(), lost: held.lost.clone() };
        share.holdings.entry(held.id).or_insert_with(new).amount += amount;
        share.total += amount;
        self.total += amount;
    }

    fn remove(&mut self, caller: &str, id: u64) -> Option<Holding> {
        let share = self.callers.get_mut(caller)?;
        let holding = share.holdings.remove(&id)?;
        share.total -= holding.amount;
        self.total -= holding.amount;
        if share.holdings.is_empty() {
            self.callers.remove(caller);
        }
        Some(holding)
    }

    /// Takes the newest holding of at least this age from the caller who holds the most, if that is more than `fair`.
    fn displace(&mut self, fair: usize, age: Duration) -> Option<()> {
        let greedy = self.callers.iter().filter(|(_, share)| share.total > fair);
        let (caller, share) = greedy.max_by_key(|(_, share)| share.total)?;
        let (id, _) = share.holdings.iter().rfind(|(_, holding)| holding.since.elapsed() >= age)?;
        let (caller, id) = (Arc::clone(caller), *id);
        self.remove(&caller, id).map(|holding| holding.lost.cancel())
    }
}

pub struct Quota(Arc<Limited>);

struct Limited {
    ledger: Mutex<Ledger>,
    per_caller: usize,
    limit: String,
}

/// A part of a quota, which is given back when dropped. Its holder must stop once it is [`lost`].
pub struct Held {
    quota: Arc<Limited>,
    caller: Arc<str>,
    id: u64,
    lost: CancellationToken,
}

impl Quota {
    pub(super) fn new(per_caller: usize, limit: String) -> Self {
        Self(Arc::new(Limited { ledger: Mutex::default(), per_caller, limit }))
    }

    /// A part that is empty as yet.
    pub fn open(&self, caller: &str) -> Held {
        let mut ledger = self.0.ledger.lock();
        ledger.last_id += 1;
        Held { quota: Arc::clone(&self.0), caller: caller.into(), id: ledger.last_id, lost: CancellationToken::new() }
    }

    /// Takes a part of at least this age from whoever would still hold more than this caller with one more.
    pub(super) fn make_way_for(&self, caller: &str, age: Duration) {
        let mut ledger = self.0.ledger.lock();
        let wanted = ledger.held_by(caller) + 1;
        ledger.displace(wanted, age);
    }

    pub fn take(&self, caller: &str, amount: usize) -> Result<Held, Problem> {
        let held = self.open(caller);
        held.grow(amount).map(|()| held)
    }
}

impl Held {
    pub fn grow(&self, amount: usize) -> Result<(), Problem> {
        let Limited { ledger, per_caller, limit } = &*self.quota;
        let overloaded = |whose: &str| {
            Problem::new(Code::Overloaded, format!("overloaded: the limit is {limit} for one caller{whose}; try again"))
        };
        let mut ledger = ledger.lock();
        let wanted = ledger.held_by(&self.caller) + amount;
        if wanted > *per_caller {
            return Err(overloaded(""));
        }
        while ledger.total + amount > 2 * per_caller {
            ledger.displace(wanted, Duration::ZERO).ok_or_else(|| overloaded(", and twice that for all"))?;
        }
        ledger.add(self, amount);
        Ok(())
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.quota.ledger.lock().remove(&self.caller, self.id);
    }
}

/// The moment at which any of some parts is given to another caller.
pub struct Lost(Vec<CancellationToken>);

pub fn lost<'a>(parts: impl IntoIterator<Item = &'a Held>) -> Lost {
    Lost(parts.into_iter().map(|held| held.lost.clone()).collect())
}

impl Lost {
    pub async fn wait(self) {
        if self.0.iter().map(CancellationToken::cancelled).collect::<FuturesUnordered<_>>().next().await.is_none() {
            std::future::pending().await
        }
    }

    /// What the work gives, unless it has to give way first.
    pub async fn or<T>(self, work: impl Future<Output = T>) -> Result<T, Problem> {
        let detail = "overloaded: this caller held the most, and had to give way to another; try again";
        tokio::select! {
            biased;
            () = self.wait() => Err(Problem::new(Code::Overloaded, detail)),
            done = work => Ok(done),
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    fn is_lost(held: &Held) -> bool {
        lost([held]).wait().now_or_never().is_some()
    }

    #[test]
    fn a_caller_who_has_used_up_a_quota_leaves_room_for_another() {
        let quota = Quota::new(3, "3 things".into());
        let _all = quota.take("greedy", 3).unwrap();
        assert_eq!(["greedy", "other"].map(|caller| quota.take(caller, 1).is_ok()), [false, true]);
    }

    #[test]
    fn the_caller_who_holds_the_most_gives_up_its_newest() {
        let quota = Quota::new(3, "3 things".into());
        let held = ["a", "a", "a", "b", "b", "c", "d"].map(|caller| quota.take(caller, 1).unwrap());
        assert_eq!(held.each_ref().map(is_lost), [false, false, true, false, false, false, false]);
    }

    #[test]
    fn nobody_gives_way_to_one_who_would_then_hold_more() {
        let quota = Quota::new(2, "2 things".into());
        let _held = ["a", "a", "b", "c"].map(|caller| quota.take(caller, 1).unwrap());
        assert!(quota.take("b", 1).is_err());
    }
}
