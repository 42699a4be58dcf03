//! What a caller sees under `--auth kubernetes`, by namespace and by kind.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::questions::{self, Needs, Question};
use super::tenants::grant;
use super::wire::Wire;
use super::{assert_lacks, assert_problem};
use crate::support::http::Http;
use crate::support::objects::{deployment, katalyst_vpa, vpa};
use crate::support::{ControlPlane, Service, cli, each, eventually};

/// An answer without what depends on the moment, or is a hash of the question.
fn gist(caller: &Http, question: &Question) -> String {
    let reply = question.put_to(caller);
    let Ok(Value::Object(mut answer)) = serde_json::from_slice(&reply.bytes) else {
        return format!("{} {}", reply.status, reply.text());
    };
    answer.remove("asOf");
    for finding in answer.get_mut("added").and_then(Value::as_array_mut).into_iter().flatten() {
        finding["id"].take();
    }
    // A look back's averages are over a period that ends as it is asked for.
    let items = answer.get_mut("items").and_then(Value::as_array_mut).into_iter().flatten();
    for past in items.filter_map(|plan| plan.get_mut("past")?.as_object_mut()) {
        past.retain(|field, _| field != "cpu" && field != "memory");
    }
    format!("{} {}", reply.status, Value::Object(answer))
}

pub fn a_team_learns_nothing_of_another(service: &Service) {
    let [admin, team] = ["admin-token", "team-a-token"].map(|token| service.with_token(token));
    let now = admin.get("/v1/status")["asOf"].take();
    let ask = |namespace, home, name| questions::all(&admin, namespace, home, name, &now);

    for question in ask("shop", "shop", "web") {
        let reply = question.put_to(&team);
        let expected = match question.needs {
            Needs::Nothing | Needs::Entry | Needs::Namespace => 200,
            Needs::WebhookKey => 401,
            Needs::Cluster | Needs::OwnRight => 403,
        };
        assert_eq!(reply.status, expected, "{question:?}: {}", reply.text());
        for word in ["bank", "vault"] {
            assert_lacks(&question.path, &reply.text(), word);
        }
    }
    // Even a status code could tell. So what exists must be answered just as what does not.
    let disguise = |text: String| text.replace("bank", "void").replace("vault", "ghost");
    for (scope, decoy_scope) in [("shop", "shop"), ("bank", "void")] {
        for (real, decoy) in ask(scope, "bank", "vault").iter().zip(ask(decoy_scope, "void", "ghost")) {
            let answer = gist(&team, real);
            assert_eq!(disguise(answer.clone()), gist(&team, &decoy), "{real:?}");
            if scope == "bank" && real.needs == Needs::Namespace {
                assert!(answer.starts_with("403"), "{real:?}: {answer}");
                assert_ne!(disguise(gist(&admin, real)), gist(&admin, &decoy), "{real:?} has nothing to hide");
            }
        }
    }
    let placement = "/v1/namespaces/shop/pods/web-pod/machine";
    assert_eq!(admin.get(placement)["machine"]["name"], "vault");
    assert_eq!(team.get(placement)["reason"], "Unknown");

    let token = admin.get("/v1/vpas?namespace=bank&limit=1")["continue"].take();
    let page = team.get(&format!("/v1/vpas?namespace=shop&continue={}", token.as_str().unwrap()));
    assert_lacks("the page after another's token", &page.to_string(), "vault");
    for query in [
        "namespace",
        "namespace=",
        "namespace=*",
        "namespace=shop,bank",
        "namespace=shop%00",
        "namespace=shop%2F..%2Fbank",
    ] {
        assert_eq!(team.fetch(&format!("/v1/vpas?{query}")).status, 403, "{query}");
    }
    assert_problem(&team.fetch("/v1/vpas?namespace=shop&namespace=bank"), 400, "namespace");
}

fn kinds_in_events(caller: &Http, query: &str) -> Vec<String> {
    Vec::from_iter(BTreeSet::from_iter(each(&caller.items(&format!("/v1/events?{query}")), "/kind")))
}

