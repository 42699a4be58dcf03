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
pub use working_vpa::Roles;

use super::finding::Finding;
use super::pods::TargetPods;
use crate::model::{ContainerRecommendation, Object, Read, Recommendation, Resource, VpaSettings};
use working_vpa::WorkingVpa;

pub fn examine(
    context: &RuleContext<'_>,
    vpa: &Object,
    roles: &Roles,
    (target, pods): (&Object, &TargetPods),
) -> Read<Vec<Finding>> {
    let (Some(record), Some(link)) = (vpa.vpa(), vpa.target()) else { return Ok(Vec::new()) };
    let Some(settings) = &record.settings() else { return Ok(Vec::new()) };
    let recommendation = next_recommendation(context, vpa, settings)?;
    let working =
        WorkingVpa { context, vpa, record, settings, recommended: recommendation.by_container(), link, target, pods };

    let mut findings = Vec::from_iter(recommender::silent(&working)?);
    if roles.sizer.as_ref() == Some(&vpa.key) {
        findings.extend(admission::missed(&working)?);
        if record.applies_recommendations() && !working.recommended.is_empty() {
            findings.extend(capped::examine(&working)?);
            findings.extend(fit::examine(&working)?);
        }
    }
    if roles.updater.as_ref() == Some(&vpa.key) {
        findings.extend(updater::blocked(&working)?);
        findings.extend(updater::all_at_once(&working)?);
        loops::note_blind_spots(&working);
    }
    Ok(findings)
}

/// Where a proposal lifts the cap that holds a target, the recommender will release it in its next pass.
/// A target that the stored policy does not explain is held by the recommender's own flags, and stays.
fn next_recommendation(context: &RuleContext<'_>, vpa: &Object, settings: &VpaSettings) -> Read<Recommendation> {
    let current = context.view().with_recommendation(&vpa.key)?;
    let mut recommendation = current.map(|it| it.version.recommendation).unwrap_or_default();
    let explains = |settings: &VpaSettings, it: &ContainerRecommendation| {
        let policy = settings.policy(&it.container_name);
        Resource::ALL.into_iter().all(|resource| {
            let [target, others @ ..] = [&it.target, &it.uncapped_target, &policy.min_allowed, &policy.max_allowed]
                .map(|amounts| resource.of(amounts));
            others.contains(&target)
        })
    };
    let is_unexplained = |it: &&mut ContainerRecommendation| !it.uncapped_target.is_empty() && !explains(settings, it);
    let unexplained = Vec::from_iter(recommendation.containers.make_mut().iter_mut().filter(is_unexplained));
    if !unexplained.is_empty() {
        let log = context.scope.log;
        let stored = log.history.version_before(&vpa.key, log.seq.saturating_add(1))?;
        let stored = stored.and_then(|it| it.object.vpa()?.settings()).unwrap_or_default();
        unexplained
            .into_iter()
            .filter(|it| explains(&stored, it))
            .for_each(|it| it.target = it.uncapped_target.clone());
    }
    Ok(recommendation)
}
