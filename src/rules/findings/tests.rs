//! The shortcuts give what reading the whole namespace gives.

use fastrand::Rng;
use serde_json::{Value, json};

use super::{Finding, NamespaceFindings, Scope};
use crate::model::{Key, Kind, Object, Range, Read, Settings, SourceState, Time, Touch, View};
use crate::rules::proposals::proposal::{self, Base, PodMove, Proposal};
use crate::rules::upstream::matching::{MatchReason, match_pod};
use crate::rules::views::{Overlay, Restricted, Rights};
use crate::test_cluster::{Memory, manifest, object};

const OWNERS: [&str; 5] = ["Deployment", "Deployment", "ReplicaSet", "deployment", "Service"];

/// From so few names that objects often refer to each other, rightly or not.
fn any_manifest(random: &mut Rng) -> Value {
    let mut pick = |options: &[&'static str]| random.choice(options).copied().unwrap();
    let mut link =
        || json!({"apiVersion": "apps/v1", "kind": pick(&OWNERS), "name": pick(&["a", "b", "c"]), "controller": true});
    let (target, owner) = (link(), link());
    let (name, labels) = (pick(&["a", "b", "c"]), json!({"app": pick(&["x", "y"]), pick(&["tier", "zone"]): "1"}));
    let selector = match pick(&["app", "tier", "none"]) {
        "app" => json!({"matchLabels": {"app": pick(&["x", "y"])}}),
        "tier" => json!({"matchLabels": {"app": "x", "tier": "1"}}),
        _ => json!({"matchExpressions": [{"key": "zone", "operator": "DoesNotExist"}]}),
    };
    let containers = json!({"containers": [{"name": pick(&["main", "side"])}]});
    let workload = json!({"selector": selector, "template": {"metadata": {"labels": labels}, "spec": containers}});
    let vpa = |spec| manifest("autoscaling.k8s.io/v1", "VerticalPodAutoscaler", name, spec);
    let mut made = match pick(&[
        "Pod",
        "Pod",
        "Pod",
        "Deployment",
        "Deployment",
        "ReplicaSet",
        "VPA",
        "VPA",
        "legacy",
        "HPA",
        "broken",
    ]) {
        "Pod" => manifest("v1", "Pod", &format!("{name}{}", pick(&["1", "2"])), containers),
        "VPA" => {
            vpa(json!({"targetRef": target, "updatePolicy": {"updateMode": pick(&["Off", "Recreate", "Recreate"])},
            "resourcePolicy": {"containerPolicies": [{"containerName": pick(&["main", "*"])}]}}))
        }
        "legacy" => vpa(json!({"selector": selector})),
        "broken" => vpa(json!({"targetRef": target, "updatePolicy": 1})),
        "HPA" => manifest("autoscaling/v2", "HorizontalPodAutoscaler", name, json!({"scaleTargetRef": target})),
        kind => manifest("apps/v1", kind, name, workload),
    };
    made["metadata"]["labels"] = labels;
    if made["kind"] != "Deployment" || pick(&["owned", "", "", ""]) == "owned" {
        made["metadata"]["ownerReferences"] = json!([owner]);
    }
    made
}

fn undated(_: &Finding) -> Read<Option<Time>> {
    Ok(None)
}

#[test]
fn findings_that_follow_changes_equal_those_worked_out_anew() {
    let (settings, mut reasons) = (Settings::default(), std::collections::BTreeSet::new());
    for seed in 0..300 {
        let (mut random, mut cluster) = (Rng::with_seed(seed), Memory::of(&[]));
        let mut kept = NamespaceFindings::of(cluster.scope(&settings), &undated).unwrap();
        for step in 0..40 {
            let changed = Vec::from_iter((0..random.usize(1..4)).map(|_| {
                let changed = object(&any_manifest(&mut random));
                let key = changed.key.clone();
                let touch = Touch::of(key.clone(), cluster.get(&key).unwrap().as_deref());
                if random.usize(..5) == 0 {
                    cluster.delete(&key)
                } else {
                    cluster.put(changed.into())
                }
                touch
            }));
            kept = kept.updated(cluster.scope(&settings), &changed, &undated).unwrap();
            let expected = cluster.scope(&settings).findings().unwrap().findings;
            assert_eq!(kept.found.findings, expected, "{seed}, {step}");
            reasons.extend(expected.iter().map(|finding| finding.reason));
        }
    }
    assert!(reasons.len() >= 11, "{reasons:?}");
}

fn moves_by_matching_each_pod(before: &dyn View, proposal: &Proposal, settings: &Settings) -> Vec<PodMove> {
    let after = Overlay::new(before, proposal.applied.clone()).unwrap().without(proposal.deleted.clone()).unwrap();
    let moves = before.list(Range::of(&Kind::POD, None)).map(Result::unwrap).filter_map(|pod| {
        let from = match_pod(before, &pod, settings).unwrap();
        let to = match_pod(&after, &*after.get(&pod.key).unwrap()?, settings).unwrap();
        let is_known = from.reason != MatchReason::Unknown && to.reason != MatchReason::Unknown;
        (is_known && from.vpa != to.vpa).then_some(PodMove { pod: pod.key.clone(), from: from.vpa, to: to.vpa })
    });
    moves.collect()
}

#[test]
fn a_check_of_what_is_touched_equals_a_check_of_everything() {
    let (settings, mut changes, mut moves) = (Settings::default(), 0, 0);
    for seed in 0..600 {
        let mut random = Rng::with_seed(seed);
        let mut cluster = Memory::of(&Vec::from_iter((0..25).map(|_| any_manifest(&mut random))));
        if seed % 10 == 0 {
            cluster.set_state(Kind::REPLICA_SET, SourceState::Forbidden);
        }
        let proposed: std::collections::BTreeMap<Key, Object> =
            (0..2).map(|_| object(&any_manifest(&mut random))).map(|it| (it.key.clone(), it)).collect();
        let deleted = Vec::from_iter((0..seed % 3).map(|_| object(&any_manifest(&mut random)).key));
        let proposed = Proposal { applied: proposed.into_values().collect(), deleted, ..Proposal::default() };
        let hidden = random.choice([Kind::NODE, Kind::NODE, Kind::POD, Kind::DEPLOYMENT, Kind::REPLICA_SET]).unwrap();
        let rights = Rights {
            everywhere: cluster.sources().kinds().filter(|it| **it != hidden).cloned().collect(),
            ..Rights::default()
        };
        let view = Restricted::new(&cluster, &rights);

        let known = std::sync::Arc::new(NamespaceFindings::of(cluster.scope(&settings), &undated).unwrap());
        let [touched, all] = [Some(known), None].map(|known| {
            let base = Base { scope: Scope { view: &view, ..cluster.scope(&settings) }, kept: &|_| Ok(known.clone()) };
            proposal::effects(&base, proposed.clone()).unwrap()
        });
        assert_eq!((&touched.added, &touched.removed), (&all.added, &all.removed), "{seed}");
        assert_eq!(touched.pods, moves_by_matching_each_pod(&view, &proposed, &settings), "{seed}");
        (changes, moves) = (changes + all.added.len() + all.removed.len(), moves + all.pods.len());
    }
    assert!(changes > 200 && moves > 10, "{changes}, {moves}");
}
