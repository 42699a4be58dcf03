//! The timeline of a time that was not watched.

use super::*;
use crate::support::objects::{app, audit_entry, pod};

fn at(minute: u64) -> String {
    format!("2026-01-01T00:{minute:02}:00.000Z")
}

/// In an outage from minute 2 to 30, `web-0` is evicted at minute 10 and `web-1` at 20. Each is replaced at once.
fn outage() -> Stage {
    let mut stage = Stage::web(2, "Recreate");
    stage.wait_until(&at(2));
    // The pods' watch is last heard from here.
    stage.patch("Pod", "web-0", json!({}));
    stage.advance(std::time::Duration::from_secs(28 * MINUTE));
    let evictions = [("web-0", 10), ("web-1", 20)]
        .map(|(name, minute)| eviction_event(&stage.object("Pod", name)).created(&at(minute)).to_string());
    let replacements = [("a-second", 20), ("b-first", 10)].map(|(name, minute)| {
        let replacement = pod("shop", name, "web").owned_by(&app("shop", "web")[1]).with(admitted("1", "1Gi"));
        replacement.created(&at(minute)).to_string()
    });
    stage.list("Pod", replacements).unwrap();
    stage.list("Event", evictions).unwrap();
    stage
}

const STORY: [&str; 6] = ["web", "", "web-0", "b-first", "web-1", "a-second"];

#[test]
fn what_a_list_found_is_marked_and_ordered_by_its_own_time() {
    let items = outage().timeline("");
    assert_eq!(each(&items, "/object/name"), STORY);
    assert_eq!(each(&items, "/inferred")[2..], ["true"; 4]);
    assert_eq!(each(&items, "/objectTime")[2..], [10, 10, 20, 20].map(at));
}

#[test]
fn it_has_that_order_page_by_page() {
    let (stage, mut names, mut token) = (outage(), Vec::new(), Some(String::new()));
    while let Some(next) = token {
        let page = stage.ask(&format!("/v1/namespaces/shop/vpas/web/timeline?limit=1&continue={next}"));
        names.extend(each(&page["items"], "/object/name"));
        token = page["continue"].as_str().map(str::to_owned);
    }
    assert_eq!(names, STORY);
}

#[test]
fn a_period_inside_a_gap_has_the_gap_and_what_happened_then() {
    let items = outage().timeline(&format!("?since={}&until={}", at(5), at(15)));
    assert_eq!(each(&items, "/type"), ["Gap", "PodEvicted", "PodAdmitted"]);
}

#[test]
fn a_period_before_a_gap_has_nothing_of_it() {
    assert_eq!(each(&outage().timeline("?until=2026-01-01T00:01:30Z"), "/type"), ["Created"]);
}

#[test]
fn the_table_marks_what_a_list_found_and_gives_its_own_time() {
    let shown = outage().run("timeline web -n shop");
    let cells = row(&shown, &["Pod/web-0"]);
    assert_eq!((cells[0], cells[3]), ("2026-01-01T00:10:00Z", "evicted by VPA (inferred from a list)"));
}

#[test]
fn the_audited_writes_of_its_objects_stand_in_their_place() {
    let mut stage = outage();
    let entries = [stage.object("Pod", "web-1"), pod("shop", "unrelated", "other")]
        .map(|pod| audit_entry("patch", &pod, "team-a", &at(15)).to_string());
    stage.audit(&entries.join("\n")).unwrap();
    stage.wait(10);
    stage.log_identities().unwrap();
    let items = stage.timeline("");
    assert_eq!(each(&items, "/type")[3..6], ["PodAdmitted", "Write", "PodEvicted"]);
    assert_eq!(each(&stage.told("Write"), "/user/name"), ["team-a"]);
}

#[test]
fn the_table_folds_no_writes_of_different_users() {
    let mut stage = outage();
    let writes = [("team-a", 12), ("team-a", 13), ("team-b", 14)]
        .map(|(user, minute)| audit_entry("patch", &stage.object("Pod", "web-1"), user, &at(minute)).to_string());
    stage.audit(&writes.join("\n")).unwrap();
    stage.wait(10);
    stage.log_identities().unwrap();
    let shown = stage.run("timeline web -n shop");
    assert_eq!(row(&shown, &["team-b (probably)"])[0], "2026-01-01T00:14:00Z");
}
