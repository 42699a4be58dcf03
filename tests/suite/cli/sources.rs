//! A cluster, a server, a data folder and files give the same answers.

use std::process::Command;

use serde_json::{Value, json};

use super::{SHOP, Workdir, assert_refused, column};
use crate::support::objects::{Edit, app, deployment, object, recommendation, vpa};
use crate::support::service::Ran;
use crate::support::{ControlPlane, Service};

#[test]
fn json_is_the_http_answer() {
    let (dir, service) = (Workdir::new(), Service::start(&["--from", SHOP]));
    let run = |line: &str| dir.run(&format!("{line} -o json --server {}", service.url)).json();
    for (line, path) in [
        ("vpas -A", "/v1/vpas"),
        (
            "vpas -n shop --target-kind Deployment --target-name web",
            "/v1/vpas?namespace=shop&targetKind=Deployment&targetName=web",
        ),
        ("vpas -A -l team", "/v1/vpas?labelSelector=team"),
        ("overlaps -A", "/v1/overlaps"),
        ("findings -A --reason Overlap", "/v1/findings?reason=Overlap"),
        ("why pod/web-6d4b9-x7k2p -n shop", "/v1/namespaces/shop/pods/web-6d4b9-x7k2p/vpa"),
        ("why vpa web -n shop", "/v1/namespaces/shop/vpas/web"),
        ("history web -n shop", "/v1/namespaces/shop/vpas/web/history"),
        ("events -A", "/v1/events?class=changes"),
        ("machines -A --node worker-1", "/v1/machines?node=worker-1"),
        ("machines --pod postgres-0 -n data", "/v1/namespaces/data/pods/postgres-0/machine"),
        ("node-groups -A --all", "/v1/node-groups?all=true"),
    ] {
        assert_eq!(run(line), service.get(path), "{line}");
    }
    let proposed = vpa("second", &deployment("shop", "search"), "Recreate");
    dir.dump("proposed.json", std::slice::from_ref(&proposed));
    assert_eq!(unplaced(run("check -f proposed.json")), service.post("/v1/check", &proposed).ok());
    let without_size = |status: Value| status.with(json!({"store": {"diskBytes": null}}));
    assert_eq!(without_size(run("status")), without_size(service.get("/v1/status")));
}

fn kubeconfig(cluster: &ControlPlane, token: &str) -> String {
    cluster.kubeconfig_with(token, cluster.port, "shop")
}

/// A cluster with VPAs in two namespaces, a folder with `proposed.json`, and the administrator's kubeconfig.
fn shop_and_billing() -> (ControlPlane, Workdir, String) {
    let (dir, cluster) = (Workdir::new(), ControlPlane::start());
    let (web, api) = (app("shop", "web"), app("billing", "api"));
    cluster.apply_all(&[web.clone(), api.clone()].concat());
    cluster.apply_all(&[
        vpa("web", &web[0], "Initial").with(recommendation(250)),
        vpa("web-too", &web[0], "Recreate"),
        vpa("dead", &deployment("shop", "gone"), "Recreate"),
        vpa("api", &api[0], "Off"),
    ]);
    dir.dump("proposed.json", &[vpa("web", &web[0], "Off"), vpa("typo", &deployment("shop", "wbe"), "Recreate")]);
    let admin = kubeconfig(&cluster, "admin-token");
    (cluster, dir, admin)
}

#[test]
fn a_cluster_that_serves_no_vpas_is_said_to() {
    let cluster = ControlPlane::bare(&[]);
    let ran = Workdir::new().run(&format!("findings -A --kubeconfig {}", kubeconfig(&cluster, "admin-token")));
    assert!(ran.code == 0 && ran.err.contains("does not serve VerticalPodAutoscaler"), "{ran:?}");
}

#[test]
fn a_cluster_that_cannot_be_asked_is_refused_with_the_cause() {
    let (dir, mut cluster) = (Workdir::new(), ControlPlane::bare(&[]));
    let ask = |cluster: &ControlPlane, token| dir.run(&format!("vpas --kubeconfig {}", kubeconfig(cluster, token)));
    let authority = cluster.path("certs/apiserver.crt");
    let mistaken = format!("vpas --server https://127.0.0.1:{} --ca-file {}", cluster.port, authority.display());
    assert_refused(&dir.run(&mistaken), &["not of a cluster\n"]);
    assert_refused(&ask(&cluster, "no-such-token"), &["401", "check the kubeconfig"]);
    cluster.kill_apiserver();
    assert_refused(&ask(&cluster, "admin-token"), &["cannot reach", "check the kubeconfig"]);
}

/// Each with its exit status, and a part of its answer.
const QUESTIONS: [(&str, i32, &str); 6] = [
    ("vpas", 0, "250m"),
    ("findings", 1, "TargetMissing"),
    ("overlaps", 1, "web-too"),
    ("why pod web-pod", 0, "NotOldest"),
    ("why vpa web", 0, "Deployment"),
    ("check -f proposed.json", 1, "typo"),
];

