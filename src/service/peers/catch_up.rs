//! When this replica asks its peers for what it has missed, and for what.
//!
//! - If the peer watched without a gap, this replica needs no list and logs no gap.
//! - If the peer had a gap too, or began later, the gap covers only what neither saw.
//! - If the peer has pruned or lost part of the span, watches a narrower scope, or has seen a restore of etcd
//!   since, this replica lists the kind and logs a gap. It does the same if the peer is refused, absent, slow or
//!   damaged.
//!
//! Events that are taken at the start keep the peer's times. Those that are taken later come after others in the
//! log, so their true time is in `objectTime`.

use std::sync::atomic::Ordering;

use itertools::Itertools;

use super::visit::visits;
use crate::model::{Position, SourceId};
use crate::service::state::State;
use crate::source::{Phase, Sink, Stopped};

/// Runs before any watch begins, and so before anything is logged under today's time. It takes all sources together, in
/// the peer's order and under its times. Even where the API server could replay an event, only a peer has its time and
/// its user.
pub async fn at_start(state: &State, sink: &Sink) -> Result<(), Stopped> {
    // A store that cannot be read is found out by the supervisor.
    let resumable = state.store.snapshot().map(|snapshot| {
        snapshot.sources_with_positions().filter(|source| snapshot.position(source).is_some()).cloned().collect_vec()
    });
    let sources = resumable.unwrap_or_default();
    let peers = if sources.is_empty() { Vec::new() } else { visits(state, sink).await };
    for mut visit in peers {
        sources.iter().for_each(|source| state.statuses.update(source, |progress| progress.phase = Phase::Resuming));
        // The names come first, since the events move the positions that say which names may be missing.
        let outcome = visit.take_names().await.and(visit.take_events(&sources).await);
        visit.conclude(outcome).await?;
    }
    state.peers.get().inspect(|peers| peers.is_catching_up.store(false, Ordering::Release));
    Ok(())
}

/// Asks the peers about a source whose watch cannot resume, or has never begun. Returns whether it has another position
/// to try now.
///
/// A peer's own gap is crossed only when neither the API server nor any peer has an event beyond the position.
pub async fn instead_of_list(state: &State, sink: &Sink, source: &SourceId, basis: &str) -> Result<bool, Stopped> {
    let (sources, before) = (std::slice::from_ref(source), sink.position(source).await?);
    let has_moved = async || {
        let place = |position: Option<Position>| position.map(|position| (position.resource_version, position.basis));
        Ok(place(sink.position(source).await?).is_some_and(|now| Some(now) != place(before.clone())))
    };
    let wanted = state.store.snapshot().ok().and_then(|snapshot| match snapshot.was_followed(source).ok()? {
        true => snapshot.wanted(source),
        false => snapshot.wanted_anew(source, basis.to_owned()),
    });
    let Some(wanted) = wanted else { return Ok(false) };
    let mut offers = Vec::new();
    for mut visit in visits(state, sink).await {
        let outcome = visit.take_events(sources).await;
        let has_answered = visit.conclude(outcome).await?.is_some();
        if has_moved().await? {
            return Ok(true);
        }
        if has_answered {
            let outcome = visit.first_page_of_state(&wanted).await;
            offers.extend(visit.conclude(outcome).await?.flatten().map(|page| (visit, page)));
        }
    }
    let earliest = offers.into_iter().min_by_key(|(_, page)| page.position.contact);
    let Some((mut visit, page)) = earliest else { return Ok(false) };
    let outcome = visit.take_state(wanted, page).await;
    visit.conclude(outcome).await?;
    has_moved().await
}
