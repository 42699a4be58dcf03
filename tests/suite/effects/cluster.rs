//! The same facts from a real API server, whose controllers make the pods. The test plays the kubelet and VPA.

use super::*;
use crate::support::objects::{deployment, pod, vpa};
use crate::support::{ControlPlane, Service, cli, crds, eventually, settles};
use crate::watching::{Installation, WORKLOADS, await_state, events, grant, seq, source};

const SECRET: &str = "hunter2";

#[test]
fn what_vpa_does_to_pods_is_seen_through_a_real_api_server() {
    let policies =
        ["--feature-gates=MutatingAdmissionPolicy=true", "--runtime-config=admissionregistration.k8s.io/v1beta1=true"];
    let mut cluster = ControlPlane::bare(&policies);
    cluster.install(&[crds::vpa()]);
    cluster.start_controllers();
    let web = deployment("shop", "web").with(json!({"spec": {"replicas": 2}}));
    cluster.apply(&web);
    eventually("two pods", || pods(&cluster).len() == 2);
    let bounds = recommending(json!({"target": amounts("600m", "800Mi")}));
    cluster.apply(&vpa("web", &web, "Recreate").with(bounds));
    let service = Service::on(&cluster, &[]);

    a_resize_is_seen(&cluster, &service);
    evictions_are_told_apart(&cluster, &service);
    a_refused_replacement_is_seen(&cluster, &service);
    usage_heartbeats_and_other_events_are_not_logged(&cluster, &service);
    no_text_of_a_container_is_kept_and_a_deletion_has_the_last_state(&cluster, &service);
    the_rights_of_the_last_release_are_enough(&cluster);
    the_quiet_watch_on_events_outlasts_a_compaction(&cluster);
}

/// The pods in `shop` that are not leaving.
fn pods(cluster: &ControlPlane) -> Vec<Value> {
    let all = cluster.api.get("/api/v1/namespaces/shop/pods")["items"].as_array().unwrap().clone();
    let staying = all.into_iter().filter(|pod| pod["metadata"]["deletionTimestamp"].is_null());
    staying.map(|pod| pod.with(json!({"apiVersion": "v1", "kind": "Pod"}))).collect()
}

fn told(service: &Service, r#type: &str, field: &str) -> Vec<String> {
    let items = service.items("/v1/namespaces/shop/vpas/web/timeline");
    each(&items.as_array().unwrap().iter().filter(|item| item["type"] == r#type).cloned().collect(), field)
}

fn evict(cluster: &ControlPlane, pod: &Value) {
    let eviction = object("policy/v1", "Eviction", "shop", pod["metadata"]["name"].as_str().unwrap());
    cluster.api.post(&format!("{}/eviction", cluster.path_of(pod)), &eviction).ok();
}

fn a_resize_is_seen(cluster: &ControlPlane, service: &Service) {
    let pod = &pods(cluster)[0];
    let runs_with = |cpu: &str| {
        let status = json!({"name": "main", "image": "app:1", "imageID": "", "ready": true, "restartCount": 0,
            "state": {"running": {}}, "resources": {"requests": amounts(cpu, "128Mi")}});
        cluster.patch(
            "kubelet",
            pod,
            "/status",
            &json!({"status": {"phase": "Running", "containerStatuses": [status]}}),
        )
    };
    runs_with("100m");
    cluster.patch("updater", pod, "/resize", &resources(json!({"requests": amounts("600m", "128Mi")})));
    runs_with("600m");
    let story = [
        "resized from cpu 100m, memory 128Mi to cpu 600m, memory 128Mi (field manager updater)",
        "given cpu 600m, memory 128Mi by its node",
    ];
    settles("the resize", story.map(String::from).to_vec(), || told(service, "PodResized", "/message"));
}

fn evictions_are_told_apart(cluster: &ControlPlane, service: &Service) {
    let [first, second] = pods(cluster).try_into().unwrap();
    evict(cluster, &first);
    cluster.apply(&eviction_event(&first));
    evict(cluster, &second);
    settles("who evicted", vec!["true".to_owned(), "false".to_owned()], || told(service, "PodEvicted", "/byVpa"));
    // No webhook is installed.
    eventually("the missed pods", || {
        let found = service.items("/v1/findings?reason=NotAdmitted");
        pods(cluster).first().filter(|_| found == json!([])).inspect(|pod| cluster.delete(pod));
        found.to_string().contains("may not be installed")
    });
}

/// The API server's own mutating policy plays the webhook.
fn a_refused_replacement_is_seen(cluster: &ControlPlane, service: &Service) {
    let admission = |kind: &str, spec: Value| json!({"apiVersion": "admissionregistration.k8s.io/v1beta1", "kind": kind, "metadata": {"name": "sizer"}, "spec": spec});
    let patch = "[JSONPatch{op: 'replace', path: '/spec/containers/0/resources/requests/memory', value: '800Mi'}]";
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]});
    let policy = json!({"matchConstraints": {"resourceRules": [rule]}, "reinvocationPolicy": "Never",
        "mutations": [{"patchType": "JSONPatch", "jsonPatch": {"expression": patch}}]});
    let full = json!({"hard": {"requests.memory": "1Gi"}, "used": {"requests.memory": "256Mi"}});
    cluster.apply_all(&[
        admission("MutatingAdmissionPolicy", policy),
        admission("MutatingAdmissionPolicyBinding", json!({"policyName": "sizer"})),
    ]);
    eventually("the policy", || {
        let tried = cluster.api.post("/api/v1/namespaces/shop/pods?dryRun=All", &pod("shop", "try", "try"));
        tried.text().contains("800Mi") && pods(cluster).len() == 2
    });
    cluster.apply(&quota(json!({"requests.memory": "1Gi"})).with(json!({"status": full})));
    let severity = || service.items("/v1/findings?reason=DoesNotFit")[0]["severity"].clone();
    settles("the warning", json!("warning"), severity);
    pods(cluster).iter().for_each(|pod| evict(cluster, pod));
    settles("the error", json!("error"), severity);
    says(&told(service, "TargetChanged", "/message").join("").into(), "exceeded quota team");
}

