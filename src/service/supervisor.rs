//! Keeps the running watchers equal to the plan, and says when they are all synced.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use anyhow::bail;
use tokio::sync::watch;
use tokio::task::{AbortHandle, JoinSet, block_in_place};
use tokio::time::{Instant, sleep_until};

use super::finding_rounds::FindingRounds;
use super::input::{Clusters, Reads};
use super::peers::catch_up;
use super::plan::{self, Wanted};
use super::reconfigure::{self, DesiredConfig};
use super::state::State;
use crate::model::{Change, Cluster, Kind, Read, ReadError, Settings, SourceId, SourceState, View};
use crate::source::cluster::{CatchUp, Connection, CrdState, Plan, ServedKinds, Watcher};
use crate::source::{Phase, Sink, SourceProgress};
use crate::store::Snapshot;

/// Under a stream of commits, the supervisor plans no more often than this.
const PAUSE: Duration = Duration::from_millis(25);
/// A kind that fails this often in a row no longer holds back the first answers.
const FAILURES_TO_GO_WITHOUT: u32 = 4;
/// Of two clusters, one that says nothing holds back the other's first answers for this long.
const GRACE: Duration = Duration::from_secs(5);
const NO_CRDS: &str =
    "CRDs may not be read, so custom owner kinds are checked by discovery and their scale subresource alone";

struct Running {
    plan: Plan,
    crd_state: watch::Sender<CrdState>,
    task: AbortHandle,
}

pub struct Supervisor<'a> {
    state: &'a Arc<State>,
    clusters: &'a Clusters,
    flags: &'a Settings,
    sink: &'a Sink,
    connections: BTreeMap<Cluster, Arc<Connection>>,
    running: BTreeMap<SourceId, Running>,
    tasks: JoinSet<Option<String>>,
    served: ServedKinds,
    applied: Option<DesiredConfig>,
    /// Until the ConfigMap has first been read, the scope isn't known.
    awaits_settings: bool,
    /// With two clusters, when [`GRACE`] ends.
    grace_ends: Option<Instant>,
    findings: FindingRounds,
    /// A question works out the findings that it needs, so only a new store waits for the first to be logged.
    awaits_findings: bool,
}

impl<'a> Supervisor<'a> {
    pub fn new(state: &'a Arc<State>, clusters: &'a Clusters, flags: &'a Settings, sink: &'a Sink) -> Read<Self> {
        let head = state.store.snapshot()?.head().clone();
        let clients =
            [(Cluster::Workload, Some(&clusters.workload)), (Cluster::Management, clusters.management.as_ref())];
        let has_peers = state.peers.get().is_some_and(|peers| peers.others().next().is_some());
        let connections = clients.into_iter().filter_map(|(cluster, client)| {
            let identity = head.clusters.get(&cluster).cloned().unwrap_or_default();
            let mut connection =
                Connection::new(client?.clone(), cluster, identity, sink.clone(), Arc::clone(&state.statuses));
            connection.is_brief = !state.store.is_kept();
            let (state, sink) = (Arc::clone(state), sink.clone());
            let catch_up: CatchUp = Box::new(move |source, basis| {
                let (state, sink) = (Arc::clone(&state), sink.clone());
                Box::pin(async move { catch_up::instead_of_list(&state, &sink, &source, &basis).await })
            });
            connection.catch_up = has_peers.then_some(catch_up);
            Some((cluster, Arc::new(connection)))
        });
        state.statuses.sources().keys().for_each(|source| state.statuses.remove(source));
        Ok(Self {
            state,
            clusters,
            flags,
            sink,
            connections: connections.collect(),
            running: BTreeMap::new(),
            tasks: JoinSet::new(),
            served: ServedKinds::follow(clusters.workload.clone()),
            applied: None,
            awaits_settings: true,
            grace_ends: clusters.management.as_ref().map(|_| Instant::now() + GRACE),
            findings: FindingRounds::default(),
            awaits_findings: !head.ready && clusters.reads == Reads::Everything,
        })
    }

