//! What a VPA does to its pods, or fails to do.
//!
//! These rules read what upstream leaves behind: annotations, conditions, Events and the log. Each
//! kind that they need besides the pods is optional. Where one is out of sight, a rule that would
//! have read it says so through [`Inquiry::could_not_check`], and raises nothing.

mod admission;
mod capped;
mod fit;
mod flapping;
mod inquiry;
mod loops;
mod recommender;
mod unchecked;
mod updater;

use std::collections::HashMap;
use std::rc::Rc;

pub use admission::NO_WEBHOOK;
pub use capped::newly_starved;
pub use flapping::examine as flapping;
pub use inquiry::Inquiry;
pub use loops::examine as loops;
pub use unchecked::Unchecked;

use super::census::CountedPod;
use super::finding::{Finding, Reason};
use super::pods::TargetPods;
use crate::model::{
    Container, ContainerRecommendation, Key, Kind, Link, Object, Pod, Recommendation, Resource, Vpa, VpaSettings,
};
use crate::rules::Read;
use crate::rules::capping::{Capping, Ranges};

/// Of the VPAs on one target, the two that act. They may be one.
#[derive(Default)]
pub struct Roles {
    /// The admission controller's.
    pub sizer: Option<Key>,
    pub updater: Option<Key>,
}

impl Roles {
    /// Offers them to a VPA whose target works. The oldest goes first.
    pub fn offer(&mut self, vpa: &Object) {
        let Some(record) = vpa.vpa().filter(|it| it.active && vpa.key.kind == Kind::VPA) else { return };
        self.sizer.get_or_insert_with(|| vpa.key.clone());
        if record.updates_running_pods() {
            self.updater.get_or_insert_with(|| vpa.key.clone());
        }
    }
}

/// A VPA whose target works.
struct Case<'a> {
    inquiry: &'a Inquiry<'a>,
    vpa: &'a Object,
    record: &'a Vpa,
    settings: &'a VpaSettings,
    recommended: HashMap<&'a str, &'a ContainerRecommendation>,
    link: &'a Link,
    target: &'a Object,
    pods: &'a TargetPods,
}

pub fn examine(
    inquiry: &Inquiry<'_>,
    vpa: &Object,
    roles: &Roles,
    (target, pods): (&Object, &TargetPods),
) -> Read<Vec<Finding>> {
    let (Some(record), Some(link)) = (vpa.vpa(), vpa.target()) else { return Ok(Vec::new()) };
    let Some(settings) = &record.settings() else { return Ok(Vec::new()) };
    let recommendation = next_recommendation(inquiry, vpa, settings)?;
    let case = Case { inquiry, vpa, record, settings, recommended: recommendation.by_container(), link, target, pods };

    let mut findings = Vec::from_iter(recommender::silent(&case)?);
    if roles.sizer.as_ref() == Some(&vpa.key) {
        findings.extend(admission::missed(&case)?);
        if record.applies_recommendations() && !case.recommended.is_empty() {
            findings.extend(capped::examine(&case)?);
            findings.extend(fit::examine(&case)?);
        }
    }
    if roles.updater.as_ref() == Some(&vpa.key) {
        findings.extend(updater::blocked(&case)?);
        findings.extend(updater::all_at_once(&case)?);
        loops::note_blind_spots(&case);
    }
    Ok(findings)
}

/// Where a proposal lifts the cap that holds a target, the recommender will release it in its next pass.
/// A target that the stored policy does not explain is held by the recommender's own flags, and stays.
fn next_recommendation(inquiry: &Inquiry<'_>, vpa: &Object, settings: &VpaSettings) -> Read<Recommendation> {
    let current = inquiry.view().with_recommendation(&vpa.key)?;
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
    let unexplained = Vec::from_iter(recommendation.containers.iter_mut().filter(is_unexplained));
    if !unexplained.is_empty() {
        let log = inquiry.scope.log;
        let stored = log.history.version_before(&vpa.key, log.seq.saturating_add(1))?;
        let stored = stored.and_then(|it| it.object.vpa()?.settings()).unwrap_or_default();
        unexplained
            .into_iter()
            .filter(|it| explains(&stored, it))
            .for_each(|it| it.target = it.uncapped_target.clone());
    }
    Ok(recommendation)
}

impl Case<'_> {
    fn min_replicas(&self) -> i64 {
        self.settings.min_replicas.unwrap_or(self.inquiry.scope.settings.updater_min_replicas.into())
    }

    fn replicas(&self) -> Option<i64> {
        self.target.workload()?.replicas
    }

    fn finding(&self, reason: Reason, message: String, fix: String) -> Finding {
        Finding::new(reason, &self.vpa.key, message, fix)
    }

    /// The live pods that the VPA has.
    fn live(&self) -> impl Iterator<Item = (&Rc<CountedPod>, &Pod)> {
        self.pods.selected.iter().filter_map(|counted| Some((counted, counted.object.live_pod()?)))
    }

    /// Each resource of a container that the VPA controls and has a target for.
    fn sized<'a>(
        &'a self,
        container: &'a Container,
        ranges: &'a Ranges,
    ) -> impl Iterator<Item = (Capping<'a>, &'a ContainerRecommendation, f64)> {
        let (policy, recommended) = (self.settings.policy(&container.name), self.recommended.get(&*container.name));
        Resource::ALL.into_iter().filter(|resource| policy.controls(*resource)).filter_map(move |resource| {
            Some((Capping { container, resource, policy, ranges }, *recommended?, resource.of(&recommended?.target)?))
        })
    }

    /// The containers of the next pod, as the webhook gets them: the template's, and any that a pod
    /// has besides.
    fn next_pod(&self, ranges: &Ranges) -> Vec<Container> {
        let template = self.target.workload().into_iter().flat_map(|it| &it.containers);
        let injected = self.live().take(1).flat_map(|(_, pod)| &pod.containers);
        let containers = itertools::Itertools::unique_by(template.chain(injected), |container| &container.name);
        containers.map(|container| ranges.defaulted(container)).collect()
    }
}
