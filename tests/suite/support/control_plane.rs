//! A real etcd and kube-apiserver on loopback. No kubelet runs, so pods stay `Pending`.

use std::collections::HashMap;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Mutex;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::chance::unique;
use super::http::{Http, Reply};
use super::process::{Process, free_port};
use super::service::Ran;
use super::{crds, eventually};

/// Each one's token is `NAME-token`. Only `admin` and `indexer` have rights from the start.
const USERS: [&str; 5] = ["admin", "indexer", "reader", "team-a", "team-b"];

pub struct ControlPlane {
    /// As `admin`.
    pub api: Http,
    pub port: u16,
    pub etcd_url: String,
    /// Further flags of the API server, from its next start on.
    pub flags: Vec<String>,
    controllers: Option<Process>,
    apiserver: Option<Process>,
    etcd: Option<Process>,
    etcd_program: &'static str,
    plurals: Mutex<HashMap<String, String>>,
    pub folder: TempDir,
}

impl ControlPlane {
    /// With the VPA's CRD.
    pub fn start() -> Self {
        Self::start_with(&[])
    }

    /// With the VPA's CRD, and with further flags of the API server.
    pub fn start_with(flags: &[&str]) -> Self {
        let cluster = Self::bare(flags);
        cluster.install(&[crds::vpa()]);
        cluster
    }

    /// With the VPA's CRD, on an etcd with which the API server keeps its cache current.
    pub fn start_recent() -> Self {
        let cluster = Self::on("etcd-recent", &[]);
        cluster.install(&[crds::vpa()]);
        cluster
    }

    pub fn bare(flags: &[&str]) -> Self {
        Self::on("etcd", flags)
    }

