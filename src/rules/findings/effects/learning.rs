//! A VPA that has lost what it had learned, and whose target has fallen with that.

use std::time::Duration;

use itertools::Itertools;

use super::working_vpa::WorkingVpa;
use crate::model::{
    Action, Checkpoint, Class, IndexKey, Key, Kind, Object, Read, Recommendation, Resource, Role, Samples, Severity,
    Span, Time, Version, abridged, show_duration,
};
use crate::rules::findings::restoring::{Restore, steps};
use crate::rules::findings::{Finding, Reason};
use crate::rules::learning::checkpoint_of;
use crate::rules::upstream::size::Units;

/// A target has fallen by much at the first share of what it was, and has recovered at the second.
const FALLEN: f64 = 2.0 / 3.0;
const RECOVERED: f64 = 0.8;
/// A VPA on a target whose last one went no longer ago than this takes that one's place.
const RENAMED_WITHIN: Duration = Duration::from_hours(24);
/// Between a checkpoint's last good write and the next lie a few updates of its VPA, unless it was gone for long.
const MAX_UPDATES: usize = 200;

/// What a container's learning has started over from.
struct Loss {
    /// The VPA that had it.
    owner: Key,
    samples: Samples,
    /// A moment at which its last copy held.
    held_at: Time,
    ended: Time,
    /// The entries in which the owner last had a target from it.
    span: Span,
    was_deleted: bool,
}

struct Fall {
    resource: Resource,
    from: u64,
    to: u64,
}

pub(super) fn examine(working: &WorkingVpa<'_, '_>) -> Read<Option<Finding>> {
    let mut found = Vec::new();
    for name in &working.containers.main {
        let Some(object) = checkpoint_of(working.context.view(), &working.object.key, name)? else { continue };
        let Some(checkpoint) = object.checkpoint().filter(|it| it.status.samples.are_young()) else { continue };
        let Some(loss) =
            own_loss(working, checkpoint)?.map_or_else(|| inherited_loss(working, checkpoint), |it| Ok(Some(it)))?
        else {
            continue;
        };
        let falls = falls(working, name, &loss)?;
        found.extend((!falls.is_empty()).then_some((name, checkpoint.status.samples, loss, falls)));
    }
    let Some((.., last, _)) = found.iter().max_by_key(|(.., loss, _)| loss.held_at) else { return Ok(None) };
    let of_containers = found.iter().map(|(name, samples, loss, falls)| {
        let [was, is] = [&loss.samples, samples].map(|samples| show_duration(samples.learned()));
        let falls = falls.iter().map(|Fall { resource, from, to }| {
            let [from, to] = [from, to].map(|units| resource.show(resource.value(*units)));
            format!("{resource} from {from} to {to}")
        });
        format!("{name} has {is} of samples where it had {was}, and its target has fallen: {}", { falls }.join(" and "))
    });
    let is_applied =
        working.is_sizing() && working.managed.sizer.as_ref().is_some_and(|it| it.key == working.object.key);
    let shrinks_memory =
        is_applied && found.iter().flat_map(|(.., falls)| falls).any(|it| it.resource == Resource::Memory);
    let message = format!(
        "Its learning started over at {}, {}. Container {}.{}",
        last.ended.in_seconds(),
        cause(working, last)?,
        abridged(of_containers.collect_vec(), "; "),
        if shrinks_memory { " New pods get that memory, and may be OOM-killed at their next peak." } else { "" }
    );
    let recommender =
        working.context.around.setup.component(Role::Recommender, working.vpa.settings.recommender.as_deref());
    let restore = Restore { from: &last.owner, to: &working.object.key, at: Some(last.held_at) };
    let fix = format!("Give it back: {}", steps(&restore, recommender.ok().flatten()));
    let severity = if shrinks_memory { Severity::Error } else { Severity::Warning };
    Ok(Some(Finding { severity, ..working.finding(Reason::LearningLost, message, fix) }))
}

