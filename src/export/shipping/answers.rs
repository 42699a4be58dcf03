//! The present: what the service's own routes answer about each namespace, sent whenever that has changed.
//!
//! Recommendations change every answer every minute, so a route rests after each pass, for longer the
//! more it had to send.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Router;
use axum::body::Body;
use http_body_util::BodyExt;
use itertools::Itertools;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::task::block_in_place;
use tower::ServiceExt;

use crate::api::MAX_PAGE;
use crate::export::batch::Batch;
use crate::export::database::Database;
use crate::export::records::{AnswerRow, Notes, Route, Sender, Sent, WHOLE_CLUSTER};
use crate::model::{Seq, Settings, Time};
use crate::rules::Read;
use crate::rules::findings::{self, Finding};
use crate::rules::sizing::{self, Totals};
use crate::service::State;

const REST_PER_ITEM: Duration = Duration::from_millis(25);
/// A route rests at least this many times as long as it took to ask.
const REST_FACTOR: u32 = 20;
const LONGEST_REST: Duration = Duration::from_secs(300);
/// All is sent again this often, which keeps its rows from expiring and mends any that were lost.
const REFRESH_EVERY: Duration = Duration::from_secs(3_600);

/// What ClickHouse has of one route.
pub struct Answers {
    pub route: Route,
    /// By namespace. `None` where a row may or may not have arrived.
    hashes: BTreeMap<String, Option<u64>>,
    hasher: RandomState,
    /// What the last pass began with.
    basis: Option<(Seq, Arc<Settings>)>,
    due: Instant,
    /// The last pass that sent everything, and the last of any kind.
    pub refreshed: Time,
    pub compared: Time,
}

/// A page, or a problem.
#[derive(Deserialize)]
struct Page {
    #[serde(default)]
    items: Vec<Box<RawValue>>,
    #[serde(default)]
    unknown: Vec<String>,
    #[serde(default)]
    totals: Vec<Totals>,
    r#continue: Option<String>,
    detail: Option<String>,
}

pub struct Pass<'a> {
    pub state: &'a State,
    pub router: &'a Router,
    pub database: &'a Database,
    pub sender: &'a Sender,
    pub now: Time,
}

impl Answers {
    pub fn new(route: Route) -> Self {
        let (hashes, hasher, basis, refreshed, compared) = Default::default();
        Self { route, hashes, hasher, basis, due: Instant::now(), refreshed, compared }
    }

    pub async fn ship_if_due(&mut self, pass: &Pass<'_>) -> anyhow::Result<()> {
        if Instant::now() < self.due {
            return Ok(());
        }
        let (settings, is_refresh) = (pass.state.settings(), pass.now.since(self.refreshed) >= REFRESH_EVERY);
        let (seq, live, changed) = block_in_place(|| self.survey(pass.state, &settings, is_refresh))?;
        let gone = self.hashes.keys().filter(|it| !live.contains(*it) && *it != WHOLE_CLUSTER).cloned().collect_vec();
        let (mut batch, mut unacknowledged, mut sent, mut spent) = (Batch::default(), Vec::new(), 0, Duration::ZERO);
        for namespace in changed.iter().chain(&gone) {
            let (started, is_gone) = (Instant::now(), !live.contains(namespace) && namespace != WHOLE_CLUSTER);
            let (items, notes) = if is_gone { Default::default() } else { self.ask(pass.router, namespace).await? };
            let (count, items, notes) = (items.len(), serde_json::to_string(&items)?, serde_json::to_string(&notes)?);
            let hash = self.hasher.hash_one((&items, &notes));
            if is_refresh || is_gone || self.hashes.get(namespace) != Some(&Some(hash)) {
                let row = AnswerRow { route: self.route, namespace, sent_ms: pass.now.0, items: &items, notes: &notes };
                block_in_place(|| batch.push(&Sent { by: pass.sender, row }))?;
                self.hashes.insert(namespace.clone(), None);
                unacknowledged.push((namespace.clone(), Some(hash)));
                sent += count;
            }
            spent += started.elapsed();
            if batch.is_full() {
                pass.database.insert("answers", std::mem::take(&mut batch)).await?;
                self.hashes.extend(unacknowledged.drain(..));
            }
        }
        pass.database.insert("answers", batch).await?;
        self.hashes.extend(unacknowledged);
        self.hashes.retain(|namespace, _| live.contains(namespace) || namespace == WHOLE_CLUSTER);

        let rest = REST_PER_ITEM.saturating_mul(sent.try_into().unwrap_or(u32::MAX)).max(REST_FACTOR * spent);
        (self.basis, self.compared) = (Some((seq, settings)), pass.now);
        // The first pass sends all, which says nothing of how much changes.
        self.due = Instant::now() + if is_refresh { REST_FACTOR * spent } else { rest }.min(LONGEST_REST);
        self.refreshed = if is_refresh { pass.now } else { self.refreshed };
        Ok(())
    }

