//! The present: what the service answers about each namespace, sent whenever that has changed.
//!
//! Recommendations change every answer every minute, so a route rests after each pass, for longer the
//! more it had to send. A namespace that is slow to ask about rests by itself, and holds up no other.

use std::collections::{BTreeMap, VecDeque};
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::{Duration, Instant};

use itertools::Itertools;
use tokio::task::block_in_place;

use super::asking::{Answer, Reply, ask};
use crate::export::batch::Batch;
use crate::export::database::Database;
use crate::export::records::{AnswerRow, NAMESPACES, Route, Sender, Sent, WHOLE_CLUSTER};
use crate::model::{Read, Seq, Settings, Time};
use crate::rules::{findings, sizing};
use crate::service::State;

const REST_PER_ITEM: Duration = Duration::from_millis(25);
/// A namespace rests this many times as long as it took to ask about.
const REST_FACTOR: u32 = 20;
/// The whole route also rests for each namespace's rest, up to this long for each.
const SHARED_REST: Duration = Duration::from_secs(2);
const LONGEST_REST: Duration = Duration::from_secs(300);
/// After this long, a pass makes way for the log and the heartbeat, and goes on in the next turn.
const LONGEST_STRETCH: Duration = Duration::from_secs(3);
/// All is sent again this often, which keeps its rows from expiring.
const REFRESH_EVERY: Duration = Duration::from_secs(3_600);

/// What ClickHouse has of one route.
pub struct Answers {
    pub route: Route,
    namespaces: BTreeMap<String, Shipped>,
    /// The hash of the list of namespaces, if that is known to have arrived.
    listed: Option<u64>,
    hasher: RandomState,
    settings: Option<Arc<Settings>>,
    unfinished: Option<Pass>,
    due: Instant,
    refresh_due: Instant,
    /// Every namespace's answer was right at this time or later.
    pub compared: Time,
    /// Why an answer is missing or overdue.
    pub unanswered: Option<String>,
}

#[derive(Default)]
struct Shipped {
    /// `None` where a row may or may not have arrived.
    hash: Option<u64>,
    /// The last event that the answer knew of. `None` if it must be asked for again, whatever has changed.
    basis: Option<Seq>,
    compared: Time,
    rests_until: Option<Instant>,
    deferred: Option<String>,
}

struct Pass {
    /// The store's last event and the time, as they were when the pass began.
    began: (Seq, Time),
    waiting: VecDeque<String>,
    rest_for_asking: Duration,
    rest_for_sending: Duration,
}

pub struct Shipment<'a> {
    pub state: &'a State,
    pub database: &'a Database,
    pub sender: &'a Sender,
}

impl Shipment<'_> {
    fn add(&self, batch: &mut Batch, [route, namespace, items, notes]: [&str; 4]) -> std::io::Result<()> {
        let row = AnswerRow { route, namespace, clock_ms: Time::now(), items, notes };
        block_in_place(|| batch.push(&Sent { by: self.sender, row }))
    }
}

impl Answers {
    pub fn new(route: Route) -> Self {
        let (namespaces, listed, hasher, settings, unfinished, compared) = Default::default();
        let (due, refresh_due) = (Instant::now(), Instant::now());
        let unanswered = Some("its service has not yet sent them all since it started".to_owned());
        Self { route, namespaces, listed, hasher, settings, unfinished, due, refresh_due, compared, unanswered }
    }

    pub async fn ship_if_due(&mut self, shipment: &Shipment<'_>) -> anyhow::Result<()> {
        if Instant::now() < self.due {
            return Ok(());
        }
        self.ship(shipment).await.inspect_err(|error| {
            self.unanswered = Some(format!("{error:#}"));
            self.namespaces.values_mut().for_each(|shipped| shipped.basis = None);
            // An insert that was given up on may still arrive, and take the place of a later one.
            self.refresh_due = self.refresh_due.min(Instant::now() + LONGEST_REST);
        })
    }

