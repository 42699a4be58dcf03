//! Who is named after reports were dropped, on a clock that the test sets.

use serde_json::{Value, json};

use super::join::review;
use super::{HISTORY, SECOND, shop, users, web, with_response};
use crate::history::simulation::{MINUTE, Simulation};
use crate::support::objects::{Edit, deployment, vpa};
use crate::support::{Service, eventually};

fn stored(shop: &mut Simulation, namespace: &str, name: &str) -> Value {
    let stored = shop.store(&vpa(name, &deployment(namespace, name), "Off"));
    shop.wait(MINUTE).unwrap();
    stored
}

fn review_deletion(shop: &mut Simulation, user: &str, object: &Value) {
    shop.review(&review("DELETE", user, object, &Value::Null)).unwrap();
}

/// Sends reviews of refused deletions, over twice as many as a namespace has room for.
fn flood(shop: &mut Simulation, object: &Value) {
    let heavy = json!({"userInfo": {"groups": vec!["g".repeat(500); 100]}});
    let refused = review("DELETE", "flooder", object, &Value::Null).with(heavy);
    (0..100).for_each(|_| shop.review(&refused).unwrap());
}

/// Deletes it, and returns who is named for that.
fn deleter(shop: &mut Simulation, object: &Value) -> String {
    let before = shop.seq();
    shop.remove(object);
    shop.settle();
    shop.users(&format!("/v1/events?after={before}")).remove(0)
}

#[test]
fn a_flood_of_reviews_hides_neither_its_sender_nor_a_neighbour() {
    for user in ["flooder", "neighbour"] {
        let mut shop = shop(&[]);
        let [decoy, victim] = ["decoy", "victim"].map(|name| stored(&mut shop, "shop", name));
        flood(&mut shop, &decoy);
        review_deletion(&mut shop, user, &victim);
        assert_eq!(deleter(&mut shop, &victim), user);
    }
}

#[test]
fn a_users_own_dropped_reviews_cast_no_doubt_on_them() {
    let mut shop = shop(&[]);
    let victim = stored(&mut shop, "shop", "victim");
    flood(&mut shop, &victim);
    assert_eq!(deleter(&mut shop, &victim), "flooder");
}

#[test]
fn a_review_that_gave_way_still_rules_out_its_rival() {
    let mut shop = shop(&[]);
    let [decoy, victim] = ["decoy", "victim"].map(|name| stored(&mut shop, "shop", name));
    review_deletion(&mut shop, "team-a", &victim);
    flood(&mut shop, &decoy);
    review_deletion(&mut shop, "team-b", &victim);
    assert_eq!(deleter(&mut shop, &victim), "-");
}

#[test]
fn one_namespace_cannot_take_the_room_of_anothers_reviews() {
    let mut shop = shop(&[]);
    let [decoy, vault] =
        [("shop", "decoy"), ("bank", "vault")].map(|(namespace, name)| stored(&mut shop, namespace, name));
    review_deletion(&mut shop, "banker", &vault);
    flood(&mut shop, &decoy);
    assert_eq!(deleter(&mut shop, &vault), "banker");
}

/// The start of an entry, as an export leaves one that is too long.
const CUT_LINE: &str = r#"{"level":"RequestResponse","requestURI":"/apis[Truncated...]"#;

#[test]
fn an_unreadable_entry_leaves_only_the_names_that_need_no_other_entry() {
    let replaced = json!({"verb": "update", "objectRef": {"resourceVersion": "1"}});
    let by_time = json!({"level": "Metadata", "responseObject": null});
    for (kind, named) in [(json!({}), "-"), (by_time, "-"), (replaced, "team-a")] {
        let mut shop = shop(&[]);
        let entry = shop.edit(&web("Initial"), "team-a").with(kind);
        shop.audit(&format!("{CUT_LINE}\n{entry}")).unwrap();
        shop.settle();
        assert_eq!(shop.users(HISTORY), ["-", named]);
    }
}

#[test]
fn an_unreadable_entry_costs_no_name_beyond_its_neighbours() {
    let mut shop = shop(&[]);
    let [first, second, third] = ["Initial", "Recreate", "Off"].map(|mode| {
        shop.wait(MINUTE).unwrap();
        shop.edit(&web(mode), "team-a")
    });
    shop.audit(&format!("{first}\n{CUT_LINE}\n{second}\n{third}")).unwrap();
    shop.settle();
    assert_eq!(shop.users(HISTORY), ["-", "-", "-", "team-a"]);
}

#[test]
fn a_loss_outlasts_a_restart() {
    let mut shop = shop(&[]);
    let entry = shop.edit(&web("Initial"), "team-b");
    let next = shop.entry("get", &web("Off"), "reader");
    shop.audit(&format!("{CUT_LINE}\n{next}")).unwrap();
    shop.log_identities().unwrap();
    shop.while_closed(|_| ());
    shop.report(&[entry]);
    assert_eq!(shop.users(HISTORY), ["-", "-"]);
}

#[test]
fn a_whole_log_that_comes_later_gives_the_names_after_all() {
    let mut shop = shop(&[]);
    let entry = shop.edit(&web("Initial"), "team-a");
    shop.audit(&format!("{CUT_LINE}\n{entry}")).unwrap();
    shop.settle();
    shop.report(&[entry]);
    assert_eq!(shop.users(HISTORY), ["-", "team-a"]);
}

#[test]
fn a_loss_takes_back_a_name_that_was_given_by_time() {
    let mut shop = shop(&[]);
    shop.put(&[web("Initial")]);
    let [patch, get] = ["patch", "get"].map(|verb| shop.entry(verb, &web("Off"), "team-b"));
    shop.audit(&patch.to_string()).unwrap();
    shop.wait(5 * SECOND).unwrap();
    shop.log_identities().unwrap();
    let before = shop.users(HISTORY).remove(1);
    shop.audit(&format!("{CUT_LINE}\n{get}")).unwrap();
    shop.settle();
    assert_eq!([before, shop.users(HISTORY).remove(1)], ["team-b?", "-"]);
}

#[test]
fn a_long_outage_may_have_cost_the_webhook_its_last_batches() {
    let mut shop = shop(&[]);
    let lately = jiff::Timestamp::now() - 10 * MINUTE;
    let until_lately = lately.duration_since(shop.now().parse().unwrap());
    shop.wait(until_lately.unsigned_abs()).unwrap();
    let (idle_patch, other) = (shop.edit(&web("Initial"), "team-b"), shop.store(&deployment("shop", "new")));
    let creation = with_response(shop.entry("create", &other, "team-a"), &other);
    shop.close();

    let keys = super::intake::file("the-key");
    let flags = ["--data-dir", shop.data.to_str().unwrap(), "--webhook-key-file", keys.path().to_str().unwrap()];
    let service = Service::of(&[web("Initial")], &flags);
    service.post("/v1/audit/the-key", &json!({"kind": "EventList", "items": [idle_patch, creation]})).ok();
    let records = || service.items("/v1/events?kind=Identity");
    eventually("both to be joined", || records().as_array().unwrap().len() == 2);
    assert_eq!(users(&records()), ["-", "team-a"]);
}
