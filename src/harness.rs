//! The store and the routes without a cluster or a socket, on a clock that the caller sets.
//!
//! The harness lets tests and benchmarks put a year of history, or millions of events, through the same
//! projection, writer and router that `serve` uses.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use axum::body::Body;
use clap::Parser;
use http_body_util::BodyExt;
use serde_json::Value;
use tokio::task::JoinHandle;
use tower::ServiceExt;

use crate::api::{self, App};
use crate::config::ServeFlags;
use crate::export::Shipper;
use crate::model::{
    Change, Coverage, GapCause, Kind, ListPurpose, Object, Origin, Position, SourceId, SourceState, Time, View,
};
use crate::rules::upstream::{matching, overlap, resolve};
use crate::service::{Replay, State};
use crate::source::claims::review::Review;
use crate::source::claims::stream::Entries;
use crate::source::project::{self, Projection, Shape};
use crate::store::{Mode, UNWATCHED, Writer};

pub struct Harness {
    state: Arc<State>,
    writer: Writer,
    router: axum::Router,
    runtime: tokio::runtime::Runtime,
    shipping: Option<JoinHandle<Option<()>>>,
    opened: Time,
    now: Time,
    next_due: Option<Time>,
}

/// A manifest that has been read once, to be checked many times.
pub struct Proposed(Object);

#[derive(Parser)]
struct Flags {
    #[command(flatten)]
    serve: ServeFlags,
}

impl Drop for Harness {
    fn drop(&mut self) {
        self.stop_export();
        self.writer.sync().ok();
    }
}

impl Harness {
    /// How long the service pauses between commits. A caller that mimics it does the same.
    pub const PAUSE_AFTER_COMMIT: Duration = crate::service::PAUSE_AFTER_COMMIT;

    /// `flags` are those of `serve`. In a new store, every kind starts out listed and empty, and
    /// the clock at 2026-01-01T00:00:00Z.
    pub fn open(path: &Path, flags: &[&str]) -> anyhow::Result<Self> {
        let settings = Flags::try_parse_from([&["harness"], flags].concat())?.serve.settings();
        let (store, writer) = Writer::open(path, Mode::Serve, UNWATCHED)?;
        let (head, rows) = (store.snapshot()?.head().clone(), project::table(&settings.cluster_api));
        let state = Arc::new(State::new(store, settings));
        let (router, runtime) = (
            api::router(App::new(Arc::clone(&state))?),
            tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build()?,
        );
        let now = head.time.max(Time(1_767_225_600_000));
        let mut harness = Self { state, writer, router, runtime, shipping: None, opened: now, now, next_due: None };
        let pending = harness.state.store.snapshot()?.claims()?;
        harness.replay().claim(pending)?;
        if !head.ready {
            rows.iter().try_for_each(|row| harness.list(&row.kind.name, [""; 0]))?;
            harness.writer.apply(harness.now, [Change::Synced])?;
        }
        harness.writer.note_coverage(
            harness.now,
            Coverage { current_since: Some(harness.now), lost_since: Some(harness.now) },
            true,
        )?;
        harness.state.statuses.declare_synced();
        Ok(harness)
    }

    /// The clock, in RFC 3339.
    pub fn now(&self) -> String {
        self.now.to_string()
    }

    pub fn advance(&mut self, by: Duration) {
        self.now = self.now.plus(by);
    }

    /// As [`Self::advance`], with the watches known to be current throughout.
    pub fn wait(&mut self, time: Duration) -> anyhow::Result<()> {
        self.advance(time);
        let bookmark = |kind: Kind| {
            anyhow::Ok(Change::Bookmark { position: self.position(&kind)?, source: SourceId::everywhere(kind) })
        };
        let sources = self.state.store.snapshot()?.sources().clone();
        let lapsing = [Kind::LEASE, Kind::CHECKPOINT].into_iter().filter(|kind| sources.shows(kind, ""));
        let bookmarks: Vec<Change> = [Kind::VPA].into_iter().chain(lapsing).map(bookmark).collect::<Result<_, _>>()?;
        self.commit(bookmarks)?;
        Ok(self.writer.store_positions()?)
    }

    pub fn step_back(&mut self, by: Duration) {
        self.now = self.now.minus(by);
    }

    /// Takes the clock for right, as the service does once the API server has confirmed it.
    pub fn correct_times(&mut self) -> anyhow::Result<()> {
        Ok(self.writer.correct_times(self.now)?)
    }

    /// The last sequence number.
    pub fn seq(&self) -> u64 {
        *self.state.store.commits().borrow()
    }

