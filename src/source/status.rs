//! How the sources are doing in this run. Unlike their logged state, none of this is stored.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::{Notify, watch};
use utoipa::ToSchema;

use crate::model::{Coverage, SourceId, Time};

/// What a source is doing. A source is one kind, in one namespace or in all. Each of the first four states keeps
/// `synced` false.
///
/// - `Connecting`: It is waiting for the API server.
/// - `Listing`: It is reading all of its objects.
/// - `Resuming`: It is replaying what happened since its position.
/// - `Failing`: It is retrying after an error.
/// - `Watching`: It is current.
/// - `NotServed`: The cluster has no such kind.
/// - `NotScalable`: It is a custom owner kind without a scale subresource, whose objects don't matter.
/// - `Forbidden`: vpa-index may not read it, so what depends on it is unknown.
/// - `Loaded`: It was read from files.
/// - `NotInFiles`: The files hold no such object, so what depends on it is unknown.
/// - `Stored`: It is as a stopped service left it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub enum Phase {
    #[default]
    Connecting,
    Listing,
    Resuming,
    Watching,
    Failing,
    NotServed,
    NotScalable,
    Forbidden,
    Loaded,
    NotInFiles,
    Stored,
}

impl Phase {
    /// Whether the store has all that this source is going to give for now.
    pub fn is_settled(self) -> bool {
        !matches!(self, Self::Connecting | Self::Listing | Self::Resuming | Self::Failing)
    }
}

#[derive(Clone, Debug, Default)]
pub struct SourceProgress {
    pub phase: Phase,
    pub error: Option<String>,
    /// Errors in a row.
    pub failures: u32,
    pub contact: Option<Time>,
    pub listed: u64,
    pub events: u64,
    pub resumes: u64,
    pub relists: u64,
    pub gaps: u64,
    /// The kind's resource name, once it has been located.
    pub plural: Option<String>,
}

impl SourceProgress {
    /// A kind that had nothing to give has just been defined, so it is unsettled until asked again.
    pub fn note_defined(&mut self) {
        if matches!(self.phase, Phase::NotServed | Phase::NotScalable) {
            self.phase = Phase::Connecting;
        }
    }
}

#[derive(Default)]
pub struct SourceStatuses {
    sources: Mutex<BTreeMap<SourceId, SourceProgress>>,
    unverified: Mutex<BTreeSet<String>>,
    coverage: Mutex<Coverage>,
    stalls: watch::Sender<()>,
    /// When each stall that has not been taken began and ended.
    stalled: Mutex<Vec<(Time, Time)>>,
    contact: AtomicI64,
    synced: AtomicBool,
    was_synced: AtomicBool,
    /// Signalled when a source changes phase or fails again.
    pub changed: Notify,
}

impl SourceStatuses {
    pub fn update(&self, source: &SourceId, edit: impl FnOnce(&mut SourceProgress)) {
        let mut sources = self.sources.lock();
        let progress = sources.entry(source.clone()).or_default();
        let (before, contact) = ((progress.phase, progress.failures), progress.contact);
        edit(progress);
        if let Some(heard) = progress.contact.filter(|heard| Some(*heard) != contact) {
            self.contact.fetch_max(heard.0, Ordering::Relaxed);
            // A contact in the future was dated by a clock that has since been set back.
            self.contact.fetch_min(Time::now().0, Ordering::Relaxed);
        }
        if !progress.phase.is_settled() {
            self.synced.store(false, Ordering::Release);
            // A watch may have been dead ever since it was last heard from.
            self.lose_coverage(contact.filter(|_| before.0 == Phase::Watching).unwrap_or_else(Time::now));
        }
        if before != (progress.phase, progress.failures) {
            self.note_if_settled(&sources);
            self.changed.notify_one();
        }
    }

    fn lose_coverage(&self, since: Time) {
        let mut coverage = self.coverage.lock();
        *coverage =
            Coverage { current_since: None, lost_since: Some(coverage.lost_since.map_or(since, |it| it.min(since))) };
    }

    fn note_if_settled(&self, sources: &BTreeMap<SourceId, SourceProgress>) -> bool {
        let is_settled = sources.values().all(|progress| progress.phase.is_settled());
        if is_settled {
            self.coverage.lock().current_since.get_or_insert_with(Time::now);
        }
        is_settled
    }

    /// Nothing was stored for a while, so every watch has a backlog, and must resume as after a break.
    pub fn note_stall(&self, since: Time, until: Time) {
        self.stalled.lock().push((since, until));
        for progress in self.sources.lock().values_mut().filter(|progress| progress.phase == Phase::Watching) {
            progress.phase = Phase::Resuming;
            self.synced.store(false, Ordering::Release);
            self.lose_coverage(Time::now());
        }
        self.stalls.send_replace(());
    }

    pub fn stalls(&self) -> watch::Receiver<()> {
        self.stalls.subscribe()
    }

    pub fn take_stalls(&self) -> Vec<(Time, Time)> {
        std::mem::take(&mut self.stalled.lock())
    }

    /// A loss is reported once.
    pub fn take_coverage(&self) -> Coverage {
        let mut coverage = self.coverage.lock();
        Coverage { lost_since: coverage.lost_since.take(), ..*coverage }
    }

    pub fn remove(&self, source: &SourceId) {
        self.sources.lock().remove(source);
    }

    pub fn phase(&self, source: &SourceId) -> Option<Phase> {
        self.sources.lock().get(source).map(|progress| progress.phase)
    }

    pub fn sources(&self) -> BTreeMap<SourceId, SourceProgress> {
        self.sources.lock().clone()
    }

    /// Declares the run synced, unless a source is unsettled after all.
    pub fn declare_synced(&self) -> bool {
        let sources = self.sources.lock();
        let synced = self.note_if_settled(&sources);
        self.synced.store(synced, Ordering::Release);
        self.was_synced.fetch_or(synced, Ordering::Release);
        synced
    }

    /// Whether every source has been current at any time in this run.
    pub fn was_synced(&self) -> bool {
        self.was_synced.load(Ordering::Acquire)
    }

    pub fn is_synced(&self) -> bool {
        self.synced.load(Ordering::Acquire)
    }

    pub fn contact(&self) -> Time {
        Time(self.contact.load(Ordering::Relaxed))
    }

    pub fn set_unverified(&self, caveat: &str, applies: bool) {
        let mut caveats = self.unverified.lock();
        if !applies {
            caveats.remove(caveat);
        } else if caveats.insert(caveat.to_owned()) {
            tracing::warn!("{caveat}");
        }
    }

    pub fn unverified(&self) -> Vec<String> {
        self.unverified.lock().iter().cloned().collect()
    }
}
