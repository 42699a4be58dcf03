//! From a pod to its Node, Machine and node group, and from each of those to Machines.

use super::*;

const FOUND: &str = "Found fleet/m1 MachineDeployment/fleet/workers";
const GROUPLESS: &str = "Found fleet/m1";
const ID: &str = "gce://prod/zone/vm-1";
const ONLY_PROD: &str = "--node-group-auto-discovery=clusterapi:clusterName=prod";

/// Where the pod on node `n1` runs.
fn place(fleet: &[Value], nodes: &[Value], flags: &[&str]) -> String {
    whereabouts(&Stocked::new(&[fleet, nodes, &[pod_on("n1")]].concat(), flags).get(&machine_path("n1")))
}

/// Node `n1` as Cluster API annotates it.
fn annotated(id: &str) -> Value {
    let pairs = [("cluster-name", "prod"), ("cluster-namespace", "fleet"), ("machine", "m1")];
    pairs.iter().fold(node("n1", id), |node, (key, value)| node.annotated(&format!("{GROUP}/{key}"), value))
}

/// [`workers`] once more, for the cluster `staging` in the namespace `lab`.
fn twins(id: &str) -> [Value; 3] {
    workers(id).map(|object| object.of("lab", "staging"))
}

#[test]
fn provider_ids_are_compared_as_upstream_normalises_them() {
    let scale_set = |name: &str| format!("azure:///subscriptions/s/virtualMachineScaleSets/{name}/virtualMachines/0");
    let rows: [(&str, &str, &str); 8] = [
        ("aws:////i-0abc", "aws:///us-east-1a/i-0abc", FOUND),
        ("vm-1", "gce://proj/zone/vm-1", FOUND),
        ("plain", "plain", FOUND),
        ("x://a/", "x://a/", FOUND),
        ("x://a/", "x://b/", "NoMachine"),
        (&scale_set("s"), &scale_set("s"), FOUND),
        (&scale_set("s"), &scale_set("t"), "NoMachine"),
        ("aws:////i-0abc", "aws:////i-0abcd", "NoMachine"),
    ];
    for (of_machine, of_node, expected) in rows {
        assert_eq!(place(&workers(of_machine), &[node("n1", of_node)], &[]), expected, "{of_node}");
    }
}

#[test]
fn without_a_matching_id_it_goes_by_annotations_and_then_by_name() {
    assert_eq!(place(&workers(""), &[annotated(ID)], &[]), FOUND);
    assert_eq!(place(&workers(ID), &[], &[]), FOUND);
    assert_eq!(place(&workers(ID), &[node("n1", "")], &[]), GROUPLESS);
    let twice = [&workers(ID)[..], &[machine("m2").running("n2", ID)]].concat();
    assert_eq!(place(&twice, &[node("n1", ID)], &[]), "Ambiguous");

    let stocked = Stocked::new(&[crate::support::objects::pod("shop", "waiting", "web")], &[]);
    assert_eq!(whereabouts(&stocked.get(&machine_path("waiting"))), "NotScheduled");
    assert_eq!(stocked.harness.get(&machine_path("absent")).unwrap().0, 404);
}

#[test]
fn the_group_is_the_listing_pool_or_else_the_topmost_discovered_owner() {
    let [deployment, set, member] = workers(ID);
    let (bounded_set, listing) =
        (set.clone().bounded("1", "5"), pool("MachinePool", "spot").bounded("1", "5").listing(&[ID]));
    let elsewhere = |object: &Value| object.clone().of("fleet", "staging");
    let stand_in = "Found fleet/m1 MachineSet/fleet/workers-set";
    let rows: [(&[&Value], &str); 10] = [
        (&[&deployment, &set], FOUND),
        (&[&deployment, &set, &listing], "Found fleet/m1 MachinePool/fleet/spot"),
        (&[&bounded_set], stand_in),
        (&[&elsewhere(&deployment), &bounded_set], stand_in),
        (&[&set], GROUPLESS),
        (&[&deployment], GROUPLESS),
        (&[&deployment, &elsewhere(&set)], GROUPLESS),
        (&[&deployment.clone().annotated(PAUSED, ""), &bounded_set], GROUPLESS),
        (&[&deployment.clone().bounded("5", "2"), &bounded_set], GROUPLESS),
        (&[&deployment.clone().replicas(0).capacity("cpu", "four"), &bounded_set], GROUPLESS),
    ];
    for (owners, expected) in rows {
        let objects = [&member, &node("n1", ID), &pod_on("n1")];
        let stocked = Stocked::new(&Vec::from_iter(owners.iter().copied().chain(objects).cloned()), &[ONLY_PROD]);
        let answer = stocked.get(&machine_path("n1"));
        assert_eq!(whereabouts(&answer), expected, "{owners:?}");
        assert_eq!(stocked.get("/v1/machines")["items"][0]["nodeGroup"], answer["nodeGroup"]);
        if let Some(id) = answer["nodeGroup"].as_str() {
            assert_eq!(names(&stocked.get(&format!("/v1/machines?nodeGroup={id}"))), ["m1"]);
        }
    }
    assert_eq!(place(&[listing], &[node("n1", ID)], &[]), "NoMachine MachinePool/fleet/spot");
}

