//! A VPA's history, as a real API server reports it.

use serde_json::{Value, json};

use super::simulation::text;
use super::{backups, following};
use crate::support::objects::{Edit, deployment, recommendation, vpa};
use crate::support::{ControlPlane, Service, each, eventually};

#[test]
fn history_tells_what_a_real_api_server_reported() {
    let (mut cluster, data) = (ControlPlane::start(), tempfile::tempdir().unwrap());
    let flags = ["--data-dir", text(data.path())];
    cluster.apply(&vpa("web", &deployment("earlier", "web"), "Off"));
    let service = Service::on(&cluster, &flags);
    what_was_there_before_has_no_creator(&service);
    edits_show_their_fields_and_manager(&cluster, &service);
    conditions_are_changes_and_recommendations_are_not(&cluster, &service);
    history_outlives_deletion_and_recreation(&cluster, &service);
    a_workload_names_the_manager_of_each_part(&cluster, &service);
    following::a_follower_resumes_with_nothing_lost_or_repeated(&cluster, &service);
    backups::a_backup_taken_while_serving_is_a_prefix_that_catches_up(&cluster, &service);
    following::a_stalled_follower_holds_up_nobody(&cluster, &service);
    a_gap_shows_in_the_vpas_that_it_touches(&mut cluster, service, &flags);
}

/// Waits for an object's latest version to be logged, and returns that event.
#[track_caller]
fn logged(service: &Service, object: &Value) -> Value {
    let meta = &object["metadata"];
    let [kind, namespace, name] = [&object["kind"], &meta["namespace"], &meta["name"]].map(|it| it.as_str().unwrap());
    let mut found = None;
    eventually("the event", || {
        let events = service.items(&format!("/v1/events?kind={kind}&namespace={namespace}&name={name}"));
        found = events.as_array().unwrap().iter().find(|it| it["resourceVersion"] == meta["resourceVersion"]).cloned();
        found.is_some()
    });
    found.unwrap()
}

fn history(service: &Service, namespace: &str, name: &str) -> Value {
    service.items(&format!("/v1/namespaces/{namespace}/vpas/{name}/history"))
}

fn what_was_there_before_has_no_creator(service: &Service) {
    let first = &history(service, "earlier", "web")[0];
    assert_eq!([&first["initial"], &first["inferred"], &first["manager"]], [&json!(true), &json!(false), &json!(null)]);
}

fn edits_show_their_fields_and_manager(cluster: &ControlPlane, service: &Service) {
    let web = vpa("web", &deployment("edits", "web"), "Off");
    let added = logged(service, &cluster.apply(&web));
    assert_eq!([&added["type"], &added["manager"]], ["Added", "test"]);
    assert_eq!(added["object"]["spec"], web["spec"]);

    let policies = |memory: &str| json!([{"containerName": "main", "maxAllowed": {"memory": memory}}]);
    let policy = |memory| json!({"spec": {"resourcePolicy": {"containerPolicies": policies(memory)}}});
    let label = |value: Value| json!({"metadata": {"labels": {"example.com/team": value}}});
    // All within a second or so, where the entries' timestamps could not tell the writers apart.
    let edits = [
        (
            "helm",
            json!({"spec": {"updatePolicy": {"updateMode": "Initial"}}}),
            true,
            json!({"path": "/spec/updatePolicy/updateMode", "from": "Off", "to": "Initial"}),
        ),
        (
            "argocd",
            policy("2Gi"),
            true,
            json!({"path": "/spec/resourcePolicy/containerPolicies", "from": null, "to": policies("2Gi")}),
        ),
        (
            "kubectl-edit",
            policy("1Gi"),
            true,
            json!({"path": "/spec/resourcePolicy/containerPolicies/0/maxAllowed/memory", "from": "2Gi", "to": "1Gi", "item": "main"}),
        ),
        (
            "flux",
            json!({"spec": {"targetRef": {"name": "api"}}}),
            true,
            json!({"path": "/spec/targetRef/name", "from": "web", "to": "api"}),
        ),
        (
            "labeller",
            label(json!("a")),
            true,
            json!({"path": "/metadata/labels/example.com~1team", "from": null, "to": "a"}),
        ),
        (
            "remover",
            label(json!(null)),
            false,
            json!({"path": "/metadata/labels/example.com~1team", "from": "a", "to": null}),
        ),
        (
            "guard",
            json!({"metadata": {"finalizers": ["example.com/guard"]}}),
            true,
            json!({"path": "/metadata/finalizers", "from": null, "to": ["example.com/guard"]}),
        ),
    ];
    for (manager, patch, is_named, change) in edits {
        let event = logged(service, &cluster.patch(manager, &web, "", &patch));
        assert_eq!((&event["changes"], event["manager"].as_str()), (&json!([change]), is_named.then_some(manager)));
    }

    // Applying the same value shares a field, and changes nothing.
    let same = web.clone().with(json!({"spec": {"targetRef": null, "updatePolicy": {"updateMode": "Initial"}}}));
    let event = logged(service, &cluster.try_apply("sharer", "", &same).ok());
    assert_eq!([&event["changes"], &event["manager"]], [&json!([]), &json!(null)]);
    let event = logged(service, &cluster.try_apply("taker", "", &web).ok());
    assert_eq!(event["manager"], "taker");
}

