//! What a peer cannot vouch for.

use jiff::Timestamp;
use vpa_index::harness::Harness;

use super::*;
use crate::history::simulation::HOUR;
use crate::support::each;
use crate::support::objects::{audit_entry, recommendation};
use crate::watching::seq;

#[test]
fn a_gap_is_what_neither_replica_saw() {
    let cluster = cluster();
    a_peers_gap_is_ours_and_no_more(&Scene::new(&cluster, "inside"));
    a_gap_that_we_saw_the_start_of_is_narrower(&Scene::new(&cluster, "overlap"));
    a_gap_that_we_saw_all_of_is_none(&Scene::new(&cluster, "before"));
    a_stretch_without_events_is_passed(&Scene::new(&cluster, "quiet"));
}

#[test]
fn a_peer_vouches_only_for_what_it_has_kept() {
    let cluster = cluster();
    a_peer_of_a_narrower_scope_vouches_for_nothing(&Scene::new(&cluster, "scoped"));
    a_peer_that_has_pruned_the_span_vouches_for_nothing(&Scene::new(&cluster, "pruned"));
    what_was_thinned_stays_marked(&Scene::new(&cluster, "thinned"));
}

/// Two replicas that run without knowing each other.
fn pair(scene: &Scene<'_>, peers_flags: &[&str]) -> ([Replica; 2], Service, Service) {
    let replicas = [(); 2].map(|()| Replica::of(scene.cluster));
    let (own, peer) = (replicas[0].start(&[]), replicas[1].start(peers_flags));
    scene.mark(&[&own, &peer]);
    (replicas, own, peer)
}

fn time(text: &Value) -> Timestamp {
    text.as_str().unwrap().parse().unwrap()
}

fn come_and_go(scene: &Scene<'_>, name: &str) {
    scene.cluster.apply(&scene.vpa(name, "Off"));
    scene.cluster.delete(&scene.vpa(name, "Off"));
}

fn a_peers_gap_is_ours_and_no_more(scene: &Scene<'_>) {
    let ([replica, other], own, peer) = pair(scene, &[]);
    let start = seq(&own);
    drop(own);
    come_and_go(scene, "early");
    scene.mark(&[&peer]);
    drop(peer);
    let unseen = scene.cluster.apply(&scene.vpa("unseen", "Off"));
    let entry = audit_entry("create", &unseen, "alice", &Timestamp::now().to_string());
    scene.expire_all_but(&[]);
    let peer = other.start(&[]);
    peer.post("/v1/audit/the-key", &entry).ok();
    let gap = |service: &Service| scene.events(service, VPA, 0).into_iter().find(|it| it["type"] == "Gap").unwrap();
    eventually("the audited write", || gap(&peer)["writes"].is_array());
    come_and_go(scene, "late");
    scene.expire_all_but(&[&peer]);

    let own = replica.start(&[&other.as_peer()]);
    let story = ["Added early, caughtUp", "Deleted early, caughtUp", "Gap WatchExpired", "Added unseen, inferred"];
    assert_eq!(
        scene.story(&own, VPA, start),
        [&story[..], &["Added late, caughtUp", "Deleted late, caughtUp"]].concat()
    );
    let (own_gap, peers_gap) = (gap(&own), gap(&peer));
    assert!(time(&own_gap["gap"]["since"]) >= time(&peers_gap["gap"]["since"]));
    assert!(time(&own_gap["gap"]["until"]) < time(&scene.events(&peer, VPA, 0).last().unwrap()["time"]));
    assert_eq!(each(&own_gap["writes"], "/user/name"), ["alice"]);
    assert_eq!(source(&own, VPA)["relists"], 0);
}

