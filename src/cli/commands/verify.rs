//! `verify`.

use std::path::Path;

use crate::cli::outcome::Outcome;
use crate::cli::render::{progress, terminal};
use crate::store;

pub fn run(folder: &Path) -> anyhow::Result<Outcome> {
    let report = progress::on_store(|progress| store::verify(folder, progress))?;
    let conclusion = if !report.damage.is_empty() {
        "The store is damaged. Restore a backup into a new folder, or let `serve` set the damaged part aside.".into()
    } else if !report.mismatches.is_empty() {
        "The log is sound, but the indexes differ from it. `rebuild` mends that.".into()
    } else if !report.repeats.is_empty() {
        "Nothing is lost, but the log replays some events. The edits that it shows there did not happen.".into()
    } else {
        format!("The store is sound: {} events, {} objects.", report.entries, report.objects)
    };
    let problems = [report.damage, report.mismatches, report.repeats].concat();
    let lines = problems.iter().map(|problem| format!("{}\n", problem.escape_debug()));
    terminal::print(&format!("{}{conclusion}\n", lines.collect::<String>()))?;
    Ok(Outcome::error_if(!problems.is_empty()))
}
