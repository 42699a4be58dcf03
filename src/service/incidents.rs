//! Counts what befalls the pods under VPAs, by following the log from where this run began.

use std::collections::BTreeMap;

use parking_lot::Mutex;

use crate::model::{Action, Class, EventFilter, History, Kind, Logged, Origin, Read, Seq, Settings};
use crate::rules::upstream::matching::match_pod;
use crate::store::Snapshot;

#[derive(Clone, Copy, Default)]
pub struct IncidentCounts {
    pub evictions: u64,
    pub oom_kills: u64,
}

pub struct Incidents {
    /// The last entry that has been counted. Holding it keeps two rounds from counting the same.
    counted: Mutex<Seq>,
    by_namespace: Mutex<BTreeMap<String, IncidentCounts>>,
}

impl Incidents {
    pub fn after(seq: Seq) -> Self {
        Self { counted: Mutex::new(seq), by_namespace: Mutex::default() }
    }

    pub fn counts(&self) -> BTreeMap<String, IncidentCounts> {
        self.by_namespace.lock().clone()
    }

    pub fn catch_up(&self, snapshot: &Snapshot<'_>, settings: &Settings) -> Read<()> {
        let (kinds, mut counted) = ([Kind::POD, Kind::EVENT], self.counted.lock());
        let after = std::mem::replace(&mut *counted, snapshot.head().seq);
        // A new store's first lists show only what happened before.
        if after == 0 || !snapshot.revisions().has_changed(kinds.iter(), after) {
            return Ok(());
        }
        let (classes, kinds) = (vec![Class::Pods], Some(kinds.into()));
        let filter = EventFilter { classes, kinds, namespace: None, name: None, identities: false };
        for logged in snapshot.events(&filter, after)? {
            let logged = logged?;
            let evictions =
                u64::from(logged.key.kind == Kind::EVENT && matches!(logged.entry.action, Action::Added(_)));
            let oom_kills = oom_kills(snapshot, &logged, settings)?;
            if logged.entry.origin != Origin::FirstList && evictions + oom_kills > 0 {
                let mut all = self.by_namespace.lock();
                let counts = all.entry(logged.key.namespace.into()).or_default();
                *counts =
                    IncidentCounts { evictions: counts.evictions + evictions, oom_kills: counts.oom_kills + oom_kills };
            }
        }
        Ok(())
    }
}

fn oom_kills(snapshot: &Snapshot<'_>, logged: &Logged, settings: &Settings) -> Read<u64> {
    let killed = logged.entry.action.object().and_then(|object| Some((object, object.pod()?)));
    let Some((object, pod)) = killed.filter(|(_, pod)| pod.killed_since(None).next().is_some()) else { return Ok(0) };
    let before = snapshot.object_before(&logged.key, logged.seq)?;
    let kills = pod.killed_since(before.as_ref().and_then(|(_, before)| before.pod())).count() as u64;
    Ok(if kills > 0 && match_pod(snapshot, object, settings)?.vpa.is_some() { kills } else { 0 })
}