const OTHER_ID: &str = "gce://staging/zone/vm-1";

#[test]
fn equal_node_names_in_two_clusters_are_told_apart_by_the_provider_id() {
    let both = [workers(ID), twins(OTHER_ID)].concat();
    assert_eq!(place(&both, &[node("n1", ID)], &[]), FOUND);
    assert_eq!(place(&both, &[node("n1", OTHER_ID)], &[]), "Found lab/m1 MachineDeployment/lab/workers");
    assert_eq!(place(&both, &[], &[]), "Ambiguous");
    assert_eq!(place(&both, &[], &[ONLY_PROD]), FOUND);
}

#[test]
fn equal_provider_ids_in_two_clusters_are_told_apart_by_a_flag_or_the_nodes_annotation() {
    let identical = [workers(ID), twins(ID)].concat();
    assert_eq!(place(&identical, &[node("n1", ID)], &[]), "Ambiguous");
    assert_eq!(place(&identical, &[node("n1", ID)], &[ONLY_PROD]), FOUND);
    assert_eq!(place(&identical, &[annotated(ID)], &[]), FOUND);
}

#[test]
fn a_namesake_in_another_cluster_does_not_take_the_place_of_a_machine_that_is_gone() {
    let bereft = [&twins(OTHER_ID)[..], &[machine("m2").running("n2", "gce://prod/zone/vm-2")]].concat();
    for nodes in [&[node("n1", ID)][..], &[]] {
        assert_eq!(place(&bereft, nodes, &[]), "Ambiguous");
        assert_eq!(place(&bereft, nodes, &[ONLY_PROD]), "NoMachine");
    }
    assert_eq!(place(&bereft, &[annotated(ID)], &[]), "NoMachine");
}

#[test]
fn a_pool_of_another_cluster_does_not_make_a_node_ambiguous() {
    let foreign_pool = pool("MachinePool", "spot").of("lab", "staging").bounded("1", "5").listing(&[OTHER_ID]);
    assert_eq!(place(&[&workers(ID)[..], &[foreign_pool]].concat(), &[node("n1", ID)], &[]), FOUND);
}

#[test]
fn machines_are_found_by_index_however_many_there_are() {
    let second = machine("m2").running("n2", "gce://prod/zone/vm-2");
    let objects = [&workers(ID)[..], &twins("gce://staging/zone/vm-1"), &[second, node("n1", ID), pod_on("n1")]];
    let mut stocked = Stocked::new(&objects.concat(), &[]);
    let rows = [
        ("node=n1", "fleet/m1 lab/m1"),
        ("node=n1&cluster=staging", "lab/m1"),
        ("node=n1&namespace=fleet", "fleet/m1"),
        ("node=n", ""),
        ("providerID=gce://prod/zone/vm-1", "fleet/m1"),
        ("providerID=vm-1", "fleet/m1 lab/m1"),
        ("providerID=vm-1&node=n2", ""),
        ("cluster=prod", "fleet/m1 fleet/m2"),
        ("nodeGroup=MachineDeployment/lab/workers", "lab/m1"),
        ("nodeGroup=MachineSet/lab/workers-set", ""),
        ("nodeGroup=workers", ""),
    ];
    let reads = |stocked: &Stocked| {
        let before = stocked.harness.reads();
        for (query, expected) in rows {
            let page = stocked.get(&format!("/v1/machines?{query}"));
            let found = each(&page["items"], "/namespace").into_iter().zip(names(&page));
            assert_eq!(Vec::from_iter(found.map(|(ns, name)| format!("{ns}/{name}"))).join(" "), expected, "{query}");
        }
        assert_eq!(whereabouts(&stocked.get(&machine_path("n1"))), FOUND);
        stocked.harness.reads() - before
    };
    let among_few = reads(&stocked);
    let bulk = |n| machine(&format!("bulk-{n}")).of("fleet", "bulk").running(&format!("b{n}"), &format!("x:///b{n}"));
    stocked.add(&Vec::from_iter((0..300).map(bulk)));
    assert_eq!(reads(&stocked), among_few);

    let first = stocked.get("/v1/machines?cluster=prod&limit=1");
    let next = stocked.get(&format!("/v1/machines?cluster=prod&continue={}", first["continue"].as_str().unwrap()));
    assert_eq!([names(&first), names(&next)], [["m1"], ["m2"]]);
}

#[test]
fn a_provider_id_in_another_case_is_called_a_near_miss() {
    let id = |group: &str| format!("azure:///resourceGroups/{group}/virtualMachineScaleSets/s/virtualMachines/0");
    let spot = pool("MachinePool", "spot").bounded("1", "5").listing(&[&id("RG")]);
    let answer = Stocked::new(&[spot, node("n1", &id("rg")), pod_on("n1")], &[]).get(&machine_path("n1"));
    let message = answer["message"].as_str().unwrap();
    assert!(["near miss", &id("RG"), &id("rg")].iter().all(|part| message.contains(part)), "{message}");
}
