//! Who made an event: the join of claims to what the watch has confirmed.
//!
//! ```text
//! claims on an object ─┬─ `step`: the events that they fit ─► an identity for each event
//!                      └─ `missed`: the gap that the rest fell in ─► a write that the gap lists
//! ```
//!
//! A claim names nobody unless an event fits it. A wrong name is worse than none, so one that a refused or idle
//! write could have made names nobody either where the true author's claim may be missing.
//!
//! | Claim | Joined by | Certain |
//! |---|---|---|
//! | A review of a creation or a deletion | UID | yes |
//! | A review of an update | UID, the version that it replaces, and the proposed content | yes |
//! | An audit entry with the response | The response's UID and version | yes, unless it may have changed nothing |
//! | An audit entry of a deletion that shows it was no dry run | UID | yes |
//! | Any other audit entry, and every eviction | Name and time | no |
//!
//! Where two users fit, nobody is named. So a refused review hides the author of the same write within 30 s.
//!
//! While a peer is unreachable, the API server may be calling it in vain. A review of an update or a deletion then
//! names its user only if the event follows within 2 s.

mod missed;
mod step;
mod users;

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use itertools::Itertools;

pub use step::LAG;
pub use users::{AuditedWrite, MAX_WRITES_IN_GAP, Users};

use crate::budget;
use crate::model::{
    Attribution, Channel, Claim, Claimant, Class, Evidence, History, Identity, Key, Loss, Proof, Read, Seq, Strength,
    Time, Verb, Via,
};
use step::Step;

#[derive(Clone)]
pub struct Candidate {
    pub claim: Arc<Claim>,
    /// Whether its event, and any rival's claim, should have come by now.
    pub is_ripe: bool,
    /// Whether a rival's claim would have come by now even if it had to be sent again.
    pub is_over: bool,
}

/// How much of the API server's reports reaches this process.
#[derive(Clone, Copy)]
pub struct Reception {
    /// Since when the API server's calls have been answered, here or by a peer.
    pub listening_since: Time,
    /// Whether some reviews go to a replica that does not pass them on.
    pub shares_reviews: bool,
    /// Whether a peer is out of reach, so that the API server may be calling it in vain.
    pub lacks_peer: bool,
}

/// Joins the claims on one object after another, and collects the records that are news.
pub struct Join<'a> {
    history: &'a dyn History,
    reception: Reception,
    /// By event. A claim without a name meets the others on the same event here.
    authors: BTreeMap<Seq, Author>,
    missed: missed::Missed,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Belief {
    Is(Strength),
    /// The true author's claim may be among those that were lost.
    Doubted,
}

struct Author {
    class: Class,
    key: Key,
    stored: Evidence,
    evidence: Evidence,
}

impl<'a> Join<'a> {
    pub fn new(history: &'a dyn History, reception: Reception) -> Self {
        Self { history, reception, authors: BTreeMap::new(), missed: missed::Missed::default() }
    }

    /// Joins all the pending claims under one key, and the losses that bear on it. Returns the ids of the claims
    /// that have nothing more to say.
    pub fn add(&mut self, key: &Key, candidates: &[Candidate], losses: &[Loss]) -> Read<Vec<u64>> {
        let steps = step::around(self.history, key, candidates.iter().map(|it| &*it.claim))?;
        let (mut finished, mut by_time) = (Vec::new(), Vec::new());
        for candidate @ Candidate { claim, is_ripe, .. } in candidates {
            budget::check()?;
            let fitting = steps.iter().filter(|step| step.fits(claim)).collect_vec();
            if fitting.is_empty() && *is_ripe {
                self.missed.add(self.history, claim)?;
            } else if claim.proof == Proof::NameAndTime {
                let by_effect = fitting.into_iter().into_group_map_by(|step| step.effect);
                by_time.extend(by_effect.into_values().map(|steps| (candidate, steps)));
            } else if let Some(step) = fitting.first() {
                let belief = self.belief_in_exact(step, candidate, losses);
                self.claimant(step, claim, belief)?;
                finished.extend((belief != Belief::Is(Strength::Possible)).then_some(claim.id));
            }
        }
        for run in runs(by_time) {
            self.add_by_time(&run, losses)?;
        }
        Ok(finished)
    }

