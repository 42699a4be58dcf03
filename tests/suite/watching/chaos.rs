//! Churn and queries, while the API server, the network and the service all fail in turn.
//!
//! One thread makes every write, so the writes have one known order. Each kind's log must repeat
//! that order, and may leave a write out only where it has a gap.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use super::proxy::Proxy;
use super::*;
use crate::support::chance::Seeded;
use crate::support::http::Http;
use crate::support::objects::{app, vpa};
use crate::support::{SetOnDrop, eventually, rounds};

const APPS: [&str; 4] = ["a", "b", "c", "d"];
const COLLECTIONS: [(&str, &str); 4] = [
    ("Deployment", "/apis/apps/v1/namespaces/shop/deployments"),
    ("ReplicaSet", "/apis/apps/v1/namespaces/shop/replicasets"),
    ("Pod", "/api/v1/namespaces/shop/pods"),
    (VPA, "/apis/autoscaling.k8s.io/v1/namespaces/shop/verticalpodautoscalers"),
];

/// A write that the API server confirmed. A deletion has no version.
#[derive(Debug, PartialEq)]
struct Write {
    uid: Value,
    version: Option<Value>,
}

#[derive(Default)]
struct Load {
    writes: Mutex<Vec<(&'static str, Write)>>,
    answers: AtomicUsize,
    is_over: AtomicBool,
}

impl Load {
    fn churn(&self, api: &Http) {
        let mut random = fastrand::Rng::with_seed(7);
        for step in (0..).take_while(|_| !self.is_over.load(Relaxed)) {
            std::thread::sleep(Duration::from_millis(20));
            let [deployment, set, pod] = app("shop", random.choice(APPS).unwrap());
            let sizer =
                vpa(random.choice(APPS).unwrap(), &deployment, random.choice(["Off", "Initial", "Recreate"]).unwrap());
            let ((kind, collection), object) =
                random.choice(COLLECTIONS.into_iter().zip([deployment, set, pod, sizer]).collect::<Vec<_>>()).unwrap();
            let path = format!("{collection}/{}", object["metadata"]["name"].as_str().unwrap());
            let is_deletion = random.u8(..4) == 0;
            let reply = if is_deletion {
                api.try_send("DELETE", &path, &[], &[])
            } else {
                let body = object.with(json!({"metadata": {"labels": {"step": step.to_string()}}})).to_string();
                let headers = [("content-type", "application/apply-patch+yaml")];
                api.try_send("PATCH", &format!("{path}?fieldManager=churn"), &headers, body.as_bytes())
            };
            let Some(done) = reply.ok().filter(|reply| reply.status < 300).map(|reply| reply.json()) else { continue };
            let uid = done.pointer("/metadata/uid").or(done.pointer("/details/uid")).unwrap().clone();
            let version = (!is_deletion).then(|| done["metadata"]["resourceVersion"].clone());
            self.writes.lock().unwrap().push((kind, Write { uid, version }));
        }
    }

    /// Whenever the service is up it answers, and never from an older state than before.
    fn query(&self, service: &Mutex<Http>) {
        let paths =
            ["/v1/namespaces/shop/pods/a-pod/vpa", "/v1/vpas", "/v1/overlaps", "/v1/namespaces/shop/vpas/b/pods"];
        let mut reached = 0;
        for path in paths.iter().cycle().take_while(|_| !self.is_over.load(Relaxed)) {
            std::thread::sleep(Duration::from_millis(10));
            let service = service.lock().unwrap().clone();
            let Ok(reply) = service.try_send("GET", path, &[], &[]) else { continue };
            if reply.status != 404 {
                let answer = reply.ok();
                let seq = answer["asOf"]["seq"].as_u64().unwrap();
                assert!(seq >= reached && answer["reason"] != "Unknown", "after {reached}: {answer}");
                reached = seq;
            }
            self.answers.fetch_add(1, Relaxed);
        }
    }

