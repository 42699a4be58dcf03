//! The binary becoming current on the standard cluster: from nothing, after a kill, and after its watches expired.
//!
//! Each start is taken in turns with the informers', so that a slow spell of the machine falls on both.
//!
//! A start is timed from the start of its process, as the median of five. "1% changed" is one app in 100, of which
//! a pod is deleted and five other objects are edited. Restarting the API server expires the watches. The run fails
//! unless the log has exactly those changes by `synced`: with no list and no gap after a kill, and with one of each
//! for every kind after an expiry.

use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use itertools::Itertools;
use rustix::process::{Signal, getpid, kill_process};
use serde_json::{Value, json};
use tempfile::TempDir;
use vpa_index::harness::Harness;

use crate::baselines::await_caches;
use crate::generated::{Recommender, STANDARD, feed, name};
use crate::informers::{self, Synced};
use crate::load::Connection;
use crate::measure::{Samples, faster, figure, part, share, show};
use crate::standard_cluster::{self, WRITERS};
use crate::support::http::Http;
use crate::support::process::{Process, free_port};
use crate::support::{ControlPlane, command, each};

const RUNS: usize = 5;
/// The changed share of the apps, each of which has six objects changed.
const CHANGED: usize = STANDARD.apps / 100;

/// What one start took.
#[derive(Clone, Copy)]
pub struct Start {
    pub answered: Duration,
    pub synced: Duration,
    /// When it has answered with all findings.
    examined: Duration,
    /// The CPU time of the API server and etcd until then.
    pub cost: Duration,
    /// Their CPU time apart from a catch-up from a peer, during which they are asked only for the time.
    pub cost_after_peer: Duration,
}

pub struct Started {
    pub start: Start,
    pub address: String,
    pub process: Process,
}

pub fn run() {
    let mut cluster = standard_cluster::with_faults();
    first_sync(&cluster);
    let data = tempfile::tempdir().unwrap();
    let seq = after_kills(&cluster, data.path());

    change(&cluster, RUNS);
    cluster.restart_apiserver();
    let (ours, theirs) = after_expiry(&cluster, data.path(), seq, 0);
    compare("Start to `synced`: every watch expired, 1% changed", (ours, theirs), 0.2, None);
    let recommend = |app| {
        let bound = json!([{"containerName": "main", "target": {"cpu": "1", "memory": "1Gi"}}]);
        let patch = json!({"status": {"recommendation": {"containerRecommendations": bound}}});
        drop(cluster.patch("recommender", &STANDARD.vpa(app), "/status", &patch));
    };
    std::thread::scope(|threads| {
        (0..WRITERS)
            .for_each(|first| _ = threads.spawn(move || (first..STANDARD.apps).step_by(WRITERS).for_each(recommend)));
    });
    let (ours, theirs) = after_expiry(&cluster, data.path(), seq, STANDARD.apps - CHANGED);
    let [time, cost] = [(ours.synced, theirs.synced), (ours.cost, theirs.cost)]
        .map(|(ours, theirs)| format!("{} ({:.2}×)", show(ours), ours.div_duration_f64(theirs)));
    let beside = format!("informers: {}; {}", show(theirs.synced), show(theirs.cost));
    figure("… with a new recommendation for every VPA too: time; CPU", &format!("{time}; {cost}"), &beside);

    assert_eq!(part(&["million", data.path().to_str().unwrap()]).status().unwrap().code(), None);
    let answered = serve(&cluster, data.path(), &[]).start.answered;
    faster(
        "First answer after a million more events and `kill -9`",
        answered,
        ("informers' sync", theirs.synced),
        20.0,
    );
}

fn first_sync(cluster: &ControlPlane) {
    let (ours, theirs) = in_turns(cluster, |_| serve(cluster, tempfile::tempdir().unwrap().path(), &[]).start);
    compare("First sync", (ours, theirs), 0.5, Some(1.0));
}

