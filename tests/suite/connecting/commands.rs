//! What a command needs of a cluster, and how long it waits for one.

use serde_json::json;

use crate::cli::assert_refused;
use crate::support::objects::{Edit, app, deployment, object, pod, vpa};
use crate::support::rbac::bind;
use crate::support::{ControlPlane, cli, crds, each};
use crate::watching::proxy::Proxy;

#[test]
fn the_right_to_list_is_enough() {
    let (cluster, web) = (ControlPlane::start(), app("shop", "web"));
    cluster.install(&[crds::rollout()]);
    let rollout = object("argoproj.io/v1alpha1", "Rollout", "shop", "canary")
        .with(json!({"spec": {"replicas": 1}, "status": {"selector": "app=canary"}}));
    cluster.apply_all(&web);
    cluster.apply_all(&[
        pod("shop", "canary", "canary").owned_by(&rollout),
        vpa("canary", &rollout, "Recreate"),
        rollout,
    ]);
    cluster.apply_all(&[vpa("web", &web[0], "Recreate"), vpa("orphan", &deployment("shop", "gone"), "Recreate")]);
    bind(&cluster, "reader", "lister", None, &json!({"apiGroups": ["*"], "resources": ["*"], "verbs": ["list"]}));
    let ask = |user: &str, line: &[&str]| {
        cli(&[line, &["-o", "json", "--kubeconfig", &cluster.kubeconfig(user)]].concat()).json()
    };

    let [watched, listed] = ["admin", "reader"].map(|user| ask(user, &["findings", "-A"]));
    assert_eq!(
        (each(&listed["items"], "/reason"), &listed["unknown"]),
        (vec!["TargetMissing".into()], &watched["unknown"])
    );
    assert_eq!(ask("reader", &["why", "pod", "canary", "-n", "shop"])["vpa"]["name"], "canary");
}

/// The deadline that the message names is the probe's. A list's own is 30 s.
#[test]
fn a_frozen_api_server_is_given_up_on_after_one_unanswered_probe() {
    let cluster = ControlPlane::start();
    let [workload, management] = [(); 2].map(|()| Proxy::to(cluster.port));
    let [frozen, cloud] = [&workload, &management].map(|proxy| {
        proxy.freeze_beyond(0);
        cluster.kubeconfig_with("admin-token", proxy.port, "default")
    });
    std::thread::scope(|threads| {
        threads.spawn(|| assert_refused(&cli(&["vpas", "--kubeconfig", &frozen]), &["no answer in 10 s"]));
        let status =
            cli(&["status", "-o", "json", "--kubeconfig", &cluster.kubeconfig("admin"), "--cloud-config", &cloud])
                .json();
        assert!(each(&status["sources"], "/error").iter().any(|it| it.ends_with("no answer in 10 s")), "{status}");
    });
}
