//! Every route of the OpenAPI document, asked in each way that could name an object.
//!
//! A route that is missing here fails the tests of isolation, tokens and secrets.

use serde_json::Value;

use super::admission_review;
use crate::support::http::{Http, Reply};
use crate::support::objects::{Edit, app, audit_entry, katalyst_vpa, list, vpa};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Needs {
    Nothing,
    /// The answer holds no data, so any caller who gets in may ask.
    Entry,
    WebhookKey,
    Namespace,
    /// More than any namespace's rights.
    Cluster,
    /// A right that only `--auth kubernetes` can give.
    OwnRight,
}

#[derive(Clone, Debug)]
pub struct Question {
    pub needs: Needs,
    pub path: String,
    pub body: Option<Value>,
}

impl Question {
    #[track_caller]
    pub fn put_to(&self, service: &Http) -> Reply {
        match &self.body {
            Some(body) => service.post(&self.path, body),
            None => service.fetch(&self.path),
        }
    }
}

/// Asks within `ns` about objects named for `name`, which are at home in `home`.
pub fn all(admin: &Http, ns: &str, home: &str, name: &str, now: &Value) -> Vec<Question> {
    let document = admin.get("/openapi.json");
    let mut questions = Vec::new();
    for (route, item) in document["paths"].as_object().unwrap() {
        for (method, operation) in item.as_object().unwrap() {
            let asked = of_route(&format!("{method} {route}"), ns, home, name, now["time"].as_str().unwrap());
            if operation["parameters"].as_array().into_iter().flatten().any(|it| it["name"] == "at") {
                questions.extend(asked.iter().map(|it| {
                    let joint = if it.path.contains('?') { '&' } else { '?' };
                    Question { path: format!("{}{joint}at={}", it.path, now["seq"]), ..it.clone() }
                }));
            }
            questions.extend(asked);
        }
    }
    questions
}

fn of_route(route: &str, ns: &str, home: &str, name: &str, now: &str) -> Vec<Question> {
    use Needs::{Cluster, Entry, Namespace, Nothing, OwnRight, WebhookKey};
    let path = route.split_once(' ').unwrap().1.replace("{ns}", ns).replace("{vpa}", name);
    let path = path.replace("{workload}", name);
    let path = path.replace("{pod}", &format!("{name}-pod")).replace("{key}", "webhook-key");
    let get = |needs, query: &str| Question { needs, path: format!("{path}{query}"), body: None };
    let post = |needs, query: &str, body: &Value| Question { body: Some(body.clone()), ..get(needs, query) };
    let lists = |filters: &[&str]| -> Vec<Question> {
        let both = |it: &&str| [get(Namespace, &format!("?namespace={ns}&{it}")), get(Cluster, &format!("?{it}"))];
        filters.iter().chain(&["", "limit=1"]).flat_map(both).collect()
    };
    let with_sheet = |filters: &[&str]| {
        let sheets = [get(Namespace, &format!("?namespace={ns}&format=csv")), get(Cluster, "?format=csv")];
        [lists(filters), sheets.into()].concat()
    };
    // A manifest's own namespace wins over the parameter's.
    let posts = |manifest: &Value| {
        let bare = manifest.clone().with(serde_json::json!({"metadata": {"namespace": null}}));
        vec![post(Namespace, "?namespace=shop", manifest), post(Namespace, &format!("?namespace={ns}"), &bare)]
    };
    let [deployment, _, pod] = app(ns, name);
    let rival = vpa("rival", &deployment, "Recreate");
    match route {
        "get /" | "get /livez" | "get /readyz" => vec![get(Nothing, "")],
        "get /openapi.json" => vec![get(Entry, "")],
        "get /metrics" | "get /v1/status" | "get /v1/backup" => vec![get(Cluster, "")],
        // Only a replica can word its body, so `peers/faults.rs` asks it.
        "post /v1/peer" => Vec::new(),
        "post /v1/admission" => vec![post(Cluster, "", &admission_review(&rival))],
        "post /v1/admission/{key}" => vec![post(WebhookKey, "", &admission_review(&rival))],
        "post /v1/audit" => vec![post(OwnRight, "", &audit_entry("get", &rival, "nobody", now))],
        "post /v1/audit/{key}" => vec![post(WebhookKey, "", &audit_entry("get", &rival, "nobody", now))],
        "get /v1/namespaces/{ns}/pods/{pod}"
        | "get /v1/namespaces/{ns}/pods/{pod}/vpa"
        | "get /v1/namespaces/{ns}/pods/{pod}/machine" => {
            vec![get(Namespace, "")]
        }
        "get /v1/namespaces/{ns}/vpas/{vpa}"
        | "get /v1/namespaces/{ns}/vpas/{vpa}/pods"
        | "get /v1/namespaces/{ns}/vpas/{vpa}/history"
        | "get /v1/namespaces/{ns}/vpas/{vpa}/timeline"
        | "get /v1/namespaces/{ns}/vpas/{vpa}/recommendations" => {
            vec![get(Namespace, ""), get(Namespace, "?kind=KatalystVerticalPodAutoscaler")]
        }
        "get /v1/vpas" => {
            lists(&[&format!("targetKind=Deployment&targetName={name}"), &format!("targetName={name}"), "deleted=true"])
        }
        "get /v1/workloads" => with_sheet(&["withoutVpa=true", "offBy=0&sort=cpu"]),
        "get /v1/namespaces/{ns}/workloads/{workload}" => {
            vec![get(Namespace, ""), get(Namespace, "?kind=deployment.apps")]
        }
        "get /v1/checkpoints" => lists(&["manifests=true", &format!("name={name}")]),
        "get /v1/overlaps" => lists(&[]),
        "get /v1/findings" => with_sheet(&["severity=error"]),
        "get /v1/plan" => with_sheet(&[
            "mode=Recreate&since=1h",
            "currentMode=Recreate&mode=Off",
            &format!("name={name}&mode=InPlace"),
        ]),
        "get /v1/node-groups" => lists(&["all=true"]),
        "get /v1/machines" => lists(&[
            &format!("cluster={name}"),
            &format!("node=node-of-{name}"),
            &format!("providerID={name}"),
            &format!("nodeGroup=MachineDeployment/{home}/{name}"),
        ]),
        "get /v1/events" => {
            let (named, followed) = (format!("name={name}"), format!("follow=true&until={now}"));
            let of_objects = lists(&[&named, "kind=Finding", "kind=Machine", "path=/spec", &followed]);
            // A gap names no object, so it is the same in every namespace that its source covers.
            [of_objects, vec![get(Cluster, "?gaps=true")]].concat()
        }
        "post /v1/match" => posts(&pod),
        "post /v1/overlaps/check" => [posts(&rival), posts(&katalyst_vpa("rival", &deployment))].concat(),
        "post /v1/check" => {
            let mixed = list(&[app("shop", "web")[0].clone(), vpa("rival", &app(home, name)[0], "Recreate")]);
            let mixed = post(if home == "shop" { Namespace } else { Cluster }, "", &mixed);
            [posts(&rival), vec![mixed, post(Cluster, "", &list(&[]))]].concat()
        }
        _ => panic!("say here how to ask {route}, and what that needs"),
    }
}