fn conditions_are_changes_and_recommendations_are_not(cluster: &ControlPlane, service: &Service) {
    let web = vpa("web", &deployment("conditions", "web"), "Off");
    cluster.apply(&web);
    let provided =
        |status: &str| json!({"status": {"conditions": [{"type": "RecommendationProvided", "status": status}]}});
    let patches = [provided("False"), recommendation(100), recommendation(200), provided("True")];
    let events = patches.map(|patch| logged(service, &cluster.patch("recommender", &web, "/status", &patch)));

    let flip =
        json!({"path": "/status/conditions/0/status", "from": "False", "to": "True", "item": "RecommendationProvided"});
    assert_eq!(events[3]["changes"], json!([flip]));
    let raised = json!({"path": "/status/recommendation/containerRecommendations/0/target/cpu", "from": "100m", "to": "200m", "item": "main"});
    assert!(events[2]["changes"].as_array().unwrap().contains(&raised), "{}", events[2]);
    assert!(events.iter().all(|event| event["manager"] == "recommender" && event["uid"] == events[0]["uid"]));

    assert_eq!(history(service, "conditions", "web").as_array().unwrap()[1..], [events[0].clone(), events[3].clone()]);
    let all = service.items("/v1/namespaces/conditions/vpas/web/history?recommendations=true&limit=2");
    assert_eq!(all.as_array().unwrap()[1..], events);
}

fn history_outlives_deletion_and_recreation(cluster: &ControlPlane, service: &Service) {
    let web = vpa("web", &deployment("lives", "web"), "Off");
    let lives = [(); 2].map(|()| {
        let made = cluster.apply(&web);
        cluster.delete(&web);
        made["metadata"]["uid"].as_str().unwrap().to_owned()
    });
    logged(service, &cluster.apply(&vpa("web-2", &deployment("lives", "web"), "Off")));
    let events = history(service, "lives", "web");
    assert_eq!(each(&events, "/type"), ["Added", "Deleted", "Added", "Deleted"]);
    assert_eq!(each(&events, "/uid"), [0, 0, 1, 1].map(|life| lives[life].clone()));
    assert_eq!(each(&events, "/manager"), ["test", "", "test", ""]);
    assert_eq!(service.fetch("/v1/namespaces/lives/vpas/web").status, 404);
    let then = service.get(&format!("/v1/namespaces/lives/vpas/web?at={}", events[0]["seq"]));
    assert_eq!(then["object"]["metadata"]["uid"], lives[0]);
}

