//! The findings over scenes of the real VPA, replayed at their own pace. Each opening, change and closing is held
//! against what happened, so that a false alarm shows however short it was.

use itertools::Itertools;

use super::*;
use crate::plans::recorded::{replayed, scene};

/// Each as `TIME STANDING REASON NAME`, where a closing stands as `cleared` and `!` is for harming.
/// Findings of severity `info` are left out.
fn alarms(stage: &Stage) -> Vec<String> {
    let events = stage.ask("/v1/events?kind=Finding&limit=1000")["items"].take();
    let is_info = |event: &&Value| event["severity"] == "info" && event["type"] != "Modified";
    Vec::from_iter(events.as_array().unwrap().iter().filter(|event| !is_info(event)).map(|event| {
        let (finding, text) = (&event["finding"], |value: &Value| value.as_str().unwrap().to_owned());
        let standing = match event["type"] == "Deleted" {
            true => "cleared".to_owned(),
            false => text(&finding["severity"]) + if finding["harming"] == true { "!" } else { "" },
        };
        let [time, reason, name] = [&event["time"], &finding["reason"], &finding["object"]["name"]].map(text);
        format!("{} {standing} {reason} {name}", &time[11..19])
    }))
}

/// All scenes are of one cluster, whose recommender was blind until 16:05:42. Only one is about that.
#[track_caller]
fn raises(stage: &Stage, expected: &str) {
    let mut found = alarms(stage);
    found.retain(|alarm| !(alarm.contains("RecommendationStale") && alarm.as_str() < "16:05:43"));
    assert!(
        found == expected.lines().map(str::trim).filter(|it| !it.is_empty()).collect_vec(),
        "\n{}",
        found.join("\n")
    );
}

