//! `at=n` says what the live query said at n, whatever has happened to the store since.

use serde_json::Value;

use super::simulation::{HOUR, Simulation, with};
use super::world::World;
use crate::support::objects::{app, vpa};
use crate::support::rounds;

const SHORT_RETENTION: [&str; 4] =
    ["--retain-full-recommendations=5h", "--retain-recommendations=10h", "--retain-pods=15h", "--retain-changes=20h"];

/// Every route that takes `at`, with its body if it is a POST.
fn questions() -> Vec<(&'static str, Option<String>)> {
    let [deployment, _, pod] = app("shop", "web");
    let proposed = vpa("proposed", &deployment, "Recreate").to_string();
    let gets = [
        "/v1/vpas",
        "/v1/vpas?targetKind=Deployment&targetName=web&recommendations=false",
        "/v1/namespaces/shop/vpas/web",
        "/v1/namespaces/shop/vpas/web/pods",
        "/v1/namespaces/shop/pods/web-pod/vpa",
        "/v1/namespaces/shop-2/pods/web-2-pod/vpa",
        "/v1/namespaces/shop/pods/web-pod/machine",
        "/v1/overlaps",
        "/v1/findings",
        "/v1/machines?node=n1",
        "/v1/node-groups?all=true",
    ];
    let posts = [("/v1/match", pod.to_string()), ("/v1/overlaps/check", proposed.clone()), ("/v1/check", proposed)];
    gets.map(|path| (path, None)).into_iter().chain(posts.map(|(path, body)| (path, Some(body)))).collect()
}

struct Said {
    seq: u64,
    /// The time of the last event.
    time: String,
    path: &'static str,
    body: Option<String>,
    answer: (u16, Value),
}

fn ask(store: &Simulation, path: &str, body: Option<&str>) -> (u16, Value) {
    let (status, bytes) = store.request(path, body).unwrap();
    (status, serde_json::from_slice(&bytes).unwrap())
}

fn without(value: &Value, fields: &[&str]) -> Value {
    match value {
        Value::Array(items) => items.iter().map(|item| without(item, fields)).collect(),
        Value::Object(map) => {
            let kept = map.iter().filter(|(name, _)| !fields.contains(&name.as_str()));
            kept.map(|(name, value)| (name.clone(), without(value, fields))).collect()
        }
        other => other.clone(),
    }
}

#[derive(Debug, Default)]
struct Tally {
    exact: usize,
    approximate: usize,
    pruned: usize,
}

impl Said {
    fn check(&self, store: &Simulation, at: &str, retention: &Value, tally: &mut Tally) {
        let path = with(self.path, &format!("at={at}"));
        let (status, answer) = ask(store, &path, self.body.as_deref());
        // A 404 words itself in the past tense. Findings are dated by a task that only `serve` runs.
        let mut ignored = vec!["asOf", "detail", "since"];
        if self.seq < retention["pods"]["seq"].as_u64().unwrap() {
            ignored.extend(["requests", "limits"]);
        }
        if self.answer.1["deleted"]["seq"].as_u64().is_some_and(|seq| Some(seq) <= retention["changes"]["seq"].as_u64())
        {
            ignored.push("deleted");
        }
        let steps = answer["items"].as_array().into_iter().flatten().map(|pod| &pod["next"]);
        let is_pruned = |step: &Value| step["message"].as_str().is_some_and(|it| it.contains("class recommendations"));
        for step in steps.filter(|step| is_pruned(step)) {
            let reach = retention["recommendations"]["seq"].as_u64().unwrap();
            assert!(step["action"] == "Unknown" && self.seq < reach, "{path} is retained, but: {answer}");
            ignored.push("next");
        }
        if status == 410 {
            let reach = retention[answer["class"].as_str().unwrap()]["seq"].as_u64().unwrap();
            assert!(self.seq < reach, "{path} is retained, but: {answer}");
            tally.pruned += 1;
            return;
        } else if answer.to_string().contains("\"approximate\":true") {
            let exact_since = retention["recommendations"]["exactSince"].as_str().unwrap_or_default();
            assert!(self.time.as_str() <= exact_since, "{path} is within {retention}, but: {answer}");
            ignored.extend(["approximate", "containers", "recommendation", "resourceVersion", "status"]);
            assert_eq!(answer["asOf"]["approximate"], true, "{path}");
            ignored.extend(["plan", "next"]);
            tally.approximate += 1;
        } else {
            tally.exact += 1;
        }
        assert_eq!((status, without(&answer, &ignored)), (self.answer.0, without(&self.answer.1, &ignored)), "{path}");
    }
}

