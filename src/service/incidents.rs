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
        let mut counted = self.counted.lock();
        self.count_beyond(&mut counted, snapshot, settings)?;
        *counted = snapshot.head().seq;
        Ok(())
    }

    /// Moves `counted` on entry by entry, so that the round after a failed read neither skips nor repeats one.
    fn count_beyond(&self, counted: &mut Seq, snapshot: &Snapshot<'_>, settings: &Settings) -> Read<()> {
        let (kinds, after) = ([Kind::POD, Kind::EVENT], *counted);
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
            *counted = logged.seq;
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

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use serde_json::json;

    use super::*;
    use crate::budget::{self, Budget};
    use crate::model::{Change, Position, SourceId, Time};
    use crate::source::project;
    use crate::store::{Mode, UNWATCHED, Writer};

    fn eviction(pod: &str) -> Change {
        let event = json!({"apiVersion": "v1", "kind": "Event", "reason": "EvictedByVPA",
            "metadata": {"namespace": "shop", "name": pod, "uid": pod},
            "involvedObject": {"kind": "Pod", "namespace": "shop", "name": pod}});
        let table = project::table(&Settings::default().cluster_api);
        let projection = table.iter().find(|row| row.kind == Kind::EVENT).unwrap();
        let (resource_version, basis, contact) = Default::default();
        Change::Watched {
            source: SourceId::everywhere(Kind::EVENT),
            seen: Box::new(projection.project(&event.to_string(), "shop").unwrap()),
            position: Position { resource_version, basis, contact },
            origin: Origin::Witnessed,
        }
    }

    #[test]
    fn an_eviction_that_one_round_could_not_read_is_counted_by_the_next() {
        let (folder, settings) = (tempfile::tempdir().unwrap(), Settings::default());
        let (store, mut writer) = Writer::open(folder.path(), Mode::Serve, UNWATCHED).unwrap();
        writer.apply(Time::now(), [eviction("before")]).unwrap();
        let incidents = Incidents::after(store.snapshot().unwrap().head().seq);
        writer.apply(Time::now(), [eviction("after")]).unwrap();
        let round = || incidents.catch_up(&store.snapshot().unwrap(), &settings).is_ok();
        assert!(budget::within(Budget::of(Duration::ZERO), || assert!(!round())).is_err());
        assert!(round());
        assert_eq!(incidents.counts()["shop"].evictions, 1);
    }
}
