//! What VPA has learned: the copies that are kept of it, its loss, and giving it back.

mod cluster;
mod copies;
mod loss;
mod marks;
mod proposals;
mod stale;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::effects::stage::{HOUR, MINUTE, Stage, VPA, mode};
use crate::support::each;
use crate::support::objects::{Edit, checkpoint, deployment, vpa};

const CHECKPOINT: &str = "VerticalPodAutoscalerCheckpoint";
const DAY: u64 = 24 * HOUR;

#[track_caller]
fn says(finding: &Value, parts: &[&str]) {
    parts.iter().for_each(|part| crate::findings::says(&finding["message"], part));
}

/// The commands in a finding's fix that print the checkpoints.
fn printings(finding: &Value) -> Vec<String> {
    let commands = finding["fix"].as_str().unwrap().split("`vpa-index ").skip(1);
    commands.map(|command| command.split(" |").next().unwrap().to_owned()).collect()
}

fn printing(finding: &Value) -> String {
    printings(finding).remove(0)
}

/// The recommender's part, for the container `main`.
impl Stage {
    /// VPA `web` has learned for eight days, and recommends 2400Mi. No pod is due.
    fn learned(mode: &str) -> Self {
        let mut stage = Self::web(2, mode);
        stage.recommend(100, 2_400);
        stage.save("web", 8 * DAY);
        stage.wait(MINUTE);
        stage
    }

    /// Writes a checkpoint whose first sample is so many seconds old, and returns its status.
    pub fn save(&mut self, vpa: &str, learned: u64) -> Value {
        self.save_of(vpa, "main", learned)
    }

    fn save_of(&mut self, vpa: &str, container: &str, learned: u64) -> Value {
        let now: Timestamp = self.now().parse().unwrap();
        let owner = json!({"metadata": {"namespace": "shop", "name": vpa}});
        let mut saved = checkpoint(&owner, container, now - SignedDuration::from_secs(learned.cast_signed()), now);
        self.apply(&saved);
        saved["status"].take()
    }

    /// Goes on writing that of `web` for a while, and returns its last status.
    fn learn(&mut self, seconds: u64, every: u64) -> Value {
        let first =
            self.object(CHECKPOINT, "web-main")["status"]["firstSampleStart"].as_str().unwrap().parse().unwrap();
        let write = |_| {
            self.advance(std::time::Duration::from_secs(every));
            self.save("web", self.now().parse::<Timestamp>().unwrap().duration_since(first).as_secs().cast_unsigned())
        };
        (0..seconds / every).map(write).reduce(|_, last| last).unwrap()
    }

    /// As the recommender does it: the target falls, and then the checkpoint starts over.
    fn start_over(&mut self, vpa: &str) {
        let target = json!({"target": {"cpu": "100m", "memory": "360Mi"}});
        self.patch(VPA, vpa, crate::effects::stage::recommending(target));
        self.wait(1);
        self.save(vpa, 5 * MINUTE);
    }

    fn checkpoints(&self, query: &str) -> Value {
        self.ask(&format!("/v1/checkpoints?{query}"))["items"].take()
    }

    fn status_at(&self, at: &str) -> Value {
        self.checkpoints(&format!("manifests=true&at={at}"))[0]["manifest"]["status"].take()
    }
}
