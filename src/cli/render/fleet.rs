//! A fleet's clusters, with how fresh each is.

use itertools::Itertools;

use super::table::{Table, age};
use super::terminal::{GREEN, RED, YELLOW, paint};
use crate::export::fleet::MemberStatus;
use crate::model::Time;

pub fn members_table(members: &[MemberStatus], now: Time) -> String {
    let mut table = Table::new(&["CLUSTER", "STATE", "HEARD", "LOG", "ANSWERS", "REPLICAS", "VERSION", "CLASSES"]);
    for it in members {
        let state = match (it.stale, it.synced) {
            (true, _) => paint(RED, "stale"),
            (false, false) => paint(YELLOW, "not synced"),
            (false, true) => paint(GREEN, "synced"),
        };
        let ago = |time| if time == Time(0) { "never".to_owned() } else { format!("{} ago", age(Some(time), now)) };
        let [heard, log, answers] = [it.last_heard, it.shipped_until, it.answered].map(ago);
        let (replicas, classes) = (it.replicas.to_string(), it.classes.iter().join(","));
        table.row([it.cluster_name.clone(), state, heard, log, answers, replicas, it.version.clone(), classes]);
    }
    table.render()
}
