//! Pods that VPA's webhook should have seen, and did not.
//!
//! The webhook annotates every pod for which it finds a VPA, even one that it leaves as it is. When it
//! cannot be reached, the API server lets the pod through and tells nobody.

use std::time::Duration;

use itertools::Itertools;

use super::Unchecked;
use super::context::Since;
use super::working_vpa::WorkingVpa;
use crate::model::{Meta, Object, Read, Time};
use crate::rules::findings::pods::sample;
use crate::rules::findings::{Finding, Reason};
use crate::rules::upstream::overlap;

/// Ends the message where no pod in any namespace has been through the webhook.
pub const NO_WEBHOOK: &str = " It has seen no pod anywhere that is watched, so it may not be installed.";

pub(super) fn missed(working: &WorkingVpa<'_>) -> Read<Option<Finding>> {
    let Some(created) = working.vpa.meta.created else { return Ok(None) };
    let is_later = |pod: &Object, than: Time| pod.meta.is_due_for_admission(than);
    let pods = working.live().map(|(counted, _)| &counted.object);
    let mut missed = pods.filter(|pod| !pod.meta.is_admitted() && is_later(pod, created)).collect_vec();
    let Some(oldest) = missed.iter().filter_map(|pod| pod.meta.created).min() else { return Ok(None) };

    match working.context.since(
        working.vpa,
        oldest.minus(Meta::WEBHOOK_LAG + Duration::from_millis(1)),
        overlap::is_active,
    )? {
        Since::NotYet => return Ok(None),
        Since::Known(since) => missed.retain(|pod| is_later(pod, since)),
        Since::AtLeast(since) => {
            missed.retain(|pod| is_later(pod, since));
            if missed.is_empty() {
                working.context.could_not_check(Unchecked::Activation);
            }
        }
    }
    let Some(first) = missed.first() else { return Ok(None) };
    let message = format!(
        "VPA's admission webhook did not see pods that were created while this VPA was active, so they started with \
         the requests of their template: {}.",
        sample(&first.key.name, missed.len(), false)
    );
    let fix = "Make sure that vpa-admission-controller runs, that the API server can reach it, and that its \
               MutatingWebhookConfiguration covers this namespace. Then replace those pods.";
    Ok(Some(working.finding(Reason::NotAdmitted, message, fix.into())))
}