macro_rules! scenes {
    ($($(#[$why:meta])* $name:ident: $expected:expr;)*) => {$(
        $(#[$why])*
        #[test]
        fn $name() {
            raises(&replayed(scene(&stringify!($name).replace('_', "-"))), $expected);
        }
    )*};
}

scenes! {
    /// A quota refuses a replacement for two seconds at 16:05:55, and for good from 16:10:55.
    quota: "
        16:10:39 warning DoesNotFit web
        16:10:55 error! DoesNotFit web";
    /// `minAllowed` is raised and reverted three times, and all is healthy.
    rollback: "
        16:23:56 warning SpecFlapping web";
    /// Split winners evict every 30 s, twice over. The winner's target drifts at 16:30:41.
    drifting_loop: "
        16:07:45 error Overlap web-new
        16:09:55 error! EvictionLoop web-new
        16:11:58 cleared EvictionLoop web-new
        16:11:58 cleared Overlap web-new
        16:27:11 error Overlap web-new
        16:28:55 error! EvictionLoop web-new
        16:34:00 cleared EvictionLoop web-new
        16:34:00 cleared Overlap web-new";
    /// The pods of `billing` are replaced at 16:06, and the webhook does not see them.
    ignored_namespace: "
        16:02:11 warning PolicyIgnored billing
        16:02:11 warning PolicyIgnored ledger";
    /// At 16:04:00 the webhook does not know a Job yet.
    cronjob_race: "";
    /// VPA cures a template that is too small. The recommender dies at 16:06:42, and the pods outgrow their size.
    /// The recommender's silence shows at the first bookmark after 16:11:41, and a replay has a bookmark only before
    /// each line.
    recommender_dead: "
        16:02:43 error! OutOfMemory web
        16:05:25 cleared OutOfMemory web
        16:07:44 error! OutOfMemory web
        16:13:44 warning RecommendationStale web";
    /// The recommender restarts twice at 16:25. It and the updater are at zero from 16:33:55 to 16:49:52.
    components_stopped: "
        16:02:43 error! OutOfMemory checkout
        16:05:25 cleared OutOfMemory checkout
        16:13:32 error! OutOfMemory checkout
        16:19:55 cleared OutOfMemory checkout
        16:34:52 error! OutOfMemory checkout
        16:34:55 error! ComponentDown vpa-updater
        16:49:55 cleared ComponentDown vpa-updater";
    /// A LimitRange caps memory at 16:11:58. The recording ends as larger pods come.
    limit_range: "
        16:02:43 error! OutOfMemory checkout
        16:05:25 cleared OutOfMemory checkout
        16:11:58 warning LimitLowered checkout
        16:12:40 cleared LimitLowered checkout
        16:12:40 error RecommendationCapped checkout
        16:13:32 error! RecommendationCapped checkout
        16:17:55 cleared RecommendationCapped checkout
        16:17:55 error! OutOfMemory checkout";
    /// Two VPAs lose what they have learned, and their next pods start far too small. `lost` gets its checkpoint back at
    /// 16:26:40, OOM kills drive the target of `recreated` up again, and `kept` is the control.
    checkpoint_reset: "
        16:20:42 error LearningLost recreated
        16:25:15 error LearningLost lost
        16:26:37 error! OutOfMemory recreated
        16:26:40 cleared LearningLost lost
        16:26:40 error! OutOfMemory lost
        16:28:55 cleared OutOfMemory lost
        16:29:01 cleared LearningLost recreated";
    /// Twelve VPAs are turned on at 16:11:14. `huge` is capped at 16:17:42, and its pod stays Pending.
    turn_on: "
        16:11:14 error HpaConflict hpa
        16:11:14 warning UpdateBlocked pdb-zero
        16:11:14 warning DoesNotFit huge
        16:11:14 warning LimitLowered capped
        16:11:14 warning DoesNotFit quota
        16:11:25 error! DoesNotFit quota
        16:11:42 cleared LimitLowered capped
        16:11:42 error RecommendationCapped capped
        16:12:33 error! RecommendationCapped capped
        16:14:25 error! DoesNotFit huge
        16:16:46 warning DoesNotFit quota
        16:16:46 error NotAdmitted quota
        16:16:55 cleared NotAdmitted quota
        16:16:55 error! DoesNotFit quota
        16:16:57 warning DoesNotFit quota
        16:16:57 error NotAdmitted quota
        16:17:25 error! DoesNotFit quota
        16:17:42 cleared HpaConflict hpa
        16:17:42 warning RecommendationCapped huge
        16:17:42 cleared RecommendationCapped capped
        16:17:42 error! OutOfMemory capped
        16:17:42 cleared UpdateBlocked pdb-zero
        16:19:55 cleared OutOfMemory capped";
    /// A cap comes at 16:07:45 and at 16:27:34, and is reverted each time.
    cap_and_revert: "
        16:02:43 error! OutOfMemory web
        16:04:56 cleared OutOfMemory web
        16:07:45 warning LimitLowered web
        16:07:45 warning RecommendationCapped web
        16:08:10 cleared LimitLowered web
        16:08:10 error! RecommendationCapped web
        16:12:00 cleared RecommendationCapped web
        16:12:00 error! OutOfMemory web
        16:13:55 cleared OutOfMemory web
        16:27:34 warning LimitLowered web
        16:27:34 warning RecommendationCapped web
        16:28:10 cleared LimitLowered web
        16:28:10 error RecommendationCapped web
        16:29:03 error! RecommendationCapped web
        16:30:04 cleared RecommendationCapped web
        16:30:04 error! OutOfMemory web
        16:31:55 cleared OutOfMemory web";
}

#[test]
fn recommender_blind() {
    let expected = ["16:04:03 warning RecommendationStale web", "16:05:42 cleared RecommendationStale web"];
    assert_eq!(alarms(&replayed(scene("recommender-blind"))), expected);
}

#[test]
fn a_cap_and_its_revert_while_the_service_is_stopped_are_a_gap_with_evictions() {
    let is_early =
        |line: &String| serde_json::from_str::<Value>(line).unwrap()["at"].as_str() < Some("2027-01-02T16:27");
    let lines = scene("cap-and-revert");
    let mut stage = replayed(lines.iter().filter(|line| is_early(line)).cloned().collect());
    let events = lines.iter().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let last = events.rev().unique_by(|event| event["object"]["metadata"]["uid"].to_string()).collect_vec();
    stage.advance(std::time::Duration::from_secs(HOUR));
    for kind in [VPA, "Pod", "Event"] {
        let objects = last.iter().filter(|event| event["type"] != "DELETED").map(|event| &event["object"]);
        let is_watched = |it: &&Value| it["kind"] == kind && (kind != "Event" || it["reason"] == "EvictedByVPA");
        stage.list(kind, objects.filter(is_watched).map(Value::to_string)).unwrap();
    }
    let period = "since=2027-01-02T16:27:00Z&until=2027-01-02T16:32:00Z";
    let told = each(&stage.ask(&format!("/v1/namespaces/oom/vpas/web/timeline?{period}"))["items"], "/type");
    assert!(["Gap", "PodEvicted"].iter().all(|it| told.contains(&it.to_string())), "{told:?}");
    stage.raises_nothing();
}