/// Takes steps, and after each notes what some of the questions get.
fn live(store: &mut Simulation, world: &mut World, steps: usize, said: &mut Vec<Said>) {
    let retention = store.ok("/v1/status")["retention"].clone();
    for step in 0..steps {
        world.step(store);
        if step % 9 == 4 {
            store.seal().unwrap();
        }
        let seq = store.seq();
        let time = store.ok(&format!("/v1/overlaps?at={seq}"))["asOf"]["time"].as_str().unwrap().to_owned();
        for (path, body) in questions().into_iter().skip(step % 3).step_by(3) {
            let answer = ask(store, path, body.as_deref());
            assert!(matches!(answer.0, 200 | 404), "{path}: {answer:?}");
            let now = Said { seq, time: time.clone(), path, body, answer };
            // While the newest entries are not yet sealed.
            now.check(store, &seq.to_string(), &retention, &mut Tally::default());
            said.push(now);
        }
    }
}

/// A time names a moment only if no later event carries it too.
fn replay(store: &Simulation, said: &[Said], by_time: bool) -> Tally {
    let (retention, mut tally) = (store.ok("/v1/status")["retention"].clone(), Tally::default());
    for one in said {
        if !by_time {
            one.check(store, &one.seq.to_string(), &retention, &mut tally);
        } else if !said.iter().any(|later| later.seq > one.seq && later.time == one.time) {
            one.check(store, &one.time, &retention, &mut tally);
        }
    }
    tally
}

#[test]
fn the_past_is_what_the_present_was() {
    for seed in 0..rounds(1, 12) as u64 {
        let (mut store, mut said) = (Simulation::new(&[]), Vec::new());
        let mut world = World::new(seed, &mut store);
        live(&mut store, &mut world, 70, &mut said);
        let upkeep: [fn(&mut Simulation); 3] =
            [|it| it.seal().unwrap(), |it| it.run("rebuild"), Simulation::back_up_and_restore];

        assert_eq!(replay(&store, &said, false).exact, said.len());
        assert!(replay(&store, &said, true).exact > said.len() / 2);
        for job in upkeep {
            job(&mut store);
            assert_eq!(replay(&store, &said, false).exact, said.len());
        }

        store.reopen_with(&SHORT_RETENTION);
        for _ in 0..4 {
            live(&mut store, &mut world, 5, &mut said);
            store.pass(HOUR / 2);
        }
        assert!(store.reach().iter().all(|seq| *seq > 0), "{:?}", store.reach());
        let tally = replay(&store, &said, false);
        assert!(tally.pruned > 20 && tally.exact > 100, "{tally:?}");
        replay(&store, &said, true);
        store.run("verify");
        for job in upkeep {
            job(&mut store);
            store.tidy().unwrap();
            assert_eq!(replay(&store, &said, false).exact, tally.exact);
        }
        store.run("verify");
    }
}

#[test]
fn a_moment_that_the_store_never_had_is_refused() {
    let mut store = Simulation::new(&[]);
    let last = store.put(&app("shop", "web"));
    for (at, status) in [
        (last.to_string().as_str(), 200),
        (&(last + 1).to_string(), 400),
        ("0", 410),
        ("2025-12-31T23:59:59Z", 410),
        ("2026-01-01T01:00:00%2B01:00", 200),
        ("yesterday", 400),
        ("-1", 400),
    ] {
        assert_eq!(store.get(&format!("/v1/vpas?at={at}")).unwrap().0, status, "{at}");
    }
}

#[test]
fn a_time_inside_a_gap_is_not_synced() {
    let mut store = Simulation::new(&[]);
    store.put(&[vpa("web", &app("shop", "web")[0], "Off")]);
    let before = store.now();
    store.advance(HOUR);
    let inside = store.now();
    store.advance(HOUR);
    store.list("VerticalPodAutoscaler", [""; 0]).unwrap();

    let seen = [before, inside, store.now()].map(|time| {
        let answer = store.ok(&format!("/v1/vpas?at={time}"));
        (answer["items"].as_array().unwrap().len(), answer["asOf"]["synced"] == true)
    });
    assert_eq!(seen, [(1, true), (1, false), (0, true)]);
}
