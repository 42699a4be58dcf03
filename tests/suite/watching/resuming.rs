//! Restarts and lost connections, with and without a usable position.

use std::io::Write;

use serde_json::json;

use super::proxy::Proxy;
use super::*;
use crate::support::chance::noise;
use crate::support::eventually;
use crate::support::objects::{app, deployment, vpa};

#[test]
fn it_resumes_where_it_can_and_marks_a_gap_where_it_cannot() {
    let mut cluster = ControlPlane::start();
    grant(&cluster, "reader", &["*"]);
    let proxy = Proxy::to(cluster.port);
    let installation = Installation::new(cluster.kubeconfig_with("reader-token", proxy.port, "default"));
    after_a_kill_it_catches_up_without_listing(&cluster, &installation);
    dead_and_cut_connections_lose_nothing(&cluster, &installation, &proxy);
    a_comparison_does_not_skip_what_a_dead_watch_missed(&cluster, &installation, &proxy);
    a_comparison_does_not_skip_what_a_slow_watch_has_yet_to_bring(&cluster, &installation, &proxy);
    when_throttled_it_says_so_and_keeps_its_place(&cluster, &installation);
    it_serves_through_an_outage_and_relists_after_the_410(&mut cluster, &installation);
}

fn after_a_kill_it_catches_up_without_listing(cluster: &ControlPlane, installation: &Installation) {
    let (web, api) = (app("shop", "web"), app("shop", "api"));
    let first = vpa("first", &web[0], "Recreate");
    cluster.apply_all(&[&web[..], std::slice::from_ref(&first)].concat());
    let service = installation.start(&[]);
    assert_eq!(lookup(&service, "shop", "web-pod"), "first");
    drop(service);

    cluster.apply_all(&api);
    cluster.apply(&first.with(json!({"spec": {"targetRef": {"name": "api"}}})));
    let before = cluster.requests_by("reader").len();
    let service = installation.start(&[]);
    await_lookup(&service, "shop", "web-pod", "NoVpa");
    await_lookup(&service, "shop", "api-pod", "first");

    let lists = lists_by(cluster, "reader", before);
    assert!(
        !lists.is_empty() && lists.iter().all(|uri| uri.split('&').next().unwrap().ends_with("?limit=1")),
        "{lists:?}"
    );
    assert_seamless(&service, 0);
    service.stop();
}

/// A VPA that comes and goes, which no list can show.
fn flicker(cluster: &ControlPlane, name: &str) {
    cluster.delete(&cluster.apply(&vpa(name, &deployment("shop", "other"), "Off")));
}

fn dead_and_cut_connections_lose_nothing(cluster: &ControlPlane, installation: &Installation, proxy: &Proxy) {
    let service = installation.start(&["--watch-timeout=2s"]);
    let start = seq(&service);
    proxy.freeze_beyond(0);
    flicker(cluster, "frozen");
    eventually("the silence to be noticed", || source(&service, VPA)["error"].to_string().contains("no answer in"));
    let answer = service.get("/v1/namespaces/shop/pods/api-pod/vpa");
    assert_eq!((&answer["vpa"]["name"], &answer["asOf"]["synced"]), (&json!("first"), &json!(false)));

    proxy.cut();
    proxy.thaw();
    await_story(&service, VPA, start, &["Added frozen", "Deleted frozen"]);
    service.wait_until_synced();
    assert_seamless(&service, 0);
    // SIGTERM does not wait for a server that never answers.
    proxy.freeze_open();
    service.stop();
    proxy.cut();
}

fn a_comparison_does_not_skip_what_a_dead_watch_missed(
    cluster: &ControlPlane,
    installation: &Installation,
    proxy: &Proxy,
) {
    let service = installation.start(&["--reconcile-every=3s", "--watch-timeout=3s"]);
    let start = seq(&service);
    proxy.freeze_open();
    flicker(cluster, "brief");
    await_story(&service, VPA, start, &["Added brief", "Deleted brief"]);
    drop(service);
    proxy.cut();
}

/// Lists get through, but every watch stalls inside one large event.
fn a_comparison_does_not_skip_what_a_slow_watch_has_yet_to_bring(
    cluster: &ControlPlane,
    installation: &Installation,
    proxy: &Proxy,
) {
    let service = installation.start(&["--reconcile-every=2s", "--watch-timeout=3s"]);
    let start = seq(&service);
    proxy.freeze_beyond(100_000);
    let noise = noise(&mut fastrand::Rng::with_seed(1), 200_000);
    let large =
        vpa("large", &deployment("shop", "other"), "Off").with(json!({"metadata": {"annotations": {"noise": noise}}}));
    cluster.delete(&cluster.apply(&large));
    let before = cluster.requests_by("reader").len();
    let is_comparison = |uri: &&String| uri.contains("verticalpodautoscalers?limit=500");
    eventually("two comparisons", || lists_by(cluster, "reader", before).iter().filter(is_comparison).count() >= 2);
    proxy.cut();
    proxy.thaw();
    await_story(&service, VPA, start, &["Added large", "Deleted large"]);
}

