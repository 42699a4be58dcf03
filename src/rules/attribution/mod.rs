//! Who made an event: the join of claims to what the watch has confirmed.
//!
//! ```text
//! claims on an object ─┬─ `step`: the events that they fit ─► an identity for each event
//!                      └─ `missed`: the gap that the rest fell in ─► a write that the gap lists
//! ```
//!
//! A claim names nobody unless an event fits it, and a wrong name is worse than none.

mod missed;
mod step;
mod users;

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use itertools::Itertools;

pub use step::REVIEW_TO_WRITE;
pub use users::{AuditedWrite, Users};

use super::{History, Read};
use crate::budget;
use crate::model::{
    Attribution, Channel, Claim, Class, Evidence, Identity, Key, Proof, Seq, Strength, Suspect, Time, Verb, Via,
};
use step::{LAG, Step};

#[derive(Clone)]
pub struct Candidate {
    pub claim: Arc<Claim>,
    /// Whether its event, and any rival's claim, should have come by now.
    pub is_ripe: bool,
}

/// Joins the claims on one object after another, and collects the records that are news.
pub struct Join<'a> {
    history: &'a dyn History,
    /// Since when the API server's calls have been answered without a break.
    listening_since: Time,
    /// By event. A claim without a name meets the others on the same event here.
    authors: BTreeMap<Seq, Author>,
    missed: missed::Missed,
}

struct Author {
    class: Class,
    key: Key,
    stored: Evidence,
    evidence: Evidence,
}

impl<'a> Join<'a> {
    pub fn new(history: &'a dyn History, listening_since: Time) -> Self {
        Self { history, listening_since, authors: BTreeMap::new(), missed: missed::Missed::default() }
    }

    /// For all the pending claims under one key. Returns the ids of those that have found their one event.
    pub fn add(&mut self, key: &Key, candidates: &[Candidate]) -> Read<Vec<u64>> {
        let steps = step::around(self.history, key, candidates.iter().map(|it| &*it.claim))?;
        let (mut confirmed, mut by_time) = (Vec::new(), Vec::new());
        for candidate @ Candidate { claim, is_ripe } in candidates {
            budget::check()?;
            let fitting = steps.iter().filter(|step| step.fits(claim)).collect_vec();
            if fitting.is_empty() && *is_ripe {
                self.missed.add(self.history, claim)?;
            } else if claim.proof == Proof::NameAndTime {
                by_time.extend(
                    fitting
                        .into_iter()
                        .into_group_map_by(|step| step.effect)
                        .into_values()
                        .map(|steps| (candidate, steps)),
                );
            } else if let Some(step) = fitting.first() {
                // Its write may have been refused, and another user's have passed unreviewed during the outage.
                let spans_outage = claim.channel == Channel::Admission && claim.completed < self.listening_since;
                if !spans_outage || step.follows_within(claim, LAG) {
                    self.suspect(step, claim, Strength::Exact)?;
                } else if step.follows_within(claim, REVIEW_TO_WRITE) {
                    self.suspect(step, claim, Strength::Likely)?;
                }
                confirmed.push(claim.id);
            }
        }
        for run in runs(by_time) {
            self.add_by_time(&run)?;
        }
        Ok(confirmed)
    }

    fn add_by_time(&mut self, run: &[Fitted<'_>]) -> Read<()> {
        let seqs = |(_, steps): &Fitted<'_>| steps.iter().map(|step| step.seq).collect_vec();
        let ripe: HashSet<Seq> = run.iter().filter(|(candidate, _)| candidate.is_ripe).flat_map(seqs).collect();
        // With more events than claims, some author's claim is missing, and it may be any event's.
        let is_complete = run.iter().flat_map(seqs).unique().count() <= run.len();
        for (Candidate { claim, .. }, steps) in run {
            budget::check()?;
            let is_collection = claim.key.name.is_empty() && claim.verb == Verb::Delete;
            for step in steps.iter().filter(|step| ripe.contains(&step.seq)) {
                let may_be_lost =
                    claim.channel == Channel::AuditWebhook && !step.is_witnessed_since(self.listening_since);
                let is_likely = (is_complete || is_collection) && !may_be_lost;
                self.suspect(step, claim, if is_likely { Strength::Likely } else { Strength::Possible })?;
            }
        }
        Ok(())
    }

    fn suspect(&mut self, step: &Step, claim: &Claim, strength: Strength) -> Read<()> {
        let via = if claim.channel == Channel::Admission { Via::Admission } else { Via::Audit };
        let during = (via == Via::Audit && strength == Strength::Exact).then_some((claim.received, claim.completed));
        let removal = step.removal.as_ref().map(|removal| (removal.seq, removal.class));
        for (seq, class) in [(step.seq, step.class)].into_iter().chain(removal) {
            if !self.authors.contains_key(&seq) {
                let stored = users::evidence(self.history, class, &step.key, seq)?.unwrap_or_default();
                self.authors.insert(seq, Author { class, key: step.key.clone(), evidence: stored.clone(), stored });
            }
            let suspect = Suspect { user: Some(Arc::clone(&claim.user)), strength, during };
            self.authors.entry(seq).and_modify(|author| author.evidence.add(via, suspect));
        }
        Ok(())
    }

    /// The records to log, each with its class.
    pub fn finish(self) -> Vec<(Class, Identity)> {
        let changed = self.authors.into_iter().filter(|(_, author)| author.evidence != author.stored);
        let authors = changed.map(|(event, Author { class, key, evidence, .. })| {
            (class, Identity { event, subject: key, about: Attribution::Author(evidence) })
        });
        authors.chain(self.missed.found.into_iter().map(|identity| (Class::Changes, identity))).collect()
    }
}

/// A claim, and the events of one effect that it fits by name and time, in order.
type Fitted<'a> = (&'a Candidate, Vec<&'a Step>);

/// Groups the claims that compete, directly or through others, for the same events.
fn runs(mut fitted: Vec<Fitted<'_>>) -> Vec<Vec<Fitted<'_>>> {
    let place = |step: Option<&&Step>| step.map(|step| (step.effect, step.seq));
    fitted.sort_by_key(|(_, steps)| place(steps.first()));
    let (mut runs, mut reach) = (Vec::<Vec<Fitted<'_>>>::new(), None);
    for (candidate, steps) in fitted {
        if place(steps.first()) > reach {
            runs.push(Vec::new());
        }
        reach = reach.max(place(steps.last()));
        if let Some(run) = runs.last_mut() {
            run.push((candidate, steps));
        }
    }
    runs
}
