//! What VPA did to the pods: the findings on that, the timeline, and the true numbers.
//!
//! Each reason is raised, cleared by its own fix, and not raised by its innocent look-alikes.

mod admission;
mod capped;
mod cluster;
mod deleted;
mod fit;
mod flapping;
mod incident;
mod loops;
mod numbers;
mod outages;
mod recommender;
mod recordings;
pub mod stage;
mod timeline;
mod updater;

use serde_json::{Value, json};

use crate::findings::says;
use crate::support::each;
use crate::support::objects::{Edit, object};
use stage::*;

const MINUTE: u64 = 60;
const HOUR: u64 = 60 * MINUTE;

fn budget(name: &str, spec: Value, status: Value) -> Value {
    let spec = json!({"selector": {"matchLabels": {"app": "web"}}}).with(spec);
    object("policy/v1", "PodDisruptionBudget", "shop", name).with(json!({"spec": spec, "status": status}))
}

fn limit_range(item: Value) -> Value {
    object("v1", "LimitRange", "shop", "caps")
        .with(json!({"spec": {"limits": [json!({"type": "Container"}).with(item)]}}))
}

fn quota(hard: Value) -> Value {
    object("v1", "ResourceQuota", "shop", "team").with(json!({"spec": {"hard": hard}}))
}

fn node(name: &str, cpu: &str, memory: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}, "status": {"allocatable": amounts(cpu, memory)}})
}
