//! `rebuild`.

use std::path::Path;

use crate::cli::outcome::Outcome;
use crate::cli::render::{progress, terminal};
use crate::store;

pub fn run(folder: &Path) -> anyhow::Result<Outcome> {
    let seq = progress::on_store(|progress| store::rebuild(folder, progress))?;
    terminal::print(&format!("Rebuilt state and indexes from the log, up to event {seq}.\n"))?;
    Ok(Outcome::Fine)
}
