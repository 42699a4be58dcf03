//! A Machine from its creation to its deletion, and what can be asked about it afterwards.

use super::*;
use crate::support::eventually;
use crate::watching::{Installation, await_story, events, seq};

const ID: &str = "aws:///us-east-1a/i-0abc";

#[test]
fn the_past_knows_which_machine_ran_a_pod_and_who_scaled_its_group() {
    let cluster = ControlPlane::bare(&[]);
    cluster.install(&crds::cluster_api(GROUP, &["v1beta1", "v1beta2"]));
    let [deployment, set, _] = workers(ID);
    cluster.apply_all(&[deployment, set.clone()]);
    let installation = Installation::new(cluster.kubeconfig("admin"));
    let service = installation.start(&[]);

    let moments = live_and_die(&cluster, &service, &machine("m1").owned_by(&set));
    scaling_is_logged_with_its_manager(&cluster, &service);
    remembers(&service, &moments);
    service.stop();
    remembers(&installation.start(&[]), &moments);
}

/// The Machine's entry in the list at each stage, with that answer's `asOf`.
fn live_and_die(cluster: &ControlPlane, service: &Service, machine: &Value) -> Vec<Value> {
    let mut moments = Vec::new();
    let mut reach = |phase: &str| {
        cluster.patch("capi", machine, "/status", &json!({"status": {"phase": phase}}));
        eventually(phase, || service.get("/v1/machines")["items"][0]["phase"] == phase);
        moments.push(service.get("/v1/machines"));
    };
    cluster.apply(&machine.clone().with(json!({"metadata": {"finalizers": ["machine.cluster.x-k8s.io/drain"]}})));
    reach("Pending");
    reach("Provisioning");
    cluster.patch("capi", machine, "", &json!({"spec": {"providerID": ID}}));
    reach("Provisioned");

    cluster.apply_all(&[node("n1", ID), pod_on("n1")]);
    await_whereabouts(service, "n1", &format!("Found fleet/m1 {WORKERS}"));
    cluster.patch("capi", machine, "/status", &json!({"status": {"nodeRef": {"name": "n1"}}}));
    reach("Running");
    reach("Updating");
    cluster.delete(machine);
    reach("Deleting");

    let start = seq(service);
    [pod_on("n1"), node("n1", ID)].iter().for_each(|object| cluster.delete(object));
    cluster.patch("capi", machine, "", &json!({"metadata": {"finalizers": null}}));
    await_story(service, "Machine", start, &["Deleted m1"]);
    await_story(service, "Node", start, &["Deleted n1"]);

    // The Machine's successor takes the node's name, and so does a new pod.
    let successor = machine.clone().with(json!({"metadata": {"name": "m2"}})).running("n1", "aws:///us-east-1a/i-0def");
    cluster.apply_all(&[successor, node("n1", "aws:///us-east-1a/i-0def"), pod_on("n1")]);
    await_whereabouts(service, "n1", &format!("Found fleet/m2 {WORKERS}"));
    eventually("the successor's node", || names(&service.get("/v1/machines?node=n1")) == ["m2"]);
    moments
}

fn remembers(service: &Service, moments: &[Value]) {
    let at = |stage: usize, path: &str| service.get(&format!("{path}at={}", moments[stage]["asOf"]["seq"]));
    let (has_id, has_node, is_deleting) = (2, 3, 5);
    for (stage, then) in moments.iter().enumerate() {
        assert_eq!(at(stage, "/v1/machines?")["items"], then["items"]);
        assert_eq!(then["items"][0]["deleting"].is_string(), stage >= is_deleting);
        let filters = [
            ("cluster=prod", 0),
            (&format!("nodeGroup={WORKERS}"), 0),
            ("providerID=i-0abc", has_id),
            ("node=n1", has_node),
        ];
        for (filter, since) in filters {
            let expected = if stage >= since { then["items"].clone() } else { json!([]) };
            assert_eq!(at(stage, &format!("/v1/machines?{filter}&"))["items"], expected, "{filter} at stage {stage}");
        }
        if stage >= has_node {
            assert_eq!(
                whereabouts(&at(stage, &format!("{}?", machine_path("n1")))),
                format!("Found fleet/m1 {WORKERS}")
            );
        }
        assert_eq!(verdict(&by_name(&at(stage, "/v1/node-groups?"))["workers"]), "1-5");
    }
    assert_eq!(names(&service.get("/v1/machines?providerID=i-0abc")), [""; 0]);

    let log = service.items("/v1/events?kind=Machine&namespace=fleet&name=m1");
    let (log, types) = (log.as_array().unwrap(), each(&log, "/type"));
    assert_eq!([&types[0], types.last().unwrap()], ["Added", "Deleted"]);
    let changes = log.iter().flat_map(|event| event["changes"].as_array().unwrap());
    let phases = Value::from_iter(changes.filter(|change| change["path"] == "/status/phase").cloned());
    assert_eq!(each(&phases, "/to"), ["Pending", "Provisioning", "Provisioned", "Running", "Updating", "Deleting"]);
    let gone = log.last().unwrap()["time"].as_str().unwrap();
    assert!(!names(&service.get(&format!("/v1/machines?at={gone}"))).contains(&"m1".into()));
}

fn scaling_is_logged_with_its_manager(cluster: &ControlPlane, service: &Service) {
    let (start, workers) = (seq(service), group("workers"));
    cluster.patch("cluster-autoscaler", &workers, "/scale", &json!({"spec": {"replicas": 4}}));
    cluster.patch("capi", &workers, "/status", &json!({"status": {"replicas": 4}}));
    cluster.patch("flux", &workers, "", &json!({}).annotated(MAX, "3"));
    await_story(service, "MachineDeployment", start, &["Modified workers"; 2]);
    let log = Value::from(events(service, "MachineDeployment", start));
    assert_eq!(each(&log, "/manager"), ["cluster-autoscaler", "flux"]);
    assert_eq!(log[0]["changes"], json!([{"path": "/spec/replicas", "from": 2, "to": 4}]));
    let path = format!("/metadata/annotations/{}", MAX.replace('/', "~1"));
    assert_eq!(log[1]["changes"], json!([{"path": path, "from": "5", "to": "3"}]));

    assert_eq!(each(&service.items("/v1/findings"), "/reason"), ["NodeGroupOutOfBounds"]);
    assert_eq!(service.items(&format!("/v1/findings?at={}", log[0]["seq"])), json!([]));
    await_story(service, "Finding", start, &[&format!("Added NodeGroupOutOfBounds/{WORKERS}")]);
}
