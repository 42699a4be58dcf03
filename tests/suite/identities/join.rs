//! Which claims name an event, on a clock that the test sets.

use std::time::Duration;

use serde_json::{Value, json};

use super::{HISTORY, SECOND, shop, web, with_response};
use crate::history::simulation::{DAY, MINUTE, Simulation};
use crate::support::each;
use crate::support::objects::{Edit, app, deployment, pod, vpa};

const MOMENT: Duration = Duration::from_millis(100);

pub fn review(operation: &str, user: &str, old: &Value, new: &Value) -> Value {
    json!({"operation": operation, "userInfo": {"username": user}, "oldObject": old, "object": new})
}

/// What a webhook is shown of an edit.
fn proposal(stored: &Value, mode: &str) -> Value {
    stored.clone().with(json!({"spec": web(mode)["spec"]}))
}

#[test]
fn an_entry_may_come_before_its_event() {
    let mut shop = shop(&[]);
    let stored = shop.stamp(&web("Initial"));
    let entry = with_response(shop.entry("patch", &stored, "team-a"), &stored);
    shop.audit(&entry.to_string()).unwrap();
    shop.log_identities().unwrap();
    shop.watch("VerticalPodAutoscaler", [stored.to_string()]).unwrap();
    shop.settle();
    assert_eq!(shop.users(HISTORY), ["-", "team-a"]);
}

#[test]
fn entries_may_come_days_late_and_backwards() {
    let mut shop = shop(&[]);
    let entries = [("Initial", "team-a"), ("Recreate", "team-b")].map(|(mode, user)| shop.edit(&web(mode), user));
    for entry in entries.into_iter().rev() {
        shop.seal().unwrap();
        shop.pass(3 * DAY);
        shop.report(&[entry]);
    }
    assert_eq!(shop.users(HISTORY), ["-", "team-a", "team-b"]);
}

#[test]
fn a_repeat_logs_nothing() {
    let mut shop = shop(&[]);
    let exact = shop.edit(&web("Initial"), "team-a");
    shop.wait(MINUTE).unwrap();
    shop.put(&[web("Recreate"), web("Off")]);
    let by_time = ["1", "2"].map(|id| shop.entry("patch", &web("Off"), "team-b").with(json!({"auditID": id})));
    shop.report(&[exact.clone(), by_time[0].clone(), by_time[1].clone()]);
    let seq = shop.seq();
    shop.report(&[exact, by_time[0].clone()]);
    assert_eq!(
        (shop.seq(), shop.users(HISTORY)),
        (seq, ["-", "team-a", "team-b?", "team-b?"].map(String::from).into())
    );
}

#[test]
fn a_write_that_changed_nothing_loses_to_the_real_one_in_either_order() {
    for is_reversed in [false, true] {
        let mut shop = shop(&[]);
        let real = shop.edit(&web("Initial"), "team-a");
        shop.advance(MOMENT);
        let mut entries =
            [with_response(shop.entry("patch", &web("Initial"), "team-b"), &real["responseObject"]), real];
        if is_reversed {
            entries.reverse();
        }
        entries.into_iter().for_each(|entry| shop.report(&[entry]));
        assert_eq!(shop.users(HISTORY), ["-", "team-a"]);
    }
}

#[test]
fn a_later_write_that_changed_nothing_is_not_believed_even_alone() {
    let mut shop = shop(&[]);
    let stored = shop.store(&web("Initial"));
    shop.advance(2 * SECOND);
    shop.report(&[with_response(shop.entry("patch", &stored, "team-b"), &stored)]);
    assert_eq!(shop.users(HISTORY), ["-", "-"]);
}

#[test]
fn a_patch_that_began_just_after_the_event_waits_for_the_true_author_and_is_never_certain() {
    let mut shop = shop(&[]);
    let stored = shop.store(&web("Initial"));
    shop.advance(MOMENT);
    let entry = with_response(shop.entry("patch", &stored, "team-b"), &stored);
    shop.audit(&entry.to_string()).unwrap();
    let named = [MINUTE, 2 * MINUTE].map(|time| {
        shop.wait(time).unwrap();
        shop.log_identities().unwrap();
        shop.users(HISTORY).remove(1)
    });
    assert_eq!(named, ["-", "team-b?"]);
}

#[test]
fn a_write_that_changed_nothing_is_not_given_an_unreported_status() {
    let (mut shop, target) = (shop(&[]), deployment("shop", "web"));
    shop.put(std::slice::from_ref(&target));
    shop.wait(MINUTE).unwrap();
    let no_op = shop.edit(&target.with(json!({"status": {"replicas": 3}})), "team-b");
    shop.report(&[no_op]);
    assert_eq!(shop.users("/v1/events?kind=Deployment"), ["-", "-"]);
}