/// The first kill comes the moment that the first sync ends. Returns the last sequence number.
fn after_kills(cluster: &ControlPlane, data: &Path) -> u64 {
    let mut seq = serve(cluster, data, &[]).seq();
    let (ours, theirs) = in_turns(cluster, |round| {
        change(cluster, round);
        let started = serve(cluster, data, &[]);
        started.check(seq, 0, 0);
        seq = started.seq();
        started.start
    });
    let beside = ("informers' sync", theirs.synced);
    share("Start to a first answer after `kill -9`, from the store", ours.answered, beside, Some(0.013));
    share("… to `synced`, with 1% changed meanwhile", ours.synced, beside, Some(0.06));
    share("… and to all findings", ours.examined, beside, None);
    seq
}

/// Each start is from a copy of the store, which stays as it is.
fn after_expiry(cluster: &ControlPlane, data: &Path, seq: u64, recommended: usize) -> (Start, Start) {
    in_turns(cluster, |_| {
        let copy = copy_of(data);
        let started = serve(cluster, copy.path(), &[]);
        started.check(seq, 1, recommended);
        started.start
    })
}

pub fn copy_of(data: &Path) -> TempDir {
    let copy = TempDir::new().unwrap();
    assert!(Command::new("cp").arg("-a").arg(data.join(".")).arg(copy.path()).status().unwrap().success());
    rustix::fs::sync();
    copy
}

/// The medians of ours and of the informers'.
pub fn in_turns(cluster: &ControlPlane, mut ours: impl FnMut(usize) -> Start) -> (Start, Start) {
    await_caches(cluster);
    let (ours, theirs): (Vec<_>, Vec<_>) = (0..RUNS).map(|round| (ours(round), sync_informers(cluster))).unzip();
    let medians = |starts: &[Start]| {
        let median = |of: fn(&Start) -> Duration| starts.iter().map(of).collect::<Samples>().median();
        Start {
            answered: median(|it| it.answered),
            synced: median(|it| it.synced),
            examined: median(|it| it.examined),
            cost: median(|it| it.cost),
            cost_after_peer: median(|it| it.cost_after_peer),
        }
    };
    (medians(&ours), medians(&theirs))
}

fn compare(what: &str, (ours, theirs): (Start, Start), time: f64, cost: Option<f64>) {
    share(what, ours.synced, ("informers", theirs.synced), Some(time));
    share("… its cost to the API server and etcd, in CPU", ours.cost, ("informers", theirs.cost), cost);
}

fn sync_informers(cluster: &ControlPlane) -> Start {
    let Synced { after, cost, .. } = informers::sync(cluster);
    Start { answered: after, synced: after, examined: after, cost, cost_after_peer: cost }
}

/// Of one app in 100, other ones in each round, deletes a pod and edits the five other objects.
fn change(cluster: &ControlPlane, round: usize) {
    for app in (0..CHANGED).map(|index| index * 100 + (index + 10 + round) % 100) {
        cluster.delete(&STANDARD.pod(app, 2));
        let [pod, other] = [0, 1].map(|replica| STANDARD.pod(app, replica));
        for object in [STANDARD.deployment(app), STANDARD.replica_set(app), pod, other, STANDARD.vpa(app)] {
            cluster.patch("bench", &object, "", &json!({"metadata": {"labels": {"edited": "yes"}}}));
        }
    }
}

