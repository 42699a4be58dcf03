//! A VPA for which no recommender works.

use std::time::Duration;

use super::context::Since;
use super::working_vpa::WorkingVpa;
use crate::model::{Object, Pod, Read, Resource, Text, Time, clipped};
use crate::rules::findings::{Finding, Reason};
use crate::rules::history::lineage;

/// The recommender makes a pass every minute, and a new pod's metrics take another one or two.
const PATIENCE: Duration = Duration::from_secs(600);
/// The most telling first, each with the status in which it speaks of trouble.
const CONDITIONS: [(&str, &str); 4] = [
    ("ConfigUnsupported", "True"),
    ("NoPodsMatched", "True"),
    ("FetchingHistory", "True"),
    ("RecommendationProvided", "False"),
];

/// Since when a pod has run, looking no further back than needed. A pod may have waited long for a node,
/// which only the log shows. Otherwise it has run since its creation, and a manifest's for ever.
fn running_since(working: &WorkingVpa<'_, '_>) -> Read<Option<Time>> {
    let (from, mut starts) = (working.context.scope.now.minus(PATIENCE), Vec::new());
    let runs = |object: &Object| object.pod().is_some_and(Pod::is_running);
    for pod in working.managed.live().map(|(pod, _)| pod).filter(|pod| runs(pod)) {
        let mut since = pod.meta.created.unwrap_or_default();
        lineage::follow(
            working.context.scope.log.history,
            &pod.key,
            working.context.span_since(from)?,
            |before, logged| {
                if before.is_some_and(|before| !runs(before)) {
                    since = logged.entry.time;
                }
                Ok(())
            },
        )?;
        starts.push(since);
        if since <= from {
            break;
        }
    }
    Ok(starts.into_iter().min())
}

pub(super) fn silent(working: &WorkingVpa<'_, '_>) -> Read<Option<Finding>> {
    let Some(created) = working.object.meta.created else { return Ok(None) };
    let is_wanted = |name: &Text| Resource::ALL.iter().any(|it| working.vpa.settings.policy(name).controls(*it));
    if working.vpa.recommended() > 0 || !working.containers.main.iter().any(is_wanted) {
        return Ok(None);
    }
    let Some(first_pod) = running_since(working)? else { return Ok(None) };
    let conditions = &working.vpa.settings.conditions;
    let holding =
        |(r#type, status): &(&str, &str)| conditions.iter().find(|it| it.r#type == *r#type && it.status == *status);
    let withdrawn = holding(&("RecommendationProvided", "False")).and_then(|it| it.last_transition_time);
    let on_target = match working.context.since(working.object, working.context.scope.now.minus(PATIENCE), |_| true)? {
        Since::Known(since) => since,
        Since::AtLeast(_) => created,
        Since::NotYet => return Ok(None),
    };
    if !working.context.has_passed(on_target.max(first_pod).max(withdrawn.unwrap_or_default()).plus(PATIENCE)) {
        return Ok(None);
    }

    let name = clipped(working.vpa.settings.recommender.as_deref().unwrap_or("default"));
    let idle = working.context.around.setup.recommender_idle(working.vpa.settings.recommender.as_deref());
    let (said, fix) = match CONDITIONS.iter().find_map(holding) {
        _ if let Some(idle) = idle => (
            format!("does not work on it: {idle}"),
            "Make sure that the recommender runs, and that it watches this namespace.".to_owned(),
        ),
        Some(condition) => {
            let why = condition.message.as_deref().filter(|it| !it.is_empty()).map(|it| format!(": {:?}", clipped(it)));
            let said = format!("says {}={}{}", condition.r#type, condition.status, why.unwrap_or_default());
            (said, "Mend what the condition says. The recommender's log and `kubectl top pods` show more.".to_owned())
        }
        None if name == "default" => (
            "has never reported on it".to_owned(),
            "Make sure that vpa-recommender runs, and that it watches this namespace.".to_owned(),
        ),
        None => (
            "has never reported on it".to_owned(),
            format!("Run a recommender with --recommender-name={name}, or correct or remove spec.recommenders."),
        ),
    };
    let message = format!(
        "Pods of {} have run under it for ten minutes or more, and it has no recommendation. Its recommender, {name:?}, {said}.",
        working.link
    );
    Ok(Some(working.finding(Reason::NoRecommendation, message, fix)))
}
