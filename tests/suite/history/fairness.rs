//! What one tenant's objects cost, and that they cost nobody else's history.

use serde_json::{Value, json};

use super::simulation::{DAY, MINUTE, Simulation, seqs};
use crate::support::chance::noise;
use crate::support::each;
use crate::support::objects::{Edit, deployment, job, katalyst_vpa, recommendation, vpa};

fn labelled(object: &Value, count: usize) -> Value {
    object.clone().with(json!({"metadata": {"labels": {"count": count.to_string()}}}))
}

#[test]
fn an_edit_to_a_large_object_costs_about_what_changed() {
    const SIZE: usize = 200_000;
    let (mut store, note) = (Simulation::new(&[]), noise(&mut fastrand::Rng::with_seed(1), SIZE));
    let large =
        vpa("large", &deployment("shop", "web"), "Off").with(json!({"metadata": {"annotations": {"note": note}}}));
    let mut edits = Vec::new();
    for round in 0..3 {
        edits.extend((0..30).map(|count| store.put(&[labelled(&large, 30 * round + count)])));
        // Patches must outlive a restart, and the sealing of what they are patches to.
        store.while_closed(|_| ());
        edits.push(store.put(&[labelled(&large, 1_000 + round)]));
        store.seal().unwrap();
    }
    let stored = store.ok("/v1/status")["store"]["logicalBytes"].as_u64().unwrap() as usize;
    assert!(stored.max(store.backup().len()) < 4 * SIZE, "{stored} bytes for {} edits", edits.len());

    store.back_up_and_restore();
    assert_eq!(seqs(&store.items("/v1/namespaces/shop/vpas/large/history")), edits);
    let then = store.ok(&format!("/v1/namespaces/shop/vpas/large?at={}", edits[40]))["object"]["metadata"].take();
    assert_eq!((&then["labels"]["count"], &then["annotations"]["note"]), (&json!("39"), &json!(note)));
}

/// Returns the first edits' last sequence number, and how many events `quiet/web` has.
fn cut_by_a_noisy_namespace() -> (Simulation, u64, usize) {
    let (mut store, mut random) = (Simulation::new(&["--max-disk=32MiB"]), fastrand::Rng::with_seed(1));
    let [quiet, noisy] = ["quiet", "noisy"].map(|namespace| vpa("web", &deployment(namespace, "web"), "Off"));
    store.put(&["quiet", "noisy"].map(|namespace| deployment(namespace, "other")));
    let (first, mut edits) = (store.put(&[noisy.clone(), quiet.clone()]), 1);
    let old = vpa("old", &deployment("quiet", "old"), "Off");
    store.put(std::slice::from_ref(&old));
    store.remove(&old);
    let capped = |store: &Simulation| {
        let metrics = String::from_utf8(store.request("/metrics", None).unwrap().1).unwrap();
        metrics.contains("\nvpa_index_history_capped{class=\"changes\"} 1\n")
    };
    while !capped(&store) {
        let note = json!({"metadata": {"annotations": {"note": noise(&mut random, 200_000)}}});
        store.put(&[noisy.clone().with(note), labelled(&quiet, edits)]);
        store.pass(MINUTE);
        edits += 1;
        assert!(edits < 500, "the cap was never reached");
    }
    (store, first, edits)
}

