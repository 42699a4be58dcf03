//! The findings about node groups: each raised, cleared by its own fix, and not raised by what
//! only looks like it.

use super::*;
use crate::findings::{fixed, raises, raises_nothing};

#[test]
fn invalid_bounds() {
    let broken = group("workers").bounded("5", "2");
    let finding = raises(&[broken.clone(), group("fine")], "NodeGroupInvalid", "error");
    assert_eq!(
        finding["object"],
        json!({"group": GROUP, "kind": "MachineDeployment", "namespace": "fleet", "name": "workers"})
    );
    says(&finding["message"], "2 is below the min size 5");
    says(&finding["fix"], &format!("{MIN} and {MAX}"));
    raises_nothing(&[broken.clone().bounded("2", "5")]);

    // A pause does not keep it from emptying cluster-autoscaler's list.
    raises(&[broken.clone().annotated(PAUSED, "")], "NodeGroupInvalid", "error");
    let owned = pool("MachineSet", "set").bounded("5", "2").owned_by(&group("workers"));
    raises_nothing(&[pool("MachineDeployment", "not-autoscaled"), group("fixed-size").bounded("2", "2"), owned]);
    for flag in ["--node-group-auto-discovery=clusterapi:clusterName=other", &format!("--nodes=1:5:{WORKERS}")] {
        assert_eq!(Stocked::new(std::slice::from_ref(&broken), &[flag]).get("/v1/findings")["items"], json!([]));
    }
}

#[test]
fn stuck_at_zero() {
    let blank = template("small", Value::Null);
    let finding = raises(&[at_zero("gpu"), blank.clone()], "NodeGroupStuckAtZero", "error");
    says(
        &finding["fix"],
        "capacity.cluster-autoscaler.kubernetes.io/cpu and capacity.cluster-autoscaler.kubernetes.io/memory",
    );
    let sized = at_zero("gpu").capacity("cpu", "4").capacity("memory", "16Gi");
    raises_nothing(&[sized.clone(), blank.clone()]);
    says(&raises(&[sized.capacity("memory", "16GB")], "NodeGroupStuckAtZero", "error")["message"], "16GB");

    raises_nothing(&[at_zero("template-tells"), template("small", json!({"cpu": "4", "memory": "16Gi"}))]);
    raises_nothing(&[at_zero("template-unseen")]);
    raises_nothing(&[
        at_zero("paused").annotated(PAUSED, ""),
        pool("MachineDeployment", "not-autoscaled").replicas(0),
        blank,
    ]);
}

#[test]
fn out_of_bounds() {
    for (replicas, nearest) in [(9, 5), (1, 2)] {
        let objects = [group("workers").bounded("2", "5").replicas(replicas)];
        let finding = raises(&objects, "NodeGroupOutOfBounds", "warning");
        assert_eq!(finding["patch"], json!({"spec": {"replicas": nearest}}));
        raises_nothing(&fixed(&objects, &finding));
    }
    raises_nothing(&[
        group("at-min").replicas(1),
        group("at-max").replicas(5),
        group("left-to-the-autoscaler").with(json!({"spec": {"replicas": null}})),
        group("paused").replicas(9).annotated(PAUSED, ""),
        pool("MachineSet", "surging").bounded("1", "5").replicas(6).owned_by(&group("at-max")),
    ]);
}

#[test]
fn a_proposal_is_checked_for_them() {
    let service = Service::of(&[group("workers").replicas(9)], &[]);
    let answer = service.post("/v1/check", &group("workers").bounded("1", "ten")).ok();
    assert_eq!(each(&answer["added"], "/reason"), ["NodeGroupInvalid"]);
    assert_eq!(each(&answer["removed"], "/reason"), ["NodeGroupOutOfBounds"]);
}
