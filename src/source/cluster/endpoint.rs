//! The requests that one source makes, once its kind has been located, and their answers.

use std::time::Duration;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::client::{Client, Fault, Lines, Status, decode, senseless};
use super::discovery::{Resource, segment};
use super::framing::Item;
use super::list_body::{ListBody, ListPage};
use crate::model::decode::{Encoded, ObjectIdentity, protobuf};
use crate::model::{Body, Key, Kind, Observed, Selection, SourceId, Text, scale_selection};
use crate::source::project::{Projection, Shape};

const JSON: &str = "application/json";
const PAGE: usize = 500;
/// A CRD can be a megabyte of schema.
const CRD_PAGE: usize = 40;
/// The longest watch of an uncached kind, in seconds. Two such watches fit well into the five minutes that etcd keeps.
const LONGEST_UNCACHED_WATCH: u64 = 60;
/// etcd begins a replay within 100 ms, and a watch cache at once.
const REPLAY_START: Duration = Duration::from_millis(120);
const UNCACHED_REPLAY_STEP: Duration = Duration::from_micros(100);

#[derive(Clone)]
pub struct Endpoint {
    client: Client,
    projection: Projection,
    /// The path up to the API version, such as `/apis/apps/v1`.
    root: String,
    plural: String,
    /// `None` for a kind that is in no namespace, and empty for all.
    namespace: Option<Text>,
    field_selector: Option<String>,
}

pub struct ListRequest {
    pub start: Start,
    /// `None` asks for the whole list.
    pub limit: Option<usize>,
    /// Whether each object's metadata is enough.
    pub is_metadata: bool,
}

pub enum Start {
    /// A consistent read.
    Now,
    /// Whatever the server's cache holds.
    Cached,
    /// At exactly this resourceVersion.
    At(String),
    NotOlderThan(String),
    /// The next page, by the token of the page before.
    After(String),
}

pub struct Event {
    pub resource_version: String,
    pub what: Happened,
}

pub enum Happened {
    Applied(Box<Observed>),
    /// For a pod, this has its last state too.
    Deleted(Key, Option<Box<Observed>>),
    Nothing,
}

impl Endpoint {
    pub fn new(
        client: Client,
        source: &SourceId,
        resource: Resource,
        shape: Shape,
        field_selector: Option<String>,
    ) -> Self {
        let root = match &*source.kind.group {
            "" => format!("/api/{}", resource.version),
            group => format!("/apis/{}/{}", segment(group), segment(&resource.version)),
        };
        Self {
            client,
            projection: Projection { kind: source.kind.clone(), shape },
            root,
            plural: segment(&resource.plural),
            namespace: resource.namespaced.then(|| source.namespace.clone()),
            field_selector,
        }
    }

    /// Everything about the endpoint that decides what is stored.
    pub fn basis(&self) -> String {
        let paths = match &self.projection.shape {
            Shape::Scalable(Some(paths)) => serde_json::to_string(paths).unwrap_or_default(),
            _ => String::new(),
        };
        format!("{} {} {paths}", self.root, self.field_selector.as_deref().unwrap_or(""))
    }

    /// The API server reads Events straight from etcd, often one of their own, and sends no bookmarks.
    pub fn is_uncached(&self) -> bool {
        self.projection.kind == Kind::EVENT
    }

    fn collection(&self, namespace: &str) -> String {
        match namespace {
            "" => format!("{}/{}", self.root, self.plural),
            _ => format!("{}/namespaces/{}/{}", self.root, segment(namespace), self.plural),
        }
    }

    fn url(&self, query: &[(&str, &str)]) -> String {
        let selector = self.field_selector.as_deref().map(|selector| ("fieldSelector", selector));
        let query: Vec<(&str, &str)> =
            query.iter().copied().chain(selector).filter(|(_, value)| !value.is_empty()).collect();
        format!(
            "{}?{}",
            self.collection(self.namespace.as_deref().unwrap_or_default()),
            serde_urlencoded::to_string(query).unwrap_or_default()
        )
    }

    /// The server's current resourceVersion. Asking with none gives a consistent read.
    pub async fn probe(&self) -> Result<String, Fault> {
        // Without a cache, a selector that fits nothing has the server read every object.
        if self.is_uncached() { self.one_name().version(Start::Now).await } else { self.version(Start::Now).await }
    }

    /// The resourceVersion that the server's cache has reached.
    pub async fn cached_version(&self) -> Result<String, Fault> {
        // The cache takes no notice of a limit.
        self.one_name().version(Start::Cached).await
    }

    async fn version(&self, start: Start) -> Result<String, Fault> {
        let request = ListRequest { start, limit: Some(1), is_metadata: false };
        Ok(self.ask(&request).await?.into_page().await?.metadata.resource_version)
    }

