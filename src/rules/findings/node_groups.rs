//! Pools that cluster-autoscaler was meant to scale, and can't.

use serde_json::json;

use super::effects::{self, RuleContext};
use super::{Finding, Reason, Scope};
use crate::model::{ClusterApi, Read};
use crate::rules::node_groups::groups::{NodeGroup, Rejection, candidates};

pub fn examine(context: &RuleContext<'_>) -> Read<Vec<Finding>> {
    let (Scope { view, namespace, settings, .. }, mut findings) = (context.scope, Vec::new());
    for group in candidates(view, settings, Some(namespace))? {
        findings.extend(examine_group(&group, &settings.cluster_api));
        let pool = group.object.filter(|_| group.reason.is_none()).map(|key| view.get(&key)).transpose()?.flatten();
        findings.extend(pool.map(|pool| effects::flapping(context, &pool)).transpose()?.flatten());
    }
    Ok(findings)
}

fn examine_group(group: &NodeGroup, api: &ClusterApi) -> Option<Finding> {
    let (object, cause) = (group.object.as_ref()?, group.message.as_deref().unwrap_or_default());
    match group.reason {
        Some(Rejection::InvalidBounds) => {
            let message = format!(
                "It has an {cause}. That stops cluster-autoscaler from scaling any node group, not only this one."
            );
            let fix = format!(
                "Set the annotations {} and {} to integers with 0 <= min <= max.",
                api.min_size_key(),
                api.max_size_key()
            );
            Some(Finding::new(Reason::NodeGroupInvalid, object, message, fix))
        }
        Some(Rejection::ZeroWithoutCapacity) => {
            let message = format!("cluster-autoscaler will never scale it up: {cause}.");
            let fix = format!(
                "Set the annotations {0}cpu and {0}memory to one node's capacity, and correct any capacity \
                 annotation that is invalid.",
                ClusterApi::CAPACITY
            );
            Some(Finding::new(Reason::NodeGroupStuckAtZero, object, message, fix))
        }
        Some(_) => None,
        None => {
            let (replicas, min, max) = (group.replicas?, group.min_size?, group.max_size?);
            let nearest = Some(replicas.max(min).min(max)).filter(|nearest| *nearest != replicas)?;
            let message = format!("Its replica count is {replicas}, outside its bounds of {min} to {max}.");
            let fix = format!("Scale it to {nearest}, or widen its bounds.");
            Some(
                Finding::new(Reason::NodeGroupOutOfBounds, object, message, fix)
                    .patched(json!({"spec": {"replicas": nearest}})),
            )
        }
    }
}
