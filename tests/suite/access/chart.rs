//! The Helm chart on a real API server. With no kubelet, the test starts the container's command.

use std::process::Command;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use super::shop;
use crate::support::http::Http;
use crate::support::objects::{Edit, deployment, object, pod, vpa};
use crate::support::service::Ran;
use crate::support::{ClickHouse, ControlPlane, Service, command, crds, each, eventually, settles};

const CHART: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/deploy/chart");

#[test]
fn the_chart_installs_and_the_service_syncs_on_its_rights_alone() {
    let cluster = ControlPlane::start();
    let monitoring = ["ServiceMonitor", "PrometheusRule"].map(|kind| ("monitoring.coreos.com", kind, "v1"));
    let machines =
        ["Machine", "MachineSet", "MachineDeployment", "MachinePool"].map(|it| ("cluster.x-k8s.io", it, "v1beta1"));
    let kinds = monitoring
        .iter()
        .chain(&machines)
        .map(|(group, kind, version)| crds::custom(group, kind, &[version], &json!({})));
    cluster.install(&Vec::from_iter(kinds.chain([crds::katalyst_vpa(), crds::rollout()])));
    cluster.apply_all(&shop());

    by_default(&cluster);
    let rollout = object("argoproj.io/v1alpha1", "Rollout", "shop", "canary")
        .with(json!({"spec": {"replicas": 1}, "status": {"selector": "app=canary"}}));
    cluster.apply_all(&[
        pod("shop", "canary-pod", "canary").owned_by(&rollout),
        vpa("canary", &rollout, "Recreate"),
        rollout,
    ]);
    in_one_namespace(&cluster);
    with_everything_on(&cluster);
    with_a_webhook_that_only_records(&cluster);
    shipping_to_a_fleet(&cluster);
    unsafe_values_are_refused(&cluster);
}

fn by_default(cluster: &ControlPlane) {
    let release = Release::render(cluster, "plain", &json!({}));
    let installed = helm(cluster, "install", "plain", &json!({}));
    assert!(installed.code == 0 && installed.out.contains("port-forward"), "{installed:?}");
    let (service, admin) = release.run("admin-token");
    assert_eq!(unwatched(&admin), [""; 0]);
    assert_eq!(admin.get("/v1/status")["unverified"], json!([]));
    assert_eq!(service.fetch("/v1/vpas").status, 401);

    // An upgrade keeps the certificate, which fits a port-forward as the notes describe it.
    assert_eq!(helm(cluster, "upgrade", "plain", &json!({"maxDisk": "5GiB"})).code, 0);
    release.mount_secrets();
    std::fs::write(cluster.path("token"), "admin-token").unwrap();
    let flags = ["--token-file=token", "--ca-file=plain/secrets/tls/ca.crt"];
    let ran = Ran::of(command().current_dir(&cluster.folder).args(["status", "--server", &service.url]).args(flags));
    assert_eq!(ran.code, 0, "{ran:?}");
}

fn in_one_namespace(cluster: &ControlPlane) {
    let values = json!({"namespaces": ["shop"], "auth": {"mode": "token", "tokenSecret": "tokens"}, "tls": {"enabled": false},
        "customOwners": [{"group": "argoproj.io", "resources": ["rollouts"]}]});
    let release = Release::render(cluster, "narrow", &values);
    assert!(
        release.objects.iter().all(|it| it["metadata"]["namespace"].is_string()),
        "it needs no cluster administrator"
    );
    cluster.apply(&object("v1", "Secret", "narrow", "tokens").with(json!({"stringData": {"tokens": "ours"}})));
    cluster.apply_all(&release.objects);
    let (_service, caller) = release.run("ours");
    assert!(
        unwatched(&caller)
            .iter()
            .all(|kind| ["CustomResourceDefinition", "Node"].contains(&&**kind) || kind.starts_with("Machine"))
    );
    assert_eq!(caller.get("/v1/namespaces/shop/pods/canary-pod/vpa")["vpa"]["name"], "canary");
}

