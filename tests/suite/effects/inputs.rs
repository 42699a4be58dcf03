//! The clusters in `tests/inputs`, as dumps.

use std::path::Path;

use super::*;
use crate::findings::{findings_of, fixed, plus};
use crate::support::objects::list;
use crate::support::{Service, cli};

fn input(name: &str) -> Vec<Value> {
    let text = std::fs::read_to_string(format!("{}/tests/inputs/{name}.jsonl", env!("CARGO_MANIFEST_DIR"))).unwrap();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn summary(findings: &Value) -> Vec<String> {
    each(findings, "/severity").into_iter().zip(each(findings, "/reason")).map(|(a, b)| format!("{a} {b}")).collect()
}

/// The last of the findings has these words in its message or its fix.
#[track_caller]
fn gives(objects: &[Value], expected: &[&str], words: &[&str]) {
    let found = findings_of(objects);
    assert_eq!(summary(&found), expected, "{found:#}");
    let last = found.as_array().unwrap().last().map(|it| format!("{} {}", it["message"], it["fix"]));
    words.iter().for_each(|part| says(&json!(last), part));
}

macro_rules! inputs {
    ($($test:ident: $name:expr => $expected:expr, $words:expr;)*) => {$(
        #[test]
        fn $test() {
            gives(&input($name), &$expected, &$words);
        }
    )*};
}

const OOM: &str = "error OutOfMemory";
const NO_FIT: &str = "error DoesNotFit";
const BLOCKED: &str = "warning UpdateBlocked";

inputs! {
    a_lowered_limit: "limit-shrunk-oom/3" => [OOM], ["from 3Gi to 1900Mi", "minAllowed.memory", "RequestsOnly"];
    a_budget_blocks_the_cure: "pdb-crashloop" => [OOM], ["PodDisruptionBudget ingest", "Delete the unready pods", "AlwaysAllow"];
    a_quota_has_no_room_left: "quota" => [NO_FIT; 3], ["asks for 1051Mi, with 2448Mi of 3Gi in use"];
    a_stale_lease: "updater-idle" => ["error ComponentDown"], ["Lease was last renewed at 2026-12-21T15:50:00Z"];
    a_resize_would_change_the_qos_class: "qos-change/inplace-only" => [BLOCKED], ["QoS class"];
    a_mode_that_can_evict_gets_past_that: "qos-change/cluster" => [""; 0], [""; 0];
    an_only_pod_that_may_be_evicted: "singleton-evicted/cluster" => [""; 0], [""; 0];
    an_injected_sidecar: "istio-sidecar" => [""; 0], [""; 0];
    an_only_pod_under_an_updater_that_skips_its_budget: "singleton-in-place-between-passes" => [""; 0], [""; 0];
    an_hpa_on_an_average_value: "hpa-average-value" => ["info HpaConflict"], ["None is needed"];
    pods_that_stay_pending_after_a_cap: "pending-after-cap" => [NO_FIT], ["delete the Pending pods"];
    a_boost_that_fits_no_node: "boost-does-not-fit-off" => [NO_FIT], ["startup boost"];
    a_resize_beyond_its_node: "resize-refused-1.36" => [BLOCKED], ["more than its own node can allocate"];
    a_deferred_resize: "in-place-deferred" => [BLOCKED], ["no room for the resize"];
    a_daemon_set_with_no_ready_pod: "daemonset-none-ready" => [OOM, BLOCKED], ["DaemonSet that has no ready pod"];
    a_node_is_being_made: "autopilot-node-is-coming" => [""; 0], [""; 0];
    gkes_own_minimum_of_replicas: "gke-single-replica" => [""; 0], [""; 0];
    gkes_pairing_with_an_hpa: "gke-hpa-rightsizing" => [""; 0], [""; 0];
    a_missing_upper_bound: "missing-upper-bound" => [""; 0], [""; 0];
    a_resource_that_vpa_does_not_size: "extra-controlled-resource" => ["warning InvalidSpec"], ["which VPA ignores"];
    a_policy_without_a_name: "gke-unnamed-policy" => ["warning InvalidSpec"], ["GKE reads that as"];
}

#[test]
fn a_blind_recommender() {
    let expected = [&["warning NoRecommendation"][..], &["warning RecommendationStale"; 6]].concat();
    gives(&input("blind-recommender"), &expected, &["NoPodsMatched", "does not exist"]);
}

fn gke_node(version: &str) -> Value {
    node("n1", "4", "8Gi").with(json!({"status": {"nodeInfo": {"kubeletVersion": version}}}))
}

#[test]
fn what_only_gke_takes_is_judged_by_the_nodes() {
    for (name, elsewhere) in [("gke-unnamed-policy", "error InvalidSpec"), ("gke-hpa-rightsizing", "error HpaConflict")]
    {
        gives(&plus(&input(name), [gke_node("v1.36.3-gke.1630000")]), &[], &[]);
        gives(&plus(&input(name), [gke_node("v1.36.3")]), &[elsewhere], &[]);
    }
}

#[test]
fn the_patch_gives_the_next_pod_its_limit_again() {
    let objects = input("limit-shrunk-oom/3");
    let plan = Service::of(&fixed(&objects, &findings_of(&objects)[0]), &[]).items("/v1/plan");
    assert_eq!(plan[0]["nextPod"]["containers"][0]["limits"]["memory"], "3Gi");
}

#[test]
fn the_recommenders_floor_is_no_shortfall() {
    let sizing = Service::of(&input("recommender-floor-off"), &[]).get("/v1/workloads?namespace=tools");
    assert_eq!(sizing["total"]["memory"]["shortfall"].as_f64(), Some(0.0), "{sizing:#}");
}

fn write(folder: &Path, name: &str) -> String {
    let path = folder.join(name.replace('/', "-") + ".json");
    std::fs::write(&path, list(&input(name)).to_string()).unwrap();
    path.to_str().unwrap().to_owned()
}

#[test]
fn the_gate_says_that_pods_are_evicted_instead_of_resized() {
    let folder = tempfile::tempdir().unwrap();
    let [head, base, before] = ["head", "base", "before"].map(|it| write(folder.path(), &format!("qos-change/{it}")));
    says(&cli(&["check", "-f", &head, "--base", &base, "--from", &before, "-o", "json"]).out.into(), "evicted instead");
}

#[test]
fn the_gate_says_that_an_only_pod_may_be_taken_down() {
    let folder = tempfile::tempdir().unwrap();
    let [change, before] = ["change", "before"].map(|it| write(folder.path(), &format!("singleton-evicted/{it}")));
    says(&cli(&["check", "-f", &change, "--from", &before, "-o", "json"]).out.into(), "take down its only pod");
}

/// Loads each into one store, and leaves the last running.
fn in_turn(dumps: impl IntoIterator<Item = Vec<Value>>, ask: impl FnOnce(&Service)) {
    let (folder, mut service) = (tempfile::tempdir().unwrap(), None::<Service>);
    for dump in dumps {
        service.take().into_iter().for_each(Service::stop);
        service = Some(Service::of(&dump, &["--data-dir", folder.path().join("data").to_str().unwrap()]));
    }
    ask(&service.unwrap());
}

fn numbered(name: &str, count: usize) -> Vec<Vec<Value>> {
    (1..=count).map(|number| input(&format!("{name}/{number}"))).collect()
}

#[test]
fn a_limit_that_is_lowered_is_no_finding_until_it_kills() {
    in_turn(numbered("limit-shrunk-oom", 3), |service| {
        assert_eq!(
            summary(
                &service
                    .items("/v1/events?kind=Finding")
                    .as_array()
                    .unwrap()
                    .iter()
                    .map(|it| it["finding"].clone())
                    .collect()
            ),
            [OOM]
        );
    });
}

#[test]
fn a_node_groups_replicas_that_are_reset() {
    in_turn(numbered("replicas-reset", 8), |service| {
        let found = service.items("/v1/findings");
        assert_eq!(summary(&found), ["warning SpecFlapping"]);
        says(&found[0]["message"], "argocd-controller and cluster-autoscaler");
    });
}

#[test]
fn a_target_that_swings() {
    let mut dumps = numbered("recommendation-swings", 8);
    let pods = |dump: &[Value]| Vec::from_iter(dump.iter().filter(|it| it["kind"] == "Pod").cloned());
    let mut events = Vec::new();
    for place in 1..dumps.len() {
        let replaced = pods(&dumps[place - 1]).into_iter().zip(pods(&dumps[place]));
        events
            .extend(replaced.map(|(old, new)| {
                eviction_event(&old).created(new["metadata"]["creationTimestamp"].as_str().unwrap())
            }));
        dumps[place].extend(events.clone());
    }
    in_turn(dumps, |service| {
        let found = service.items("/v1/findings");
        assert_eq!(summary(&found), ["error EvictionLoop"]);
        says(
            &found[0]["message"],
            "14 times in 12 min, and its target for memory keeps swinging between 340Mi and 1050Mi",
        );
        says(&found[0]["fix"], "--leader-elect");
    });
}

#[test]
fn a_dump_is_judged_by_its_nodes_heartbeats() {
    let mut objects = input("blind-recommender");
    objects.retain(|it| it["kind"] != VPA || it["metadata"]["name"] == "fresh");
    let beating =
        |time: &str| node("n1", "4", "8Gi").with(conditions(json!([{"type": "Ready", "lastHeartbeatTime": time}])));
    gives(&plus(&objects, [beating("2027-01-02T16:05:00Z")]), &[], &[]);
    gives(&plus(&objects, [beating("2027-01-02T16:15:00Z")]), &["warning NoRecommendation"], &[]);
}