    fn await_writes(&self, count: usize) {
        let goal = self.writes.lock().unwrap().len() + count;
        eventually("more writes", || self.writes.lock().unwrap().len() >= goal);
    }
}

#[test]
fn it_ends_equal_to_the_cluster_with_every_hole_marked() {
    const FLAGS: &[&str] = &["--watch-timeout=2s", "--reconcile-every=10s"];
    let mut cluster = ControlPlane::start();
    cluster.apply(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop"}}));
    grant(&cluster, "reader", &["*"]);
    let proxy = Proxy::to(cluster.port);
    let installation = Installation::new(cluster.kubeconfig_with("reader-token", proxy.port, "default"));
    let mut service = installation.start(FLAGS);
    let (load, api, address) = (Load::default(), cluster.api.clone(), Mutex::new(Http::clone(&service)));
    let restart = |service: &mut Service| {
        service.process.kill();
        *service = installation.launch(FLAGS);
        *address.lock().unwrap() = Http::clone(service);
    };

    std::thread::scope(|scope| {
        let _ending = SetOnDrop(&load.is_over);
        scope.spawn(|| load.churn(&api));
        scope.spawn(|| load.query(&address));
        for round in 0..rounds(1, 10) {
            let mut random = Seeded::for_round(round);
            for _ in 0..3 {
                load.await_writes(random.usize(5..20));
                proxy.cut();
                load.await_writes(random.usize(1..20));
                restart(&mut service);
            }
            service.wait_until_synced();

            proxy.freeze_open();
            eventually("the silence to be noticed", || service.get("/v1/status")["synced"] == false);
            proxy.thaw();
            service.wait_until_synced();

            // What is written meanwhile is lost with the API server's cache.
            proxy.freeze_beyond(0);
            load.await_writes(30);
            cluster.kill_apiserver();
            proxy.cut();
            proxy.thaw();
            cluster.start_apiserver();
            eventually("a relist", || source(&service, "Pod")["relists"] != 0);
            restart(&mut service);
            service.wait_until_synced();
            load.await_writes(30);
        }
    });

    let writes = load.writes.into_inner().unwrap();
    let (mut witnessed, mut missed) = (0, 0);
    for (kind, collection) in COLLECTIONS {
        let identity = |it: &Value| (it["name"].to_string(), [it["uid"].clone(), it["resourceVersion"].clone()]);
        let listed = cluster.api.get(collection);
        let listed = listed["items"].as_array().unwrap().iter().map(|object| identity(&object["metadata"]));
        settles(kind, BTreeMap::from_iter(listed), || {
            let mut state = BTreeMap::new();
            for event in events(&service, kind, 0).iter().filter(|event| event["type"] != "Gap") {
                let (name, version) = identity(event);
                let before = if event["type"] == "Deleted" { state.remove(&name) } else { state.insert(name, version) };
                assert_eq!(before.is_none(), event["type"] == "Added", "{event}");
            }
            state
        });
        let writes = Vec::from_iter(writes.iter().filter(|(of, _)| *of == kind).map(|(_, write)| write));
        let seen = count_witnessed(&writes, &events(&service, kind, 0));
        (witnessed, missed) = (witnessed + seen, missed + writes.len() - seen);
    }
    let answers = load.answers.into_inner();
    println!("{witnessed} writes witnessed, {missed} in gaps, {answers} answers");
    assert!(witnessed > 0 && missed > 0 && answers > 0);

    let fresh = Service::on(&cluster, &[]);
    assert_eq!(service.items("/v1/vpas"), fresh.items("/v1/vpas"));
    assert_eq!(service.items("/v1/overlaps"), fresh.items("/v1/overlaps"));
    let lookups = |service: &Service| APPS.map(|name| lookup(service, "shop", &format!("{name}-pod")));
    assert_eq!(lookups(&service), lookups(&fresh));
}

/// Fails if a write is logged twice or out of order, or is left out where there is no gap.
fn count_witnessed(writes: &[&Write], log: &[Value]) -> usize {
    let (mut next, mut count, mut is_in_gap) = (0, 0, false);
    for event in log {
        is_in_gap |= event["type"] == "Gap";
        assert!(is_in_gap || event["inferred"] == false, "inferred without a gap: {event}");
        let version = (event["type"] != "Deleted").then(|| event["resourceVersion"].clone());
        let logged = Write { uid: event["uid"].clone(), version };
        // A write that was never confirmed may have happened all the same.
        let position = writes.iter().position(|write| **write == logged).filter(|_| event["inferred"] == false);
        let Some(position) = position else { continue };
        assert!(position == next || position > next && is_in_gap, "expected {:?}, found {event}", writes.get(next));
        (next, count, is_in_gap) = (position + 1, count + 1, false);
    }
    assert!(next == writes.len() || is_in_gap, "the log ends before {:?}", writes[next]);
    count
}
