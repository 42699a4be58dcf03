//! Credentials as a command reads them, and as they change under a running service.

use std::time::Instant;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::{kubeconfig, write};
use crate::cli::assert_refused;
use crate::support::certificates::ClientCa;
use crate::support::chance::unique;
use crate::support::objects::{deployment, object, vpa};
use crate::support::{ControlPlane, Service, cli, command, each, eventually};

#[test]
fn a_command_reads_credentials_as_kubectl_does() {
    let cluster = ControlPlane::start();
    a_token_file_may_end_in_a_newline(&cluster);
    a_command_runs_a_plugin_once_however_soon_its_token_expires(&cluster);
    credentials_that_are_no_use_are_refused_and_not_quoted(&cluster);
}

#[test]
fn credentials_are_read_again_when_they_stop_working() {
    let ca = ClientCa::new();
    let cluster = ControlPlane::start_with(&[&ca.flag()]);
    a_plugin_whose_token_is_revoked_is_run_again(&cluster);
    a_plugin_that_is_refused_is_run_at_a_limited_rate(&cluster);
    a_plugins_certificate_is_replaced_when_it_expires(&cluster, &ca);
    a_rotated_cloud_config_is_taken_up(&cluster, &ca);
    it_stays_with_its_context_and_its_server(&cluster);
}

struct Plugin<'a> {
    cluster: &'a ControlPlane,
    name: &'static str,
}

impl Plugin<'_> {
    fn gives(&self, status: &Value) -> &Self {
        let credential =
            json!({"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": status});
        write(self.cluster, self.name, &credential.to_string());
        self
    }

    fn serve(&self) -> Service {
        serve(&["--kubeconfig", &self.kubeconfig("true")])
    }

    fn kubeconfig(&self, last_command: &str) -> String {
        let script = format!("echo >> {0}.runs; cat {0}; {last_command}", self.cluster.path(self.name).display());
        let exec = json!({"apiVersion": "client.authentication.k8s.io/v1", "command": "/bin/sh", "args": ["-c", script], "interactiveMode": "Never"});
        kubeconfig(self.cluster, "with-plugin", &json!({"exec": exec, "token": ""}), &json!({}))
    }

    fn runs(&self) -> usize {
        std::fs::read(self.cluster.path(&format!("{}.runs", self.name))).unwrap().len()
    }
}

/// An open watch outlives its credentials, so these are short.
fn serve(flags: &[&str]) -> Service {
    Service::launch(command().args(["serve", "--watch-timeout=2s"]).args(flags))
}

#[track_caller]
fn assert_follows(cluster: &ControlPlane, service: &Service) {
    let name = format!("sizer-{}", unique());
    cluster.apply(&vpa(&name, &deployment("shop", &name), "Off"));
    eventually("a new VPA", || service.fetch(&format!("/v1/namespaces/shop/vpas/{name}")).status == 200);
    service.wait_until_synced();
}

#[track_caller]
fn await_error(service: &Service, part: &str) {
    eventually(part, || each(&service.get("/v1/status")["sources"], "/error").iter().any(|it| it.contains(part)));
}

fn a_token_file_may_end_in_a_newline(cluster: &ControlPlane) {
    for (text, inline) in
        [("admin-token\n", ""), ("admin-token\r\n", ""), (" admin-token\n\n", "outdated"), ("", "admin-token")]
    {
        let user = json!({"tokenFile": write(cluster, "token", text), "token": inline});
        let path = kubeconfig(cluster, "with-file", &user, &json!({}));
        let ran = [cluster.kubectl(&["get", "pods", "--kubeconfig", &path]), cli(&["vpas", "--kubeconfig", &path])];
        assert!(ran.iter().all(|it| it.code == 0), "{text:?}: {ran:?}");
    }
}

fn a_command_runs_a_plugin_once_however_soon_its_token_expires(cluster: &ControlPlane) {
    let (plugin, end) = (Plugin { cluster, name: "brief" }, Timestamp::now() + SignedDuration::from_secs(55));
    plugin.gives(&json!({"token": "admin-token", "expirationTimestamp": end.to_string()}));
    assert_eq!((cli(&["vpas", "--kubeconfig", &plugin.kubeconfig("true")]).code, plugin.runs()), (0, 1));
}

fn credentials_that_are_no_use_are_refused_and_not_quoted(cluster: &ControlPlane) {
    let refused = |path: String, cause: &str| {
        let ran = cli(&["vpas", "--kubeconfig", &path]);
        assert_refused(&ran, &[cause]);
        assert!(!ran.err.contains("hunter2"), "{ran:?}");
    };
    let plugin = Plugin { cluster, name: "broken" };
    refused(plugin.gives(&json!({"token": "hunter2"})).kubeconfig("exit 3"), "exit status: 3");
    refused(plugin.gives(&json!("hunter2")).kubeconfig("true"), "no ExecCredential");
    refused(plugin.gives(&json!({"token": "hunter2\n"})).kubeconfig("true"), "line break");
    for (user, server, cause) in [
        (json!({"tokenFile": write(cluster, "two", "hunter2\nhunter2")}), "https://", "line break"),
        (json!({"tokenFile": write(cluster, "none", "\n")}), "https://", "is empty"),
        (json!({"token": "hunter2"}), "", "no server such as"),
        (json!({"token": "wrong"}), "https://user:hunter2@", "401"),
    ] {
        refused(
            kubeconfig(cluster, "unfit", &user, &json!({"server": format!("{server}127.0.0.1:{}", cluster.port)})),
            cause,
        );
    }
}