    fn on(etcd_program: &'static str, flags: &[&str]) -> Self {
        let (folder, port) = (tempfile::tempdir().unwrap(), free_port());
        let tokens = USERS.iter().enumerate().map(|(index, user)| {
            format!("{user}-token,{user},{index},{}\n", if index < 2 { "system:masters" } else { "users" })
        });
        let policy = json!({"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "omitStages": ["ResponseStarted", "ResponseComplete"],
            "rules": [{"level": "Metadata", "users": USERS[1..]}]});
        let pair = rcgen::KeyPair::generate().unwrap();
        let key = pair.serialize_pem() + &pair.public_key_pem();
        for (name, text) in [("tokens", tokens.collect()), ("audit-policy", policy.to_string()), ("signing-key", key)] {
            std::fs::write(folder.path().join(name), text).unwrap();
        }
        let mut cluster = Self {
            api: Http::new(&format!("https://127.0.0.1:{port}")).with_token("admin-token"),
            port,
            etcd_url: format!("http://127.0.0.1:{}", free_port()),
            flags: flags.iter().map(ToString::to_string).collect(),
            controllers: None,
            apiserver: None,
            etcd: None,
            etcd_program,
            plurals: Mutex::default(),
            folder,
        };
        cluster.start_etcd();
        cluster.start_apiserver();
        cluster
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn spawn(&self, program: &str, flags: &[String]) -> Process {
        Process::spawn(
            Command::new(program).args(flags).current_dir(&self.folder),
            &self.path(&format!("{program}.log")),
        )
    }

    /// etcd's data is in the folder `etcd`.
    pub fn start_etcd(&mut self) {
        let flags = [
            "--data-dir=etcd".into(),
            format!("--listen-client-urls={}", self.etcd_url),
            format!("--advertise-client-urls={}", self.etcd_url),
            "--listen-peer-urls=http://127.0.0.1:0".into(),
            "--unsafe-no-fsync".into(),
            format!("--quota-backend-bytes={}", 8u64 << 30),
        ];
        self.etcd = Some(self.spawn(self.etcd_program, &flags));
        eventually("etcd", || Http::new(&self.etcd_url).try_send("GET", "/version", &[], &[]).is_ok());
    }

    #[track_caller]
    pub fn etcdctl(&self, args: &[&str]) {
        let ran =
            Ran::of(Command::new("etcdctl").current_dir(&self.folder).args(["--endpoints", &self.etcd_url]).args(args));
        assert_eq!(ran.code, 0, "{ran:?}");
    }

    pub fn kill_etcd(&mut self) {
        self.etcd = None;
    }

    /// Kills the API server and etcd, and deletes etcd's data.
    pub fn wipe(&mut self) {
        self.kill_apiserver();
        self.kill_etcd();
        std::fs::remove_dir_all(self.path("etcd")).unwrap();
    }

    /// Starts the cluster again from a file that `etcdctl snapshot save` wrote.
    pub fn restore(&mut self, snapshot: &str) {
        self.wipe();
        self.etcdctl(&["snapshot", "restore", snapshot, "--data-dir=etcd"]);
        self.start_etcd();
        self.start_apiserver();
    }

    pub fn start_apiserver(&mut self) {
        let fixed = "--bind-address=127.0.0.1 --advertise-address=127.0.0.1 --endpoint-reconciler-type=none --cert-dir=certs \
            --token-auth-file=tokens --authorization-mode=RBAC --service-account-key-file=signing-key \
            --service-account-signing-key-file=signing-key --service-account-issuer=https://kubernetes.default.svc \
            --service-cluster-ip-range=10.0.0.0/16 --disable-admission-plugins=ServiceAccount \
            --audit-policy-file=audit-policy --audit-log-path=audit.log";
        let own = [format!("--etcd-servers={}", self.etcd_url), format!("--secure-port={}", self.port)];
        let flags: Vec<String> = fixed.split(' ').map(str::to_owned).chain(own).chain(self.flags.clone()).collect();
        let mut process = self.spawn("kube-apiserver", &flags);
        for path in ["/readyz", "/api/v1/namespaces/default", "/api/v1/namespaces/kube-system"] {
            eventually("the API server", || {
                assert!(process.exit_status().is_none(), "kube-apiserver exited");
                self.api.try_send("GET", path, &[], &[]).is_ok_and(|reply| reply.status == 200)
            });
        }
        self.apiserver = Some(process);
    }

    pub fn kill_apiserver(&mut self) {
        self.apiserver = None;
    }

    /// What the API server and etcd have used since they were started.
    #[allow(dead_code, reason = "only the benchmark asks")]
    pub fn cpu_time(&self) -> std::time::Duration {
        std::time::Duration::from_secs_f64(
            self.apiserver.iter().chain(&self.etcd).map(|process| super::process::cpu_seconds(process.id())).sum(),
        )
    }

    /// After any write, this expires every position.
    pub fn restart_apiserver(&mut self) {
        self.kill_apiserver();
        self.start_apiserver();
    }

    /// The controllers that make ReplicaSets, Jobs and pods, and collect garbage.
    pub fn start_controllers(&mut self) {
        let flags = [
            format!("--kubeconfig={}", self.kubeconfig("admin")),
            "--controllers=deployment,replicaset,statefulset,job,cronjob,garbagecollector".into(),
            "--leader-elect=false".into(),
            "--secure-port=0".into(),
        ];
        self.controllers = Some(self.spawn("kube-controller-manager", &flags));
    }

    /// The path of a kubeconfig for one of [`USERS`].
    pub fn kubeconfig(&self, user: &str) -> String {
        self.kubeconfig_with(&format!("{user}-token"), self.port, "default")
    }

    /// `port` may be that of a proxy on loopback.
    pub fn kubeconfig_with(&self, token: &str, port: u16, namespace: &str) -> String {
        let config = json!({"apiVersion": "v1", "kind": "Config", "current-context": "test",
            "clusters": [{"name": "test", "cluster": {"server": format!("https://127.0.0.1:{port}"), "certificate-authority": self.path("certs/apiserver.crt")}}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test", "namespace": namespace}}]});
        let path = self.path(&format!("kubeconfig-{}", unique()));
        std::fs::write(&path, config.to_string()).unwrap();
        path.to_str().unwrap().to_owned()
    }

    pub fn kubectl(&self, args: &[&str]) -> Ran {
        Ran::of(
            Command::new("kubectl")
                .env("HOME", self.folder.path())
                .env("KUBECONFIG", self.kubeconfig("admin"))
                .args(args),
        )
    }

    /// The audit log's entries for a user other than `admin`.
    pub fn requests_by(&self, user: &str) -> Vec<Value> {
        let log = std::fs::read_to_string(self.path("audit.log")).unwrap_or_default();
        log.lines()
            .filter_map(|line| serde_json::from_str::<Value>(line).ok())
            .filter(|it| it["user"]["username"] == user)
            .collect()
    }

    /// Applies CRDs, and waits until they are served.
    pub fn install(&self, definitions: &[Value]) {
        definitions.iter().for_each(|crd| drop(self.apply(crd)));
        for spec in definitions.iter().map(|crd| &crd["spec"]) {
            for version in spec["versions"].as_array().unwrap().iter().filter(|version| version["served"] == true) {
                let [group, version, plural] =
                    [&spec["group"], &version["name"], &spec["names"]["plural"]].map(|it| it.as_str().unwrap());
                eventually(plural, || {
                    self.api.fetch(&format!("/apis/{group}/{version}")).text().contains(&format!("\"{plural}\""))
                        && self.api.fetch(&format!("/apis/{group}/{version}/{plural}")).status == 200
                });
            }
        }
    }

    /// The path of an object, from its apiVersion, kind, namespace and name.
    pub fn path_of(&self, object: &Value) -> String {
        let [version, kind, name] =
            [&object["apiVersion"], &object["kind"], &object["metadata"]["name"]].map(|it| it.as_str().unwrap());
        let root = if version.contains('/') { format!("/apis/{version}") } else { format!("/api/{version}") };
        let mut plurals = self.plurals.lock().unwrap();
        let plural = plurals.entry(format!("{version}/{kind}")).or_insert_with(|| {
            let served = self.api.get(&root);
            let found = served["resources"]
                .as_array()
                .unwrap()
                .iter()
                .find(|it| it["kind"] == kind && !it["name"].as_str().unwrap().contains('/'));
            found.unwrap_or_else(|| panic!("{version} has no {kind}"))["name"].as_str().unwrap().to_owned()
        });
        match object["metadata"]["namespace"].as_str() {
            Some(namespace) => format!("{root}/namespaces/{namespace}/{plural}/{name}"),
            None => format!("{root}/{plural}/{name}"),
        }
    }

    /// A server-side apply under a field manager. `subresource` is empty or `/status`.
    pub fn try_apply(&self, manager: &str, subresource: &str, object: &Value) -> Reply {
        let path = format!("{}{subresource}?force=true&fieldManager={manager}", self.path_of(object));
        self.api.send(
            "PATCH",
            &path,
            &[("content-type", "application/apply-patch+yaml")],
            object.to_string().as_bytes(),
        )
    }

    /// Applies an object, making its namespace if need be, and then its status if it has one.
    #[track_caller]
    pub fn apply(&self, object: &Value) -> Value {
        let mut reply = self.try_apply("test", "", object);
        if reply.status == 404 {
            self.try_apply("test", "", &json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": object["metadata"]["namespace"]}})).ok();
            reply = self.try_apply("test", "", object);
        }
        let applied = reply.ok();
        match object.get("status").filter(|status| applied["status"] != **status) {
            Some(status) => self.patch("test", object, "/status", &json!({"status": status})),
            None => applied,
        }
    }

    #[track_caller]
    pub fn apply_all(&self, objects: &[Value]) {
        objects.iter().for_each(|object| drop(self.apply(object)));
    }

    /// A JSON merge patch under a field manager.
    #[track_caller]
    pub fn patch(&self, manager: &str, object: &Value, subresource: &str, patch: &Value) -> Value {
        let path = format!("{}{subresource}?fieldManager={manager}", self.path_of(object));
        self.api
            .send("PATCH", &path, &[("content-type", "application/merge-patch+json")], patch.to_string().as_bytes())
            .ok()
    }

    #[track_caller]
    pub fn delete(&self, object: &Value) {
        self.api
            .send(
                "DELETE",
                &format!("{}?gracePeriodSeconds=0&propagationPolicy=Background", self.path_of(object)),
                &[],
                &[],
            )
            .ok();
    }
}
