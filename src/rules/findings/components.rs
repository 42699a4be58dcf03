//! VPA's own components that are down. That is one finding for the installation, whichever namespaces need them.
//!
//! All VPAs need the recommender, active ones need the admission controller, and those that change running pods
//! need the updater. The updater also counts as down while it finds the admission controller's Lease lapsed or
//! missing. Without history there is no waiting, so a component that has no ready replica is down at once.
//!
//! The finding is worked out for each answer, and costs nothing while all components are up. It is logged and
//! counted once, in the components' namespace.

use std::collections::BTreeMap;
use std::time::Duration;

use itertools::Itertools;

use super::{Finding, Reason, Scope};
use crate::budget;
use crate::model::{Key, Kind, Lease, Object, Range, Read, Role, Time};
use crate::rules::history::lineage;
use crate::rules::upstream::installation::{Installed, LeaseState};
use crate::rules::upstream::setup::{Idle, Setup};

/// A restart takes less.
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Outage {
    /// The finding has no `since`.
    pub finding: Option<Finding>,
    /// When time alone may change that.
    pub due: Option<Time>,
}

/// What some VPAs lack.
struct Need {
    idle: Idle,
    /// The creation of the oldest of them.
    since: Time,
    /// Whether one of them is active.
    is_acute: bool,
}

/// The components that are down, as far as the VPAs of the scope's namespace need them. The empty namespace stands for
/// all.
pub fn outage(scope: Scope<'_>) -> Read<Outage> {
    let (installation, mut outage) = (&scope.platform.installation, Outage::default());
    let now = installation.dumped_at.unwrap_or(scope.now);
    let is_ailing =
        |it: &Installed| it.is_up == Some(false) || matches!(it.lease, LeaseState::Lapsed(_) | LeaseState::Missing);
    if !installation.components.iter().any(is_ailing) {
        return Ok(outage);
    }
    let mut down = Vec::new();
    for (key, need) in needs(scope, now)? {
        let is_down = |then: &Object| then.workload().is_some_and(|it| it.status.ready_replicas <= Some(0));
        let stopped = match need.idle {
            Idle::Down(_) if !installation.is_of_files => {
                lineage::began(scope.log.history, &key, scope.log.since(now.minus(PATIENCE))?, is_down)?
            }
            Idle::LeaseLapsed(renewed) => Some(renewed.plus(Lease::TIMEOUT)),
            _ => None,
        };
        let due = stopped.unwrap_or_default().max(need.since).plus(PATIENCE);
        match due <= now {
            true => down.push((key, need)),
            false => outage.due = Some(outage.due.map_or(due, |other| other.min(due))),
        }
    }
    outage.finding = describe(&down);
    if let Some(finding) = &mut outage.finding
        && let Some(deployment) = scope.view.get(&finding.object)?
    {
        finding.accept_by(&deployment.meta);
    }
    Ok(outage)
}

/// What the VPAs lack, by the Deployment that does nothing.
fn needs(scope: Scope<'_>, now: Time) -> Read<BTreeMap<Key, Need>> {
    let (installation, mut needs) = (&scope.platform.installation, BTreeMap::<Key, Need>::new());
    let lacks_recommender = installation.in_role(Role::Recommender).any(|it| it.is_up == Some(false));
    let namespaces = match scope.namespace {
        "" => scope.view.namespaces(&[Kind::VPA])?,
        only => [only.to_owned()].into(),
    };
    for namespace in &namespaces {
        let setup = Setup::of(installation, namespace);
        for vpa in scope.view.list(Range::of(&Kind::VPA, Some(namespace))) {
            budget::check()?;
            let vpa = vpa?;
            let Some(record) = vpa.vpa() else { continue };
            // Few VPAs name a recommender, and the others need not be parsed.
            let may_name = lacks_recommender && memchr::memmem::find(&record.manifest, b"recommenders").is_some();
            let named = may_name.then(|| record.settings()?.recommender).flatten();
            for role in Role::ALL
                .into_iter()
                .filter(|role| record.needs(*role) && (lacks_recommender || *role != Role::Recommender))
            {
                let Ok(Some(installed)) = setup.component(role, named.as_deref()) else { continue };
                let idle = match role {
                    _ if installed.is_up == Some(false) => Some(Idle::Down(role)),
                    Role::Updater => setup.updater_idle(now).filter(|idle| !matches!(idle, Idle::Down(_))),
                    _ => None,
                };
                let (Some(idle), since) = (idle, vpa.meta.created.unwrap_or_default()) else { continue };
                let need = needs.entry(installed.key.clone()).or_insert(Need { idle, since, is_acute: false });
                (need.since, need.is_acute) = (need.since.min(since), need.is_acute || record.active);
            }
        }
    }
    Ok(needs)
}

fn describe(down: &[(Key, Need)]) -> Option<Finding> {
    let (first, _) = down.first()?;
    let effect = |(key, Need { idle, .. }): &(Key, Need)| match idle {
        Idle::Down(Role::Recommender) => format!("{idle} in {key}, so no recommendation follows the pods' use"),
        Idle::Down(Role::Updater) => format!("{idle} in {key}, so no running pod is resized"),
        Idle::Down(Role::AdmissionController) => format!("{idle} in {key}, so new pods start at their template's size"),
        _ => format!("No running pod is resized: {idle}"),
    };
    let fix = |(key, Need { idle, .. }): &(Key, Need)| match idle {
        Idle::Down(_) => format!("Scale up or mend Deployment {} in {}.", key.name, key.namespace),
        _ => "Make sure that the admission controller runs and may write its Lease, in the namespace in which the \
              updater looks for that."
            .to_owned(),
    };
    let (message, fix) = (format!("{}.", down.iter().map(effect).join(". ")), down.iter().map(fix).unique().join(" "));
    // The id outlasts a change in which components are down.
    let id = format!("{}/Installation/{}/vpa", Reason::ComponentDown, first.namespace);
    let finding = Finding { id, ..Finding::new(Reason::ComponentDown, first, message, fix) };
    Some(finding.happening(down.iter().any(|(_, need)| need.is_acute)))
}
