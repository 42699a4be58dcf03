//! The series that kube-state-metrics dropped.

use serde_json::{Value, json};

use super::Scrape;
use crate::support::Service;
use crate::support::objects::{Edit, deployment, katalyst_vpa, recommendation, vpa};

const IDENTITY: &str = r#"namespace="shop",verticalpodautoscaler="sizer",target_api_version="apps/v1",target_kind="Deployment",target_name="web""#;

fn sizer(patch: Value) -> Value {
    vpa("sizer", &deployment("shop", "web"), "Initial").with(patch)
}

/// Sorted, without the prefix and the labels that all of them have.
fn series(objects: &[Value], flags: &[&str]) -> Vec<String> {
    let scrape = Scrape::of(&Service::of(objects, &[&["--vpa-metrics"], flags].concat()));
    let own = scrape.0.iter().filter_map(|(it, value)| Some((it.strip_prefix("kube_verticalpodautoscaler_")?, value)));
    own.map(|(it, value)| format!("{} {value}", it.replace(IDENTITY, "…"))).collect()
}

#[test]
fn a_vpa_has_the_nine_series() {
    let policy =
        json!({"containerName": "*", "minAllowed": {"cpu": "50m", "memory": "64Mi"}, "maxAllowed": {"cpu": 2}});
    let status = json!({"recommendation": {"containerRecommendations": [{"containerName": "main",
        "lowerBound": {"cpu": "100m"}, "target": {"cpu": "250m", "memory": "262144k"},
        "uncappedTarget": {"cpu": "300m"}, "upperBound": {"memory": "1Gi"}}]}});
    let vpa = sizer(json!({"metadata": {"labels": {"team": "web"}, "annotations": {"note": "x"}},
        "spec": {"resourcePolicy": {"containerPolicies": [policy]}}, "status": status}));
    let expected = r#"annotations{…} 1
labels{…} 1
spec_resourcepolicy_container_policies_maxallowed{…,container="*",resource="cpu",unit="core"} 2
spec_resourcepolicy_container_policies_minallowed{…,container="*",resource="cpu",unit="core"} 0.05
spec_resourcepolicy_container_policies_minallowed{…,container="*",resource="memory",unit="byte"} 67108864
spec_updatepolicy_updatemode{…,update_mode="Auto"} 0
spec_updatepolicy_updatemode{…,update_mode="InPlace"} 0
spec_updatepolicy_updatemode{…,update_mode="InPlaceOrRecreate"} 0
spec_updatepolicy_updatemode{…,update_mode="Initial"} 1
spec_updatepolicy_updatemode{…,update_mode="Off"} 0
spec_updatepolicy_updatemode{…,update_mode="Recreate"} 0
status_recommendation_containerrecommendations_lowerbound{…,container="main",resource="cpu",unit="core"} 0.1
status_recommendation_containerrecommendations_target{…,container="main",resource="cpu",unit="core"} 0.25
status_recommendation_containerrecommendations_target{…,container="main",resource="memory",unit="byte"} 262144000
status_recommendation_containerrecommendations_uncappedtarget{…,container="main",resource="cpu",unit="core"} 0.3
status_recommendation_containerrecommendations_upperbound{…,container="main",resource="memory",unit="byte"} 1073741824"#;
    let katalyst = katalyst_vpa("other", &deployment("shop", "web"));
    assert_eq!(series(&[vpa, katalyst], &[]), Vec::from_iter(expected.lines()));
}

#[test]
fn only_allowed_labels_and_annotations_are_exported() {
    let keys = json!({"app.kubernetes.io/name": "web", "costCenter": "7", "private": "x"});
    let vpa = [sizer(json!({"metadata": {"labels": keys, "annotations": keys}}))];
    let flags = ["--vpa-metrics-labels=app.kubernetes.io/name,absent", "--vpa-metrics-annotations=costCenter"];
    assert_eq!(
        series(&vpa, &flags)[..2],
        [r#"annotations{…,annotation_cost_center="7"} 1"#, r#"labels{…,label_app_kubernetes_io_name="web"} 1"#]
    );
}

#[test]
fn a_star_allows_all_but_last_applied_and_text_stays_in_its_label() {
    let annotations = json!({"note": "a\"} 1\nforged \\", "kubectl.kubernetes.io/last-applied-configuration": "{}"});
    let vpa = sizer(json!({"metadata": {"labels": {"a.b": "1", "a/b": "2"}, "annotations": annotations}}));
    assert_eq!(
        series(&[vpa], &["--vpa-metrics-labels=*", "--vpa-metrics-annotations=*"])[..2],
        [
            r#"annotations{…,annotation_note="a\"} 1\nforged \\"} 1"#,
            r#"labels{…,label_a_b_conflict1="1",label_a_b_conflict2="2"} 1"#
        ]
    );
}

#[test]
fn a_container_named_twice_and_a_bad_quantity_cost_only_their_own_series() {
    let policies = json!([{"containerName": "main", "minAllowed": {"cpu": "1", "memory": "lots"}},
        {"containerName": "main", "minAllowed": {"cpu": "2"}}]);
    let mut vpa = sizer(json!({"spec": {"resourcePolicy": {"containerPolicies": policies}}})).with(recommendation(200));
    let containers = vpa.pointer_mut("/status/recommendation/containerRecommendations").unwrap();
    *containers = json!([containers[0], containers[0]]);
    let all = series(&[vpa], &[]);
    let values =
        |part: &str| Vec::from_iter(all.iter().filter(|it| it.contains(part)).filter_map(|it| it.rsplit(' ').next()));
    assert_eq!((values("minallowed{"), values("_target{")), (vec!["1"], vec!["0.2", "209715200"]));
}
