//! Logs each finding's opening, which is what dates it, its changes and its closing.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::task::block_in_place;

use super::state::State;
use crate::budget::{self, Budget};
use crate::model::{Change, Kind, Read, Seq, Settings, Time, View};
use crate::rules::findings::{self, Finding, Outage, dates, logging};
use crate::rules::upstream::platform::Platform;
use crate::source::Sink;

/// Other namespaces wait meanwhile, so one may take only this long.
const BUDGET: Budget = Budget::of(Duration::from_secs(15));
const PREPARING: Budget = Budget::of(Duration::from_secs(5));
const MAX_THREADS: usize = 4;
const RETRY_AFTER: Duration = Duration::from_secs(300);

#[derive(Default)]
pub struct FindingLog {
    /// What the log was last brought up to.
    done: Option<(Seq, Arc<Settings>, Arc<Platform>)>,
    /// By namespace, the findings that the log is known to agree with.
    logged: HashMap<String, Vec<Arc<Finding>>>,
    /// The namespaces that were too much to examine, with when to try them again.
    retries: HashMap<String, Time>,
    /// The outage of VPA's installation, as of the last round. Its finding is logged in its components' namespace.
    outage: Outage,
}

impl FindingLog {
    /// Examines the namespaces that have changed or are due. Returns the time spent on it.
    pub async fn record(&mut self, state: &State, sink: &Sink) -> anyhow::Result<Duration> {
        let (started, seq) = (Instant::now(), self.done.as_ref().map(|(seq, ..)| *seq));
        if seq.is_none_or(|seq| state.store.snapshot().is_ok_and(|snapshot| snapshot.revisions().last_in("") > seq)) {
            block_in_place(|| self.prepare(state))?;
        }
        // A start's first round is not made up for by a rest.
        let prepared = seq.map(|_| started.elapsed()).unwrap_or_default();
        state.derived.forget_unused_reports();
        let settings = state.settings();
        let (seq, platform, namespaces) = block_in_place(|| self.outdated(state, &settings))?;
        let counting = Instant::now();
        block_in_place(|| state.incidents.catch_up(&state.store.snapshot()?, &settings))?;
        let (mut spent, mut is_changed) = (prepared + counting.elapsed(), false);
        for namespace in namespaces {
            let started = Instant::now();
            let changes = block_in_place(|| self.changes_in(state, &namespace, &settings))?;
            spent += started.elapsed();
            is_changed |= !changes.is_empty();
            for change in changes {
                sink.send(change).await?;
            }
        }
        if is_changed {
            sink.committed().await?;
        }
        self.done = Some((seq, settings, platform));
        Ok(spent)
    }

    /// Examines every namespace on several threads, so that [`Self::record`] has only later changes left.
    /// A thread that meets a fault leaves that namespace to [`Self::record`] too.
    fn prepare(&self, state: &State) -> Read<()> {
        let settings = state.settings();
        let mut namespaces = findings::namespaces(&state.store.snapshot()?, &settings)?;
        namespaces.retain(|namespace| !self.retries.contains_key(namespace));
        let namespaces = Mutex::new(namespaces);
        let work = || -> Option<()> {
            loop {
                // A question for all findings begins at the other end.
                let namespace = namespaces.lock().pop_last()?;
                let pinned = state.derived.pin(&state.store, Arc::clone(&settings)).ok()?;
                let now = state.now(pinned.snapshot.head());
                budget::within(PREPARING, || pinned.examine(&namespace, now)).ok()?.ok()?;
            }
        };
        let threads =
            std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS).min(namespaces.lock().len());
        std::thread::scope(|scope| {
            // A thread that cannot be started leaves more to the others.
            (1..threads).for_each(|_| {
                drop(std::thread::Builder::new().spawn_scoped(scope, || {
                    budget::share_arena();
                    work()
                }))
            });
            work();
        });
        Ok(())
    }

    /// When there is something to do, even if nothing changes.
    pub fn next_due(&self, state: &State, now: Time) -> Option<Time> {
        let due = state.derived.due_times().into_iter().filter_map(|(_, due)| due);
        due.chain(self.retries.values().copied()).chain(self.outage.due).filter(|due| *due > now).min()
    }

    fn outdated(&mut self, state: &State, settings: &Arc<Settings>) -> Read<(Seq, Arc<Platform>, BTreeSet<String>)> {
        let (pinned, kept) = (state.derived.pin(&state.store, Arc::clone(settings))?, state.derived.due_times());
        let (snapshot, platform) = (&pinned.snapshot, pinned.platform()?);
        let done = self.done.as_ref().filter(|(_, used, known)| used == settings && known == platform);
        let revised = done.and_then(|(seq, ..)| snapshot.revisions().namespaces_since(*seq));
        let (now, view): (Time, &dyn View) = (state.now(snapshot.head()), snapshot);
        let due = kept.into_iter().filter(|(_, due)| revised.is_none() || due.is_some_and(|due| due <= now));
        let mut namespaces = BTreeSet::from_iter(due.map(|(namespace, _)| namespace));
        match revised {
            Some(revised) => namespaces.extend(revised),
            None => namespaces.extend(&findings::namespaces(view, settings)? | &view.namespaces(&[Kind::FINDING])?),
        }
        let before = std::mem::replace(&mut self.outage, findings::outage(pinned.scope("", now)?)?).finding;
        if before != self.outage.finding {
            namespaces.extend(before.iter().chain(&self.outage.finding).map(|it| it.object.namespace.to_string()));
        }
        namespaces.extend(self.retries.extract_if(|_, due| *due <= Time::now()).map(|(namespace, _)| namespace));
        namespaces.retain(|namespace| !self.retries.contains_key(namespace));
        Ok((snapshot.head().seq, Arc::clone(platform), namespaces))
    }

    fn changes_in(&mut self, state: &State, namespace: &str, settings: &Arc<Settings>) -> Read<Vec<Change>> {
        let pinned = state.derived.pin(&state.store, Arc::clone(settings))?;
        let (scope, logged) =
            (pinned.scope(namespace, state.now(pinned.snapshot.head()))?, self.logged.remove(namespace));
        let outage = self.outage.finding.clone().filter(|finding| finding.object.namespace == namespace);
        if outage.is_none() && !findings::may_have_any(scope)? {
            state.derived.forget(namespace);
            return Ok(Vec::new());
        }
        let changes = budget::within(BUDGET, || {
            let mut holding = pinned.examine(namespace, scope.now)?.found.findings.clone();
            if let Some(finding) = outage {
                let since = dates::logged_since(scope.view, &finding)?.unwrap_or(scope.now);
                holding.push(Arc::new(finding.dated(Some(since))));
            }
            let unlogged = match logged.is_some_and(|logged| logged == holding) {
                true => logging::Unlogged::default(),
                false => logging::unlogged(scope, holding.iter().map(Arc::as_ref))?,
            };
            if !unlogged.has_unseen {
                self.logged.insert(namespace.to_owned(), holding);
            }
            Ok(unlogged.changes)
        });
        changes.unwrap_or_else(|cause| {
            tracing::warn!(namespace, %cause, "cannot work out the findings");
            pinned.give_up(namespace, cause);
            self.retries.insert(namespace.to_owned(), Time::now().plus(RETRY_AFTER));
            Ok(Vec::new())
        })
    }
}