#[test]
fn only_a_binding_gives_a_pod_its_node() {
    for (verb, subresource, named) in [("patch", "", "-"), ("create", "binding", "team-a?")] {
        let (mut shop, pod) = (shop(&[]), pod("shop", "waiting", "web"));
        shop.put(&[pod.clone().with(json!({"spec": {"nodeName": null}}))]);
        shop.wait(MINUTE).unwrap();
        shop.put(&[pod.clone().with(json!({"spec": {"nodeName": "node-7"}}))]);
        shop.report(&[shop.entry(verb, &pod, "team-a").with(json!({"objectRef": {"subresource": subresource}}))]);
        assert_eq!(shop.users("/v1/events?kind=Pod"), ["-", named]);
    }
}

#[test]
fn two_requests_at_once_that_got_one_version_name_nobody() {
    let mut shop = shop(&[]);
    let first = shop.edit(&web("Initial"), "team-a");
    shop.report(&[first.clone().with(json!({"user": {"username": "team-b"}})), first]);
    assert_eq!(shop.users(HISTORY), ["-", "-"]);
}

#[test]
fn a_second_user_who_fits_by_time_takes_the_name_back_for_good() {
    let mut shop = shop(&[]);
    shop.put(&[web("Initial")]);
    let [first, second] = ["team-a", "team-b"].map(|user| shop.entry("patch", &web("Initial"), user));
    let named = [first.clone(), second, first].map(|entry| {
        shop.report(&[entry]);
        shop.users(HISTORY).remove(1)
    });
    assert_eq!(named, ["team-a?", "-", "-"]);
}

#[test]
fn one_entry_does_not_name_two_edits() {
    let mut shop = shop(&[]);
    shop.put(&[web("Initial"), web("Recreate")]);
    shop.report(&[shop.entry("patch", &web("Off"), "team-a")]);
    assert_eq!(shop.users(HISTORY), ["-", "-", "-"]);
}

#[test]
fn an_edit_by_time_is_not_taken_for_the_status_that_follows_it() {
    let (mut shop, target) = (shop(&[]), deployment("shop", "web"));
    shop.put(std::slice::from_ref(&target));
    shop.wait(MINUTE).unwrap();
    let scaled = target.with(json!({"spec": {"replicas": 3}}));
    shop.put(&[scaled.clone(), scaled.clone(), scaled.clone().with(json!({"status": {"replicas": 3}}))]);
    let status = shop.entry("update", &scaled, "controller").with(json!({"objectRef": {"subresource": "status"}}));
    shop.report(&[shop.entry("patch", &scaled, "team-a"), status]);
    assert_eq!(shop.users("/v1/events?kind=Deployment"), ["-", "team-a?", "-", "controller?"]);
}

#[test]
fn the_version_that_an_update_replaced_tells_two_users_apart() {
    let mut shop = shop(&[]);
    shop.put(&[web("Initial"), web("Recreate")]);
    let entries = [("team-a", "1"), ("team-b", "2")].map(|(user, version)| {
        shop.entry("update", &web("Off"), user).with(json!({"objectRef": {"resourceVersion": version}}))
    });
    shop.report(&entries);
    assert_eq!(shop.users(HISTORY), ["-", "team-a?", "team-b?"]);
}

#[test]
fn the_time_in_managed_fields_holds_when_the_watch_lags() {
    let mut shop = shop(&[]);
    let (time, real) = (shop.now(), shop.entry("patch", &web("Initial"), "team-a"));
    shop.advance(8 * SECOND);
    let fields = json!({"f:spec": {"f:updatePolicy": {"f:updateMode": {}}}});
    shop.put(&[web("Initial")
        .with(json!({"metadata": {"managedFields": [{"manager": "helm", "time": time, "fieldsV1": fields}]}}))]);
    shop.report(&[real]);
    assert_eq!(shop.users(HISTORY), ["-", "team-a?"]);
}

#[test]
fn a_batch_names_nobody_by_time_from_before_a_restart_but_a_log_file_does() {
    let mut shop = shop(&[]);
    shop.put(&[web("Initial")]);
    let entry = shop.entry("patch", &web("Initial"), "team-a");
    shop.wait(MINUTE).unwrap();
    shop.put(&[deployment("shop", "later")]);
    shop.while_closed(|_| ());
    let named = [json!({"kind": "EventList", "items": [entry]}), entry].map(|body| {
        shop.report(&[body]);
        shop.users(HISTORY).remove(1)
    });
    assert_eq!(named, ["-", "team-a?"]);
}

