//! Kinds that come, go and change while the service runs, and objects that make no sense.

use super::*;
use crate::support::objects::{app, katalyst_vpa, object, pod, vpa};
use crate::support::{crds, eventually};

#[test]
fn it_follows_custom_kinds() {
    let cluster = ControlPlane::bare(&[]);
    cluster.apply_all(&app("shop", "web"));
    let service = Service::on(&cluster, &[]);
    the_vpa_kinds_are_picked_up_when_they_come(&cluster, &service);
    an_undecodable_object_spoils_only_its_own_answers(&cluster, &service);
    a_scalable_owner_is_found_and_read_in_its_preferred_version(&cluster, &service);
    a_kind_that_goes_takes_its_objects_along_and_can_come_back(&cluster, &service);
}

fn the_vpa_kinds_are_picked_up_when_they_come(cluster: &ControlPlane, service: &Service) {
    assert_eq!(source(service, VPA)["state"], "NotServed");
    assert_eq!(lookup(service, "shop", "web-pod"), "NoVpa");
    let [web, ..] = app("shop", "web");
    cluster.install(&[crds::lenient_vpa(), crds::katalyst_vpa()]);
    cluster.apply_all(&[vpa("sizer", &web, "Recreate"), katalyst_vpa("rival", &web)]);
    await_lookup(service, "shop", "web-pod", "sizer");
    settles("the overlap", vec!["error".to_owned()], || each(&service.items("/v1/overlaps"), "/severity"));
    assert_eq!(service.get("/v1/namespaces/shop/pods/web-pod/vpa")["katalystVpa"]["name"], "rival");
    service.wait_until_synced();
}

fn an_undecodable_object_spoils_only_its_own_answers(cluster: &ControlPlane, service: &Service) {
    let (api, cart) = (app("shop", "api"), app("shop", "cart"));
    let broken = vpa("broken", &api[0], "Recreate").with(json!({"spec": {"updatePolicy": {"updateMode": 7}}}));
    let deep = (0..300).fold("1".to_owned(), |inner, _| format!("[{inner}]"));
    let nested = vpa("nested", &cart[0], "Recreate").with(json!({"spec": {"extra": "DEEP"}}));
    cluster.apply_all(&[&api[..], &cart, std::slice::from_ref(&broken)].concat());
    let (path, body) = ("/apis/autoscaling.k8s.io/v1/namespaces/shop/verticalpodautoscalers", nested.to_string());
    let created = cluster.api.send(
        "POST",
        path,
        &[("content-type", "application/json")],
        body.replace("\"DEEP\"", &deep).as_bytes(),
    );
    assert_eq!(created.status, 201);

    // One meets them in a watch, the other in a list.
    for service in [service, &Service::on(cluster, &[])] {
        await_lookup(service, "shop", "cart-pod", "nested");
        await_lookup(service, "shop", "api-pod", "Unknown");
        let message = service.get("/v1/namespaces/shop/pods/api-pod/vpa")["message"].to_string();
        assert!(message.contains("shop/broken") && message.contains("spec.updatePolicy.updateMode"), "{message}");
        assert_eq!(each(&service.items("/v1/vpas?targetName=api"), "/mode"), [""]);
        assert_eq!(source(service, VPA)["state"], "Watching");
    }
    cluster.apply(&vpa("broken", &api[0], "Recreate"));
    await_lookup(service, "shop", "api-pod", "broken");
}

fn a_scalable_owner_is_found_and_read_in_its_preferred_version(cluster: &ControlPlane, service: &Service) {
    let rollout = object("argoproj.io/v1alpha1", "Rollout", "shop", "canary")
        .with(json!({"spec": {"replicas": 1}, "status": {"selector": "app=canary", "next": "app=other"}}));
    cluster.apply(&pod("shop", "canary-pod", "canary").owned_by(&rollout));
    await_lookup(service, "shop", "canary-pod", "OwnerWalkFails");

    cluster.install(&[crds::rollout(), crds::custom("example.com", "Bystander", &["v1"], &crds::scale())]);
    await_lookup(service, "shop", "canary-pod", "NoTopController");
    cluster.apply_all(&[rollout.clone(), vpa("canary", &rollout, "Recreate")]);
    await_lookup(service, "shop", "canary-pod", "canary");
    assert_eq!(source(service, "Bystander"), Value::Null, "nothing refers to it");

    let start = seq(service);
    let mut upgraded = crds::custom("argoproj.io", "Rollout", &["v1", "v1alpha1"], &crds::scale());
    upgraded["spec"]["versions"][0]["subresources"]["scale"]["labelSelectorPath"] = json!(".status.next");
    cluster.install(&[upgraded]);
    await_lookup(service, "shop", "canary-pod", "NoEligibleVpa");
    let told = story(service, "Rollout", start);
    assert!(told[0].starts_with("Gap") && told.last().unwrap() == "Modified canary, inferred", "{told:?}");

    cluster.install(&[crds::custom("argoproj.io", "Rollout", &["v1", "v1alpha1"], &json!({}))]);
    await_lookup(service, "shop", "canary-pod", "NoTopController");
    cluster.install(&[crds::rollout()]);
    await_lookup(service, "shop", "canary-pod", "canary");
    cluster.delete(&crds::rollout());
    await_lookup(service, "shop", "canary-pod", "OwnerWalkFails");
    service.wait_until_synced();
}

fn a_kind_that_goes_takes_its_objects_along_and_can_come_back(cluster: &ControlPlane, service: &Service) {
    let start = seq(service);
    cluster.delete(&crds::lenient_vpa());
    await_state(service, VPA, "NotServed");
    assert_eq!(lookup(service, "shop", "web-pod"), "NoVpa");
    assert_eq!(each(&service.items("/v1/vpas"), "/name"), ["rival"]);
    assert_eq!(story(service, VPA, start).iter().filter(|line| line.starts_with("Deleted")).count(), 4);

    eventually("the CRD to be gone", || cluster.api.fetch(&cluster.path_of(&crds::lenient_vpa())).status == 404);
    cluster.install(&[crds::vpa()]);
    cluster.apply(&vpa("back", &app("shop", "web")[0], "Recreate"));
    await_lookup(service, "shop", "web-pod", "back");
    service.wait_until_synced();
}