/// The peer's log says nothing of an object that came and went in its gap, or of an edit that was undone there.
fn a_gap_that_we_saw_the_start_of_is_narrower(scene: &Scene<'_>) {
    let labelled = |value: Value| {
        let pod = pod(scene.namespace, "undone", "web");
        scene.cluster.patch("editor", &pod, "", &json!({"metadata": {"labels": {"edit": value}}}))
    };
    scene.cluster.apply(&pod(scene.namespace, "undone", "web"));
    let ([replica, other], own, peer) = pair(scene, &[]);
    drop(peer);
    let brief = scene.cluster.apply(&pod(scene.namespace, "brief", "web"));
    labelled(json!("yes"));
    let last_seen = Timestamp::now() - jiff::SignedDuration::from_secs(1);
    scene.mark(&[&own]);
    let start = seq(&own);
    drop(own);
    scene.cluster.delete(&brief);
    labelled(Value::Null);
    scene.expire_all_but(&[]);
    let peer = other.start(&[]);
    scene.expire_all_but(&[&peer]);

    let own = replica.start(&[&other.as_peer()]);
    assert_eq!(
        scene.story(&own, "Pod", start),
        ["Gap WatchExpired", "Modified undone, inferred", "Deleted brief, inferred"]
    );
    assert!(time(&scene.events(&own, "Pod", start)[0]["gap"]["since"]) >= last_seen);
    assert_eq!(source(&own, "Pod")["relists"], 0);
}

fn a_gap_that_we_saw_all_of_is_none(scene: &Scene<'_>) {
    let ([replica, other], own, peer) = pair(scene, &[]);
    drop(peer);
    scene.cluster.apply(&scene.vpa("known", "Off"));
    scene.expire_all_but(&[&own]);
    let peer = other.start(&[]);
    scene.mark(&[&own, &peer]);
    let start = seq(&own);
    drop(own);
    come_and_go(scene, "late");
    scene.expire_all_but(&[&peer]);
    let own = replica.start(&[&other.as_peer()]);
    assert_eq!(scene.story(&own, VPA, start), ["Added late, caughtUp", "Deleted late, caughtUp"]);
}

fn a_stretch_without_events_is_passed(scene: &Scene<'_>) {
    let ([replica, other], own, mut peer) = pair(scene, &[]);
    let start = seq(&own);
    drop(own);
    for _ in 0..2 {
        drop(peer);
        scene.expire_all_but(&[]);
        peer = other.start(&[]);
    }
    come_and_go(scene, "late");
    scene.expire_all_but(&[&peer]);
    let story = ["Gap WatchExpired", "Gap WatchExpired", "Added late, caughtUp", "Deleted late, caughtUp"];
    assert_eq!(scene.story(&replica.start(&[&other.as_peer()]), VPA, start), story);
}

#[test]
fn a_kill_while_crossing_a_gap_loses_nothing() {
    let cluster = cluster();
    let scene = &Scene::new(&cluster, "crossing");
    let ([replica, other], own, peer) = pair(scene, &[]);
    let start = seq(&own);
    drop((own, peer));
    scene.cluster.apply(&scene.vpa("unseen", "Off"));
    scene.expire_all_but(&[]);
    let peer = other.start(&[]);
    come_and_go(scene, "late");
    scene.expire_all_but(&[&peer]);
    replica.failpoints.hold("peer-list");
    let halted = replica.launch(&[&other.as_peer()]);
    eventually("the gap", || !scene.story(&halted, VPA, start).is_empty());
    drop(halted);
    replica.failpoints.release("peer-list");
    let story = ["Gap WatchExpired", "Added unseen, inferred", "Added late, caughtUp", "Deleted late, caughtUp"];
    assert_eq!(scene.story(&replica.start(&[&other.as_peer()]), VPA, start), story);
}

/// The story of a replica that was down while a VPA was made.
fn after_outage(scene: &Scene<'_>, peers_flags: &[&str], wait: impl FnOnce(&Service)) -> Vec<String> {
    let ([replica, other], own, peer) = pair(scene, peers_flags);
    let start = seq(&own);
    drop(own);
    scene.cluster.apply(&scene.vpa("new", "Off"));
    wait(&peer);
    scene.expire_all_but(&[&peer]);
    scene.story(&replica.start(&[&other.as_peer()]), VPA, start)
}

