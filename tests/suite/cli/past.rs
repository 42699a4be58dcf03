//! `history`, `events`, `--at` and `--since`.

use std::time::Duration;

use serde_json::json;
use vpa_index::harness::Harness;

use super::{Workdir, assert_refused, column};
use crate::support::objects::{Edit, app, recommendation, vpa};
use crate::support::{Service, each};

const HOUR: Duration = Duration::from_secs(3_600);

/// In `data`: a VPA that was made 4.5 hours ago, got a recommendation each hour, and was turned
/// off 1.5 hours ago.
fn with_history() -> Workdir {
    let dir = Workdir::new();
    let mut harness = Harness::open(dir.path("data").as_ref(), &[]).unwrap();
    let elapsed = jiff::Timestamp::now().duration_since(harness.now().parse().unwrap()).unsigned_abs();
    harness.advance(elapsed - HOUR * 9 / 2);
    let web = app("default", "web");
    web.iter().for_each(|it| harness.watch(it["kind"].as_str().unwrap(), [it.to_string()]).unwrap());
    for (version, (mode, cpu)) in
        [("Recreate", 100), ("Recreate", 400), ("Recreate", 800), ("Off", 800)].iter().enumerate()
    {
        let identity = json!({"metadata": {"uid": "web", "resourceVersion": (version + 1).to_string()}});
        let vpa = vpa("web", &web[0], mode).with(recommendation(*cpu)).with(identity);
        harness.watch("VerticalPodAutoscaler", [vpa.to_string()]).unwrap();
        harness.advance(HOUR);
    }
    dir
}

#[test]
fn at_takes_a_while_a_time_or_a_sequence_number() {
    let dir = with_history();
    let mode_at = |at: &str| column(&dir.run(&format!("vpas --data-dir data --at {at}")), 2).join("");
    assert_eq!(["5h", "2h", "1h"].map(mode_at), ["", "Recreate", "Off"]);
    let change = dir.run("history web --since 2h --data-dir data -o json").json()["items"][0].clone();
    let seq = change["seq"].as_u64().unwrap();
    assert_eq!(mode_at(change["time"].as_str().unwrap()), "Off");
    assert_eq!([seq - 1, seq].map(|seq| mode_at(&seq.to_string())), ["Recreate", "Off"]);
    assert!(dir.run("why pod web-pod --at 2h --data-dir data").out.starts_with("vpa/web controls the pod"));
    assert_refused(&dir.run("vpas --at 2020-01-01T00:00:00Z --data-dir data"), &["`status` shows how far back"]);
}

#[test]
fn events_end_at_a_sequence_number_inside_a_commit() {
    let (dir, service) = (Workdir::new(), Service::start(&["--from", super::SHOP]));
    let seqs = |flags: &str| {
        let ran = dir.run(&format!("events -A --kind vpa -o json --server {} {flags}", service.url));
        each(&ran.json()["items"], "/seq")
    };
    let all = seqs("");
    assert_eq!(seqs(&format!("--at {}", all[1])), all[..2]);
}

#[test]
fn a_pod_that_is_not_there_may_be_asked_for_in_the_past() {
    assert_refused(&with_history().run("why pod gone --data-dir data"), &["ask with --at"]);
}

#[test]
fn history_shows_sparklines_and_then_diffs_newest_first() {
    let dir = with_history();
    let shown = dir.run("history web --data-dir data").out;
    let paragraphs: Vec<&str> = shown.split("\n\n").collect();
    let sparklines = "\
CONTAINER   RESOURCE   RECOMMENDED   MIN     MAX     LAST    REQUEST   TEMPLATE
main        cpu        ▁▄█           100m    800m    800m    100m      100m
main        memory     ▁▄█           100Mi   800Mi   800Mi   128Mi     128Mi";
    assert_eq!(paragraphs[0], sparklines);
    let diff = "Modified\n- /spec/updatePolicy/updateMode: Recreate\n+ /spec/updatePolicy/updateMode: Off";
    assert!(
        paragraphs.len() == 3 && paragraphs[1].ends_with(diff) && paragraphs[2].contains("Added\n+ /spec/"),
        "{shown}"
    );

    let events = |flags: &str| dir.run(&format!("{flags} --data-dir data")).out.matches("event ").count();
    assert_eq!(
        ["history web --since 2h", "history web --at 2h", "history web --recommendations"].map(events),
        [1, 1, 4]
    );
    // Without --since, it is the hour up to --at.
    assert_eq!(
        ["events", "events --at 1h", "events --since 5h --kind deploy", "events --since 5h --kind po"].map(events),
        [0, 1, 1, 1]
    );
    assert_refused(&dir.run("history web --since 1h --at 2h --data-dir data"), &["earlier than --at"]);
}

#[test]
fn an_initial_event_of_files_answers_as_of_the_end_of_their_loading() {
    let service = crate::support::Service::start(&["--from", super::SHOP]);
    let first_seen = &service.items("/v1/namespaces/shop/vpas/web/history")[0]["seq"];
    assert_eq!(
        service.items(&format!("/v1/namespaces/shop/vpas/web/pods?at={first_seen}")).as_array().unwrap().len(),
        2
    );
}
