//! What values render to, and which are refused. Only the API server's verdicts need a cluster.

use serde_json::{Value, json};

use super::release::{Release, named, rendered, template};
use crate::support::each;
use crate::support::objects::Edit;

#[test]
fn wrong_values_are_refused() {
    let managed = json!({"certManager": {"enabled": true}});
    for (values, cause) in [
        (json!({"customOwners": [{"group": "", "resources": ["secrets"]}]}), "group"),
        (json!({"customOwners": [{"group": "*", "resources": ["*"]}]}), "resources"),
        (json!({"export": {"url": "http://clickhouse:8123/fleet"}}), "export.clusterName"),
        (json!({"export": {"url": "http://a:b@clickhouse:8123/fleet", "clusterName": "a"}}), "url"),
        (json!({"auth": {"mode": "token"}}), "auth.tokenSecret"),
        (json!({"webhook": {"enabled": true, "key": "short"}}), "key"),
        (json!({"webhook": {"enabled": true}, "tls": {"enabled": false}}), "tls.enabled"),
        (json!({"webhook": {"enabled": true}, "tls": managed}), "webhook.key"),
        (json!({"ingress": {"enabled": true, "hosts": ["vpa.example"]}}), "ingress.controllerNamespace"),
        (json!({"image": {"digest": "latest"}}), "digest"),
        (json!({"tls": managed.clone().with(json!({"secret": "mine"}))}), "not both"),
        (json!({"settings": {"retenton": {}}}), "retenton"),
        (json!({"settings": {"retention": {"pod": "7d"}}}), "pod"),
        (json!({"maxDisk": "10Gig"}), "maxDisk"),
        (json!({"maxDisk": "1PiB"}), "needs a larger volume"),
        (json!({"maxDisk": "20GiB"}), "needs a larger volume"),
        (json!({"maxDisk": "12Gi"}), "needs a larger volume"),
        (json!({"maxDisk": "0.5 TB", "persistence": {"size": "465Gi"}}), "needs a larger volume"),
        (json!({"persistence": {"size": "10G"}}), "needs a larger volume"),
        (json!({"settings": {"retention": {"maxDisk": "13GB"}}}), "needs a larger volume"),
    ] {
        let ran = template("refused", &values);
        assert!(ran.code != 0 && ran.err.contains(cause), "{values}: {ran:?}");
    }
    for values in [
        json!({"maxDisk": "12GB", "settings": {"OverlapPolicy": "any"}}),
        json!({"maxDisk": "20GiB", "persistence": {"resizedTo": "24Gi"}}),
    ] {
        assert_eq!(template("refused", &values).code, 0, "{values}");
    }
}

/// Every group of values that has keys of its own, but resources' names.
#[test]
fn a_misspelt_key_is_refused_at_any_depth() {
    fn misspelt(defaults: &Value) -> Vec<Value> {
        let groups = defaults.as_object().unwrap().iter().filter(|(name, it)| {
            it.as_object().is_some_and(|it| !it.is_empty()) && !["requests", "limits"].contains(&name.as_str())
        });
        let nested = groups.flat_map(|(name, group)| misspelt(group).into_iter().map(move |it| json!({name: it})));
        nested.chain([json!({"enable": true})]).collect()
    }
    let cases = misspelt(&serde_saphyr::from_str(include_str!("../../../deploy/chart/values.yaml")).unwrap());
    assert!(cases.len() > 15 && cases.contains(&json!({"webhook": {"enable": true}})));
    for values in cases {
        let ran = template("refused", &values);
        assert!(ran.code != 0 && ran.err.contains("enable"), "{values}: {ran:?}");
    }
}

#[test]
fn with_cert_manager_it_renders_the_same_twice() {
    let webhook = json!({"enabled": true, "key": "k".repeat(24)});
    let render = |manager: &Value| rendered("managed", &json!({"tls": {"certManager": manager}, "webhook": webhook}));
    assert_ne!(render(&json!({})), render(&json!({})));
    let issuer = json!({"name": "corporate", "kind": "ClusterIssuer"});
    for (manager, issuers) in [(json!({"enabled": true}), 2), (json!({"enabled": true, "issuerRef": issuer}), 0)] {
        let objects = render(&manager);
        assert_eq!(objects, render(&manager));
        assert_eq!(objects.iter().filter(|it| it["kind"] == "Issuer").count(), issuers);
        let certificate = &named(&objects, "Certificate", "vpa-index")["spec"];
        assert_eq!(
            (&certificate["secretName"], &certificate["dnsNames"][0]),
            (&json!("vpa-index-tls"), &json!("vpa-index.managed.svc"))
        );
        assert!(issuers == 2 || certificate["issuerRef"] == issuer);
        let hook = named(&objects, "ValidatingWebhookConfiguration", "vpa-index.managed");
        assert_eq!(hook["metadata"]["annotations"], json!({"cert-manager.io/inject-ca-from": "managed/vpa-index"}));
    }
}