fn with_everything_on(cluster: &ControlPlane) {
    let values = json!({"replicas": 2, "namespaces": ["shop", "default"], "rbac": {"clusterReads": true},
        "customOwners": [{"group": "argoproj.io", "resources": ["rollouts"]}],
        "clusterApi": {"templates": [{"group": "infrastructure.cluster.x-k8s.io", "resources": ["dockermachinetemplates"]}]},
        "settings": {"overlapPolicy": "any"}, "extraArgs": ["--vpa-metrics"], "extraEnv": [{"name": "RUST_LOG", "value": "info"}],
        "podLabels": {"team": "platform"}, "podAnnotations": {"note": "a"}, "nodeSelector": {"pool": "system"},
        "tolerations": [{"operator": "Exists"}], "image": {"pullSecrets": [{"name": "pull"}]},
        "persistence": {"storageClass": "fast"}, "networkPolicy": {"apiServerCidrs": ["127.0.0.1/32"]},
        "webhook": {"enabled": true}, "serviceMonitor": {"enabled": true, "labels": {"release": "prometheus"}},
        "alerts": {"enabled": true, "labels": {"release": "prometheus"}}});
    let mut release = Release::render(cluster, "full", &values);
    // No Service has endpoints here, so the webhook is tried as it is and then pointed at loopback.
    let place = release.objects.iter().position(|it| it["kind"] == "ValidatingWebhookConfiguration").unwrap();
    let webhook = release.objects.remove(place);
    for object in release.objects.iter().chain([&webhook]) {
        cluster.try_apply("test&dryRun=All&fieldValidation=Strict", "", object).ok();
    }
    cluster.apply_all(&release.objects);
    let (service, admin) = release.run("admin-token");
    assert_eq!((unwatched(&admin), &admin.get("/v1/status")["config"]), (vec![], &json!({"error": null})));

    let path = point_at(cluster, webhook, &service);
    // Only the policy from the chart's ConfigMap denies one that is off.
    let rival = vpa("rival", &deployment("shop", "web"), "Off");
    settles("a denial", 403, || cluster.try_apply("test&dryRun=All", "", &rival).status);
    assert!(!service.process.log().contains(&path));
    drop(service);
    cluster.apply(&rival);

    let again = helm(cluster, "template --dry-run=server --take-ownership", "full", &values);
    assert!(again.out.contains(&path), "an upgrade keeps the key: {again:?}");
}

/// Returns the webhook's path.
fn point_at(cluster: &ControlPlane, mut webhook: Value, service: &Service) -> String {
    let client = &mut webhook["webhooks"][0]["clientConfig"];
    let path = client["service"].take()["path"].as_str().unwrap().to_owned();
    client["url"] = format!("{}{path}", service.url).into();
    cluster.apply(&webhook);
    path
}

fn with_a_webhook_that_only_records(cluster: &ControlPlane) {
    let mut release = Release::render(cluster, "recording", &json!({"webhook": {"enabled": true, "deny": false}}));
    let webhook = release.objects.extract_if(.., |it| it["kind"] == "ValidatingWebhookConfiguration").next().unwrap();
    cluster.apply_all(&release.objects);
    let (service, admin) = release.run("admin-token");
    point_at(cluster, webhook, &service);
    eventually("a duplicate's author", || {
        cluster.apply(&vpa(&format!("duplicate-{}", fastrand::u32(..)), &deployment("shop", "web"), "Recreate"));
        admin.items("/v1/events?user=admin") != json!([])
    });

    let unnamed = helm(cluster, "template", "recording", &json!({"audit": {"enabled": true}, "identities": false})).out;
    assert!(["--webhook-key-file", "--no-identities"].iter().all(|flag| unnamed.contains(flag)), "{unnamed}");
    assert!(!unnamed.contains("ValidatingWebhookConfiguration"));
}

