//! A proposal that would make the recommender forget what a VPA has learned.

use std::sync::Arc;

use itertools::Itertools;

use super::finding::{Finding, Reason};
use super::restoring::{Restore, SAVED, steps};
use super::scope::Scope;
use crate::model::{IndexKey, Kind, Object, Read, Selection, View, are_namesakes, show_duration};
use crate::rules::learning::checkpoints_of;
use crate::rules::upstream::recommender::named_by;
use crate::rules::upstream::resolve::{Resolution, resolve};

/// The warning for a VPA, as it is in `after`, if the change to it discards learning.
pub fn discarded(before: Scope<'_>, after: &dyn View, vpa: &Object) -> Read<Option<Finding>> {
    let Some((old, cause)) = predecessor(before.view, after, vpa)? else { return Ok(None) };
    let checkpoints = checkpoints_of(before.view, &old.key)?;
    let samples = checkpoints.iter().filter_map(|object| object.checkpoint()).map(|it| it.status.samples);
    let learned = match samples.filter(|samples| samples.are_worth_keeping()).map(|samples| samples.learned()).max() {
        Some(learned) => format!("the {} of samples that {} has", show_duration(learned), old.key.name),
        None if before.view.sources().shows(&Kind::CHECKPOINT, before.namespace) => return Ok(None),
        None => format!("whatever {} has learned", old.key.name),
    };
    let message = format!("{cause}, so the recommender will discard {learned}. Its target may then fall far.");
    let name = named_by(vpa);
    let recommender = before.platform.installation.recommender(name.as_deref(), before.namespace).ok().flatten();
    let restore = Restore { from: &old.key, to: &vpa.key, container: None, at: None };
    let (saving, steps) = (restore.printing(), steps(&[restore], recommender));
    let fix = format!("To carry it over, run `{saving} > {SAVED}` before the change. After it, {steps}");
    let mut finding = Finding::new(Reason::LearningLost, &vpa.key, message, fix).about("change");
    finding.accept_by(&vpa.meta);
    Ok(Some(finding))
}

/// The existing VPA whose learning the proposed one would go without, and why.
fn predecessor(before: &dyn View, after: &dyn View, vpa: &Object) -> Read<Option<(Arc<Object>, String)>> {
    let Some(link) = vpa.target().filter(|_| vpa.key.kind == Kind::VPA) else { return Ok(None) };
    let Some(old) = before.get(&vpa.key)? else {
        let on_target = before.members(&IndexKey::target(&vpa.key.namespace, link), Some(&Kind::VPA))?;
        let staying: Vec<_> = after.objects(on_target.iter().map(|old| old.key.clone())).try_collect()?;
        let replaced = on_target.into_iter().find(|old| staying.iter().all(|it| it.key != old.key));
        return Ok(replaced.map(|old| (Arc::clone(&old), format!("It takes the place of VPA {}", old.key.name))));
    };
    let Some(old_link) = old.target() else { return Ok(None) };
    let selection = |resolution: Resolution| match resolution {
        Resolution::Found(target) => target.workload().map(|workload| workload.selection.clone()),
        _ => None,
    };
    let was = resolve(before, &vpa.key.namespace, old_link)?;
    // A VPA whose target is broken learns nothing.
    let is_on_owner = link.kind != old_link.kind && are_namesakes(&old_link.name, &link.name);
    match was {
        Resolution::Found(_) => {}
        // An unseen workload that is named after the new target is likely that one's, and so was no target.
        Resolution::Unknown(_) if !is_on_owner => {}
        _ => return Ok(None),
    }
    let recommender = |vpa: &Object| named_by(vpa).filter(|name| name != "default");
    let cause = match (selection(was), selection(resolve(after, &vpa.key.namespace, link)?)) {
        _ if recommender(&old) != recommender(vpa) => "It is given to another recommender".to_owned(),
        // The recommender goes by the selector alone.
        (Some(was @ Selection::Selector(_)), Some(is)) if was == is => return Ok(None),
        _ if !old_link.names_same(link) => format!("Its target changes from {old_link} to {link}"),
        (Some(Selection::Selector(_)), Some(Selection::Selector(_))) => format!("{link} gets another selector"),
        _ => return Ok(None),
    };
    Ok(Some((old, cause)))
}