    /// Forgets what an [`add`](Self::add) that was cut short has found, since it may not have come to a rival.
    pub fn abandon(&mut self, key: &Key) {
        self.authors.retain(|_, Author { key: written, .. }| {
            written.kind != key.kind
                || written.namespace != key.namespace
                || !key.name.is_empty() && written.name != key.name
        });
    }

    fn may_miss_rival(&self, step: &Step, claim: &Claim, losses: &[Loss]) -> bool {
        let Reception { listening_since, shares_reviews, lacks_peer } = self.reception;
        let span @ (since, until) = step.span_of_rival(claim);
        // A write goes ahead unreviewed while the service is down.
        let spans_outage = since < listening_since && listening_since <= until;
        let may_be_refused = lacks_peer && !step.follows_promptly(claim);
        claim.channel == Channel::Admission && (shares_reviews || spans_outage || may_be_refused)
            || losses.iter().any(|loss| loss.may_hide_rival(claim, span))
    }

    fn belief_in_exact(&self, step: &Step, Candidate { claim, is_over, .. }: &Candidate, losses: &[Loss]) -> Belief {
        if claim.is_conclusive() {
            Belief::Is(Strength::Exact)
        } else if self.may_miss_rival(step, claim, losses) {
            Belief::Doubted
        } else if claim.channel != Channel::Admission && step.seems_to_precede(claim) {
            // The request probably changed nothing, so its claim waits for the true author's entry for as long as that
            // can take.
            Belief::Is(if *is_over { Strength::Likely } else { Strength::Possible })
        } else {
            Belief::Is(Strength::Exact)
        }
    }

    fn add_by_time(&mut self, run: &[Fitted<'_>], losses: &[Loss]) -> Read<()> {
        let seqs = |(_, steps): &Fitted<'_>| steps.iter().map(|step| step.seq).collect_vec();
        let ripe: HashSet<Seq> = run.iter().filter(|(candidate, _)| candidate.is_ripe).flat_map(seqs).collect();
        // With more events than claims, some author's claim is missing, and it may be any event's.
        let is_complete = run.iter().flat_map(seqs).unique().count() <= run.len();
        for (Candidate { claim, .. }, steps) in run {
            budget::check()?;
            let is_collection = claim.key.name.is_empty() && claim.verb == Verb::Delete;
            for step in steps.iter().filter(|step| ripe.contains(&step.seq)) {
                let may_be_lost =
                    claim.channel == Channel::AuditWebhook && !step.is_witnessed_since(self.reception.listening_since);
                let belief = if self.may_miss_rival(step, claim, losses) {
                    Belief::Doubted
                } else if (is_complete || is_collection) && !may_be_lost {
                    Belief::Is(Strength::Likely)
                } else {
                    Belief::Is(Strength::Possible)
                };
                self.claimant(step, claim, belief)?;
            }
        }
        Ok(())
    }

    fn claimant(&mut self, step: &Step, claim: &Claim, belief: Belief) -> Read<()> {
        let (via, user) = (claim.channel.via(), Some(Arc::clone(&claim.user)));
        let claimant = match (belief, via) {
            (Belief::Is(Strength::Exact), Via::Audit) => {
                Claimant { user, strength: Strength::Exact, during: Some((claim.received, claim.completed)) }
            }
            (Belief::Is(strength), _) => Claimant { user, strength, during: None },
            // A missing review never comes, whereas a log file may yet bring a missing entry.
            (Belief::Doubted, Via::Admission) => Claimant { user: None, strength: Strength::Exact, during: None },
            (Belief::Doubted, Via::Audit) => Claimant { user, strength: Strength::Possible, during: None },
        };
        let removal = step.removal.as_ref().map(|removal| (removal.seq, removal.class));
        for (seq, class) in [(step.seq, step.class)].into_iter().chain(removal) {
            let author = match self.authors.entry(seq) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(place) => {
                    let stored = self.history.evidence(class, &step.key, seq)?.unwrap_or_default();
                    place.insert(Author { class, key: step.key.clone(), evidence: stored.clone(), stored })
                }
            };
            // What this replica has missed casts no doubt on the word of the peer that the event came from.
            let is_peers = step.is_caught_up && author.stored.user().is_some_and(|user| user.name == claim.user.name);
            if belief == Belief::Doubted && is_peers {
                continue;
            }
            author.evidence.add(via, claimant.clone());
            if (belief, via) == (Belief::Doubted, Via::Audit) {
                author.evidence.doubt_audit();
            }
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