fn shipping_to_a_fleet(cluster: &ControlPlane) {
    let database = ClickHouse::guarded("shipper:secret");
    let (peers, ca) =
        (json!([{"ipBlock": {"cidr": "127.0.0.1/32"}}]), std::fs::read_to_string(database.ca_file()).unwrap());
    let export = json!({"url": database.url(), "clusterName": "prod:eu", "classes": ["changes", "pods"],
        "credentialsSecret": "clickhouse", "caSecret": "clickhouse", "to": peers});
    let release = Release::render(cluster, "shipping", &json!({"export": export}));
    let secret = json!({"stringData": {"credentials": "shipper:secret", "ca.crt": ca}});
    cluster.apply(&object("v1", "Secret", "shipping", "clickhouse").with(secret));
    cluster.apply_all(&release.objects);
    let _service = release.run("admin-token");
    settles("its VPA", "prod:eu\n".to_owned(), || database.sql("SELECT cluster FROM vpas WHERE name = 'web'"));

    let egress = |objects: &[Value]| {
        objects.iter().find(|it| it["kind"] == "NetworkPolicy").unwrap()["spec"]["egress"][1].clone()
    };
    assert_eq!(egress(&release.objects), json!({"ports": [{"port": database.port}], "to": peers}));
    for (more, port) in [(json!({}), 443), (json!({"targetPort": 8443}), 8443)] {
        let export = json!({"url": "https://clickhouse.example/fleet", "clusterName": "a"}).with(more);
        assert_eq!(
            egress(&Release::render(cluster, "shipping", &json!({"export": export})).objects),
            json!({"ports": [{"port": port}]})
        );
    }
}

fn unsafe_values_are_refused(cluster: &ControlPlane) {
    for (values, cause) in [
        (json!({"customOwners": [{"group": "", "resources": ["secrets"]}]}), "group"),
        (json!({"customOwners": [{"group": "*", "resources": ["*"]}]}), "resources"),
        (json!({"export": {"url": "http://clickhouse:8123/fleet"}}), "export.clusterName"),
        (json!({"export": {"url": "http://a:b@clickhouse:8123/fleet", "clusterName": "a"}}), "url"),
        (json!({"auth": {"mode": "token"}}), "auth.tokenSecret"),
        (json!({"webhook": {"enabled": true, "key": "short"}}), "key"),
        (json!({"webhook": {"enabled": true}, "tls": {"enabled": false}}), "tls.enabled"),
    ] {
        let ran = helm(cluster, "template", "refused", &values);
        assert!(ran.code != 0 && ran.err.contains(cause), "{values}: {ran:?}");
    }
}

/// The kinds that are not being watched.
fn unwatched(service: &Http) -> Vec<String> {
    let sources = service.get("/v1/status")["sources"].take();
    let states = each(&sources, "/kind").into_iter().zip(each(&sources, "/state"));
    states.filter(|(_, state)| state != "Watching").map(|(kind, _)| kind).collect()
}

fn helm(cluster: &ControlPlane, action: &str, namespace: &str, values: &Value) -> Ran {
    std::fs::write(cluster.path("values.json"), values.to_string()).unwrap();
    let mut helm = Command::new("helm");
    helm.current_dir(&cluster.folder).env("HOME", cluster.folder.path()).env("KUBECONFIG", cluster.kubeconfig("admin"));
    Ran::of(helm.args(action.split(' ')).args(["vpa-index", CHART, "--values=values.json", "--namespace", namespace]))
}

struct Release<'a> {
    cluster: &'a ControlPlane,
    namespace: &'static str,
    objects: Vec<Value>,
    pod: Value,
}

