//! What a tenant writes or asks costs about its own size, not its square, nor its namespace's.

use serde_json::{Value, json};

use super::{admission_review, assert_problem, shop};
use crate::history::simulation::Simulation;
use crate::support::http::Http;
use crate::support::objects::{Edit, app, deployment, list, recommendation, vpa};
use crate::support::{Service, each, heavy, rounds};

const EXTRA_MIB: u64 = 128;

/// The reasons that these objects add, which must be the same whether they are proposed or stored.
#[track_caller]
fn reasons_within_memory(objects: &[Value]) -> Vec<String> {
    let service = Service::of(&shop(), &[]);
    let (usual, added) = (service.process.peak_mib(), service.post("/v1/check", &list(objects)).ok()["added"].take());
    let holding = Service::of(&[&shop(), objects].concat(), &[]);
    assert_eq!(each(&holding.items("/v1/findings"), "/id"), each(&added, "/id"));
    let peaks = [service, holding].map(|it| it.process.peak_mib());
    assert!(peaks.iter().all(|peak| *peak < usual + EXTRA_MIB), "{peaks:?} after {usual}");
    each(&added, "/reason")
}

fn count(reasons: &[String], reason: &str) -> usize {
    reasons.iter().filter(|it| *it == reason).count()
}

#[test]
fn thousands_of_stale_policies_make_a_few_findings() {
    let reasons = reasons_within_memory(&[heavy::stale_policies(&deployment("shop", "web"), 10_000)]);
    assert_eq!(count(&reasons, "StaleContainer"), 10);
}

#[test]
fn many_vpas_on_one_target_with_many_terms_and_pods_are_judged() {
    assert_eq!(count(&reasons_within_memory(&heavy::crowded_target("other", 1_500)), "Overlap"), 1_499);
}

#[test]
fn many_workloads_with_one_selector_are_judged() {
    assert_eq!(count(&reasons_within_memory(&heavy::shared_selector("shop", 1_500)), "SelectorLeak"), 1_500);
}

#[test]
fn thousands_of_containers_are_judged() {
    assert_eq!(reasons_within_memory(&heavy::many_containers("shop", 10_000)), [""; 0]);
}

#[test]
fn a_body_of_tiny_values_is_answered_or_refused_within_memory() {
    let service = Service::of(&shop(), &[]);
    let usual = service.process.peak_mib();
    for body in heavy::tiny_values("shop", rounds(2_000_000, 8_000_000)) {
        let reply = service.send("POST", "/v1/check", &[], body.as_bytes());
        assert!(matches!(reply.status, 200 | 400 | 422), "{}: {}", reply.status, reply.text());
        assert!(
            service.process.peak_mib() < usual + EXTRA_MIB,
            "{} MiB for {}",
            service.process.peak_mib(),
            &body[..200]
        );
    }
}

#[test]
fn a_question_past_its_memory_is_refused_with_the_cause() {
    let service = Service::of(&shop(), &[]);
    // Each takes three bytes to write, and far more to hold.
    let policies = json!({"spec": {"resourcePolicy": {"containerPolicies": vec![json!({}); 20_000]}}});
    let large = |index| vpa(&format!("large-{index}"), &deployment("shop", "web"), "Off").with(policies.clone());
    let reply = service.post("/v1/check", &list(&Vec::from_iter((0..80).map(large))));
    assert_problem(&reply, 422, "64 MiB of memory");
    assert_eq!(reply.json()["code"], "OverBudget");
}

fn apps(namespace: &str, count: usize) -> Vec<Value> {
    let objects = (0..count).flat_map(|index| {
        let [target, set, pod] = app(namespace, &format!("app-{index}"));
        [vpa(&format!("app-{index}"), &target, "Recreate").with(recommendation(100)), target, set, pod]
    });
    objects.collect()
}