/// Without what only a store of its own can know: when it answered, and since when a finding holds.
fn answers(dir: &Workdir, source: &str) -> Vec<Value> {
    fn timeless(value: Value) -> Value {
        match value {
            Value::Array(items) => items.into_iter().map(timeless).collect(),
            Value::Object(fields) => (fields.into_iter().filter(|(name, _)| name != "asOf" && name != "since"))
                .map(|(name, value)| (name, timeless(value)))
                .collect(),
            plain => plain,
        }
    }
    let ask = |(question, code, part): (&str, i32, &str)| {
        let ran = dir.run(&format!("{question} -o json {source}"));
        assert!(
            ran.code == code && ran.out.contains(part) && ran.err.lines().all(|it| it.starts_with("As of")),
            "{question} {source}: {ran:?}"
        );
        unplaced(timeless(ran.json()))
    };
    QUESTIONS.map(ask).into()
}

/// Only a command that has read files knows where a finding's object is in them.
fn unplaced(mut answer: Value) -> Value {
    let lists = answer.as_object_mut().unwrap().values_mut().filter_map(Value::as_array_mut);
    lists
        .flatten()
        .filter_map(Value::as_object_mut)
        .for_each(|item| item.retain(|name, _| name != "file" && name != "line"));
    answer
}

#[test]
fn every_source_answers_alike() {
    let (cluster, dir, admin) = &shop_and_billing();
    let expected = answers(dir, &format!("--kubeconfig {admin}"));
    let service = Service::on(cluster, &["--data-dir", &dir.path("data")]);
    assert_eq!(answers(dir, &format!("-n shop --server {}", service.url)), expected);
    assert_refused(&dir.run("vpas --data-dir data"), &["in use", "--server"]);
    service.stop();
    assert_eq!(answers(dir, "-n shop --data-dir data"), expected);
    for format in ["yaml", "json"] {
        let dump = cluster.kubectl(&["get", "verticalpodautoscalers,deployments,replicasets,pods", "-A", "-o", format]);
        dir.write("dump", dump.out);
        assert_eq!(answers(dir, "-n shop --from dump"), expected, "{format}");
    }
}

#[test]
fn rights_to_one_namespace_are_enough() {
    let (cluster, dir, admin) = &shop_and_billing();
    let rbac = |kind: &str| object("rbac.authorization.k8s.io/v1", kind, "shop", "reader");
    cluster.apply_all(&[
        rbac("Role")
            .with(json!({"rules": [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list", "watch"]}]})),
        rbac("RoleBinding").with(json!({"subjects": [{"kind": "User", "name": "team-a"}],
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": "reader"}})),
    ]);
    let team = format!("--kubeconfig {}", kubeconfig(cluster, "team-a-token"));
    crate::support::eventually("the role to apply", || {
        cluster.api.with_token("team-a-token").fetch("/api/v1/namespaces/shop/pods").status == 200
    });
    assert_eq!(answers(dir, &team), answers(dir, &format!("--kubeconfig {admin}")));
    for (beyond, is_advised) in [("findings -A", true), ("vpas -n billing", false)] {
        let ran = dir.run(&format!("{beyond} {team}"));
        assert_refused(&ran, &["forbidden", "the right to list it"]);
        assert_eq!(ran.err.contains("with -n"), is_advised, "{ran:?}");
    }
    let unknown = dir.run(&format!("why pod api-pod -n billing {team}"));
    assert!(unknown.code == 2 && unknown.err.contains("forbidden") && !unknown.out.contains("No VPA"), "{unknown:?}");
    assert!(dir.run(&format!("status {team}")).err.contains("With -n"));
    assert!(
        cluster.requests_by("team-a").iter().all(|it| ["get", "list", "watch"].contains(&it["verb"].as_str().unwrap()))
    );
}

#[test]
fn it_is_a_kubectl_plugin() {
    let (_cluster, dir, admin) = &shop_and_billing();
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_vpa-index"), dir.path("kubectl-vpa_index")).unwrap();
    let path = format!("{}:{}", dir.path(""), std::env::var("PATH").unwrap());
    let kubectl = |line: &str| {
        Ran::of(Command::new("kubectl").env_clear().env("PATH", &path).env("KUBECONFIG", admin).args(line.split(' ')))
    };
    let findings = kubectl("vpa-index findings");
    assert_eq!((findings.code, column(&findings, 1)), (1, vec!["vpa/dead", "vpa/web-too"]));
    assert_eq!(column(&kubectl("vpa-index -n billing vpas"), 0), ["api"]);
    let help = kubectl("vpa-index findings --help").out;
    assert!(
        help.contains("Usage: kubectl vpa-index findings") && help.contains("  kubectl vpa-index findings -A"),
        "{help}"
    );
}
