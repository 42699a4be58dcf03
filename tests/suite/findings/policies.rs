//! Container policies that upstream accepts and ignores.

use serde_json::{Value, json};

use super::{fixed, policies, raises, raises_nothing, says};
use crate::support::objects::{Edit, deployment, vpa};

/// A Deployment with `main` and the native sidecar `mesh`.
fn sized(mode: &str, container_policies: Value) -> Vec<Value> {
    let sidecar = json!({"initContainers": [{"name": "mesh", "restartPolicy": "Always"}]});
    let web = deployment("shop", "web").with(json!({"spec": {"template": {"spec": sidecar}}}));
    vec![vpa("sizer", &web, mode).with(policies(container_policies)), web]
}

#[track_caller]
fn ignored(container_policies: Value) -> Value {
    raises(&sized("Recreate", container_policies), "PolicyIgnored", "warning")
}

#[test]
fn of_two_policies_for_a_container_one_counts() {
    for (name, counted) in [("main", "only the first"), ("*", "only the last")] {
        says(&ignored(json!([{"containerName": name}, {"containerName": name}]))["message"], counted);
    }
}

#[test]
fn a_policy_for_a_native_sidecar_does_nothing_unless_it_is_off() {
    let listed = json!([{"containerName": "mesh", "minAllowed": {"cpu": "1"}}]);
    raises_nothing(&fixed(&sized("Recreate", listed.clone()), &ignored(listed)));
    raises_nothing(&sized("Recreate", json!([{"containerName": "mesh", "mode": "Off"}])));
}

#[test]
fn a_named_policy_loses_what_the_default_restricts() {
    for restriction in [json!({"controlledValues": "RequestsOnly"}), json!({"controlledResources": ["memory"]})] {
        let default = json!({"containerName": "*"}).with(restriction.clone());
        let own = json!({"containerName": "main", "minAllowed": {"memory": "1Gi"}});
        let listed = json!([default, own]);
        let found = ignored(listed.clone());
        assert_eq!(found["patch"], policies(json!([default, own.with(restriction)])));
        raises_nothing(&fixed(&sized("Recreate", listed.clone()), &found));
        raises_nothing(&sized("Off", listed));
    }
}

#[test]
fn opting_one_container_in_loses_nothing() {
    for off in [json!({"mode": "Off"}), json!({"controlledResources": []})] {
        raises_nothing(&sized("Recreate", json!([json!({"containerName": "*"}).with(off), {"containerName": "main"}])));
    }
}

#[test]
fn an_active_vpa_needs_something_to_control() {
    for listed in
        [json!([{"containerName": "main", "mode": "Off"}]), json!([{"containerName": "*", "controlledResources": []}])]
    {
        says(&ignored(listed.clone())["message"], "no resource of any container");
        raises_nothing(&sized("Off", listed));
    }
}

#[test]
fn unknown_containers_may_be_left_to_control() {
    raises_nothing(&sized("Recreate", json!([{"containerName": "main", "mode": "Off"}]))[..1]);
}

#[test]
fn bounds_on_a_resource_show_that_it_is_meant_to_be_controlled() {
    let default = json!({"containerName": "*", "controlledResources": ["memory"]});
    raises_nothing(&sized("Recreate", json!([default, {"containerName": "main", "maxAllowed": {"cpu": "1"}}])));
}