#[test]
fn a_truncated_deletion_may_have_been_a_dry_run() {
    let mut shop = shop(&[]);
    let entry = shop.entry("delete", &web("Off"), "team-b").with(json!({"level": "Request",
        "responseStatus": {"details": {"uid": "uid-of-web"}}, "annotations": {"audit.k8s.io/truncated": "true"}}));
    shop.wait(30 * SECOND).unwrap();
    shop.remove(&web("Off"));
    shop.report(&[entry]);
    assert_eq!(shop.users(HISTORY), ["-", "-"]);
}

#[test]
fn the_timeline_says_who_evicted_a_pod() {
    let (mut shop, objects) = (shop(&[]), app("shop", "web"));
    shop.put(&objects);
    shop.wait(MINUTE).unwrap();
    let condition = json!({"type": "DisruptionTarget", "status": "True", "reason": "EvictionByEvictionAPI"});
    shop.put(&[objects[2].clone().with(json!({"status": {"conditions": [condition]}}))]);
    shop.report(&[shop
        .entry("create", &objects[2], "drainer")
        .with(json!({"objectRef": {"subresource": "eviction"}}))]);
    let timeline = shop.items("/v1/namespaces/shop/vpas/web/timeline");
    assert_eq!(
        (each(&timeline, "/type").pop().unwrap(), super::users(&timeline).pop().unwrap()),
        ("PodEvicted".into(), "drainer?".into())
    );
}

fn reviewed_shop() -> (Simulation, Value) {
    let mut shop = shop(&[]);
    let stored = shop.store(&web("Initial"));
    shop.wait(MINUTE).unwrap();
    (shop, stored)
}

#[test]
fn content_tells_two_reviews_of_one_version_apart() {
    let (mut shop, stored) = reviewed_shop();
    for (user, mode) in [("team-a", "Recreate"), ("team-b", "Off")] {
        shop.review(&review("UPDATE", user, &stored, &proposal(&stored, mode))).unwrap();
    }
    shop.put(&[web("Off")]);
    shop.settle();
    assert_eq!(shop.users(HISTORY), ["-", "-", "team-b"]);
}

#[test]
fn two_reviews_of_the_same_write_name_nobody() {
    let (mut shop, stored) = reviewed_shop();
    ["team-a", "team-b"]
        .into_iter()
        .for_each(|user| shop.review(&review("DELETE", user, &stored, &Value::Null)).unwrap());
    shop.remove(&stored);
    shop.settle();
    assert_eq!(shop.users(HISTORY), ["-", "-", "-"]);
}

#[test]
fn a_review_outlasts_a_restart_unless_an_unreviewed_write_may_have_taken_its_place() {
    for (operation, is_seen_before, named) in
        [("DELETE", true, "team-a"), ("DELETE", false, "-"), ("CREATE", false, "team-a")]
    {
        let (mut shop, stored) = reviewed_shop();
        let (new, before) = (shop.stamp(&vpa("new", &deployment("shop", "new"), "Off")), shop.seq());
        let write =
            |shop: &mut Simulation| if operation == "CREATE" { _ = shop.store(&new) } else { _ = shop.remove(&stored) };
        shop.review(&review(operation, "team-a", &stored, &new)).unwrap();
        if is_seen_before {
            write(&mut shop);
        }
        shop.advance(SECOND);
        shop.put(&[deployment("shop", "later")]);
        shop.while_closed(|_| ());
        if !is_seen_before {
            write(&mut shop);
        }
        shop.settle();
        assert_eq!(shop.users(&format!("/v1/events?kind=VerticalPodAutoscaler&after={before}")), [named]);
    }
}

#[test]
fn the_audit_log_adds_who_impersonated_a_reviewed_user() {
    let (mut shop, stored) = reviewed_shop();
    shop.review(&review("UPDATE", "team-a", &stored, &proposal(&stored, "Off"))).unwrap();
    shop.put(&[web("Off")]);
    shop.report(&[shop.entry("patch", &stored, "admin").with(json!({"impersonatedUser": {"username": "team-a"}}))]);
    let user = json!({"name": "team-a", "groups": [], "impersonatedBy": "admin", "via": "admission", "certain": true});
    assert_eq!(shop.items(HISTORY)[2]["user"], user);
}
