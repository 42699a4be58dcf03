//! The Helm chart on a real API server. With no kubelet, the test starts the container's command.

mod in_cluster;
mod kubelet;
mod release;
mod replicas;
mod upgrades;
mod values;

use serde_json::{Value, json};

use crate::access::shop;
use crate::support::chance::unique;
use crate::support::http::Http;
use crate::support::objects::{Edit, deployment, object, pod, vpa};
use crate::support::service::Ran;
use crate::support::{ClickHouse, ControlPlane, Service, command, crds, each, eventually, settles};
use release::{Release, helm, named};

const ACCOUNT_TOKEN: &str = "saving/var/run/secrets/kubernetes.io/serviceaccount/token";

/// A cluster with the CRDs that the chart has objects of, or rights to.
fn cluster() -> ControlPlane {
    let cluster = ControlPlane::start();
    let monitoring = ["ServiceMonitor", "PrometheusRule"].map(|kind| ("monitoring.coreos.com", kind, "v1"));
    let machines =
        ["Machine", "MachineSet", "MachineDeployment", "MachinePool"].map(|it| ("cluster.x-k8s.io", it, "v1beta1"));
    let kinds = monitoring
        .iter()
        .chain(&machines)
        .map(|(group, kind, version)| crds::custom(group, kind, &[version], &json!({})));
    cluster.install(&Vec::from_iter(kinds.chain([crds::katalyst_vpa(), crds::rollout(), crds::checkpoint()])));
    cluster.apply_all(&shop());
    cluster
}

#[test]
fn the_chart_installs_and_the_service_syncs_on_its_rights_alone() {
    let cluster = cluster();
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
    replicas::two_replicas_find_and_trust_each_other(&cluster);
    shipping_to_a_fleet(&cluster);
    the_backup_job_keeps_its_newest_backups(&cluster);
}

fn by_default(cluster: &ControlPlane) {
    let release = Release::render(cluster, "plain", &json!({}));
    let installed = helm(cluster, "install", "plain", &json!({}));
    assert!(installed.code == 0 && installed.out.contains("port-forward"), "{installed:?}");
    let (service, admin) = release.run("admin-token");
    assert_eq!(unwatched(&admin), [""; 0]);
    assert_eq!(admin.get("/v1/status")["unverified"], json!([]));
    assert_eq!(service.fetch("/v1/vpas").status, 401);

    // An upgrade keeps the certificate, which fits a port-forward.
    assert_eq!(helm(cluster, "upgrade", "plain", &json!({"maxDisk": "5GiB"})).code, 0);
    release.mount_secrets();
    std::fs::write(cluster.path("token"), "admin-token").unwrap();
    let flags = ["--token-file=token", "--ca-file=plain/secrets/tls/ca.crt"];
    let ran = Ran::of(command().current_dir(&cluster.folder).args(["status", "--server", &service.url]).args(flags));
    assert_eq!(ran.code, 0, "{ran:?}");
}

fn in_one_namespace(cluster: &ControlPlane) {
    let values = json!({"namespaces": ["shop"], "auth": {"mode": "token", "tokenSecret": "tokens"}, "tls": {"enabled": false},
        "vpaNamespace": "kube-system", "vpaFlags": {"eviction-tolerance": 0.25}, "customOwners": [{"group": "argoproj.io", "resources": ["rollouts"]}]});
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
            .all(|kind| ["CustomResourceDefinition", "MutatingWebhookConfiguration", "Node"].contains(&&**kind)
                || kind.starts_with("Machine"))
    );
    assert_eq!(caller.get("/v1/namespaces/shop/pods/canary-pod/vpa")["vpa"]["name"], "canary");
    let settings = caller.get("/v1/status")["installation"]["components"][1]["settings"].take();
    assert_eq!(settings[1], json!({"name": "eviction-tolerance", "value": "0.25", "basis": "given"}));
}

/// Values that turn on everything that the first release's chart had.
fn everything_released() -> Value {
    json!({"replicas": 2, "namespaces": ["shop", "default"], "rbac": {"clusterReads": true},
        "customOwners": [{"group": "argoproj.io", "resources": ["rollouts"]}],
        "clusterApi": {"templates": [{"group": "infrastructure.cluster.x-k8s.io", "resources": ["dockermachinetemplates"]}]},
        "settings": {"overlapPolicy": "any"}, "extraArgs": ["--vpa-metrics"], "extraEnv": [{"name": "RUST_LOG", "value": "info"}],
        "podLabels": {"team": "platform"}, "podAnnotations": {"note": "a"}, "nodeSelector": {"pool": "system"},
        "tolerations": [{"operator": "Exists"}], "image": {"pullSecrets": [{"name": "pull"}]},
        "persistence": {"storageClass": "fast"}, "networkPolicy": {"apiServerCidrs": ["127.0.0.1/32"]},
        "webhook": {"enabled": true}, "serviceMonitor": {"enabled": true, "labels": {"release": "prometheus"}},
        "alerts": {"enabled": true, "labels": {"release": "prometheus"}}})
}

fn with_everything_on(cluster: &ControlPlane) {
    let values = everything_released();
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
        cluster.apply(&vpa(&format!("duplicate-{}", unique()), &deployment("shop", "web"), "Recreate"));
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

fn the_backup_job_keeps_its_newest_backups(cluster: &ControlPlane) {
    let values =
        json!({"backup": {"enabled": true, "keep": 2}, "namespaces": ["shop"], "settings": {"overlapPolicy": "any"}});
    let release = Release::render(cluster, "saving", &values);
    cluster.apply_all(&release.objects);
    let (service, _) = release.run("admin-token");
    let template = &named(&release.objects, "CronJob", "vpa-index-backup")["spec"]["jobTemplate"]["spec"]["template"];
    cluster.try_apply("test&dryRun=All", "", &object("v1", "Pod", "saving", "backup").with(template.clone())).ok();
    let (token, folder) = (release.token_of(template), cluster.path("saving/backups"));
    assert_eq!(service.with_token(&token).fetch("/v1/vpas?namespace=shop").status, 403);
    let earlier = ["notes.txt", "vpa-index-20200101T000000Z.backup", "vpa-index-20210101T000000Z.backup"];
    for (path, text) in
        earlier.map(|name| (folder.join(name), "")).into_iter().chain([(cluster.path(ACCOUNT_TOKEN), &*token)])
    {
        std::fs::create_dir_all(path.parent().unwrap()).and_then(|()| std::fs::write(path, text)).unwrap();
    }
    let args = release
        .arguments(template)
        .into_iter()
        .map(|arg| arg.replace("https://vpa-index.saving.svc:443", &service.url));
    let ran = Ran::of(command().args(args));
    let kept = Vec::from_iter(itertools::sorted(std::fs::read_dir(&folder).unwrap().map(|it| it.unwrap().file_name())));
    assert!(ran.code == 0 && kept.len() == 3 && kept[..2] == [earlier[0], earlier[2]], "{kept:?}: {ran:?}");
    let restored = Ran::of(command().current_dir(&folder).arg("restore").arg(&kept[2]).arg("--data-dir=../restored"));
    assert_eq!(restored.code, 0, "{restored:?}");
}

/// The kinds that are not being watched.
fn unwatched(service: &Http) -> Vec<String> {
    let sources = service.get("/v1/status")["sources"].take();
    let states = each(&sources, "/kind").into_iter().zip(each(&sources, "/state"));
    states.filter(|(_, state)| state != "Watching").map(|(kind, _)| kind).collect()
}
