//! `DoesNotFit`.

use super::*;
use crate::support::objects::{pod, vpa, workload};

const REASON: &str = "DoesNotFit";

/// The VPA wants 12Gi, and the nodes have 7Gi.
fn oversized(mode: &str) -> Stage {
    let mut stage = Stage::web(2, mode);
    [node("a", "2", "7Gi"), node("b", "8", "4Gi")].iter().for_each(|node| stage.apply(node));
    stage.recommend(400, 12 * 1024);
    stage
}

fn stuck(stage: &mut Stage, memory: &str) {
    stage.start("stuck", admitted("400m", memory).with(unschedulable()));
    stage.wait(3 * MINUTE);
}

fn refusal(figures: &str) -> Value {
    let message = format!(r#"pods "web-x" is forbidden: exceeded quota: team, {figures}"#);
    conditions(json!([{"type": "ReplicaFailure", "status": "True", "reason": "FailedCreate", "message": message}]))
}

#[test]
fn it_is_foreseen_and_then_an_error() {
    let mut stage = oversized("Recreate");
    says(&stage.raises(REASON, "warning")["message"], "cpu 400m, memory 12Gi, which fits no node");
    stuck(&mut stage, "12Gi");
    says(&stage.raises(REASON, "error")["message"], "Pending for it: stuck.");
}

#[test]
fn a_cap_does_not_clear_it_since_the_updater_never_sees_the_stuck_pod() {
    for mode in ["Recreate", "Initial"] {
        let mut stage = oversized(mode);
        stuck(&mut stage, "12Gi");
        stage.edit(policy(json!({"maxAllowed": {"memory": "6Gi"}})));
        says(&stage.finding(REASON, "error")["fix"], "delete the Pending pods");
    }
}

#[test]
fn turning_the_vpa_off_does_not_clear_it_either_and_deleting_the_pod_does() {
    let mut stage = oversized("Recreate");
    stuck(&mut stage, "12Gi");
    stage.edit(mode("Off"));
    stage.raises(REASON, "error");
    stage.remove("Pod", "stuck");
    stage.raises_nothing();
}

#[test]
fn a_clouds_group_at_zero_is_given_three_minutes() {
    let mut stage = oversized("Recreate");
    stage.start("stuck", admitted("400m", "12Gi").with(unschedulable()));
    stage.wait(3 * MINUTE - 1);
    stage.raises(REASON, "warning");
}

#[test]
fn a_larger_node_clears_it_for_as_long_as_it_is_there() {
    let mut stage = oversized("Recreate");
    stage.apply(&node("large", "4", "16Gi"));
    stage.raises_nothing();
    stage.delete("Node", "", "large").unwrap();
    stage.raises(REASON, "warning");
}

#[test]
fn cpu_and_memory_must_fit_on_one_node() {
    let mut stage = oversized("Recreate");
    stage.recommend(4_000, 6 * 1024);
    stage.raises(REASON, "warning");
}

#[test]
fn a_node_group_at_zero_counts() {
    let mut stage = oversized("Recreate");
    let annotations = json!({"cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size": "3",
        "capacity.cluster-autoscaler.kubernetes.io/cpu": "4", "capacity.cluster-autoscaler.kubernetes.io/memory": "32Gi"});
    let group = object("cluster.x-k8s.io/v1beta2", "MachineDeployment", "fleet", "large");
    stage.apply(&group.with(json!({"metadata": {"annotations": annotations}, "spec": {"replicas": 0}})));
    stage.raises_nothing();
}

#[test]
fn a_pod_that_waits_for_free_room_is_innocent_for_ten_minutes() {
    let mut stage = oversized("Initial");
    stage.recommend(400, 6 * 1024);
    stuck(&mut stage, "6Gi");
    stage.raises_nothing();
    stage.wait(7 * MINUTE);
    says(&stage.raises(REASON, "warning")["message"], "the scheduler finds no room");
    ["web-0", "web-1"].into_iter().for_each(|pod| stage.remove("Pod", pod));
    stage.raises(REASON, "error");
}

#[test]
fn a_template_that_fits_nowhere_is_not_the_vpas_doing() {
    let mut stage = oversized("Initial");
    stage.patch("Deployment", "web", json!({"spec": {"template": resources(json!({"requests": {"memory": "9Gi"}}))}}));
    stage.raises_nothing();
}

#[test]
fn without_nodes_a_namespace_hears_of_it_only_when_a_pod_is_stuck() {
    let mut stage = oversized("Initial");
    stage.save("web", 48 * HOUR);
    stage.forbid("Node").unwrap();
    says(&stage.unknown(), "cannot see Node");
    assert_eq!(stage.ask("/v1/findings?namespace=shop")["unknown"], Value::Null);
    stuck(&mut stage, "12Gi");
    says(&stage.ask("/v1/findings?namespace=shop")["unknown"][0], "not checked for DoesNotFit: cannot see Node");
}

fn with_scaled_limit() -> Stage {
    let mut stage = Stage::web(2, "Recreate");
    let wide = resources(json!({"requests": {"memory": "200Mi"}, "limits": {"memory": "2Gi"}}));
    stage.patch("Deployment", "web", json!({"spec": {"template": wide}}));
    stage.apply(&quota(json!({"limits.memory": "8Gi"})));
    stage.recommend(400, 500);
    stage
}

#[test]
fn limits_grow_past_a_quota_unless_they_are_left_alone() {
    let mut stage = with_scaled_limit();
    says(
        &stage.raises(REASON, "warning")["message"],
        "limits.memory in ResourceQuota team: 5Gi for each of 2 pods, of 8Gi",
    );
    stage.edit(policy(json!({"controlledValues": "RequestsOnly"})));
    stage.raises_nothing();
}

#[test]
fn a_quota_for_other_pods_is_innocent() {
    let mut stage = with_scaled_limit();
    stage.patch("ResourceQuota", "team", json!({"spec": {"scopes": ["Terminating"]}}));
    stage.raises_nothing();
}

#[test]
fn a_refusal_is_an_error_even_where_others_fill_the_quota_and_it_cannot_be_seen() {
    let mut stage = Stage::web(2, "Recreate");
    stage.forbid("ResourceQuota").unwrap();
    stage.recommend(600, 800);
    stage.evict("web-0", true);
    stage.patch(
        "Deployment",
        "web",
        refusal("requested: requests.cpu=600m, used: requests.cpu=9500m, limited: requests.cpu=10"),
    );
    stage.wait(5);
    says(&stage.raises(REASON, "error")["message"], "asks for 600m, with 9500m of 10 in use");
}

/// One of its two pods is evicted, and the quota has room for the template's pod, but not for VPA's.
fn short_of_quota(kind: &str, status: Value) -> Stage {
    let (mut stage, owner) = (Stage::empty(&[]), workload(kind, "shop", "web", "web"));
    stage.apply(&owner.clone().with(json!({"spec": {"replicas": 2}, "status": status})));
    ["web-0", "web-1"].into_iter().for_each(|pod| stage.start(pod, json!({}).owned_by(&owner)));
    stage.apply(&pod("shop", "neighbour", "other").with(resources(json!({"requests": {"memory": "2Gi"}}))));
    stage.apply(&quota(json!({"requests.memory": "2800Mi"})));
    stage.apply(&vpa("web", &owner, "Recreate"));
    stage.recommend(100, 800);
    stage.raises(REASON, "warning");
    stage.evict("web-0", true);
    stage
}

#[test]
fn what_a_quota_has_left_counts_also_for_kinds_that_report_no_refusal() {
    for (kind, status) in [("StatefulSet", json!({})), ("DaemonSet", json!({"desiredNumberScheduled": 2}))] {
        says(&short_of_quota(kind, status).raises(REASON, "error")["message"], "800Mi, with 2176Mi of 2800Mi in use");
    }
}

#[test]
fn a_raised_quota_clears_it_only_when_the_pod_is_back() {
    let mut stage = short_of_quota("StatefulSet", json!({}));
    stage.apply(&quota(json!({"requests.memory": "8Gi"})));
    says(&stage.raises(REASON, "error")["message"], "still lacks 1 pod");
    stage.start("web-0", admitted("100m", "800Mi").owned_by(&workload("StatefulSet", "shop", "web", "web")));
    stage.raises_nothing();
}

#[test]
fn a_daemon_sets_pod_that_outgrows_its_own_node_is_foreseen_and_then_an_error() {
    let (mut stage, set) = (Stage::empty(&[]), workload("DaemonSet", "shop", "web", "web"));
    [
        set.clone().with(json!({"status": {"desiredNumberScheduled": 2, "numberReady": 2}})),
        node("node-1", "2", "2Gi"),
        node("large", "8", "32Gi"),
    ]
    .iter()
    .for_each(|it| stage.apply(it));
    stage.start("web-0", json!({}).owned_by(&set));
    stage.start("web-1", json!({"spec": {"nodeName": "large"}}).owned_by(&set));
    stage.apply(&vpa("web", &set, "Recreate"));
    stage.recommend(100, 4_096);
    says(&stage.raises(REASON, "warning")["message"], "more than some of its nodes can allocate");
    stage.evict("web-0", true);
    stage.start("web-2", admitted("100m", "4Gi").owned_by(&set).with(unschedulable()));
    stage.raises(REASON, "warning");
    stage.wait(3 * MINUTE);
    stage.raises(REASON, "error");
}

#[test]
fn a_refusal_that_the_template_would_have_met_too_is_innocent() {
    for figures in
        ["requested: cpu=600m, used: cpu=9950m, limited: cpu=10", "requested: pods=1, used: pods=9, limited: pods=9"]
    {
        let mut stage = Stage::web(2, "Recreate");
        stage.recommend(600, 800);
        stage.evict("web-0", true);
        stage.patch("Deployment", "web", refusal(figures));
        stage.raises_nothing();
    }
}

const NO_ROOM: &str = "requested: cpu=600m, used: cpu=9500m, limited: cpu=10";

#[test]
fn a_refusal_is_innocent_in_a_rolling_update_and_while_a_pod_leaves() {
    let mut stage = Stage::web(2, "Recreate");
    stage.recommend(600, 800);
    stage.patch("Deployment", "web", refusal(NO_ROOM));
    stage.raises_nothing();
    stage.patch("Pod", "web-0", json!({"metadata": {"deletionTimestamp": stage.now()}}));
    stage.raises_nothing();
    stage.remove("Pod", "web-0");
    stage.raises_nothing();
    stage.wait(5);
    stage.raises(REASON, "error");
}

#[test]
fn a_refusal_for_a_sidecars_sake_is_innocent() {
    let mut stage = Stage::web(2, "Recreate");
    let sidecar = json!({"name": "proxy", "restartPolicy": "Always", "resources": {"requests": {"cpu": "500m"}}});
    let template = json!({"spec": {"template": {"spec": {"initContainers": [sidecar]}}}});
    stage.recommend(100, 128);
    stage.evict("web-0", true);
    stage.patch("Deployment", "web", template.with(refusal(NO_ROOM)));
    stage.raises_nothing();
}

#[test]
fn a_cap_does_not_clear_it_for_a_single_pod_which_the_updater_leaves_alone() {
    let mut stage = oversized("Recreate");
    ["web-0", "web-1"].into_iter().for_each(|pod| stage.remove("Pod", pod));
    stuck(&mut stage, "12Gi");
    stage.edit(policy(json!({"maxAllowed": {"memory": "6Gi"}})));
    says(&stage.finding(REASON, "error")["fix"], "delete the Pending pods");
}

#[test]
fn a_provisioner_is_given_ten_minutes_to_add_a_larger_node() {
    let (karpenter, fargate) =
        (json!({"karpenter.sh/nodepool": "default"}), json!({"eks.amazonaws.com/compute-type": "fargate"}));
    for (name, labels) in [("a", karpenter), ("a", fargate), ("gk3-shop-1", json!({})), ("gke-shop-nap-1", json!({}))] {
        let mut stage = oversized("Initial");
        stage.apply(&node(name, "2", "7Gi").with(json!({"metadata": {"labels": labels}})));
        stuck(&mut stage, "12Gi");
        stage.raises_nothing();
        says(&stage.unknown(), "nodes of an unknown size may be added");
        stage.wait(7 * MINUTE);
        stage.raises(REASON, "error");
    }
}

fn held_at_6gi() -> Value {
    recommending(json!({"target": amounts("400m", "6Gi"), "uncappedTarget": amounts("400m", "12Gi")}))
}

#[test]
fn proposing_to_lift_the_cap_that_made_it_fit_is_foreseen() {
    let mut stage = oversized("Recreate");
    stage.edit(policy(json!({"maxAllowed": {"memory": "6Gi"}})).with(held_at_6gi()));
    assert_eq!(each(&stage.proposing(policy(json!({})))["added"], "/reason"), [REASON]);
}

#[test]
fn a_target_that_the_recommenders_own_flags_hold_is_innocent() {
    let mut stage = oversized("Recreate");
    stage.edit(held_at_6gi());
    stage.raises_nothing();
}