fn a_workload_names_the_manager_of_each_part(cluster: &ControlPlane, service: &Service) {
    // The API server records who scales only once the field has an owner.
    let web = deployment("workloads", "web").with(json!({"spec": {"replicas": 2}}));
    cluster.apply(&web);
    let container = |fields: Value| {
        let patch = json!({"spec": {"template": {"spec": {"containers": [fields.with(json!({"name": "main"}))]}}}});
        let path = format!("{}?fieldManager=patcher", cluster.path_of(&web));
        let kind = [("content-type", "application/strategic-merge-patch+json")];
        logged(service, &cluster.api.send("PATCH", &path, &kind, patch.to_string().as_bytes()).ok())
    };
    let summary = |event: Value| (each(&event["changes"], "/path").join(" "), event["manager"].clone());

    let resized = container(json!({"resources": {"requests": {"cpu": "1"}}}));
    assert_eq!(summary(resized), ("/spec/template/spec/containers/0/resources/requests/cpu".into(), json!("patcher")));
    // An image is not kept, so nothing tells who owns the change.
    assert_eq!(summary(container(json!({"image": "app:2"}))), ("/metadata/generation".into(), json!(null)));
    cluster.patch("scaler", &web, "/scale", &json!({"spec": {"replicas": 5}}));
    let scaled = logged(service, &cluster.api.get(&cluster.path_of(&web)));
    assert_eq!(summary(scaled), ("/spec/replicas".into(), json!("scaler")));
}

fn a_gap_shows_in_the_vpas_that_it_touches(cluster: &mut ControlPlane, service: Service, flags: &[&str]) {
    let named =
        |name: &str| vpa(name, &deployment("gap", name), "Off").with(json!({"metadata": {"labels": {"a": "b"}}}));
    cluster.apply(&named("before"));
    cluster.delete(&named("before"));
    for name in ["idle", "edited", "twice", "deleted", "recreated"] {
        logged(&service, &cluster.apply(&named(name)));
    }
    service.stop();

    let mode = json!({"spec": {"updatePolicy": {"updateMode": "Initial"}}});
    cluster.patch("helm", &named("edited"), "", &mode);
    cluster.patch("helm", &named("twice"), "", &mode);
    cluster.patch("remover", &named("twice"), "", &json!({"metadata": {"labels": null}}));
    cluster.delete(&named("deleted"));
    cluster.delete(&named("recreated"));
    cluster.apply_all(&[named("recreated"), named("created")]);
    cluster.restart_apiserver();
    let service = Service::on(cluster, flags);
    eventually("the list", || service.fetch("/v1/namespaces/gap/vpas/deleted").status == 404);
    logged(&service, &cluster.apply(&named("after")));

    let timeline = |name: &str| {
        let events = history(&service, "gap", name);
        let words = events.as_array().unwrap().iter().map(|event| {
            let manager = event["manager"].as_str().map(|name| format!(" by {name}")).unwrap_or_default();
            format!("{}{}{manager}", if event["inferred"] == true { "~" } else { "" }, event["type"].as_str().unwrap())
        });
        words.collect::<Vec<_>>().join(", ")
    };
    assert_eq!(timeline("before"), "Added by test, Deleted");
    assert_eq!(timeline("idle"), "Added by test, Gap");
    assert_eq!(timeline("edited"), "Added by test, Gap, ~Modified by helm");
    assert_eq!(timeline("twice"), "Added by test, Gap, ~Modified");
    assert_eq!(timeline("deleted"), "Added by test, Gap, ~Deleted");
    assert_eq!(timeline("recreated"), "Added by test, Gap, ~Deleted, ~Added");
    assert_eq!(timeline("created"), "Gap, ~Added");
    assert_eq!(timeline("after"), "Added by test");
    let gap = &history(&service, "gap", "idle")[1];
    assert!(
        gap["gap"]["reason"] == "WatchExpired" && gap["gap"]["since"].as_str().unwrap() < gap["time"].as_str().unwrap(),
        "{gap}"
    );
}
