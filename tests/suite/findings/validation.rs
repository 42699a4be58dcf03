//! `InvalidSpec`.

use serde_json::{Value, json};

use super::{edited, findings_of, plus, raises_nothing};
use crate::support::each;
use crate::support::objects::{Edit, deployment, vpa};

fn in_policy(fields: Value) -> Value {
    json!({"resourcePolicy": {"containerPolicies": [json!({"containerName": "main"}).with(fields)]}})
}

/// A VPA and its Deployment for each spec.
fn objects(specs: impl IntoIterator<Item = Value>) -> Vec<Value> {
    let pair = |(number, spec): (usize, Value)| {
        let target = deployment("shop", &format!("app-{number:02}"));
        [vpa(&format!("app-{number:02}"), &target, "Off").with(json!({"spec": spec})), target]
    };
    plus(&[], specs.into_iter().enumerate().flat_map(pair))
}

#[test]
fn what_would_be_refused_is_named_by_its_field() {
    let updates = |fields: Value| json!({"updatePolicy": fields});
    let boost = |cpu: Value| json!({"startupBoost": {"cpu": cpu}});
    let cases = [
        (updates(json!({"updateMode": "auto"})), "updatePolicy.updateMode cannot be \"auto\""),
        (updates(json!({"updateMode": false})), "unquoted Off"),
        (updates(json!({"updateMode": null, "minReplicas": 1})), "updateMode is missing"),
        (updates(json!({"minReplicas": 0})), "minReplicas cannot be 0"),
        (updates(json!({"evictAfterOOMSeconds": "60"})), "evictAfterOOMSeconds cannot be \"60\""),
        (updates(json!({"evictionRequirements": [{"resources": ["cpu"]}]})), "[0].changeRequirement is missing"),
        (json!({"recommenders": [{"name": "a"}, {"name": "b"}]}), "more than one"),
        (in_policy(json!({"containerName": null})), "[0].containerName is missing"),
        (in_policy(json!({"mode": "Initial"})), "[main].mode cannot be"),
        (in_policy(json!({"mode": "Off", "controlledValues": "RequestsAndLimits"})), "beside the mode"),
        (in_policy(json!({"controlledValues": "Requests"})), "controlledValues cannot be"),
        (in_policy(json!({"controlledResources": ["CPU"]})), "is \"CPU\", which VPA ignores"),
        (
            in_policy(json!({"minAllowed": {"memory": "512Mi"}, "maxAllowed": {"memory": "300Mi"}})),
            "above the maxAllowed",
        ),
        (in_policy(json!({"maxAllowed": {"memory": "512m"}})), "no whole number of bytes"),
        (in_policy(json!({"maxAllowed": {"memory": "1.2Gi"}})), "no whole number of bytes"),
        (in_policy(json!({"maxAllowed": {"memory": "1GB"}})), "no quantity"),
        (in_policy(json!({"minAllowed": {"cpu": "0.5m"}})), "no whole number of millicores"),
        (in_policy(json!({"minAllowed": {"cpu": 0.5}})), "a fraction without quotes"),
        (in_policy(json!({"oomBumpUpRatio": "0.9"})), "is below 1"),
        (in_policy(json!({"memoryAggregationIntervalCount": 0})), "cannot be 0"),
        (boost(json!({"factor": 2})), "type is missing"),
        (boost(json!({"type": "Quantity"})), "quantity is missing"),
        (in_policy(boost(json!({"type": "Factor", "factor": 2, "quantity": "1"}))), "is set beside the type"),
    ];
    let found = findings_of(&objects(cases.iter().map(|(spec, _)| spec.clone())));
    assert_eq!(each(&found, "/reason"), vec!["InvalidSpec"; cases.len()], "{found:#}");
    for (message, (_, part)) in each(&found, "/message").iter().zip(cases) {
        assert!(message.contains(part), "{message} does not say {part}");
    }
}

#[test]
fn what_is_valid_or_not_known_yet_passes() {
    raises_nothing(&objects([
        json!({"updatePolicy": null}),
        json!({"updatePolicy": {"minReplicas": "${replicas}"}, "aLaterField": 1}),
        json!({"startupBoost": {"cpu": {"type": "Quantity", "quantity": "250m"}}, "recommenders": [{"name": "a"}]}),
        in_policy(
            json!({"minAllowed": {"cpu": "1001m", "memory": "1.5Gi"}, "maxAllowed": {"cpu": 2, "memory": "1536Mi"}}),
        ),
        in_policy(json!({"minAllowed": {"cpu": "0.007", "memory": "1.1G"}, "maxAllowed": {"memory": "${limit}"}})),
        in_policy(json!({"mode": "Off", "controlledValues": "RequestsOnly", "oomBumpUpRatio": "1.2"})),
    ]));
}

#[test]
fn a_version_that_does_not_exist_is_refused() {
    let later = edited(
        &objects([json!({})]),
        "VerticalPodAutoscaler",
        "app-00",
        json!({"apiVersion": "autoscaling.k8s.io/v2"}),
    );
    assert_eq!(each(&findings_of(&later), "/id"), ["InvalidSpec/VerticalPodAutoscaler/shop/app-00/apiVersion"]);
}
