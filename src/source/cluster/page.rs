//! One page of a list, in either encoding. Its items are only cut apart, and decoded when asked for.

use std::borrow::Cow;

use bytes::Bytes;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::client::{Fault, decode};
use crate::source::project::ObjectIdentity;
use crate::source::protobuf::{self, Schema};

/// Each page costs an API server a pass over the rest of its list, so pages of small objects grow to this.
const PAGE_BYTES: usize = 2 << 20;
/// The next objects may be far larger than the last.
const MOST_GROWTH: usize = 4;

#[derive(Clone)]
pub struct PageRequest {
    pub start: Start,
    pub limit: usize,
    /// Whether each object's metadata is enough.
    pub is_metadata: bool,
}

#[derive(Clone)]
pub enum Start {
    Now,
    /// At exactly this resourceVersion.
    At(String),
    /// With the token of the page before.
    After(String),
}

pub struct Page {
    pub request: PageRequest,
    pub resource_version: String,
    pub items: Vec<Item>,
    token: Option<String>,
    bytes_per_item: usize,
}

pub enum Item {
    Json(Bytes),
    Protobuf(Bytes, Schema),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metadata {
    /// Required, so that some other answer can't pass for an empty list.
    resource_version: String,
    r#continue: Option<String>,
}

impl Page {
    /// With a schema, protobuf was asked for. A server that has none has answered in JSON.
    pub fn read(request: PageRequest, answer: &Bytes, schema: Option<Schema>) -> Result<Self, Fault> {
        #[derive(Deserialize)]
        struct List<'a> {
            metadata: Metadata,
            #[serde(borrow)]
            items: Option<Vec<&'a RawValue>>,
        }
        let (Metadata { resource_version, r#continue }, items): (_, Vec<Item>) = match protobuf::content(answer)
            .zip(schema)
        {
            Some((list, schema)) => {
                let (metadata, items) = protobuf::split_list(list?)?;
                let items = items.into_iter().map(|item| Item::Protobuf(answer.slice_ref(item), schema));
                (decode(protobuf::to_json(metadata, protobuf::LIST_METADATA)?.as_bytes())?, items.collect())
            }
            None => {
                let List { metadata, items } = decode(answer)?;
                let items = items.into_iter().flatten().map(|item| Item::Json(answer.slice_ref(item.get().as_bytes())));
                (metadata, items.collect())
            }
        };
        let (token, bytes_per_item) = (r#continue.filter(|it| !it.is_empty()), answer.len() / items.len().max(1));
        Ok(Self { request, resource_version, items, token, bytes_per_item })
    }

    /// The page after this one. `least` is the limit that the list began with.
    pub fn next(&self, least: usize) -> Option<PageRequest> {
        let limit = (PAGE_BYTES / self.bytes_per_item.max(1)).min(MOST_GROWTH * least).max(least);
        // Metadata is not decoded into objects that wait for the store, so there is room for more of it.
        let limit = if self.request.is_metadata { 2 * limit } else { limit };
        Some(PageRequest { start: Start::After(self.token.clone()?), limit, ..self.request })
    }

    /// The same part of the same list, with whole objects.
    pub fn in_full(self, limit: usize) -> PageRequest {
        let start = match self.request.start {
            Start::Now => Start::At(self.resource_version),
            start => start,
        };
        PageRequest { start, limit, is_metadata: false }
    }
}

impl Item {
    pub fn json(&self) -> Result<Cow<'_, str>, Fault> {
        Ok(match self {
            Self::Json(json) => String::from_utf8_lossy(json),
            Self::Protobuf(message, schema) => protobuf::to_json(message, schema)?.into(),
        })
    }

    /// `None` if it cannot be read, which [`Self::json`] and the projection then report.
    pub fn identity(&self) -> Option<ObjectIdentity> {
        match self {
            Self::Json(json) => ObjectIdentity::of(str::from_utf8(json).ok()?).ok(),
            Self::Protobuf(message, _) => {
                ObjectIdentity::of(&protobuf::to_json(message, protobuf::IDENTITY).ok()?).ok()
            }
        }
    }
}