impl<'a> Release<'a> {
    /// Also makes its namespace, which enforces the restricted profile.
    fn render(cluster: &'a ControlPlane, namespace: &'static str, values: &Value) -> Self {
        cluster.apply(&json!({"apiVersion": "v1", "kind": "Namespace",
            "metadata": {"name": namespace, "labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}));
        let ran = helm(cluster, "template", namespace, values);
        assert_eq!(ran.code, 0, "{ran:?}");
        let objects: Vec<Value> = serde_saphyr::from_multiple(&ran.out).unwrap();
        for rule in objects.iter().flat_map(|it| it["rules"].as_array().into_iter().flatten()) {
            let (resources, verbs) = (each(&rule["resources"], ""), each(&rule["verbs"], ""));
            assert!(!rule.to_string().contains('*') && !resources.contains(&"secrets".into()), "{rule}");
            let is_review = ["tokenreviews", "subjectaccessreviews"].iter().any(|it| resources == [*it]);
            assert!(is_review || verbs.iter().all(|verb| ["get", "list", "watch"].contains(&&**verb)), "{rule}");
        }
        let template = &objects.iter().find(|it| it["kind"] == "StatefulSet").unwrap()["spec"]["template"];
        let pod = object("v1", "Pod", namespace, "vpa-index-0").with(template.clone());
        Self { cluster, namespace, objects, pod }
    }

    fn assert_restricted(&self) {
        let mut pod = self.pod.clone();
        let claim = json!({"name": "data", "persistentVolumeClaim": {"claimName": "data-vpa-index-0"}});
        pod["spec"]["volumes"] =
            pod["spec"]["volumes"].as_array().into_iter().flatten().cloned().chain([claim]).collect();
        self.cluster.try_apply("test&dryRun=All", "", &pod).ok();
        let lax = self.cluster.try_apply("test&dryRun=All", "", &pod.with(json!({"spec": {"securityContext": null}})));
        assert!(lax.text().contains("violates PodSecurity"), "the profile is enforced: {}", lax.text());
    }

    /// Below a folder that stands for the container's root.
    fn mount_secrets(&self) {
        let (spec, namespace) = (&self.pod["spec"], self.namespace);
        for volume in spec["volumes"].as_array().into_iter().flatten() {
            let mut mounts = spec["containers"][0]["volumeMounts"].as_array().unwrap().iter();
            let mount = mounts.find(|it| it["name"] == volume["name"]).unwrap()["mountPath"].as_str().unwrap();
            let (folder, name) = (self.cluster.path(&format!("{namespace}{mount}")), &volume["secret"]["secretName"]);
            let secret =
                self.cluster.api.get(&format!("/api/v1/namespaces/{namespace}/secrets/{}", name.as_str().unwrap()));
            std::fs::create_dir_all(&folder).unwrap();
            for (key, value) in secret["data"].as_object().unwrap() {
                let (file, bytes) = (folder.join(key), STANDARD.decode(value.as_str().unwrap()).unwrap());
                assert!(std::fs::read(&file).map_or(true, |before| before == bytes), "{key} has changed");
                std::fs::write(file, bytes).unwrap();
            }
        }
    }

    /// Runs the container's arguments as its ServiceAccount. Returns once it is synced, with a caller.
    fn run(&self, callers_token: &str) -> (Service, Http) {
        self.assert_restricted();
        self.mount_secrets();
        let (cluster, namespace, container) = (self.cluster, self.namespace, &self.pod["spec"]["containers"][0]);
        let account = self.pod["spec"]["serviceAccountName"].as_str().unwrap();
        let token = cluster.kubectl(&["create", "token", account, "--namespace", namespace]).out;
        let as_account = cluster.api.with_token(token.trim());
        eventually("its rights", || as_account.fetch("/api/v1/namespaces/shop/pods").status == 200);

        let root = cluster.path(namespace);
        let args = each(&container["args"], "")
            .into_iter()
            .map(|arg| arg.replace("=0.0.0.0:8080", "=127.0.0.1:0").replace("=/", &format!("={}/", root.display())));
        let args = Vec::from_iter(args);
        assert!(args.contains(&"--listen=127.0.0.1:0".into()), "{args:?}");
        let mut serve = command();
        serve.args(args).envs(each(&container["env"], "/name").into_iter().zip(each(&container["env"], "/value")));
        let service =
            Service::launch(serve.env("KUBECONFIG", cluster.kubeconfig_with(token.trim(), cluster.port, namespace)));

        for probe in ["startupProbe", "livenessProbe", "readinessProbe"].map(|probe| &container[probe]["httpGet"]) {
            assert!(service.url.starts_with(&format!("{}:", probe["scheme"].as_str().unwrap().to_lowercase())));
            // The kubelet names the pod's address, and sends no token.
            settles("a probe", 200, || {
                service.send("GET", probe["path"].as_str().unwrap(), &[("host", "pod:8080")], &[]).status
            });
        }
        let caller = service.with_token(callers_token);
        eventually("a sync", || caller.fetch("/v1/status").json()["synced"] == true);
        assert_eq!(caller.get("/v1/namespaces/shop/pods/web-pod/vpa")["vpa"]["name"], "web");
        (service, caller)
    }
}
