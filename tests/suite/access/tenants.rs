//! One cluster that two teams share: `shop`, whose objects are named for `web`, and `bank`, whose
//! objects are named for `vault`.

use serde_json::{Value, json};

use super::{isolation, overload, reviews};
use crate::support::objects::{Edit, app, deployment, katalyst_vpa, object, recommendation, vpa};
use crate::support::rbac::bind;
use crate::support::{ControlPlane, Service, command, crds, eventually};

#[test]
fn a_shared_cluster_keeps_its_teams_apart() {
    let mut cluster = with_every_kind();
    // The shop's pod runs on the bank's Machine.
    cluster.apply_all(&[team("shop", "web"), team("bank", "vault")].concat());
    cluster.apply(&json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "shared"},
        "spec": {"providerID": "test:///vault"}}));
    grant(&cluster, "team-a", Some("shop"), &["*"]);
    grant(&cluster, "team-b", Some("bank"), &["verticalpodautoscalers", "pods"]);
    grant(&cluster, "reader", None, &["verticalpodautoscalers"]);
    let deleted = vpa("vault-deleted", &deployment("bank", "vault"), "Off");
    cluster.apply(&deleted);

    let service = serve(&cluster, "");
    cluster.delete(&deleted);
    eventually("the deletion", || service.with_token("admin-token").items("/v1/vpas?deleted=true") != json!([]));
    isolation::a_team_learns_nothing_of_another(&service);
    isolation::kinds_that_a_caller_cannot_list_are_left_out(&service);
    isolation::rights_to_vpas_everywhere_show_only_vpas(&service);
    isolation::rights_to_vpas_everywhere_show_only_vpas(&serve(&cluster, "--namespace=shop,bank"));
    isolation::a_new_tenant_sees_nothing_of_an_earlier_namespace(&cluster, &service);
    isolation::a_stream_carries_only_the_callers_events(&cluster, &service);
    overload::probes_queries_and_followers_outlast_silent_connections(&cluster);
    reviews::callers_at_once_share_their_reviews(&cluster);
    reviews::without_the_right_to_review_nobody_gets_in(&cluster);
    reviews::changed_rights_take_hold(&cluster, &service);
    reviews::without_an_api_server_nobody_gets_in(&mut cluster, &service);
}

/// A cluster that serves the kinds which the routes answer about.
pub fn with_every_kind() -> ControlPlane {
    let cluster = ControlPlane::start();
    let cluster_api = ["Machine", "MachineSet", "MachineDeployment"]
        .map(|kind| crds::custom("cluster.x-k8s.io", kind, &["v1beta1"], &json!({})));
    cluster.install(&[&cluster_api[..], &[crds::katalyst_vpa(), crds::rollout(), crds::checkpoint()]].concat());
    cluster
}

/// A synced service with `--auth kubernetes`, which watches the cluster as `indexer`.
pub fn serve(cluster: &ControlPlane, flags: &str) -> Service {
    let fixed = "serve --auth=kubernetes --vpa-metrics --nodes=1:7:MachineDeployment/bank/vault-fixed";
    let mut serve = command();
    serve.args(fixed.split(' ')).args(flags.split_whitespace()).args(["--kubeconfig", &cluster.kubeconfig("indexer")]);
    let service = Service::launch(&mut serve);
    let admin = service.with_token("admin-token");
    eventually("a sync", || admin.fetch("/v1/status").json()["synced"] == true);
    eventually("logged findings", || admin.fetch("/v1/events?kind=Finding&namespace=bank").text().contains("Overlap"));
    service
}

fn team(namespace: &str, name: &str) -> Vec<Value> {
    let [deployment, set, pod] = app(namespace, name);
    let of_cluster_api = |kind: &str| {
        object("cluster.x-k8s.io/v1beta1", kind, namespace, name).with(json!({"spec": {"clusterName": name}}))
    };
    let pool = of_cluster_api("MachineDeployment").with(json!({"spec": {"replicas": 1}, "metadata": {"annotations": {
        "cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size": "1",
        "cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size": "3"}}}));
    let machines = of_cluster_api("MachineSet").owned_by(&pool);
    let machine = of_cluster_api("Machine").owned_by(&machines).with(json!({
        "spec": {"providerID": format!("test:///{name}")}, "status": {"nodeRef": {"name": format!("node-of-{name}")}}}));
    let sizer = vpa(name, &deployment, "Recreate").with(recommendation(200));
    vec![
        crate::support::objects::checkpoint(&sizer, "main", jiff::Timestamp::UNIX_EPOCH, jiff::Timestamp::now()),
        sizer,
        vpa(&format!("{name}-twin"), &deployment, "Recreate"),
        katalyst_vpa(name, &deployment),
        pod.with(json!({"spec": {"nodeName": "shared"}})),
        deployment,
        set,
        pool,
        machines,
        machine,
    ]
}

/// Lets a user list and watch these resources and no others, in one namespace or in all.
pub fn grant(cluster: &ControlPlane, user: &str, namespace: Option<&str>, resources: &[&str]) {
    let rule = json!({"apiGroups": ["*"], "resources": resources, "verbs": ["list", "watch"]});
    bind(cluster, user, user, namespace, &rule);
}
