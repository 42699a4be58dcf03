//! Which candidates are node groups: bounds, owners, pauses and capacity.

use super::*;

/// Judges all the rows together, so that the bad ones are also shown not to hide the good.
#[track_caller]
fn judge(rows: &[(Value, &str, &str)], others: &[Value], flags: &[&str]) -> Service {
    let name = |index: usize| format!("row-{index}");
    let numbered =
        rows.iter().enumerate().map(|(index, row)| row.0.clone().with(json!({"metadata": {"name": name(index)}})));
    let service = Service::of(&Vec::from_iter(numbered.chain(others.iter().cloned())), flags);
    let (all, accepted) = (by_name(&service.get(ALL)), by_name(&service.get("/v1/node-groups")));
    for (index, (object, expected, cause)) in rows.iter().enumerate() {
        let group = &all[&name(index)];
        assert_eq!(verdict(group), *expected, "{object}");
        assert_eq!(accepted.contains_key(&name(index)), cause.is_empty(), "{object}");
        if !cause.is_empty() {
            says(&group["message"], cause);
        }
    }
    service
}

#[test]
fn bounds_are_read_as_upstream_reads_them() {
    let bare = || pool("MachineDeployment", "");
    let old = |which: &str| format!("cluster.k8s.io/cluster-api-autoscaler-node-group-{which}-size");
    let mut rows = vec![
        (bare().bounded("1", "5"), "1-5", ""),
        (bare().annotated(MAX, "5"), "0-5", ""),
        (bare().bounded("3", "3"), "3-3", ""),
        (bare(), "NoBounds", MAX),
        (bare().annotated(MIN, "0"), "NoBounds", MAX),
        (bare().bounded("0", "0"), "NoBounds", MAX),
        (bare().annotated(&old("min"), "1").annotated(&old("max"), "5"), "NoBounds", MAX),
        (bare().annotated(MIN, "1"), "InvalidBounds", "invalid max size: 0 (unset) is below the min size 1"),
        (bare().bounded("5", "2"), "InvalidBounds", "invalid max size: 2 is below the min size 5"),
        (bare().bounded("+1", "05"), "1-5", ""),
        (bare().bounded("1", "5").replicas(9), "1-5", ""),
    ];
    for bad in ["-1", "", "1.0", " 1", "abc", "99999999999999999999"] {
        rows.push((bare().bounded(bad, "5"), "InvalidBounds", "invalid min size"));
        rows.push((bare().bounded("0", bad), "InvalidBounds", "invalid max size"));
    }
    let service = judge(&rows, &[], &[]);
    assert_eq!(service.items("/v1/node-groups?all=true&limit=4"), service.get(ALL)["items"]);
    assert_eq!(service.items("/v1/node-groups?all=true&namespace=other"), json!([]));
}

#[test]
fn each_kind_is_a_candidate_unless_it_is_owned_or_paused() {
    let bounded = |kind: &str| pool(kind, "").bounded("1", "5");
    let owned = |kind: &str, owner: Value| bounded(kind).with(json!({"metadata": {"ownerReferences": [owner]}}));
    let stranger = json!({"apiVersion": "other.example.com/v1", "kind": "MachineDeployment", "name": "gone"});
    let rows = [
        (bounded("MachineDeployment"), "1-5", ""),
        (bounded("MachinePool"), "1-5", ""),
        (bounded("MachineSet"), "1-5", ""),
        (owned("MachineSet", stranger.clone()), "OwnedByMachineDeployment", "MachineDeployment gone"),
        (owned("MachineSet", json!({"kind": "MachineDeployment", "name": ""})), "1-5", ""),
        (owned("MachineSet", json!({"kind": "Cluster", "name": "prod"})), "1-5", ""),
        (owned("MachinePool", stranger), "1-5", ""),
        (group("").annotated(PAUSED, ""), "Paused", PAUSED),
        (group("").annotated(PAUSED, "false"), "Paused", PAUSED),
        (group("").annotated(PAUSED, "").bounded("5", "2"), "InvalidBounds", "below"),
        (group("").with(json!({"spec": {"paused": true}})), "1-5", ""),
    ];
    let groups = judge(&rows, &[], &[]).items("/v1/node-groups");
    assert!(
        ["MachineDeployment/fleet/row-0", "MachinePool/fleet/row-1", "MachineSet/fleet/row-2"]
            .iter()
            .all(|id| each(&groups, "/id").contains(&(*id).into()))
    );
    assert!(each(&groups, "/replicas").iter().all(|replicas| replicas == "2"));
}

