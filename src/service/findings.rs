//! Logs each finding's opening and closing, which is what dates it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::task::block_in_place;

use crate::api::App;
use crate::model::{Body, Change, Key, Kind, Object, OpenFinding, Seq, Settings};
use crate::rules::findings::{self, Finding};
use crate::rules::{LastKnown, Range, Read, View};
use crate::source::Sink;

#[derive(Default)]
pub struct FindingLog {
    /// What the log was last brought up to.
    done: Option<(Seq, Arc<Settings>)>,
}

impl FindingLog {
    /// Examines the namespaces that have changed. Returns the time spent on it.
    pub async fn record(&mut self, app: &App, sink: &Sink) -> anyhow::Result<Duration> {
        let settings = app.settings();
        let (seq, namespaces) = block_in_place(|| self.revised(app, &settings))?;
        let (mut spent, mut is_changed) = (Duration::ZERO, false);
        for namespace in namespaces {
            let started = Instant::now();
            let changes = block_in_place(|| differences(app, &namespace, &settings))?;
            spent += started.elapsed();
            is_changed |= !changes.is_empty();
            for change in changes {
                sink.send(change).await?;
            }
        }
        if is_changed {
            sink.committed().await?;
        }
        self.done = Some((seq, settings));
        Ok(spent)
    }

    fn revised(&self, app: &App, settings: &Arc<Settings>) -> Read<(Seq, BTreeSet<String>)> {
        let snapshot = app.store.read()?;
        let done = self.done.as_ref().filter(|(_, used)| used == settings);
        let namespaces = match done.and_then(|(seq, _)| snapshot.revised_since(*seq)) {
            Some(revised) => revised.into_iter().collect(),
            None => {
                let view: &dyn View = &*snapshot;
                &findings::namespaces(view, settings)? | &view.namespaces(&[Kind::FINDING])?
            }
        };
        Ok((snapshot.head().seq, namespaces))
    }
}

fn differences(app: &App, namespace: &str, settings: &Arc<Settings>) -> Read<Vec<Change>> {
    let snapshot = app.store.read()?;
    let holding = app.findings.in_namespace(&snapshot, namespace, settings)?;
    let mut unlogged: BTreeMap<Key, OpenFinding> =
        holding.iter().map(|it| (it.record_key(), OpenFinding { since: it.since.unwrap_or_default() })).collect();
    let mut gone = Vec::new();
    for record in snapshot.scan(Range::of(&Kind::FINDING, Some(namespace))) {
        gone.extend(Some(record?.key).filter(|key| unlogged.remove(key).is_none()));
    }
    // One that depends on what is out of sight is not known to be mended, and keeps its date.
    if let Some(view) = LastKnown::new(&*snapshot, namespace).filter(|_| !gone.is_empty()) {
        let unseen =
            BTreeSet::from_iter(findings::in_namespace(&view, namespace, settings)?.iter().map(Finding::record_key));
        gone.retain(|key| !unseen.contains(key));
    }
    let mut changes = Vec::from_iter(gone.into_iter().map(|key| Change::Recorded { key, seen: None }));
    changes.extend(unlogged.into_iter().map(|(key, open)| {
        let seen = Object::own(key.clone(), Body::Finding(open)).into();
        Change::Recorded { key, seen: Some(Box::new(seen)) }
    }));
    Ok(changes)
}