    /// The same list narrowed to one name, which costs the server one read.
    fn one_name(&self) -> Self {
        let namespace = self.namespace.clone().map(|own| if own.is_empty() { "default".into() } else { own });
        let selector = self.field_selector.iter().map(String::as_str).chain(["metadata.name=probe"]);
        Self { namespace, field_selector: Some(itertools::join(selector, ",")), ..self.clone() }
    }

    /// How long a replay between two versions may be silent, if the server is not held up.
    pub fn replay_silence(&self, from: &str, to: &str) -> Duration {
        // Each version between them may be an Event that the server reads from etcd, only to drop it.
        let steps = to.parse::<u64>().ok().zip(from.parse::<u64>().ok()).map(|(to, from)| to.saturating_sub(from));
        let steps = steps.and_then(|steps| u32::try_from(steps).ok()).unwrap_or(u32::MAX);
        REPLAY_START + if self.is_uncached() { UNCACHED_REPLAY_STEP * steps } else { Duration::ZERO }
    }

    /// Waits, and then has the server answer. A watch that is silent through that has nothing
    /// waiting on a busy server or a slow line.
    pub async fn answers_after(&self, pause: Duration) -> Result<(), Fault> {
        tokio::time::sleep(pause).await;
        self.client.get_bytes("/version").await.map(drop)
    }

    /// How many objects a list's first page asks for.
    pub fn limit(&self) -> usize {
        if self.projection.kind == Kind::CRD { CRD_PAGE } else { PAGE }
    }

    /// Whether an object's version decides all that is kept of it, and its name alone finds it.
    pub fn is_versioned(&self) -> bool {
        self.projection.shape != Shape::Scalable(None) && self.field_selector.is_none()
    }

    /// Whether a whole list begins with its version.
    pub fn has_protobuf(&self) -> bool {
        self.projection.kind.facts().protobuf.is_some()
    }

    pub async fn page(&self, request: &ListRequest) -> Result<ListPage, Fault> {
        let media_types = self.media_types(request);
        self.page_as(request, media_types).await
    }

    async fn page_as(&self, request: &ListRequest, media_types: &str) -> Result<ListPage, Fault> {
        // Giving up in the middle of a list would mean fetching its start again.
        for _ in 0..10 {
            match self.ask_as(request, media_types).await {
                Err(Fault::Throttled(wait)) if !matches!(request.start, Start::Now) => {
                    tracing::warn!(kind = %self.projection.kind, ?wait, "the API server asks us to wait");
                    tokio::time::sleep(wait).await;
                }
                answer => return answer?.into_page().await,
            }
        }
        Err(Fault::Throttled(Duration::from_secs(1)))
    }

    pub async fn ask(&self, request: &ListRequest) -> Result<ListBody, Fault> {
        self.ask_as(request, self.media_types(request)).await
    }

