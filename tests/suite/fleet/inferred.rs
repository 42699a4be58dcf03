//! Each change is listed once, though replicas see it in different steps and an etcd may repeat its versions.

use serde_json::{Value, json};

use super::{WHOLE_LOG, web};
use crate::history::simulation::{MINUTE, Simulation};
use crate::support::objects::{Edit, pod, recommendation};
use crate::support::{ClickHouse, each};

const MODE: &str = "/spec/updatePolicy/updateMode";

/// The object as the cluster had it at a resourceVersion.
fn at(version: u64, object: &Value) -> Value {
    object.clone().with(json!({"metadata": {"uid": "the-uid", "resourceVersion": version.to_string()}}))
}

/// Gives each its next resourceVersion, from 1.
fn versions<const N: usize>(objects: [Value; N]) -> [Value; N] {
    let mut numbers = 1..;
    objects.map(|object| at(numbers.next().unwrap(), &object))
}

impl Simulation {
    fn watches(&mut self, objects: &[Value]) -> &mut Self {
        for object in objects {
            self.advance(MINUTE);
            self.watch(object["kind"].as_str().unwrap(), [object.to_string()]).unwrap();
        }
        self
    }

    fn infers(&mut self, object: &Value) -> &mut Self {
        self.advance(60 * MINUTE);
        self.list(object["kind"].as_str().unwrap(), [object.to_string()]).unwrap();
        self
    }

    /// Stays in touch with the cluster until after every other replica's list.
    fn goes_on(&mut self) {
        self.wait(600 * MINUTE).unwrap();
    }
}

/// The edits of two replicas, each as how it was seen and its paths. The commands and the view must agree.
#[track_caller]
fn edits(live: impl FnOnce(&mut Simulation, &mut Simulation)) -> Vec<String> {
    let (database, mut first, mut second) = (ClickHouse::start(), Simulation::new(&[]), Simulation::new(&[]));
    live(&mut first, &mut second);
    second.ship(&database, "a");
    first.ship(&database, "a");
    let in_view = database.sql(
        "SELECT concat(seen, ' ', arrayStringConcat(paths, ' ')) FROM events
        WHERE type = 'Modified' AND name = 'web' AND class != 'recommendations' ORDER BY time, seq",
    );
    let answer = database.json("events -A --since 2020-01-01 --name web --class all");
    let is_update = |event: &&Value| {
        event["inferred"] == false
            && each(&event["changes"], "/path").iter().all(|path| path.contains("/recommendation"))
    };
    let listed =
        answer["items"].as_array().unwrap().iter().filter(|event| event["type"] == "Modified" && !is_update(event));
    let listed = Vec::from_iter(listed.map(|event| {
        let seen = if event["inferred"] == true { "inferred" } else { "live" };
        format!("{seen} {}", each(&event["changes"], "/path").join(" "))
    }));
    assert_eq!(listed, in_view.lines().collect::<Vec<_>>());
    listed
}

fn edit_then_recommendation() -> [Value; 3] {
    versions([("Recreate", 100), ("Off", 100), ("Off", 200)].map(|(mode, cpu)| web(mode).with(recommendation(cpu))))
}

fn labelled(object: Value) -> Value {
    object.with(json!({"metadata": {"labels": {"team": "a"}}}))
}

#[test]
fn an_edit_that_one_replica_watched_and_another_inferred_is_listed_once() {
    let story = edit_then_recommendation();
    let listed = edits(|first, second| {
        first.watches(&story).goes_on();
        second.watches(&story[..1]).infers(&story[2]);
    });
    assert_eq!(listed, [format!("live {MODE}")]);
}

#[test]
fn a_recommendation_that_no_replica_watched_stays_in_the_inferred_edit() {
    let story = edit_then_recommendation();
    let listed = edits(|first, second| {
        first.watches(&story[..2]);
        second.watches(&story[..1]).infers(&story[2]);
    });
    assert!(listed.len() == 2 && listed[1].starts_with("inferred /status/recommendation"), "{listed:?}");
    assert!(!listed[1].contains(MODE), "{listed:?}");
}

