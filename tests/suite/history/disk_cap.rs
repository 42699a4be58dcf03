//! `--max-disk`, at its minimum, against the folder's real size.

use std::os::unix::fs::MetadataExt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde_json::{Value, json};

use super::simulation::{MINUTE, Simulation};
use crate::support::SetOnDrop;
use crate::support::chance::noise;
use crate::support::objects::{Edit, deployment, pod, recommendation, vpa};

const CAP: u64 = 32 << 20;

fn size(folder: &std::path::Path) -> u64 {
    let files = walkdir::WalkDir::new(folder).into_iter().flatten().filter_map(|entry| entry.path().metadata().ok());
    files.map(|file| file.len().max(file.blocks() * 512)).sum()
}

fn padded(object: Value, random: &mut fastrand::Rng, bytes: usize) -> Value {
    object.with(json!({"metadata": {"labels": {"padding": noise(random, bytes)}}}))
}

fn numbered(index: usize) -> Value {
    vpa(&format!("vpa-{index}"), &deployment("shop", &format!("app-{index}")), "Off")
}

#[test]
fn recommendations_go_first_then_pods_then_changes_and_the_folder_stays_under() {
    let (mut store, mut random) = (Simulation::new(&["--max-disk=32MiB"]), fastrand::Rng::with_seed(1));
    let (data, is_done) = (store.data.clone(), AtomicBool::new(false));
    let peak = std::thread::scope(|scope| {
        // Between the steps too: a merge holds its segments twice.
        let sampler = scope.spawn(|| {
            let samples = std::iter::repeat_with(|| {
                std::thread::sleep(Duration::from_millis(20));
                size(&data)
            });
            samples.take_while(|_| !is_done.load(Ordering::Relaxed)).max().unwrap()
        });
        let done = SetOnDrop(&is_done);
        fill(&mut store, &mut random);
        drop(done);
        sampler.join().unwrap()
    });
    assert!(peak <= CAP, "{peak}");

    let status = store.ok("/v1/status");
    assert_eq!(status["store"]["error"], Value::Null);
    assert_eq!(store.items("/v1/vpas").as_array().unwrap().len(), 41);
    assert_eq!(store.pruned("/v1/overlaps?at=100"), "changes");
    store.run("verify");
}

/// Writes of every class, until several times the budget has gone through each.
fn fill(store: &mut Simulation, random: &mut fastrand::Rng) {
    let vpas = Vec::from_iter((0..40).map(numbered));
    store.put(&vpas);
    let mut given_up = Vec::new();
    for _ in 0..150 {
        let mut objects = Vec::new();
        for vpa in &vpas[..10] {
            let mut update = vpa.clone().with(recommendation(random.u64(1..1_000_000)));
            update["status"]["recommendation"]["padding"] = json!(noise(random, 5_000));
            objects.push(update);
        }
        objects.extend((0..10).map(|index| padded(pod("shop", &format!("pod-{index}"), "web"), random, 20_000)));
        objects.extend((0..15).map(|_| padded(numbered(40), random, 8_000)));
        store.put(&objects);
        store.pass(MINUTE);
        let [changes, pods, recommendations] = store.reach();
        for (class, reach) in [("changes", changes), ("pods", pods), ("recommendations", recommendations)] {
            if reach > 0 && !given_up.contains(&class) {
                given_up.push(class);
            }
        }
        assert!(changes <= pods && (pods == 0 || recommendations > 0), "{:?}", store.reach());
    }
    given_up.retain(|class| *class != "recommendations");
    assert_eq!(given_up, ["pods", "changes"]);
}

#[test]
fn recommendations_alone_never_cost_pods_or_changes() {
    let (mut store, mut random) = (Simulation::new(&["--max-disk=32MiB"]), fastrand::Rng::with_seed(1));
    store.put(&[pod("shop", "web", "web"), numbered(0)]);
    for _ in 0..60 {
        let updates = (0..10).map(|_| {
            let container = json!({"containerName": noise(&mut random, 60_000)});
            numbered(0).with(json!({"status": {"recommendation": {"containerRecommendations": [container]}}}))
        });
        store.put(&Vec::from_iter(updates));
        store.pass(MINUTE);
    }
    let [changes, pods, recommendations] = store.reach();
    assert_eq!([changes, pods], [0, 0]);
    assert!(0 < recommendations && recommendations < store.seq() - 100, "it keeps what fits: {recommendations}");
    assert!(size(&store.data) <= CAP);
}

#[test]
fn a_cap_below_the_live_objects_is_reported_and_not_chased() {
    let (mut store, mut random) = (Simulation::new(&["--max-disk=32MiB"]), fastrand::Rng::with_seed(1));
    let first = store.put(&[numbered(0)]);
    store.put(&[numbered(0).with(json!({"spec": {"updatePolicy": {"updateMode": "Initial"}}}))]);
    store.put(&Vec::from_iter((0..1_200).map(|step| numbered(1).with(recommendation(step + 1)))));
    // Each VPA's last recommendation is live too, though it is no part of the state.
    for index in 2..150 {
        let container = json!({"containerName": noise(&mut random, 10_000)});
        let recommended = json!({"status": {"recommendation": {"containerRecommendations": [container]}}});
        store.put(&[numbered(index), numbered(index).with(recommended)]);
    }
    let mut labelled = || json!({"metadata": {"labels": {"padding": noise(&mut random, 10_000)}}});
    store.put(&Vec::from_iter((0..1_700).map(|index| pod("shop", &format!("pod-{index}"), "web").with(labelled()))));
    (0..3).for_each(|_| store.pass(MINUTE));

    let status = store.ok("/v1/status");
    assert!(status["store"]["error"].as_str().is_some_and(|it| it.contains("--max-disk")), "{status}");
    assert_eq!(store.ok(&format!("/v1/namespaces/shop/vpas/vpa-0?at={first}"))["mode"], "Off");
    assert_eq!(store.vpa_of("shop", "pod-0").unwrap(), None);
}
