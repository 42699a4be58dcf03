//! `user=` and `path=`, the forms of a time, and what an event says of itself.

use serde_json::json;

use super::{HISTORY, shop, web};
use crate::history::simulation::{MINUTE, Simulation, seqs};
use crate::support::each;
use crate::support::objects::{Edit, deployment, pod};

/// `web` is created, edited by two users, and deleted.
fn edited() -> Simulation {
    let mut shop = shop(&[]);
    let labelled = json!({"metadata": {"labels": {"tier": "front"}}});
    let both = shop.edit(&web("Initial").with(labelled), "team-a");
    let unlabelled = shop.edit(&web("Initial"), "admin").with(json!({"impersonatedUser": {"username": "team-b"}}));
    shop.remove(&web("Off"));
    shop.report(&[both, unlabelled]);
    shop
}

#[test]
fn a_user_is_found_under_their_own_name_and_under_an_assumed_one() {
    let shop = edited();
    for route in [HISTORY, "/v1/events"] {
        let found =
            ["team-a", "team-b", "admin", "team"].map(|user| shop.users(&format!("{route}?user={user}")).join(" "));
        assert_eq!(found, ["team-a", "team-b", "team-b", ""], "{route}");
    }
}

#[test]
fn a_path_leaves_the_events_and_the_changes_under_it() {
    let shop = edited();
    for route in [HISTORY, "/v1/events"] {
        let events = shop.items(&format!("{route}?path=/spec"));
        assert_eq!(each(&events, "/type"), ["Added", "Modified", "Deleted"], "{route}");
        assert_eq!(each(&events[1]["changes"], "/path"), ["/spec/updatePolicy/updateMode"]);
        assert_eq!(shop.items(&format!("{route}?path=/spe")), json!([]));
    }
}

#[test]
fn a_path_reaches_into_a_list_that_was_replaced_whole() {
    let mut shop = shop(&[]);
    shop.put(&[web("Off")
        .with(json!({"spec": {"resourcePolicy": {"containerPolicies": [{"containerName": "*", "mode": "Off"}]}}}))]);
    let count = |field: &str| {
        seqs(&shop.items(&format!("{HISTORY}?path=/spec/resourcePolicy/containerPolicies/0/{field}"))).len()
    };
    assert_eq!([count("mode"), count("maxAllowed")], [1, 0]);
}

#[test]
fn an_edit_to_a_field_that_is_not_kept_is_under_spec() {
    let mut shop = shop(&[]);
    shop.put(&[1, 2].map(|generation| deployment("shop", "web").with(json!({"metadata": {"generation": generation}}))));
    let events = shop.items("/v1/events?kind=Deployment&path=/spec");
    assert_eq!(each(&events[1]["changes"], "/path"), ["/metadata/generation"]);
}

#[test]
fn a_path_that_is_no_pointer_is_refused() {
    let (status, problem) = shop(&[]).get("/v1/events?path=spec.updatePolicy").unwrap();
    assert!(status == 400 && problem["detail"].as_str().unwrap().contains("JSON Pointer such as /spec"), "{problem}");
}

#[test]
fn a_page_ends_early_and_goes_on_where_a_filter_finds_little() {
    let mut shop = shop(&[]);
    let relabelled = |round: usize| pod("shop", "busy", &round.to_string());
    shop.put(&Vec::from_iter((0..50_000).map(relabelled)));
    let entry = shop.edit(&web("Initial"), "team-a");
    shop.report(&[entry]);
    assert_eq!(
        Vec::from_iter(shop.pages("/v1/events?user=team-a").iter().map(|page| seqs(&page["items"]).len())),
        [0, 1]
    );
}

#[test]
fn every_form_of_a_time_is_taken() {
    let shop = shop(&[]);
    let moment = |at: &str| shop.ok(&format!("/v1/vpas?at={at}"))["asOf"]["time"].as_str().unwrap().to_owned();
    for form in ["2026-01-02", "2026-01-02T00:00:00Z", "2026-01-02+00:00:00+UTC", "2026-01-02T01:00:00+01:00"] {
        assert_eq!(moment(form), "2026-01-02T00:00:00.000Z", "{form}");
    }
    let ago = jiff::Timestamp::now().duration_since(moment("2h").parse().unwrap());
    assert_eq!((ago.as_secs_f64() / 3_600.0).round(), 2.0);
    assert_eq!(shop.get("/v1/events?since=2026-01-02T00:00:00").unwrap().0, 400, "it has no zone");
}

#[test]
fn a_finding_opens_and_closes_with_its_severity_and_message() {
    let mut shop = shop(&[]);
    shop.log_findings().unwrap();
    let finding = shop.items("/v1/findings")[0].take();
    shop.remove(&web("Off"));
    shop.log_findings().unwrap();
    let events = shop.items("/v1/events?kind=Finding");
    for field in ["severity", "message"] {
        assert_eq!(each(&events, &format!("/{field}")), [finding[field].as_str().unwrap(); 2]);
    }
}

#[test]
fn an_event_without_changes_says_what_it_was() {
    let mut shop = shop(&[]);
    shop.put(&[web("Off"), web("Initial")]);
    shop.remove(&web("Off"));
    let messages = ["created", "only its managedFields or its last-applied annotation changed", "", "deleted"];
    assert_eq!(each(&shop.items(HISTORY), "/message"), messages);
}

#[test]
fn a_deleted_vpa_is_missed_with_its_time_and_the_way_to_see_it() {
    let mut shop = shop(&[]);
    let (seq, entry) = (shop.remove(&web("Off")), shop.entry("delete", &web("Off"), "team-a"));
    shop.report(&[entry]);
    shop.seal().unwrap();
    shop.pass(MINUTE);
    let (status, problem) = shop.get("/v1/namespaces/shop/vpas/web").unwrap();
    assert_eq!(
        (status, &problem["deleted"]),
        (404, &json!({"seq": seq, "time": "2026-01-01T00:01:00.000Z", "withPodsAt": seq - 1}))
    );
    let detail = problem["detail"].as_str().unwrap();
    assert!(detail.contains("probably by team-a") && detail.contains(&format!("at={}", seq - 1)), "{detail}");
    assert_eq!(shop.ok(&format!("/v1/namespaces/shop/vpas/web?at={}", seq - 1))["mode"], "Off");
}
