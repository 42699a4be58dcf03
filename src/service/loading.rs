//! Brings files into the store. No watcher runs for them, so their sources' statuses are set here too.

use anyhow::bail;

use super::finding_log::FindingLog;
use super::plan;
use super::state::State;
use crate::model::{Change, Cluster, Kind, Range, SourceId, SourceState, View};
use crate::rules::upstream::installation;
use crate::source::files::Contents;
use crate::source::{Phase, Sink};

pub async fn load(state: &State, contents: Contents, sink: &Sink) -> anyhow::Result<()> {
    let settings = state.settings();
    let changes = {
        let snapshot = state.store.snapshot()?;
        if snapshot.head().clusters.contains_key(&Cluster::Workload) {
            bail!(
                "this data folder holds a cluster's history, which files would overwrite; give them another --data-dir"
            );
        }
        let installers =
            snapshot.scan(Range::of(&Kind::INSTALLER, None)).map(|it| it.map(|installer| installer.key.clone()));
        let webhooks = installation::webhooks_in(contents.objects.values().map(|seen| &seen.version.object));
        let components = installation::namespaces(&settings, &webhooks);
        contents.into_changes((snapshot.sources(), installers.collect::<Result<_, _>>()?), |row| {
            plan::scopes_in_files(row, &settings, &components)
        })
    };
    let phases = phases_after(&changes);
    for change in changes {
        sink.send(change).await?;
    }
    sink.committed().await?;
    set_phases(state, phases);
    FindingLog::default().record(state, sink).await?;
    state.statuses.declare_synced();
    Ok(())
}

/// Without watchers, a source's status follows from what is sent for it.
pub fn phases_after(changes: &[Change]) -> Vec<(SourceId, Phase)> {
    Vec::from_iter(changes.iter().filter_map(|change| match change {
        Change::ListFinished { source, .. } => Some((source.clone(), Phase::Loaded)),
        Change::Unavailable { source, state: SourceState::NotInFiles } => Some((source.clone(), Phase::NotInFiles)),
        _ => None,
    }))
}

pub fn set_phases(state: &State, phases: Vec<(SourceId, Phase)>) {
    phases.into_iter().for_each(|(source, phase)| state.statuses.update(&source, |progress| progress.phase = phase));
}
