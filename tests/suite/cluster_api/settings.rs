//! The `settings` key of `--configmap`: good, bad and deleted, while queries go on.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};

use super::*;
use crate::support::objects::{app, object, vpa};
use crate::support::{SetOnDrop, eventually};
use crate::watching::{Installation, WORKLOADS, await_lookup, await_story, events, grant, lookup, seq, story};

const FLAGS: [&str; 3] = ["--configmap=ops/vpa-index", "--nodes=1:7:MachineDeployment/fleet/spare", "--max-disk=1GiB"];
const BY_FLAGS: [&str; 3] = ["lab 1-5", "spare 1-7", "workers 1-5"];
const GOOD: &str = "nodeGroups:\n- {name: MachineDeployment/fleet/workers, minSize: 2, maxSize: 20}\n";
const BY_GOOD: [&str; 3] = ["lab 1-5", "spare NoBounds", "workers 2-20"];

fn config_map() -> Value {
    object("v1", "ConfigMap", "ops", "vpa-index")
}

fn set(cluster: &ControlPlane, settings: &str) {
    cluster.try_apply("operator", "", &config_map().with(json!({"data": {"settings": settings}}))).ok();
}

fn config(service: &Service) -> Value {
    service.get("/v1/status")["config"].take()
}

#[track_caller]
fn await_error(service: &Service, part: &str) {
    let shortened = |error: &str| if error.contains(part) { part } else { error }.to_owned();
    settles("config.error", Some(part.to_owned()), || config(service)["error"].as_str().map(shortened));
    assert!(service.fetch("/metrics").text().contains("\nvpa_index_config_error 1\n"));
}

#[track_caller]
fn await_no_error(service: &Service) {
    settles("config.error", Value::Null, || config(service)["error"].take());
    assert!(service.fetch("/metrics").text().contains("\nvpa_index_config_error 0\n"));
}

/// Runs `edits` while asking what no setting in them changes, and must never fail or blink.
fn under_load(service: &Service, edits: impl FnOnce()) {
    let (is_done, http) = (AtomicBool::new(false), (**service).clone());
    std::thread::scope(|scope| {
        let load = scope.spawn(|| {
            let mut rounds = 0;
            while !is_done.load(Ordering::Relaxed) {
                assert_eq!(http.get("/v1/namespaces/shop/pods/web-pod/vpa")["vpa"]["name"], "web");
                assert!(by_name(&http.get("/v1/node-groups")).contains_key("workers"));
                assert_eq!(http.fetch("/readyz").status, 200);
                rounds += 1;
            }
            rounds
        });
        let finish = SetOnDrop(&is_done);
        edits();
        drop(finish);
        assert!(load.join().unwrap() > 0);
    });
}

/// The watches that start during `edit`, as `resource in namespace`. Even a resumed one begins with a list.
fn reopened(cluster: &ControlPlane, service: &Service, edit: impl FnOnce()) -> Vec<String> {
    let before = cluster.requests_by("indexer").len();
    edit();
    service.wait_until_synced();
    let requests = cluster.requests_by("indexer").split_off(before);
    let lists = Value::from_iter(requests.into_iter().filter(|request| request["verb"] == "list"));
    let places = each(&lists, "/objectRef/resource").into_iter().zip(each(&lists, "/objectRef/namespace"));
    Vec::from_iter(BTreeSet::from_iter(places.map(|(resource, namespace)| format!("{resource} in {namespace}"))))
}

