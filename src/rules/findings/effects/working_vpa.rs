//! The VPA that a rule on effects looks at, with what the model says of its workload.

use std::cell::OnceCell;

use super::Unchecked;
use super::context::RuleContext;
use crate::model::{Container, Kind, Link, Meta, Object, OpenFinding, Read, Resource};
use crate::rules::findings::finding::{Finding, Reason};
use crate::rules::findings::pods::Containers;
use crate::rules::upstream::capping::Autoscaler;
use crate::rules::upstream::managed::Managed;
use crate::rules::upstream::size::{Units, is_below};
use crate::rules::upstream::surroundings::once;
use crate::rules::upstream::updater::Forecast;
use crate::rules::upstream::webhook::NextPod;

/// A VPA whose target works.
pub struct WorkingVpa<'a, 'scope> {
    pub context: &'a RuleContext<'scope>,
    pub object: &'a Object,
    pub vpa: &'a Autoscaler,
    pub link: &'a Link,
    pub containers: &'a Containers,
    pub managed: Managed,
    pub next_pod: OnceCell<NextPod>,
    pub forecast: OnceCell<Forecast>,
}

impl WorkingVpa<'_, '_> {
    pub fn finding(&self, reason: Reason, message: String, fix: String) -> Finding {
        Finding::new(reason, &self.object.key, message, fix)
    }

    /// Its finding of this reason as that was last logged, if it is open.
    pub fn logged(&self, reason: Reason) -> Read<Option<OpenFinding>> {
        self.context.logged(&Finding::id_of(reason, &self.object.key))
    }

    pub fn pod(&self, name: &str) -> Option<&Object> {
        let pods = &self.managed.pods;
        pods.get(pods.binary_search_by(|pod| pod.key.name.as_str().cmp(name)).ok()?).map(AsRef::as_ref)
    }

    /// Whether the VPA gives new pods its recommendation.
    pub fn is_sizing(&self) -> bool {
        self.vpa.record.applies_recommendations() && self.vpa.recommended() > 0
    }

    /// Whether new pods may differ from their template because of it.
    pub fn changes_new_pods(&self) -> bool {
        self.is_sizing() || self.vpa.record.startup_boost
    }

    /// How many pods its target wants and does not have. Files may simply lack them, so the target must say so too.
    pub fn lacking(&self) -> usize {
        let Managed { target, .. } = &self.managed;
        let Some(workload) = target.workload().filter(|_| !target.meta.uid.is_empty()) else { return 0 };
        let (wanted, live) = (self.managed.wanted().unwrap_or(0), self.managed.live().count() as i64);
        let has_reported = live > 0 || workload.failure.is_some() || workload.status.replicas.is_some();
        let is_known = || has_reported && self.context.view().sources().shows(&Kind::POD, &target.key.namespace);
        let ready = workload.status.ready_replicas.filter(|_| self.context.scope.platform.installation.is_of_files);
        let lacking = wanted.saturating_sub(live.max(ready.unwrap_or(0)));
        usize::try_from(lacking).ok().filter(|lacking| *lacking > 0 && is_known()).unwrap_or(0)
    }

    /// Whether its target has the condition `ReplicaFailure` when a pod is refused.
    pub fn reports_refusals(&self) -> bool {
        [Kind::DEPLOYMENT, Kind::REPLICA_SET, Kind::REPLICATION_CONTROLLER].contains(&self.managed.target.key.kind)
    }

    /// A container's limit in the template and in a pod, if VPA has lowered it.
    pub fn lowered(&self, pod: &Object, name: &str, resource: Resource) -> Read<Option<[u64; 2]>> {
        let limit_of = |it: &Container| Units::of(&it.limits)[resource].filter(|_| it.name == name);
        let is_sized = pod.meta.is_admitted() || pod.meta.annotations.contains_key(Meta::UPDATED_IN_PLACE);
        let Some(own) =
            pod.pod().filter(|_| is_sized).and_then(|pod| pod.sized_containers().find_map(|it| limit_of(&it)))
        else {
            return Ok(None);
        };
        // In a rollout, a pod's own ReplicaSet has the template that it was made from.
        let controller = pod.controller().and_then(|link| self.context.around.pods.borrow().controller(link));
        let written = controller.and_then(|it| it.workload()?.containers.iter().find_map(limit_of));
        let planned = written.or(self.next_pod()?.plain.container(name).and_then(|it| it.limits[resource]));
        Ok(planned.filter(|planned| is_below(own, *planned)).map(|planned| [planned, own]))
    }

    /// What a forecast rests on that was neither read nor given, as sentences that follow others.
    pub fn assumptions(&self) -> String {
        self.context.around.setup.assumptions().iter().map(|it| format!(" Note that {it}.")).collect()
    }

    /// Notes that VPA's components are unchecked, where their namespace may not be read. Components that are looked for
    /// and not found may be a managed cluster's, and are noted only where a pod waits for the updater.
    pub fn note_hidden_components(&self) {
        if self.context.scope.platform.installation.is_hidden && self.managed.live().any(|(_, pod)| pod.is_running()) {
            self.context.could_not_check(Unchecked::Components);
        }
    }

    /// Whether every cap is in sight. If not, notes that.
    pub fn sees_caps(&self) -> bool {
        self.context.sees(&Kind::LIMIT_RANGE, Unchecked::LimitRanges)
    }

    pub fn next_pod(&self) -> Read<&NextPod> {
        once(&self.next_pod, || NextPod::of(&self.context.around, &self.managed))
    }

    pub fn forecast(&self) -> Read<&Forecast> {
        once(&self.forecast, || Forecast::of(&self.context.around, &self.managed, self.next_pod()?))
    }
}
