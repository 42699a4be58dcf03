//! `restore`.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::Context;

use crate::cli::outcome::Outcome;
use crate::cli::render::{progress, terminal};
use crate::store;

pub fn run(file: &Path, folder: &Path) -> anyhow::Result<Outcome> {
    let backup: Box<dyn Read> = match file.as_os_str() == "-" {
        true => Box::new(std::io::stdin()),
        false => Box::new(File::open(file).with_context(|| format!("cannot read {}", file.display()))?),
    };
    let seq = progress::on_store(|progress| store::restore(backup, folder, progress))?;
    terminal::print(&format!("Restored {} up to event {seq}.\n", folder.display()))?;
    Ok(Outcome::Fine)
}