fn usage_heartbeats_and_other_events_are_not_logged(cluster: &ControlPlane, service: &Service) {
    let (start, node, quota) = (seq(service), node("one", "4", "8Gi"), quota(json!({})));
    let guard = budget("guard", json!({"maxUnavailable": 2}), json!({"disruptionsAllowed": 1}));
    cluster.apply_all(&[node.clone(), guard.clone()]);
    for step in 1..10 {
        let beat =
            json!({"type": "Ready", "status": "True", "lastHeartbeatTime": format!("2026-01-01T00:00:0{step}Z")});
        cluster.patch("kubelet", &node, "/status", &conditions(json!([beat])));
        cluster.patch(
            "controller",
            &quota,
            "/status",
            &json!({"status": {"used": {"requests.memory": format!("{step}Mi")}}}),
        );
        cluster.patch(
            "controller",
            &guard,
            "/status",
            &json!({"status": {"disruptionsAllowed": step, "currentHealthy": step}}),
        );
    }
    let event = |name: &str| eviction_event(&object("v1", "Pod", "shop", name).with(json!({"metadata": {"uid": "1"}})));
    cluster.apply(&event("other").with(json!({"reason": "Pulled"})));
    for last in [node, quota, guard, cluster.apply(&event("last"))] {
        let kind = last["kind"].as_str().unwrap();
        cluster.delete(&last);
        eventually(kind, || events(service, kind, start).iter().any(|event| event["type"] == "Deleted"));
        assert!(events(service, kind, start).len() <= 4, "{:#?}", events(service, kind, start));
    }
    assert_eq!(each(&events(service, "Event", start).into(), "/name"), ["last.1", "last.1"]);
}

fn no_text_of_a_container_is_kept_and_a_deletion_has_the_last_state(cluster: &ControlPlane, service: &Service) {
    let (start, pod) = (seq(service), pod("quiet", "leaky", "leaky"));
    let ended = json!({"terminated": {"reason": "OOMKilled", "exitCode": 137, "message": SECRET}});
    let status = json!({"name": "main", "image": "app:1", "imageID": "", "ready": false, "restartCount": 3,
        "state": {"waiting": {"reason": "CrashLoopBackOff", "message": SECRET}}, "lastState": ended});
    let unscheduled = json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": SECRET});
    cluster.apply(
        &pod.clone()
            .with(json!({"status": {"message": SECRET, "containerStatuses": [status], "conditions": [unscheduled]}})),
    );
    cluster.delete(&pod);
    let deletion =
        || events(service, "Pod", start).into_iter().find(|it| it["name"] == "leaky" && it["type"] == "Deleted");
    eventually("the deletion", || deletion().is_some());
    assert_eq!(
        deletion().unwrap()["object"]["status"]["containerStatuses"][0]["lastState"]["terminated"]["reason"],
        "OOMKilled"
    );
    let backup = zstd::decode_all(&service.fetch("/v1/backup").bytes[..]).unwrap();
    assert!(String::from_utf8_lossy(&backup).contains("leaky") && !String::from_utf8_lossy(&backup).contains(SECRET));
}

fn the_rights_of_the_last_release_are_enough(cluster: &ControlPlane) {
    let own = ["verticalpodautoscalers", "katalystverticalpodautoscalers", "customresourcedefinitions"];
    grant(cluster, "reader", &[&WORKLOADS[..], &own].concat());
    let installation = Installation::new(cluster.kubeconfig("reader"));
    let service = installation.start(&[]);
    ["Event", "PodDisruptionBudget", "LimitRange", "ResourceQuota", "Node"]
        .into_iter()
        .for_each(|kind| await_state(&service, kind, "Forbidden"));
    says(
        &service.get("/v1/findings")["unknown"].to_string().into(),
        "not checked for DoesNotFit: cannot see ResourceQuota",
    );
    let ran = cli(&["findings", "-n", "quiet", "--kubeconfig", &cluster.kubeconfig("reader")]);
    assert!(ran.code == 0 && !ran.err.contains("cannot see"), "{ran:?}");
}

fn the_quiet_watch_on_events_outlasts_a_compaction(cluster: &ControlPlane) {
    grant(cluster, "reader", &["*"]);
    let installation = Installation::new(cluster.kubeconfig("reader"));
    let service = installation.start(&["--watch-timeout=3s"]);
    let of_events =
        |field: &str| source(&service, "Event")[field].to_string().trim_matches('"').parse::<u64>().unwrap();
    let written = ["a", "b"].map(|name| cluster.apply(&node(name, "1", "1Gi"))["metadata"]["resourceVersion"].take());
    let revision = written[1].as_str().unwrap();
    eventually("the position to move on", || of_events("resourceVersion") >= revision.parse().unwrap());
    cluster.etcdctl(&["compact", revision]);
    let watches = || {
        cluster.requests_by("reader").iter().filter(|it| it["requestURI"].to_string().contains("/events?watch")).count()
    };
    let before = watches();
    eventually("more watches", || watches() >= before + 4);
    assert_eq!(of_events("relists"), 0);
    let uris = each(&cluster.requests_by("reader").into(), "/requestURI");
    assert!(uris.iter().filter(|uri| uri.contains("/events")).all(|uri| uri.contains("reason%3DEvictedByVPA")));
}
