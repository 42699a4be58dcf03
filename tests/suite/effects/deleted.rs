//! Finding VPAs that are gone, and the moment at which each still had its pods.

use serde_json::json;

use super::stage::{Stage, VPA};
use crate::support::each;

fn deleted(stage: &Stage, query: &str) -> Vec<String> {
    each(&stage.ask(&format!("/v1/vpas?deleted=true&{query}"))["items"], "/name")
}

fn pods_before_its_end(stage: &Stage) -> Vec<String> {
    let at = stage.get("/v1/namespaces/shop/vpas/web").unwrap().1["deleted"]["withPodsAt"].take();
    each(&stage.ask(&format!("/v1/namespaces/shop/vpas/web/pods?at={at}"))["items"], "/name")
}

#[test]
fn a_vpa_is_listed_as_deleted_from_its_deletion_until_it_is_made_again() {
    let mut stage = Stage::web(1, "Initial");
    let (vpa, before) = (stage.object(VPA, "web"), stage.seq());
    stage.remove(VPA, "web");
    let gone = stage.ask("/v1/vpas?deleted=true")["items"][0].take();
    assert_eq!(json!([gone["mode"], gone["deleted"]["seq"]]), json!(["Initial", before + 1]));
    stage.apply(&vpa);
    stage.seal().unwrap();
    let listed = [before, before + 1, stage.seq()].map(|at| deleted(&stage, &format!("at={at}")).len());
    assert_eq!(listed, [0, 1, 0]);
}

#[test]
fn the_filters_apply_to_deleted_vpas() {
    let mut stage = Stage::web(1, "Initial");
    stage.remove(VPA, "web");
    assert_eq!(deleted(&stage, "namespace=shop&targetKind=Deployment&targetName=web"), ["web"]);
    for query in ["namespace=other", "targetName=other", "labelSelector=team", "kind=KatalystVerticalPodAutoscaler"] {
        assert_eq!(deleted(&stage, query), [""; 0], "{query}");
    }
}

#[test]
fn after_an_uninstall_the_moment_is_before_the_first_removal() {
    let mut stage = Stage::web(2, "Recreate");
    for (kind, name) in
        [("Deployment", "web"), ("ReplicaSet", "web-rs"), ("Pod", "web-0"), ("Pod", "web-1"), (VPA, "web")]
    {
        stage.remove(kind, name);
        stage.wait(20);
    }
    assert_eq!(pods_before_its_end(&stage), ["web-0", "web-1"]);
}

#[test]
fn a_pod_that_went_long_before_is_no_part_of_the_uninstall() {
    let mut stage = Stage::web(2, "Recreate");
    stage.remove("Pod", "web-0");
    stage.wait(600);
    stage.remove(VPA, "web");
    assert_eq!(pods_before_its_end(&stage), ["web-1"]);
}
