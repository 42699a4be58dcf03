//! SIGKILL at failpoints, and at moments that each round draws from a seed of its own.

use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use vpa_index::harness::Harness;

use super::formats::{assert_answers_as_recorded, unpack};
use super::simulation::{DAY, HOUR, Simulation, seqs, text, upkeep};
use crate::support::chance::Seeded;
use crate::support::failpoints::Failpoints;
use crate::support::objects::{Edit, deployment, pod, recommendation, vpa};
use crate::support::process::Process;
use crate::support::{ControlPlane, Service, command, each, eventually, rounds, settles};

const VPA_EVENTS: &str = "/v1/events?kind=VerticalPodAutoscaler";

#[test]
fn every_edit_is_logged_once_and_in_order_through_kills() {
    let (cluster, data) = (ControlPlane::start(), tempfile::tempdir().unwrap());
    let flags = ["--kubeconfig", &cluster.kubeconfig("admin"), "--data-dir", text(data.path())];
    let vpas = ["a", "b", "c"].map(|name| vpa(name, &deployment("shop", name), "Off"));
    drop(Service::start(&flags));
    let version = |object: Value| object["metadata"]["resourceVersion"].as_str().unwrap().to_owned();
    let mut made = Vec::from_iter(vpas.iter().map(|vpa| version(cluster.apply(vpa))));

    let shown = std::thread::scope(|scope| {
        let killer = scope.spawn(|| {
            let mut shown = Vec::new();
            for round in 0..rounds(4, 20) {
                let mut random = Seeded::for_round(round);
                let service = Service::launch(command().arg("serve").args(flags));
                // Some die while they start, some while they catch up, and some later.
                if round % 4 != 1 {
                    let seq = || service.get("/v1/status")["asOf"]["seq"].as_u64().unwrap();
                    let first = seq();
                    eventually("a commit", || seq() > first);
                }
                std::thread::sleep(Duration::from_millis(random.u64(..400)));
                shown.push(service.get("/v1/status")["asOf"]["seq"].as_u64().unwrap());
            }
            shown
        });
        for count in (1..).take_while(|_| !killer.is_finished()) {
            let (part, patch) = match count % 2 {
                0 => ("", json!({"metadata": {"labels": {"edit": count.to_string()}}})),
                _ => ("/status", recommendation(count as u64)),
            };
            made.push(version(cluster.patch("editor", &vpas[count % 3], part, &patch)));
            std::thread::sleep(Duration::from_millis(10));
        }
        killer.join().unwrap()
    });
    let kills = format!("the kills with seeds 0..{} came after the events {shown:?}", shown.len());
    assert!(shown.is_sorted(), "a sequence number was taken back: {kills}");

    let service = Service::start(&flags);
    settles(&format!("the last edit ({kills})"), made.last().cloned(), || {
        each(&service.items(VPA_EVENTS), "/resourceVersion").pop()
    });
    let events = service.items(VPA_EVENTS);
    assert_eq!(each(&events, "/resourceVersion"), made, "{kills}");
    assert!(!each(&events, "/inferred").contains(&"true".into()), "{kills}");
    let all = seqs(&service.items("/v1/events"));
    assert_eq!(all, Vec::from_iter(1..=all.len() as u64), "{kills}");
    service.stop();
    assert_eq!(upkeep("verify", data.path()).code, 0, "{kills}");
    eprintln!("{} edits through {} kills", made.len(), shown.len());
}

const VICTIM: &str = "VPA_INDEX_TEST_VICTIM";
const VICTIMS_SEED: &str = "VPA_INDEX_TEST_VICTIMS_SEED";
const COUNTERS: [&str; 3] = ["a", "b", "c"];

fn counts(harness: &Harness) -> [u64; 3] {
    COUNTERS.map(|name| {
        let (_, vpa) = harness.get(&format!("/v1/namespaces/shop/vpas/{name}")).unwrap();
        vpa["object"]["metadata"]["labels"]["count"].as_str().map_or(0, |count| count.parse().unwrap())
    })
}

