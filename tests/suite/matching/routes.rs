//! The VPA routes, their filters and their pages.

use serde_json::{Value, json};

use crate::support::objects::{Edit, app, deployment, katalyst_vpa, recommendation, vpa, workload};
use crate::support::{Service, each};

fn five_vpas() -> [Value; 5] {
    let web = deployment("shop", "web");
    [
        vpa("a", &deployment("bank", "web"), "Off").with(json!({"metadata": {"labels": {"tier": "1"}}})),
        vpa("b", &web, "Auto").with(json!({"metadata": {"labels": {"tier": "2"}}})),
        vpa("c", &deployment("shop", "web-2"), "Auto"),
        vpa("d", &workload("StatefulSet", "shop", "web", "web"), "Auto"),
        katalyst_vpa("a", &web),
    ]
}

#[test]
fn vpas_are_filtered_and_paged() {
    let objects = five_vpas();
    let service = Service::of(&objects, &[]);
    for (filter, expected) in [
        ("", "abcda"),
        ("&namespace=shop", "bcda"),
        ("&targetName=web", "abda"),
        ("&targetKind=Deployment", "abca"),
        ("&targetKind=Deployment&targetName=web", "aba"),
        ("&targetKind=Deployment&targetName=web&namespace=shop&kind=VerticalPodAutoscaler", "b"),
        ("&labelSelector=tier", "ab"),
        ("&labelSelector=tier!%3D1", "bcda"),
    ] {
        for limit in [1, 2, 1000] {
            let found = each(&service.items(&format!("/v1/vpas?limit={limit}{filter}")), "/name");
            assert_eq!(found.concat(), expected, "{limit}{filter}");
        }
    }
    assert_eq!(service.get("/v1/vpas?limit=5").get("continue"), None);
}

#[test]
fn a_bad_filter_or_page_is_refused_with_its_cause() {
    let objects = five_vpas();
    let service = Service::of(&objects, &[]);
    let foreign = Service::of(&objects, &[]).get("/v1/vpas?limit=1")["continue"].as_str().unwrap().to_owned();
    for (query, cause) in [
        (format!("continue={foreign}").as_str(), "another store"),
        ("limit=0", "limit"),
        ("labelSelector=a%3Db%3Dc", "labelSelector"),
        ("targetname=web", "targetname"),
        ("kind=Pod", "kind"),
    ] {
        let reply = service.fetch(&format!("/v1/vpas?{query}"));
        assert!(reply.status == 400 && reply.json()["detail"].to_string().contains(cause), "{}", reply.text());
    }
}

#[test]
fn one_vpa_comes_whole_with_its_chain_and_recommendation() {
    let web = app("shop", "web");
    let sizer = vpa("sizer", &web[1], "").with(recommendation(250)).with(json!({"spec": {"future": true}}));
    let service = Service::of(&[&web[..], &[sizer.clone(), katalyst_vpa("rival", &web[0])]].concat(), &[]);
    let answer = service.get("/v1/namespaces/shop/vpas/sizer");
    assert_eq!(answer["object"], sizer);
    assert_eq!(answer["mode"], "Recreate");
    assert_eq!(answer["target"], json!({"group": "apps", "kind": "ReplicaSet", "namespace": "shop", "name": "web-rs"}));
    assert_eq!(each(&answer["ownerChain"], "/state"), ["Followed", "Top"]);
    assert_eq!(service.get("/v1/vpas")["items"][0]["recommendation"], sizer["status"]["recommendation"]);

    let status = |rest: &str| service.fetch(&format!("/v1/namespaces/shop/vpas/{rest}")).status;
    assert_eq!(["rival", "rival/pods", "rival?kind=KatalystVerticalPodAutoscaler"].map(status), [404, 404, 200]);
}
