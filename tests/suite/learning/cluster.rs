//! A reset and its restore on a real API server.

use super::*;
use crate::cli::Workdir;
use crate::effects::stage::recommending;
use crate::support::objects::app;
use crate::support::{ControlPlane, Service, crds, eventually, settles};

struct Learned {
    cluster: ControlPlane,
    dir: Workdir,
    vpa: Value,
}

impl Learned {
    fn new() -> Self {
        let (cluster, web) = (ControlPlane::start(), app("shop", "web"));
        cluster.install(&[crds::checkpoint()]);
        cluster.apply_all(&web);
        let vpa = vpa("web", &web[0], "Initial");
        cluster.apply(&vpa.clone().with(recommending(json!({"target": {"memory": "2400Mi"}}))));
        let learned = Self { cluster, dir: Workdir::new(), vpa };
        learned.cluster.apply(&learned.checkpoint(8 * 24 * 60));
        learned
    }

    fn checkpoint(&self, minutes: i64) -> Value {
        checkpoint(&self.vpa, "main", Timestamp::now() - SignedDuration::from_mins(minutes), Timestamp::now())
    }

    fn serve(&self, folder: &str) -> Service {
        Service::on(&self.cluster, &["--data-dir", &self.dir.path(folder)])
    }

    /// Writes a checkpoint's status as the recommender does.
    fn save(&self, checkpoint: &Value) {
        let patch = json!([{"op": "replace", "path": "/status", "value": checkpoint["status"]}]).to_string();
        let headers = [("content-type", "application/json-patch+json")];
        self.cluster.api.send("PATCH", &self.cluster.path_of(checkpoint), &headers, patch.as_bytes()).ok();
    }

    fn status(&self) -> Value {
        self.cluster.api.get(&self.cluster.path_of(&self.checkpoint(0)))["status"].take()
    }

    fn start_over(&self) {
        self.cluster.patch("recommender", &self.vpa, "/status", &recommending(json!({"target": {"memory": "360Mi"}})));
        let buckets = json!({"cpuHistogram": {"bucketWeights": {"3": 10_000}}});
        self.save(&self.checkpoint(2).with(json!({"status": buckets})));
    }

    /// The command in the finding's fix.
    fn printing(&self, service: &Service) -> String {
        let findings = || service.items("/v1/findings?reason=LearningLost");
        settles("the finding", vec!["error".to_owned()], || each(&findings(), "/severity"));
        printing(&findings()[0])
    }

    #[track_caller]
    fn kubectl(&self, verb: &str, command: &str) {
        let printed = self.dir.run(command);
        let file = self.dir.write("printed.yaml", &printed.out);
        let ran = self.cluster.kubectl(&Vec::from_iter(verb.split(' ').chain(["-f", &file])));
        assert!(printed.code == 0 && ran.code == 0, "{printed:?} {ran:?}");
    }
}

#[test]
fn the_fix_restores_the_status_exactly() {
    let learned = Learned::new();
    let service = learned.serve("data");
    let weights = json!({"cpuHistogram": {"bucketWeights": {"101": 7}, "totalWeight": 0.000_000_123_456_789_012_345_67},
        "memoryHistogram": {"totalWeight": 1_234.567_890_123_456_7}});
    learned.save(&learned.checkpoint(8 * 24 * 60).with(json!({"status": weights})));
    let before = learned.status();
    learned.start_over();
    let command = format!("{} --server {}", learned.printing(&service), service.url);
    learned.kubectl("replace --force", &command);
    assert_eq!(learned.status(), before);
    eventually("the finding to close", || service.items("/v1/findings?reason=LearningLost") == json!([]));
    for verb in ["apply", "apply --server-side"] {
        learned.cluster.delete(&learned.checkpoint(0));
        learned.kubectl(verb, &command);
        assert_eq!(learned.status(), before, "{verb}");
    }
}

#[test]
fn a_reset_after_a_kill_is_restored_from_a_backup() {
    let mut learned = Learned::new();
    let before = learned.status();
    learned.serve("data").process.kill();
    learned.start_over();
    learned.cluster.restart_apiserver();
    let service = learned.serve("data");
    let command = learned.printing(&service);
    for line in [format!("backup saved --server {}", service.url), "restore saved --data-dir restored".into()] {
        assert_eq!(learned.dir.run(&line).code, 0, "{line}");
    }
    learned.kubectl("replace --force", &format!("{command} --data-dir restored"));
    assert_eq!(learned.status(), before);
}

#[test]
fn the_latest_write_outlasts_a_stop() {
    let learned = Learned::new();
    let service = learned.serve("data");
    learned.save(&learned.checkpoint(8 * 24 * 60 + 1));
    let shown = |service: &Service| service.items("/v1/checkpoints?manifests=true")[0]["manifest"]["status"].take();
    settles("the write", learned.status(), || shown(&service));
    service.stop();
    assert_eq!(shown(&learned.serve("data")), learned.status());
}

#[test]
fn one_cluster_seeds_another_without_a_service() {
    let (old, new) = (Learned::new(), Learned::new());
    old.cluster.apply(&checkpoint(
        &vpa("api", &deployment("shop", "api"), "Off"),
        "app",
        Timestamp::UNIX_EPOCH,
        Timestamp::now(),
    ));
    new.cluster.delete(&new.checkpoint(0));
    new.kubectl(
        "apply --server-side",
        &format!("checkpoints -A -o manifest --kubeconfig {}", old.cluster.kubeconfig("admin")),
    );
    let statuses = |of: &Learned| {
        each(&of.cluster.api.items("/apis/autoscaling.k8s.io/v1/verticalpodautoscalercheckpoints"), "/status")
    };
    assert_eq!((statuses(&new).len(), statuses(&new)), (2, statuses(&old)));
}

#[test]
fn printing_a_deleted_one_fails_and_says_how_to_get_its_copy() {
    let learned = Learned::new();
    let service = learned.serve("data");
    learned.cluster.delete(&learned.checkpoint(0));
    eventually("the deletion", || service.items("/v1/checkpoints")[0]["deleted"] == true);
    let ran = learned.dir.run(&format!("checkpoints web -n shop -o manifest --server {}", service.url));
    crate::cli::assert_refused(&ran, &["no checkpoint of VPA web exists", "--at 20"]);
}