#[test]
fn an_answer_about_all_namespaces_names_the_cut_one_and_has_the_others() {
    let (store, first, _) = cut_by_a_noisy_namespace();
    let of_state = ["vpas", "findings", "workloads"].map(|list| format!("/v1/{list}?at={first}"));
    let of_log = ["/v1/vpas?deleted=true", "/v1/events?since=2026-01-01&class=changes", "/v1/events?after=0"];
    for path in of_state.iter().map(String::as_str).chain(of_log) {
        let answer = store.ok(path);
        assert!(answer["unknown"][0].as_str().is_some_and(|cause| cause.contains("namespace noisy")), "{path}");
        assert!(answer["items"].to_string().contains(r#""namespace":"quiet""#), "{path}: {answer}");
    }
    assert_eq!(each(&store.items(&of_state[0]), "/namespace"), ["quiet"]);
    assert!(store.ok(&format!("/v1/overlaps?at={first}"))["unknown"].to_string().contains("namespace noisy"));
}

#[test]
fn at_the_cap_the_namespace_that_uses_the_most_gives_first() {
    let (mut store, first, edits) = cut_by_a_noisy_namespace();
    for _ in 0..2 {
        assert_eq!(seqs(&store.items("/v1/namespaces/quiet/vpas/web/history")).len(), edits);
        assert_eq!(
            seqs(&store.items("/v1/events?namespace=quiet&kind=VerticalPodAutoscaler&after=0")).len(),
            edits + 2
        );
        assert_eq!(
            store.ok(&format!("/v1/findings?namespace=quiet&at={first}"))["items"][0]["reason"],
            "TargetMissing"
        );
        for path in
            ["/v1/namespaces/noisy/vpas/web?at=", "/v1/events?namespace=noisy&after=", "/v1/events?follow=true&after="]
        {
            let (status, problem) = store.get(&format!("{path}{first}")).unwrap();
            let detail = problem["detail"].as_str().unwrap();
            assert!(status == 410 && detail.contains("namespace noisy") && detail.contains("--max-disk"), "{problem}");
        }
        let reach = store.ok("/v1/status")["retention"]["changes"].take();
        assert_eq!((each(&reach["cut"], "/namespace"), &reach["capped"]), (vec!["noisy".into()], &json!(true)));
        store.ok(&format!("/v1/namespaces/noisy/vpas/web?at={}", reach["cut"][0]["seq"]));
        store.back_up_and_restore();
    }
}

#[test]
fn a_job_is_retained_as_pods_are_unless_a_vpa_targets_it() {
    let mut store = Simulation::new(&[]);
    let [passing, targeted, adopted] = ["passing", "targeted", "adopted"].map(|name| job("ci", name));
    store.put(&[vpa("targeted", &targeted, "Initial"), passing.clone(), targeted.clone(), adopted.clone()]);
    let active = |job: &Value| job.clone().with(json!({"status": {"active": 1}}));
    let then = store.put(&[vpa("adopted", &adopted, "Initial"), active(&adopted), active(&passing)]);
    [&passing, &targeted, &adopted].into_iter().for_each(|job| _ = store.remove(job));
    let logged = |store: &Simulation, query: &str| {
        let events = store.items(&format!("/v1/events?kind=Job{query}"));
        Vec::from_iter(std::iter::zip(each(&events, "/type"), each(&events, "/name")).map(|(a, b)| format!("{a} {b}")))
    };
    let lasting = ["Added targeted", "Modified adopted", "Deleted targeted", "Deleted adopted"];
    assert_eq!(logged(&store, "&class=changes"), lasting);
    assert_eq!(
        logged(&store, "&class=pods"),
        ["Added passing", "Added adopted", "Modified passing", "Deleted passing"]
    );

    store.pass(20 * DAY);
    assert_eq!(logged(&store, ""), lasting);
    let check = |target: &Value| {
        let proposed = vpa("second", target, "Initial").to_string();
        store.request(&format!("/v1/overlaps/check?at={then}"), Some(&proposed)).unwrap().0
    };
    assert_eq!([&targeted, &adopted].map(check), [200, 200]);
    store.run("verify");
}

#[test]
fn a_recommendation_of_another_shape_is_still_a_recommendation() {
    let web = deployment("shop", "web");
    let newer = |cpu: u64| {
        let mut vpa = vpa("web", &web, "Off").with(recommendation(cpu));
        vpa["status"]["recommendation"]["containerRecommendations"][0]["confidence"] = json!(cpu);
        vpa.with(json!({"status": {"recommendation": {"podRecommendation": {"target": {"cpu": format!("{cpu}m")}}}}}))
    };
    let katalyst = |cpu: u64| {
        let resources = json!([{"containerName": "main", "requests": {"target": {"cpu": format!("{cpu}m")}}}]);
        katalyst_vpa("web", &web).with(json!({"status": {"containerResources": resources}}))
    };
    for versions in [[100, 200, 300].map(newer), [100, 200, 300].map(katalyst)] {
        let (mut store, kind) = (Simulation::new(&[]), versions[0]["kind"].as_str().unwrap());
        let last = store.put(&versions);
        store.seal().unwrap();
        let of_class = |class: &str| seqs(&store.items(&format!("/v1/events?kind={kind}&class={class}")));
        assert_eq!((of_class("changes"), of_class("recommendations")), (vec![last - 2], vec![last - 1, last]));
        for (at, version, cpu) in [(last - 1, &versions[1], "200m"), (last, &versions[2], "300m")] {
            let shown = store.ok(&format!("/v1/namespaces/shop/vpas/web?kind={kind}&at={at}"));
            assert_eq!(shown["recommendation"]["containerRecommendations"][0]["target"]["cpu"], cpu);
            assert_eq!(shown["object"]["status"], version["status"]);
        }
    }
}