    fn media_types(&self, request: &ListRequest) -> &'static str {
        match request.is_metadata {
            true => protobuf::ACCEPT_METADATA,
            false if self.has_protobuf() => protobuf::ACCEPT_OBJECTS,
            false => JSON,
        }
    }

    async fn ask_as(&self, request: &ListRequest, media_types: &str) -> Result<ListBody, Fault> {
        let (version, matching, token) = match &request.start {
            Start::Now => ("", "", ""),
            Start::Cached => ("0", "", ""),
            Start::At(version) => (&**version, "Exact", ""),
            Start::NotOlderThan(version) => (&**version, "NotOlderThan", ""),
            Start::After(token) => ("", "", &**token),
        };
        let limit = request.limit.map(|limit| limit.to_string()).unwrap_or_default();
        let query =
            [("limit", &*limit), ("resourceVersion", version), ("resourceVersionMatch", matching), ("continue", token)];
        ListBody::begin(self.client.get_as(&self.url(&query), media_types).await?).await
    }

    /// An object of the list that had this version. Asked as a list, it needs no right to `get`.
    pub async fn fetch(&self, Key { namespace, name, .. }: Key, version: &str) -> Result<Option<Observed>, Fault> {
        let field_selector = Some(format!("metadata.name={name}"));
        let narrowed = Self { namespace: Some(namespace), field_selector, ..self.clone() };
        let request = ListRequest { start: Start::At(version.to_owned()), limit: Some(1), is_metadata: false };
        match narrowed.page_as(&request, JSON).await?.items.next() {
            Some(Item::Json(json)) => self.observe(&String::from_utf8_lossy(&json)).await,
            _ => Err(Fault::Refused(200, format!("it listed {name}, and then did not have it"))),
        }
    }

    /// `None` if the item's metadata cannot be read.
    pub fn identity(&self, item: &Item) -> Option<ObjectIdentity> {
        let encoded = match item {
            Item::Json(json) => Encoded::Json(str::from_utf8(json).ok()?),
            Item::Protobuf(message) => Encoded::Protobuf(message, protobuf::IDENTITY),
        };
        ObjectIdentity::decode(encoded).ok()
    }

    /// The inner error is the key of an object that has to be fetched as JSON, so that a list says of it what a watch
    /// would.
    pub async fn observe_item(&self, item: &Item, with_managers: bool) -> Result<Result<Option<Observed>, Key>, Fault> {
        let message = match item {
            Item::Json(json) => return self.observe(&String::from_utf8_lossy(json)).await.map(Ok),
            Item::Protobuf(message) => message,
        };
        let kind = &self.projection.kind;
        let Some(mut seen) = kind.facts().protobuf.and_then(|schema| self.projection.project_protobuf(message, schema))
        else {
            let identity = self.identity(item).ok_or_else(|| senseless("an object has no readable name"))?;
            return Ok(Err(kind.key(&identity.namespace, &identity.name)));
        };
        seen.managed_fields = with_managers.then(|| protobuf::managed_fields(message).ok()).flatten();
        Ok(Ok(Some(seen)))
    }

    pub async fn watch(&self, resource_version: &str) -> Result<Lines, Fault> {
        // Jitter keeps the watches from all reconnecting at once.
        let longest =
            self.client.timeout.as_secs().clamp(1, if self.is_uncached() { LONGEST_UNCACHED_WATCH } else { u64::MAX });
        let seconds = fastrand::u64(longest - longest / 4..=longest).to_string();
        let query = [
            ("watch", "true"),
            ("allowWatchBookmarks", "true"),
            ("resourceVersion", resource_version),
            ("timeoutSeconds", &seconds),
        ];
        self.client.stream(&self.url(&query)).await
    }

    pub async fn event(&self, line: &[u8]) -> Result<Event, Fault> {
        #[derive(Deserialize)]
        struct Line<'a> {
            r#type: &'a str,
            object: &'a RawValue,
        }
        let Line { r#type, object } = decode(line)?;
        if r#type == "ERROR" {
            return Err(decode::<Status>(object.get().as_bytes())?.into());
        }
        if matches!(r#type, "ADDED" | "MODIFIED")
            && let Some(seen) = self.observe(object.get()).await?
        {
            let resource_version = seen.version.object.meta.resource_version.to_string();
            return Ok(Event { resource_version, what: Happened::Applied(Box::new(seen)) });
        }
        let ObjectIdentity { name, namespace, resource_version, .. } =
            ObjectIdentity::of(object.get()).map_err(|cause| Fault::Refused(200, cause.to_string()))?;
        let what = match r#type {
            "DELETED" => {
                let last = (self.projection.kind == Kind::POD).then(|| self.projection.project(object.get(), "").ok());
                Happened::Deleted(self.projection.kind.key(&namespace, &name), last.flatten().map(Box::new))
            }
            _ => Happened::Nothing,
        };
        Ok(Event { resource_version: resource_version.into(), what })
    }

    async fn observe(&self, json: &str) -> Result<Option<Observed>, Fault> {
        let Some(mut seen) = self.projection.project_leniently(json) else { return Ok(None) };
        let object = &mut seen.version.object;
        if let (Shape::Scalable(None), Body::Workload(workload)) = (&self.projection.shape, &mut object.body) {
            (workload.selection, workload.replicas) = self.read_scale(&object.key).await?;
        }
        Ok(Some(seen))
    }

    /// Without the CRD's paths, asks what upstream asks.
    async fn read_scale(&self, key: &Key) -> Result<(Selection, Option<i64>), Fault> {
        let path = format!("{}/{}/scale", self.collection(&key.namespace), segment(&key.name));
        match self.client.get::<serde_json::Value>(&path).await {
            Ok(scale) => {
                let selector = scale.pointer("/status/selector").and_then(|it| it.as_str());
                let replicas = scale.pointer("/spec/replicas").and_then(|it| it.as_i64());
                Ok((scale_selection(selector.unwrap_or("")), replicas.or(Some(0))))
            }
            Err(Fault::Refused(400 | 500, cause)) => Ok((Selection::ScaleFails(cause), None)),
            Err(fault @ (Fault::Forbidden(_) | Fault::NotFound)) => {
                Ok((Selection::ScaleHidden(format!("cannot read the scale of {key}: {fault}")), None))
            }
            Err(fault) => Err(fault),
        }
    }
}
