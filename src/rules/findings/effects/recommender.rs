//! A VPA for which no recommender works, or whose recommender does not see its pods.

use std::time::Duration;

use super::context::Since;
use super::working_vpa::WorkingVpa;
use crate::model::{Object, Pod, Read, Resource, Text, Time, clipped};
use crate::rules::findings::{Finding, Reason};

/// The recommender makes a pass every minute, and a new pod's metrics take another one or two.
const PATIENCE: Duration = Duration::from_secs(600);
/// A pod that has run for a pass and a half should be known to the recommender.
const NOTICED_AFTER: Duration = Duration::from_secs(90);
/// The most telling first, each with the status in which it speaks of trouble.
const CONDITIONS: [(&str, &str); 4] = [
    ("ConfigUnsupported", "True"),
    ("NoPodsMatched", "True"),
    ("FetchingHistory", "True"),
    ("RecommendationProvided", "False"),
];

/// Since when a pod has run, looking no further back than needed. A pod may have waited long for a node,
/// which only the log shows. Otherwise it has run since its creation, and a manifest's for ever.
fn running_since(working: &WorkingVpa<'_, '_>, within: Duration) -> Read<Option<Time>> {
    let (from, mut starts) = (working.context.scope.now.minus(within), Vec::new());
    let runs = |object: &Object| object.pod().is_some_and(Pod::is_running);
    for pod in working.managed.live().map(|(pod, _)| pod).filter(|pod| runs(pod)) {
        let since = working.context.began(&pod.key, within, runs)?.filter(|_| working.context.is_live());
        let since = since.or(pod.meta.created).unwrap_or_default();
        starts.push(since);
        if since <= from.min(working.context.around.now.minus(within)) {
            break;
        }
    }
    Ok(starts.into_iter().min())
}

pub(super) fn examine(working: &WorkingVpa<'_, '_>) -> Read<Option<Finding>> {
    if working.vpa.recommended() > 0 { stale(working) } else { silent(working) }
}

/// The recommender keeps the last recommendation of a VPA whose pods it does not see.
fn stale(working: &WorkingVpa<'_, '_>) -> Read<Option<Finding>> {
    let holding = |r#type: &str| working.vpa.settings.condition(r#type, "True");
    let Some(blind) = holding("NoPodsMatched") else { return Ok(None) };
    let Some(first_pod) = running_since(working, NOTICED_AFTER)? else { return Ok(None) };
    // The pods that showed it may have been replaced since.
    if working.logged(Reason::RecommendationStale)?.is_none()
        && !working
            .context
            .has_passed(first_pod.max(blind.last_transition_time.unwrap_or_default()).plus(NOTICED_AFTER))
    {
        return Ok(None);
    }
    let idle = working.context.around.setup.recommender_idle(working.vpa.settings.recommender.as_deref());
    let said = holding("ConfigUnsupported").and_then(|it| it.message.as_deref());
    let cause = match idle {
        Some(idle) => format!(" The cause is that {idle}."),
        None => said.map(|said| format!(" It also says {:?}.", clipped(said))).unwrap_or_default(),
    };
    let message = format!(
        "Pods of {} run, and its recommender says NoPodsMatched, so the recommendation no longer follows their use.{cause}",
        working.link
    );
    let fix = "Restart the recommender, and look in its log for a kind that it may not list or watch.";
    Ok(Some(working.finding(Reason::RecommendationStale, message, fix.into())))
}

fn silent(working: &WorkingVpa<'_, '_>) -> Read<Option<Finding>> {
    let Some(created) = working.object.meta.created else { return Ok(None) };
    let is_wanted = |name: &Text| Resource::ALL.iter().any(|it| working.vpa.settings.policy(name).controls(*it));
    if !working.containers.main.iter().any(is_wanted) {
        return Ok(None);
    }
    let Some(first_pod) = running_since(working, PATIENCE)? else { return Ok(None) };
    let holding = |(r#type, status): &(&str, &str)| working.vpa.settings.condition(r#type, status);
    let withdrawn = holding(&("RecommendationProvided", "False")).and_then(|it| it.last_transition_time);
    let on_target = match working.context.since(working.object, working.context.scope.now.minus(PATIENCE), |_| true)? {
        // The log dates an old dump's objects by when it was loaded.
        Since::Known(since) if working.context.scope.platform.installation.dumped_at.is_none() => since,
        Since::Known(_) | Since::AtLeast(_) => created,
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