#[test]
fn settings_apply_live_and_only_when_they_are_good() {
    let cluster = ControlPlane::start();
    cluster.install(&crds::cluster_api(GROUP, &["v1beta2"]));
    for namespace in ["shop", "bank"] {
        let web = app(namespace, "web");
        cluster.apply_all(&[&web[..], &[vpa("web", &web[0], "Recreate")]].concat());
    }
    cluster.apply_all(&[group("workers"), pool("MachineDeployment", "spare"), group("lab").of("lab", "staging")]);
    cluster.apply(&object("v1", "ConfigMap", "ops", "other").with(json!({"data": {"settings": GOOD}})));
    let installation = Installation::new(cluster.kubeconfig("indexer"));
    // No watch is to end by itself, as some do in a first run when their CRDs come in.
    installation.start(&FLAGS).stop();
    let first = installation.start(&[&FLAGS[..], &["--watch-timeout=1h"]].concat());
    let service = &first;
    assert_eq!(verdicts(&service.get(ALL)), BY_FLAGS);

    under_load(service, || {
        let edits = || {
            each_field_overrides_its_flag(&cluster, service);
            a_bad_edit_changes_nothing(&cluster, service);
            each_applied_change_is_in_the_log(&cluster, service);
        };
        assert_eq!(reopened(&cluster, service, edits), [""; 0]);
        only_watches_whose_scope_changes_start_anew(&cluster, service);
    });
    the_manuals_example_applies(&cluster, service);
    let service = the_last_good_settings_outlast_a_restart(&cluster, &installation, first);
    under_load(&service, || {
        cluster.delete(&config_map());
        await_verdicts(&service, &BY_FLAGS);
        await_no_error(&service);
        await_lookup(&service, "bank", "web-pod", "web");
    });
    service.stop();
    another_config_map_takes_over_without_the_flags_between(&cluster, &installation);
    the_first_start_waits_for_its_scope_unless_it_may_not_read_it(&cluster);
}

