//! The service in this process, over a stopped service's store or a temporary one.
//!
//! Even a single question fills a store, because some rules read an object's first entry in the log. Such a
//! question has no budget.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{anyhow, bail};
use axum::body::Body;
use futures::{FutureExt, StreamExt, stream};
use tempfile::TempDir;
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;

use crate::cli::outcome::interruption;
use crate::cli::render::progress;
use crate::model::Settings;
use crate::query::{self, Frame};
use crate::service::{Input, Service, State};
use crate::source::cluster::Client;
use crate::source::{Phase, SourceProgress};
use crate::store::{Backup, Mode, UNWATCHED};

pub const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
/// A service waits for its cluster. A person would rather be told.
const FAILURES_TO_GIVE_UP: u32 = 2;

pub struct Local {
    pub state: Arc<State>,
    _ingestion: Option<(AbortOnDropHandle<anyhow::Result<()>>, TempDir)>,
}

impl Local {
    pub fn stored(path: &Path, settings: Settings) -> anyhow::Result<Self> {
        let service = progress::on_store(|progress| Service::open(path, Mode::Inspect, settings, true, progress))?;
        Ok(Self { state: service.state, _ingestion: None })
    }

    pub fn backup(&self) -> anyhow::Result<Body> {
        let chunks =
            query::evaluate(&self.state, &Frame::default(), None, |context| Ok(Backup::begin(context.snapshot)?))?;
        // An interruption is noticed between two chunks.
        Ok(Body::from_stream(stream::iter(chunks).then(|chunk| tokio::task::yield_now().map(|()| chunk))))
    }

    pub async fn synced(input: Input, settings: Settings) -> anyhow::Result<Self> {
        let interruption = interruption()?;
        let folder = tempfile::Builder::new()
            .prefix("vpa-index-")
            .tempdir()
            .map_err(|error| anyhow!("cannot make a temporary store: {error}; set TMPDIR"))?;
        let service = Service::open(folder.path(), Mode::Temporary, settings, false, UNWATCHED)?;
        let state = Arc::clone(&service.state);
        let clients = match &input {
            Input::Clusters(clusters) => {
                Vec::from_iter(clusters.management.iter().chain([&clusters.workload]).cloned())
            }
            Input::Files(_) | Input::Example => Vec::new(),
        };
        let _probes = JoinSet::from_iter(clients.into_iter().map(Client::give_up_when_frozen));
        let mut ingestion = AbortOnDropHandle::new(tokio::spawn(service.run(input, state.stopping.clone())));
        tokio::select! {
            ready = until_ready(&state) => ready?,
            ended = &mut ingestion => ended??,
            () = interruption => bail!("interrupted"),
        }
        Ok(Self { state, _ingestion: Some((ingestion, folder)) })
    }
}

async fn until_ready(state: &State) -> anyhow::Result<()> {
    let bar = progress::bar("{spinner} reading: {msg}");
    // Files are loaded at once, and a repository may have hundreds of alternatives to load.
    let mut pause = Duration::from_millis(1);
    loop {
        let sources: Vec<SourceProgress> = state.statuses.sources().into_values().collect();
        let failing = sources.iter().find(|it| it.failures >= FAILURES_TO_GIVE_UP).and_then(|it| it.error.as_ref());
        if state.is_synced() || failing.is_some() && state.is_ready() {
            return Ok(());
        }
        if let Some(cause) =
            failing.filter(|_| sources.iter().all(|it| !matches!(it.phase, Phase::Watching | Phase::Listing)))
        {
            bail!("{cause}; check the kubeconfig and its context, or read files with --from");
        }
        if let Some(cause) = &state.store.health().borrow().stalled {
            bail!("{cause}; set TMPDIR to a folder with room");
        }
        let (done, listed) = (
            sources.iter().filter(|it| it.phase.is_settled()).count(),
            sources.iter().map(|it| it.listed).sum::<u64>(),
        );
        let objects = if listed > 0 { format!(", {listed} objects") } else { String::new() };
        bar.set_message(format!("{done} of {} kinds{objects}", sources.len()));
        tokio::time::sleep(pause).await;
        pause = pause.mul_f64(1.1).min(Duration::from_millis(10));
    }
}