    async fn ship(&mut self, shipment: &Shipment<'_>) -> anyhow::Result<()> {
        let mut pass = self.unfinished.take().map_or_else(|| block_in_place(|| self.survey(shipment.state)), Ok)?;
        let (started, mut batch, mut unacknowledged) = (Instant::now(), Batch::default(), Vec::new());
        while started.elapsed() < LONGEST_STRETCH
            && let Some(namespace) = pass.waiting.pop_front()
        {
            let hash = self.compare(shipment, &mut pass, &namespace, &mut batch).await?;
            unacknowledged.extend(hash.map(|hash| (namespace, hash)));
            if batch.is_full() {
                shipment.database.insert("answers", std::mem::take(&mut batch)).await?;
                self.acknowledge(unacknowledged.drain(..));
            }
        }
        // The list follows the rows, so that a namespace that has returned does not show its old one.
        let list = serde_json::to_string(&self.namespaces.keys().collect_vec())?;
        let listed = if pass.waiting.is_empty() { Some(self.hasher.hash_one(&list)) } else { self.listed };
        if listed != self.listed {
            self.listed = None;
            shipment.add(&mut batch, [NAMESPACES, self.route.into(), &list, "{}"])?;
        }
        shipment.database.insert("answers", batch).await?;
        self.acknowledge(unacknowledged);
        self.listed = listed;
        if pass.waiting.is_empty() {
            self.due = Instant::now() + pass.rest_for_asking.max(pass.rest_for_sending).min(LONGEST_REST);
            self.compared = self.namespaces.values().map(|shipped| shipped.compared).min().unwrap_or_default();
            self.unanswered = self.namespaces.values().find_map(|shipped| shipped.deferred.clone());
        } else {
            self.unfinished = Some(pass);
        }
        Ok(())
    }

    /// Begins a pass, over the namespaces that may have changed and are not resting.
    fn survey(&mut self, state: &State) -> Read<Pass> {
        let (now, settings, snapshot) = (Time::now(), state.settings(), state.store.snapshot()?);
        let mut live = sizing::namespaces(&snapshot, &settings.cluster_api)?;
        live.extend(findings::namespaces(&snapshot, &settings)?.into_iter().filter(|name| !name.is_empty()));
        live.insert(WHOLE_CLUSTER.to_owned());
        self.namespaces.retain(|namespace, _| live.contains(namespace));
        if self.refresh_due <= Instant::now() {
            (self.listed, self.refresh_due) = (None, Instant::now() + REFRESH_EVERY);
            self.namespaces.values_mut().for_each(|shipped| shipped.hash = None);
        }
        // Findings also change with the time, and are kept ready.
        let is_comparable =
            self.settings.replace(Arc::clone(&settings)) == Some(settings) && self.route != Route::Findings;
        let (seq, mut waiting) = (snapshot.head().seq, VecDeque::new());
        for namespace in live {
            let changed = if namespace == WHOLE_CLUSTER { seq } else { snapshot.revisions().last_in(&namespace) };
            let shipped = self.namespaces.entry(namespace.clone()).or_default();
            shipped.basis = shipped.basis.filter(|basis| is_comparable && changed <= *basis && shipped.hash.is_some());
            if shipped.basis.is_some() {
                shipped.compared = now;
            } else if shipped.rests_until.is_none_or(|until| until <= Instant::now()) {
                waiting.push_back(namespace);
            }
        }
        Ok(Pass { began: (seq, now), waiting, rest_for_asking: Duration::ZERO, rest_for_sending: Duration::ZERO })
    }

    /// Asks about a namespace. If ClickHouse may not have that answer, adds it to the batch and returns its hash.
    async fn compare(
        &mut self,
        shipment: &Shipment<'_>,
        pass: &mut Pass,
        namespace: &str,
        batch: &mut Batch,
    ) -> anyhow::Result<Option<u64>> {
        let (started, (seq, now)) = (Instant::now(), pass.began);
        let reply = block_in_place(|| ask(shipment.state, self.route, namespace))?;
        let shipped = self.namespaces.entry(namespace.to_owned()).or_default();
        // A refusal may end without any event, so it is no basis.
        let (answer, basis) = match reply {
            Reply::Answered(answer) => (answer, Some(seq)),
            Reply::Refused(cause) => (Answer::refused(cause), None),
            Reply::Deferred(cause) => {
                shipped.deferred = Some(cause);
                return Ok(None);
            }
        };
        let (count, (items, notes)) = (answer.count(), answer.into_json()?);
        let hash = self.hasher.hash_one((&items, &notes));
        let is_new = shipped.hash != Some(hash);
        if is_new {
            shipment.add(batch, [self.route.into(), namespace, &items, &notes])?;
            // The first pass and a refresh send all, which says nothing of how much changes.
            let changed = if shipped.hash.take().is_some() { count.try_into().unwrap_or(u32::MAX) } else { 0 };
            pass.rest_for_sending += REST_PER_ITEM.saturating_mul(changed);
        }
        let rest = (REST_FACTOR * started.elapsed()).min(LONGEST_REST);
        pass.rest_for_asking += rest.min(SHARED_REST);
        *shipped = Shipped {
            hash: shipped.hash,
            basis,
            compared: now,
            rests_until: Some(Instant::now() + rest),
            deferred: None,
        };
        Ok(is_new.then_some(hash))
    }

    fn acknowledge(&mut self, hashes: impl IntoIterator<Item = (String, u64)>) {
        for (namespace, hash) in hashes {
            self.namespaces.entry(namespace).or_default().hash = Some(hash);
        }
    }
}
