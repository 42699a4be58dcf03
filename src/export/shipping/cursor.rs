//! How far each class of the log has been acknowledged, and what was pruned before it could be.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::model::{Class, Entry, Gap, GapCause, Kind, Logged, Seq, Time};
use crate::store::Snapshot;

/// A cursor holds for one store, database and cluster name. With any other, all is shipped again, and folds.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Cursor {
    pub store: String,
    destination: String,
    pub classes: BTreeMap<Class, Position>,
    /// The number of the last heartbeat that was acknowledged.
    #[serde(default)]
    pub beat: u64,
    /// The last gap that was shipped and may be of an etcd restore.
    #[serde(default)]
    pub restored: Seq,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Position {
    pub seq: Seq,
    pub time: Time,
    /// Where the class's history began when shipping did.
    pub since: Time,
    /// The horizons ahead that need no gap: they were there from the start, or have had theirs.
    known: BTreeSet<Horizon>,
}

/// Up to here, events are gone: in one namespace, or with the empty one in any.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Horizon {
    seq: Seq,
    time: Time,
    namespace: String,
}

fn horizons_beyond(snapshot: &Snapshot<'_>, class: Class, after: Seq) -> BTreeSet<Horizon> {
    let log = snapshot.log();
    let shared = [("", log.horizon(class)), ("", log.unthinned(log.horizon(class)))];
    let ahead = shared.into_iter().chain(log.cuts(class)).filter(|(_, horizon)| horizon.seq > after);
    ahead.map(|(namespace, it)| Horizon { seq: it.seq, time: it.time, namespace: namespace.to_owned() }).collect()
}

impl Cursor {
    /// Starts again if the cursor is not of this log, and starts a class that is new at its oldest event.
    pub fn adapt(&mut self, snapshot: &Snapshot<'_>, destination: &str, classes: &[Class]) {
        let head = snapshot.head();
        if self.store != head.store_id
            || self.destination != destination
            || self.classes.values().any(|it| it.seq > head.seq)
        {
            *self = Self { store: head.store_id.clone(), destination: destination.to_owned(), ..Self::default() };
        }
        for &class in classes {
            self.classes.entry(class).or_insert_with(|| {
                let (oldest, whole) = (snapshot.log().horizon(class), snapshot.log().horizon_for(class, None, None));
                // A store that is still empty has not begun.
                let time = if head.seq == 0 { Time::now() } else { oldest.time };
                Position {
                    seq: oldest.seq,
                    time,
                    since: whole.time,
                    known: horizons_beyond(snapshot, class, oldest.seq),
                }
            });
        }
    }

    /// Starts again for a database that has lost an unknown part. Whatever the store has pruned since shipping
    /// began may be in that part, so it gets a gap.
    pub fn rewind(&mut self, snapshot: &Snapshot<'_>) {
        (self.beat, self.restored) = (0, 0);
        for (&class, position) in &mut self.classes {
            let mut known = horizons_beyond(snapshot, class, 0);
            known.retain(|horizon| horizon.time <= position.since);
            let time = position.since.max(snapshot.head().began);
            *position = Position { seq: 0, time, since: position.since, known };
        }
    }

    /// The last event, with its time, up to which all of these classes are acknowledged.
    pub fn reached(&self, classes: &[Class]) -> (Seq, Time) {
        classes.iter().filter_map(|class| self.classes.get(class)).map(|it| (it.seq, it.time)).min().unwrap_or_default()
    }
}

impl Position {
    /// A gap for each horizon that has moved past the position since the last call.
    pub fn take_gaps(&mut self, snapshot: &Snapshot<'_>, class: Class) -> Vec<Logged> {
        let known = std::mem::replace(&mut self.known, horizons_beyond(snapshot, class, self.seq));
        let gap = |Horizon { seq, time, namespace }: &Horizon| Logged {
            seq: *seq,
            key: Kind::STORE.key(namespace, ""),
            entry: Entry::of_gap(*time, Gap::since(Some(self.time), GapCause::NotShipped)),
        };
        self.known.difference(&known).map(gap).collect()
    }
}
