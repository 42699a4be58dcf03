//! What the log says of the times in which nobody watched, and of scopes that come and go.

use jiff::Timestamp;
use rustix::process::Signal;

use super::proxy::Proxy;
use super::*;
use crate::support::chance::noise;
use crate::support::objects::{app, deployment, object, vpa};
use crate::support::{cli, crds, eventually};

#[test]
fn the_log_claims_only_what_was_seen() {
    let mut cluster = ControlPlane::start();
    cluster.apply_all(&app("shop", "web"));
    cluster.apply(&vpa("web", &deployment("shop", "web"), "Recreate"));
    let installation = Installation::new(cluster.kubeconfig("admin"));
    an_initial_event_answers_as_of_the_end_of_its_sync(&installation);
    what_happened_during_a_stop_is_marked(&cluster, &installation);
    what_happened_during_a_suspension_is_marked(&cluster, &installation);
    a_kind_with_a_dot_is_never_watched(&cluster, &installation);
    a_finding_stays_open_while_its_target_is_out_of_sight(&cluster);
    a_follower_is_refused_after_a_rollback(&cluster, &installation);
    an_outage_is_not_synced(&mut cluster, &installation);
}

#[test]
fn a_scope_that_is_reverted_replays_nothing() {
    let cluster = ControlPlane::start();
    revert_the_scope_between_starts(&cluster, &Installation::new(cluster.kubeconfig("admin")));
    revert_the_scope_while_running(&cluster);
}

fn is_synced_at(service: &Service, at: Timestamp) -> bool {
    service.get(&format!("/v1/vpas?at={at}"))["asOf"]["synced"] == true
}

/// A time at which the service says that it was watching.
fn watched_time(service: &Service) -> Timestamp {
    let mut time = Timestamp::now();
    eventually("a watched time", || {
        time = Timestamp::now();
        is_synced_at(service, time)
    });
    time
}

fn edit(cluster: &ControlPlane, name: &str, label: &str) -> String {
    let web = vpa(name, &deployment("shop", "web"), "Off").with(json!({"metadata": {"labels": {"edit": label}}}));
    cluster.apply(&web)["metadata"]["resourceVersion"].as_str().unwrap().to_owned()
}

#[track_caller]
fn await_version(service: &Service, name: &str, version: &str) -> Value {
    let mut logged = None;
    eventually("the edit", || {
        logged = events(service, VPA, 0).into_iter().rfind(|event| event["name"] == name);
        logged.as_ref().is_some_and(|event| event["resourceVersion"] == version)
    });
    logged.unwrap()
}

fn an_initial_event_answers_as_of_the_end_of_its_sync(installation: &Installation) {
    let service = installation.start(&[]);
    let initial = service.items("/v1/events?namespace=shop");
    assert_eq!(each(&initial, "/initial"), ["true"; 4]);
    for seq in each(&initial, "/seq") {
        let answer = service.get(&format!("/v1/namespaces/shop/vpas/web/pods?at={seq}"));
        assert_eq!(
            (each(&answer["items"], "/name"), &answer["asOf"]["synced"]),
            (vec!["web-pod".into()], &json!(true))
        );
    }
    service.stop();
}

fn what_happened_during_a_stop_is_marked(cluster: &ControlPlane, installation: &Installation) {
    let service = installation.start(&[]);
    let before = watched_time(&service);
    service.stop();
    let missed = edit(cluster, "web", "missed");
    let stopped = Timestamp::now();
    let data = installation.data.path().to_str().unwrap();
    let stored = |at: Timestamp| cli(&["vpas", "-A", "-o", "json", "--data-dir", data, "--at", &at.to_string()]).json();
    assert_eq!([before, stopped].map(|at| stored(at)["asOf"]["synced"] == true), [true, false]);

    let service = installation.start(&[]);
    let event = await_version(&service, "web", &missed);
    let [made, logged] =
        ["objectTime", "time"].map(|field| event[field].as_str().unwrap().parse::<Timestamp>().unwrap());
    assert!(event["caughtUp"] == true && made <= stopped && stopped < logged, "{event}");
    assert!(made.as_second() >= before.as_second(), "{event}");
    let after = watched_time(&service);
    assert_eq!([before, stopped, after].map(|at| is_synced_at(&service, at)), [true, false, true]);
    assert_eq!(await_version(&service, "web", &edit(cluster, "web", "seen"))["caughtUp"], Value::Null);
    service.stop();
}

