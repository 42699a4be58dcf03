//! The strand of what bounds a VPA: LimitRanges, quotas, budgets and the webhook's configuration, where they bore on
//! its pods.

use std::collections::BTreeSet;
use std::sync::Arc;

use itertools::Itertools;

use super::edits;
use super::item::{Item, ItemType};
use crate::model::{Action, Body, History, Key, Kind, Logged, Object, Origin, Read, Seq, Span, Workload};
use crate::rules::history::{circumstances, lineage};
use crate::rules::upstream::capping::Autoscaler;
use crate::rules::upstream::installation::webhooks_in;
use crate::rules::upstream::limit_ranges::Ranges;
use crate::rules::upstream::quotas::Quotas;
use crate::rules::upstream::setup::{Setup, covers};
use crate::rules::upstream::surroundings::is_over;
use crate::rules::upstream::webhook::NextPod;

pub struct Constraints<'a> {
    pub history: &'a dyn History,
    pub vpa: &'a Key,
    pub setup: &'a Setup<'a>,
    pub limit_ranges: &'a BTreeSet<Key>,
    /// The log's last entry.
    pub end: Seq,
}

/// The VPA and its target at one moment.
struct Moment {
    vpa: Autoscaler,
    target: Arc<Object>,
    workload: Workload,
}

impl Constraints<'_> {
    /// The edits of one constraint that bore on the pods.
    pub fn items(&self, key: &Key, span: Span) -> Read<Vec<Item>> {
        let mut items = Vec::new();
        lineage::follow(self.history, key, span, |before, logged| {
            let after = logged.entry.action.object();
            let edit = match &logged.entry.action {
                Action::Added(_) if logged.entry.origin == Origin::FirstList => None,
                Action::Added(version) => Some(edits::creation(&version.object, &logged.entry)),
                Action::Deleted { .. } => Some("deleted".to_owned()),
                _ if key.kind == Kind::WEBHOOKS => Some(format!("edited{}", edits::author(&logged.entry))),
                _ => edits::of_spec(&logged.entry),
            };
            if let Some(edit) = edit
                && let Some(then) = self.before(logged.seq)?
                && let Some(effect) = self.effect(&then, logged, [before, after])?
            {
                items.push(Item::of(logged, ItemType::ConstraintChanged, edit + effect));
            }
            Ok(())
        })?;
        Ok(items)
    }

    fn before(&self, seq: Seq) -> Read<Option<Moment>> {
        let vpa = self.history.version_before(self.vpa, seq)?.as_ref().and_then(Autoscaler::of_version);
        let target = vpa.as_ref().and_then(|vpa| vpa.record.target.as_ref()).map(|link| link.key(&self.vpa.namespace));
        let target = circumstances::objects_before(self.history, &target, seq)?.pop();
        Ok(vpa.zip(target).and_then(|(vpa, target)| Some(Moment { workload: target.workload()?.clone(), vpa, target })))
    }

    /// `None` if the edit did not matter. Otherwise what is to be added to its description.
    fn effect(&self, then: &Moment, logged: &Logged, versions: [Option<&Object>; 2]) -> Read<Option<&'static str>> {
        let (labels, mut existing) = (&then.workload.template_labels, versions.into_iter().flatten());
        let mattered = match &logged.key.kind {
            kind if *kind == Kind::WEBHOOKS => {
                let has_pods =
                    |it: Option<&Object>| webhooks_in(it).iter().any(|it| covers(it, &self.vpa.namespace, labels));
                return Ok(match versions.map(has_pods) {
                    [false, true] => Some(", and now covers these pods"),
                    [true, false] => Some(", and no longer covers these pods"),
                    _ => None,
                });
            }
            kind if *kind == Kind::DISRUPTION_BUDGET => {
                existing.any(|object| matches!(&object.body, Body::DisruptionBudget(budget) if is_over(budget, labels)))
            }
            kind => {
                // A bound may begin to bind long after it was set, so the last moment before its next edit counts too.
                let until = self.next_edit(logged)?;
                let last = self.before(until)?;
                let moments = [Some(then), last.as_ref()].into_iter().flatten().collect_vec();
                let [old, new] = [logged.seq, logged.seq.saturating_add(1)]
                    .map(|seq| circumstances::ranges_before(self.history, self.limit_ranges, seq));
                let (old, new) = (old?, new?);
                match *kind == Kind::LIMIT_RANGE {
                    true => moments.iter().any(|it| self.next_pod(it, &old) != self.next_pod(it, &new)),
                    false => {
                        let quotas = Vec::from_iter(existing.map(|it| Quotas::of([Arc::new(it.clone())].into_iter())));
                        quotas.iter().any(|quota| !quota.entries.is_empty())
                            && (itertools::iproduct!(&quotas, &moments)
                                .any(|(quota, it)| self.is_tight(quota, it, &new))
                                || self.may_have_refused(then, logged, until)?)
                    }
                }
            }
        };
        Ok(mattered.then_some(""))
    }

    fn next_edit(&self, Logged { key, seq, .. }: &Logged) -> Read<Seq> {
        Ok(self.history.next_entry(key, *seq)?.map_or(self.end.saturating_add(1), |next| next.seq))
    }

    fn next_pod(&self, Moment { vpa, target, .. }: &Moment, ranges: &Ranges) -> NextPod {
        NextPod::new(target, None, Some(vpa).filter(|vpa| vpa.record.active), None, self.setup, ranges)
    }

    /// Whether the workload's own pods are too much for a quota.
    fn is_tight(&self, quota: &Quotas, moment: &Moment, ranges: &Ranges) -> bool {
        let replicas = moment.workload.replicas.unwrap_or(1).max(0).unsigned_abs();
        quota.refusal(Default::default(), self.next_pod(moment, ranges).created().footprint().times(replicas)).is_some()
    }

    /// Whether the target reported a refusal by this quota around its edit, or is of a kind that reports none.
    fn may_have_refused(&self, then: &Moment, logged: &Logged, until: Seq) -> Read<bool> {
        let is_refused = |target: &Object| {
            let refusal = target.workload().and_then(|workload| workload.failure.as_ref()?.quota.as_ref());
            refusal.is_some_and(|refusal| refusal.name == *logged.key.name)
        };
        let mut was_refused =
            is_refused(&then.target) || ![Kind::DEPLOYMENT, Kind::REPLICA_SET].contains(&then.target.key.kind);
        lineage::follow(self.history, &then.target.key, Span { after: logged.seq, until }, |_, later| {
            was_refused |= later.entry.action.object().is_some_and(is_refused);
            Ok(())
        })?;
        Ok(was_refused)
    }
}