    /// A custom owner is named as `Kind.group`, after its CRD has been stored.
    fn projection(&self, kind: &str) -> anyhow::Result<Projection> {
        if kind.contains('.') {
            let kind = Kind::parse(kind);
            let crd = resolve::definition(&self.state.store.snapshot()?, &kind.group, &kind.name)?;
            return Ok(Projection { shape: Shape::Scalable(crd.context("it has no CRD")?.scale().cloned()), kind });
        }
        let rows = project::table(&self.state.settings().cluster_api);
        rows.into_iter()
            .find(|row| row.kind.name == kind)
            .with_context(|| format!("{kind} is not in the table of kinds"))
    }

    /// A stored position is kept, so that a service can still resume from it.
    fn position(&self, kind: &Kind) -> anyhow::Result<Position> {
        let stored = self.state.store.snapshot()?.position(&SourceId::everywhere(kind.clone()));
        let (resource_version, basis) = stored.map(|it| (it.resource_version, it.basis)).unwrap_or_default();
        Ok(Position { resource_version, basis, contact: self.now })
    }

    /// Commits objects' JSON as watch events.
    pub fn watch(&mut self, kind: &str, objects: impl IntoIterator<Item = impl AsRef<str>>) -> anyhow::Result<()> {
        let projection = self.projection(kind)?;
        let (position, mut changes) = (self.position(&projection.kind)?, Vec::new());
        for json in objects {
            let seen = Box::new(projection.project(json.as_ref(), "default")?);
            let position = position.clone();
            changes.push(Change::Watched {
                source: SourceId::everywhere(projection.kind.clone()),
                seen,
                position,
                origin: Origin::Witnessed,
            });
        }
        self.commit(changes)
    }

    pub fn delete(&mut self, kind: &str, namespace: &str, name: &str) -> anyhow::Result<()> {
        self.delete_all(kind, [(namespace, name)])
    }

    /// Deletes objects by namespace and name, in one commit.
    pub fn delete_all<'a>(
        &mut self,
        kind: &str,
        names: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> anyhow::Result<()> {
        let kind = self.projection(kind)?.kind;
        let position = self.position(&kind)?;
        self.commit(names.into_iter().map(|(namespace, name)| Change::Deleted {
            key: kind.key(namespace, name),
            last: None,
            position: position.clone(),
            source: SourceId::everywhere(kind.clone()),
            origin: Origin::Witnessed,
        }))
    }

    /// Commits objects' JSON as the list that follows a lost watch.
    pub fn list(&mut self, kind: &str, objects: impl IntoIterator<Item = impl AsRef<str>>) -> anyhow::Result<()> {
        self.list_for(ListPurpose::Recover(GapCause::WatchExpired), kind, objects)
    }

    /// Commits objects' JSON as the periodic comparison's list.
    pub fn compare(&mut self, kind: &str, objects: impl IntoIterator<Item = impl AsRef<str>>) -> anyhow::Result<()> {
        self.list_for(ListPurpose::Compare(GapCause::Reconciled), kind, objects)
    }

    fn list_for(
        &mut self,
        purpose: ListPurpose,
        kind: &str,
        objects: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> anyhow::Result<()> {
        let projection = self.projection(kind)?;
        let source = SourceId::everywhere(projection.kind.clone());
        let mut changes = vec![Change::ListStarted { source: source.clone(), purpose }];
        for json in objects {
            let seen = projection.project(json.as_ref(), "default")?;
            changes.push(Change::Listed { source: source.clone(), seen: vec![seen] });
        }
        changes.push(Change::ListFinished { source, position: Some(self.position(&projection.kind)?) });
        self.commit(changes)?;
        Ok(self.writer.note_coverage(self.now, Coverage { current_since: Some(self.now), lost_since: None }, true)?)
    }

    /// Takes the right to a kind away.
    pub fn forbid(&mut self, kind: &str) -> anyhow::Result<()> {
        let source = SourceId::everywhere(self.projection(kind)?.kind);
        self.commit([Change::Unavailable { source, state: SourceState::Forbidden }])
    }

    /// Logs the findings that have opened or closed, as the service does after a commit.
    pub fn log_findings(&mut self) -> anyhow::Result<()> {
        self.next_due = self.replay().log_findings()?;
        Ok(())
    }

    /// When time alone may next change a finding, as of the last logging.
    pub fn next_due(&self) -> Option<String> {
        self.next_due.filter(|due| *due > self.now).map(|due| due.to_string())
    }

    /// Takes in audit entries as `/v1/audit` does. Returns how many writes they report.
    pub fn audit(&mut self, text: &str) -> anyhow::Result<usize> {
        let Entries { claims, losses } = self.state.read_audit(text)?;
        self.state.claims.note_losses(losses, self.now);
        let count = claims.len();
        self.replay().claim(claims).map(|()| count)
    }

    /// Takes in the `request` of an AdmissionReview that is allowed, and no dry run.
    pub fn review(&mut self, request: &Value) -> anyhow::Result<()> {
        let field = |name: &str| request.get(name).filter(|value| !value.is_null());
        let [old, new] = ["oldObject", "object"].map(|name| field(name).map(Value::to_string));
        let (operation, user) =
            (field("operation").and_then(Value::as_str), field("userInfo").context("it has no user")?);
        let (operation, user) = (operation.unwrap_or_default(), &serde_json::from_value(user.clone())?);
        let review = Review { kind: &Kind::VPA, operation, user, old: old.as_deref(), new: new.as_deref() };
        let claims = Vec::from_iter(review.claim(self.now));
        self.replay().claim(claims)
    }

    /// Logs the identities that the pending claims give by now.
    pub fn log_identities(&mut self) -> anyhow::Result<()> {
        let opened = self.opened;
        self.replay().log_identities(opened)
    }

    fn replay(&mut self) -> Replay<'_> {
        Replay { state: &self.state, writer: &mut self.writer, runtime: self.runtime.handle(), now: self.now }
    }

