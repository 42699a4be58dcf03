//! A VPA that has lost what it had learned, and whose target has fallen with that.
//!
//! The cause that the finding names is a guess from what changed at the time. The finding needs history, so without
//! any only the mark `tentative` shows a young target.

use std::cmp::Reverse;
use std::time::Duration;

use itertools::Itertools;

use super::working_vpa::WorkingVpa;
use crate::model::{
    Action, Class, EarlierLearning, Key, Kind, Object, Read, Recommendation, Resource, Samples, Severity, Span,
    Version, abridged, show_duration,
};
use crate::rules::findings::restoring::{Restore, steps};
use crate::rules::findings::{Finding, Reason};
use crate::rules::learning::checkpoint_of;
use crate::rules::upstream::recommender::named_by;
use crate::rules::upstream::size::Units;

/// Below this share of what it was, a target opens the finding.
const FALLEN: f64 = 2.0 / 3.0;
/// At this share of what it was, a target closes the finding.
const RECOVERED: f64 = 0.8;
/// Between a checkpoint's last good write and the next lie a few updates of its VPA, unless it was gone for long.
const MAX_UPDATES: usize = 200;

/// What a container's learning has started over from.
struct Loss<'a> {
    container: &'a str,
    /// What the container has learned since.
    samples: Samples,
    earlier: EarlierLearning,
    /// The VPA that had the earlier learning.
    owner: Key,
    /// The entries in which the owner last had a target from the earlier learning.
    span: Span,
    falls: Vec<Fall>,
}

struct Fall {
    resource: Resource,
    from: u64,
    to: u64,
}

pub(super) fn examine(working: &WorkingVpa<'_, '_>) -> Read<Option<Finding>> {
    let losses = working.containers.main.iter().map(|container| loss(working, container));
    let mut losses: Vec<Loss<'_>> = losses.flatten_ok().try_collect()?;
    losses.sort_by_key(|loss| (loss.falls.is_empty(), Reverse(loss.earlier.seen)));
    let found = losses.iter().filter(|loss| !loss.falls.is_empty()).collect_vec();
    let Some(last) = found.first() else { return Ok(None) };
    let of_containers = found.iter().map(|Loss { container: name, samples, earlier, falls, .. }| {
        let [was, is] = [&earlier.samples, samples].map(|samples| show_duration(samples.learned()));
        let falls = falls.iter().map(|Fall { resource, from, to }| {
            let [from, to] = [from, to].map(|units| resource.show_units(*units));
            format!("{resource} from {from} to {to}")
        });
        format!("{name} has {is} of samples where it had {was}, and its target has fallen: {}", { falls }.join(" and "))
    });
    let is_applied =
        working.is_sizing() && working.managed.sizer.as_ref().is_some_and(|it| it.key == working.object.key);
    let shrinks_memory =
        is_applied && found.iter().flat_map(|loss| &loss.falls).any(|it| it.resource == Resource::Memory);
    let message = format!(
        "Its learning started over at {}, {}. Container {}.{}",
        last.earlier.ended.in_seconds(),
        cause(working, last)?,
        abridged(of_containers.collect_vec(), "; "),
        if shrinks_memory { " New pods get that memory, and may be OOM-killed at their next peak." } else { "" }
    );
    let recommender = working.context.around.setup.recommender(working.vpa.settings.recommender.as_deref());
    // Each container has a moment of its own, and one that has lost nothing must keep what it has.
    let restores = losses.iter().map(|loss| Restore {
        from: &loss.owner,
        to: &working.object.key,
        container: Some(loss.container).filter(|_| working.containers.main.len() > 1),
        at: Some(loss.earlier.seen),
    });
    let fix = format!("Give it back: {}", steps(&restores.collect_vec(), recommender));
    let severity = if shrinks_memory { Severity::Error } else { Severity::Warning };
    Ok(Some(Finding { severity, ..working.finding(Reason::LearningLost, message, fix) }))
}

