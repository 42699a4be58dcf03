//! What a VPA does to its pods, or fails to do.
//!
//! These rules read what upstream leaves behind: annotations, conditions, Events and the log. Each
//! kind that they need besides the pods is optional. Where one is out of sight, a rule that would
//! have read it says so through [`RuleContext::could_not_check`], and raises nothing.

mod admission;
mod capped;
mod context;
mod fit;
mod flapping;
mod loops;
mod recommender;
mod unchecked;
mod updater;
mod working_vpa;

pub use admission::NO_WEBHOOK;
pub use capped::newly_starved;
pub use context::RuleContext;
pub use flapping::examine as flapping;
pub use loops::examine as loops;
pub use unchecked::Unchecked;

use std::cell::OnceCell;
use std::rc::Rc;
use std::sync::Arc;

use super::finding::Finding;
use super::pods::TargetPods;
use crate::model::{Object, Read};
use crate::rules::upstream::capping::Autoscaler;
use crate::rules::upstream::managed::{Managed, Roles};
use working_vpa::WorkingVpa;

pub fn examine(
    context: &RuleContext<'_>,
    object: &Object,
    roles: &Roles,
    (target, pods): (&Arc<Object>, &TargetPods),
) -> Read<Vec<Finding>> {
    let recommendation = context.view().with_recommendation(&object.key)?.map(|it| it.version.recommendation);
    let vpa = Autoscaler::of(object, &recommendation.unwrap_or_default()).map(Rc::new);
    let (Some(vpa), Some(link)) = (&vpa, object.target()) else { return Ok(Vec::new()) };
    let selected = pods.selected.iter().map(|pod| Arc::clone(&pod.object)).collect();
    let managed = Managed::new(context.view(), Arc::clone(target), selected, roles, vpa)?;
    let (containers, next_pod, forecast) = (&pods.containers, OnceCell::new(), OnceCell::new());
    let working = WorkingVpa { context, object, vpa, link, containers, managed, next_pod, forecast };

    let mut findings = Vec::from_iter(recommender::silent(&working)?);
    if roles.sizer.as_ref() == Some(&object.key) {
        findings.extend(admission::missed(&working)?);
        let is_sizing = vpa.record.applies_recommendations() && vpa.recommended() > 0;
        if is_sizing {
            findings.extend(capped::examine(&working)?);
        }
        if is_sizing || vpa.record.startup_boost {
            findings.extend(fit::examine(&working)?);
        }
    }
    if roles.updater.as_ref() == Some(&object.key) {
        findings.extend(updater::blocked(&working)?);
        findings.extend(updater::all_at_once(&working)?);
        loops::note_blind_spots(&working);
    }
    Ok(findings)
}
