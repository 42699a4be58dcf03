//! A VPA for which no recommender works, or whose recommender does not see its pods.
//!
//! The wait for a recommendation counts from the latest of three moments: the VPA came to its target, its first pod
//! began to run, or its recommendation was withdrawn.

use std::sync::Arc;
use std::time::Duration;

use itertools::Itertools;

use super::Unchecked;
use super::context::Since;
use super::working_vpa::WorkingVpa;
use crate::model::{Checkpoint, Class, Flag, Key, Kind, Object, Pod, Read, Resource, Text, Time, clipped, go_duration};
use crate::rules::findings::{Finding, Reason};
use crate::rules::learning::checkpoint_of;

/// The recommender makes a pass every minute, and a new pod's metrics take another one or two.
const PATIENCE: Duration = Duration::from_secs(600);
/// A pod that has run for a pass and a half should be known to the recommender.
const NOTICED_AFTER: Duration = Duration::from_secs(90);
const MISSED_PASSES: u32 = 5;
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
    if working.vpa.recommended() == 0 {
        return silent(working);
    }
    blind(working)?.map_or_else(|| unwritten(working), |finding| Ok(Some(finding)))
}

/// The recommender keeps the last recommendation of a VPA whose pods it does not see.
fn blind(working: &WorkingVpa<'_, '_>) -> Read<Option<Finding>> {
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
        "Pods of {} run, and its recommender says NoPodsMatched, so the recommendation no longer follows \
         their use.{cause}",
        working.link
    );
    let fix = "Restart the recommender, and look in its log for a kind that it may not list or watch.";
    Ok(Some(working.finding(Reason::RecommendationStale, message, fix.into())))
}

/// A recommender that works writes every checkpoint at each pass, even if it has nothing new to recommend.
fn unwritten(working: &WorkingVpa<'_, '_>) -> Read<Option<Finding>> {
    let (context, name) = (working.context, working.vpa.settings.recommender.as_deref());
    if !working.managed.live().any(|(_, pod)| pod.is_running()) {
        return Ok(None);
    }
    let recommender = context.around.setup.recommender(name);
    let setting = |flag: Flag| context.scope.platform.installation.setting(recommender, flag).0;
    let checkpoints = checkpoints(working)?;
    if checkpoints.is_empty() || setting(Flag::Storage) != Flag::Storage.default_value() {
        context.could_not_check(Unchecked::Checkpoints);
        return Ok(None);
    }
    let lapses = checkpoints.iter().map(|it| it.checkpoint().and_then(|it| Some((it.written(), it.lapsed_after?))));
    let Some((written, patience)) = lapses.collect::<Option<Vec<_>>>().and_then(|all| all.into_iter().max()) else {
        return Ok(None);
    };
    let passes = go_duration(setting(Flag::RecommenderInterval)).unwrap_or_default().saturating_mul(MISSED_PASSES);
    // A recommender that is seen to be down has a finding of its own.
    let is_stale = context.around.setup.recommender_idle(name).is_none()
        && context.has_passed(written.plus(passes))
        && !has_moved(working, passes)?
        && !recommender
            .map_or(Ok(false), |recommender| is_just_back(working, &recommender.key, passes.max(patience)))?
        && (working.logged(Reason::RecommendationStale)?.is_some()
            || running_since(working, passes)?.is_some_and(|first_pod| context.has_passed(first_pod.plus(passes))));
    let message = format!(
        "Pods of {} run, and its recommender has not written its checkpoint since {}, so the recommendation \
         no longer follows their use.",
        working.link,
        written.in_seconds()
    );
    let fix = "Make sure that the recommender runs, and look in its log for why it saves no checkpoint.";
    Ok(is_stale.then(|| working.finding(Reason::RecommendationStale, message, fix.into())))
}

/// The checkpoints of the pods' containers. One that is deleted while the finding is open still counts, since its
/// deletion must not end the finding.
fn checkpoints(working: &WorkingVpa<'_, '_>) -> Read<Vec<Arc<Object>>> {
    let (context, vpa, names) = (working.context, &working.object.key, &working.containers.main);
    let existing: Vec<_> =
        names.iter().map(|name| checkpoint_of(context.view(), vpa, name)).flatten_ok().try_collect()?;
    let is_gone = existing.is_empty() && context.view().sources().shows(&Kind::CHECKPOINT, &vpa.namespace);
    let Some(open) = is_gone.then(|| working.logged(Reason::RecommendationStale)).transpose()?.flatten() else {
        return Ok(existing);
    };
    let opened = context.span_since(open.since)?.after.saturating_add(1);
    let then = names.iter().map(|name| context.scope.log.history.object_before(&Checkpoint::key(vpa, name), opened));
    then.flatten_ok().map_ok(|(_, checkpoint)| checkpoint).collect()
}

/// Whether a recommender that was down has not yet had the time to write all its checkpoints.
fn is_just_back(working: &WorkingVpa<'_, '_>, recommender: &Key, needed: Duration) -> Read<bool> {
    let is_up = |then: &Object| then.workload().is_some_and(|it| it.status.ready_replicas > Some(0));
    let back = working.context.began(recommender, needed, is_up)?.filter(|_| working.context.is_live());
    Ok(back.is_some_and(|back| !working.context.has_passed(back.plus(needed))))
}

/// Whether the recommendation has lately given way to another, which shows that the recommender works.
fn has_moved(working: &WorkingVpa<'_, '_>, within: Duration) -> Read<bool> {
    let (context, vpa) = (working.context, &working.object.key);
    let (history, span) = (context.scope.log.history, context.span_since(context.scope.now.minus(within))?);
    let Some(last) = history.entries_during(vpa, &[Class::Recommendations], span).last().transpose()? else {
        return Ok(false);
    };
    let had_one = history.version_before(vpa, last.seq)?.is_some_and(|before| !before.recommendation.is_empty());
    Ok(had_one && !context.has_passed(last.entry.time.plus(within)))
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
        "Pods of {} have run under it for ten minutes or more, and it has no recommendation. Its recommender, \
         {name:?}, {said}.",
        working.link
    );
    Ok(Some(working.finding(Reason::NoRecommendation, message, fix)))
}
