//! Reports of past moments, and kept reports that must not outlive their truth.

use super::*;
use crate::effects::stage::{VPA, admitted, mode};
use crate::history::simulation::Simulation;

const DAY: u64 = 86_400;

fn excess(stage: &Stage, query: &str) -> Value {
    stage.ask(&format!("/v1/workloads{query}"))["total"]["cpu"]["excess"].take()
}

#[test]
fn what_was_freed_since_is_the_difference_of_two_calls() {
    let mut stage = Stage::web(2, "Recreate");
    stage.recommend(40, 128);
    let then = stage.now();
    stage.wait(10 * DAY);
    stage.evict("web-0", true);
    stage.start("web-2", admitted("40m", "128Mi"));
    stage.seal().unwrap();
    assert_eq!([excess(&stage, &format!("?at={then}")), excess(&stage, "")], [json!(0.12), json!(0.06)]);
}

#[test]
fn a_moment_before_the_retained_pods_is_refused_and_not_reported_as_empty() {
    let mut stage = Stage::empty(&["--retain-pods=2d"]).with_web(2, "Recreate");
    let then = stage.now();
    for day in 0..5 {
        stage.wait(DAY);
        stage.start(&format!("web-of-day-{day}"), json!({}));
        stage.seal().unwrap();
    }
    let (status, problem) = stage.get(&format!("/v1/workloads?at={then}")).unwrap();
    assert_eq!((status, &problem["class"]), (410, &json!("pods")), "{problem}");
}

/// A second stage, which has been asked nothing before, has nothing kept.
#[test]
fn a_report_is_the_same_whatever_was_asked_before() {
    let changes: [fn(&mut Stage); 8] = [
        |it| it.edit(targets(&[["main", "300m", "1Gi"]])),
        |it| it.remove("Pod", "web-0"),
        |it| it.patch(VPA, "db", targets(&[["main", "1", "1Gi"]])),
        |it| it.edit(mode("Off")),
        |it| it.remove("ReplicaSet", "cart-rs"),
        |it| it.remove(VPA, "web"),
        |it| it.forbid("StatefulSet").unwrap(),
        |it| it.forbid("Pod").unwrap(),
    ];
    let report = |stage: &Stage, at: &str| stage.ask(&format!("/v1/workloads?at={at}")).with(json!({"asOf": null}));
    let (mut asked, mut seen) = (staged(&review()), Vec::new());
    for done in 0..=changes.len() {
        let mut fresh = staged(&review());
        changes[..done].iter().for_each(|change| change(&mut fresh));
        let expected = report(&fresh, "");
        assert!(seen.last().is_none_or(|(_, last)| *last != expected), "change {done} changed nothing");
        assert_eq!(report(&asked, ""), expected, "after {done} changes");
        seen.push((asked.seq(), expected));
        for (seq, expected) in seen.iter().rev().chain(&seen) {
            assert_eq!(report(&asked, &seq.to_string()), *expected, "at {seq}, after {done} changes");
        }
        changes.get(done).into_iter().for_each(|change| change(&mut asked));
    }
}

#[test]
fn after_a_restart_a_report_of_the_past_is_not_taken_for_the_present() {
    let (mut store, [deployment, set, pod]) = (Simulation::new(&[]), crate::support::objects::app("shop", "web"));
    let then = store.put(&[deployment, set, pod.clone()]);
    store.put(&[pod.with(json!({"metadata": {"name": "second"}}))]);
    store.while_closed(|_| ());
    let pods = |at: &str| store.ok(&format!("/v1/workloads?namespace=shop&at={at}"))["items"][0]["pods"].take();
    assert_eq!([pods(&then.to_string()), pods("")], [1, 2]);
}
