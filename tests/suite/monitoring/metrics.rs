//! vpa-index's own metrics.

use std::collections::BTreeSet;

use serde_json::json;

use super::{SHOP, Scrape};
use crate::access::tenants::grant;
use crate::cli::manual::{captured, pages, read};
use crate::support::objects::{Edit, app, deployment, object, pod, vpa};
use crate::support::process::free_port;
use crate::support::{ControlPlane, Service, command, crds, each, eventually, settles};

const VPAS: &str = r#"kind="VerticalPodAutoscaler""#;

#[test]
fn gauges_agree_with_the_answers() {
    let service = Service::start(&["--from", SHOP, "--max-disk", "1GiB"]);
    let reasons = each(&service.items("/v1/findings"), "/reason");
    let (scrape, status) = (Scrape::of(&service), service.get("/v1/status"));

    let counts = scrape.select("vpa_index_findings", "");
    assert!(reasons.len() > 3 && counts.iter().any(|(_, count)| *count == 0.0), "a reason without findings is 0");
    assert_eq!(counts.iter().map(|(_, count)| count).sum::<f64>(), reasons.len() as f64);
    for reason in &reasons {
        let expected = reasons.iter().filter(|it| *it == reason).count() as f64;
        assert_eq!(scrape.value("vpa_index_findings", &format!("reason=\"{reason}\"")), Some(expected));
    }
    for (name, expected) in [
        ("vpa_index_synced", 1.0),
        ("vpa_index_config_error", 0.0),
        ("vpa_index_store_stalled", 0.0),
        ("vpa_index_store_max_disk_bytes", 1_073_741_824.0),
        ("vpa_index_store_sequence", status["asOf"]["seq"].as_f64().unwrap()),
        ("vpa_index_store_logical_bytes", status["store"]["logicalBytes"].as_f64().unwrap()),
    ] {
        assert_eq!(scrape.value(name, ""), Some(expected), "{name}");
    }
    assert!(scrape.value("vpa_index_store_disk_bytes", "") > scrape.value("vpa_index_store_logical_bytes", ""));
    assert!(scrape.0.keys().all(|series| series.starts_with("vpa_index_")), "VPA series are only on request");
}

#[test]
fn findings_are_counted_before_anyone_asks_for_them() {
    let service = Service::start(&["--from", SHOP]);
    assert_eq!(Scrape::of(&service).value("vpa_index_findings", "\"Overlap\""), Some(1.0));
}

