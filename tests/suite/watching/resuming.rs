//! Restarts, with and without a usable checkpoint.

use serde_json::json;

use crate::support::objects::{Edit, app, vpa};
use crate::support::{ControlPlane, Service, each, settles};

#[test]
fn after_a_kill_it_catches_up_without_listing() {
    let cluster = ControlPlane::start();
    let (web, api) = (app("shop", "web"), app("shop", "api"));
    let first = vpa("first", &web[0], "Recreate");
    cluster.apply_all(&[&web[..], std::slice::from_ref(&first)].concat());
    let (data, kubeconfig) = (tempfile::tempdir().unwrap(), cluster.kubeconfig("indexer"));
    let flags = ["--kubeconfig", &kubeconfig, "--data-dir", data.path().to_str().unwrap()];
    let service = Service::start(&flags);
    assert_eq!(service.get("/v1/namespaces/shop/pods/web-pod/vpa")["vpa"]["name"], "first");
    drop(service);

    cluster.apply_all(&api);
    cluster.apply(&first.with(json!({"spec": {"targetRef": {"name": "api"}}})));
    let before = cluster.requests_by("indexer").len();
    let service = Service::start(&flags);
    settles("the retarget", [json!(null), json!("first")], || {
        ["web", "api"].map(|name| {
            service.fetch(&format!("/v1/namespaces/shop/pods/{name}-pod/vpa")).json()["vpa"]["name"].clone()
        })
    });

    let requests = cluster.requests_by("indexer").split_off(before);
    let lists: Vec<&str> =
        requests.iter().filter(|it| it["verb"] == "list").map(|it| it["requestURI"].as_str().unwrap()).collect();
    assert!(!lists.is_empty() && lists.iter().all(|uri| uri.ends_with("?limit=1")), "{lists:?}");
    let events = service.items("/v1/events");
    assert!(
        !each(&events, "/type").contains(&"Gap".into()) && !each(&events, "/inferred").contains(&"true".into()),
        "{events}"
    );
}
