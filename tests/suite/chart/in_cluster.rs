//! `--in-cluster`: finding the chart's service, verifying it, and getting in.

use serde_json::{Value, json};

use super::kubelet::Kubelet;
use super::release::{Release, helm};
use crate::access::shop;
use crate::access::tenants::grant;
use crate::cli::assert_refused;
use crate::connecting::kubeconfig;
use crate::support::certificates::ClientCa;
use crate::support::objects::{Edit, object};
use crate::support::service::Ran;
use crate::support::{ControlPlane, Service, cli, each, eventually};

#[test]
fn one_flag_reaches_the_service_and_opens_nothing_more() {
    let ca = ClientCa::new();
    let cluster = ControlPlane::start_with(&[&ca.flag()]);
    cluster.apply_all(&shop());
    assert_refused(
        &ask(&cluster, "admin", "vpas --in-cluster"),
        &["no pod of vpa-index is running in namespace vpa-index"],
    );
    let _running = run(&cluster, "ops", &json!({"callers": [{"kind": "User", "name": "team-a"}]}), "admin-token");
    an_administrator_needs_to_name_nothing(&cluster);
    a_caller_sees_what_their_own_rights_allow(&cluster);
    a_client_certificate_is_traded_for_the_services_own_token(&cluster, &ca);
    a_certificate_of_another_ca_is_refused(&cluster, &ca);
    a_tenants_lookalike_is_asked_only_by_name(&cluster);
}

fn run(cluster: &ControlPlane, namespace: &'static str, values: &Value, token: &str) -> (Service, Kubelet) {
    let release = Release::render(cluster, namespace, values);
    cluster.apply_all(&release.objects);
    let (service, _) = release.run(token);
    let kubelet = Kubelet::start(cluster, namespace, service.url.rsplit_once(':').unwrap().1.parse().unwrap());
    let status = json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]});
    cluster.apply(&release.pod.clone().with(json!({"spec": {"nodeName": namespace}, "status": status})));
    (service, kubelet)
}

fn ask(cluster: &ControlPlane, user: &str, line: &str) -> Ran {
    ask_with(&cluster.kubeconfig(user), line)
}

fn ask_with(kubeconfig: &str, line: &str) -> Ran {
    cli(&Vec::from_iter(line.split(' ').chain(["--kubeconfig", kubeconfig])))
}

/// Only a service has a history.
#[track_caller]
fn assert_is_the_service(kubeconfig: &str, flag: &str) {
    let history = ask_with(kubeconfig, &format!("{flag} history web -n shop -o json")).json();
    assert_eq!(each(&history["items"], "/type"), ["Added"]);
}

fn an_administrator_needs_to_name_nothing(cluster: &ControlPlane) {
    for flag in ["--in-cluster", "--in-cluster=ops", "--in-cluster=ops/vpa-index", "--in-cluster=ops/vpa-index-0"] {
        assert_is_the_service(&cluster.kubeconfig("admin"), flag);
    }
    assert_refused(&ask(cluster, "admin", "vpas --in-cluster=ops/vpa-index-1"), &["no pod of vpa-index-1"]);
    let [backup, restored] = ["taken", "restored"].map(|name| cluster.path(name).display().to_string());
    assert_eq!(ask(cluster, "admin", &format!("backup {backup} --in-cluster")).code, 0);
    assert_eq!(cli(&["restore", &backup, "--data-dir", &restored]).code, 0);
    assert_eq!(
        ask(cluster, "admin", "vpas -A --all-contexts --in-cluster -o json").json()["items"][0]["clusterName"],
        "test"
    );
}

fn a_caller_sees_what_their_own_rights_allow(cluster: &ControlPlane) {
    ["team-a", "team-b"].iter().for_each(|team| grant(cluster, team, Some("shop"), &["*"]));
    assert_is_the_service(&cluster.kubeconfig("team-a"), "--in-cluster=ops");
    assert!(cluster.requests_by("team-a").iter().all(|it| it["objectRef"]["resource"] != "secrets"));
    assert_refused(&ask(cluster, "team-a", "vpas -A --in-cluster=ops"), &["you may not list VPAs in all namespaces"]);
    assert_refused(&ask(cluster, "team-b", "vpas -n shop --in-cluster=ops"), &["forbidden", "`callers`"]);
    let impersonating = kubeconfig(cluster, "as-team-a", &json!({"token": "admin-token", "as": "team-a"}), &json!({}));
    assert_refused(&ask_with(&impersonating, "vpas -A --in-cluster=ops"), &["--token-file", "serviceaccounts/token"]);
}

fn a_client_certificate_is_traded_for_the_services_own_token(cluster: &ControlPlane, ca: &ClientCa) {
    assert_is_the_service(&kubeconfig(cluster, "certified", &ca.user("founder", 2100), &json!({})), "--in-cluster");
}

fn a_certificate_of_another_ca_is_refused(cluster: &ControlPlane, other: &ClientCa) {
    let published = object("v1", "ConfigMap", "ops", "vpa-index-ca");
    cluster.apply(&published.clone().with(json!({"data": {"ca.crt": std::fs::read_to_string(&other.file).unwrap()}})));
    assert_refused(&ask(cluster, "admin", "vpas --in-cluster"), &["invalid peer certificate"]);
    // As with cert-manager, or the first release's chart: the CA is only in the Secret.
    cluster.delete(&published);
    assert_is_the_service(&cluster.kubeconfig("admin"), "--in-cluster");
    assert_refused(&ask(cluster, "team-a", "vpas -n shop --in-cluster=ops"), &["--ca-file"]);
}

fn a_tenants_lookalike_is_asked_only_by_name(cluster: &ControlPlane) {
    cluster.apply(&object("v1", "Secret", "tenant", "tokens").with(json!({"stringData": {"tokens": "theirs"}})));
    let values =
        json!({"namespaces": ["shop"], "auth": {"mode": "token", "tokenSecret": "tokens"}, "tls": {"enabled": false}});
    let (theirs, _kubelet) = run(cluster, "tenant", &values, "theirs");
    let store = |flag: &str| ask(cluster, "admin", &format!("status -o json {flag}")).json()["storeId"].take();
    let expected = theirs.with_token("theirs").get("/v1/status")["storeId"].take();
    assert!(store("--in-cluster=tenant") == expected && store("--in-cluster") != expected);

    assert_eq!(helm(cluster, "install --create-namespace", "second", &json!({})).code, 0);
    eventually("a choice", || ask(cluster, "admin", "status --in-cluster").err.contains("installed in ops and second"));
}
