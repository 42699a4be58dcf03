//! What VPA has learned, and the copies that are kept of it.

use std::time::Duration;

use super::table::{Columns, Table, age, or_dash};
use super::terminal::{RED, YELLOW, paint};
use crate::model::{Time, show_duration};
use crate::query::checkpoints::CheckpointSummary;
use crate::rules::learning::Learning;

/// `8 days`, or `5 min!` for a target that may be far off.
pub fn learned(learning: Option<Learning>) -> String {
    match learning {
        Some(learning) if learning.tentative => paint(YELLOW, format_args!("{}!", learning.duration())),
        known => or_dash(known.map(Learning::duration)),
    }
}

pub fn checkpoints_table(checkpoints: &[CheckpointSummary], columns: Columns, now: Time) -> String {
    let headings = ["NAMESPACE", "VPA", "CONTAINER", "LEARNED", "SINCE", "SAMPLES", "WRITTEN", "COPIES", "NOTE"];
    let note = |item: &CheckpointSummary| match item.learning {
        _ if item.deleted => paint(RED, "deleted"),
        Learning { reset: Some(reset), .. } => paint(RED, format_args!("reset at {}", reset.in_seconds())),
        Learning { tentative: true, .. } => paint(YELLOW, "under a day"),
        _ => String::new(),
    };
    let mut table = Table::new(&headings)
        .only_if(columns.namespace, "NAMESPACE")
        .only_if(checkpoints.iter().any(|item| !note(item).is_empty()), "NOTE");
    for item in checkpoints {
        table.row([
            item.vpa.namespace.to_string(),
            item.vpa.name.to_string(),
            item.container.clone(),
            item.learning.duration(),
            or_dash(item.learning.since.map(Time::in_seconds)),
            item.learning.samples.to_string(),
            or_dash(item.written.map(|_| format!("{} ago", age(item.written, now)))),
            item.copies.as_ref().map_or(0, Vec::len).to_string(),
            note(item),
        ]);
    }
    table.render()
}

/// Each time is exact, so that it can be given as `--at`.
pub fn copies_table(checkpoints: &[CheckpointSummary]) -> String {
    let mut table = Table::new(&["CONTAINER", "COPY AT", "LEARNED", "SAMPLES", "ENDED BY"]);
    for item in checkpoints {
        for copy in item.copies.iter().flatten() {
            table.row([
                item.container.clone(),
                copy.time.to_string(),
                show_duration(Duration::from_secs(copy.seconds)),
                copy.samples.to_string(),
                copy.before.map(|end| end.to_string()).unwrap_or_default(),
            ]);
        }
    }
    table.render()
}
