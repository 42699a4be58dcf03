//! Which connection is closed when there are too many. A new one always gets in, since it may be a probe.
//!
//! A connection is a stranger's, and counts under its address, until a request on it names a caller. Strangers
//! beyond their share give way first, so no flood without a token costs a caller anything. Among strangers or
//! among callers, the one with the most connections loses one.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::net::IpAddr;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use crate::api::limits::{MAX_CONNECTIONS, STRANGERS_CONNECTIONS};

#[derive(Clone, PartialEq, Eq, Hash)]
enum Owner {
    Stranger(IpAddr),
    Caller(Arc<str>),
}

/// The order in which one owner's connections give way, each with the tick at which it entered that state.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Idle(u64),
    Busy(Reverse<u64>),
}

#[derive(Default)]
struct Table {
    by_id: HashMap<u64, (Owner, Rank, CancellationToken)>,
    by_owner: HashMap<Owner, BTreeMap<Rank, u64>>,
    strangers: usize,
    ticks: u64,
}

impl Table {
    fn tick(&mut self) -> u64 {
        self.ticks += 1;
        self.ticks
    }

    fn insert(&mut self, id: u64, owner: Owner, rank: Rank, displaced: CancellationToken) {
        self.strangers += usize::from(matches!(owner, Owner::Stranger(_)));
        self.by_owner.entry(owner.clone()).or_default().insert(rank, id);
        self.by_id.insert(id, (owner, rank, displaced));
    }

    fn remove(&mut self, id: u64) -> Option<(Owner, CancellationToken)> {
        let (owner, rank, displaced) = self.by_id.remove(&id)?;
        self.strangers -= usize::from(matches!(owner, Owner::Stranger(_)));
        let owned = self.by_owner.get_mut(&owner)?;
        owned.remove(&rank);
        if owned.is_empty() {
            self.by_owner.remove(&owner);
        }
        Some((owner, displaced))
    }

    fn displace_one(&mut self) -> Option<()> {
        let is_strangers_turn = self.strangers >= STRANGERS_CONNECTIONS;
        let owners = self.by_owner.iter().filter(|(owner, _)| matches!(owner, Owner::Stranger(_)) == is_strangers_turn);
        let firsts = owners.filter_map(|(_, owned)| Some((Reverse(owned.len()), owned.first_key_value()?)));
        let (_, (_, &id)) = firsts.min()?;
        self.remove(id).map(|(_, displaced)| displaced.cancel())
    }
}

#[derive(Default)]
pub struct Seats(Arc<Mutex<Table>>);

/// One connection's place, which is free again when this is dropped.
pub struct Seat {
    pub address: IpAddr,
    /// Cancelled when the connection has to close.
    pub displaced: CancellationToken,
    id: u64,
    table: Arc<Mutex<Table>>,
}

/// The connection is idle again when this is dropped.
pub struct Busy(Arc<Seat>);

impl Seats {
    pub fn admit(&self, address: IpAddr) -> Seat {
        let mut table = self.0.lock();
        if table.by_id.len() >= MAX_CONNECTIONS {
            table.displace_one();
        }
        let (id, displaced) = (table.tick(), CancellationToken::new());
        table.insert(id, Owner::Stranger(address), Rank::Idle(id), displaced.clone());
        Seat { address, displaced, id, table: Arc::clone(&self.0) }
    }
}

impl Seat {
    pub fn serve(self: Arc<Self>, caller: Arc<str>) -> Busy {
        self.change(Some(Owner::Caller(caller)), |tick| Rank::Busy(Reverse(tick)));
        Busy(self)
    }

    fn change(&self, new_owner: Option<Owner>, rank: fn(u64) -> Rank) {
        let mut table = self.table.lock();
        if let Some((owner, displaced)) = table.remove(self.id) {
            let rank = rank(table.tick());
            table.insert(self.id, new_owner.unwrap_or(owner), rank, displaced);
        }
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.table.lock().remove(self.id);
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        self.0.change(None, Rank::Idle);
    }
}