fn each_field_overrides_its_flag(cluster: &ControlPlane, service: &Service) {
    set(cluster, GOOD);
    await_verdicts(service, &BY_GOOD);
    set(cluster, "{}");
    await_verdicts(service, &BY_FLAGS);
    set(cluster, r#"{"nodeGroups": []}"#);
    await_verdicts(service, &["lab 1-5", "spare NoBounds", "workers 1-5"]);

    let groups = json!([{"Name": WORKERS, "MAXSIZE": 9, "SupportScaleToZero": true, "colour": "red"},
        {"name": "MachineDeployment/fleet/spare", "minSize": 0, "maxSize": 3}]);
    set(cluster, &json!({"NodeGroups": groups, "nodeGroupAutoDiscovery": "clusterapi:clusterName=none"}).to_string());
    await_verdicts(service, &["lab FilteredOut", "spare 0-3", "workers 0-9"]);
    let warned = json!(["nodeGroups[].colour is unknown, and ignored"]);
    settles("the warning", warned, || config(service)["warnings"].take());

    let bystander = vpa("bystander", &app("shop", "web")[0], "Off");
    let is_allowed = || service.post("/v1/overlaps/check", &bystander).ok()["allowed"] == true;
    let cap = || service.get("/v1/status")["store"]["maxDiskBytes"].take();
    assert_eq!((is_allowed(), cap()), (true, json!(1 << 30)));
    set(cluster, "overlapPolicy: any\nretention: {maxDisk: 512MiB, pods: 1s}");
    await_verdicts(service, &BY_FLAGS);
    assert_eq!((is_allowed(), cap()), (false, json!(1 << 29)));
    eventually("the pods' history to be pruned", || {
        service.get("/v1/status")["retention"]["pods"]["seq"].as_u64() > Some(1)
    });
}

fn a_bad_edit_changes_nothing(cluster: &ControlPlane, service: &Service) {
    set(cluster, GOOD);
    await_verdicts(service, &BY_GOOD);
    let start = seq(service);
    let beside_a_good_one = |entry: &str| format!("nodeGroups: [{{name: {WORKERS}, minSize: 3, maxSize: 4}}, {entry}]");
    let rows: [(&str, &str); 17] = [
        (&beside_a_good_one("{name: a, minSize: -1, maxSize: 2}"), "nodeGroups[1]: the minimum size -1 is negative"),
        (&beside_a_good_one("{name: a, minSize: 5, maxSize: 2}"), "nodeGroups[1]: the maximum size 2 is below"),
        (&beside_a_good_one("{name: '', minSize: 1, maxSize: 2}"), "nodeGroups[1]: the name is empty"),
        (&beside_a_good_one("{name: a, maxSize: 2}"), "nodeGroups[1]: minSize is missing"),
        (&beside_a_good_one("{name: a, minSize: 1}"), "nodeGroups[1]: missing field `maxSize`"),
        (&beside_a_good_one("{name: a, minSize: '1', maxSize: 2}"), "nodeGroups[1].minSize: invalid type: string"),
        (&beside_a_good_one("'1:2:a'"), "expected a map with name, minSize and maxSize"),
        (&beside_a_good_one(&format!("{{name: {WORKERS}, minSize: 1, maxSize: 2}}")), "is there twice"),
        ("nodeGroups: []\nnodeGroupAutoDiscovery: ['asg:tag=x']", r#"nodeGroupAutoDiscovery[0]: the provider "asg""#),
        ("namespaces: [shop, Not_Valid]", r#"namespaces[1]: "Not_Valid" is not a namespace name"#),
        ("overlapPolicy: all", "overlapPolicy: unknown variant `all`"),
        ("retention: {pods: soon}", r#"retention.pods: "soon" is not a duration"#),
        ("retention: {maxDisk: 1MiB}", "retention.maxDisk: \"1MiB\" is below the minimum"),
        (r#"{"nodeGroups": ["#, "line 1"),
        ("just words", "expected a map"),
        ("namespaces: []\n---\nnamespaces: []", "more than one document"),
        ("", "it is empty"),
    ];
    for (settings, cause) in rows {
        set(cluster, settings);
        await_error(service, cause);
        assert_eq!(verdicts(&service.get(ALL)), BY_GOOD, "{settings}");
    }
    cluster.try_apply("operator", "", &config_map().with(json!({"data": {"setings": GOOD}}))).ok();
    await_error(service, "ConfigMap ops/vpa-index has no key `settings`");
    assert_eq!(service.process.log().matches("keeping the last good settings").count(), rows.len() + 1);

    set(cluster, &format!("# Back as it was.\n{GOOD}"));
    await_no_error(service);
    assert_eq!(story(service, "Settings", start), [""; 0]);
}

fn each_applied_change_is_in_the_log(cluster: &ControlPlane, service: &Service) {
    let start = seq(service);
    set(cluster, &GOOD.replace("20", "30"));
    await_story(service, "Settings", start, &["Modified overrides"]);
    let change = json!({"path": "/nodeGroups/0/maxSize", "from": 20, "to": 30, "item": WORKERS});
    assert_eq!(events(service, "Settings", start)[0]["changes"], json!([change]));
    assert_eq!(events(service, "ConfigMap", start)[0]["manager"], "operator");

    cluster.delete(&config_map());
    await_story(service, "Settings", start, &["Modified overrides", "Deleted overrides"]);
    await_verdicts(service, &BY_FLAGS);
}

fn only_watches_whose_scope_changes_start_anew(cluster: &ControlPlane, service: &Service) {
    let start = seq(service);
    let discovery = "nodeGroupAutoDiscovery: ['clusterapi:namespace=fleet']";
    let narrowed = reopened(cluster, service, || {
        set(cluster, discovery);
        await_verdicts(service, &BY_FLAGS[1..]);
    });
    assert_eq!(
        narrowed,
        ["machinedeployments", "machinepools", "machines", "machinesets"].map(|it| format!("{it} in fleet"))
    );

    let in_namespace = |namespace: &str| {
        let resources = WORKLOADS.iter().chain(&crate::watching::EFFECTS).chain(&["verticalpodautoscalers"]);
        Vec::from_iter(BTreeSet::from_iter(resources.map(|resource| format!("{resource} in {namespace}"))))
    };
    let confine = |namespaces: &str, in_bank: &str| {
        reopened(cluster, service, || {
            set(cluster, &format!("{discovery}\nnamespaces: [{namespaces}]"));
            await_lookup(service, "bank", "web-pod", in_bank);
        })
    };
    assert_eq!(confine("shop", "Unknown"), in_namespace("shop"));
    assert_eq!(each(&service.items("/v1/vpas"), "/namespace"), ["shop"]);
    assert_eq!(service.get(&format!("/v1/vpas?namespace=bank&at={start}"))["items"][0]["name"], "web");
    assert_eq!(confine("shop, bank", "web"), in_namespace("bank"));
    assert_eq!(confine("shop", "Unknown"), [""; 0]);
    assert!(!each(&service.items(&format!("/v1/events?after={start}")), "/type").contains(&"Deleted".into()));

    // What really went while it was out of scope is logged on its return, after the gap.
    let away = seq(service);
    cluster.delete(&app("bank", "web")[2]);
    confine("shop, bank", "404");
    assert_eq!(story(service, "Pod", away), ["Gap NotWatched", "Deleted web-pod, inferred"]);
    cluster.apply(&app("bank", "web")[2]);
}

fn the_manuals_example_applies(cluster: &ControlPlane, service: &Service) {
    let example = include_str!("../../../docs/operations.md").split("```yaml").nth(1).unwrap();
    cluster.apply(&serde_saphyr::from_str(example.split("```").next().unwrap()).unwrap());
    await_verdicts(service, &["lab FilteredOut", "spare NoBounds", "workers 2-20"]);
    assert_eq!(config(service), json!({"error": null}));
}

fn the_last_good_settings_outlast_a_restart(
    cluster: &ControlPlane,
    installation: &Installation,
    service: Service,
) -> Service {
    set(cluster, &format!("{GOOD}namespaces: [shop]"));
    await_verdicts(&service, &BY_GOOD);
    await_lookup(&service, "bank", "web-pod", "Unknown");
    set(cluster, "namespaces: everywhere");
    await_error(&service, "namespaces: invalid type");
    drop(service);

    let service = installation.launch(&FLAGS);
    assert_eq!(verdicts(&service.get(ALL)), BY_GOOD, "from the first answer on");
    service.wait_until_synced();
    await_error(&service, "namespaces: invalid type");
    assert_eq!(
        (verdicts(&service.get(ALL)), scopes(&service, "Pod")),
        (BY_GOOD.map(String::from).into(), vec!["shop".into()])
    );
    service
}

/// The flags may keep less history than either, so even a moment of them would do harm.
fn another_config_map_takes_over_without_the_flags_between(cluster: &ControlPlane, installation: &Installation) {
    set(cluster, "overlapPolicy: any");
    let service = installation.start(&FLAGS);
    let start = seq(&service);
    service.stop();
    let service = installation.start(&["--configmap=ops/other"]);
    assert_eq!(story(&service, "Settings", start), ["Modified overrides"]);
    assert_eq!(verdicts(&service.get(ALL)), BY_GOOD);
    service.stop();

    let service = installation.start(&FLAGS[1..]);
    assert_eq!(verdicts(&service.get(ALL)), BY_FLAGS);
}

fn the_first_start_waits_for_its_scope_unless_it_may_not_read_it(cluster: &ControlPlane) {
    set(cluster, "namespaces: [shop]");
    let rights = [&WORKLOADS[..], &["verticalpodautoscalers"]].concat();
    grant(cluster, "team-a", &[&rights[..], &["configmaps"]].concat());
    let _confined = Service::start(&["--kubeconfig", &cluster.kubeconfig("team-a"), FLAGS[0]]);
    let mut requests = cluster.requests_by("team-a");
    requests.retain(|request| request["objectRef"]["resource"] == "pods");
    assert!(!requests.is_empty() && requests.iter().all(|request| request["objectRef"]["namespace"] == "shop"));

    grant(cluster, "reader", &rights);
    let service = Service::start(&["--kubeconfig", &cluster.kubeconfig("reader"), FLAGS[0]]);
    await_error(&service, "cannot see ConfigMap in ops: reading it is forbidden");
    assert_eq!(lookup(&service, "bank", "web-pod"), "web");
    grant(cluster, "reader", &[&rights[..], &["configmaps"]].concat());
    await_lookup(&service, "bank", "web-pod", "Unknown");
    await_no_error(&service);
}