#[test]
fn at_zero_a_nodes_cpu_and_memory_must_be_known() {
    let from = |template: &str| at_zero("").built_from(template);
    let sized = || from("blank").capacity("cpu", "4").capacity("memory", "16Gi");
    let of_kind =
        |kind: &str| from("full").with(json!({"spec": {"template": {"spec": {"infrastructureRef": {"kind": kind}}}}}));
    let stuck = "ZeroWithoutCapacity";
    let mut rows = vec![
        (from("full"), "0-5", ""),
        (sized(), "0-5", ""),
        (from("cpu-only").capacity("memory", "1G"), "0-5", ""),
        (from("full").capacity("cpu", "0").capacity("memory", ""), "0-5", ""),
        (from("blank").with(json!({"spec": {"replicas": null}})), "0-5", ""),
        (from("blank"), stuck, "a node's cpu and memory"),
        (from("missing"), stuck, "a node's cpu and memory"),
        (from("cpu-only"), stuck, "a node's memory"),
        (sized().capacity("cpu", "0"), stuck, "a node's cpu"),
        (sized().capacity("memory", ""), stuck, "a node's memory"),
        (sized().capacity("ephemeral-disk", "100Gi").capacity("gpu-count", "2").capacity("maxPods", "200"), "0-5", ""),
        (from("full").capacity("cpu", "four").replicas(1), "0-5", ""),
        (of_kind("ScalableTemplate"), "0-5", ""),
        (
            of_kind("UnseenTemplate"),
            "Unknown",
            "UnseenTemplate.infrastructure.example.com in fleet: the files hold none",
        ),
        (of_kind("UnseenTemplate").capacity("cpu", "4").capacity("memory", "16Gi"), "0-5", ""),
    ];
    for (name, bad) in
        [("cpu", "four"), ("memory", "16GB"), ("ephemeral-disk", "big"), ("gpu-count", "1.5"), ("maxPods", "1k")]
    {
        rows.push((from("full").capacity(name, bad), stuck, bad));
    }
    for name in ["gpu-type", "labels", "taints", "dra-driver", "csi-driver"] {
        rows.push((sized().capacity(name, "not = valid"), "0-5", ""));
    }
    let full = template("full", json!({"cpu": 4, "memory": "16Gi"}));
    let templates = [
        full.clone().with(json!({"kind": "ScalableTemplate"})),
        crds::custom("infrastructure.example.com", "ScalableTemplate", &["v1"], &crds::scale()),
        full,
        template("cpu-only", json!({"cpu": "4"})),
        template("blank", Value::Null),
    ];
    let unknown = each(&judge(&rows, &templates, &[]).get("/v1/node-groups")["unknown"], "");
    assert!(unknown.len() == 1 && unknown[0].starts_with("MachineDeployment/fleet/row-13: "), "{unknown:?}");
}

#[test]
fn configured_bounds_win_over_annotations_and_discovery() {
    let rows = [
        (group(""), "3-3", ""),
        (group("").bounded("x", "y"), "0-10", ""),
        (pool("MachineDeployment", "").of("fleet", "staging"), "1-10", ""),
        (group("").annotated(PAUSED, ""), "Paused", PAUSED),
        (group(""), "NoBounds", "configured maximum size is 0"),
        (group("").of("fleet", "staging"), "FilteredOut", "clusterName=prod"),
    ];
    let flags = [
        "--node-group-auto-discovery=clusterapi:clusterName=prod",
        "--nodes=1:2:MachineDeployment/fleet/row-0",
        "--nodes=3:3:MachineDeployment/fleet/row-0",
        "--nodes=0:10:MachineDeployment/fleet/row-1",
        "--nodes=1:10:MachineDeployment/fleet/row-2",
        "--nodes=1:10:MachineDeployment/fleet/row-3",
        "--nodes=0:0:MachineDeployment/fleet/row-4",
        "--nodes=1:10:MachineDeployment/fleet/absent",
        "--nodes=1:2:a:b",
    ];
    let service = judge(&rows, &[], &flags);
    assert_eq!(verdicts(&service.get(&format!("{ALL}&namespace=other"))), ["a:b NotFound"]);
    let groups = by_name(&service.get(ALL));
    assert_eq!(["row-0", "row-5"].map(|name| groups[name]["configured"].clone()), [true, false]);
    assert_eq!(["absent", "a:b"].map(|name| verdict(&groups[name])), ["NotFound"; 2]);
    says(&groups["absent"]["message"], "does not exist");
    says(&groups["a:b"]["message"], "is not an id");
}

#[test]
fn bad_configured_bounds_are_refused_by_their_bad_part() {
    for (nodes, part) in [
        ("1:10", "needs three parts"),
        ("x:10:a", r#"the minimum size "x" is not an integer"#),
        ("1::a", r#"the maximum size "" is not an integer"#),
        ("-1:10:a", "the minimum size -1 is negative"),
        ("5:2:a", "the maximum size 2 is below the minimum size 5"),
        ("1:2:", "the name is empty"),
    ] {
        let error = refusal(&format!("--nodes={nodes}"));
        assert!(error.contains(part), "{nodes}: {error}");
    }
}
