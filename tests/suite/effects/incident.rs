//! The guide's incident: a cap on memory reaches the pods at night, and they run out.

use super::*;

fn sized(stage: &mut Stage, name: &str, memory: &str) {
    let size = resources(json!({"requests": amounts("300m", memory), "limits": {"memory": memory}}));
    stage.start(name, admitted("300m", memory).with(size));
}

fn recommend(stage: &mut Stage, [lower, target, upper, uncapped]: [&str; 4]) {
    let [lower, target, upper, uncapped] = [("200m", lower), ("300m", target), ("600m", upper), ("300m", uncapped)]
        .map(|(cpu, memory)| amounts(cpu, memory));
    stage.edit(recommending(
        json!({"lowerBound": lower, "target": target, "upperBound": upper, "uncappedTarget": uncapped}),
    ));
}

fn incident() -> Stage {
    let mut stage = Stage::empty(&[]);
    stage.wait_until("2026-03-01T01:00:00Z");
    let mut stage = stage.with_web(0, "Recreate");
    stage.patch("Deployment", "web", json!({"spec": {"replicas": 2}}));
    stage.edit(policy(json!({"maxAllowed": {"memory": "2Gi"}})));
    recommend(&mut stage, ["700Mi", "880Mi", "1200Mi", "880Mi"]);
    ["web-855ft", "web-q2m7d"].into_iter().for_each(|name| sized(&mut stage, name, "880Mi"));

    stage.wait_until("2026-03-01T02:57:12Z");
    stage.edit_as("argocd-controller", policy(json!({"maxAllowed": {"memory": "256Mi"}})));
    stage.wait(31);
    recommend(&mut stage, ["256Mi", "256Mi", "256Mi", "880Mi"]);
    for (old, new) in [("web-855ft", "web-t5xbv"), ("web-q2m7d", "web-w9c4k")] {
        stage.wait(MINUTE);
        stage.evict(old, true);
        sized(&mut stage, new, "256Mi");
    }
    for (round, name) in (2..9).zip(["web-t5xbv", "web-w9c4k"].into_iter().cycle()) {
        stage.wait(40);
        let mut killed = oom_killed(round / 2, &stage.now());
        killed["status"]["containerStatuses"][0]["state"] = json!({"waiting": {"reason": "CrashLoopBackOff"}});
        stage.patch("Pod", name, killed);
    }
    stage.wait(MINUTE);
    stage
}

#[test]
fn the_guide_shows_what_it_gives() {
    incident().gives_what_the_manual_shows("web");
}