/// Counts up in three VPAs, one commit a count, amid sealing, thinning and pruning.
fn write_until_killed(data: &Path) -> ! {
    println!("opening");
    let mut harness = Harness::open(data, &[]).unwrap();
    println!("open");
    let mut count = counts(&harness)[0];
    let mut random = Seeded::for_round(std::env::var(VICTIMS_SEED).unwrap().parse().unwrap());
    loop {
        count += 1;
        let counted = json!({"metadata": {"labels": {"count": count.to_string()}}});
        let vpas = COUNTERS
            .map(|name| vpa(name, &deployment("shop", &format!("app-{}", count % 3)), "Off").with(counted.clone()));
        let updates = (1..4).map(|step| vpas[0].clone().with(recommendation(count + step)));
        harness.watch("VerticalPodAutoscaler", vpas.iter().cloned().chain(updates).map(|it| it.to_string())).unwrap();
        println!("committed {count}");
        harness.watch("Pod", [pod("shop", &format!("pod-{count}"), "web").to_string()]).unwrap();
        harness.delete("Pod", "shop", &format!("pod-{}", count - 1)).unwrap();
        harness.advance(DAY / 2);
        // A single step leaves a job running beside the next commits.
        match random.u8(..4) {
            0 => harness.tidy().unwrap(),
            _ => drop(harness.step().unwrap()),
        }
    }
}

/// The process that is killed is the calling test itself, started again with [`VICTIM`] set.
fn start_victim(data: &Path, round: usize, failpoints: &Failpoints) -> Process {
    let mut victim = Command::new(std::env::current_exe().unwrap());
    victim.args([std::thread::current().name().unwrap(), "--exact", "--nocapture"]).env(VICTIM, data);
    victim.env(VICTIMS_SEED, round.to_string());
    Process::spawn(failpoints.apply_to(&mut victim), &data.with_file_name(format!("{round}.log")))
}

/// Far more often than `eventually`, so that a kill can follow closely.
fn poll(victim: &mut Process, mut is_time: impl FnMut(&Process) -> bool) {
    while !is_time(victim) {
        assert!(victim.exit_status().is_none(), "{}", victim.log());
        std::thread::sleep(Duration::from_micros(500));
    }
}

fn hold_at(victim: &mut Process, failpoints: &Failpoints, name: &str) {
    failpoints.hold(name);
    poll(victim, |_| failpoints.held(name) > 0);
}

#[test]
fn the_store_survives_kills_even_while_it_opens() {
    if let Some(data) = std::env::var_os(VICTIM) {
        write_until_killed(data.as_ref());
    }
    let scratch = tempfile::tempdir().unwrap();
    let data = scratch.path().join("data");
    let (mut committed, mut during_open, mut open_takes) = (0, 0, Duration::from_millis(20));
    for round in 0..rounds(20, 200) {
        let mut random = Seeded::for_round(round);
        let failpoints = Failpoints::new();
        failpoints.hold("opening");
        let mut victim = start_victim(&data, round, &failpoints);
        hold_at(&mut victim, &failpoints, "opening");
        let mut wait_for = |word: &str| poll(&mut victim, |victim| victim.log().contains(word));
        if round % 2 == 1 {
            failpoints.release("opening");
            let started = Instant::now();
            wait_for("open\n");
            open_takes = started.elapsed();
            wait_for("committed");
            std::thread::sleep(Duration::from_millis(random.u64(..200)));
        } else if round % 10 != 2 {
            failpoints.release("opening");
            std::thread::sleep(open_takes.mul_f64(random.f64()));
        }
        assert!(victim.exit_status().is_none(), "round {round}: {}", victim.log());
        victim.kill();
        let log = victim.log();
        during_open += usize::from(!log.contains("open\n"));
        committed =
            log.lines().filter_map(|line| line.strip_prefix("committed ")?.parse().ok()).fold(committed, u64::max);

        // On a copy, so that the next victim meets the folder as this one left it.
        if committed > 0 {
            let mut store = Simulation::of(&data);
            let [count, others @ ..] = counts(&store);
            assert!(count >= committed && others == [count; 2], "round {round}: {count} {others:?} after {committed}");
            let history = store.items("/v1/namespaces/shop/vpas/b/history");
            let logged = each(&history, "/changes/0/to").into_iter().filter_map(|count| count.parse::<u64>().ok());
            let logged = Vec::from_iter(logged);
            assert_eq!(logged, Vec::from_iter(logged.first().map_or(2, |first| *first)..=count), "round {round}");
            store.close();
            let ran = upkeep("verify", &store.data);
            assert_eq!(ran.code, 0, "round {round}: {ran:?}");
        }
    }
    assert_eq!(super::damage::set_aside(&data), [""; 0]);
    assert!(during_open > 0 && committed > 10, "{during_open} kills during open, {committed} commits");
    eprintln!("{during_open} kills during open, {committed} commits");
}

