//! What a start reads in sled, what it then decodes, and what the writer had in memory are all the same.

use std::sync::Arc;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::model::{
    Change, ClusterApi, IndexKey, Key, Kind, Link, Need, Object, Origin, Position, Range, Retention, SourceId, Time,
    Version, View,
};
use crate::source::project;
use crate::store::{Mode, Store, UNWATCHED, Writer};

const KINDS: [Kind; 4] = [Kind::VPA, Kind::POD, Kind::DEPLOYMENT, Kind::JOB];
const NAMESPACES: [&str; 3] = ["shop", "shop-2", "z"];
const NAMES: usize = 40;

/// Large enough that a namespace's objects fill several pages.
fn any_manifest(random: &mut Rng, key: &Key, version: usize) -> Value {
    let (api_version, kind) =
        random.choice([("batch/v1", "Job"), ("example.com/v1", "Shard"), ("apps/v1", "Deployment")]).unwrap();
    let link = json!({"apiVersion": api_version, "kind": kind, "name": key.name, "controller": true});
    // Most updates leave all but the status as it is.
    let link =
        if random.usize(..4) == 0 { link } else { json!({"apiVersion": "batch/v1", "kind": "Job", "name": "1"}) };
    let recommended = json!([{"containerName": "main", "target": {"cpu": version.to_string()}}]);
    json!({"metadata": {"namespace": key.namespace, "name": key.name, "resourceVersion": version.to_string(),
            "labels": {"filler": "x".repeat(if key.name == "7" { 40_000 } else { 2_000 })}, "ownerReferences": [link]},
        "spec": {"targetRef": link},
        "status": {"replicas": version, "recommendation": {"containerRecommendations": recommended}}})
}

fn any_change(random: &mut Rng, version: usize) -> Change {
    let key = random.choice(KINDS).unwrap().key(random.choice(NAMESPACES).unwrap(), &random.usize(..NAMES).to_string());
    let (source, origin) = (SourceId::everywhere(key.kind.clone()), Origin::Witnessed);
    let position = Position { resource_version: version.to_string(), basis: String::new(), contact: Time(0) };
    if random.usize(..5) == 0 {
        return Change::Deleted { source, key, last: None, position, origin };
    }
    let row = project::table(&ClusterApi::default()).into_iter().find(|row| row.kind == key.kind).unwrap();
    let seen = row.project(&any_manifest(random, &key, version).to_string(), "").unwrap();
    Change::Watched { source, seen: Box::new(seen), position, origin }
}

/// Each question that can be asked without waiting for the decoding, with its answer.
fn answers(store: &Store) -> Vec<(String, Vec<Version>)> {
    let snapshot = || store.snapshot().unwrap();
    let mut answers = vec![(format!("{:?}", snapshot().needed_kinds(Need::Owner).unwrap()), Vec::new())];
    let versions =
        |objects: Vec<Arc<Object>>| objects.into_iter().map(|object| Arc::unwrap_or_clone(object).into()).collect();
    for (kind, namespace) in itertools::iproduct!(&KINDS, NAMESPACES) {
        let starts = [None, Some(("shop", None)), Some(("shop-2", Some("3")))];
        for (only, after) in itertools::iproduct!([None, Some(namespace)], starts) {
            let objects = Vec::from_iter(snapshot().scan(Range { kind, namespace: only, after }).map(Result::unwrap));
            answers.push((format!("{kind} in {only:?} after {after:?}"), versions(objects)));
        }
        for key in ["1", "7", "23", "absent"].map(|name| kind.key(namespace, name)) {
            let found = snapshot().with_recommendation(&key).unwrap().map(|found| found.version);
            answers.push((key.to_string(), Vec::from_iter(found)));
            let on_target = snapshot().filed(&IndexKey::target(namespace, &Link::named(&kind.name, &key.name)), None);
            answers.push((format!("on {key}"), versions(on_target.unwrap())));
            for only in [None, Some(&Kind::POD)] {
                let owned = snapshot().filed(&IndexKey::owner(namespace, &kind.name, &key.name), only);
                answers.push((format!("{only:?} under {key}"), versions(owned.unwrap())));
            }
        }
    }
    answers
}

#[test]
fn the_stored_present_equals_the_decoded_one() {
    for seed in 0..2 {
        let (mut random, folder) = (Rng::with_seed(seed), tempfile::tempdir().unwrap());
        let open = |mode| Writer::open(folder.path(), mode, UNWATCHED).unwrap();
        let (store, mut writer) = open(Mode::Serve);
        // Each round is late enough for the rows of the one before to be sealed.
        for round in 0..4 {
            let now = Time(3_600_000 * round as i64);
            while writer.tidy(now, &Retention::default()).unwrap() || writer.is_busy() {}
            writer.apply(now, (1..300).map(|step| any_change(&mut random, 300 * round + step))).unwrap();
        }
        let written = answers(&store);
        drop((writer, store));

        let (store, _writer) = open(Mode::Inspect);
        let snapshot = store.snapshot().unwrap();
        let first_difference = || answers(&store).into_iter().zip(&written).find(|(a, b)| a != *b).map(|(a, _)| a.0);
        assert!(snapshot.log().segments().count() >= 3);
        assert_eq!(first_difference(), None, "as stored, with seed {seed}");
        assert!(snapshot.committed.present.if_decoded().is_err());
        snapshot.committed.present.decoded().unwrap();
        assert_eq!(first_difference(), None, "as decoded, with seed {seed}");
    }
}
