//! Beyond a limit on what goes on at once, requests are shed and the rest carries on.

use super::wire::Wire;
use super::{admission_review, assert_problem, serve_three_callers, shop};
use crate::support::failpoints::Failpoints;
use crate::support::http::Http;
use crate::support::objects::{deployment, list, vpa};
use crate::support::{ControlPlane, Service, command, eventually, settles};

const FOLLOW: &str = "GET /v1/events?follow=true&namespace=crowded";

pub fn probes_queries_and_followers_outlast_silent_connections(cluster: &ControlPlane) {
    let service = Service::on(cluster, &[]);
    let mut followers = Vec::from_iter((0..256).map(|_| Wire::asking(&service, FOLLOW, &[])));
    assert!(followers.iter_mut().all(|follower| follower.status() == 200));
    assert_problem(&service.fetch("/v1/events?follow=true"), 503, "256 followers");
    // Each commit wakes them all, which must not pass for too many queries.
    for edit in 0..5 {
        cluster.apply(&vpa(&format!("edit-{edit}"), &deployment("crowded", "web"), "Off"));
        (0..5).for_each(|_| drop(service.get("/v1/vpas?namespace=shop")));
    }

    let (mut idle, newcomer) = (Vec::from_iter((0..1_500).map(|_| Wire::to(&service))), || Http::new(&service.url));
    assert_eq!(idle.remove(0).rest(), "");
    assert_eq!(["/livez", "/readyz", "/v1/status"].map(|path| newcomer().fetch(path).status), [200; 3]);
    cluster.apply(&vpa("meanwhile", &deployment("crowded", "web"), "Off"));
    followers.iter_mut().for_each(|follower| drop(follower.read_until("meanwhile")));

    drop((idle, followers));
    eventually("room for a follower", || Wire::asking(&service, FOLLOW, &[]).status() == 200);
}

#[test]
fn queries_are_shed_while_probes_and_lookups_go_on() {
    let (failpoints, dump) = (Failpoints::new(), tempfile::NamedTempFile::new().unwrap());
    std::fs::write(&dump, list(&shop()).to_string()).unwrap();
    let service = Service::launch(failpoints.apply_to(command().args(["serve", "--from"]).arg(dump.path())));
    service.wait_until_synced();
    failpoints.hold("query");
    let mut queries = Vec::from_iter((0..200).map(|_| Wire::asking(&service, "GET /v1/vpas", &["Connection: close"])));
    let mut shed = Vec::new();
    settles("the queries beyond the limit to be shed", 200 - 128, || {
        shed.extend(queries.extract_if(.., Wire::is_answered).map(Wire::rest));
        shed.len()
    });
    for answer in &shed {
        assert!(["503", "retry-after: 1", "128 queries at once"].iter().all(|it| answer.contains(it)), "{answer}");
    }
    assert_eq!(service.fetch("/readyz").status, 200);
    assert_eq!(service.get("/v1/namespaces/shop/pods/web-pod/vpa")["vpa"]["name"], "web");
    failpoints.release("query");
    assert!(queries.into_iter().map(Wire::rest).all(|answer| answer.starts_with("HTTP/1.1 200")));
    assert_eq!(service.fetch("/v1/vpas").status, 200);
}

#[test]
fn large_uploads_share_a_budget_that_small_and_idle_ones_stay_out_of() {
    let (service, largest) = (Service::of(&shop(), &[]), 8 << 20);
    let rival = vpa("rival", &deployment("shop", "web"), "Recreate");
    let large = format!("{rival}{}", " ".repeat(1 << 20));
    let send_large = || Http::new(&service.url).send("POST", "/v1/overlaps/check", &[], large.as_bytes());

    let mut idle = [(); 20].map(|()| {
        Wire::asking(&service, "POST /v1/check", &[&format!("Content-Length: {largest}"), "Expect: 100-continue"])
    });
    assert!(idle.iter_mut().all(|wire| wire.status() == 100));
    assert_eq!(send_large().ok()["allowed"], false);

    let (mut unfinished, nearly_all) = (Vec::new(), vec![b' '; largest - 1]);
    unfinished.extend((0..7).map(|_| Wire::posting(&service, "/v1/check", largest, &nearly_all)));
    eventually("an upload to be shed", || {
        unfinished.push(Wire::posting(&service, "/v1/check", largest, &nearly_all));
        send_large().text().contains("64 MiB of request bodies at once")
    });
    assert_eq!(service.post("/v1/admission", &admission_review(&rival)).ok()["response"]["allowed"], false);
    drop(unfinished);
    settles("room for an upload", 200, || send_large().status);
}

#[test]
fn two_callers_with_every_followers_place_give_one_up_to_a_third() {
    let (_service, [first, second, third], _folder) = serve_three_callers("");
    let follow = |caller: &Http| {
        let mut follower = Wire::asking(caller, FOLLOW, &["Connection: close"]);
        assert_eq!(follower.status(), 200);
        follower
    };
    let mut held = [first, second].map(|caller| Vec::from_iter((0..256).map(|_| follow(&caller))));
    // Each of the two loses its newest.
    let _admitted = [(); 2].map(|()| follow(&third));
    assert!(held.iter_mut().all(|followers| followers.pop().unwrap().rest().ends_with("0\r\n\r\n")));
}

#[test]
fn two_callers_with_all_the_room_for_bodies_give_some_up_to_a_third() {
    let (_service, [first, second, third], _folder) = serve_three_callers("");
    let (largest, rival) = (8 << 20, vpa("rival", &deployment("shop", "web"), "Recreate"));
    let (nearly_all, large) = (vec![b' '; largest - 1], format!("{rival}{}", " ".repeat(2 << 20)));
    eventually("an upload to give way", || {
        let callers = [&first, &second].repeat(8).into_iter();
        let mut held = Vec::from_iter(callers.map(|caller| Wire::posting(caller, "/v1/check", largest, &nearly_all)));
        assert_eq!(third.send("POST", "/v1/overlaps/check", &[], large.as_bytes()).ok()["allowed"], false);
        held.extract_if(.., Wire::is_answered).any(|upload| upload.rest().contains("had to give way"))
    });
}
