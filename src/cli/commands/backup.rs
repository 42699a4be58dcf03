//! `backup`.

use std::io::{IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use axum::body::Body;
use bytesize::ByteSize;
use clap::Args;
use http_body_util::BodyExt;

use crate::cli::client::backend::Backend;
use crate::cli::client::local::Local;
use crate::cli::client::remote::{ANSWER_TIMEOUT, Remote};
use crate::cli::flags::ServerFlags;
use crate::cli::outcome::{Outcome, interruption};
use crate::cli::render::terminal;
use crate::model::Settings;

#[derive(Args)]
pub struct BackupArgs {
    /// Where to write it; - is standard output
    file: PathBuf,
    #[command(flatten)]
    service: ServerFlags,
}

pub async fn run(BackupArgs { file, service }: BackupArgs) -> anyhow::Result<Outcome> {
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
    let interruption = interruption()?;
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
