//! Kubernetes's protobuf, which costs an API server half of what JSON does.
//!
//! A [`Schema`] gives a message's fields their names in JSON, so that serde fills the same types from either
//! encoding. So each kind has one projection, whichever encoding it came in.

mod deserializer;
mod schema;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

pub use deserializer::{Malformed, decode};
pub use schema::{
    CONTENT, IDENTITY, LIST_ITEM_NUMBER, LIST_METADATA, LIST_METADATA_NUMBER, METADATA, STATUS, Schema, Type,
};

use crate::model::Time;

/// Both `Accept` headers end with plain JSON, which any server has.
pub const ACCEPT_OBJECTS: &str = "application/vnd.kubernetes.protobuf, application/json";
pub const ACCEPT_METADATA: &str =
    "application/vnd.kubernetes.protobuf;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1, application/json";
/// An answer in protobuf is these bytes, and then an envelope.
pub const MAGIC: &[u8] = b"k8s\0";

/// The message in an answer's envelope. `None` if the answer is in another encoding.
pub fn content(answer: &[u8]) -> Option<Result<&[u8], Malformed>> {
    answer.strip_prefix(MAGIC).map(|envelope| deserializer::bytes_at(envelope, schema::CONTENT))
}

/// An object's `managedFields` as JSON. They are half of its size, and are read only where an edit is to be attributed.
pub fn managed_fields(message: &[u8]) -> Result<Box<str>, Malformed> {
    #[derive(Default, Deserialize)]
    #[serde(rename_all = "camelCase", default)]
    struct Metadata {
        managed_fields: Vec<ManagedFields>,
    }
    #[derive(Deserialize, Serialize)]
    #[serde(rename_all = "camelCase")]
    struct ManagedFields {
        manager: Option<String>,
        time: Option<Time>,
        #[serde(default, deserialize_with = "json")]
        fields_v1: Option<Box<RawValue>>,
    }
    fn json<'de, D: serde::Deserializer<'de>>(text: D) -> Result<Option<Box<RawValue>>, D::Error> {
        String::deserialize(text).map(|text| RawValue::from_string(text).ok())
    }
    let metadata: Metadata = decode(deserializer::bytes_at(message, schema::METADATA.0)?, schema::MANAGERS)?;
    serde_json::to_string(&metadata.managed_fields).map(String::into_boxed_str).map_err(|_| Malformed)
}
