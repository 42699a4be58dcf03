//! What one tenant's questions cost another, with `--auth kubernetes` and a real API server.
//!
//! One namespace has 5,000 VPAs, and five of its pods are replaced each second. Another has 50. One caller repeats
//! each of 19 questions for 6 s, while another asks about the small namespace. The questions are the largest lists,
//! present and past findings, a scrape with `--vpa-metrics`, a backup, and checks that are as costly as the limits
//! allow. A row that names a question shows the worst of them. Extra memory is the peak during a question's round,
//! less the resident size before it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::generated::{Fleet, STANDARD};
use crate::measure::{Samples, row, show, time};
use crate::standard_cluster;
use crate::support::http::Http;
use crate::support::objects::{Edit, admission_review, deployment, list};
use crate::support::{ControlPlane, Service, command, eventually, heavy};

const LARGE: Fleet = Fleet { prefix: "large", apps: 5_000, namespaces: 1, ..STANDARD };
const SMALL: Fleet = Fleet { prefix: "small", apps: 50, ..LARGE };
const ROUND: Duration = Duration::from_secs(6);
const ZSTD_MAGIC_AS_TEXT: &str = "(\u{fffd}/\u{fffd}";

/// A GET, or with a body a POST, and a text that its answer must have.
struct Question {
    name: &'static str,
    path: String,
    body: String,
    expected: &'static str,
}

impl Question {
    fn new(name: &'static str, path: &str, body: impl ToString, expected: &'static str) -> Self {
        Self { name, path: path.to_owned(), body: body.to_string(), expected }
    }

    fn ask(&self, caller: &Http) -> Duration {
        let (started, method) = (Instant::now(), if self.body.is_empty() { "GET" } else { "POST" });
        let reply = caller.send(method, &self.path, &[], self.body.as_bytes());
        let (took, answer) = (started.elapsed(), reply.text());
        assert!(answer.contains(self.expected), "{}: {answer:.300}", self.name);
        took
    }
}

fn second_vpa(fleet: Fleet) -> Value {
    fleet.vpa(1).with(json!({"metadata": {"name": "second"}, "spec": {"updatePolicy": {"updateMode": "Off"}}}))
}

fn about_one_vpa(fleet: Fleet) -> [Question; 2] {
    [
        Question::new("A check", "/v1/check", second_vpa(fleet), "SharedTarget"),
        Question::new("A webhook call", "/v1/admission", admission_review(&second_vpa(fleet)), "SharedTarget"),
    ]
}

