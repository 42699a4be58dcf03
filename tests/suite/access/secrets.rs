//! Environments, commands and last-applied annotations are kept nowhere.

use serde_json::{Value, json};

use super::tenants::with_every_kind;
use super::{assert_lacks, questions};
use crate::plans::component;
use crate::support::objects::{Edit, app, katalyst_vpa, object, vpa};
use crate::support::{Service, command, eventually};

const MARKER: &str = "hunter2-marker";

/// Each kind that has a pod spec or is kept whole, all named for `name`.
fn marked(name: &str, edition: u8) -> Vec<Value> {
    let secret = format!("{MARKER}-{edition}");
    let spec = json!({"containers": [{"name": "main", "image": "app:1", "command": [MARKER], "args": [MARKER],
        "env": [{"name": "PASSWORD", "value": MARKER}]}]});
    let template = json!({"spec": {"template": {"spec": spec, "metadata": {"annotations": {"password": secret}}}}});
    let [deployment, set, pod] = app("secret", name);
    let rollout = object("argoproj.io/v1alpha1", "Rollout", "secret", name).with(json!({"spec": {"replicas": 1}}));
    let objects = [
        vpa(name, &deployment, "Recreate"),
        katalyst_vpa(name, &deployment),
        vpa(&format!("{name}-rollout"), &rollout, "Recreate"),
        pod.with(json!({"spec": spec})),
        deployment.with(template.clone()),
        set.with(template.clone()),
        rollout.with(template),
        component("secret", "updater", &["--min-replicas=1", &format!("--password={MARKER}"), "--token", MARKER])
            .with(json!({"metadata": {"name": format!("{name}-vpa-updater")}})),
    ];
    let metadata = json!({"metadata": {"labels": {"edition": format!("edition-{edition}")},
        "annotations": {"kubectl.kubernetes.io/last-applied-configuration": json!({"password": secret}).to_string()}}});
    objects.map(|object| object.with(metadata.clone())).into()
}

#[test]
fn a_marker_is_in_no_answer_log_or_backup() {
    let cluster = with_every_kind();
    cluster.apply_all(&marked("listed", 1));
    let mut serve = command();
    serve.env("RUST_LOG", "trace,sled=off").args(["serve", "--vpa-metrics", "--vpa-metrics-annotations=*"]);
    let service = Service::launch(serve.args(["--kubeconfig", &cluster.kubeconfig("admin")]));
    service.wait_until_synced();
    for edition in [1, 2] {
        cluster.apply_all(&marked("watched", edition));
    }
    eventually("each edit", || {
        let events = service.items("/v1/events?namespace=secret");
        events.as_array().unwrap().iter().filter(|it| it["changes"].to_string().contains("edition-2")).count() == 8
    });
    assert!(cluster.api.fetch("/api/v1/namespaces/secret/pods/watched-pod").text().contains(MARKER));

    let now = service.get("/v1/status")["asOf"].take();
    for name in ["listed", "watched"] {
        for question in questions::all(&service, "secret", "secret", name, &now) {
            assert_lacks(&question.path, &question.put_to(&service).text(), MARKER);
        }
    }
    for manifest in marked("proposed", 3) {
        for route in ["/v1/check", "/v1/match", "/v1/overlaps/check"] {
            assert_lacks(route, &service.post(route, &manifest).text(), MARKER);
        }
    }
    let broken = format!("kind: Pod\nenv: [{{value: {MARKER}\n");
    assert_lacks("a refusal", &service.send("POST", "/v1/check", &[], broken.as_bytes()).text(), MARKER);

    let backup = zstd::decode_all(&service.fetch("/v1/backup").bytes[..]).unwrap();
    let backup = String::from_utf8_lossy(&backup);
    assert!(backup.contains("edition-2"), "what is kept can be read in a decoded backup");
    assert_lacks("the backup", &backup, MARKER);
    assert_lacks("the log", &service.process.log(), MARKER);
}
