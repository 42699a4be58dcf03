//! The audited writes that fell inside a gap.
//!
//! No event confirms them, so the API server is taken at its word, unless the states on either side
//! of the gap show that a write did nothing.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use itertools::Itertools;

use super::step::{LAG, SKEW};
use crate::model::{
    Action, Attribution, Channel, Claim, Class, EventFilter, History, Identity, Logged, MissedWrite, Origin, Proof,
    Read, Seq, Verb,
};

#[derive(Default)]
pub struct Missed {
    pub found: Vec<Identity>,
    /// By gap and namespace, the claims that it lists already.
    listed: HashMap<(Seq, String), HashSet<u64>>,
}

impl Missed {
    /// Lists a claim that fits no event under the gap that it fell in, if any.
    pub fn add(&mut self, history: &dyn History, claim: &Claim) -> Read<()> {
        // A review may yet have been refused, and the controllers' statuses would drown the rest.
        if claim.channel == Channel::Admission || matches!(claim.verb, Verb::UpdateStatus | Verb::Bind) {
            return Ok(());
        }
        let Some(gap) = gap_around(history, claim)? else { return Ok(()) };
        let namespace = &claim.key.namespace;
        let listed = match self.listed.entry((gap.seq, namespace.to_string())) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => {
                let mut stored = HashSet::new();
                let mut note = |record: Identity| stored.extend(record.about.into_missed().map(|write| write.claim));
                history.visit_identities((Class::Changes, Some(namespace), gap.seq), usize::MAX, &mut note)?;
                place.insert(stored)
            }
        };
        if !did_nothing(history, claim, gap.seq)? && listed.insert(claim.id) {
            let write = MissedWrite {
                claim: claim.id,
                key: claim.key.clone(),
                verb: claim.verb,
                time: claim.completed,
                user: Arc::clone(&claim.user),
                is_certain: match &claim.proof {
                    // A patch that changed nothing is answered with the version of whoever wrote last.
                    Proof::Response(version) => claim.replaces.as_ref().is_some_and(|replaced| replaced != version),
                    proof => *proof == Proof::Uid,
                },
                version: if let Proof::Response(version) = &claim.proof { Some(version.clone()) } else { None },
            };
            self.found.push(Identity { event: gap.seq, subject: gap.key, about: Attribution::Missed(write) });
        }
        Ok(())
    }
}

fn gap_around(history: &dyn History, claim: &Claim) -> Read<Option<Logged>> {
    // The list that ends a gap comes a moment after the gap's event.
    let after = history.seq_at(claim.received.minus(LAG))?;
    let has_ended = |logged: &Logged| match &logged.entry.action {
        Action::Gap(gap) => gap.until.is_some_and(|until| until.plus(LAG) < claim.received),
        _ => false,
    };
    let gaps = history.gaps(&EventFilter::of(&claim.key.kind, &claim.key.namespace, &[]), after)?;
    let next = gaps.filter_ok(|logged| !has_ended(logged)).next().transpose()?;
    Ok(next.filter(|logged| {
        matches!(&logged.entry.action, Action::Gap(gap) if gap.since.is_none_or(|it| it.minus(SKEW) <= claim.completed))
    }))
}

fn did_nothing(history: &dyn History, claim: &Claim, gap: Seq) -> Read<bool> {
    if claim.key.name.is_empty() {
        return Ok(false);
    }
    let (mut seq, mut last) = (gap, history.version_before(&claim.key, gap)?.map(|version| version.object));
    if last.as_ref().is_some_and(|before| claim.proof == Proof::Response(before.meta.resource_version.to_string())) {
        return Ok(true);
    }
    while let Some(next) = history.next_entry(&claim.key, seq)?.filter(|it| it.entry.origin == Origin::Inferred) {
        (seq, last) = (next.seq, next.entry.action.into_version().map(|version| version.object));
        if last.is_some() {
            break;
        }
    }
    // At level Metadata, the dry run of a deletion looks like a real one.
    let is_spared = last.is_some_and(|object| {
        let is_older = || object.meta.created.is_some_and(|created| created.plus(SKEW) <= claim.received);
        object.meta.deleting.is_none() && claim.uid.as_ref().map_or_else(is_older, |uid| *uid == object.meta.uid)
    });
    Ok(is_spared && matches!(claim.verb, Verb::Delete | Verb::Evict))
}
