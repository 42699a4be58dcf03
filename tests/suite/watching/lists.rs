//! How a list that does not fit one page is read.

use super::proxy::Proxy;
use super::*;
use crate::support::chance::noise;
use crate::support::eventually;
use crate::support::objects::{deployment, pod, vpa};

const COUNT: usize = 1_200;

/// Even gzipped, its first page takes under 400 kB, and all of it over 600 kB.
fn with_many(make: impl Fn(&str) -> Value) -> ControlPlane {
    let cluster = ControlPlane::start_recent();
    let mut random = fastrand::Rng::with_seed(1);
    for number in 0..COUNT {
        let noise = noise(&mut random, 800);
        let object = make(&format!("app-{number:04}")).with(json!({"metadata": {"annotations": {"noise": noise}}}));
        match number {
            0 => cluster.apply(&object),
            _ => cluster.api.post(cluster.path_of(&object).rsplit_once('/').unwrap().0, &object).ok(),
        };
    }
    cluster
}

/// Each request for the whole kind, as `first page`, `next page` or `whole`.
fn lists_of(cluster: &ControlPlane, plural: &str) -> Vec<&'static str> {
    let lists = lists_by(cluster, "indexer", 0).into_iter().filter(|uri| !uri.contains("/namespaces/"));
    let named = lists.filter_map(|uri| match uri.split_once(&format!("/{plural}?"))?.1 {
        "limit=500" => Some("first page"),
        query if query.contains("continue=") => Some("next page"),
        query => query.ends_with("NotOlderThan").then_some("whole"),
    });
    named.collect()
}

fn added(service: &Service, kind: &str) -> usize {
    story(service, kind, 0).iter().filter(|event| event.starts_with("Added")).count()
}

#[test]
fn a_large_list_in_protobuf_is_asked_for_whole() {
    let cluster = with_many(|name| pod("shop", name, "web"));
    let service = Service::start(&["--kubeconfig", &cluster.kubeconfig("indexer")]);
    assert_eq!((lists_of(&cluster, "pods"), added(&service, "Pod")), (vec!["first page", "whole"], COUNT));
}

#[test]
fn a_watch_goes_on_from_a_whole_list_that_ends_with_its_version() {
    let cluster = with_many(|name| vpa(name, &deployment("shop", name), "Off"));
    let service = Service::start(&["--kubeconfig", &cluster.kubeconfig("indexer")]);
    assert_eq!(
        (lists_of(&cluster, "verticalpodautoscalers"), added(&service, VPA)),
        (vec!["first page", "whole"], COUNT)
    );
    let start = seq(&service);
    cluster.apply(&vpa("later", &deployment("shop", "web"), "Off"));
    await_story(&service, VPA, start, &["Added later"]);
}

#[test]
fn a_whole_list_that_is_cut_off_is_read_again_in_pages() {
    let cluster = with_many(|name| pod("shop", name, "web"));
    let proxy = Proxy::to(cluster.port);
    proxy.freeze_beyond(600_000);
    let installation = Installation::new(cluster.kubeconfig_with("indexer-token", proxy.port, "default"));
    let service = installation.launch(&[]);
    eventually("the whole list to be under way", || proxy.is_holding_back());
    eventually("some of it to be logged", || service.get("/v1/status")["asOf"]["seq"].as_u64() > Some(100));
    cluster.delete(&pod("shop", "app-0000", "web"));
    proxy.cut();
    proxy.thaw();
    service.wait_until_synced();
    assert_eq!(lists_of(&cluster, "pods")[..4], ["first page", "whole", "first page", "next page"]);
    assert_eq!(["app-0000", "app-1199"].map(|pod| lookup(&service, "shop", pod)), ["404", "NoTopController"]);
}

#[test]
fn a_command_lists_only_the_kinds_that_its_question_reads() {
    let cluster = ControlPlane::start();
    cluster.apply(&vpa("web", &deployment("shop", "web"), "Off"));
    let ran = crate::support::cli(&["vpas", "-A", "-o", "json", "--kubeconfig", &cluster.kubeconfig("indexer")]);
    assert_eq!(each(&ran.json()["items"], "/name"), ["web"]);
    let lists = lists_by(&cluster, "indexer", 0);
    assert!(!lists.is_empty() && lists.iter().all(|uri| uri.contains("/verticalpodautoscalers?")), "{lists:?}");
}
