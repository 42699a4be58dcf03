//! Who may write an identity and who may see one, with `--auth kubernetes`.

use serde_json::{Value, json};

use super::with_response;
use crate::access::tenants::grant;
use crate::support::objects::{audit_entry, deployment, vpa};
use crate::support::rbac::bind;
use crate::support::{ControlPlane, Service, command, each, eventually, settles};

const SECRET: &str = "hunter2-marker";

#[test]
fn identities_follow_the_rights_of_a_shared_cluster() {
    let cluster = ControlPlane::start();
    let data = cluster.path("data");
    let flags = [
        "serve",
        "--auth=kubernetes",
        "--kubeconfig",
        &cluster.kubeconfig("indexer"),
        "--data-dir",
        data.to_str().unwrap(),
    ];
    let service = Service::launch(command().env("RUST_LOG", "vpa_index=trace").args(flags));
    eventually("a sync", || service.with_token("admin-token").fetch("/v1/status").json()["synced"] == true);
    let entries = [("shop", "shop-keeper"), ("bank", "banker")].map(|(namespace, user)| {
        let target = deployment(namespace, "web");
        [(vpa("web", &target, "Off"), user.to_owned()), (target, format!("{user}-of-deployments"))]
            .map(|(object, user)| created(&cluster, &object, &user))
    });
    let entries = json!({"kind": "EventList", "items": entries.concat()});
    grant(&cluster, "reader", None, &["*"]);
    grant(&cluster, "team-a", Some("shop"), &["verticalpodautoscalers"]);
    bind(&cluster, "team-b", "audit", None, &json!({"nonResourceURLs": ["/v1/audit"], "verbs": ["post"]}));

    only_the_right_to_post_writes_them(&service, &entries);
    they_are_seen_with_their_events(&service);
    nothing_else_of_an_entry_is_kept(&service);
}

fn created(cluster: &ControlPlane, object: &Value, user: &str) -> Value {
    let stored = cluster.apply(object);
    let mut entry = with_response(audit_entry("create", object, user, &jiff::Timestamp::now().to_string()), &stored);
    (entry["requestObject"], entry["user"]["extra"]) = (json!({"env": SECRET}), json!({"token": [SECRET]}));
    entry["requestURI"] = format!("/web?token={SECRET}").into();
    entry
}

fn only_the_right_to_post_writes_them(service: &Service, entries: &Value) {
    let statuses = ["nobody", "reader", "team-b"]
        .map(|user| service.with_token(&format!("{user}-token")).post("/v1/audit", entries).status);
    assert_eq!(statuses, [401, 403, 200]);
    assert_eq!(service.with_token("team-b-token").fetch("/v1/events").status, 403);
}

fn they_are_seen_with_their_events(service: &Service) {
    let names = |user: &str, query: &str| {
        let names =
            each(&service.with_token(&format!("{user}-token")).items(&format!("/v1/events?{query}")), "/user/name");
        std::collections::BTreeSet::from_iter(names.into_iter().filter(|name| !name.is_empty()))
    };
    settles("every name", 4, || names("reader", "").len());
    for query in ["namespace=shop", "namespace=shop&kind=Identity"] {
        assert_eq!(Vec::from_iter(names("team-a", query)), ["shop-keeper"], "{query}");
    }
}

fn nothing_else_of_an_entry_is_kept(service: &Service) {
    let admin = service.with_token("admin-token");
    let backup = String::from_utf8_lossy(&zstd::decode_all(&admin.fetch("/v1/backup").bytes[..]).unwrap()).into_owned();
    assert!(backup.contains("shop-keeper"));
    assert!(
        [backup, admin.fetch("/v1/events").text(), service.process.log()].iter().all(|text| !text.contains(SECRET))
    );
}
