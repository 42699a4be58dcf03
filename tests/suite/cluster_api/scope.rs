//! Where Cluster API's objects are watched, and what is said of those that are out of sight.

use super::*;
use crate::watching::{WORKLOADS, grant};

const ID: &str = "metal:///m1";
const POOLS: [&str; 3] = ["machinesets", "machinedeployments", "machinepools"];

#[test]
fn it_watches_what_discovery_needs_and_its_rights_allow() {
    let cluster = ControlPlane::bare(&[]);
    let scalable = crds::custom("infrastructure.example.com", "MetalTemplate", &["v1"], &crds::scale());
    cluster.install(&[crds::cluster_api(GROUP, &["v1beta2"]), vec![scalable]].concat());
    let node = node("n1", ID).annotated("cluster.x-k8s.io/cluster-namespace", "fleet");
    cluster.apply_all(&[&workers(ID)[..], &[node, pod_on("n1"), pod_on("n2")]].concat());
    cluster.apply_all(&[
        group("a").of("a", "c"),
        group("b").of("b", "d"),
        at_zero("idle"),
        template("small", json!({"cpu": "4"})),
    ]);

    specs_watch_the_union_of_their_namespaces(&cluster);
    a_template_is_followed_where_it_may_be_read(&cluster);
    what_may_not_be_read_is_unknown(&cluster);
}

fn specs_watch_the_union_of_their_namespaces(cluster: &ControlPlane) {
    let spec = |terms: &str| format!("--node-group-auto-discovery=clusterapi:{terms}");
    let rows: [(&[&str], &[&str], &str); 5] = [
        (&[&spec("namespace=a"), &spec("namespace=b")], &["a", "b"], "a b"),
        (&[&spec("clusterName=c"), &spec("namespace=b")], &[""], "a b"),
        (&[&spec("namespace=a"), "--nodes=1:3:MachineDeployment/b/b"], &["a", "b"], "a b"),
        (&[&spec("namespace=Not_Valid")], &["_"], ""),
        (&["--namespace=shop"], &[""], "a b workers"),
    ];
    for (flags, watched, found) in rows {
        let service = Service::on(cluster, flags);
        assert_eq!(scopes(&service, "MachineDeployment"), watched, "{flags:?}");
        assert_eq!(scopes(&service, "Node"), [""]);
        assert_eq!(Vec::from_iter(by_name(&service.get("/v1/node-groups")).into_keys()).join(" "), found, "{flags:?}");
        let (named, nameless) = (service.get(&machine_path("n1")), service.get(&machine_path("n2")));
        assert_eq!(named["reason"], if watched == [""] { "Found" } else { "Unknown" }, "{flags:?}");
        if watched == ["a", "b"] {
            assert_eq!(nameless["message"], "no Machine in a or b stands for Node n2");
            let unknown = service.get(&format!("/v1/machines?nodeGroup={WORKERS}"))["unknown"].take();
            says(&unknown[0], "the watched namespaces are a, b");
            says(&unknown[1], "in fleet: it is not watched");
        }
    }
}

fn a_template_is_followed_where_it_may_be_read(cluster: &ControlPlane) {
    let base = [&WORKLOADS[..], &POOLS, &["machines", "nodes", "namespaces", "customresourcedefinitions"]].concat();
    grant(cluster, "reader", &base);
    let service = Service::start(&["--kubeconfig", &cluster.kubeconfig("reader")]);
    let idle = || by_name(&service.get(ALL))["idle"].clone();
    let reasons = || each(&service.items("/v1/findings"), "/reason");
    assert_eq!(verdict(&idle()), "Unknown");
    says(&idle()["message"], "reading it is forbidden");
    assert_eq!(reasons(), [""; 0]);

    grant(cluster, "reader", &[&base[..], &["metaltemplates"]].concat());
    settles("the template", "ZeroWithoutCapacity".to_owned(), || verdict(&idle()));
    assert_eq!(reasons(), ["NodeGroupStuckAtZero"]);
    cluster.apply(&template("small", json!({"cpu": "4", "memory": "16Gi"})));
    settles("its capacity", "0-5".to_owned(), || verdict(&idle()));
    assert_eq!(reasons(), [""; 0]);
}

fn what_may_not_be_read_is_unknown(cluster: &ControlPlane) {
    grant(cluster, "team-a", &["pods", "machines", "machinedeployments"]);
    let service = Service::start(&["--kubeconfig", &cluster.kubeconfig("team-a")]);
    let answer = service.get(&machine_path("n1"));
    assert_eq!(whereabouts(&answer), "Found fleet/m1");
    says(&answer["message"], "its node group is unknown: cannot see Machine");
    assert_eq!(service.get(&machine_path("n2"))["message"], "cannot see Node: reading it is forbidden");
    for path in [&format!("/v1/machines?nodeGroup={WORKERS}"), "/v1/machines", "/v1/node-groups"] {
        assert!(service.get(path)["unknown"].to_string().contains("cannot see MachineSet"), "{path}");
    }
}
