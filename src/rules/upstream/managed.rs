//! A top controller with its pods, and the VPAs that act on them.

use std::rc::Rc;
use std::sync::Arc;

use super::capping::Autoscaler;
use super::owners::{self, LinkState};
use super::resolve::{TargetSelector, target_selector};
use super::surroundings::Surroundings;
use super::{overlap, resolve};
use crate::model::{IndexKey, Key, Kind, Labels, Link, Matcher, Object, Pod, Read, Selection, View};

/// The two VPAs that act among those on one target. One VPA may have both roles.
#[derive(Default)]
pub struct Roles {
    /// The VPA that the admission controller goes by.
    pub sizer: Option<Key>,
    pub updater: Option<Key>,
}

impl Roles {
    /// Offers the roles to a VPA whose target works. The oldest VPA must be offered them first.
    pub fn offer(&mut self, vpa: &Object) {
        let Some(record) = vpa.vpa().filter(|it| it.active && vpa.key.kind == Kind::VPA) else { return };
        self.sizer.get_or_insert_with(|| vpa.key.clone());
        if record.updates_running_pods() {
            self.updater.get_or_insert_with(|| vpa.key.clone());
        }
    }

    fn on(view: &dyn View, namespace: &str, link: &Link) -> Read<Self> {
        let (mut vpas, mut roles) =
            (view.members(&IndexKey::target(namespace, link), Some(&Kind::VPA))?, Self::default());
        overlap::sort_by_age(&mut vpas);
        for vpa in &vpas {
            let works = || {
                Read::Ok(
                    vpa.target() == Some(link)
                        || !matches!(target_selector(view, vpa)?, TargetSelector::Unobtainable(_)),
                )
            };
            if roles.updater.is_none() && works()? {
                roles.offer(vpa);
            }
        }
        Ok(roles)
    }
}

#[derive(Clone)]
pub struct Managed {
    pub target: Arc<Object>,
    /// The target's pods that its selector fits, by name. Some may be finished or leaving.
    pub pods: Vec<Arc<Object>>,
    pub sizer: Option<Rc<Autoscaler>>,
    pub updater: Option<Rc<Autoscaler>>,
}

/// Why a VPA has no workload.
pub enum NoWorkload {
    Broken(String),
    Unknown(String),
}

impl Managed {
    /// `known` is one of the VPAs, which need not be read again.
    pub fn new(
        view: &dyn View,
        target: Arc<Object>,
        pods: Vec<Arc<Object>>,
        roles: &Roles,
        known: &Rc<Autoscaler>,
    ) -> Read<Self> {
        let read = |key: &Option<Key>| match key {
            Some(key) if *key == known.key => Read::Ok(Some(Rc::clone(known))),
            Some(key) => Ok(Autoscaler::read(view, key)?.map(Rc::new)),
            None => Ok(None),
        };
        Ok(Self { target, pods, sizer: read(&roles.sizer)?, updater: read(&roles.updater)? })
    }

    /// What a VPA targets, whether or not it is one of those that act there.
    pub fn under(around: &Surroundings<'_>, vpa: &Rc<Autoscaler>) -> Read<Result<Self, NoWorkload>> {
        let (view, namespace) = (around.view, around.namespace);
        let Some(link) = &vpa.record.target else { return Ok(Err(NoWorkload::Broken("it has no targetRef".into()))) };
        let walk = owners::walk(view, namespace, Some(link))?;
        let detail = || walk.0.iter().find_map(|owner| owner.detail.clone()).unwrap_or_default();
        let target = match walk.0.first().and_then(|first| Some((first.state, first.object.clone()?))) {
            Some((LinkState::Top, target)) => target,
            _ if walk.at(LinkState::Unknown).is_some() => return Ok(Err(NoWorkload::Unknown(detail()))),
            _ if walk.top().is_some() => {
                return Ok(Err(NoWorkload::Broken(format!("{link} is not the top controller"))));
            }
            _ => return Ok(Err(NoWorkload::Broken(detail()))),
        };
        let is_unset = target.workload().is_some_and(|workload| workload.selection == Selection::Unset);
        let selector = match resolve::selector_of(link, &target) {
            TargetSelector::Selector(selector) => Matcher::new(&selector),
            TargetSelector::Unknown(_) if is_unset => Matcher::new(&Default::default()),
            TargetSelector::Unknown(cause) => return Ok(Err(NoWorkload::Unknown(cause))),
            TargetSelector::Unobtainable(cause) => return Ok(Err(NoWorkload::Broken(cause))),
            TargetSelector::Nothing => {
                return Ok(Err(NoWorkload::Broken(format!("the pod template of {link} has no labels"))));
            }
        };
        let owned = around.pods.borrow_mut().owned_by(&target)?;
        let pods = owned.into_iter().filter(|pod| pod.fits(&selector)).map(|pod| pod.object).collect();
        Self::new(view, target, pods, &Roles::on(view, namespace, link)?, vpa).map(Ok)
    }

    pub fn live(&self) -> impl Iterator<Item = (&Arc<Object>, &Pod)> {
        self.pods.iter().filter_map(|object| Some((object, object.live_pod()?)))
    }

    pub fn newest(&self) -> Option<(&Arc<Object>, &Pod)> {
        self.live().max_by_key(|(object, _)| object.meta.created)
    }

    pub fn replicas(&self) -> Option<i64> {
        self.target.workload()?.replicas
    }

    /// How many pods the workload should have. A DaemonSet's controller says that in the status.
    pub fn wanted(&self) -> Option<i64> {
        let workload = self.target.workload()?;
        if self.target.key.kind == Kind::DAEMON_SET { workload.status.replicas } else { workload.replicas }
    }

    /// The labels of the workload's next pod.
    pub fn labels(&self) -> Labels {
        let of_template =
            self.target.workload().map(|workload| &workload.template_labels).filter(|labels| !labels.is_empty());
        of_template.or_else(|| Some(&self.newest()?.0.meta.labels)).cloned().unwrap_or_default()
    }

    /// A Job's pod ends by itself, and its next one is sized anew.
    pub fn is_batch(&self) -> bool {
        [Kind::JOB, Kind::CRON_JOB].contains(&self.target.key.kind)
    }
}