fn a_plugin_whose_token_is_revoked_is_run_again(cluster: &ControlPlane) {
    let (plugin, account) = (Plugin { cluster, name: "revoked" }, object("v1", "ServiceAccount", "default", "old"));
    cluster.apply(&account);
    cluster.kubectl(&[
        "create",
        "clusterrolebinding",
        "old",
        "--clusterrole=cluster-admin",
        "--serviceaccount=default:old",
    ]);
    let token = cluster.kubectl(&["create", "token", "old"]).out;
    let service = plugin.gives(&json!({"token": token.trim()})).serve();
    assert_follows(cluster, &service);
    assert_eq!(plugin.runs(), 1);
    plugin.gives(&json!({"token": "indexer-token"}));
    cluster.delete(&account);
    eventually("the new token", || !cluster.requests_by("indexer").is_empty());
    assert_follows(cluster, &service);
    assert_eq!(plugin.runs(), 2, "all the watches share one renewal");
}

fn a_plugin_that_is_refused_is_run_at_a_limited_rate(cluster: &ControlPlane) {
    let (plugin, started) = (Plugin { cluster, name: "refused" }, Instant::now());
    let service = plugin.gives(&json!({"token": "wrong"})).serve();
    eventually("a second try", || plugin.runs() > 1);
    assert!(service.process.log().matches("401").count() > 20);
    assert!(plugin.runs() as u64 <= 1 + started.elapsed().as_secs() / 2);
    plugin.gives(&json!({"token": "admin-token"}));
    assert_follows(cluster, &service);
}

/// The certificate itself stays valid, so no 401 is what prompts it.
fn a_plugins_certificate_is_replaced_when_it_expires(cluster: &ControlPlane, ca: &ClientCa) {
    let status = |user: &str, seconds: i64| {
        let ([certificate, key], end) = (ca.issue(user, 2100), Timestamp::now() + SignedDuration::from_secs(seconds));
        json!({"clientCertificateData": certificate, "clientKeyData": key, "expirationTimestamp": end.to_string()})
    };
    let plugin = Plugin { cluster, name: "expiring" };
    let service = plugin.gives(&status("team-a", 3)).serve();
    eventually("the first certificate", || !cluster.requests_by("team-a").is_empty());
    plugin.gives(&status("team-b", 3_600));
    eventually("the second", || !cluster.requests_by("team-b").is_empty());
    assert_follows(cluster, &service);
}

fn a_rotated_cloud_config_is_taken_up(cluster: &ControlPlane, ca: &ClientCa) {
    let until = |year: i32| ca.user("management", year);
    for (user, more, error) in [
        (until(2001), json!({}), "401"),
        (until(2100), json!({"certificate-authority": ca.file.path()}), "certificate"),
    ] {
        let path = kubeconfig(cluster, "management", &user, &more);
        let service = serve(&["--kubeconfig", &cluster.kubeconfig("admin"), "--cloud-config", &path]);
        await_error(&service, error);
        kubeconfig(cluster, "management", &until(2100), &json!({}));
        service.wait_until_synced();
    }
}

fn it_stays_with_its_context_and_its_server(cluster: &ControlPlane) {
    let rewrite = |token: &str, more: Value| kubeconfig(cluster, "moving", &json!({"token": token}), &more);
    let service = serve(&["--kubeconfig", &rewrite("wrong", json!({}))]);
    rewrite("admin-token", json!({"server": format!("https://localhost:{}", cluster.port)}));
    await_error(&service, "the kubeconfig now names https://localhost");
    let text = std::fs::read_to_string(rewrite("admin-token", json!({}))).unwrap();
    write(cluster, "moving", &text.replace(r#""current-context":"test""#, r#""current-context":"other""#));
    assert_follows(cluster, &service);
}

#[test]
#[ignore = "it takes over a minute; tests/run --long runs it"]
fn a_token_file_is_read_again_though_the_old_token_is_not_refused() {
    let cluster = ControlPlane::start();
    let user = json!({"tokenFile": write(&cluster, "token", "reader-token")});
    let service = serve(&["--kubeconfig", &kubeconfig(&cluster, "with-file", &user, &json!({}))]);
    await_error(&service, "forbidden");
    write(&cluster, "token", "admin-token");
    assert_follows(&cluster, &service);
}
