//! The audited writes that a gap lists.

use serde_json::{Value, json};

use super::{HISTORY, SECOND, shop, users, web, with_response};
use crate::history::simulation::{MINUTE, Simulation};
use crate::support::each;
use crate::support::objects::{Edit, deployment, vpa};

/// Ends a gap that began when the store was last current.
fn relist(shop: &mut Simulation, objects: &[&Value]) {
    shop.advance(MINUTE);
    shop.list("VerticalPodAutoscaler", objects.iter().map(ToString::to_string)).unwrap();
}

/// The first gap's, as `verb name user`.
fn writes(shop: &Simulation, path: &str) -> Vec<String> {
    let events = shop.items(path);
    let gap = events.as_array().unwrap().iter().find(|event| event["type"] == "Gap").unwrap();
    let writes = gap.get("writes").cloned().unwrap_or(json!([]));
    itertools::izip!(each(&writes, "/verb"), each(&writes, "/name"), users(&writes))
        .map(|(a, b, c)| format!("{a} {b} {c}"))
        .collect()
}

/// `web` is turned on and off again, and VPAs come and go in two namespaces. The list shows none of it.
pub fn eventful_gap() -> (Simulation, Vec<Value>) {
    let (mut shop, mut entries) = (shop(&[]), Vec::new());
    let [passing, vault] = [("shop", "passing"), ("bank", "vault")]
        .map(|(namespace, name)| vpa(name, &deployment(namespace, name), "Off"));
    let steps = [
        ("patch", web("Recreate"), "team-a"),
        ("create", passing, "team-a"),
        ("create", vault, "team-b"),
        ("patch", web("Off"), "admin"),
    ];
    for (verb, object, user) in steps {
        shop.advance(10 * SECOND);
        let stored = shop.stamp(&object);
        entries.push(with_response(shop.entry(verb, &object, user), &stored));
    }
    relist(&mut shop, &[&entries[3]["responseObject"]]);
    (shop, entries)
}

#[test]
fn a_gap_lists_each_write_once_and_in_order() {
    let (mut shop, mut entries) = eventful_gap();
    entries.reverse();
    shop.report(&entries[..3]);
    shop.seal().unwrap();
    shop.report(&entries);
    let all = ["update web team-a?", "create passing team-a", "create vault team-b", "update web admin?"];
    assert_eq!(writes(&shop, "/v1/events"), all);
}

#[test]
fn only_the_writes_that_were_asked_about_are_listed() {
    let (mut shop, entries) = eventful_gap();
    shop.report(&entries);
    assert_eq!(writes(&shop, HISTORY), ["update web team-a?", "update web admin?"]);
    assert_eq!(writes(&shop, "/v1/events?namespace=bank"), ["create vault team-b"]);
    assert_eq!(writes(&shop, "/v1/events?user=admin"), ["update web admin?"]);
}

#[test]
fn writes_that_did_nothing_are_left_out() {
    let mut shop = shop(&[]);
    let before = shop.store(&web("Initial"));
    shop.wait(MINUTE).unwrap();
    shop.advance(MINUTE);
    let mut dry_run = shop.entry("delete", &before, "team-b");
    dry_run["responseStatus"]["details"] = json!({"uid": "uid-of-web"});
    let (no_op, after) = (with_response(shop.entry("patch", &before, "team-b"), &before), shop.stamp(&web("Off")));
    let real = with_response(shop.entry("patch", &after, "team-a"), &after);
    shop.advance(SECOND);
    let repeated = with_response(shop.entry("patch", &after, "team-b"), &after);
    relist(&mut shop, &[&after]);
    shop.report(&[dry_run, no_op, real, repeated]);
    assert_eq!(writes(&shop, HISTORY), ["update web team-a?"]);
}

#[test]
fn an_update_is_certain_where_it_shows_the_version_that_it_replaced() {
    let mut shop = shop(&[]);
    shop.advance(MINUTE);
    let after = shop.stamp(&web("Initial"));
    let entry = shop.entry("update", &after, "team-a").with(json!({"objectRef": {"resourceVersion": "1"}}));
    relist(&mut shop, &[&after]);
    shop.report(&[with_response(entry, &after)]);
    assert_eq!(writes(&shop, HISTORY), ["update web team-a"]);
}

#[test]
fn a_write_from_before_the_gap_is_not_listed_and_what_the_list_found_has_no_user() {
    let mut shop = shop(&[]);
    let earlier = shop.entry("patch", &web("Off"), "team-b");
    shop.wait(MINUTE).unwrap();
    shop.advance(MINUTE);
    let deletion = shop.entry("delete", &web("Off"), "team-a");
    relist(&mut shop, &[]);
    shop.report(&[earlier, deletion]);
    assert_eq!((writes(&shop, HISTORY), shop.users(HISTORY)), (vec!["delete web team-a?".into()], vec!["-".into(); 3]));
}