    /// The last event, the namespaces that hold anything, and those to ask about.
    fn survey(
        &self,
        state: &State,
        settings: &Arc<Settings>,
        is_refresh: bool,
    ) -> Read<(Seq, BTreeSet<String>, Vec<String>)> {
        let snapshot = state.store.snapshot()?;
        let mut live = sizing::namespaces(&snapshot, &settings.cluster_api)?;
        live.extend(findings::namespaces(&snapshot, settings)?.into_iter().filter(|it| !it.is_empty()));
        // Findings also change with the time, and are kept ready.
        let basis =
            self.basis.as_ref().filter(|(_, used)| used == settings && !is_refresh && self.route != Route::Findings);
        let is_changed = |namespace: &&String| {
            basis.is_none_or(|(seq, _)| snapshot.revisions().last_in(namespace) > *seq)
                || self.hashes.get(*namespace).is_none_or(Option::is_none)
        };
        let mut changed = live.iter().filter(is_changed).cloned().collect_vec();
        changed.extend(basis.is_none_or(|(seq, _)| snapshot.head().seq > *seq).then(|| WHOLE_CLUSTER.to_owned()));
        Ok((snapshot.head().seq, live, changed))
    }

    async fn ask(&self, router: &Router, namespace: &str) -> anyhow::Result<(Vec<Box<RawValue>>, Notes)> {
        let (is_whole, mut token) = (namespace == WHOLE_CLUSTER, String::new());
        // Only findings can be in no namespace, or learn on a later page what they could not see.
        let is_first_enough = is_whole && self.route != Route::Findings;
        let (limit, only) = (if is_first_enough { 1 } else { MAX_PAGE }, if is_whole { "" } else { namespace });
        let is_in_none =
            |item: &RawValue| serde_json::from_str(item.get()).is_ok_and(|it: Finding| it.object.namespace.is_empty());
        let (mut items, mut notes) = (Vec::new(), Notes::default());
        loop {
            let query = serde_urlencoded::to_string([
                ("namespace", only),
                ("limit", &limit.to_string()),
                ("continue", &token),
            ])?;
            let request = http::Request::get(format!("/v1/{}?{query}", self.route)).body(Body::empty())?;
            let page: Page =
                serde_json::from_slice(&router.clone().oneshot(request).await?.collect().await?.to_bytes())?;
            if page.detail.is_some() {
                return Ok((Vec::new(), Notes { error: page.detail, ..Notes::default() }));
            }
            items.extend(page.items.into_iter().filter(|item| !is_whole || is_in_none(item)));
            notes.unknown = notes.unknown.into_iter().chain(page.unknown).unique().collect();
            notes.totals = if is_whole { Vec::new() } else { page.totals };
            match page.r#continue.filter(|_| !is_first_enough) {
                Some(next) => token = next,
                None => return Ok((items, notes)),
            }
        }
    }
}
