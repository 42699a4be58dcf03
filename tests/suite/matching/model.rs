//! Random histories, after each step of which the indexes must agree with a model that has none:
//! it keeps the objects' JSON in one list, and searches all of it for every question.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use serde_json::{Value, json};
use vpa_index::harness::Harness;

use crate::support::chance::Seeded;
use crate::support::objects::{Edit, object};
use crate::support::{each, rounds};

const VPA: &str = "VerticalPodAutoscaler";
const KATALYST: &str = "KatalystVerticalPodAutoscaler";
const OWNERS: [&str; 2] = ["ReplicaSet", "Deployment"];
/// Few, so that they meet, and prefixes of one another, so that keys must be delimited.
const NAMES: [&str; 3] = ["web", "web-2", "web.2"];
const NAMESPACES: [&str; 2] = ["a", "a-web"];

fn text<'a>(object: &'a Value, pointer: &str) -> &'a str {
    object.pointer(pointer).and_then(Value::as_str).unwrap_or("")
}

fn name(object: &Value) -> &str {
    text(object, "/metadata/name")
}

fn kind_and_name(link: &Value) -> (&str, &str) {
    (text(link, "/kind"), text(link, "/name"))
}

fn target(vpa: &Value) -> (&str, &str) {
    kind_and_name(&vpa["spec"]["targetRef"])
}

fn owners(object: &Value) -> impl Iterator<Item = &Value> {
    object["metadata"]["ownerReferences"].as_array().into_iter().flatten()
}

fn age(vpa: &&Value) -> (String, String) {
    (text(vpa, "/metadata/creationTimestamp").into(), name(vpa).into())
}

fn is_active(vpa: &Value) -> bool {
    vpa["kind"] == KATALYST
        || vpa["spec"]["updatePolicy"]["updateMode"] != "Off"
        || !vpa["spec"]["startupBoost"].is_null()
}

/// One namespace of the model.
struct Naive<'a> {
    objects: Vec<&'a Value>,
    legacy: bool,
}

impl<'a> Naive<'a> {
    fn all(&self, kind: &'a str) -> impl Iterator<Item = &'a Value> {
        self.objects.iter().copied().filter(move |object| object["kind"] == kind)
    }

    fn find(&self, wanted: (&str, &str)) -> Option<&'a Value> {
        self.objects.iter().copied().find(|object| (text(object, "/kind"), name(object)) == wanted)
    }

    fn top(&self, pod: &'a Value) -> Option<(&'a str, &'a str)> {
        let (mut object, mut chain) = (pod, Vec::new());
        while let Some(link) = owners(object).find(|owner| owner["controller"] == true).map(kind_and_name) {
            object = self.find(link).filter(|_| !chain.contains(&link))?;
            chain.push(link);
        }
        chain.pop()
    }

    fn vpa_of(&self, pod: &'a Value) -> &'a str {
        let selects = |holder: &Value| {
            let selector = holder["spec"]["selector"]["matchLabels"].as_object();
            selector.is_some_and(|labels| labels.iter().all(|(key, value)| pod["metadata"]["labels"][key] == *value))
        };
        let fits = |vpa: &&'a Value| match self.find(target(vpa)) {
            Some(workload) => self.top(pod) == Some(target(vpa)) && selects(workload),
            None => self.legacy && selects(vpa),
        };
        self.all(VPA).filter(|vpa| is_active(vpa)).filter(fits).min_by_key(age).map_or("", name)
    }

    fn katalyst_vpa_of(&self, object: &'a Value, visited: &mut BTreeSet<(&'a str, &'a str)>) -> Option<&'a str> {
        owners(object).map(kind_and_name).find_map(|link| {
            visited.insert(link).then_some(())?;
            let own = self.all(KATALYST).filter(|vpa| target(vpa) == link).min_by_key(age).map(name);
            own.or_else(|| self.katalyst_vpa_of(self.find(link)?, visited))
        })
    }

    /// Upstream's first, then by name.
    fn vpas_on(&self, wanted: (&str, &str)) -> Vec<&'a Value> {
        self.all(VPA).chain(self.all(KATALYST)).filter(|vpa| target(vpa) == wanted).collect()
    }
}

fn random_object(random: &mut Rng, kind: &str, namespace: &str, name: &str) -> Value {
    let link = |random: &mut Rng| json!({"apiVersion": "apps/v1", "kind": random.choice(OWNERS), "name": random.choice(NAMES)});
    let labels = |random: &mut Rng| {
        random.choice([json!({}), json!({"x": "1"}), json!({"x": "1"}), json!({"x": "1", "y": ""}), json!({"x": "12"})])
    };
    let owner_count = match kind {
        "Pod" => random.usize(1..3),
        "ReplicaSet" => random.usize(..3),
        _ => usize::from(random.u8(..6) == 0),
    };
    let owners =
        (0..owner_count).map(|index| link(random).with(json!({"controller": index == 0 && random.u8(..8) > 0})));
    let owners = Value::from_iter(owners);
    let spec = match kind {
        "Pod" => json!({}),
        VPA | KATALYST => json!({
            "targetRef": (random.u8(..8) > 0).then(|| link(random)),
            "selector": random.bool().then(|| json!({"matchLabels": labels(random)})),
            "updatePolicy": {"updateMode": random.choice(["Off", "Initial", "Recreate"])},
            "startupBoost": (random.u8(..4) == 0).then(|| json!({})),
        }),
        _ => json!({"selector": {"matchLabels": labels(random)}}),
    };
    // A second UID makes it a recreated name.
    let metadata = json!({"uid": format!("{kind}/{name}/{}", random.u8(..2)), "labels": labels(random), "ownerReferences": owners});
    let object = object("v1", kind, namespace, name).with(json!({"metadata": metadata, "spec": spec}));
    object.created(&format!("2026-01-01T00:00:0{}Z", random.u8(..3)))
}

