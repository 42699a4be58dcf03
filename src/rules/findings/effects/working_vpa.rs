//! The VPA that a rule on effects looks at, and the part that it has on its target.

use std::collections::HashMap;

use super::context::RuleContext;
use crate::model::{Container, ContainerRecommendation, Key, Kind, Link, Object, Pod, Resource, Vpa, VpaSettings};
use crate::rules::findings::finding::{Finding, Reason};
use crate::rules::findings::pod_index::CountedPod;
use crate::rules::findings::pods::TargetPods;
use crate::rules::upstream::capping::{Capping, Ranges};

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
pub struct WorkingVpa<'a> {
    pub context: &'a RuleContext<'a>,
    pub vpa: &'a Object,
    pub record: &'a Vpa,
    pub settings: &'a VpaSettings,
    pub recommended: HashMap<&'a str, &'a ContainerRecommendation>,
    pub link: &'a Link,
    pub target: &'a Object,
    pub pods: &'a TargetPods,
}

impl WorkingVpa<'_> {
    pub fn min_replicas(&self) -> i64 {
        self.settings.min_replicas.unwrap_or(self.context.scope.settings.updater_min_replicas.into())
    }

    pub fn replicas(&self) -> Option<i64> {
        self.target.workload()?.replicas
    }

    pub fn finding(&self, reason: Reason, message: String, fix: String) -> Finding {
        Finding::new(reason, &self.vpa.key, message, fix)
    }

    /// The live pods that the VPA has.
    pub fn live(&self) -> impl Iterator<Item = (&CountedPod, &Pod)> {
        self.pods.selected.iter().filter_map(|counted| Some((counted, counted.object.live_pod()?)))
    }

    /// Each resource of a container that the VPA controls and has a target for.
    pub fn sized<'a>(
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
    pub fn next_pod(&self, ranges: &Ranges) -> Vec<Container> {
        let template = self.target.workload().into_iter().flat_map(|it| &it.containers);
        let injected = self.live().take(1).flat_map(|(_, pod)| &pod.containers);
        let containers = itertools::Itertools::unique_by(template.chain(injected), |container| &container.name);
        containers.map(|container| ranges.defaulted(container)).collect()
    }
}
