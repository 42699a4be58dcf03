//! Pods that VPA's webhook should have seen, and did not.
//!
//! The webhook annotates every pod for which it finds a VPA, even one that it leaves as it is. When it
//! cannot be reached, the API server lets the pod through and tells nobody.

use std::cmp::Reverse;
use std::time::Duration;

use itertools::Itertools;

use super::Unchecked;
use super::context::Since;
use super::working_vpa::WorkingVpa;
use crate::model::{Kind, Logged, Meta, Object, Read, Time};
use crate::rules::findings::pods::sample;
use crate::rules::findings::{Finding, Reason};
use crate::rules::history::lineage;
use crate::rules::upstream::installation::webhooks_in;
use crate::rules::upstream::overlap;

/// For so long after a change of the webhook's CA, a missed pod is put down to that.
const CHANGE_COUNTS_FOR: Duration = Duration::from_hours(24);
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
    let cause = match idle {
        Some(idle) => Some(format!(" The cause is that {idle}.")),
        None => certificate(working, oldest)?,
    };
    if idle.is_none() && is_race(working, created) {
        return Ok(None);
    }
    let message = format!(
        "VPA's admission webhook did not see pods that were created while this VPA was active, so they started with \
         the requests of their template: {}.{}",
        sample(&first.key.name, missed.len(), false),
        cause.as_deref().unwrap_or_default()
    );
    let fix = match cause.is_some() && idle.is_none() {
        true => {
            "Give vpa-admission-controller a valid certificate that the caBundle of its MutatingWebhookConfiguration \
             vouches for, and restart it. Then replace those pods."
        }
        false => {
            "Make sure that vpa-admission-controller runs, that the API server can reach it, and that its \
             MutatingWebhookConfiguration covers this namespace. Then replace those pods."
        }
    };
    Ok(Some(working.finding(Reason::NotAdmitted, message, fix.into())))
}

/// A Job's pods may reach the webhook before it has learned of the Job. That seldom happens to two Jobs in a row.
fn is_race(working: &WorkingVpa<'_, '_>, vpa_created: Time) -> bool {
    let newest_first = working.managed.pods.iter().sorted_by_key(|pod| Reverse(pod.meta.created));
    let missed = newest_first.take_while(|pod| !pod.meta.is_admitted() && pod.meta.is_due_for_admission(vpa_created));
    working.managed.target.key.kind == Kind::CRON_JOB && missed.map(|pod| pod.controller()).all_equal()
}

/// What was wrong with the webhook's certificate when a pod was missed. Only its CA can be seen.
fn certificate(working: &WorkingVpa<'_, '_>, missed: Time) -> Read<Option<String>> {
    let (context, installation) = (working.context, &working.context.scope.platform.installation);
    let expires = installation.webhooks.iter().map(|webhook| Some(webhook.ca_bundle?.expires));
    if let Some(expired) = expires.collect::<Option<Vec<_>>>().and_then(|all| all.into_iter().max())
        && expired <= missed
    {
        let expired = expired.in_seconds();
        return Ok(Some(format!(" The cause is that the certificate in the webhook's caBundle expired at {expired}.")));
    }
    let admitted = working.managed.pods.iter().filter(|pod| pod.meta.is_admitted()).filter_map(|pod| pod.meta.created);
    let span = context.span_since(admitted.chain([missed.minus(CHANGE_COUNTS_FOR)]).max().unwrap_or_default())?;
    let bundles =
        |object: Option<&Object>| object.map(|it| webhooks_in([it]).iter().map(|it| it.ca_bundle).collect_vec());
    let mut changed = None;
    for key in &installation.configurations {
        lineage::follow(context.scope.log.history, key, span, |before, Logged { entry, .. }| {
            let differs = bundles(before).zip(bundles(entry.action.object())).is_some_and(|(old, new)| old != new);
            changed = changed.max((differs && entry.time.start_of_second() <= missed).then_some(entry.time));
            Ok(())
        })?;
    }
    Ok(changed.map(Time::in_seconds).map(|time| {
        format!(" The webhook's caBundle was changed before that, at {time}, and may not match its certificate.")
    }))
}