#[test]
fn findings_are_counted_by_namespace_unless_they_are_accepted() {
    let orphan = |namespace: &str, name: &str| vpa(name, &deployment(namespace, name), "Initial");
    let accepted =
        orphan("lab", "a").with(json!({"metadata": {"annotations": {"vpa-index/accept-TargetMissing": "later"}}}));
    let other = deployment("shop", "other").with(json!({"metadata": {"uid": "1"}}));
    let scrape = Scrape::of(&Service::of(
        &[orphan("shop", "a"), orphan("shop", "b"), orphan("bank", "a"), accepted, other],
        &[],
    ));
    let series = |namespace: &str| format!(r#"{{namespace="{namespace}",reason="TargetMissing",severity="error"}}"#);
    assert_eq!(scrape.select("vpa_index_namespace_findings", ""), [(&*series("bank"), 1.0), (&*series("shop"), 2.0)]);
}

#[test]
fn a_forbidden_kind_is_flagged_only_while_a_vpa_depends_on_it() {
    let cluster = ControlPlane::start();
    cluster.install(&[crds::rollout()]);
    let rollout = object("argoproj.io/v1alpha1", "Rollout", "shop", "canary");
    cluster.apply(&pod("shop", "canary", "canary").owned_by(&rollout));
    let allowed = "verticalpodautoscalers customresourcedefinitions pods deployments replicasets cronjobs horizontalpodautoscalers";
    grant(&cluster, "reader", None, &Vec::from_iter(allowed.split(' ')));
    let service = Service::start(&["--kubeconfig", &cluster.kubeconfig("reader")]);
    let flagged = || {
        let scrape = Scrape::of(&service);
        let series = scrape.select("vpa_index_forbidden_dependency", "").into_iter().filter(|(_, value)| *value == 1.0);
        Vec::from_iter(series.map(|(labels, _)| labels.split('"').nth(3).unwrap().to_owned()))
    };
    cluster.apply(&vpa("web", &deployment("shop", "web"), "Recreate"));
    settles("its finding", Some(1.0), || Scrape::of(&service).value("vpa_index_findings", "\"TargetMissing\""));
    assert_eq!(flagged(), [""; 0]);
    for (target, kind) in [(rollout, "Rollout"), (object("batch/v1", "CronJob", "shop", "report"), "Job")] {
        let dependent = cluster.apply(&vpa("dependent", &target, "Recreate"));
        settles("the flag", vec![kind.to_owned()], flagged);
        cluster.delete(&dependent);
        settles("no flag", vec![], flagged);
    }
}

#[test]
fn latency_is_by_route_so_that_names_make_no_series() {
    let service = Service::of(&app("shop", "web"), &[]);
    for number in 0..3 {
        service.get("/v1/namespaces/shop/pods/web-pod/vpa");
        service.fetch(&format!("/v1/namespaces/shop/pods/gone-{number}/vpa"));
        service.fetch(&format!("/gone-{number}"));
    }
    let scrape = Scrape::of(&service);
    let lookup = "/v1/namespaces/{ns}/pods/{pod}/vpa";
    for (code, route) in [(200, lookup), (404, lookup), (404, "")] {
        let labels = format!(r#"code="{code}",route="{route}""#);
        assert_eq!(scrape.value("vpa_index_request_duration_seconds_count", &labels), Some(3.0), "{labels}");
    }
    assert_eq!(scrape.0.keys().find(|series| series.contains("gone-") || series.contains("web-pod")), None);
}

#[test]
fn metrics_follow_a_cluster() {
    let (mut cluster, data) = (ControlPlane::start(), tempfile::tempdir().unwrap());
    let export = format!("--export=http://127.0.0.1:{}/fleet", free_port());
    let peer = format!("--peer=http://127.0.0.1:{}", free_port());
    let flags = [
        "--data-dir",
        data.path().to_str().unwrap(),
        "--configmap",
        "default/settings",
        "--vpa-metrics",
        &export,
        &peer,
        "--cluster-name=a",
    ];
    let service = Service::on(&cluster, &flags);
    events_and_findings_are_counted(&cluster, &service);
    a_bad_configmap_is_flagged(&cluster, &service);
    service.stop();

    let service = Service::on(&cluster, &flags);
    let scrape = Scrape::of(&service);
    let counts = ["resumes", "relists", "gaps"].map(|it| scrape.value(&format!("vpa_index_{it}_total"), VPAS));
    assert_eq!(counts, [Some(1.0), Some(0.0), Some(0.0)]);
    assert_eq!(scrape.value("vpa_index_findings", "\"TargetMissing\""), Some(1.0));
    every_metric_that_is_named_elsewhere_is_served(&service);
    an_outage_shows(&mut cluster, &service);
}

fn events_and_findings_are_counted(cluster: &ControlPlane, service: &Service) {
    let counts = || {
        let scrape = Scrape::of(service);
        [scrape.value("vpa_index_events_total", VPAS), scrape.value("vpa_index_findings", "\"TargetMissing\"")]
    };
    assert_eq!(counts(), [Some(0.0), Some(0.0)]);
    let [lone, kept] = ["emptied", "shop"].map(|namespace| vpa("web", &deployment(namespace, "web"), "Initial"));
    cluster.apply_all(&[lone.clone(), kept]);
    settles("two VPAs without targets", [Some(2.0), Some(2.0)], counts);
    cluster.delete(&lone);
    settles("a namespace's last finding to go", [Some(3.0), Some(1.0)], counts);
}

fn a_bad_configmap_is_flagged(cluster: &ControlPlane, service: &Service) {
    let config = object("v1", "ConfigMap", "default", "settings");
    for (settings, expected) in [("overlapPolicy: sometimes", 1.0), ("overlapPolicy: any", 0.0)] {
        cluster.apply(&config.clone().with(json!({"data": {"settings": settings}})));
        settles(settings, Some(expected), || Scrape::of(service).value("vpa_index_config_error", ""));
    }
}

fn every_metric_that_is_named_elsewhere_is_served(service: &Service) {
    let served = captured(r"(?m)^# HELP (\w+) \w", &service.fetch("/metrics").text());
    let others = ["CHANGELOG.md", "deploy/chart/alerts.yaml", "deploy/dashboard.json"].map(String::from);
    let texts: String = pages().iter().chain(&others).map(|file| read(file)).collect();
    let named = BTreeSet::from_iter(captured(r"(vpa_index_\w+?)(?:_bucket|_count|_sum)?\b", &texts));
    assert!(named.len() > 10);
    assert_eq!(Vec::from_iter(named.into_iter().filter(|name| !served.contains(name))), [""; 0]);
}

fn an_outage_shows(cluster: &mut ControlPlane, service: &Service) {
    let value = |name: &str| Scrape::of(service).value(name, VPAS).unwrap();
    let is_watching = || Scrape::of(service).select("vpa_index_source_state", VPAS)[0].0.contains("\"Watching\"");
    assert!(is_watching());
    // This moves etcd past the VPAs' position, so the restart expires it.
    cluster.apply(&deployment("shop", "other"));
    cluster.kill_apiserver();
    settles("the outage", Some(0.0), || Scrape::of(service).value("vpa_index_synced", ""));
    let age = value("vpa_index_last_contact_age_seconds");
    eventually("the silence to grow", || value("vpa_index_last_contact_age_seconds") > age + 0.2 && !is_watching());

    let newcomer = Service::launch(command().args(["serve", "--kubeconfig", &cluster.kubeconfig("admin")]));
    let unsynced = Scrape::of(&newcomer);
    assert_eq!(unsynced.value("vpa_index_synced", ""), Some(0.0));
    assert_eq!(unsynced.select("vpa_index_findings", ""), [], "no count is known before the first sync");
    drop(newcomer);

    cluster.start_apiserver();
    settles("one gap", [1.0, 1.0], || [value("vpa_index_gaps_total"), value("vpa_index_relists_total")]);
    settles("the recovery", Some(1.0), || Scrape::of(service).value("vpa_index_synced", ""));
}
