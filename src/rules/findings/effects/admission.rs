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
use crate::rules::upstream::setup::Idle;

/// Ends the message where no pod in any namespace has been through the webhook.
pub const NO_WEBHOOK: &str = " It has seen no pod anywhere that is watched, so it may not be installed.";

pub(super) fn missed(working: &WorkingVpa<'_, '_>) -> Read<Option<Finding>> {
    let Some(created) = working.object.meta.created else { return Ok(None) };
    let is_later = |pod: &Object, than: Time| pod.meta.is_due_for_admission(than);
    let pods = working.managed.live().map(|(pod, _)| pod);
    let mut missed = pods.filter(|pod| !pod.meta.is_admitted() && is_later(pod, created)).collect_vec();
    let Some(oldest) = missed.iter().filter_map(|pod| pod.meta.created).min() else { return Ok(None) };

    match working.context.since(
        working.object,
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
    let idle = working.context.around.setup.webhook_idle(&first.meta.labels);
    let message = format!(
        "VPA's admission webhook did not see pods that were created while this VPA was active, so they started with \
         the requests of their template: {}.{}",
        sample(&first.key.name, missed.len(), false),
        idle.map(|idle| format!(" The cause is that {idle}.")).unwrap_or_default()
    );
    let fix = match idle {
        Some(Idle::Ignores(_) | Idle::OutOfScope) => {
            "If that is meant, set updateMode to \"Off\". Otherwise have VPA cover these pods, and then replace them."
        }
        _ => {
            "Make sure that vpa-admission-controller runs, that the API server can reach it, and that its \
             MutatingWebhookConfiguration covers this namespace. Then replace those pods."
        }
    };
    Ok(Some(working.finding(Reason::NotAdmitted, message, fix.into())))
}