#[test]
fn the_usual_values_reach_their_objects() {
    let cluster = &super::cluster();
    let (digest, relabelings) =
        (format!("sha256:{}", "0".repeat(64)), json!([{"targetLabel": "site", "replacement": "east"}]));
    let values = json!({"image": {"digest": digest}, "commonLabels": {"cost-center": "42"},
        "service": {"type": "LoadBalancer", "port": 8443, "annotations": {"a": "b"}, "ipFamilyPolicy": "PreferDualStack"},
        "ingress": {"enabled": true, "className": "nginx", "hosts": ["vpa.example"], "controllerNamespace": "ingress",
            "tls": [{"hosts": ["vpa.example"], "secretName": "public"}]},
        "extraVolumes": [{"name": "scratch", "emptyDir": {}}], "extraVolumeMounts": [{"name": "scratch", "mountPath": "/scratch"}],
        "serviceMonitor": {"enabled": true, "relabelings": relabelings, "metricRelabelings": relabelings},
        "webhook": {"enabled": true}, "alerts": {"enabled": true}, "backup": {"enabled": true}, "settings": {"overlapPolicy": "any"},
        "callers": [{"kind": "Group", "name": "developers"}]});
    let Release { objects, pod, .. } = Release::render(cluster, "usual", &values);
    for object in &objects {
        cluster.try_apply("test&dryRun=All&fieldValidation=Strict", "", object).ok();
        assert_eq!(object["metadata"]["labels"]["cost-center"], "42", "{object}");
        assert!(!object["spec"]["selector"].to_string().contains("cost-center"), "{object}");
    }
    let container = &pod["spec"]["containers"][0];
    assert_eq!(container["image"], format!("vpa-index@{digest}"));
    assert!(
        ["/scratch", "/tmp"]
            .iter()
            .all(|path| each(&container["volumeMounts"], "/mountPath").contains(&path.to_string()))
    );
    let service = named(&objects, "Service", "vpa-index");
    assert_eq!(service.clone().with(json!({"metadata": {"annotations": {"a": "b"}}, "spec": {"type": "LoadBalancer", "ipFamilyPolicy": "PreferDualStack"}})), *service);
    let called = &named(&objects, "ValidatingWebhookConfiguration", "vpa-index.usual")["webhooks"][0]["clientConfig"];
    assert_eq!([&service["spec"]["ports"][0]["port"], &called["service"]["port"]], [8443; 2]);
    let backend = &named(&objects, "Ingress", "vpa-index")["spec"]["rules"][0]["http"]["paths"][0]["backend"];
    assert_eq!(backend["service"], json!({"name": "vpa-index", "port": {"name": service["spec"]["ports"][0]["name"]}}));
    let admitted = named(&objects, "NetworkPolicy", "vpa-index")["spec"]["ingress"].to_string();
    assert!(admitted.contains("\"ingress\"") && admitted.contains("vpa-index-backup"), "{admitted}");
    let endpoint = &named(&objects, "ServiceMonitor", "vpa-index")["spec"]["endpoints"][0];
    assert_eq!([&endpoint["relabelings"], &endpoint["metricRelabelings"]], [&relabelings; 2]);
}

#[test]
fn the_pods_port_can_be_one_that_gkes_control_plane_reaches() {
    let values = json!({"containerPort": 10250, "webhook": {"enabled": true}, "backup": {"enabled": true}});
    let objects = rendered("private", &values);
    let pod = &named(&objects, "StatefulSet", "vpa-index")["spec"]["template"];
    assert_eq!(pod["spec"]["containers"][0]["ports"][0]["containerPort"], 10250);
    let rendered = Value::from(objects).to_string();
    assert!(rendered.contains("--listen=[::]:10250") && !rendered.contains("\"port\":8080"), "{rendered}");
}

#[test]
fn an_optional_group_of_values_may_be_left_empty() {
    let groups = ["service", "ingress", "backup", "settings", "commonLabels", "podLabels", "audit", "export"];
    let values =
        Value::from_iter(groups.map(|group| (group, Value::Null)).into_iter().chain([
            ("tls", json!({"certManager": null})),
            ("webhook", json!({"enabled": true, "annotations": null})),
        ]));
    let ran = template("empty", &values);
    assert!(ran.code == 0 && ran.out.contains("type: ClusterIP"), "{ran:?}");
}