    fn commit(&mut self, changes: impl IntoIterator<Item = Change>) -> anyhow::Result<()> {
        Ok(self.writer.apply(self.now, changes)?)
    }

    /// Takes one step of upkeep, as the service does between commits. Returns whether any is left.
    pub fn step(&mut self) -> anyhow::Result<bool> {
        Ok(self.writer.tidy(self.now, &self.state.settings().retention)? || self.writer.is_busy())
    }

    /// Does all the upkeep that is due, and waits for it.
    pub fn tidy(&mut self) -> anyhow::Result<()> {
        while self.step()? {
            std::thread::sleep(Duration::from_micros(200));
        }
        Ok(self.writer.sync()?)
    }

    /// Also seals the rows that are not yet due.
    pub fn seal(&mut self) -> anyhow::Result<()> {
        self.tidy()?;
        while self.writer.seal_early(self.now)? {
            self.tidy()?;
        }
        Ok(())
    }

    /// A GET, or with a body a POST. Returns the status and the answer's bytes.
    pub fn request(&self, path: &str, body: Option<&str>) -> anyhow::Result<(u16, Vec<u8>)> {
        let request = http::Request::builder().method(if body.is_some() { "POST" } else { "GET" }).uri(path);
        let request = request.body(Body::from(body.unwrap_or_default().to_owned()))?;
        self.runtime.block_on(async {
            let (head, body) = self.router.clone().oneshot(request).await?.into_parts();
            Ok((head.status.as_u16(), body.collect().await?.to_bytes().into()))
        })
    }

    /// Also answers on a loopback port, until the harness is dropped.
    pub fn listen(&self) -> anyhow::Result<std::net::SocketAddr> {
        let listener = self.runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))?;
        let address = listener.local_addr()?;
        self.runtime.spawn(api::serve(listener, self.router.clone(), None, self.state.stopping.clone()));
        Ok(address)
    }

    /// Ships from now on, as `serve` does with these flags.
    pub fn export(&mut self, flags: &[&str]) -> anyhow::Result<()> {
        let flags = Flags::try_parse_from([&["harness"], flags].concat())?.serve.export;
        self.stop_export();
        let work = Shipper::new(&flags)?.context("there is no --export")?.start(Arc::clone(&self.state))?;
        self.shipping = Some(self.runtime.spawn(work));
        Ok(())
    }

    pub fn stop_export(&mut self) {
        if let Some(shipping) = self.shipping.take() {
            shipping.abort();
            self.runtime.block_on(shipping).ok();
        }
    }

    pub fn get(&self, path: &str) -> anyhow::Result<(u16, Value)> {
        let (status, bytes) = self.request(path, None)?;
        Ok((status, serde_json::from_slice(&bytes)?))
    }

    /// The pod lookup without HTTP: the name of the VPA that controls a stored pod.
    pub fn vpa_of(&self, namespace: &str, pod: &str) -> anyhow::Result<Option<String>> {
        let snapshot = self.state.store.snapshot()?;
        let pod = snapshot.get(&Kind::POD.key(namespace, pod))?.context("there is no such pod")?;
        Ok(matching::match_pod(&snapshot, &pod, &self.state.settings())?.vpa.map(|vpa| vpa.name.into()))
    }

    pub fn propose(vpa: &str) -> anyhow::Result<Proposed> {
        Ok(Proposed(project::manifest(&Kind::VPA, vpa, "default")?))
    }

    /// The overlap check without HTTP: how many VPAs this one would conflict with.
    pub fn conflicts(&self, vpa: &Proposed) -> anyhow::Result<usize> {
        Ok(overlap::check(&self.state.store.snapshot()?, &vpa.0, self.state.settings().overlap_policy)?.conflicts.len())
    }

    /// How many objects have been read from the present.
    pub fn reads(&self) -> u64 {
        self.state.store.reads()
    }
}
