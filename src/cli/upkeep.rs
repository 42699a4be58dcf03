//! `backup`, `restore`, `verify` and `rebuild`.

use std::fs::File;
use std::io::{IsTerminal, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use axum::body::Body;
use bytesize::ByteSize;
use clap::Args;
use http_body_util::BodyExt;

use super::Outcome;
use super::args::ServerFlags;
use super::local::Local;
use super::query::Backend;
use super::remote::{ANSWER_TIMEOUT, Remote};
use super::terminal;
use crate::model::Settings;
use crate::store;

#[derive(Args)]
pub struct BackupArgs {
    /// Where to write it; - is standard output
    file: PathBuf,
    #[command(flatten)]
    service: ServerFlags,
}

pub async fn backup(BackupArgs { file, service }: BackupArgs) -> anyhow::Result<Outcome> {
    let backend = match (&service.server, &service.data_dir) {
        (Some(url), _) => Backend::Remote(Box::new(Remote::new(url, &service)?)),
        (None, Some(path)) => Backend::Local(Local::stored(path, Settings::default())?),
        (None, None) => bail!("say what to back up: --server for a running service, or --data-dir for a stopped one"),
    };
    let body = backend.send(http::Request::get("/v1/backup").body(Body::empty())?).await?;
    if file.as_os_str() == "-" {
        anyhow::ensure!(
            !std::io::stdout().is_terminal(),
            "a backup is not for a terminal; name a file or redirect the output"
        );
        download(body, &mut std::io::stdout()).await?;
        return Ok(Outcome::Fine);
    }
    // An earlier backup of the same name is replaced only by a whole one.
    let failed = || format!("cannot write {}", file.display());
    anyhow::ensure!(
        !file.exists() || file.is_file(),
        "{} is not a regular file; to write to a pipe, use -",
        file.display()
    );
    let interruption = super::interruption()?;
    let folder = file.parent().filter(|it| !it.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let mut partial = tempfile::Builder::new().prefix(".vpa-index-").tempfile_in(folder).with_context(failed)?;
    let size = tokio::select! {
        size = download(body, &mut partial) => size?,
        () = interruption => bail!("interrupted"),
    };
    partial.as_file().sync_all().with_context(failed)?;
    partial.persist(&file).with_context(failed)?;
    terminal::note(&format!("Wrote {} ({}).", file.display(), ByteSize(size)));
    Ok(Outcome::Fine)
}

async fn download(mut body: Body, out: &mut impl Write) -> anyhow::Result<u64> {
    let (bar, mut size) = (terminal::progress("{spinner} backing up: {bytes}"), 0);
    while let Some(frame) = tokio::time::timeout(ANSWER_TIMEOUT, body.frame()).await.context("the backup stalled")? {
        let bytes = frame.context("the backup was cut short")?.into_data().unwrap_or_default();
        out.write_all(&bytes).and_then(|()| out.flush()).context("cannot write the backup")?;
        size += bytes.len() as u64;
        bar.set_position(size);
    }
    Ok(size)
}

pub fn restore(file: &Path, folder: &Path) -> anyhow::Result<Outcome> {
    let backup: Box<dyn Read> = match file.as_os_str() == "-" {
        true => Box::new(std::io::stdin()),
        false => Box::new(File::open(file).with_context(|| format!("cannot read {}", file.display()))?),
    };
    let seq = terminal::showing_progress(|progress| store::restore(backup, folder, progress))?;
    terminal::print(&format!("Restored {} up to event {seq}.\n", folder.display()))?;
    Ok(Outcome::Fine)
}

pub fn rebuild(folder: &Path) -> anyhow::Result<Outcome> {
    let seq = terminal::showing_progress(|progress| store::rebuild(folder, progress))?;
    terminal::print(&format!("Rebuilt state and indexes from the log, up to event {seq}.\n"))?;
    Ok(Outcome::Fine)
}

pub fn verify(folder: &Path) -> anyhow::Result<Outcome> {
    let report = terminal::showing_progress(|progress| store::verify(folder, progress))?;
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