fn what_happened_during_a_suspension_is_marked(cluster: &ControlPlane, installation: &Installation) {
    let service = installation.start(&[]);
    service.process.signal(Signal::STOP);
    let (suspended, made) = (Timestamp::now(), ["first", "second"].map(|label| edit(cluster, "web", label)));
    eventually("it to count as a stall", || Timestamp::now().duration_since(suspended).as_secs() > 10);
    service.process.signal(Signal::CONT);
    let last = await_version(&service, "web", &made[1]);
    watched_time(&service);
    let first = service.get(&format!("/v1/vpas?at={}", last["seq"].as_u64().unwrap() - 1));
    assert_eq!((&last["caughtUp"], &first["asOf"]["synced"]), (&json!(true), &json!(false)));
    service.stop();
}

#[track_caller]
fn assert_logged_once(service: &Service, name: &str, made: &[String]) {
    let logged = Value::from_iter(events(service, VPA, 0).into_iter().filter(|event| event["name"] == name));
    assert_eq!(each(&logged, "/resourceVersion"), made);
}

fn revert_the_scope_between_starts(cluster: &ControlPlane, installation: &Installation) {
    let mut made = Vec::new();
    for flags in [&[][..], &["--namespace=shop"], &[], &["--namespace=shop"]] {
        let service = installation.start(flags);
        made.extend((0..2).map(|step| edit(cluster, "restarted", &format!("{}-{step}", flags.len()))));
        await_version(&service, "restarted", made.last().unwrap());
        assert_logged_once(&service, "restarted", &made);
        service.stop();
    }
    assert_eq!(cli(&["verify", "--data-dir", installation.data.path().to_str().unwrap()]).code, 0);
}

fn revert_the_scope_while_running(cluster: &ControlPlane) {
    let (service, mut made) = (Service::on(cluster, &["--configmap=ops/vpa-index"]), Vec::new());
    for (round, scope) in ["", "shop", "", "shop"].into_iter().enumerate() {
        let settings = json!({"data": {"settings": format!("namespaces: [{scope}]\n")}});
        cluster.apply(&object("v1", "ConfigMap", "ops", "vpa-index").with(settings));
        eventually("the scope", || source(&service, VPA)["namespace"] == scope);
        service.wait_until_synced();
        made.extend((0..2).map(|step| edit(cluster, "live", &format!("{round}-{step}"))));
        await_version(&service, "live", made.last().unwrap());
        assert_logged_once(&service, "live", &made);
    }
}

fn a_kind_with_a_dot_is_never_watched(cluster: &ControlPlane, installation: &Installation) {
    let service = installation.start(&[]);
    let start = seq(&service);
    cluster.apply(&vpa("dotted", &object("argoproj.io/v1alpha1", "Rollout.argoproj.io", "dots", "canary"), "Off"));
    // Findings are logged only once the sources have been planned for what was stored.
    eventually("its finding", || events(&service, "Finding", start).iter().any(|event| event["namespace"] == "dots"));
    service.wait_until_synced();
    assert_eq!(story(&service, "Source", start), [""; 0]);
    service.stop();
}

fn a_finding_stays_open_while_its_target_is_out_of_sight(cluster: &ControlPlane) {
    cluster.apply(&vpa("orphan", &deployment("sight", "gone"), "Off"));
    let installation = Installation::new(cluster.kubeconfig("team-a"));
    let mut logged = Vec::new();
    for resources in [&["*"][..], &["verticalpodautoscalers", "pods"], &["*"]] {
        grant(cluster, "team-a", resources);
        let service = installation.start(&[]);
        let found = service.get("/v1/findings?namespace=sight");
        assert_eq!(found["items"] == json!([]), resources.len() > 1, "{found}");
        logged.push(each(&service.items("/v1/events?kind=Finding&namespace=sight"), "/type"));
        service.stop();
    }
    assert_eq!(logged, [["Added"]; 3]);
}

