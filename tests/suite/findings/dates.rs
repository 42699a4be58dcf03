//! Findings in a live cluster: when they open and close, and what is out of sight.

use serde_json::{Value, json};

use super::says;
use crate::support::objects::{Edit, app, deployment, object, pod, vpa, workload};
use crate::support::{ControlPlane, Service, crds, each, settles};

#[track_caller]
fn await_reasons(service: &Service, namespace: &str, reasons: &[&str]) -> Value {
    let mut answer = Value::Null;
    settles("the findings", reasons.iter().map(ToString::to_string).collect(), || {
        answer = service.get(&format!("/v1/findings?namespace={namespace}"));
        each(&answer["items"], "/reason")
    });
    answer
}

#[track_caller]
fn await_log(service: &Service, namespace: &str, types: &[&str]) {
    settles("the log of findings", types.iter().map(ToString::to_string).collect(), || {
        each(&service.items(&format!("/v1/events?kind=Finding&namespace={namespace}")), "/type")
    });
}

#[test]
fn findings_follow_a_cluster() {
    let cluster = ControlPlane::bare(&[]);
    cluster.install(&[crds::lenient_vpa()]);
    since_survives_a_kill_and_the_past_keeps_it(&cluster);
    let service = Service::on(&cluster, &[]);
    a_crd_that_gains_scale_kills_a_vpa_that_nobody_edited(&cluster, &service);
    an_undecodable_vpa_is_reported_and_is_no_rival(&cluster, &service);
    drop(service);
    what_may_not_be_read_raises_nothing(&cluster);
}

fn since_survives_a_kill_and_the_past_keeps_it(cluster: &ControlPlane) {
    let (web, data) = (deployment("dated", "web"), tempfile::tempdir().unwrap());
    cluster.apply_all(&[web.clone(), vpa("sizer", &web, "Auto")]);
    let start = || Service::on(cluster, &["--data-dir", data.path().to_str().unwrap()]);
    let service = start();
    let healthy = await_reasons(&service, "dated", &[]);
    cluster.delete(&web);
    let broken = await_reasons(&service, "dated", &["TargetMissing"]);
    await_log(&service, "dated", &["Added"]);
    drop(service);

    cluster.apply(&deployment("dated", "unrelated"));
    let service = start();
    assert_eq!(service.items("/v1/findings?namespace=dated"), broken["items"]);
    cluster.apply(&web);
    await_log(&service, "dated", &["Added", "Deleted"]);
    cluster.delete(&web);
    let again = await_reasons(&service, "dated", &["TargetMissing"]);
    let since = |answer: &Value| answer["items"][0]["since"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
    assert!(since(&again) > since(&broken));

    let at = |moment: &str| service.items(&format!("/v1/findings?namespace=dated&at={moment}"));
    assert_eq!(at(&healthy["asOf"]["seq"].to_string()), json!([]));
    assert_eq!(at(&broken["asOf"]["seq"].to_string()), broken["items"]);
    assert_eq!(at(&since(&broken).to_string()), broken["items"]);
}

fn a_crd_that_gains_scale_kills_a_vpa_that_nobody_edited(cluster: &ControlPlane, service: &Service) {
    let crd = |subresources: &Value| crds::custom("example.com", "Database", &["v1"], subresources);
    cluster.install(&[crd(&json!({"status": {}}))]);
    let database = object("example.com/v1", "Database", "data", "main")
        .with(json!({"spec": {"replicas": 1}, "status": {"selector": "app=db"}}));
    let set = workload("StatefulSet", "data", "db", "db").owned_by(&cluster.apply(&database));
    let sizer = vpa("sizer", &set, "Auto");
    cluster.apply_all(&[pod("data", "db-0", "db").owned_by(&set), set, sizer.clone()]);
    settles("the match", json!("sizer"), || {
        service.fetch("/v1/namespaces/data/pods/db-0/vpa").json()["vpa"]["name"].clone()
    });
    await_reasons(service, "data", &[]);

    cluster.install(&[crd(&crds::scale())]);
    let found = await_reasons(service, "data", &["TargetNotTopmost"]);
    cluster.patch("sre", &sizer, "", &found["items"][0]["patch"]);
    await_reasons(service, "data", &[]);
    assert_eq!(service.get("/v1/namespaces/data/pods/db-0/vpa")["vpa"]["name"], "sizer");
}

fn an_undecodable_vpa_is_reported_and_is_no_rival(cluster: &ControlPlane, service: &Service) {
    let web = deployment("odd", "web");
    let mode = |mode: Value| vpa("a-odd", &web, "").with(json!({"spec": {"updatePolicy": {"updateMode": mode}}}));
    cluster.apply_all(&[web.clone(), mode(json!(7)), vpa("sound", &web, "Auto")]);
    settles("both VPAs", 200, || service.fetch("/v1/namespaces/odd/vpas/sound").status);
    says(&await_reasons(service, "odd", &["Undecodable"])["items"][0]["message"], "spec.updatePolicy.updateMode");
    cluster.apply(&mode(json!("Off")));
    await_reasons(service, "odd", &["SharedTarget"]);
}

fn what_may_not_be_read_raises_nothing(cluster: &ControlPlane) {
    let web = app("hidden", "web");
    cluster.apply_all(&web);
    cluster.apply_all(&[vpa("orphan", &deployment("hidden", "gone"), "Auto"), vpa("low", &web[1], "Auto")]);
    for command in [
        "create role some -n hidden --verb=get,list,watch --resource=verticalpodautoscalers,replicasets,pods",
        "create rolebinding some -n hidden --role=some --user=reader",
    ] {
        assert_eq!(cluster.kubectl(&command.split(' ').collect::<Vec<_>>()).code, 0);
    }
    let service = Service::start(&["--kubeconfig", &cluster.kubeconfig("reader"), "--namespace", "hidden,data"]);
    let answer = service.get("/v1/findings");
    assert_eq!(answer["items"], json!([]));
    let unknown = each(&answer["unknown"], "");
    for hidden in ["Deployment.apps in hidden", "VerticalPodAutoscaler.autoscaling.k8s.io in data"] {
        assert!(unknown.contains(&format!("cannot see {hidden}: reading it is forbidden")), "{unknown:?}");
    }
}
