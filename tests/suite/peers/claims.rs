//! A review or an audit entry reaches one replica, and both name its user.

use super::*;
use crate::identities::deliveries::review;
use crate::identities::{users, with_response};
use crate::support::chance::unique;
use crate::support::objects::audit_entry;

/// Starts one of two replicas, which has both as its peers.
fn start_one(replicas: &[Replica; 2], index: usize) -> Service {
    replicas[index].start(&[&replicas[0].as_peer(), &replicas[1].as_peer()])
}

fn start_both(replicas: &[Replica; 2]) -> [Service; 2] {
    let pair = [0, 1].map(|index| start_one(replicas, index));
    pair.iter().for_each(|service| await_peer(service, "Current"));
    pair
}

#[test]
fn running_replicas_name_the_same_users() {
    let cluster = ControlPlane::start();
    let (scene, replicas) = (Scene::new(&cluster, "shop"), [(); 2].map(|()| Replica::of(&cluster)));
    let pair = start_both(&replicas);
    both_name_who_one_was_told_of(&scene, &pair);
    neither_names_one_of_two_rivals(&scene, &pair);
    both_name_who_an_audit_entry_shows(&scene, &pair);
}

#[test]
fn a_replica_that_was_away_gets_the_names_that_its_peer_could_be_sure_of() {
    let cluster = ControlPlane::start();
    let (scene, replicas) = (Scene::new(&cluster, "shop"), [(); 2].map(|()| Replica::of(&cluster)));
    let [survivor, lost] = start_both(&replicas);
    scene.mark(&[&survivor, &lost]);
    drop(lost);
    await_peer(&survivor, "Unreachable");
    while_a_peer_is_away_a_stale_review_names_nobody(&scene, &survivor);
    a_replica_that_was_down_gets_the_names_with_the_events(&scene, &survivor, || start_one(&replicas, 1));
    a_name_that_came_after_a_kill_is_taken_too(&scene, survivor, |index| start_one(&replicas, index));
}

/// Has a service review the deletion of a new VPA for each of these users, and deletes that.
fn delete_as(scene: &Scene<'_>, name: &str, reviews: &[(&Service, &str)]) {
    let object = scene.cluster.apply(&scene.vpa(name, "Off"));
    for (service, user) in reviews {
        service.send("POST", "/v1/admission/the-key", &[], review("DELETE", user, &object).as_bytes()).ok();
    }
    scene.cluster.delete(&object);
}

#[track_caller]
fn await_users(service: &Service, name: &str, expected: [&str; 2]) {
    let path = format!("/v1/events?kind={VPA}&name={name}");
    settles(name, expected.map(str::to_owned).to_vec(), || users(&service.items(&path)));
}

fn both_name_who_one_was_told_of(scene: &Scene<'_>, pair: &[Service; 2]) {
    delete_as(scene, "first", &[(&pair[0], "alice")]);
    delete_as(scene, "second", &[(&pair[1], "bob")]);
    for service in pair {
        await_users(service, "first", ["-", "alice"]);
        await_users(service, "second", ["-", "bob"]);
        assert_eq!(peer(service)["claims"], 1);
    }
}

fn neither_names_one_of_two_rivals(scene: &Scene<'_>, pair: &[Service; 2]) {
    delete_as(scene, "disputed", &[(&pair[0], "refused"), (&pair[1], "bob")]);
    delete_as(scene, "afterwards", &[(&pair[0], "alice")]);
    for service in pair {
        await_users(service, "afterwards", ["-", "alice"]);
        await_users(service, "disputed", ["-", "-"]);
    }
}

fn both_name_who_an_audit_entry_shows(scene: &Scene<'_>, pair: &[Service; 2]) {
    let now = jiff::Timestamp::now().to_string();
    let created = scene.cluster.apply(&scene.vpa("audited", "Off"));
    pair[0].post("/v1/audit/the-key", &creation_by("carol", &created, &now)).ok();
    scene.cluster.delete(&created);
    await_users(&pair[1], "audited", ["carol", "-"]);
}

/// A stale review's write may have been refused, and the true author's review sent to the peer in vain.
fn while_a_peer_is_away_a_stale_review_names_nobody(scene: &Scene<'_>, survivor: &Service) {
    let object = scene.cluster.apply(&scene.vpa("stale", "Off"));
    survivor.send("POST", "/v1/admission/the-key", &[], review("DELETE", "refused", &object).as_bytes()).ok();
    let reviewed = std::time::Instant::now();
    eventually("the review to be stale", || reviewed.elapsed().as_millis() > 2_100);
    scene.cluster.delete(&object);
    eventually("the join", || survivor.items("/v1/events?kind=Identity").to_string().contains("stale"));
    await_users(survivor, "stale", ["-", "-"]);
}

fn a_replica_that_was_down_gets_the_names_with_the_events(
    scene: &Scene<'_>,
    survivor: &Service,
    start: impl Fn() -> Service,
) {
    // While a peer is away, a review is believed only if its event follows promptly.
    let mut name = String::new();
    eventually("a prompt deletion", || {
        name = format!("alone-{}", unique());
        delete_as(scene, &name, &[(survivor, "alice")]);
        let records = || survivor.items("/v1/events?kind=Identity").to_string();
        eventually("the join", || records().contains(&name));
        users(&survivor.items(&format!("/v1/events?kind={VPA}&name={name}"))) == ["-", "alice"]
    });
    await_users(&start(), &name, ["-", "alice"]);
}

fn a_name_that_came_after_a_kill_is_taken_too(scene: &Scene<'_>, survivor: Service, start: impl Fn(usize) -> Service) {
    let (killed, now) = (start(1), jiff::Timestamp::now().to_string());
    let created = scene.cluster.apply(&scene.vpa("named-late", "Off"));
    scene.cluster.delete(&created);
    await_users(&killed, "named-late", ["-", "-"]);
    drop(killed);
    survivor.post("/v1/audit/the-key", &creation_by("carol", &created, &now)).ok();
    await_users(&survivor, "named-late", ["carol", "-"]);
    // After a restart, the peer has the name in its log alone.
    eventually("the claim to be released", || survivor.fetch("/metrics").text().contains("vpa_index_claims_pending 0"));
    survivor.stop();
    let _survivor = start(0);
    await_users(&start(1), "named-late", ["carol", "-"]);
}

fn creation_by(user: &str, created: &Value, time: &str) -> Value {
    with_response(audit_entry("create", created, user, time), created)
}