fn items(harness: &Harness, path: &str) -> Value {
    let (mut all, mut token) = (Vec::new(), String::new());
    loop {
        let (status, page) = harness.get(&format!("{path}&limit=2{token}")).unwrap();
        assert_eq!(status, 200, "{path}: {page}");
        all.extend(page["items"].as_array().unwrap().iter().cloned());
        let Some(next) = page["continue"].as_str() else { return all.into() };
        token = format!("&continue={next}");
    }
}

/// Counts what it met, so that the histories are known to reach the interesting states.
fn compare(harness: &Harness, model: &Naive<'_>, namespace: &str, met: &mut BTreeMap<&str, usize>) {
    let mut meet = |what, is_met: bool| *met.entry(what).or_default() += usize::from(is_met);
    let winner = |kind: &str, pod| match kind {
        VPA => model.vpa_of(pod),
        _ => model.katalyst_vpa_of(pod, &mut BTreeSet::new()).unwrap_or(""),
    };
    for pod_name in NAMES {
        let (status, answer) = harness.get(&format!("/v1/namespaces/{namespace}/pods/{pod_name}/vpa")).unwrap();
        let expected = model.find(("Pod", pod_name)).map(|pod| [VPA, KATALYST].map(|kind| winner(kind, pod)));
        let found = ["/vpa/name", "/katalystVpa/name"].map(|pointer| text(&answer, pointer));
        assert_eq!((status, found), expected.map_or((404, [""; 2]), |names| (200, names)), "{answer}");
        meet("a match", !found[0].is_empty());
        meet("a match by Katalyst", !found[1].is_empty());
        meet("a failed walk", answer["reason"] == "OwnerWalkFails");
    }
    for (kind, vpa) in [VPA, KATALYST].into_iter().flat_map(|kind| model.all(kind).map(move |vpa| (kind, name(vpa)))) {
        let pods = items(harness, &format!("/v1/namespaces/{namespace}/vpas/{vpa}/pods?kind={kind}"));
        assert_eq!(
            each(&pods, "/name"),
            Vec::from_iter(model.all("Pod").filter(|pod| winner(kind, pod) == vpa).map(name))
        );
    }
    let mut overlaps = Vec::new();
    for (kind, target) in OWNERS.into_iter().rev().flat_map(|kind| NAMES.map(|name| (kind, name))) {
        let vpas = model.vpas_on((kind, target));
        let found = items(harness, &format!("/v1/vpas?namespace={namespace}&targetKind={kind}&targetName={target}"));
        assert_eq!(each(&found, "/name"), Vec::from_iter(vpas.iter().copied().map(name)));
        let active = vpas.iter().filter(|vpa| is_active(vpa)).count();
        let proposed =
            object("v1", VPA, namespace, "new").with(json!({"spec": {"targetRef": {"kind": kind, "name": target}}}));
        assert_eq!(harness.conflicts(&Harness::propose(&proposed.to_string()).unwrap()).unwrap(), active);
        overlaps.extend(
            (vpas.len() > 1).then(|| json!([kind, target, vpas.len(), if active > 1 { "error" } else { "info" }])),
        );
    }
    let found = items(harness, &format!("/v1/overlaps?namespace={namespace}"));
    let brief = |it: &Value| {
        json!([it["target"]["kind"], it["target"]["name"], it["vpas"].as_array().unwrap().len(), it["severity"]])
    };
    assert_eq!(Vec::from_iter(found.as_array().unwrap().iter().map(brief)), overlaps);
    meet("an overlap", !overlaps.is_empty());
}

#[test]
fn the_indexes_agree_with_a_search_of_everything() {
    let mut met = BTreeMap::new();
    for seed in 0..rounds(4, 100) {
        let (mut random, folder, legacy) = (Seeded::for_round(seed), tempfile::tempdir().unwrap(), seed % 2 == 1);
        let open = || Harness::open(folder.path(), if legacy { &["--legacy-selectors"] } else { &[] }).unwrap();
        let (mut harness, mut cluster) = (open(), BTreeMap::new());
        for step in 1..=200 {
            let kind = random.choice([OWNERS[0], OWNERS[1], "Pod", VPA, VPA, KATALYST]).unwrap();
            let mut change = |random: &mut Rng| {
                let key @ (_, namespace, name) =
                    (kind, random.choice(NAMESPACES).unwrap(), random.choice(NAMES).unwrap());
                let object = (random.u8(..6) > 0).then(|| random_object(random, kind, namespace, name));
                match &object {
                    Some(object) => cluster.insert(key, object.clone()),
                    None => cluster.remove(&key),
                };
                (namespace, name, object)
            };
            let (namespace, name, object) = change(&mut random);
            if random.u8(..8) == 0 {
                // The watch is lost, and several changes with it.
                (0..3).for_each(|_| drop(change(&mut random)));
                harness.list(kind, cluster.values().filter(|it| it["kind"] == kind).map(Value::to_string)).unwrap();
            } else if let Some(object) = object {
                harness.watch(kind, [object.to_string()]).unwrap();
            } else {
                harness.delete(kind, namespace, name).unwrap();
            }
            if step % 90 == 0 {
                drop(harness);
                harness = open();
            }
            let objects = cluster.values().filter(|it| it["metadata"]["namespace"] == namespace).collect();
            compare(&harness, &Naive { objects, legacy }, namespace, &mut met);
        }
    }
    assert!(met.values().all(|count| *count >= 100), "{met:?}");
}
