//! Renders the chart, and stands in for the kubelet that would start its pod.

use std::process::Command;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use crate::support::http::Http;
use crate::support::objects::{Edit, object};
use crate::support::process::free_port;
use crate::support::service::Ran;
use crate::support::{ControlPlane, Service, command, each, eventually, settles};

const CHART: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/deploy/chart");

pub fn helm_of(cluster: &ControlPlane, words: &[&str]) -> Ran {
    let mut helm = Command::new("helm");
    helm.current_dir(&cluster.folder).env("HOME", cluster.folder.path()).env("KUBECONFIG", cluster.kubeconfig("admin"));
    Ran::of(helm.args(words))
}

pub fn helm(cluster: &ControlPlane, action: &str, namespace: &str, values: &Value) -> Ran {
    std::fs::write(cluster.path("values.json"), values.to_string()).unwrap();
    let more = ["vpa-index", CHART, "--values=values.json", "--namespace", namespace];
    helm_of(cluster, &Vec::from_iter(action.split(' ').chain(more)))
}

/// `helm template`, which needs no cluster.
pub fn template(namespace: &str, values: &Value) -> Ran {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("values.json"), values.to_string()).unwrap();
    let mut helm = Command::new("helm");
    helm.current_dir(&folder).env("HOME", folder.path()).env("KUBECONFIG", "/nonexistent");
    Ran::of(helm.args(["template", "vpa-index", CHART, "--values=values.json", "--namespace", namespace]))
}

/// The chart's objects, whose roles must allow no change to the cluster and no reading of Secrets.
pub fn rendered(namespace: &str, values: &Value) -> Vec<Value> {
    let ran = template(namespace, values);
    assert_eq!(ran.code, 0, "{ran:?}");
    let objects: Vec<Value> = serde_saphyr::from_multiple(&ran.out).unwrap();
    for rule in objects.iter().flat_map(|it| it["rules"].as_array().into_iter().flatten()) {
        let (resources, verbs) =
            (each(rule.get("resources").unwrap_or(&rule["nonResourceURLs"]), ""), each(&rule["verbs"], ""));
        assert!(!rule.to_string().contains('*') && !resources.contains(&"secrets".into()), "{rule}");
        let stores_nothing = ["tokenreviews", "subjectaccessreviews", "pods/portforward", "/v1/backup"]
            .iter()
            .any(|it| resources == [*it]);
        assert!(stores_nothing || verbs.iter().all(|verb| ["get", "list", "watch"].contains(&&**verb)), "{rule}");
    }
    objects
}

#[track_caller]
pub fn named<'a>(objects: &'a [Value], kind: &str, name: &str) -> &'a Value {
    objects.iter().find(|it| it["kind"] == kind && it["metadata"]["name"] == name).unwrap()
}

pub struct Release<'a> {
    cluster: &'a ControlPlane,
    namespace: &'static str,
    pub objects: Vec<Value>,
    pub pod: Value,
    /// The loopback ports that stand for the replicas' names, and the replica that is run.
    pub ports: [u16; 2],
    pub replica: usize,
}

impl<'a> Release<'a> {
    /// Also makes its namespace, which enforces the restricted profile.
    pub fn render(cluster: &'a ControlPlane, namespace: &'static str, values: &Value) -> Self {
        cluster.apply(&json!({"apiVersion": "v1", "kind": "Namespace",
            "metadata": {"name": namespace, "labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}));
        let objects = rendered(namespace, values);
        let template = &objects.iter().find(|it| it["kind"] == "StatefulSet").unwrap()["spec"]["template"];
        let mut pod = object("v1", "Pod", namespace, "vpa-index-0").with(template.clone());
        let claim = json!({"name": "data", "persistentVolumeClaim": {"claimName": "data-vpa-index-0"}});
        pod["spec"]["volumes"].as_array_mut().unwrap().push(claim);
        Self { cluster, namespace, objects, pod, ports: [free_port(), free_port()], replica: 0 }
    }

    fn assert_restricted(&self) {
        let pod = self.pod.clone();
        self.cluster.try_apply("test&dryRun=All", "", &pod).ok();
        let lax = self.cluster.try_apply("test&dryRun=All", "", &pod.with(json!({"spec": {"securityContext": null}})));
        assert!(lax.text().contains("violates PodSecurity"), "the profile is enforced: {}", lax.text());
    }

    /// Below a folder that stands for the container's root.
    pub fn mount_secrets(&self) {
        let (spec, namespace) = (&self.pod["spec"], self.namespace);
        for volume in spec["volumes"].as_array().unwrap().iter().filter(|it| it["secret"].is_object()) {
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

    pub fn token_of(&self, pod: &Value) -> String {
        let account = pod["spec"]["serviceAccountName"].as_str().unwrap();
        self.cluster.kubectl(&["create", "token", account, "--namespace", self.namespace]).out.trim().to_owned()
    }

    /// The container's arguments, with their paths below the folder that stands for the container's root.
    pub fn arguments(&self, pod: &Value) -> Vec<String> {
        let root = self.cluster.path(self.namespace).display().to_string();
        let moved = |arg: String| {
            if arg.starts_with('/') { format!("{root}{arg}") } else { arg.replace("=/", &format!("={root}/")) }
        };
        each(&pod["spec"]["containers"][0]["args"], "").into_iter().map(moved).collect()
    }

    /// Runs the container's arguments as its ServiceAccount. Returns once it is synced, with a caller.
    pub fn run(&self, callers_token: &str) -> (Service, Http) {
        self.assert_restricted();
        self.mount_secrets();
        let (cluster, namespace, container) = (self.cluster, self.namespace, &self.pod["spec"]["containers"][0]);
        let token = self.token_of(&self.pod);
        let as_account = cluster.api.with_token(&token);
        eventually("its rights", || as_account.fetch("/api/v1/namespaces/shop/pods").status == 200);

        let account = cluster.path(&format!("{namespace}/var/run/secrets/kubernetes.io/serviceaccount"));
        std::fs::create_dir_all(&account).and_then(|()| std::fs::write(account.join("token"), &token)).unwrap();
        let address = |replica: usize| format!("127.0.0.1:{}", self.ports[replica]);
        let on_loopback = |arg: String| {
            let named = |replica: usize| format!("vpa-index-{replica}.vpa-index-pods.{namespace}.svc:8080");
            let arg = arg.replace(&named(0), &address(0)).replace(&named(1), &address(1));
            arg.replace("[::]:8080", &address(self.replica)).replace("/data/", &format!("/data-{}/", self.replica))
        };
        let args = Vec::from_iter(self.arguments(&self.pod).into_iter().map(on_loopback));
        let addresses = args.iter().filter(|arg| arg.starts_with("--listen=") || arg.starts_with("--peer="));
        assert!(addresses.clone().count() > 0 && addresses.clone().all(|arg| arg.contains("127.0.0.1:")), "{args:?}");
        let mut serve = command();
        serve.args(args).envs(each(&container["env"], "/name").into_iter().zip(each(&container["env"], "/value")));
        let service =
            Service::launch(serve.env("KUBECONFIG", cluster.kubeconfig_with(&token, cluster.port, namespace)));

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