/// Timed from the start of its process. Dropping it is a `kill -9`.
pub fn serve(cluster: &ControlPlane, data: &Path, flags: &[&str]) -> Started {
    let (address, mut serve) = (format!("127.0.0.1:{}", free_port()), command());
    serve
        .args(["serve", "--listen", &address, "--kubeconfig", &cluster.kubeconfig("admin"), "--data-dir"])
        .arg(data)
        .args(flags);
    let (is_new, before, started) = (!data.join("store").exists(), cluster.cpu_time(), Instant::now());
    let process = Process::spawn(&mut serve, &cluster.path(&format!("vpa-index-{address}.log")));
    let pause = |millis| std::thread::sleep(Duration::from_millis(millis));
    let mut connection =
        std::iter::repeat_with(|| Connection::open(&address).inspect_err(|_| pause(1))).flatten().next().unwrap();
    let answer = |connection: &mut Connection| {
        let answer: Value = serde_json::from_str(connection.get(&STANDARD.pod_path(7))).unwrap();
        assert_eq!(answer["vpa"]["name"], name(7));
        started.elapsed()
    };
    let early = (!is_new).then(|| answer(&mut connection));
    let mut before_watches = before;
    while !connection.get("/v1/status").contains(r#""synced":true"#) {
        assert!(started.elapsed() < Duration::from_secs(120), "it never synced");
        let used = (!flags.is_empty() && !is_new).then(|| cluster.cpu_time());
        before_watches = used.filter(|_| !process.log().contains("caught up from a peer")).unwrap_or(before_watches);
        pause(10);
    }
    let (synced, cost) = (started.elapsed(), cluster.cpu_time() - before);
    let cost_after_peer = cost - (before_watches - before);
    let answered = early.unwrap_or_else(|| answer(&mut connection));
    STANDARD.check_findings(connection.get("/v1/findings"));
    Started { start: Start { answered, synced, examined: started.elapsed(), cost, cost_after_peer }, address, process }
}

impl Started {
    pub fn get(&self, path: &str) -> Value {
        Http::new(&format!("http://{}", self.address)).get(path)
    }

    pub fn seq(&self) -> u64 {
        self.get("/v1/status")["asOf"]["seq"].as_u64().unwrap()
    }

    /// That by `synced` it had logged one round of changes and nothing else, and listed as often as it should.
    fn check(&self, after: u64, lists: usize, recommended: usize) {
        let (status, mut events, mut token) = (self.get("/v1/status"), Vec::new(), Some(String::new()));
        while let Some(given) = token {
            let page = self.get(&format!("/v1/events?after={after}&limit=5000&continue={given}"));
            events.extend(page["items"].as_array().unwrap().clone());
            token = page["continue"].as_str().map(str::to_owned);
        }
        let sources = std::iter::zip(each(&status["sources"], "/kind"), each(&status["sources"], "/relists"));
        for (kind, relists) in sources {
            let of_kind = events.iter().filter(|event| event["kind"] == kind);
            let types = of_kind.map(|event| event["type"].as_str().unwrap()).counts();
            let expected = match &*kind {
                // A watch also sees a pod being marked for deletion.
                "Pod" => [lists, (3 - lists) * CHANGED, CHANGED],
                "Deployment" | "ReplicaSet" => [lists, CHANGED, 0],
                "VerticalPodAutoscaler" => [lists, CHANGED + recommended, 0],
                _ => continue,
            };
            let found = ["Gap", "Modified", "Deleted"].map(|it| types.get(it).copied().unwrap_or(0));
            assert_eq!((found, relists), (expected, lists.to_string()), "{kind}: {types:?}");
        }
    }
}

/// An API server would take an hour over these, so they go straight into the store. Ends in a kill.
pub fn write_a_million(folder: &str) {
    let mut harness = Harness::open(Path::new(folder), &[]).unwrap();
    let stored =
        |app| harness.get(&format!("/v1/namespaces/{}/vpas/{}", STANDARD.namespace(app), name(app))).unwrap().1;
    let mut recommenders: Vec<Recommender> =
        (0..STANDARD.apps).map(|app| Recommender::new(app, &stored(app)["object"])).collect();
    for _ in 0..1_000_000 / STANDARD.apps {
        harness.advance(Duration::from_secs(60));
        feed(&mut harness, "VerticalPodAutoscaler", recommenders.iter_mut().map(Recommender::next));
    }
    kill_process(getpid(), Signal::KILL).unwrap();
}
