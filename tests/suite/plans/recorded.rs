//! The model beside what upstream's real components did.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::*;
use crate::cli::manual::OF_THE_RECORDING;
use crate::support::cli;

fn from_dump(dump: &str, args: &[&str]) -> Value {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, recording(dump)).unwrap();
    cli(&[args, &["-o", "json", "--from", file.path().to_str().unwrap()]].concat()).json()
}

/// The amounts in thousandths, however each is spelled.
fn numbers(amounts: &Value) -> BTreeMap<String, u128> {
    let units = [
        ("m", 1),
        ("k", 1_000_000),
        ("M", 1_000_000_000),
        ("Ki", 1_000 << 10),
        ("Mi", 1_000 << 20),
        ("Gi", 1_000 << 30),
        ("", 1_000),
    ];
    let number = |text: &str| {
        units.iter().find_map(|(suffix, size)| Some(text.strip_suffix(suffix)?.parse::<u128>().ok()? * size))
    };
    amounts
        .as_object()
        .unwrap()
        .iter()
        .map(|(name, text)| (name.clone(), number(text.as_str().unwrap()).unwrap()))
        .collect()
}

#[test]
fn each_of_200_workloads_gets_the_next_pod_and_the_evictions_that_it_really_got() {
    let [cluster, expected] = ["cluster", "expected"]
        .map(|name| serde_json::from_str::<Value>(&recording(&format!("updater/{name}.json.gz"))).unwrap());
    let mut stage = Stage::empty(&[]);
    stage.wait_until(expected["recordedAt"].as_str().unwrap());
    for (kind, objects) in
        cluster["items"].as_array().unwrap().iter().into_group_map_by(|it| it["kind"].as_str().unwrap())
    {
        stage.watch(kind, objects.iter().map(ToString::to_string)).unwrap();
    }
    let plans = stage.ask("/v1/plan")["items"].take();
    assert_eq!(plans.as_array().unwrap().len(), 200);
    for plan in plans.as_array().unwrap() {
        let name = ["namespace", "name"].map(|it| plan["vpa"][it].as_str().unwrap()).join("/");
        let real = &expected["workloads"][&name];
        let [wanted, evicted] = ["wanted", "evicted"].map(|it| real[it].as_array().unwrap().len() as u64);
        assert_eq!(plan["evictions"]["firstPass"], evicted, "{name}: {plan:#}");
        // The updater names the pods that it wants after it has left out those that it may not evict.
        let due = plan["next"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|it| it["action"] != "Keep" || it["reason"] == "EvictionRequirements");
        let is_left_out = |it: &Value| {
            ["Tolerance", "TooFewReplicas", "EvictionRequirements"].iter().any(|reason| it["reason"] == *reason)
        };
        let pods = |it: &Value| it["pods"].as_u64().unwrap();
        let [least, most] = [due.clone().filter(|it| !is_left_out(it)).map(pods).sum(), due.map(pods).sum::<u64>()];
        assert!((least..=most).contains(&wanted), "{name}: {plan:#}");
        assert_eq!(plan["nextPod"]["refused"].is_string(), real["nextPod"].is_null(), "{name}: {plan:#}\n{real}");
        for (container, size) in real["nextPod"].as_object().into_iter().flatten() {
            let ours =
                plan["nextPod"]["containers"].as_array().unwrap().iter().find(|it| it["name"] == *container).unwrap();
            for field in ["requests", "limits"] {
                assert_eq!(numbers(&ours[field]), numbers(&size[field]), "{name}, {container}, {field}");
            }
        }
    }
}

#[test]
fn turning_twelve_vpas_on_takes_the_passes_that_it_really_took() {
    let plans = from_dump("turn-on/before.yaml.gz", &["plan", "-A", "--mode", "Recreate"])["items"].take();
    let passes: Vec<BTreeMap<String, usize>> = serde_json::from_str(&recording("turn-on/passes.json")).unwrap();
    assert_eq!(plans.as_array().unwrap().len(), 12);
    for plan in plans.as_array().unwrap() {
        let evicted = passes
            .iter()
            .map(|pass| pass.get(plan["vpa"]["name"].as_str().unwrap()).copied().unwrap_or(0))
            .collect_vec();
        let real = tally(evicted[0], evicted.iter().sum(), evicted.iter().filter(|count| **count > 0).count());
        assert_eq!(plan["evictions"], real, "{plan:#}");
    }
}

#[test]
fn check_calls_risky_those_of_the_twelve_that_came_to_harm() {
    let change = format!("{}/tests/recordings/turn-on/change.yaml", env!("CARGO_MANIFEST_DIR"));
    let checked = from_dump("turn-on/before.yaml.gz", &["check", "-f", &change]);
    let plans = checked["plan"].as_array().unwrap();
    let having =
        |is_so: &dyn Fn(&Value) -> bool| each(&plans.iter().filter(|it| is_so(it)).cloned().collect(), "/vpa/name");
    assert_eq!(having(&|it| it["verdict"] == "Risky"), ["capped", "hpa", "huge", "pdb-zero", "single", "quota"]);
    assert_eq!(having(&|it| it["findings"][0]["severity"] == "error"), ["capped", "hpa"]);
    assert_eq!(
        having(&|it| it["memory"] == json!({"freed": 0, "added": 0})),
        ["huge", "inbounds", "pdb-zero", "quota"]
    );
}

