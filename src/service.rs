//! Builds and supervises the running service.
//!
//! ```text
//! supervisor ─starts─► watchers ─┐
//! files ─────────────────────────┼─ Sink ─► pump (the writer's thread) ─► store ─► api
//! findings, settings ────────────┘
//! ```
//!
//! Queries are answered from the moment that the store is open, whatever the sources are doing.

mod findings;
mod plan;
mod pump;
mod reconfigure;
mod supervisor;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;

use crate::api::App;
use crate::config::ClusterFlags;
use crate::model::{Change, Cluster, Settings, SourceState};
use crate::rules::View;
use crate::source::cluster::{Client, Kubeconfig};
use crate::source::files::{self, Contents};
use crate::source::{Phase, Sink};
use crate::store::{Mode, Progress, Store, Writer};
use supervisor::Supervisor;

/// Where the objects come from.
pub enum Input {
    Clusters(Box<Clusters>),
    Files(Contents),
}

pub struct Clusters {
    pub workload: Client,
    pub management: Option<Client>,
    pub capi_version: Option<String>,
    pub config_map: Option<(String, String)>,
    pub reconcile_every: Duration,
}

impl Input {
    /// Reads the files, or the kubeconfigs. Nothing is written, and no cluster is asked yet.
    pub async fn prepare(
        flags: &ClusterFlags,
        settings: &Settings,
        namespace: &str,
        timeout: Duration,
    ) -> anyhow::Result<Self> {
        if !flags.from.is_empty() {
            let contents =
                files::read(&flags.from).and_then(|it| it.contents(&settings.cluster_api, namespace, |_| None));
            return contents.map(Self::Files).map_err(anyhow::Error::msg);
        }
        let workload = Kubeconfig { path: flags.kubeconfig.clone(), context: flags.context.clone() };
        let mut management = None;
        if flags.cloud_config.is_some() {
            let config = Kubeconfig { path: flags.cloud_config.clone(), context: None };
            management = Some(config.client(timeout).await.map_err(|cause| anyhow!("--cloud-config: {cause}"))?);
        }
        Ok(Self::Clusters(Box::new(Clusters {
            workload: workload.client(timeout).await.map_err(anyhow::Error::msg)?,
            management,
            capi_version: flags.capi_version.clone().filter(|version| !version.is_empty()),
            config_map: None,
            reconcile_every: Duration::MAX,
        })))
    }
}

pub struct Service {
    pub app: Arc<App>,
    writer: Writer,
    flags: Settings,
}

impl Service {
    /// With `overridden`, the last good live overrides apply from the start.
    pub fn open(
        path: &Path,
        mode: Mode,
        flags: Settings,
        overridden: bool,
        progress: Progress<'_>,
    ) -> anyhow::Result<Self> {
        let (store, writer) = Store::open(path, mode, progress)?;
        let settings = if overridden { reconfigure::last_good(&*store.read()?, &flags)? } else { flags.clone() };
        Ok(Self { app: Arc::new(App::new(store, settings)), writer, flags })
    }

    /// Ingests until told to stop, and then commits what is queued.
    pub async fn run(self, input: Input, stop: CancellationToken) -> anyhow::Result<()> {
        let Self { app, mut writer, flags } = self;
        let (clusters, mut files) = match input {
            Input::Clusters(clusters) => (Some(clusters), None),
            Input::Files(contents) => (None, Some(contents)),
        };
        loop {
            let (sink, queue) = Sink::channel();
            let (give_up, settings, board) =
                (writer.wait_out_faults(), app.settings.subscribe(), Arc::clone(&app.board));
            let pump = spawn_blocking(move || (pump::run(&mut writer, queue, &settings, &board), writer));
            let sources = async {
                match (&clusters, files.take()) {
                    (Some(clusters), _) => Supervisor::new(&app, clusters, &flags, &sink)?.run().await,
                    (None, Some(contents)) => load(&app, contents, &sink).await,
                    (None, None) => Ok(()),
                }
            };
            let mut health = app.store.health();
            let outcome = tokio::select! {
                biased;
                () = stop.cancelled() => Ok(()),
                () = sink.closed() => Ok(()),
                _ = health.wait_for(|health| health.damage.is_some()) => Ok(()),
                Err(error) = sources => Err(error),
            };
            drop(sink);
            give_up.store(true, Ordering::Relaxed);
            let pumped;
            (pumped, writer) = pump.await.context("the writer crashed")?;

            let outcome = pumped.map_err(anyhow::Error::from).and(outcome);
            let Some(cause) = damage_in(&outcome).or_else(|| health.borrow().damage.clone()) else { return outcome };
            app.store.report_damage(&cause);
            if stop.is_cancelled() || clusters.is_none() {
                bail!("the store is damaged: {cause}; the next start recovers what it can");
            }
            tokio::task::block_in_place(|| writer.recover(&cause))?;
        }
    }
}

fn damage_in(outcome: &anyhow::Result<()>) -> Option<String> {
    let error = outcome.as_ref().err()?;
    match error.downcast_ref::<crate::rules::ReadError>() {
        Some(crate::rules::ReadError::Damaged(cause)) => Some(cause.clone()),
        _ => error.downcast_ref::<crate::store::StoreError>()?.damage().map(str::to_owned),
    }
}

async fn load(app: &App, contents: Contents, sink: &Sink) -> anyhow::Result<()> {
    let settings = app.settings();
    let changes = {
        let snapshot = app.store.read()?;
        if snapshot.head().clusters.contains_key(&Cluster::Workload) {
            bail!(
                "this data folder holds a cluster's history, which files would overwrite; give them another --data-dir"
            );
        }
        contents.into_changes(snapshot.sources(), |row| plan::scopes_in_files(row, &settings))
    };
    for change in changes {
        match &change {
            Change::ListFinished { source, .. } => app.board.update(source, |it| it.phase = Phase::Loaded),
            Change::Unavailable { source, state: SourceState::NotInFiles } => {
                app.board.update(source, |it| it.phase = Phase::NotInFiles)
            }
            _ => {}
        }
        sink.send(change).await?;
    }
    sink.committed().await?;
    findings::FindingLog::default().record(app, sink).await?;
    app.board.declare_synced();
    Ok(())
}
