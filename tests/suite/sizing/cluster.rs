//! The report on a real API server.

use super::*;
use crate::support::{ControlPlane, Service, cli, settles};

#[test]
fn the_command_and_the_service_give_the_hand_sums_and_follow_a_recommendation() {
    let (cluster, objects) = (ControlPlane::start(), review());
    cluster.apply_all(&objects);
    assert_totals_of_review(&cli(&["sizing", "-A", "-o", "json", "--kubeconfig", &cluster.kubeconfig("admin")]).json());

    let service = Service::on(&cluster, &[]);
    let before = service.get("/v1/workloads");
    assert_totals_of_review(&before);
    cluster.patch("recommender", objects.last().unwrap(), "/status", &targets(&[["main", "30m", "128Mi"]]));
    settles("the excess", json!(0.67), || service.get("/v1/workloads")["total"]["cpu"]["excess"].take());
    assert_totals_of_review(&service.get(&format!("/v1/workloads?at={}", before["asOf"]["seq"])));
}