/// `team-b` may list only upstream's VPAs and pods.
pub fn kinds_that_a_caller_cannot_list_are_left_out(service: &Service) {
    let [admin, team] = ["admin-token", "team-b-token"].map(|token| service.with_token(token));
    assert_eq!(kinds_in_events(&team, "namespace=bank"), ["Pod", "VerticalPodAutoscaler"]);
    assert_eq!(each(&team.items("/v1/vpas?namespace=bank"), "/name"), ["vault", "vault-twin"]);
    for route in ["", "/pods", "/history", "/recommendations"] {
        let path = format!("/v1/namespaces/bank/vpas/vault{route}?kind=KatalystVerticalPodAutoscaler");
        assert_problem(&team.fetch(&path), 403, "Katalyst");
    }
    assert_problem(&team.fetch("/v1/checkpoints?namespace=bank"), 403, "VerticalPodAutoscalerCheckpoint");
    let learning =
        |caller: &Http| caller.get("/v1/namespaces/bank/vpas/vault")["containers"][0]["learning"].is_object();
    assert_eq!([learning(&admin), learning(&team)], [true, false]);
    for list in ["machines?", "node-groups?all=true&"] {
        let page = team.get(&format!("/v1/{list}namespace=bank"));
        assert!(page["items"] == json!([]) && page["unknown"][0].as_str().unwrap().contains("forbidden"), "{page}");
    }

    let why = team.get("/v1/namespaces/bank/pods/vault-pod/vpa");
    assert_eq!(
        [&why["reason"], &why["ownerChain"], &why["katalystVpa"]],
        [&json!("Unknown"), &json!([]), &Value::Null]
    );
    let requests = |caller: &Http| {
        let series = caller.get("/v1/namespaces/bank/vpas/vault/recommendations")["containers"][0].take();
        series["requests"]["cpu"].clone()
    };
    assert_eq!([requests(&admin), requests(&team)], [json!("100m"), Value::Null]);
    let conflicts = |caller: &Http| {
        let rival = katalyst_vpa("rival", &deployment("bank", "vault"));
        each(&caller.post("/v1/overlaps/check", &rival).ok()["conflicts"], "/kind")
    };
    let katalyst = "KatalystVerticalPodAutoscaler".to_owned();
    assert!(conflicts(&admin).contains(&katalyst) && !conflicts(&team).contains(&katalyst));
    assert_problem(&team.fetch("/v1/vpas?namespace=shop"), 403, "you may not list VPAs in shop");

    let token = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&token, "team-b-token").unwrap();
    let advises_a_namespace = |command: &[&str]| {
        let ran = cli(&[command, &["--server", &service.url, "--token-file", token.path().to_str().unwrap()]].concat());
        assert!(ran.code == 2 && ran.err.contains("you may not list VPAs in all namespaces"), "{ran:?}");
        ran.err.contains("with -n")
    };
    assert_eq!([&["vpas", "-A"][..], &["status"], &["backup", "-"]].map(advises_a_namespace), [true, false, false]);
}

pub fn rights_to_vpas_everywhere_show_only_vpas(service: &Service) {
    let [admin, reader] = ["admin-token", "reader-token"].map(|token| service.with_token(token));
    assert_eq!(each(&reader.items("/v1/vpas"), "/name"), ["vault", "vault-twin", "web", "web-twin"]);
    assert_eq!(kinds_in_events(&reader, ""), ["Source", "VerticalPodAutoscaler"]);
    assert_problem(&reader.fetch("/v1/namespaces/bank/pods/vault-pod/vpa"), 403, "pods");
    assert_problem(&reader.fetch("/v1/backup"), 403, "Deployment.apps");

    let now = admin.get("/v1/status")["asOf"].take();
    // A pod's manifest, and so the answer to it, names its owner.
    for question in
        questions::all(&admin, "bank", "bank", "vault", &now).iter().filter(|it| !it.path.contains("/match"))
    {
        let answer = question.put_to(&reader).text();
        for word in ["vault-pod", "vault-rs", "vault-fixed", "node-of-vault", "128Mi", "vault-main", "1970-01-01"] {
            assert_lacks(&question.path, &answer, word);
        }
    }
}

pub fn a_stream_carries_only_the_callers_events(cluster: &ControlPlane, service: &Service) {
    let mut stream =
        Wire::asking(&service.with_token("team-a-token"), "GET /v1/events?follow=true&namespace=shop", &[]);
    assert_eq!(stream.status(), 200);
    for namespace in ["bank", "shop"] {
        cluster.apply(&vpa(&format!("late-in-{namespace}"), &deployment(namespace, "other"), "Off"));
    }
    assert_lacks("the stream", &stream.read_until("late-in-shop"), "bank");
    let admin = service.with_token("admin-token");
    eventually("the bank's event", || admin.fetch("/v1/events?namespace=bank").text().contains("late-in-bank"));
}

pub fn a_new_tenant_sees_nothing_of_an_earlier_namespace(cluster: &ControlPlane, service: &Service) {
    let [admin, team] = ["admin-token", "team-a-token"].map(|token| service.with_token(token));
    let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "lease"}});
    let new_second = || {
        let second = jiff::Timestamp::now().as_second();
        eventually("the next second", || jiff::Timestamp::now().as_second() > second);
    };
    let former = ["desk", "former-twin"].map(|name| vpa(name, &deployment("lease", "former"), "Recreate"));
    cluster.apply_all(&former);
    let history = |caller: &Http| caller.fetch("/v1/events?namespace=lease").text();
    eventually("their findings", || history(&admin).contains("Overlap"));
    let then = admin.get("/v1/status")["asOf"].take();
    former.iter().for_each(|vpa| cluster.delete(vpa));
    eventually("their findings to close", || {
        let types = each(&admin.items("/v1/events?namespace=lease&kind=Finding"), "/type");
        2 * types.iter().filter(|it| *it == "Deleted").count() == types.len()
    });
    cluster.delete(&namespace);
    let headers = [("content-type", "application/json")];
    cluster.api.send("PUT", "/api/v1/namespaces/lease/finalize", &headers, namespace.to_string().as_bytes()).ok();
    eventually("the namespace to go", || cluster.api.fetch("/api/v1/namespaces/lease").status == 404);
    new_second();
    cluster.apply(&namespace);
    grant(cluster, "team-a", Some("lease"), &["*"]);
    new_second();
    cluster.apply(&vpa("desk", &deployment("lease", "desk"), "Off"));
    eventually("the tenant's own event", || history(&team).contains("Added"));

    let now = admin.get("/v1/status")["asOf"].take();
    for question in [then, now].iter().flat_map(|moment| questions::all(&admin, "lease", "lease", "desk", moment)) {
        assert_lacks(&question.path, &question.put_to(&team).text(), "former");
    }
    assert_problem(&team.fetch("/v1/vpas?namespace=lease&at=1"), 410, "an earlier namespace of that name");
    assert!(history(&admin).contains("former-twin"));
}
