//! What a replica takes from a peer that has seen it all.

use jiff::{SignedDuration, Timestamp};

use super::*;
use crate::support::objects::{checkpoint, katalyst_vpa, recommendation};
use crate::support::{cli, each};
use crate::watching::{await_state, lists_by, seq};

#[test]
fn a_restarted_replica_takes_what_it_missed_in_its_scope() {
    let cluster = cluster();
    let replica = Replica::of(&cluster);
    let peer = replica.start(&[]);
    an_edit_and_its_revert_keep_their_order_times_and_managers(&Scene::new(&cluster, "ordered"), &peer);
    a_narrower_scope_takes_only_its_own(&Scene::new(&cluster, "narrow"), &peer);
    a_checkpoints_latest_write_comes_too(&Scene::new(&cluster, "learning"), &peer);
    a_kind_that_was_defined_or_removed_meanwhile_has_its_events(&Scene::new(&cluster, "defined"), &peer);
}

/// A replica with a history of its own that has been killed, and its last event.
fn killed(scene: &Scene<'_>, peer: &Service, flags: &[&str]) -> (Replica, u64) {
    let replica = Replica::of(scene.cluster);
    let service = replica.start(flags);
    scene.mark(&[peer, &service]);
    (replica, seq(&service))
}

fn an_edit_and_its_revert_keep_their_order_times_and_managers(scene: &Scene<'_>, peer: &Service) {
    let (cluster, web, worker) = (scene.cluster, scene.vpa("web", "Off"), pod(scene.namespace, "worker", "web"));
    cluster.apply(&web);
    let ((replica, start), peers_start) = (killed(scene, peer, &[]), seq(peer));
    cluster.patch("editor", &web, "", &json!({"spec": {"updatePolicy": {"updateMode": "Recreate"}}}));
    cluster.apply(&worker);
    cluster.patch("recommender", &web, "/status", &recommendation(200));
    cluster.delete(&worker);
    scene.mark(&[peer]);
    cluster.patch("reverter", &web, "", &json!({"spec": {"updatePolicy": {"updateMode": "Off"}}}));
    scene.expire_all_but(&[peer]);

    let requests = cluster.requests_by("indexer").len();
    let service = replica.start(&["--peer", &peer.url]);
    let told = |service: &Service, after: u64| {
        let all = service.items(&format!("/v1/events?namespace=ordered&after={after}"));
        let of_cluster = all.as_array().unwrap().iter().filter(|it| KINDS.iter().any(|kind| it["kind"] == *kind));
        let fields = ["type", "name", "uid", "resourceVersion", "manager", "changes", "object"];
        Vec::from_iter(of_cluster.map(|event| fields.map(|field| event[field].clone())))
    };
    assert_eq!(told(&service, start), told(peer, peers_start));
    assert_eq!(scene.story(&service, VPA, start), ["Modified web, caughtUp"; 3]);
    let [own, peers] = [(&service, start), (peer, peers_start)].map(|(it, after)| json!(scene.events(it, VPA, after)));
    // The first may precede the replica's own last entry.
    assert_eq!(each(&own, "/time")[2], each(&peers, "/time")[2]);
    assert_eq!(each(&own, "/objectTime"), each(&own, "/time"));
    let before_revert = service.get(&format!("/v1/namespaces/ordered/vpas/web?at={}", each(&own, "/time")[1]));
    assert!(before_revert.to_string().contains(r#""updateMode":"Recreate""#), "{before_revert}");
    let timeline = |service: &Service| {
        let mut items = service.items("/v1/namespaces/ordered/vpas/web/timeline").as_array().unwrap().clone();
        items.retain(|item| item["type"] == "SpecChanged");
        each(&json!(items), "/message")
    };
    assert_eq!((timeline(&service).len(), timeline(&service)), (2, timeline(peer)));
    let mut lists = lists_by(cluster, "indexer", requests);
    lists.retain(|uri| {
        (uri.contains("/pods?") || uri.contains("/verticalpodautoscalers?")) && !uri.ends_with("limit=1")
    });
    assert_eq!(lists, [""; 0]);

    let taken = super::peer(&service)["events"].as_u64().unwrap();
    assert_eq!(taken, told(&service, start).len() as u64);
    let series = format!("vpa_index_peer_events_total{{peer=\"{}\"}} {taken}\n", peer.url);
    assert!(service.fetch("/metrics").text().contains(&series));
    assert!(cli(&["status", "--server", &service.url]).out.contains(&format!("is Current; took {taken} events")));
}

fn a_narrower_scope_takes_only_its_own(scene: &Scene<'_>, peer: &Service) {
    let (replica, start) = killed(scene, peer, &["--namespace=narrow"]);
    scene.cluster.apply_all(&[scene.vpa("ours", "Off"), vpa("theirs", &deployment("other", "theirs"), "Off")]);
    scene.expire_all_but(&[peer]);
    let service = replica.start(&["--namespace=narrow", "--peer", &peer.url]);
    assert_eq!(scene.story(&service, VPA, start), ["Added ours, caughtUp"]);
    assert!(!service.items("/v1/events").to_string().contains("theirs"));
}

#[test]
fn a_kill_while_catching_up_loses_and_doubles_nothing() {
    let cluster = cluster();
    let (scene, other) = (&Scene::new(&cluster, "killed"), Replica::of(&cluster));
    let peer = &other.start(&[]);
    let (replica, start) = killed(scene, peer, &[]);
    let names = Vec::from_iter((0..30).map(|number| format!("pod-{number}")));
    for pod in names.iter().map(|name| pod(scene.namespace, name, "web")) {
        scene.cluster.apply(&pod);
        scene.cluster.delete(&pod);
    }
    scene.expire_all_but(&[peer]);
    replica.failpoints.hold("catch-up");
    let halted = replica.launch(&["--peer", &peer.url]);
    eventually("a part to be stored", || !scene.story(&halted, "Pod", start).is_empty());
    assert_eq!(["/readyz", "/readyz?current=true"].map(|path| halted.fetch(path).status), [200, 503]);
    assert_eq!(halted.get("/v1/vpas")["asOf"]["synced"], false);
    drop(halted);
    replica.failpoints.release("catch-up");

    let service = replica.start(&["--peer", &peer.url]);
    let lives = |service: &Service| {
        Vec::from_iter(
            scene.events(service, "Pod", 0).iter().map(|it| [&it["type"], &it["resourceVersion"]].map(Value::clone)),
        )
    };
    assert!(lives(peer).len() >= 2 * names.len());
    assert_eq!(lives(&service), lives(peer));
    assert_eq!(service.fetch("/readyz?current=true").status, 200);
}

#[test]
fn a_running_replica_asks_when_its_watch_has_expired() {
    let cluster = cluster();
    let (scene, other) = (&Scene::new(&cluster, "cut"), Replica::of(&cluster));
    let peer = &other.start(&[]);
    let (mut replica, proxy) = (Replica::of(scene.cluster), crate::watching::proxy::Proxy::to(scene.cluster.port));
    replica.kubeconfig = scene.cluster.kubeconfig_with("indexer-token", proxy.port, "default");
    replica.start(&[]).stop();
    let service = replica.start(&["--peer", &peer.url]);
    scene.mark(&[peer, &service]);
    let (start, brief) = (seq(&service), scene.vpa("brief", "Off"));
    proxy.freeze_open();
    scene.cluster.apply(&brief);
    scene.cluster.delete(&brief);
    scene.expire_all_but(&[peer]);
    proxy.cut();
    scene.mark(&[peer, &service]);
    assert_eq!(scene.story(&service, VPA, start), ["Added brief, caughtUp", "Deleted brief, caughtUp"]);
    assert_eq!(source(&service, VPA)["relists"], 0);
}

fn a_checkpoints_latest_write_comes_too(scene: &Scene<'_>, peer: &Service) {
    let began = Timestamp::now() - SignedDuration::from_hours(200);
    let written = |minutes_ago| {
        checkpoint(&scene.vpa("web", "Off"), "main", began, Timestamp::now() - SignedDuration::from_mins(minutes_ago))
    };
    let samples = |service: &Service| each(&service.items("/v1/checkpoints?namespace=learning"), "/samples");
    scene.cluster.apply(&written(2));
    let (replica, start) = killed(scene, peer, &[]);
    scene.cluster.apply(&written(1));
    let last = vec![scene.cluster.apply(&written(0))["status"]["totalSamplesCount"].to_string()];
    settles("the last write", last.clone(), || samples(peer));
    let service = replica.start(&["--peer", &peer.url]);
    assert_eq!(samples(&service), last);
    assert!(!scene.story(&service, "VerticalPodAutoscalerCheckpoint", start).iter().any(|it| it.contains("inferred")));
}

fn a_kind_that_was_defined_or_removed_meanwhile_has_its_events(scene: &Scene<'_>, peer: &Service) {
    let (kind, object) =
        ("KatalystVerticalPodAutoscaler", |name| katalyst_vpa(name, &deployment(scene.namespace, "web")));
    let (replica, start) = killed(scene, peer, &[]);
    let come_and_go = |name| {
        scene.cluster.apply(&object(name));
        scene.cluster.delete(&object(name));
        eventually("the peer", || scene.story(peer, kind, 0).contains(&format!("Deleted {name}")));
    };
    scene.cluster.install(&[crds::katalyst_vpa()]);
    await_state(peer, kind, "Watching");
    come_and_go("first");
    let service = replica.start(&["--peer", &peer.url]);
    assert_eq!(scene.story(&service, kind, start), ["Added first, caughtUp", "Deleted first, caughtUp"]);

    let start = seq(&service);
    drop(service);
    come_and_go("last");
    scene.cluster.delete(&crds::katalyst_vpa());
    await_state(peer, kind, "NotServed");
    let service = replica.start(&["--peer", &peer.url]);
    assert_eq!(scene.story(&service, kind, start), ["Added last, caughtUp", "Deleted last, caughtUp"]);
}
