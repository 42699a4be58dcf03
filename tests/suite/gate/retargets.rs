//! What a change to a VPA, or to its workload's containers, shows that the files alone do not.

use serde_json::{Value, json};

use super::{brief, check, findings, helm_release, sized};
use crate::findings::{plus, policies};
use crate::support::objects::{Edit, deployment, vpa};

/// Whether pointing the VPA of `cart` at a name fails, beside releases that the base has, and one that is new.
fn fails(target: &str, old: &[&str], new: Option<&str>) -> bool {
    let kept = plus(&sized("cart")[..1], old.iter().map(|name| helm_release(name)));
    let head =
        plus(&kept, new.map(helm_release).into_iter().chain([vpa("cart", &deployment("shop", target), "Recreate")]));
    check(&plus(&kept, [sized("cart")[1].clone()]), &head, "").code == 1
}

#[test]
fn a_new_target_that_a_release_may_well_make_is_no_error() {
    assert!(!fails("cache-master", &["cache"], None));
    assert!(!fails("cart-redis", &["cart"], None));
    assert!(!fails("anything", &[], Some("cache")));
}

#[test]
fn a_slip_is_an_error_even_if_a_release_is_named_like_it() {
    assert!(fails("carts", &["cart"], None));
}

#[test]
fn a_policy_that_is_edited_away_from_its_container_is_stale() {
    let [cart, sizer] = sized("cart");
    let own = cart["spec"]["template"]["spec"]["containers"][0]["name"].as_str().unwrap().to_owned();
    let naming = |name: &str| {
        [cart.clone(), sizer.clone().with(policies(json!([{"containerName": name}, {"containerName": "*"}])))]
    };
    let added = |name: &str| brief(&check(&naming(&own), &naming(name), "-o json").json()["added"]);
    assert_eq!([added("other"), added("istio-proxy")], [vec!["StaleContainer cart".to_owned()], vec![]]);
}

#[test]
fn a_field_that_is_like_no_known_one_passes() {
    let [cart, sizer] = sized("cart");
    let count = |spec: Value| {
        brief(&findings(&[cart.clone(), sizer.clone().with(json!({"spec": spec}))], "-o json").json()["items"]).len()
    };
    assert_eq!(count(json!({"laterFeature": true, "updatePolicy": {"laterSetting": 1}})), 0);
    assert_eq!(count(json!({"updatePolicy": {"minreplicas": 1, "maxAllowed": {}}, "resourcePolicey": {}})), 3);
}
