//! Two replicas under churn, each killed in turn, and a fleet that both ship to.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use super::*;
use crate::fleet::{WHOLE_LOG, export_flags, wait_until_shipped};
use crate::identities::deliveries::review;
use crate::support::http::Http;
use crate::support::objects::recommendation;
use crate::support::{ClickHouse, SetOnDrop, each, rounds};

#[test]
fn both_end_with_every_write_once_and_the_same_users() {
    let cluster = cluster();
    kill_in_turn(&cluster, rounds(2, 12), &KINDS, |scene, survivor| scene.expire_all_but(&[survivor]));
}

/// This test keeps the API server's own caches, which drop an event after 75 s once a hundred have followed.
#[test]
#[ignore = "it waits for watches to expire, and so takes six minutes"]
fn no_kind_has_a_gap_after_outages_that_outlast_the_watch_cache() {
    kill_in_turn(&ControlPlane::start_recent(), 2, &[], |scene, survivor| {
        let (began, oldest) = (Instant::now(), scene.mark(&[survivor]));
        let watch = format!("/api/v1/pods?watch=true&timeoutSeconds=1&resourceVersion={oldest}");
        while !scene.cluster.api.fetch(&watch).text().contains("too old resource version") {
            assert!(began.elapsed() < Duration::from_secs(600), "the watch does not expire");
        }
    });
}

struct Churn<'a> {
    cluster: &'a ControlPlane,
    /// The replicas that the Service would send a review to. A step holds the lock.
    ready: Mutex<Vec<String>>,
    steps: AtomicUsize,
    is_over: AtomicBool,
}

impl Churn<'_> {
    /// Returns each write as its object's name and its version.
    fn run(&self) -> Vec<(String, String)> {
        let (scene, mut writes) = (Scene::new(self.cluster, "shop"), Vec::new());
        while !self.is_over.load(Ordering::Relaxed) {
            let step = self.steps.fetch_add(1, Ordering::Relaxed);
            let (name, cluster) = (format!("app-{step}"), self.cluster);
            let [vpa, pod] = [scene.vpa(&name, "Off"), pod("shop", &name, "web")].map(|object| cluster.apply(&object));
            let recommended = cluster.patch("recommender", &vpa, "/status", &recommendation(100 + step as u64));
            let edited =
                cluster.patch("editor", &vpa, "", &json!({"spec": {"updatePolicy": {"updateMode": "Initial"}}}));
            let ready = self.ready.lock().unwrap();
            let body = review("DELETE", &format!("user-{step}"), &edited);
            Http::new(&ready[step % ready.len()]).send("POST", "/v1/admission/the-key", &[], body.as_bytes()).ok();
            [&vpa, &pod].into_iter().for_each(|object| cluster.delete(object));
            drop(ready);
            writes
                .extend([vpa, pod, recommended, edited].map(|it| (name.clone(), version(&it["metadata"]).to_string())));
            std::thread::yield_now();
        }
        writes
    }

    fn wait_for_steps(&self) {
        let goal = self.steps.load(Ordering::Relaxed) + 4;
        eventually("some churn", || self.steps.load(Ordering::Relaxed) >= goal);
    }
}

/// The events of `kinds` must have no gap, or those of every kind if `kinds` is empty.
fn kill_in_turn(cluster: &ControlPlane, kills: usize, kinds: &[&str], outlast: impl Fn(&Scene<'_>, &Service)) {
    let (database, scene) = (ClickHouse::start(), Scene::new(cluster, "shop"));
    let replicas = [(); 2].map(|()| Replica::of(cluster));
    let flags = [&[replicas[0].as_peer(), replicas[1].as_peer()][..], &export_flags(&database.url(), "prod")].concat();
    let start = |index: usize| replicas[index].start(&Vec::from_iter(flags.iter().map(String::as_str)));
    let mut pair = [start(0), start(1)];
    scene.mark(&[&pair[0], &pair[1]]);
    let both = Vec::from_iter(replicas.iter().map(Replica::url));
    let churn = Churn { cluster, ready: Mutex::new(both.clone()), steps: 0.into(), is_over: false.into() };
    let writes = std::thread::scope(|threads| {
        let (stop, churning) = (SetOnDrop(&churn.is_over), threads.spawn(|| churn.run()));
        // The kills are followed by the loss of a volume, and by a rolling restart.
        for round in 0..kills + 3 {
            let (index, other) = (round % 2, 1 - round % 2);
            churn.wait_for_steps();
            *churn.ready.lock().unwrap() = vec![replicas[other].url()];
            if round > kills {
                pair[index].process.signal(rustix::process::Signal::TERM);
                assert_eq!(pair[index].exit_code(), Some(0));
            }
            pair[index].process.kill();
            churn.wait_for_steps();
            if round == kills {
                replicas[index].lose_volume();
            } else if round < kills {
                outlast(&scene, &pair[other]);
            }
            pair[index] = start(index);
            await_peer(&pair[other], "Current");
            *churn.ready.lock().unwrap() = both.clone();
        }
        drop(stop);
        churning.join().unwrap()
    });
    scene.mark(&[&pair[0], &pair[1]]);

    let told = |events: &Value| {
        let of_churn = events.as_array().unwrap().iter().filter(|it| it["name"].as_str().unwrap().starts_with("app-"));
        let fields = ["/kind", "/name", "/type", "/resourceVersion", "/user/name"];
        let lines = of_churn.map(|event| fields.map(|field| each(&json!([event]), field).remove(0)));
        Vec::from_iter(itertools::sorted(lines))
    };
    let [first, second] = pair.each_ref().map(|service| move || told(&service.items("/v1/events?namespace=shop")));
    eventually("the same events and users on both", || first() == second());
    let (events, steps) = (first(), churn.steps.load(Ordering::Relaxed));
    let counts = itertools::Itertools::counts(events.iter().map(|event| (event[1].clone(), event[3].clone())));
    assert!(writes.iter().all(|write| counts.contains_key(write)) && counts.values().all(|count| *count == 1));
    assert_eq!(events.iter().filter(|event| event[2] == "Deleted").count(), 2 * steps);
    let named = Vec::from_iter(events.iter().filter(|event| !event[4].is_empty()));
    assert!(named.iter().all(|event| event[4] == event[1].replace("app", "user") && event[2] == "Deleted"));
    // While a peer is away, a review whose event a busy machine has held up for seconds names nobody.
    assert!(10 * named.len() >= 9 * steps, "{} of {steps} are named", named.len());
    for service in &pair {
        let all = service.items("/v1/events");
        let mut gaps = all.as_array().unwrap().iter().filter(|it| it["type"] == "Gap" || it["inferred"] == true);
        assert_eq!(gaps.find(|it| kinds.is_empty() || kinds.iter().any(|kind| it["kind"] == *kind)), None);
        wait_until_shipped(&database, || service.get("/v1/status"));
    }
    assert_eq!(told(&database.json(WHOLE_LOG)["items"]), events);
}
