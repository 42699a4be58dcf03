//! Overlaps that exist, and those that a new VPA would make.

use serde_json::{Value, json};

use super::in_order_of_age;
use crate::support::objects::{Edit, deployment, katalyst_vpa, vpa, workload};
use crate::support::{Service, each};

#[test]
fn two_active_vpas_are_an_error_and_an_inactive_one_is_not() {
    let [both, boosted, dormant, mixed, watched] =
        ["both", "boosted", "dormant", "mixed", "watched"].map(|name| deployment("shop", name));
    let vpas = in_order_of_age([
        vpa("both-1", &both, "Initial"),
        vpa("both-2", &both, "Recreate").with(json!({"spec": {"targetRef": {"apiVersion": null}}})),
        vpa("boosted-1", &boosted, "Off").with(json!({"spec": {"startupBoost": {}}})),
        vpa("boosted-2", &boosted, "Recreate"),
        vpa("dormant-1", &dormant, "Off"),
        vpa("dormant-2", &dormant, "Off"),
        katalyst_vpa("mixed-1", &mixed).with(json!({"spec": {"updatePolicy": {"podUpdatingStrategy": "Off"}}})),
        vpa("mixed-2", &mixed, "Recreate"),
        vpa("watched-1", &watched, "Off"),
        vpa("watched-2", &watched, "Recreate"),
        vpa("other-kind", &workload("StatefulSet", "shop", "both", "both"), "Recreate"),
        vpa("other-namespace", &deployment("bank", "both"), "Recreate"),
    ]);
    let service = Service::of(&[&vpas[..], &[both, boosted, dormant, mixed, watched]].concat(), &[]);
    let overlaps = service.items("/v1/overlaps?limit=2");
    assert_eq!(each(&overlaps, "/target/name"), ["boosted", "both", "dormant", "mixed", "watched"]);
    assert_eq!(each(&overlaps, "/severity"), ["error", "error", "info", "error", "info"]);
    assert_eq!(each(&overlaps, "/winner/name"), ["boosted-1", "both-1", "", "mixed-2", "watched-2"]);
    assert_eq!(each(&overlaps, "/updaterWinner/name"), ["", "both-2", "", "", ""]);
    assert_eq!(each(&overlaps[1]["vpas"], "/name"), ["both-1", "both-2"]);
    assert_eq!(service.items("/v1/overlaps?namespace=bank"), json!([]));
}

#[test]
fn the_check_follows_the_policy_and_never_counts_a_vpa_against_itself() {
    let (web, api) = (deployment("shop", "web"), deployment("shop", "api"));
    let with_uid = |vpa: Value| vpa.with(json!({"metadata": {"uid": "1"}}));
    let existing = [with_uid(vpa("active", &web, "Recreate")), vpa("off", &api, "Off")];
    // A proposal, and what it conflicts with under each policy.
    let proposals = [
        (vpa("new", &web, "Initial"), ["active", "active"]),
        (vpa("new", &web, "Off"), ["", "active"]),
        (vpa("new", &api, "Recreate"), ["", "off"]),
        (vpa("active", &web, "Initial"), ["", ""]),
        (with_uid(vpa("renamed", &web, "Recreate")), ["", ""]),
        (katalyst_vpa("active", &web), ["active", "active"]),
        (
            vpa("new", &web, "Recreate").with(json!({"spec": {"targetRef": {"apiVersion": "x/v2"}}})),
            ["active", "active"],
        ),
        (vpa("new", &deployment("bank", "web"), "Recreate"), ["", ""]),
        (vpa("new", &web, "Recreate").with(json!({"spec": {"targetRef": null}})), ["", ""]),
    ];
    for (index, policy) in ["active", "any"].into_iter().enumerate() {
        let service = Service::of(&existing, &["--overlap-policy", policy]);
        for (proposal, expected) in &proposals {
            let answer = service.post("/v1/overlaps/check", proposal).ok();
            assert_eq!(each(&answer["conflicts"], "/name").concat(), expected[index], "{policy}: {proposal}");
            assert_eq!(answer["allowed"], expected[index].is_empty());
        }
        assert_eq!(service.post("/v1/overlaps/check", &web).status, 400);
    }
}
