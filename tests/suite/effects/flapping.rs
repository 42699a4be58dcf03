//! `SpecFlapping`.

use super::*;

fn tug(changes: usize, seconds: u64) -> Stage {
    let mut stage = Stage::web(0, "Off");
    for (manager, to) in [("argocd", "Initial"), ("goldilocks", "Off")].into_iter().cycle().take(changes) {
        stage.wait(seconds);
        stage.edit_as(manager, mode(to));
    }
    stage
}

#[test]
fn six_changes_back_and_forth_name_the_field_and_its_managers() {
    let message = &tug(6, MINUTE).raises("SpecFlapping", "warning")["message"];
    says(message, "/spec/updatePolicy/updateMode has gone back and forth 6 times");
    says(message, "argocd and goldilocks");
}

#[test]
fn it_closes_when_the_last_hour_has_fewer() {
    let mut stage = tug(6, MINUTE);
    stage.wait(55 * MINUTE - 1);
    stage.raises("SpecFlapping", "warning");
    stage.wait(1);
    stage.raises_nothing();
}

#[test]
fn five_changes_or_slow_ones_are_innocent() {
    [tug(5, MINUTE), tug(8, 13 * MINUTE)].iter().for_each(Stage::raises_nothing);
}

#[test]
fn tuning_a_number_step_by_step_is_innocent() {
    let mut stage = Stage::web(0, "Off");
    (1..10).for_each(|cores| stage.edit(policy(json!({"maxAllowed": {"cpu": cores}}))));
    stage.raises_nothing();
}

#[test]
fn a_vpa_that_hops_between_targets_has_one_finding_with_one_date() {
    let mut stage = Stage::web(0, "Off");
    stage.apply(&crate::support::objects::workload("StatefulSet", "shop", "web", "web"));
    for kind in ["StatefulSet", "Deployment"].repeat(4) {
        stage.wait(1);
        stage.edit(json!({"spec": {"targetRef": {"kind": kind}}}));
    }
    says(&stage.raises("SpecFlapping", "warning")["message"], "/spec/targetRef/kind");
    assert_eq!(each(&stage.told("FindingOpened"), "/message"), ["found: SpecFlapping"]);
}

#[test]
fn a_gap_does_not_close_it_for_an_hour() {
    let mut stage = tug(6, MINUTE);
    stage.advance(std::time::Duration::from_secs(2 * HOUR));
    let vpa = stage.object(VPA, "web").to_string();
    stage.list(VPA, [vpa]).unwrap();
    says(&stage.raises("SpecFlapping", "warning")["message"], "A gap hides whether that has ended");
    stage.wait(HOUR);
    stage.raises_nothing();
}

fn scaled_by(managers: [&str; 2]) -> Stage {
    let mut stage = Stage::empty(&[]);
    let annotations = json!({"cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size": "3"});
    let group = object("cluster.x-k8s.io/v1beta2", "MachineDeployment", "fleet", "pool");
    for (manager, replicas) in managers.into_iter().zip([1, 3]).cycle().take(8) {
        let managed = json!([{"manager": manager, "fieldsV1": {"f:spec": {"f:replicas": {}}}}]);
        let metadata = json!({"annotations": annotations, "managedFields": managed});
        stage.wait(MINUTE);
        stage.apply(&group.clone().with(json!({"metadata": metadata, "spec": {"replicas": replicas}})));
    }
    stage
}

#[test]
fn a_node_groups_replicas_flap_until_one_writer_leaves_them() {
    let mut stage = scaled_by(["argocd", "cluster-autoscaler"]);
    stage.raises("SpecFlapping", "warning");
    stage.wait(HOUR);
    stage.raises_nothing();
}

#[test]
fn an_autoscaler_alone_is_innocent() {
    scaled_by(["cluster-autoscaler"; 2]).raises_nothing();
}
