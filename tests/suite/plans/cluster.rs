//! The installation and a plan, from a real API server.

use super::*;
use crate::support::objects::{app, recommendation};
use crate::support::{ControlPlane, Service, cli, eventually, settles};
use crate::watching::{events, seq};

#[test]
fn a_plan_follows_the_components_and_the_lease_of_a_real_cluster() {
    let cluster = ControlPlane::start();
    let [web, set, pod] = app("shop", "web");
    let pod = pod.with(json!({"spec": {"nodeName": "worker"}, "status": {"phase": "Running"}}));
    let renewed = || lease("autoscaling", &jiff::Timestamp::now().to_string());
    cluster.apply_all(&[vpa("web", &web, "Off").with(recommendation(600)), web, set, pod]);
    cluster.apply_all(&[
        component("autoscaling", "updater", &["--min-replicas=1"]),
        renewed(),
        webhook("autoscaling", json!({})),
    ]);

    a_command_in_one_namespace_finds_the_components_in_another(&cluster);
    let service = Service::on(&cluster, &[]);
    renewals_do_not_reach_the_log(&cluster, &service, &renewed);
    a_lapse_is_seen_without_any_event(&cluster, &renewed());
}

fn a_command_in_one_namespace_finds_the_components_in_another(cluster: &ControlPlane) {
    let ran = cli(&[
        "plan",
        "web",
        "-n",
        "shop",
        "--mode",
        "Recreate",
        "-o",
        "json",
        "--kubeconfig",
        &cluster.kubeconfig("admin"),
    ]);
    let plan = ran.json()["items"][0].take();
    assert_eq!((&plan["evictions"], &plan["assumed"], &*ran.err), (&tally(1, 1, 1), &Value::Null, ""), "{plan:#}");
}

fn renewals_do_not_reach_the_log(cluster: &ControlPlane, service: &Service, renewed: &dyn Fn() -> Value) {
    let start = seq(service);
    for holder in 0..5 {
        cluster.apply(&renewed().with(json!({"spec": {"holderIdentity": holder.to_string()}})));
    }
    cluster.apply(&renewed().with(json!({"metadata": {"name": "some-leader"}})));
    cluster.delete(&renewed());
    eventually("the deletion", || !events(service, "Lease", start).is_empty());
    assert_eq!(each(&events(service, "Lease", start).into(), "/type"), ["Deleted"]);
}

fn a_lapse_is_seen_without_any_event(cluster: &ControlPlane, lease: &Value) {
    let nearly_lapsed = (jiff::Timestamp::now() - jiff::SignedDuration::from_secs(55)).to_string();
    cluster.apply(&lease.clone().with(json!({"spec": super::lease("", &nearly_lapsed)["spec"]})));
    let service = Service::on(cluster, &["--watch-timeout=3s"]);
    let action = || service.items("/v1/plan?mode=Recreate")[0]["next"][0]["reason"].take();
    settles("the lapse", json!("UpdaterIdle"), action);
}
