//! What the real VPA did, replayed at its own pace.

use itertools::Itertools;

use super::*;

struct Replay {
    stage: Stage,
    namespace: String,
}

fn replay_on(mut stage: Stage, name: &str) -> Replay {
    let namespace = stage.replay(recording(&format!("{name}.jsonl")).lines());
    Replay { stage, namespace }
}

fn replay(name: &str) -> Replay {
    replay_on(Stage::empty(&[]), name)
}

impl Replay {
    fn items(&self, vpa: &str) -> Vec<Value> {
        let answer = self.stage.ask(&format!("/v1/namespaces/{}/vpas/{vpa}/timeline", self.namespace));
        answer["items"].as_array().unwrap().clone()
    }

    fn messages(&self, vpa: &str, is_wanted: impl Fn(&str) -> bool) -> Vec<String> {
        let items = self.items(vpa).into_iter().filter(|item| is_wanted(item["type"].as_str().unwrap()));
        items.map(|item| item["message"].as_str().unwrap().to_owned()).collect()
    }

    /// Each opening and closing, so that a false alarm shows however short it was.
    fn alarms(&self, vpa: &str) -> Vec<String> {
        self.messages(vpa, |it| it.starts_with("Finding"))
    }

    /// What became of the pods of `web`.
    fn story(&self) -> Vec<String> {
        self.messages("web", |it| it.starts_with("Pod") || it == "OomKilled")
    }
}

const EVICTED: &str = "evicted by VPA";
const SIZED: &str = "admitted by VPA web with cpu 587m, memory 729Mi";

#[test]
fn normal() {
    let replay = replay("normal");
    // The last replaces a pod that was simply deleted.
    assert_eq!(
        replay.story(),
        [EVICTED, SIZED, EVICTED, SIZED, "evicted by someone other than VPA, such as a drain", SIZED, SIZED]
    );
    assert_eq!(replay.alarms("web"), [""; 0]);
    let history = replay.stage.run(&format!("history web -n {}", replay.namespace));
    assert_eq!(row(&history, &["app", "cpu"])[6..8], ["587m", "50m"]);
}

#[test]
fn webhook_unreachable() {
    let replay = replay("webhook-unreachable");
    let alarms = replay.alarms("web").into_iter().filter(|it| it.ends_with("EvictionLoop")).collect_vec();
    assert_eq!(alarms, ["found: EvictionLoop", "cleared: EvictionLoop"]);
    replay.stage.raises_nothing();
    let items = replay.items("web");
    let opened = items.iter().find(|item| item["message"] == "found: EvictionLoop").unwrap();
    let then = replay.stage.ask(&format!("/v1/findings?at={}", opened["seq"]))["items"].take();
    assert_eq!(each(&then, "/reason"), ["EvictionLoop", "NotAdmitted"]);
    says(&then[0]["message"], "webhook does not see");
    let shown = replay.stage.run(&format!("timeline web -n {}", replay.namespace));
    assert!(shown.contains("missed 12 times in") && shown.lines().count() < 16, "{shown}");
}

#[test]
fn split_winners() {
    let replay = replay("split-winners");
    let finding = replay.stage.finding("EvictionLoop", "error");
    assert_eq!(finding["object"]["name"], "evictor");
    says(&finding["message"], "sizes new pods by VPA sizer");
    assert_eq!(replay.alarms("evictor"), ["found: Overlap", "found: EvictionLoop"]);
    assert_eq!(replay.alarms("sizer"), ["found: RecommendationCapped (app)"]);
}

#[test]
fn oom() {
    let replay = replay("oom");
    let killed = "OOM-killed in the container app, with a limit of 256Mi";
    assert_eq!(replay.story(), [killed, EVICTED, "admitted by VPA web with cpu 93m, memory 422Mi"]);
    assert_eq!(replay.messages("web", |it| it == "RecommendationMoved")[1], "target for app: memory 250Mi to 422Mi");
    assert_eq!(replay.alarms("web"), [""; 0]);
}

#[test]
fn limit_range() {
    let replay = replay("limit-range");
    assert_eq!(replay.story(), [EVICTED, "admitted by VPA web with cpu 200m, memory 256Mi"].repeat(2));
    says(&replay.stage.raises("RecommendationCapped", "warning")["message"], "LimitRange caps holds memory at 256Mi");
    assert_eq!(replay.alarms("web"), ["found: RecommendationCapped (app)"]);
}

#[test]
fn single_replica() {
    let replay = replay("single-replica");
    assert_eq!((replay.story().len(), replay.alarms("web")), (0, vec!["found: UpdateBlocked".to_owned()]));
}

#[test]
fn quota() {
    let replay = replay("quota");
    assert_eq!(replay.story(), [EVICTED]);
    says(&replay.stage.raises("DoesNotFit", "error")["message"], "asks for 587m, with 50m of 500m in use");
    assert_eq!(replay.alarms("web"), ["found: DoesNotFit (quota)", "now error, harming: DoesNotFit (quota)"]);
    assert_eq!(
        replay.messages("web", |it| it == "TargetChanged"),
        ["cannot keep its pods: ReplicaFailure, FailedCreate, exceeded quota team"]
    );
}

#[test]
fn custom_owner() {
    let mut stage = Stage::empty(&[]);
    stage.define_rollouts("a.example.test");
    let rollout = object("a.example.test/v1", "Rollout", "j-custom", "web");
    stage.apply(&rollout.with(json!({"spec": {"replicas": 4}, "status": {"selector": "app=web"}})));
    let replay = replay_on(stage, "custom-owner");
    assert_eq!(replay.story(), [EVICTED; 4]);
    // The finding is foreseen, and holds until there is no pod left to evict.
    assert_eq!(replay.alarms("web"), ["found: EvictsAllAtOnce", "cleared: EvictsAllAtOnce"]);
}

#[test]
fn recommender_typo() {
    let mut replay = replay("recommender-typo");
    assert_eq!(replay.story(), ["admitted by VPA web with cpu 50m, memory 64Mi"; 3]);
    replay.stage.raises_nothing();
    replay.stage.wait(10 * MINUTE);
    says(&replay.stage.raises("NoRecommendation", "warning")["fix"], "--recommender-name=");
}

#[test]
fn resize() {
    let replay = replay("resize");
    let story = [
        "resized from cpu 500m, memory 700Mi to cpu 700m, memory 700Mi",
        "resized from cpu 500m, memory 700Mi to cpu 64, memory 700Mi",
        "kept at cpu 500m, memory 700Mi by its node: the resize is Infeasible",
        "given cpu 700m, memory 700Mi by its node",
        EVICTED,
        SIZED,
    ];
    assert_eq!(replay.story(), story);
    assert_eq!(replay.alarms("web"), [""; 0]);
}

#[test]
fn target_deleted() {
    let replay = replay("target-deleted");
    let types = each(&replay.items("web").into(), "/type");
    let recommended = ["ConditionChanged", "RecommendationMoved"];
    assert_eq!(
        types,
        [&["Created"][..], &recommended, &["TargetChanged", "FindingOpened"], &recommended, &recommended].concat()
    );
    replay.stage.raises("TargetMissing", "error");
}