fn loss<'a>(working: &WorkingVpa<'_, '_>, container: &'a str) -> Read<Option<Loss<'a>>> {
    let (context, vpa) = (working.context, &working.object.key);
    let object = checkpoint_of(context.view(), vpa, container)?;
    let lost = object.as_deref().and_then(Object::checkpoint).and_then(|it| Some((it.status.samples, it.lost()?)));
    let Some((samples, earlier)) = lost else { return Ok(None) };
    // The target falls just before the checkpoint is written. After an outage, that may be logged well before it.
    let after = context.span_since(earlier.seen.min(earlier.written).minus(Duration::from_millis(1)))?.after;
    let span = Span { after, until: context.span_since(earlier.ended)?.after };
    let owner = Kind::VPA.key(&vpa.namespace, &earlier.vpa);
    let falls = falls(working, container, &owner, span)?;
    Ok(Some(Loss { container, samples, earlier: earlier.clone(), owner, span, falls }))
}

/// Only a fall that the recommender itself has made counts, and not one that is due to a cap or hidden by a floor.
fn falls(working: &WorkingVpa<'_, '_>, container: &str, owner: &Key, span: Span) -> Read<Vec<Fall>> {
    let history = working.context.scope.log.history;
    let first = history.version_before(owner, span.after.saturating_add(1))?.map(|it| Ok(it.recommendation));
    let updates = history.entries_during(owner, &[Class::Changes, Class::Recommendations], span);
    let updates = updates.take(MAX_UPDATES).filter_map_ok(|logged| match logged.entry.action {
        Action::Added(version) | Action::Modified { version, .. } => Some(version.recommendation),
        other => other.into_recommended().map(|update| update.recommendation),
    });
    let earlier: Vec<Recommendation> = first.into_iter().chain(updates).try_collect()?;
    let earlier = earlier.iter().flat_map(|it| &it.containers).filter(|it| it.container_name == container);
    let Some(now) = working.vpa.advice(container) else { return Ok(Vec::new()) };
    let share = if working.logged(Reason::LearningLost)?.is_some() { RECOVERED } else { FALLEN };
    let fall = |resource: Resource| {
        let amounts = earlier.clone().map(|it| [&it.target, &it.uncapped_target].map(|it| Units::of(it)[resource]));
        let [from, wanted] = amounts.max()?;
        let (from, to) = from.zip(now.target[resource])?;
        let has_fallen = |from: u64, to: u64| (to as f64) < from as f64 * share;
        let is_own = has_fallen(wanted.unwrap_or(from), now.uncapped[resource].unwrap_or(to));
        let is_controlled = working.vpa.settings.policy(container).controls(resource);
        (is_controlled && is_own && has_fallen(from, to)).then_some(Fall { resource, from, to })
    };
    Ok(Resource::ALL.into_iter().filter_map(fall).collect())
}

fn cause(working: &WorkingVpa<'_, '_>, loss: &Loss<'_>) -> Read<String> {
    if loss.owner != working.object.key {
        return Ok(format!("when it took the place of VPA {}", loss.owner.name));
    }
    let then = |key: &Key, seq: u64| -> Read<Option<Object>> {
        Ok(working
            .context
            .scope
            .log
            .history
            .version_before(key, seq.saturating_add(1))?
            .map(|Version { object, .. }| object))
    };
    let around = |key: &Key| -> Read<_> { Ok(then(key, loss.span.after)?.zip(then(key, loss.span.until)?)) };
    let is_remade = working
        .object
        .meta
        .created
        .is_some_and(|created| created > loss.earlier.samples.last.unwrap_or(loss.earlier.seen));
    let selection = |workload: &Object| workload.workload().map(|workload| workload.selection.clone());
    let cause = match around(&loss.owner)? {
        Some((old, new)) if old.meta.is_of_other_life(&new.meta) => "the VPA was deleted and made again",
        None if is_remade => "the VPA was deleted and made again",
        Some((old, new)) if old.target() != new.target() => "its targetRef changed",
        Some((old, new)) if named_by(&old) != named_by(&new) => "it was given to another recommender",
        _ if around(&working.managed.target.key)?
            .is_some_and(|(old, new)| old.meta.is_of_other_life(&new.meta) || selection(&old) != selection(&new)) =>
        {
            "its target was made again or got another selector"
        }
        _ if loss.earlier.was_deleted => "its checkpoint was deleted, and the recommender started without it",
        _ => "the recommender lost sight of the VPA for a pass, or started without loading its checkpoint",
    };
    Ok(format!("probably because {cause}"))
}
