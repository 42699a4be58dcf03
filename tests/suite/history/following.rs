//! `follow=true`, over real connections.

use std::io::{BufRead, BufReader, Lines};

use serde_json::{Value, json};

use super::simulation::seqs;
use crate::support::chance::noise;
use crate::support::objects::{Edit, deployment, vpa};
use crate::support::{ControlPlane, Service, eventually};

/// Reads from its connection only when asked for an event.
struct Follower(Lines<BufReader<ureq::BodyReader<'static>>>);

impl Follower {
    fn of(service: &Service, query: &str, last_event_id: Option<u64>) -> Self {
        let mut request = service.agent.get(format!("{}/v1/events?follow=true&{query}", service.url));
        if let Some(id) = last_event_id {
            request = request.header("last-event-id", id.to_string());
        }
        let response = request.call().unwrap();
        assert_eq!(response.headers()["content-type"], "text/event-stream");
        Self(BufReader::new(response.into_body().into_reader()).lines())
    }
}

impl Iterator for Follower {
    type Item = Value;

    fn next(&mut self) -> Option<Value> {
        let (mut id, mut data) = (String::new(), None::<Value>);
        loop {
            match self.0.next()?.ok()?.split_once(": ") {
                Some(("id", value)) => id = value.to_owned(),
                Some(("data", value)) => data = Some(serde_json::from_str(value).unwrap()),
                None if data.is_some() => return data.inspect(|event| assert_eq!(event["seq"].to_string(), id)),
                _ => {}
            }
        }
    }
}

fn annotate(cluster: &ControlPlane, namespace: &str, note: String) {
    let web = vpa("web", &deployment(namespace, "web"), "Off");
    cluster.apply(&web.with(json!({"metadata": {"annotations": {"note": note}}})));
}

/// Reads `count` events, on a new connection after every `at_a_time` or when one is closed.
fn resume(service: &Service, query: &str, mut follower: Follower, at_a_time: usize, count: usize) -> Value {
    let mut seen: Vec<Value> = Vec::new();
    while seen.len() < count {
        seen.extend(follower.take(at_a_time.min(count - seen.len())));
        follower = Follower::of(service, query, seen.last().and_then(|event| event["seq"].as_u64()));
    }
    seen.into()
}

pub fn a_follower_resumes_with_nothing_lost_or_repeated(cluster: &ControlPlane, service: &Service) {
    // A browser repeats the first URL, so the header must win over `after`.
    let query = "kind=VerticalPodAutoscaler&namespace=followed&after=1";
    let seen = std::thread::scope(|scope| {
        let follower = Follower::of(service, query, None);
        scope.spawn(|| (0..40).for_each(|count| annotate(cluster, "followed", count.to_string())));
        resume(service, query, follower, 7, 40)
    });
    assert_eq!(seen, service.items(&format!("/v1/events?{query}")));

    let until = seen[20]["time"].as_str().unwrap();
    let bounded = format!("{query}&until={until}");
    assert_eq!(
        Value::from_iter(Follower::of(service, &bounded, None)),
        service.items(&format!("/v1/events?{bounded}"))
    );
    for id in ["soon", "99999999"] {
        assert_eq!(service.send("GET", "/v1/events?follow=true", &[("last-event-id", id)], &[]).status, 400);
    }
}

pub fn a_stalled_follower_holds_up_nobody(cluster: &ControlPlane, service: &Service) {
    // 12 MB of events, beyond what a connection buffers.
    const EDITS: usize = 25;
    let (query, mut random) = ("kind=VerticalPodAutoscaler&namespace=stalled", fastrand::Rng::with_seed(1));
    let (stalled, reading) = (Follower::of(service, query, None), Follower::of(service, query, None));
    let read = std::thread::scope(|scope| {
        scope.spawn(|| (0..EDITS).for_each(|_| annotate(cluster, "stalled", noise(&mut random, 250).repeat(1_000))));
        Value::from_iter(reading.take(EDITS))
    });
    assert_eq!(seqs(&read).len(), EDITS);
    annotate(cluster, "after-stall", String::new());
    eventually("a later edit", || service.fetch("/v1/namespaces/after-stall/vpas/web").status == 200);
    assert_eq!(seqs(&resume(service, query, stalled, EDITS, EDITS)), seqs(&read));
}
