//! What the list after an expired watch asks the API server for, and what it logs.

use std::collections::BTreeSet;

use super::*;
use crate::support::eventually;
use crate::support::objects::pod;

/// More than one page.
const PODS: usize = 520;

#[test]
fn after_an_expired_watch_it_fetches_no_more_than_it_must() {
    let mut cluster = ControlPlane::start_recent();
    cluster.apply(&numbered(0));
    (1..PODS).for_each(|number| drop(cluster.api.post("/api/v1/namespaces/shop/pods", &numbered(number)).ok()));
    let installation = Installation::new(cluster.kubeconfig("indexer"));
    a_few_changes_are_fetched_one_by_one(&mut cluster, &installation);
    many_changes_are_fetched_as_a_list(&mut cluster, &installation);
}

fn numbered(number: usize) -> Value {
    pod("shop", &format!("pod-{number:03}"), "web")
}

fn label(cluster: &ControlPlane, number: usize, value: &str) {
    cluster.patch("labeller", &numbered(number), "", &json!({"metadata": {"labels": {"edit": value}}}));
}

/// Returns the next service, the last sequence number before it, and its lists of pods beyond a probe.
fn outage(
    cluster: &mut ControlPlane,
    installation: &Installation,
    service: Service,
    meanwhile: impl FnOnce(&ControlPlane),
) -> (Service, u64, Vec<String>) {
    let start = seq(&service);
    service.stop();
    meanwhile(cluster);
    cluster.restart_apiserver();
    let before = cluster.requests_by("indexer").len();
    let service = installation.start(&[]);
    let mut lists = lists_by(cluster, "indexer", before);
    lists.retain(|uri| uri.contains("/pods?") && !uri.ends_with("?limit=1") && !uri.contains("name%3Dprobe"));
    // A server that is starting has some asked again.
    lists.dedup();
    (service, start, lists)
}

fn a_few_changes_are_fetched_one_by_one(cluster: &mut ControlPlane, installation: &Installation) {
    let service = installation.start(&[]);
    // This moves the pod's version, and nothing that is kept.
    cluster.patch("kubelet", &numbered(1), "/status", &json!({"status": {"podIP": "10.0.0.1"}}));
    label(cluster, 2, "seen");
    eventually("the edit", || story(&service, "Pod", 0).contains(&"Modified pod-002".into()));

    let (service, start, lists) = outage(cluster, installation, service, |cluster| {
        [3, 510].into_iter().for_each(|number| label(cluster, number, "missed"));
        cluster.delete(&numbered(4));
    });
    let missed = ["Modified pod-003, inferred", "Modified pod-510, inferred", "Deleted pod-004, inferred"];
    assert_eq!(story(&service, "Pod", start), [&["Gap WatchExpired"][..], &missed].concat());
    assert_eq!(events(&service, "Pod", start)[1]["manager"], "labeller");
    // The objects are fetched side by side, so the requests arrive in any order.
    let (by_name, of_all): (Vec<_>, Vec<_>) = lists.iter().partition(|uri| uri.contains("metadata.name"));
    let fetched = BTreeSet::from_iter(by_name.iter().map(|uri| uri.split_once("metadata.name%3D").unwrap().1));
    assert_eq!((fetched, of_all.len()), (["pod-003", "pod-510"].into(), 2), "{lists:?}");
}

fn many_changes_are_fetched_as_a_list(cluster: &mut ControlPlane, installation: &Installation) {
    let service = installation.start(&[]);
    let (service, start, lists) = outage(cluster, installation, service, |cluster| {
        (100..150).chain([511]).for_each(|number| label(cluster, number, "missed"));
        cluster.delete(&numbered(5));
    });
    let edits = (100..150).chain([511]).map(|number| format!("Modified pod-{number}, inferred"));
    let expected = ["Gap WatchExpired".to_owned()].into_iter().chain(edits).chain(["Deleted pod-005, inferred".into()]);
    assert_eq!(story(&service, "Pod", start), Vec::from_iter(expected));
    assert!(!lists.iter().any(|uri| uri.contains("metadata.name")), "{lists:?}");
    assert_eq!(
        lists.iter().filter(|uri| uri.ends_with("NotOlderThan")).count(),
        2,
        "metadata, then objects: {lists:?}"
    );
}
