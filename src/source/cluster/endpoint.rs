//! The requests that one source makes, once its kind has been located, and their answers.

use std::time::Duration;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::client::{Client, Fault, Lines, Status, decode};
use super::discovery::{Resource, segment};
use super::page::{Item, Page, PageRequest, Start};
use crate::model::{Body, Key, Kind, Observed, Selection, SourceId};
use crate::source::project::{MAX_VALUES, ObjectIdentity, Projection, Shape, scale_selection};
use crate::source::protobuf::{self, Schema};

const PAGE: usize = 500;
/// A CRD can be a megabyte of schema.
const CRD_PAGE: usize = 40;
/// In seconds. Two such watches fit well into the five minutes that etcd keeps.
const LONGEST_UNCACHED_WATCH: u64 = 60;
/// etcd begins a replay within 100 ms, and a watch cache at once.
const REPLAY_START: Duration = Duration::from_millis(120);
const UNCACHED_REPLAY_STEP: Duration = Duration::from_micros(100);

#[derive(Clone)]
pub struct Endpoint {
    client: Client,
    projection: Projection,
    /// Up to the version.
    root: String,
    plural: String,
    namespace: String,
    field_selector: Option<String>,
}

pub struct Event {
    pub resource_version: String,
    pub what: Happened,
}

pub enum Happened {
    Applied(Box<Observed>),
    /// With a pod's last state.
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
            namespace: if resource.namespaced { source.namespace.clone() } else { String::new() },
            field_selector,
        }
    }

    /// Everything about it that decides what is stored.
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
        format!("{}?{}", self.collection(&self.namespace), serde_urlencoded::to_string(query).unwrap_or_default())
    }

    /// The server's current resourceVersion. Asking with none gives a consistent read.
    pub async fn probe(&self) -> Result<String, Fault> {
        // Without a cache, a selector that fits nothing has the server read every object. A name is one read.
        let namespace = Some(self.namespace.as_str()).filter(|it| !it.is_empty()).unwrap_or("default");
        let narrowed = self.is_uncached().then(|| Self {
            namespace: namespace.to_owned(),
            field_selector: self.field_selector.as_ref().map(|selector| format!("{selector},metadata.name=probe")),
            ..self.clone()
        });
        let request = PageRequest { start: Start::Now, limit: 1, is_metadata: false };
        Ok(narrowed.as_ref().unwrap_or(self).ask(&request, None).await?.resource_version)
    }

    /// How long a replay between two versions may be silent, if the server is not held up.
    pub fn lull(&self, from: &str, to: &str) -> Duration {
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

    /// Of a list's first page.
    pub fn limit(&self) -> usize {
        if self.projection.kind == Kind::CRD { CRD_PAGE } else { PAGE }
    }

    /// Whether an object's version decides all that is kept of it, and its name alone finds it.
    pub fn is_versioned(&self) -> bool {
        self.projection.shape != Shape::Scalable(None) && self.field_selector.is_none()
    }

    pub async fn page(self, request: PageRequest) -> Result<Page, Fault> {
        // Giving up in the middle of a list would mean fetching its start again.
        for _ in 0..10 {
            match self.try_page(&request).await {
                Err(Fault::Throttled(wait)) if !matches!(request.start, Start::Now) => {
                    tracing::warn!(kind = %self.projection.kind, ?wait, "the API server asks us to wait");
                    tokio::time::sleep(wait).await;
                }
                answer => return answer,
            }
        }
        Err(Fault::Throttled(Duration::from_secs(1)))
    }

    async fn try_page(&self, request: &PageRequest) -> Result<Page, Fault> {
        if request.is_metadata {
            return self.ask(request, Some(protobuf::IDENTITY)).await;
        }
        let page = self.ask(request, protobuf::of_kind(&self.projection.kind)).await?;
        // Only its JSON tells whether such an object has too many values, as a watch would find.
        let is_large = |item: &Item| matches!(item, Item::Protobuf(message, _) if message.len() > MAX_VALUES);
        if page.items.iter().any(is_large) { self.ask(request, None).await } else { Ok(page) }
    }

    /// In protobuf, if there is a schema to read it by.
    async fn ask(&self, request: &PageRequest, schema: Option<Schema>) -> Result<Page, Fault> {
        let start = match &request.start {
            Start::Now => vec![],
            Start::At(version) => vec![("resourceVersion", &**version), ("resourceVersionMatch", "Exact")],
            Start::After(token) => vec![("continue", &**token)],
        };
        let url = self.url(&[&[("limit", &*request.limit.to_string())], &start[..]].concat());
        let answer = match (schema, request.is_metadata) {
            (None, _) => self.client.get_bytes(&url).await?,
            (Some(_), false) => self.client.get_as(&url, protobuf::ACCEPT_OBJECTS).await?,
            (Some(_), true) => self.client.get_as(&url, protobuf::ACCEPT_METADATA).await?,
        };
        Page::read(request.clone(), &answer, schema)
    }

    /// An object of the list that had this version. Asked as a list, it needs no right to `get`.
    pub async fn item(&self, Key { namespace, name, .. }: Key, version: &str) -> Result<Item, Fault> {
        let narrowed = Self { namespace, field_selector: Some(format!("metadata.name={name}")), ..self.clone() };
        let page = narrowed.page(PageRequest { start: Start::At(version.to_owned()), limit: 1, is_metadata: false });
        let missing = || Fault::Refused(200, format!("it listed {name}, and then did not have it"));
        page.await?.items.pop().ok_or_else(missing)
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
            let resource_version = seen.version.object.meta.resource_version.clone();
            return Ok(Event { resource_version, what: Happened::Applied(Box::new(seen)) });
        }
        let ObjectIdentity { name, namespace, resource_version, .. } =
            ObjectIdentity::of(object.get()).map_err(|cause| Fault::Refused(200, cause.to_string()))?;
        let what = match r#type {
            "DELETED" => {
                let last =
                    (self.projection.shape == Shape::Pod).then(|| self.projection.project(object.get(), "").ok());
                Happened::Deleted(self.projection.kind.key(&namespace, &name), last.flatten().map(Box::new))
            }
            _ => Happened::Nothing,
        };
        Ok(Event { resource_version, what })
    }

    pub async fn observe(&self, json: &str) -> Result<Option<Observed>, Fault> {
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