fn heavy_questions(seq: &Value) -> Vec<Question> {
    let namespace = &LARGE.namespace(0);
    let check = |name, objects: &[Value], expected| Question::new(name, "/v1/check", list(objects), expected);
    let rivals = (0..3_000).map(|app| LARGE.vpa(app).with(json!({"metadata": {"name": format!("rival-{app}")}})));
    let policies = heavy::stale_policies(&deployment(namespace, "service-1"), 10_000);
    let mut questions = vec![
        Question::new("findings", &format!("/v1/findings?namespace={namespace}"), "", r#""items":[]"#),
        Question::new("past findings", &format!("/v1/findings?at={seq}"), "", r#""items":[]"#),
        Question::new("5,000 VPAs", "/v1/vpas?limit=5000", "", "service-100"),
        Question::new("5,000 workloads", "/v1/workloads?limit=5000", "", "service-100"),
        Question::new("5,000 events", "/v1/events?limit=5000", "", "Added"),
        Question::new("a scrape", "/metrics", "", "uncappedtarget{"),
        Question::new("a backup", "/v1/backup", "", ZSTD_MAGIC_AS_TEXT),
        check("3,000 rivals", &Vec::from_iter(rivals), "Overlap"),
        check("10,000 policies", &[policies], "StaleContainer"),
        check("a crowded target", &heavy::crowded_target("empty", 1_500), "Overlap"),
        check("a shared selector", &heavy::shared_selector("empty", 2_000), "SelectorLeak"),
        check("10,000 containers", &heavy::many_containers(namespace, 10_000), r#""added":[]"#),
        Question::new(
            "unindexed selectors",
            "/v1/check",
            heavy::unindexed_selectors("empty", 2_000),
            "PodsOutsideSelector",
        ),
    ];
    let refused = |body| Question::new("tiny values", "/v1/check", body, r#""code""#);
    questions.extend(heavy::tiny_values(namespace, 8_000_000).into_iter().map(refused).chain(about_one_vpa(LARGE)));
    questions
}

/// Sets the flag when dropped, so that a failed check ends the other threads too.
struct Stop<'a>(&'a AtomicBool);

impl Drop for Stop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

fn while_looping<T>(mut step: impl FnMut() + Send, work: impl FnOnce() -> T) -> T {
    let is_done = AtomicBool::new(false);
    std::thread::scope(|threads| {
        threads.spawn(|| {
            while !is_done.load(Ordering::Relaxed) {
                step();
            }
        });
        let _stop = Stop(&is_done);
        work()
    })
}

/// Each in turn, with a pause between, until `is_over`.
fn sample(caller: &Http, questions: &[Question; 2], is_over: impl Fn() -> bool) -> [Samples; 2] {
    let mut times = [Vec::new(), Vec::new()];
    while !is_over() {
        for (question, times) in questions.iter().zip(&mut times) {
            std::thread::sleep(Duration::from_millis(5));
            times.push(question.ask(caller));
        }
    }
    times.map(Samples::from_iter)
}

fn for_a_round() -> impl Fn() -> bool {
    let started = Instant::now();
    move || started.elapsed() > ROUND
}

pub fn run() {
    let cluster = standard_cluster::holding("isolation", &[LARGE, SMALL]);
    let flags = ["serve", "--auth=kubernetes", "--vpa-metrics", "--kubeconfig", &cluster.kubeconfig("admin")];
    let service = Service::launch(command().args(flags));
    let admin = service.with_token("admin-token");
    eventually("a sync", || admin.fetch("/v1/status").json()["synced"] == true);
    eventually("the findings", || admin.fetch("/metrics").text().contains("vpa_index_findings{"));
    let mut replaced = 0;
    let churn = || {
        let took = time(|| replace_a_pod(&cluster, replaced));
        replaced += 1;
        std::thread::sleep(Duration::from_millis(200).saturating_sub(took));
    };
    while_looping(churn, || {
        by_size_of_namespace(&admin);
        beside_heavy_questions(&service);
    });
}

fn replace_a_pod(cluster: &ControlPlane, app: usize) {
    cluster.delete(&LARGE.pod(app, 0));
    let admitted = json!({"name": format!("replacement-{app}"), "annotations": {"vpaObservedContainers": "main"}});
    cluster.apply(&LARGE.pod(app, 0).with(json!({"metadata": admitted})));
}

fn by_size_of_namespace(caller: &Http) {
    for (large, small) in about_one_vpa(LARGE).into_iter().zip(about_one_vpa(SMALL)) {
        let what = format!("{} for one VPA among 5,000, median", large.name);
        let [large, small] = sample(caller, &[large, small], for_a_round()).map(|times| times.median());
        let ratio = large.div_duration_f64(small);
        row(
            &what,
            &format!("{} ({ratio:.1}×)", show(large)),
            &format!("among 50: {}", show(small)),
            "3×",
            ratio <= 3.0,
        );
    }
}

fn beside_heavy_questions(service: &Service) {
    let (noisy, quiet) = (service.with_token("admin-token"), Http::new(&service.url).with_token("indexer-token"));
    let ([_, review], lookup) = (about_one_vpa(SMALL), Question::new("lookup", &SMALL.pod_path(1), "", "Matched"));
    let light = [lookup, review];
    let idle = sample(&quiet, &light, for_a_round()).map(|times| times.median());
    let (mut medians, mut longest, mut memory) = ([(Duration::ZERO, ""); 2], (Duration::ZERO, ""), (0, ""));
    for question in heavy_questions(&noisy.get("/v1/status")["asOf"]["seq"]) {
        let (before, is_over, is_answered) = (service.process.reset_peak_mib(), for_a_round(), AtomicBool::new(false));
        let ask = || {
            let _answered = Stop(&is_answered);
            question.ask(&noisy);
        };
        let times = while_looping(ask, || sample(&quiet, &light, || is_over() && is_answered.load(Ordering::Relaxed)));
        let (name, extra) = (question.name, service.process.peak_mib().saturating_sub(before));
        eprintln!("{name}: {extra} MiB, {:?}", times.each_ref().map(|it| (it.median(), it.max())));
        for (worst, times) in medians.iter_mut().zip(&times) {
            (*worst, longest) = ((*worst).max((times.median(), name)), longest.max((times.max(), name)));
        }
        memory = memory.max((extra, name));
    }
    for ((what, idle), (worst, name)) in ["lookup", "webhook call"].into_iter().zip(idle).zip(medians) {
        let ratio = worst.div_duration_f64(idle);
        let (what, ours) =
            (format!("Another namespace's {what}, median"), format!("{} ({ratio:.1}×), beside {name}", show(worst)));
        row(&what, &ours, &format!("idle: {}", show(idle)), "3×", ratio <= 3.0);
    }
    let is_short = longest.0 <= Duration::from_millis(100);
    row("… the longest of either", &format!("{}, beside {}", show(longest.0), longest.1), "", "100 ms", is_short);
    row("Extra memory of one question", &format!("{} MiB, for {}", memory.0, memory.1), "", "128 MiB", memory.0 <= 128);
}
