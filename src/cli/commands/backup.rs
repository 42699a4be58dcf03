//! `backup`.

use std::io::{IsTerminal, Write};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use axum::body::Body;
use bytesize::ByteSize;
use clap::Args;
use http_body_util::BodyExt;
use itertools::Itertools;
use jiff::Timestamp;
use jiff::civil::DateTime;

use crate::cli::client::backend::Backend;
use crate::cli::client::local::Local;
use crate::cli::client::remote::{ANSWER_TIMEOUT, Remote};
use crate::cli::flags::ServerFlags;
use crate::cli::outcome::{Outcome, interruption};
use crate::cli::render::{progress, terminal};
use crate::model::Settings;
use crate::source::cluster::Kubeconfig;

const DATED_NAME: &str = "vpa-index-%Y%m%dT%H%M%SZ.backup";

#[derive(Args)]
pub struct BackupArgs {
    /// Where to write it; - is standard output. In a folder, it is named for the time
    file: PathBuf,
    /// In a folder, then delete all but this many of the backups so named
    #[arg(long, value_name = "COUNT")]
    keep: Option<NonZeroUsize>,
    #[command(flatten)]
    service: ServerFlags,
    /// The kubeconfig for --in-cluster
    #[arg(long, env = "VPA_INDEX_KUBECONFIG", value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// That kubeconfig's context
    #[arg(long, env = "VPA_INDEX_CONTEXT", value_name = "NAME")]
    context: Option<String>,
}

pub async fn run(BackupArgs { file, keep, service, kubeconfig, context }: BackupArgs) -> anyhow::Result<Outcome> {
    let is_folder = file.is_dir() && file.as_os_str() != "-";
    let needs_folder = keep.is_some() || file.as_os_str().as_encoded_bytes().ends_with(b"/");
    anyhow::ensure!(is_folder || !needs_folder, "{} is no folder", file.display());
    let file = if is_folder { file.join(Timestamp::now().strftime(DATED_NAME).to_string()) } else { file };
    let backend =
        match (Remote::named_by(&service, &Kubeconfig { path: kubeconfig, context }).await?, &service.data_dir) {
            (Some(remote), _) => Backend::Remote(Box::new(remote)),
            (None, Some(path)) => Backend::Local(Local::stored(path, Settings::default())?),
            (None, None) => bail!(
                "say what to back up: --server or --in-cluster for a running service, or --data-dir for a stopped one"
            ),
        };
    let body = backend.backup().await?;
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
    if let Some(keep) = keep {
        delete_old(folder, &file, keep)
            .with_context(|| format!("cannot delete the old backups in {}", folder.display()))?;
    }
    Ok(Outcome::Fine)
}

/// A backup that is dated later than the new one neither goes nor counts.
fn delete_old(folder: &Path, new: &Path, keep: NonZeroUsize) -> std::io::Result<()> {
    // The new one's name must outlast a power cut before the others go.
    std::fs::File::open(folder)?.sync_all()?;
    let is_dated = |path: &PathBuf| {
        path.file_name().is_some_and(|it| DateTime::strptime(DATED_NAME, it.as_encoded_bytes()).is_ok())
    };
    let paths: Vec<PathBuf> = std::fs::read_dir(folder)?.map_ok(|it| it.path()).try_collect()?;
    let older = paths.into_iter().filter(|path| is_dated(path) && path.as_path() < new).sorted().rev();
    older.skip(keep.get() - 1).try_for_each(std::fs::remove_file)
}

async fn download(mut body: Body, out: &mut impl Write) -> anyhow::Result<u64> {
    let (bar, mut size) = (progress::bar("{spinner} backing up: {bytes}"), 0);
    while let Some(frame) = tokio::time::timeout(ANSWER_TIMEOUT, body.frame()).await.context("the backup stalled")? {
        let bytes = frame.context("the backup was cut short")?.into_data().unwrap_or_default();
        out.write_all(&bytes).and_then(|()| out.flush()).context("cannot write the backup")?;
        size += bytes.len() as u64;
        bar.set_position(size);
    }
    Ok(size)
}
