//! An identity lasts as long as its event.

use serde_json::json;

use super::{HISTORY, shop, web};
use crate::history::simulation::{DAY, HOUR, Simulation, seqs};
use crate::support::each;
use crate::support::objects::{Edit, deployment, pod, recommendation};

fn edited(flags: &[&'static str]) -> Simulation {
    let mut shop = shop(flags);
    let entry = shop.edit(&web("Initial"), "team-a");
    shop.report(&[entry]);
    shop
}

#[test]
fn it_is_in_a_backup_whether_sealed_or_not() {
    let mut shop = edited(&[]);
    shop.seal().unwrap();
    let entry = shop.edit(&web("Off"), "team-b");
    shop.report(&[entry]);
    shop.back_up_and_restore();
    ["verify", "rebuild"].into_iter().for_each(|command| shop.run(command));
    assert_eq!(shop.users(HISTORY), ["-", "team-a", "team-b"]);
}

#[test]
fn the_whole_log_has_it_as_a_record_and_so_no_hole() {
    let shop = edited(&[]);
    let events = shop.items("/v1/events");
    assert_eq!(seqs(&events), Vec::from_iter(1..=shop.seq()));
    let record = &events[shop.seq() as usize - 1];
    assert_eq!(
        (&record["type"], &record["kind"], &record["about"]),
        (&json!("Identified"), &json!("Identity"), &shop.items(HISTORY)[1])
    );
}

#[test]
fn a_last_change_from_before_the_horizon_keeps_it() {
    let mut shop = edited(&["--retain-changes=10d"]);
    for day in 0..30 {
        shop.put(&[deployment("shop", "busy").with(json!({"spec": {"replicas": day}}))]);
        shop.pass(DAY);
    }
    shop.run("verify");
    assert_eq!(shop.users(HISTORY), ["team-a"]);
}

#[test]
fn that_of_a_pod_goes_with_the_pods() {
    let mut shop = edited(&["--retain-pods=1d"]);
    let stored = shop.store(&pod("shop", "passing", "web"));
    shop.report(&[super::with_response(shop.entry("create", &stored, "controller"), &stored)]);
    let kept = |shop: &Simulation| each(&shop.items("/v1/events?kind=Identity"), "/user/name");
    assert_eq!(kept(&shop), ["team-a", "controller"]);
    shop.pass(2 * DAY);
    assert_eq!(kept(&shop), ["team-a"]);
}

#[test]
fn a_thinned_hour_has_no_user() {
    let mut shop = shop(&["--retain-full-recommendations=1h"]);
    let entries = [100, 200].map(|cpu| shop.edit(&web("Off").with(recommendation(cpu)), "recommender"));
    shop.report(&entries.map(|entry| entry.with(serde_json::json!({"objectRef": {"subresource": "status"}}))));
    let all = format!("{HISTORY}?recommendations=true");
    assert_eq!(shop.users(&all), ["-", "recommender", "recommender"]);
    shop.pass(3 * HOUR);
    shop.run("verify");
    assert_eq!(shop.users(&all), ["-", "-"]);
}

#[test]
fn turning_identities_off_hides_those_that_are_stored() {
    let mut shop = edited(&[]);
    shop.remove(&web("Off"));
    shop.reopen_with(&["--no-identities"]);
    for path in ["/v1/events", "/v1/events?kind=Identity", HISTORY, "/v1/namespaces/shop/vpas/web/timeline"] {
        assert!(!shop.items(path).to_string().contains("team-a"), "{path}");
    }
    assert_eq!(shop.items("/v1/events?user=team-a"), json!([]));
}
