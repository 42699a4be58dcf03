//! `rebuild`.

use std::path::Path;

use crate::cli::outcome::Outcome;
use crate::cli::render::terminal;
use crate::store;

pub fn run(folder: &Path) -> anyhow::Result<Outcome> {
    let seq = terminal::showing_progress(|progress| store::rebuild(folder, progress))?;
    terminal::print(&format!("Rebuilt state and indexes from the log, up to event {seq}.\n"))?;
    Ok(Outcome::Fine)
}
