//! Pruning by age, at the default periods.

use serde_json::json;

use super::simulation::{DAY, HOUR, Simulation, seqs};
use crate::support::each;
use crate::support::objects::{Edit, app, recommendation, vpa};

#[test]
fn each_class_goes_in_its_own_time_and_live_objects_stay() {
    let mut store = Simulation::new(&[]);
    let (live, old) = (app("shop", "web"), app("shop", "old"));
    let [web, gone] = [("web", &live), ("gone", &old)].map(|(name, app)| vpa(name, &app[0], "Recreate"));
    store.put(&[&live[..], &old[..], &[web.clone(), gone.clone()]].concat());
    let then = store.put(&[web.clone().with(recommendation(100))]);
    let time = store.now();
    store.advance(HOUR);
    store.put(&[web.clone().with(recommendation(200))]);
    old.iter().chain([&gone]).for_each(|object| _ = store.remove(object));
    let present = |store: &Simulation| {
        ["/v1/vpas", "/v1/namespaces/shop/vpas/web/pods", "/v1/namespaces/shop/pods/web-pod/vpa"].map(|it| store.ok(it))
    };
    let before = present(&store);
    let old_pod = format!("/v1/namespaces/shop/pods/old-pod/vpa?at={then}");
    let web_then = format!("/v1/namespaces/shop/vpas/web?at={then}");

    store.pass(13 * DAY);
    assert_eq!(store.ok(&old_pod)["vpa"]["name"], "gone");
    assert_eq!(store.reach(), [0, 0, 0]);

    store.pass(2 * DAY);
    assert_eq!(store.pruned(&old_pod), "pods");
    assert_eq!(store.pruned(&format!("/v1/namespaces/shop/pods/old-pod/vpa?at={time}")), "pods");
    assert_eq!(store.pruned(&format!("/v1/events?kind=Pod&since={time}")), "pods");
    assert_eq!(store.items("/v1/events?kind=Pod"), json!([]));

    store.pass(14 * DAY);
    assert_eq!(store.ok(&web_then)["recommendation"]["containerRecommendations"][0]["target"]["cpu"], "100m");

    store.pass(2 * DAY);
    assert_eq!(store.pruned(&web_then), "recommendations");
    assert_eq!(store.pruned(&format!("/v1/namespaces/shop/vpas/web/recommendations?since={time}")), "recommendations");

    store.pass(368 * DAY);
    assert_eq!(store.ok(&format!("{web_then}&recommendations=false"))["mode"], "Recreate");
    assert_eq!(each(&store.items("/v1/namespaces/shop/vpas/gone/history"), "/type"), ["Added", "Deleted"]);
    assert_eq!(seqs(&store.items("/v1/events?class=changes&after=0"))[0], 1);

    store.pass(10 * DAY);
    assert_eq!(store.pruned(&format!("/v1/overlaps?at={then}")), "changes");
    assert_eq!(store.pruned(&format!("/v1/namespaces/shop/vpas/web/history?since={time}")), "changes");
    assert_eq!(store.get("/v1/namespaces/shop/vpas/gone/history").unwrap().0, 404);
    assert_eq!(store.items("/v1/events"), json!([]));
    assert_eq!(store.ok("/v1/status")["retention"]["changes"]["time"], "2026-01-01T01:00:00.000Z");

    assert_eq!(present(&store), before);
    store.run("verify");
    store.run("rebuild");
    assert_eq!(present(&store), before);
    store.put(&[web.with(recommendation(300))]);
    assert_eq!(store.items("/v1/events")[0]["changes"][0]["from"], "100m", "the lower bound of the last kept update");
}

#[test]
fn what_is_pruned_leaves_nothing_behind() {
    let mut store = Simulation::new(&[]);
    let mut sizes = Vec::new();
    for year in 0..3 {
        for index in 0..20 {
            let objects = app("shop", &format!("app-{year}-{index}"));
            let vpa = vpa(&format!("vpa-{year}-{index}"), &objects[0], "Off");
            let scaled = objects[0].clone().with(json!({"status": {"replicas": 2}}));
            store.put(&[&objects[..], &[scaled, vpa.clone(), vpa.clone().with(recommendation(100))]].concat());
            objects.iter().chain([&vpa]).for_each(|object| _ = store.remove(object));
        }
        store.pass(40 * DAY);
        store.pass(400 * DAY);
        sizes.push(store.ok("/v1/status")["store"]["logicalBytes"].as_u64().unwrap());
    }
    // Larger sequence numbers take a few more bytes. One key left for each app would take 800.
    assert!(sizes[2] < sizes[0] + 100, "{sizes:?}");
}
