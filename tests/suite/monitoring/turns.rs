//! The past three hours of four VPAs, each of which takes a turn after the first.

use std::time::Duration;

use serde_json::{Value, json};

use super::{commit, left_for_the_page};
use crate::effects::stage::{VPA, resources};
use crate::support::each;
use crate::support::objects::{Edit, app, list, recommendation, vpa};

#[test]
fn a_series_ends_with_its_recommendation_and_follows_the_requests() {
    let (folder, mut harness) = left_for_the_page("turns", 3, &[]);
    let [deployment, set, pod] = app("shop", "raised");
    let [cleared, dropped, recreated] = ["cleared", "dropped", "recreated"]
        .map(|name| vpa(name, &app("shop", name)[0], "Off").with(recommendation(200)));
    let raised = vpa("raised", &deployment, "Off").with(recommendation(300));
    let mut hour = |deleted: Option<&str>, objects: &[&Value]| {
        deleted.into_iter().for_each(|name| harness.delete(VPA, "shop", name).unwrap());
        objects.iter().for_each(|object| commit(&mut harness, object));
        harness.wait(Duration::from_hours(1)).unwrap();
    };
    hour(None, &[&deployment, &set, &pod, &cleared, &dropped, &recreated, &raised]);

    let larger = resources(json!({"requests": {"cpu": "2"}}));
    let (deployment, pod) = (deployment.with(json!({"spec": {"template": larger}})), pod.with(larger));
    let (cleared, mut dropped) = (cleared.with(json!({"status": null})), dropped);
    dropped["status"]["recommendation"]["containerRecommendations"][0]["containerName"] = "other".into();
    let recreated = recreated.with(json!({"status": null, "metadata": {"uid": "second"}}));
    hour(Some("recreated"), &[&deployment, &pod, &cleared, &dropped, &recreated]);

    let recreated = recreated.with(recommendation(50));
    hour(None, &[&recreated]);
    let objects = [deployment, set, pod, cleared, dropped, recreated, raised];
    std::fs::write(folder.join("cluster.json"), list(&objects).to_string()).unwrap();

    let main = |vpa: &str| {
        harness.get(&format!("/v1/namespaces/shop/vpas/{vpa}/recommendations")).unwrap().1["containers"][0].take()
    };
    assert_eq!(["cleared", "dropped", "recreated"].map(|vpa| each(&main(vpa)["ends"], "/seq").len()), [1, 1, 1]);
    let requests = each(&main("raised")["points"], "/requests/cpu");
    assert_eq!([&requests[0], requests.last().unwrap()], ["100m", "2"]);
}