const UPDATES_AN_HOUR: u64 = 300;

/// Hour after hour of updates whose CPU counts up, each hour sealed and an earlier one thinned.
fn recommend_until_killed(data: &Path) -> ! {
    let mut harness = Harness::open(data, &["--retain-full-recommendations=1h"]).unwrap();
    let web = vpa("web", &deployment("shop", "web"), "Off");
    let stored = harness.get("/v1/namespaces/shop/vpas/web").unwrap().1;
    let mut last = millicores(&stored["recommendation"]["containerRecommendations"][0]);
    loop {
        harness.advance(HOUR);
        let updates = (last + 1..=last + UPDATES_AN_HOUR).map(|cpu| web.clone().with(recommendation(cpu)).to_string());
        harness.watch("VerticalPodAutoscaler", updates).unwrap();
        last += UPDATES_AN_HOUR;
        println!("tidying after {last}");
        harness.tidy().unwrap();
        println!("sealing after {last}");
        harness.seal().unwrap();
        println!("done");
    }
}

fn millicores(bounds: &Value) -> u64 {
    bounds["target"]["cpu"].as_str().map_or(0, |cpu| cpu.trim_end_matches('m').parse().unwrap())
}

#[test]
fn each_update_is_there_once_through_kills_during_sealing_and_thinning() {
    if let Some(data) = std::env::var_os(VICTIM) {
        recommend_until_killed(data.as_ref());
    }
    let scratch = tempfile::tempdir().unwrap();
    let (data, mut thinned) = (scratch.path().join("data"), 0);
    for round in 0..rounds(12, 100) {
        let mut random = Seeded::for_round(round);
        let failpoints = Failpoints::new();
        let mut victim = start_victim(&data, round, &failpoints);
        poll(&mut victim, |victim| victim.log().contains("done"));
        // The segment is written there, and not yet listed. Every other pair of kills comes a little later.
        let job = ["sealing", "thinning"][round % 2];
        hold_at(&mut victim, &failpoints, job);
        if round % 4 >= 2 {
            failpoints.release(job);
            std::thread::sleep(Duration::from_micros(random.u64(..15_000)));
        }
        victim.kill();
        let log = victim.log();
        let committed: u64 = log.lines().rev().find_map(|line| line.split_once(" after ")?.1.parse().ok()).unwrap();

        let mut store = Simulation::of(&data);
        let mut next = 1;
        for page in store.pages("/v1/namespaces/shop/vpas/web/recommendations") {
            for point in page["containers"][0]["points"].as_array().unwrap() {
                let first = if point["approximate"] == true { &point["lowest"] } else { point };
                assert_eq!(millicores(first), next, "round {round}: {point}");
                (next, thinned) = (millicores(point) + 1, thinned + usize::from(point["approximate"] == true));
            }
        }
        assert!(next > committed, "round {round}: {next} after {committed}");
        store.close();
        assert_eq!(upkeep("verify", &store.data).code, 0, "round {round}");
    }
    assert!(thinned > 0);
    assert_eq!(super::damage::set_aside(&data), [""; 0]);
}

#[test]
fn a_migration_survives_kills_at_any_point() {
    if let Some(data) = std::env::var_os(VICTIM) {
        let _harness = Harness::open(data.as_ref(), &[]).unwrap();
        panic!("the migration passed no failpoint");
    }
    let mut takes = None;
    for (format, attempt) in ["format-1-full", "format-2"]
        .into_iter()
        .flat_map(|format| (0..rounds(3, 15)).map(move |attempt| (format, attempt)))
    {
        let (folder, mut random) = (unpack(format), Seeded::for_round(attempt));
        let data = folder.path().join("data");
        for round in 0..3 {
            let (failpoints, last) = (Failpoints::new(), ["folder-filled", "folder-renamed"][attempt % 2]);
            // Only the last round may get beyond the point from which there is nothing left to migrate.
            let stop = if round == 2 { last } else { "folder-filled" };
            failpoints.hold(stop);
            let (mut victim, started) = (start_victim(&data, round, &failpoints), Instant::now());
            let limit = takes.filter(|_| round < 2).map(|takes: Duration| takes.mul_f64(random.f64()));
            poll(&mut victim, |_| failpoints.held(stop) > 0 || limit.is_some_and(|limit| started.elapsed() > limit));
            takes.get_or_insert(started.elapsed());
            victim.kill();
        }
        assert_answers_as_recorded(&Simulation::of(&data), format, folder.path());
    }
}
