//! A VPA in a namespace that a component which it needs is told to ignore. All else about its pods follows from that.

use itertools::Itertools;

use super::working_vpa::WorkingVpa;
use crate::model::Role;
use crate::rules::findings::{Finding, Reason};
use crate::rules::upstream::setup::Idle;

pub(super) fn examine(working: &WorkingVpa<'_, '_>) -> Option<Finding> {
    let (setup, vpa) = (&working.context.around.setup, working.vpa);
    let is_ignoring =
        |role: &Role| vpa.record.needs(*role) && setup.component(*role, vpa.settings.recommender.as_deref()).is_err();
    let ignoring = Role::ALL.into_iter().filter(is_ignoring).join(", ");
    let (cause, change) = if !ignoring.is_empty() {
        (
            format!("the flags of these components leave it out: {ignoring}"),
            "their --vpa-object-namespace or --ignored-vpa-object-namespaces",
        )
    } else if vpa.record.active && setup.webhook_idle(&working.managed.labels()) == Some(Idle::OutOfScope) {
        (Idle::OutOfScope.to_string(), "those selectors")
    } else {
        return None;
    };
    let message = format!("VPA is told to ignore it in namespace {}: {cause}.", vpa.key.namespace);
    let fix = format!("If that is meant, delete this VPA. Otherwise change {change}.");
    Some(working.finding(Reason::PolicyIgnored, message, fix).about("namespace"))
}
