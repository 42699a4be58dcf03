//! Follows one watch, and tells when it has caught up.
//!
//! No server marks the end of a replay. A resumed watch has caught up when it reaches the version that was probed
//! before it, or has been silent for a second. It is shown as current sooner: after 120 ms of silence and one more
//! request that the server has answered. The time of its position waits for the full second, so that a late 410 is
//! still dated rightly, and a late event makes the source `Resuming` again.

use std::cmp::Ordering;

use tokio::time::{Instant, sleep, sleep_until};

use super::{QUIET, Watcher};
use crate::model::{Change, Origin, Position, Time, compare_versions, is_later_version};
use crate::source::cluster::client::Fault;
use crate::source::cluster::endpoint::{Endpoint, Event, Happened};
use crate::source::{Phase, Stopped};

impl Watcher {
    /// `behind` is the version that a resumed watch has to reach to be current.
    pub(super) async fn follow(
        &mut self,
        endpoint: &Endpoint,
        mut at: Position,
        mut behind: Option<String>,
    ) -> Result<(), Fault> {
        let mut lines = match endpoint.watch(&at.resource_version).await {
            Err(Fault::Forbidden(_)) if self.connection.is_brief => {
                self.settle(Phase::Watching, None).await?;
                return Ok(self.crd_state.changed().await.map_err(|_| Stopped)?);
            }
            lines => lines?,
        };
        self.retry.forget_denials();
        // A routine reconnect leaves the source as current as it was.
        let was_presumed = std::mem::take(&mut self.is_presumed) && behind.is_some();
        let is_routine = self.connection.statuses.phase(&self.source) == Some(Phase::Watching) && !was_presumed;
        self.report(|it| it.phase = if is_routine { it.phase } else { Phase::Resuming });
        // Events up to here happened while nobody watched.
        let missed = behind.clone().filter(|_| !is_routine);
        let (opened, mut was_quiet) = (Instant::now(), false);
        let (probed, mut heard) = (behind.clone().filter(|_| endpoint.is_uncached()), opened);
        loop {
            let has_reached = |goal: &mut String| {
                was_quiet || compare_versions(&at.resource_version, goal).is_some_and(Ordering::is_ge)
            };
            if behind.take_if(has_reached).is_some() {
                self.is_presumed = false;
                self.advance(&mut at, None, true, Origin::Witnessed).await?;
                self.settle(Phase::Watching, None).await?;
            }
            let replay_silence = behind.as_ref().filter(|_| !is_routine && !self.is_presumed);
            let replay_silence = replay_silence.map(|goal| endpoint.replay_silence(&at.resource_version, goal));
            let line = tokio::select! {
                biased;
                _ = self.epoch.changed() => return Ok(()),
                Ok(()) = self.stalls.changed() => {
                    // The source may have been shown as current since, and its backlog must not pass for routine.
                    self.report(|progress| progress.phase = Phase::Resuming);
                    return Ok(());
                }
                Ok(()) = self.crd_state.changed() => return Ok(()),
                () = sleep_until(self.reconcile_at), if behind.is_none() => break,
                line = lines.next() => line,
                Ok(()) = endpoint.answers_after(replay_silence.unwrap_or_default()), if replay_silence.is_some() => {
                    self.advance(&mut at, None, false, Origin::Witnessed).await?;
                    self.settle(Phase::Watching, None).await?;
                    self.is_presumed = true;
                    continue;
                }
                () = sleep(QUIET), if behind.is_some() => {
                    was_quiet = true;
                    continue;
                }
            };
            // A watch that has lasted was a success, however it ends.
            if opened.elapsed() > QUIET {
                self.retry.renew();
            }
            // However else the watch ends, it was alive until now.
            if behind.is_none() && !matches!(line, Ok(Some(_)) | Err(Fault::Silent(_))) {
                self.report(|progress| progress.contact = Some(Time::now()));
            }
            let Some(line) = line? else {
                // A watch that the server ends with nothing left to send has passed the version that it began
                // at. That stands in for bookmarks, without which a quiet position would soon expire.
                let is_ahead = |probed: &String| is_later_version(probed, &at.resource_version);
                if let Some(resource_version) = probed.filter(is_ahead).filter(|_| heard.elapsed() >= QUIET) {
                    let bookmark = Event { resource_version, what: Happened::Nothing };
                    self.advance(&mut at, Some(bookmark), true, Origin::Witnessed).await?;
                }
                return Ok(());
            };
            let event = endpoint.event(&line).await?;
            self.retry.renew();
            let is_late =
                |missed: &String| compare_versions(&event.resource_version, missed).is_some_and(Ordering::is_le);
            let origin = if missed.as_ref().is_some_and(is_late) { Origin::CaughtUp } else { Origin::Witnessed };
            if origin == Origin::CaughtUp && std::mem::take(&mut self.is_presumed) {
                self.report(|progress| progress.phase = Phase::Resuming);
            }
            self.advance(&mut at, Some(event), behind.is_none(), origin).await?;
            heard = Instant::now();
        }
        drop(lines);
        self.reconcile(endpoint, at).await
    }

    /// Passes an event on with its position. A replayed one proves nothing about the present.
    pub(super) async fn advance(
        &mut self,
        at: &mut Position,
        event: Option<Event>,
        is_current: bool,
        origin: Origin,
    ) -> Result<(), Stopped> {
        let (now, mut what) = (Time::now(), Happened::Nothing);
        if let Some(event) = event {
            what = event.what;
            // An empty version would restart the watch from "now", and skip what lies between.
            if !event.resource_version.is_empty() {
                at.resource_version = event.resource_version;
            }
        }
        // The writer marks what was received before it noticed a stall, and this marks what came after.
        let is_backlog = self.stalls.has_changed().unwrap_or(false);
        let origin = if is_backlog { Origin::CaughtUp } else { origin };
        if is_current && !is_backlog {
            at.contact = now;
        }
        let is_event = !matches!(what, Happened::Nothing);
        self.report(|it| (it.events, it.contact) = (it.events + u64::from(is_event), Some(now)));
        self.position = Some(at.clone());
        let (source, position) = (self.source.clone(), at.clone());
        self.send(match what {
            Happened::Applied(seen) => Change::Watched { source, seen, position, origin },
            Happened::Deleted(key, last) => Change::Deleted { source, key, last, position, origin },
            Happened::Nothing => Change::Bookmark { source, position },
        })
        .await
    }
}
