//! Damage costs the span of history that it touched, and no more.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::damage::{flip_throughout, set_aside};
use super::simulation::{DAY, Simulation, seqs, upkeep};
use crate::support::each;
use crate::support::objects::{Edit, app, deployment, recommendation, vpa};

const WEB: &str = "/v1/namespaces/shop/vpas/web";

/// Three days of edits and recommendations, each day sealed alone, and a fourth still in sled.
/// Returns each day's edits.
fn days(store: &mut Simulation) -> Vec<Vec<u64>> {
    store.put(&app("shop", "web"));
    store.put(&[
        vpa("idle", &deployment("shop", "idle"), "Off"),
        vpa("idle", &deployment("shop", "idle"), "Off").with(recommendation(7)),
    ]);
    let day = |day: u64| {
        store.seal().unwrap();
        store.advance(8 * DAY);
        let edit = |step: u64| {
            let web = vpa("web", &deployment("shop", "web"), "Recreate")
                .with(recommendation(1))
                .with(json!({"metadata": {"labels": {"edit": format!("{day}-{step}")}}}));
            store.put(&[web.clone(), web.with(recommendation(100 * day + step + 2))]) - 1
        };
        Vec::from_iter((0..20).map(edit))
    };
    Vec::from_iter((0..4).map(day))
}

const KEEP_ALL: [&str; 3] = ["--retain-pods=99d", "--retain-recommendations=99d", "--retain-full-recommendations=99d"];

/// A class's segments, newest first.
fn segments(store: &Simulation, class: char) -> Vec<PathBuf> {
    let files = fs::read_dir(store.data.join("store/segments")).unwrap().map(|file| file.unwrap().path());
    let of_class = files.filter(|path| path.file_name().unwrap().to_str().unwrap().starts_with(class));
    itertools::sorted(of_class).rev().collect()
}

fn statuses(store: &Simulation, days: &[Vec<u64>]) -> Vec<u16> {
    Vec::from_iter(days.iter().map(|edits| store.get(&format!("{WEB}?at={}", edits[10])).unwrap().0))
}

fn edits_and_gaps(store: &Simulation) -> (Vec<u64>, usize) {
    let history = store.items(&format!("{WEB}/history"));
    let (gaps, edits): (Vec<Value>, Vec<Value>) =
        history.as_array().unwrap().iter().cloned().partition(|event| event["gap"]["reason"] == "StoreDamaged");
    (seqs(&edits.into()), gaps.len())
}

#[test]
fn a_damaged_segment_costs_its_own_span_as_a_gap() {
    let faults: [fn(&PathBuf); 3] = [
        |file| flip_throughout(file),
        |file| fs::write(file, &fs::read(file).unwrap()[..100]).unwrap(),
        |file| fs::remove_file(file).unwrap(),
    ];
    for fault in faults {
        let mut store = Simulation::new(&KEEP_ALL);
        let days = days(&mut store);
        let second = segments(&store, 'c').remove(1);
        let ran = store.while_closed(|data| {
            fault(&second);
            upkeep("verify", data)
        });
        assert!(ran.code == 1 && ran.out.contains(second.file_name().unwrap().to_str().unwrap()), "{ran:?}");
        assert_eq!(statuses(&store, &days), [200, 503, 200, 200]);

        store.step().unwrap();
        assert_eq!(statuses(&store, &days), [200, 410, 200, 200]);
        assert_eq!(edits_and_gaps(&store), ([&days[0][..], &days[2], &days[3]].concat(), 1));
        assert!(store.ok("/v1/events")["unknown"][0].as_str().unwrap().contains("lost to damage"));
        assert_eq!(store.ok("/v1/status")["retention"]["changes"]["lost"][0]["until"], "2026-01-17T00:00:00.000Z");
        assert_eq!(set_aside(&store.data).len(), 1);
        store.back_up_and_restore();
        assert_eq!(edits_and_gaps(&store).1, 1);
    }
}

#[test]
fn losing_a_newest_segment_keeps_the_present_and_the_events_since() {
    for class in ['c', 'p', 'r'] {
        let mut store = Simulation::new(&KEEP_ALL);
        let days = days(&mut store);
        let answers = |store: &Simulation, at: &str| {
            ["/v1/vpas", "/v1/namespaces/shop/vpas/web/pods"].map(|path| store.items(&format!("{path}{at}")))
        };
        let (before, newest) = (answers(&store, ""), segments(&store, class).remove(0));
        store.while_closed(|_| fs::remove_file(newest).unwrap());
        store.step().unwrap();

        assert_eq!(answers(&store, &format!("?at={}", store.seq())), before, "{class}");
        assert_eq!(seqs(&store.items(&format!("/v1/events?after={}", days[3][0]))).len(), 39);
        store.run("verify");
        store.run("rebuild");
        assert_eq!(answers(&store, ""), before, "{class}");
    }
}

#[test]
fn a_damaged_sled_costs_only_what_was_not_yet_sealed() {
    let mut store = Simulation::new(&KEEP_ALL);
    let days = days(&mut store);
    let (last, unsealed) = (store.seq(), store.now());
    store.advance(DAY);
    store.while_closed(|data| flip_throughout(&data.join("store/sled/db")));

    assert_eq!(statuses(&store, &days), [200, 200, 200, 410]);
    let (edits, gaps) = edits_and_gaps(&store);
    assert_eq!((Vec::from_iter(edits.into_iter().filter(|seq| *seq <= last)), gaps), (days[..3].concat(), 1));
    assert_eq!(store.get(&format!("{WEB}?at={unsealed}")).unwrap().0, 410);
    assert_eq!(store.ok(&format!("{WEB}?at={}", days[1][10]))["asOf"]["synced"], true);
    let followed = store.items(&format!("/v1/events?class=recommendations&after={}", days[2][19] + 1));
    assert_eq!(each(&followed, "/gap/reason"), ["StoreDamaged"]);
    let next = store.items(&format!("/v1/events?after={last}&limit=5000"));
    assert_eq!((&next[0]["seq"], &next[0]["gap"]["reason"]), (&json!(last + 1), &json!("StoreDamaged")));
    // The harness has listed every kind as empty since.
    assert_eq!(each(&store.items(&format!("/v1/vpas?at={}", last + 1)), "/name"), ["idle", "web"]);
    assert_eq!(set_aside(&store.data).len(), 1);
    store.run("verify");
}

#[test]
fn a_vpa_whose_changes_are_all_lost_keeps_its_recommendations() {
    let mut store = Simulation::new(&KEEP_ALL);
    days(&mut store);
    let with_its_creation = segments(&store, 'c').pop().unwrap();
    store.while_closed(|_| fs::remove_file(with_its_creation).unwrap());
    store.step().unwrap();
    let history = store.items("/v1/namespaces/shop/vpas/idle/history?recommendations=true");
    assert_eq!(each(&history, "/type"), ["Gap", "Modified"]);
}