    pub async fn run(mut self) -> anyhow::Result<()> {
        let mut commits = self.state.store.commits();
        loop {
            let grace_ends = self.grace_ends.filter(|_| !self.is_past_grace());
            match self.step().await {
                // The writer is mending the store, and commits when it has.
                Err(error) if matches!(error.downcast_ref(), Some(ReadError::Unavailable(_))) => {}
                stepped => stepped?,
            }
            tokio::select! {
                () = self.served.changed() => {}
                () = self.state.statuses.changed.notified() => {}
                () = sleep_until(grace_ends.unwrap_or_else(Instant::now)), if grace_ends.is_some() => {}
                due = self.findings.due(self.state) => due?,
                _ = commits.changed() => tokio::time::sleep(PAUSE).await,
                Some(ended) = self.tasks.join_next() => match ended {
                    Ok(Some(refusal)) => bail!(refusal),
                    Err(error) if error.is_panic() => bail!("a watcher crashed: {error}"),
                    _ => {}
                },
            }
        }
    }

    fn read<T>(&self, query: impl FnOnce(&Snapshot<'_>) -> Read<T>) -> Read<T> {
        block_in_place(|| query(&self.state.store.snapshot()?))
    }

    fn is_past_grace(&self) -> bool {
        self.grace_ends.is_some_and(|end| end <= Instant::now())
    }

    /// Whether nothing is coming from a source's cluster. Waiting for its failures could take minutes.
    fn is_cut_off(&self, source: &SourceId, progress: &BTreeMap<SourceId, SourceProgress>) -> bool {
        let cluster_of = |source: &SourceId| self.running.get(source).map(|running| running.plan.cluster);
        let mut fellows = progress.iter().filter(|(other, _)| cluster_of(other) == cluster_of(source));
        self.is_past_grace()
            && !fellows.any(|(_, it)| matches!(it.phase, Phase::Listing | Phase::Resuming | Phase::Watching))
    }

    async fn step(&mut self) -> anyhow::Result<()> {
        // The statuses are taken before planning, so what a source has stored by now is in the plan.
        let progress = self.state.statuses.sources();
        let is_current = progress.iter().any(|(source, it)| source.kind == Kind::CONFIG_MAP && it.phase.is_settled());
        let desired =
            self.read(|snapshot| reconfigure::desired(snapshot, self.clusters.config_map.as_ref(), is_current))?;
        if self.applied.as_ref() != Some(&desired) {
            reconfigure::apply(&desired, self.state, self.flags, self.sink).await?;
            self.applied = Some(desired);
        }
        let is_on_its_way = progress.values().all(|it| it.failures == 0) && !self.is_past_grace();
        self.awaits_settings &= self.applied == Some(DesiredConfig::Pending) && is_on_its_way;
        let (started, served) = (Instant::now(), self.served.get());
        let Wanted { watchers, groups, unserved } = match self.awaits_settings {
            true => Wanted { watchers: BTreeMap::from_iter(plan::config_map(self.clusters)), ..Wanted::default() },
            false => self.read(|snapshot| plan::wanted(snapshot, &self.state.settings(), self.clusters, &served))?,
        };
        let (planning, is_discovering) = (started.elapsed(), !groups.iter().all(|group| served.contains_key(group)));
        self.served.ask_about(groups);
        if self.follow(watchers).await? || self.awaits_settings {
            self.state.statuses.changed.notify_one();
            tokio::time::sleep(PAUSE).await;
            return Ok(());
        }
        let crds = progress.get(&SourceId::everywhere(Kind::CRD));
        self.state.statuses.set_unverified(NO_CRDS, crds.is_some_and(|it| it.phase == Phase::Forbidden));
        if !is_discovering {
            self.conclude(&progress, unserved).await?;
        }
        // On a busy cluster, planning gets a tenth of a core at most.
        let pause = tokio::time::sleep((9 * planning).min(Duration::from_secs(2)));
        tokio::select! {
            () = pause => {}
            () = self.state.statuses.changed.notified(), if !self.state.statuses.is_synced() => {
                self.state.statuses.changed.notify_one();
            }
        }
        Ok(())
    }

    /// Starts and stops watchers. Returns whether any was started, or told that its CRD has changed.
    async fn follow(&mut self, wanted: BTreeMap<SourceId, Plan>) -> anyhow::Result<bool> {
        let stopping: Vec<_> =
            self.running.extract_if(.., |source, running| wanted.get(source) != Some(&running.plan)).collect();
        for (source, running) in &stopping {
            running.task.abort();
            while !running.task.is_finished() {
                tokio::task::yield_now().await;
            }
            self.state.statuses.remove(source);
        }
        if !stopping.is_empty() {
            self.sink.committed().await?;
        }
        let mut is_changed = false;
        for (source, plan) in wanted {
            let crd_state = self.read(|snapshot| plan::crd_state(snapshot, &source.kind, &plan))?;
            if let Some(running) = self.running.get(&source) {
                if *running.crd_state.borrow() != crd_state {
                    if matches!(crd_state, CrdState::Defined(_)) {
                        self.state.statuses.update(&source, SourceProgress::note_defined);
                    }
                    running.crd_state.send_replace(crd_state);
                    is_changed = true;
                }
            } else if let Some(connection) = self.connections.get(&plan.cluster) {
                let position =
                    self.read(|snapshot| Ok((snapshot.position(&source), snapshot.was_followed(&source)?)))?;
                // Answers may go out before the source has listed, and must not call it unwatched.
                if self.read(|snapshot| snapshot.get(&source.key()))?.is_none() {
                    self.sink.send(Change::Unavailable { source: source.clone(), state: SourceState::Pending }).await?;
                }
                let (crd_state, receiver) = watch::channel(crd_state);
                let watcher = Watcher::new(
                    Arc::clone(connection),
                    source.clone(),
                    plan.clone(),
                    receiver,
                    position,
                    self.clusters.reconcile_every,
                );
                self.running.insert(source, Running { plan, crd_state, task: self.tasks.spawn(watcher.run()) });
                is_changed = true;
            }
        }
        Ok(is_changed)
    }

    /// Once the sources have settled, retires old ones and has the findings logged.
    async fn conclude(
        &mut self,
        progress: &BTreeMap<SourceId, SourceProgress>,
        unserved: BTreeSet<SourceId>,
    ) -> anyhow::Result<()> {
        // A source that was replaced goes on answering until its successors have listed.
        let is_replaced = |old: &SourceId| {
            let mut successors = progress.iter().filter(|(source, _)| source.kind == old.kind);
            !self.running.contains_key(old)
                && !unserved.contains(old)
                && successors.all(|(_, it)| it.phase.is_settled())
        };
        let (is_ready, stored) = self.read(|snapshot| Ok((snapshot.head().ready, snapshot.sources().clone())))?;
        let is_through =
            |source, it: &SourceProgress| it.failures >= FAILURES_TO_GO_WITHOUT || self.is_cut_off(source, progress);
        let is_watching = progress.values().any(|it| it.phase == Phase::Watching);
        if !progress.iter().all(|(source, it)| it.phase.is_settled() || is_watching && is_through(source, it)) {
            return Ok(());
        }
        let retired = stored.iter().filter(|(source, state)| *state != SourceState::Unwatched && is_replaced(source));
        let retired = retired.map(|(source, _)| Change::Unavailable { source, state: SourceState::Unwatched });
        let recorded = BTreeMap::from_iter(stored.iter());
        let unrecorded =
            unserved.iter().filter(|source| recorded.get(source) != Some(&SourceState::NotServed)).cloned();
        let unrecorded = unrecorded.map(|source| Change::Unavailable { source, state: SourceState::NotServed });
        let changes: Vec<Change> = retired.chain(unrecorded).chain((!is_ready).then_some(Change::Synced)).collect();
        if !changes.is_empty() {
            for change in changes {
                self.sink.send(change).await?;
            }
            self.sink.committed().await?;
        }
        if self.clusters.reads == Reads::Everything {
            self.findings.start(self.state, self.sink);
        }
        let is_waiting = self.awaits_findings && self.state.derived.is_partial();
        let is_settled = !is_waiting && progress.values().all(|source| source.phase.is_settled());
        let was_synced = self.state.statuses.is_synced();
        if is_settled && self.state.statuses.declare_synced() && !was_synced {
            tracing::info!(sources = progress.len(), "synced");
        }
        Ok(())
    }
}