#[test]
fn a_check_a_review_and_findings_read_no_more_in_a_large_namespace() {
    let mut store = Simulation::new(&[]);
    store.put(&[apps("small", 10), apps("large", 400)].concat());
    let reads = ["small", "large"].map(|namespace| {
        let (findings, new) =
            (format!("/v1/findings?namespace={namespace}"), vpa("new", &deployment(namespace, "app-1"), "Off"));
        store.request(&findings, None).unwrap();
        let questions = [
            (&findings[..], None, "\"items\":[]"),
            ("/v1/check", Some(new.to_string()), "SharedTarget"),
            ("/v1/admission", Some(admission_review(&new).to_string()), "SharedTarget"),
        ];
        questions.map(|(path, body, expected)| {
            store
                .put(&[app(namespace, "app-2")[2].clone().with(json!({"metadata": {"name": path.len().to_string()}}))]);
            let (before, (_, answer)) = (store.reads(), store.request(path, body.as_deref()).unwrap());
            assert!(str::from_utf8(&answer).unwrap().contains(expected), "{}", String::from_utf8_lossy(&answer));
            store.reads() - before
        })
    });
    assert!(reads[0] == reads[1] && !reads[0].contains(&0), "{reads:?}");
}

#[test]
fn a_question_about_one_workload_reads_no_more_in_a_large_namespace() {
    let mut store = Simulation::new(&[]);
    store.put(&[apps("small", 10), apps("large", 400)].concat());
    let reads = ["small", "large"].map(|namespace| {
        let (before, (_, answer)) =
            (store.reads(), store.get(&format!("/v1/namespaces/{namespace}/workloads/app-1")).unwrap());
        assert_eq!(answer["sizing"]["pods"], 1);
        store.reads() - before
    });
    assert!(reads[0] == reads[1] && reads[0] > 0, "{reads:?}");
}

#[test]
#[ignore = "it takes a minute to fill the store"]
fn a_namespace_as_large_as_a_cluster_has_its_sizing_and_its_plans_in_another_mode() {
    let mut store = Simulation::new(&[]);
    let mut objects = apps("large", 60_000);
    objects.sort_by_cached_key(|object| object["kind"].to_string());
    objects.chunks(4_000).for_each(|objects| _ = store.put(objects));
    assert_eq!(store.ok("/v1/workloads?limit=1")["total"]["workloads"], 60_000);
    assert_eq!(store.ok("/v1/plan?limit=1&mode=Off")["items"][0]["mode"], "Off");
}

#[test]
fn a_workload_whose_pods_would_not_fit_the_budget_one_by_one_has_findings_in_the_past_too() {
    let ([target, set, pod], mut store) = (app("shop", "web"), Simulation::new(&[]));
    let labels = Value::from_iter((0..200).map(|index| (format!("example.com/label-{index}"), "x".repeat(60))));
    let pod = pod.with(json!({"metadata": {"labels": labels}}));
    store.put(&[vpa("web", &target, "Recreate"), vpa("lost", &deployment("shop", "gone"), "Off"), target, set]);
    store.put(&Vec::from_iter(
        (0..3_000).map(|index| pod.clone().with(json!({"metadata": {"name": format!("web-{index}")}}))),
    ));
    let findings = store.items(&format!("/v1/findings?at={}&reason=TargetMissing", store.seq()));
    assert_eq!(each(&findings, "/object/name"), ["lost"]);
}

#[test]
fn scrapes_at_once_do_not_hold_their_text_in_memory() {
    let count = rounds(1_500, 5_000);
    let service = Service::of(&apps("large", count), &["--vpa-metrics"]);
    let scrape = || {
        let reply = Http::new(&service.url).fetch("/metrics");
        assert_eq!(reply.text().matches("_uncappedtarget{").count(), 2 * count);
        reply.bytes.len() as u64 >> 20
    };
    let usual = service.process.reset_peak_mib();
    let text_mib: u64 =
        std::thread::scope(|threads| [(); 8].map(|()| threads.spawn(scrape)).map(|it| it.join().unwrap())).iter().sum();
    assert!(
        service.process.peak_mib() < usual + text_mib / 2,
        "{} after {usual}, for {text_mib}",
        service.process.peak_mib()
    );
}
