//! `helm upgrade` from each released chart, which `tests/charts` keeps.

use serde_json::json;

use super::everything_released;
use super::release::{helm, helm_of};
use crate::support::ControlPlane;
use crate::support::objects::{Edit, object};

#[test]
fn each_released_chart_upgrades_with_its_values() {
    let cluster = super::cluster();
    for release in ["first", "second"] {
        a_release_upgrades_with_its_values(&cluster, release);
    }
    an_enlarged_claim_allows_a_larger_cap(&cluster);
}

fn a_release_upgrades_with_its_values(cluster: &ControlPlane, release: &str) {
    let chart = &*format!("{}/tests/charts/{release}-release.tgz", env!("CARGO_MANIFEST_DIR"));
    let [reused, copied] = ["reused", "copied"].map(|values| format!("{release}-{values}"));
    let defaults = helm_of(cluster, &["show", "values", chart]).out;
    // All its values are given, as by one who has copied its file.
    let all = serde_saphyr::from_str::<serde_json::Value>(&defaults).unwrap().with(everything_released());
    for (namespace, values, upgrade) in
        [(&reused, json!({}), "upgrade --reset-then-reuse-values"), (&copied, all, "upgrade")]
    {
        std::fs::write(cluster.path("old.json"), values.to_string()).unwrap();
        let flags = ["--values=old.json", "--create-namespace", "--namespace", namespace];
        let installed = helm_of(cluster, &[&["install", "vpa-index", chart], &flags[..]].concat());
        assert_eq!(installed.code, 0, "{installed:?}");
        let secrets =
            || cluster.api.get(&format!("/api/v1/namespaces/{namespace}/secrets?labelSelector=app.kubernetes.io/name"));
        let data = || crate::support::each(&secrets()["items"], "/data");
        let before = data();
        let upgraded = helm(cluster, upgrade, namespace, &values);
        assert_eq!(upgraded.code, 0, "{upgraded:?}");
        assert!(!before.is_empty() && data() == before, "the certificate and the key stay");
    }
    let more = json!({"backup": {"enabled": true}, "commonLabels": {"team": "a"}, "service": {"type": "NodePort"}});
    let upgraded = helm(cluster, "upgrade --reuse-values", &reused, &more);
    assert_eq!(upgraded.code, 0, "{upgraded:?}");
}

/// A claim template cannot change, so the manual has always said to enlarge the claim itself.
fn an_enlarged_claim_allows_a_larger_cap(cluster: &ControlPlane) {
    let raise = || helm(cluster, "upgrade --reuse-values", "first-reused", &json!({"maxDisk": "20GiB"}));
    assert!(raise().err.contains("needs a larger volume"));
    let spec = json!({"spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "24Gi"}}}});
    cluster.apply(&object("v1", "PersistentVolumeClaim", "first-reused", "data-vpa-index-0").with(spec));
    assert_eq!(raise().code, 0);
}