fn a_follower_is_refused_after_a_rollback(cluster: &ControlPlane, installation: &Installation) {
    let copy = |from: &Installation| {
        let (copy, mut cp) = (Installation::new(from.kubeconfig.clone()), std::process::Command::new("cp"));
        assert!(cp.arg("-RT").args([from.data.path(), copy.data.path()]).status().unwrap().success());
        copy
    };
    let kept = cli(&["vpas", "-A", "-o", "json", "--data-dir", installation.data.path().to_str().unwrap()]).json()["asOf"]["seq"].take();
    let (earlier, service) = (copy(installation), installation.start(&[]));
    let seen = await_version(&service, "web", &edit(cluster, "web", "followed"));
    service.stop();
    let status = |service: &Service, id: &Value, query: &str| {
        let path = format!("/v1/events?follow=true&until=2000-01-01T00:00:00Z{query}");
        service.send("GET", &path, &[("last-event-id", &id.to_string())], &[]).status
    };
    let proof = format!("&afterTime={}", seen["time"].as_str().unwrap());
    let service = installation.start(&[]);
    assert_eq!(["", &proof].map(|query| status(&service, &seen["seq"], query)), [200, 200]);
    service.stop();

    let service = earlier.start(&[]);
    await_version(&service, "web", &edit(cluster, "web", "after-the-rollback"));
    assert_eq!(["", &proof].map(|query| status(&service, &seen["seq"], query)), [410, 410]);
    assert_eq!(status(&service, &kept, ""), 200);
}

fn an_outage_is_not_synced(cluster: &mut ControlPlane, installation: &Installation) {
    let service = installation.start(&[]);
    let before = watched_time(&service);
    // The gaps begin at the last contact, which a whole watch of each source moves beyond that time.
    service.stop();
    let service = installation.start(&["--watch-timeout=3s"]);
    eventually("each source's second watch", || {
        let metrics = service.fetch("/metrics").text();
        !metrics.lines().any(|line| line.starts_with("vpa_index_resumes_total") && line.ends_with(" 1"))
    });
    cluster.kill_apiserver();
    await_state(&service, VPA, "Failing");
    let during = Timestamp::now();
    assert!(!is_synced_at(&service, during));
    cluster.start_apiserver();
    service.wait_until_synced();
    let after = watched_time(&service);
    assert_eq!([before, during, after].map(|at| is_synced_at(&service, at)), [true, false, true]);
}

/// Without the right to CRDs, only the doubt stands between one "not served" and the deletion of
/// every VPA. It shows as a request for `/readyz`.
#[test]
fn a_kill_during_a_relist_keeps_the_doubt_in_a_denial() {
    let cluster = &ControlPlane::start();
    cluster.apply(&vpa("web", &deployment("shop", "web"), "Off"));
    grant(cluster, "reader", &["verticalpodautoscalers"]);
    let proxy = Proxy::to(cluster.port);
    let installation = Installation::new(cluster.kubeconfig_with("reader-token", proxy.port, "default"));
    installation.start(&[]).stop();
    // A second page, too large to get through, which the first keeps the relist waiting for.
    let mut random = fastrand::Rng::with_seed(1);
    for index in 0..510 {
        let noise = noise(&mut random, if index < 500 { 0 } else { 100_000 });
        let vpa = vpa(&format!("z-{index:03}"), &deployment("shop", "none"), "Off");
        let path = "/apis/autoscaling.k8s.io/v1/namespaces/shop/verticalpodautoscalers";
        cluster.api.post(path, &vpa.with(json!({"metadata": {"annotations": {"noise": noise}}}))).ok();
    }
    installation.start(&["--namespace=dots"]).stop();
    proxy.freeze_beyond(300_000);
    let service = installation.launch(&[]);
    eventually("a part of the relist", || service.fetch("/v1/events?name=z-000").text().contains("\"inferred\":true"));
    assert_eq!(source(&service, VPA)["state"], "Listing");
    drop(service);
    proxy.cut();
    proxy.thaw();

    let crd = cluster.path_of(&crds::vpa());
    let mut unserved = cluster.api.get(&crd);
    unserved["spec"]["versions"]
        .as_array_mut()
        .unwrap()
        .iter_mut()
        .for_each(|version| version["served"] = json!(false));
    cluster.patch("admin", &crds::vpa(), "", &json!({"spec": unserved["spec"]}));
    eventually("the kind to go", || cluster.api.fetch("/apis/autoscaling.k8s.io/v1").status == 404);
    let before = cluster.requests_by("reader").len();
    await_state(&installation.launch(&[]), VPA, "NotServed");
    assert!(cluster.requests_by("reader")[before..].iter().any(|request| request["requestURI"] == "/readyz"));
}
