//! A replica with an empty volume.

use super::*;
use crate::support::each;
use crate::watching::seq;

#[test]
fn an_empty_volume_starts_from_a_peers_history_if_that_is_ours() {
    let (cluster, other_cluster) = (ControlPlane::start(), ControlPlane::start());
    let (scene, first) = (Scene::new(&cluster, "shop"), Replica::of(&cluster));
    let peer = first.start(&[]);
    cluster.apply(&scene.vpa("past", "Off"));
    cluster.delete(&scene.vpa("past", "Off"));
    scene.mark(&[&peer]);
    it_has_the_whole_past_under_an_id_of_its_own(&cluster, &peer);
    for (cluster, flags) in [
        (&other_cluster, &[][..]),
        (&cluster, &["--namespace=shop", "--configmap=shop/none"]),
        (&cluster, &["--no-identities"]),
    ] {
        let service = Replica::of(cluster).start(&[&["--peer", &peer.url], flags].concat());
        assert_eq!((scene.story(&service, VPA, 0), &super::peer(&service)["seeded"]), (vec![], &json!(false)));
    }
    a_peer_of_another_cluster_is_refused(&other_cluster, &peer);
}

fn it_has_the_whole_past_under_an_id_of_its_own(cluster: &ControlPlane, peer: &Service) {
    let (past, last) = (peer.items("/v1/events"), seq(peer));
    let service = Replica::of(cluster).start(&["--peer", &peer.url]);
    let own = service.items("/v1/events");
    assert!(last > 0 && own.as_array().unwrap().starts_with(past.as_array().unwrap()));
    assert!(!each(&own, "/type").contains(&"Gap".into()));
    let status = service.get("/v1/status");
    assert!(status["peers"][0]["seeded"] == true && status["peers"][0]["storeId"] != status["storeId"]);
}

fn a_peer_of_another_cluster_is_refused(cluster: &ControlPlane, peer: &Service) {
    let service = Replica::of(cluster).start(&["--peer", &peer.url]);
    await_peer(&service, "Refused");
    assert_eq!(super::peer(&service)["error"], "it watches another cluster");
}

#[test]
fn replicas_that_are_both_new_need_no_peer_to_start() {
    let cluster = &ControlPlane::start();
    let replicas = [(); 2].map(|()| Replica::of(cluster));
    let flags = [replicas[0].as_peer(), replicas[1].as_peer()];
    let pair = std::thread::scope(|threads| {
        replicas.each_ref().map(|it| threads.spawn(|| it.start(&[&flags[0], &flags[1]]))).map(|it| it.join().unwrap())
    });
    for (service, other) in pair.iter().zip(replicas.iter().rev()) {
        await_peer(service, "Current");
        assert_eq!(each(&service.get("/v1/status")["peers"], "/url"), [other.url()]);
    }
}