fn a_peer_of_a_narrower_scope_vouches_for_nothing(scene: &Scene<'_>) {
    assert_eq!(after_outage(scene, &["--namespace=scoped"], |_| ()), ["Gap WatchExpired", "Added new, inferred"]);
}

fn a_peer_that_has_pruned_the_span_vouches_for_nothing(scene: &Scene<'_>) {
    let story = after_outage(scene, &["--retain-recommendations=1s"], |peer| {
        let (since, mut millicores) = (seq(peer), 0);
        eventually("recommendations to be pruned", || {
            millicores += 100;
            scene.cluster.patch("recommender", &scene.vpa("new", "Off"), "/status", &recommendation(millicores));
            peer.get("/v1/status")["retention"]["recommendations"]["seq"].as_u64().unwrap() > since + 1
        });
    });
    assert_eq!(story, ["Gap WatchExpired", "Added new, inferred"]);
}

fn what_was_thinned_stays_marked(scene: &Scene<'_>) {
    let web = scene.cluster.apply(&scene.vpa("web", "Off"));
    let ([replica, other], own, peer) = pair(scene, &[]);
    let start = seq(&own);
    drop(own);
    for millicores in [300, 900, 100, 500] {
        scene.cluster.patch("recommender", &web, "/status", &recommendation(millicores));
    }
    scene.mark(&[&peer]);
    peer.stop();
    let mut later = Harness::open(&other.folder.path().join("data"), &["--retain-full-recommendations=1h"]).unwrap();
    later.advance(3 * HOUR);
    later.seal().unwrap();
    drop(later);
    let peer = other.start(&[]);
    scene.expire_all_but(&[&peer]);
    let own = replica.start(&[&other.as_peer()]);
    let story = scene.story(&own, VPA, start);
    // The updates may straddle an hour.
    assert!(story.len() <= 2 && story.contains(&"Modified web, caughtUp, approximate".into()), "{story:?}");
    let recommendation = |service: &Service| service.get("/v1/namespaces/thinned/vpas/web")["recommendation"].take();
    assert!(recommendation(&own) == recommendation(&peer) && !recommendation(&own).is_null());
    own.stop();
    let verified = crate::support::cli(&["verify", "--data-dir", replica.folder.path().join("data").to_str().unwrap()]);
    assert_eq!(verified.code, 0, "{verified:?}");
}

#[test]
fn a_peer_tells_of_a_restore_of_etcd_that_has_overtaken_our_position() {
    let mut cluster = cluster();
    let scene = Scene::new(&cluster, "restored");
    cluster.etcdctl(&["compact", "--physical", &scene.mark(&[]).to_string()]);
    cluster.etcdctl(&["snapshot", "save", "snapshot"]);
    (0..40).for_each(|_| _ = scene.mark(&[]));
    cluster.apply(&scene.vpa("undone", "Off"));
    let ([replica, other], own, peer) = pair(&scene, &[]);
    let (start, reached) = (seq(&own), scene.mark(&[&own]));
    drop(own);

    cluster.restore("snapshot");
    let scene = Scene::new(&cluster, "restored");
    eventually("the peer to notice", || scene.story(&peer, VPA, 0).contains(&"Deleted undone, inferred".into()));
    peer.wait_until_synced();
    cluster.apply(&scene.vpa("redone", "Off"));
    // The peer's new versions now take in the replica's old position.
    while scene.mark(&[&peer]) <= reached {}
    let own = replica.start(&[&other.as_peer()]);
    assert_eq!(
        scene.story(&own, VPA, start),
        ["Gap ClusterRestored", "Added redone, inferred", "Deleted undone, inferred"]
    );
    assert_eq!(super::peer(&own)["events"], 0);
}