fn own_loss(working: &WorkingVpa<'_, '_>, checkpoint: &Checkpoint) -> Read<Option<Loss>> {
    let Some(earlier) = checkpoint.lost() else { return Ok(None) };
    // The target falls just before the checkpoint is written. After an outage, that may be logged well before it.
    let after = working.context.span_since(earlier.seen.min(earlier.written).minus(Duration::from_millis(1)))?.after;
    Ok(Some(Loss {
        owner: working.object.key.clone(),
        samples: earlier.samples,
        held_at: earlier.seen,
        ended: earlier.ended,
        span: Span { after, until: working.context.span_since(earlier.ended)?.after },
        was_deleted: earlier.was_deleted,
    }))
}

/// That of a VPA which was on the same target until this one came, or soon after.
fn inherited_loss(working: &WorkingVpa<'_, '_>, checkpoint: &Checkpoint) -> Read<Option<Loss>> {
    let (context, own) = (working.context, &working.object.key);
    let Some(created) = working.object.meta.created.filter(|_| context.scope.log.is_kept) else { return Ok(None) };
    if created.plus(RENAMED_WITHIN) < context.log_began()? {
        return Ok(None);
    }
    let (history, span) = (context.scope.log.history, context.span_since(created.minus(RENAMED_WITHIN))?);
    for owner in history.filed_during(&IndexKey::target(&own.namespace, working.link), span)? {
        if owner.kind != Kind::VPA || owner == *own || context.view().get(&owner)?.is_some() {
            continue;
        }
        let entries = history.entries_during(&owner, &[Class::Changes], span);
        let Some(deletion) = entries.filter_ok(|it| matches!(it.entry.action, Action::Deleted { .. })).last() else {
            continue;
        };
        let (seq, deleted) = deletion.map(|deletion| (deletion.seq, deletion.entry.time))?;
        let had = history.version_before(&Checkpoint::key(&owner, &checkpoint.container), seq)?;
        let samples = had.as_ref().and_then(|it| it.object.checkpoint()).map(|it| it.status.samples);
        if let Some(samples) = samples.filter(|samples| checkpoint.status.samples.fall_short_of(*samples)) {
            let span = Span { after: seq.saturating_sub(1), until: seq };
            let (held_at, ended) = (deleted.minus(Duration::from_millis(1)), deleted.max(created));
            return Ok(Some(Loss { owner, samples, held_at, ended, span, was_deleted: false }));
        }
    }
    Ok(None)
}

/// Only a fall that the recommender itself has made counts, and not one that is due to a cap or hidden by a floor.
fn falls(working: &WorkingVpa<'_, '_>, container: &str, loss: &Loss) -> Read<Vec<Fall>> {
    let history = working.context.scope.log.history;
    let first = history.version_before(&loss.owner, loss.span.after.saturating_add(1))?.map(|it| Ok(it.recommendation));
    let updates = history.entries_during(&loss.owner, &[Class::Changes, Class::Recommendations], loss.span);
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

fn cause(working: &WorkingVpa<'_, '_>, loss: &Loss) -> Read<String> {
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
    let is_remade =
        working.object.meta.created.is_some_and(|created| created > loss.samples.last.unwrap_or(loss.held_at));
    let recommender = |vpa: &Object| vpa.vpa()?.settings()?.recommender;
    let selection = |workload: &Object| workload.workload().map(|workload| workload.selection.clone());
    let cause = match around(&loss.owner)? {
        Some((old, new)) if old.meta.is_of_other_life(&new.meta) => "the VPA was deleted and made again",
        None if is_remade => "the VPA was deleted and made again",
        Some((old, new)) if old.target() != new.target() => "its targetRef changed",
        Some((old, new)) if recommender(&old) != recommender(&new) => "it was given to another recommender",
        _ if around(&working.managed.target.key)?
            .is_some_and(|(old, new)| old.meta.is_of_other_life(&new.meta) || selection(&old) != selection(&new)) =>
        {
            "its target was made again or got another selector"
        }
        _ if loss.was_deleted => "its checkpoint was deleted, and the recommender started without it",
        _ => "the recommender lost sight of the VPA for a pass, or started without loading its checkpoint",
    };
    Ok(format!("probably because {cause}"))
}
