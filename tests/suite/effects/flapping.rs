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