#[test]
fn a_value_that_no_replica_watched_stays_though_an_earlier_one_of_its_field_was() {
    let story = versions(["Recreate", "Off", "Initial", "Off"].map(web));
    let listed = edits(|first, second| {
        first.watches(&story[..3]);
        second.watches(&story[..1]).infers(&story[3]);
    });
    assert_eq!(listed, ["live", "live", "inferred"].map(|seen| format!("{seen} {MODE}")));
}

#[test]
fn a_change_from_before_the_other_replica_began_stays_though_that_watched_the_same_version() {
    let story = versions([web("Recreate"), web("Off"), labelled(web("Off"))]);
    let listed = edits(|first, second| {
        first.watches(&story[1..]).goes_on();
        second.watches(&story[..1]).infers(&story[2]);
    });
    assert_eq!(listed, ["live /metadata/labels/team".to_owned(), format!("inferred {MODE}")]);
}

#[test]
fn an_edit_that_both_replicas_inferred_at_different_versions_is_listed_once() {
    let story = versions([web("Recreate"), web("Off"), labelled(web("Off"))]);
    let listed = edits(|first, second| {
        first.watches(&story[..1]).infers(&story[1]).watches(&story[2..]).goes_on();
        second.watches(&story[..1]).infers(&story[2]).goes_on();
    });
    assert_eq!(listed, [format!("inferred {MODE}"), "live /metadata/labels/team".to_owned()]);
}

#[test]
fn a_list_that_one_replica_watched_change_in_steps_is_not_listed_again_as_a_whole() {
    let with_policies = |policies: &[(&str, &str)]| {
        let policies =
            Value::from_iter(policies.iter().map(|(name, mode)| json!({"containerName": name, "mode": mode})));
        web("Off").with(json!({"spec": {"resourcePolicy": {"containerPolicies": policies}}}))
    };
    let [one, two, edited] =
        [&[("a", "Auto")][..], &[("a", "Auto"), ("b", "Auto")], &[("a", "Auto"), ("b", "Off")]].map(with_policies);
    let story = versions([one, two, edited.clone(), edited.with(recommendation(100))]);
    let listed = edits(|first, second| {
        first.watches(&story).goes_on();
        second.watches(&story[..1]).infers(&story[3]);
    });
    assert_eq!(listed, ["", "/1/mode"].map(|rest| format!("live /spec/resourcePolicy/containerPolicies{rest}")));
}

#[test]
fn a_pods_change_is_listed_once_though_the_version_that_was_inferred_made_no_event() {
    let story =
        versions([pod("shop", "web", "x"), labelled(pod("shop", "web", "x")), labelled(pod("shop", "web", "x"))]);
    let listed = edits(|first, second| {
        first.watches(&story);
        second.watches(&story[..1]).infers(&story[2]);
    });
    assert_eq!(listed, ["live /metadata/labels/team"]);
}

/// `live` goes on from a VPA that was made and edited once.
#[track_caller]
fn assert_agrees_after_restore(live: impl FnOnce(&mut Simulation)) {
    let (database, mut store) = (ClickHouse::start(), Simulation::new(&[]));
    let story = versions(["Recreate", "Off"].map(web));
    store.watches(&story);
    store.ship(&database, "a");
    live(&mut store);
    store.wait_until_shipped(&database);
    database.assert_agrees("a", &store.url(), WHOLE_LOG);
}

/// Takes the cluster back to the VPA's first version.
fn restore(store: &mut Simulation) {
    store.advance(MINUTE);
    store.compare("VerticalPodAutoscaler", [at(1, &web("Recreate")).to_string()]).unwrap();
}

#[test]
fn two_edits_that_share_a_version_across_an_etcd_restore_are_both_listed() {
    assert_agrees_after_restore(|store| {
        restore(store);
        store.watches(&[at(2, &web("Initial"))]);
    });
}

#[test]
fn an_edit_that_is_made_again_after_an_etcd_restore_and_inferred_is_listed() {
    assert_agrees_after_restore(|store| {
        restore(store);
        store.infers(&at(3, &web("Off")));
    });
}

#[test]
fn an_object_that_an_etcd_restore_brings_back_comes_and_goes_twice() {
    assert_agrees_after_restore(|store| {
        store.remove(&web("Off"));
        restore(store);
        store.remove(&web("Off"));
    });
}