pub fn scene(name: &str) -> Vec<String> {
    recording(&format!("outcomes/{name}.jsonl.gz")).lines().map(String::from).collect()
}

/// Replays a scene, and gives the updater's flags, since most scenes lack the updater's Deployment.
pub fn replayed(lines: Vec<String>) -> Stage {
    let mut stage = Stage::empty(&["--vpa-flag=min-replicas=1", "--vpa-flag=updater-interval=30s"]);
    stage.replay(lines);
    stage
}

fn time_of(line: &str) -> String {
    serde_json::from_str::<Value>(line).unwrap()["at"].as_str().unwrap().to_owned()
}

/// Holds the timeline's causes against a scene's evictions, which are counted by their reasons. The look back counts
/// `surplus` more than there were.
#[track_caller]
fn explains(lines: Vec<String>, reasons: &[(&str, usize)], surplus: i64) -> Vec<Value> {
    let stage = replayed(lines);
    let plans = stage.ask("/v1/plan?since=2027-01-01")["items"].take();
    let story = |vpa: &Value| {
        let [namespace, name] = ["namespace", "name"].map(|it| vpa[it].as_str().unwrap());
        stage.ask(&format!("/v1/namespaces/{namespace}/vpas/{name}/timeline"))["items"].as_array().unwrap().clone()
    };
    let items = plans.as_array().unwrap().iter().flat_map(|plan| story(&plan["vpa"])).collect_vec();
    let evictions: Value =
        items.iter().filter(|it| it["byVpa"] == true).unique_by(|it| it["seq"].as_u64()).cloned().collect();
    let found = each(&evictions, "/cause/reason").into_iter().counts();
    let looked_back: u64 = plans.as_array().unwrap().iter().filter_map(|plan| plan["past"]["evictions"].as_u64()).sum();
    let real = evictions.as_array().unwrap().len() as u64;
    let all = format!("{looked_back} looking back, and {real} really: {:#?}", each(&evictions, "/cause/message"));
    assert_eq!(found, reasons.iter().map(|(reason, count)| (reason.to_string(), *count)).collect(), "{all}");
    assert_eq!(looked_back as i64 - real as i64, surplus, "{all}");
    items
}

macro_rules! scenes {
    ($($name:ident: $reasons:expr, $surplus:expr;)*) => {$(
        #[test]
        fn $name() {
            explains(scene(&stringify!($name).replace('_', "-")), &$reasons, $surplus);
        }
    )*};
}

const BELOW: &str = "BelowLowerBound";
const ABOVE: &str = "AboveUpperBound";
const OOM: &str = "QuickOom";

scenes! {
    cap_and_revert: [(BELOW, 6), (ABOVE, 4)], 0;
    checkpoint_reset: [(BELOW, 10), (OOM, 8)], 0;
    quota: [(BELOW, 3)], 0;
    recommender_blind: [(BELOW, 3)], 0;
    recommender_dead: [(OOM, 3)], 1;
    rollback: [(BELOW, 14), (ABOVE, 1)], 1;
    turn_on: [(BELOW, 11), (ABOVE, 20)], -2;
}

/// Up to the deletion of the VPA that evicts, since a plan is of one that exists.
#[test]
fn drifting_loop() {
    let before_deletion = |line: &String| *time_of(line) < *"2027-01-02T16:33:55";
    explains(scene("drifting-loop").into_iter().filter(before_deletion).collect(), &[(BELOW, 21)], -1);
}

/// This scene's recording lacks the LimitRange that `limit-range` has of the same namespace and time.
#[test]
fn components_stopped() {
    let limit_range = scene("limit-range").into_iter().filter(|line| line.contains("\"LimitRange\""));
    let lines = scene("components-stopped").into_iter().chain(limit_range).sorted_by_cached_key(|line| time_of(line));
    explains(lines.collect(), &[(BELOW, 10), (ABOVE, 3), (OOM, 2)], -1);
}

#[test]
fn a_new_limit_range_is_told_before_the_evictions_that_it_causes() {
    let items = explains(scene("limit-range"), &[(BELOW, 6), (ABOVE, 3)], 0);
    let since_edit = items.iter().skip_while(|item| item["type"] != "ConstraintChanged").collect_vec();
    assert_eq!(since_edit[0]["object"]["kind"], "LimitRange");
    let eviction = since_edit.iter().find(|item| item["type"] == "PodEvicted").unwrap();
    says(&eviction["cause"]["message"], "memory 826Mi for app, above the 600Mi that LimitRange defaults allows");
}

#[test]
fn the_manual_shows_what_turning_them_on_gives() {
    replayed(scene("turn-on")).gives_what_the_manual_shows(OF_THE_RECORDING);
}
