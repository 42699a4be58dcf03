//! Which recommender a VPA names, and what its next pass makes of a recommendation whose policy has been edited.

use super::size::Units;
use crate::model::{ContainerRecommendation, Object, Recommendation, Resource, Resources, SizingPolicy, Version};

/// `None` where the VPA names no recommender, or cannot be read.
pub fn named_by(vpa: &Object) -> Option<String> {
    vpa.vpa()?.settings()?.recommender
}

pub fn under_new_policy(Version { object: old, mut recommendation }: Version, new: &Object) -> Recommendation {
    let is_edited = old.vpa().map(|vpa| &vpa.manifest) != new.vpa().map(|vpa| &vpa.manifest);
    if let Some((was, is)) = is_edited.then(|| old.vpa()?.settings().zip(new.vpa()?.settings())).flatten() {
        for container in recommendation.containers.make_mut() {
            let name = container.container_name.clone();
            Resource::ALL
                .into_iter()
                .for_each(|resource| revise(container, resource, was.policy(&name), is.policy(&name)));
        }
    }
    recommendation
}

fn revise(container: &mut ContainerRecommendation, resource: Resource, was: &SizingPolicy, is: &SizingPolicy) {
    let ContainerRecommendation { target, lower_bound, upper_bound, uncapped_target, .. } = container;
    let units = |amounts: &Resources| Units::of(amounts)[resource];
    if was.controls(resource) && !is.controls(resource) {
        [target, lower_bound, upper_bound, uncapped_target]
            .into_iter()
            .for_each(|it| it.retain(|name| name != resource.name()));
        return;
    }
    // A target that the old policy does not explain is held by the recommender's own flags, and stays.
    let held = units(target);
    let is_held_by = |policy: &SizingPolicy| [&policy.min_allowed, &policy.max_allowed].map(units).contains(&held);
    let Some(free) = uncapped_target.get(resource.name()).filter(|_| is_held_by(was) && !is_held_by(is)) else {
        return;
    };
    // Where a bound lay beyond the old cap is unknown, so it moves with the target.
    for amounts in [target, lower_bound, upper_bound].into_iter().filter(|amounts| units(amounts) == held) {
        *amounts = amounts.iter().cloned().chain([(resource.name().into(), free.clone())]).collect();
    }
}