/// A priority level without shares admits one request at a time, and an unfinished upload is that one.
fn when_throttled_it_says_so_and_keeps_its_place(cluster: &ControlPlane, installation: &Installation) {
    let flow = |kind: &str, spec: Value| json!({"apiVersion": "flowcontrol.apiserver.k8s.io/v1", "kind": kind, "metadata": {"name": "jail"}, "spec": spec});
    let limited =
        json!({"nominalConcurrencyShares": 0, "borrowingLimitPercent": 0, "limitResponse": {"type": "Reject"}});
    let schema = flow(
        "FlowSchema",
        json!({"priorityLevelConfiguration": {"name": "jail"}, "matchingPrecedence": 100,
        "rules": [{"subjects": [{"kind": "User", "user": {"name": "reader"}}],
            "resourceRules": [{"verbs": ["*"], "apiGroups": ["*"], "resources": ["*"], "namespaces": ["*"], "clusterScope": true}]}]}),
    );
    let level = flow("PriorityLevelConfiguration", json!({"type": "Limited", "limited": limited}));
    cluster.apply_all(&[level, schema.clone()]);
    let mut uploads = Vec::new();
    eventually("a 429", || {
        let (body, mut upload) = std::io::pipe().unwrap();
        upload.write_all(&[b' '; 1024]).unwrap();
        uploads.push(upload);
        let url = format!("{}/apis/authorization.k8s.io/v1/selfsubjectrulesreviews", cluster.api.url);
        let request =
            cluster.api.agent.post(url).header("authorization", "Bearer reader-token").content_type("application/json");
        std::thread::spawn(move || request.send(ureq::SendBody::from_owned_reader(body)).is_ok());
        cluster.api.with_token("reader-token").fetch("/api/v1/pods").status == 429
    });

    let service = installation.launch(&[]);
    let start = seq(&service);
    flicker(cluster, "throttled");
    settles("the 429 to show", json!("the API server asks us to wait"), || source(&service, VPA)["error"].clone());
    assert_eq!(service.get("/v1/status")["synced"], false);
    cluster.delete(&schema);
    drop(uploads);
    await_story(&service, VPA, start, &["Added throttled", "Deleted throttled"]);
    service.wait_until_synced();
    assert_eq!(source(&service, VPA)["relists"], 0);
}

fn it_serves_through_an_outage_and_relists_after_the_410(cluster: &mut ControlPlane, installation: &Installation) {
    let [web, _, web_pod] = app("shop", "web");
    let [edited, gone, reborn, same] = ["edited", "gone", "reborn", "same"].map(|name| vpa(name, &web, "Off"));
    cluster.apply_all(&[edited.clone(), gone.clone(), same]);
    let first_life = cluster.apply(&reborn);
    let service = installation.start(&[]);
    eventually("the new VPAs", || service.fetch("/v1/namespaces/shop/vpas/reborn").status == 200);
    let start = seq(&service);
    service.stop();

    let lost_from = jiff::Timestamp::now();
    cluster.apply(&edited.with(json!({"spec": {"updatePolicy": {"updateMode": "Initial"}}})));
    [&gone, &reborn, &web_pod].into_iter().for_each(|object| cluster.delete(object));
    let second_life = cluster.apply(&reborn);
    cluster.kill_apiserver();

    let (service, newcomer) = (installation.launch(&[]), Installation::new(cluster.kubeconfig("admin")));
    await_state(&service, VPA, "Failing");
    let answer = service.get("/v1/namespaces/shop/pods/api-pod/vpa");
    assert_eq!((&answer["vpa"]["name"], &answer["asOf"]["synced"]), (&json!("first"), &json!(false)));
    assert!(answer["asOf"]["time"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap() <= lost_from);
    assert_eq!(service.fetch("/readyz").status, 200);
    let empty = newcomer.launch(&[]);
    await_state(&empty, VPA, "Failing");
    assert!(source(&empty, VPA)["error"].as_str().unwrap().starts_with("cannot reach https://127.0.0.1:"));
    assert_eq!(["/livez", "/readyz", "/v1/vpas"].map(|path| empty.fetch(path).status), [200, 503, 503]);
    empty.stop();

    cluster.start_apiserver();
    let inferred = [
        "Gap WatchExpired",
        "Modified edited, inferred",
        "Deleted reborn, inferred",
        "Added reborn, inferred",
        "Deleted gone, inferred",
    ];
    await_story(&service, VPA, start, &inferred);
    await_story(&service, "Pod", start, &["Gap WatchExpired", "Deleted web-pod, inferred"]);
    service.wait_until_synced();
    let logged = events(&service, VPA, start);
    assert!(logged[0]["gap"]["since"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap() <= lost_from);
    assert_eq!([&logged[2]["uid"], &logged[3]["uid"]], [&first_life, &second_life].map(|it| &it["metadata"]["uid"]));
    assert_eq!(each(&service.items("/v1/vpas"), "/name"), ["edited", "first", "reborn", "same"]);
    assert_eq!(source(&service, VPA)["relists"], 1);
    assert_eq!(story(&service, "Source", start), [""; 0], "the denials of a starting server were believed");
}
