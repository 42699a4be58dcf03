//! Kubernetes's protobuf, which costs an API server half of what JSON does.
//!
//! A message is turned into the JSON that the server would have sent, less the fields that its
//! [`Schema`] leaves out. So each kind has one projection, whichever encoding it came in.

mod schema;

use std::borrow::Cow;

use protozero::Message;
use protozero::field::FieldValue;
use serde::ser::{Error as _, SerializeMap, SerializeSeq};
use serde::{Serialize, Serializer};
use serde_json::value::RawValue;

pub use schema::{IDENTITY, LIST_METADATA, STATUS, Schema, of_kind};

use crate::model::Time;
use schema::Type;

/// Both end with plain JSON, which any server has.
pub const ACCEPT_OBJECTS: &str = "application/vnd.kubernetes.protobuf, application/json";
pub const ACCEPT_METADATA: &str =
    "application/vnd.kubernetes.protobuf;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1, application/json";
const MAGIC: &[u8] = b"k8s\0";

#[derive(Debug, thiserror::Error)]
#[error("its protobuf is malformed")]
pub struct Malformed;

impl From<protozero::Error> for Malformed {
    fn from(_: protozero::Error) -> Self {
        Self
    }
}

/// The message in an answer's envelope. `None` if the answer is in another encoding.
pub fn content(answer: &[u8]) -> Option<Result<&[u8], Malformed>> {
    answer.strip_prefix(MAGIC).map(|envelope| bytes_at(envelope, 2))
}

/// A list's metadata and its items.
pub fn split_list(list: &[u8]) -> Result<(&[u8], Vec<&[u8]>), Malformed> {
    let items = values(list, 2).map(|item| Ok(item?.get_bytes()?));
    Ok((bytes_at(list, 1)?, items.collect::<Result<_, Malformed>>()?))
}

pub fn to_json(message: &[u8], schema: Schema) -> Result<String, Malformed> {
    serde_json::to_string(&Fields { message, schema }).map_err(|_| Malformed)
}

fn values(message: &[u8], number: u64) -> impl Iterator<Item = Result<FieldValue<'_>, Malformed>> {
    Message::new(message).fields().filter_map(move |field| match field {
        Ok(field) => (field.number == number).then_some(Ok(field.value)),
        Err(error) => Some(Err(error.into())),
    })
}

/// Empty if the field is absent.
fn bytes_at(message: &[u8], number: u64) -> Result<&[u8], Malformed> {
    values(message, number).next().map_or(Ok(&[]), |value| Ok(value?.get_bytes()?))
}

fn text_at(message: &[u8], number: u64) -> Result<Cow<'_, str>, Malformed> {
    bytes_at(message, number).map(String::from_utf8_lossy)
}

struct Fields<'a> {
    message: &'a [u8],
    schema: Schema,
}

/// One field of a message: its first value, and for a list or a map where to find the others.
struct Field<'a> {
    message: &'a [u8],
    number: u64,
    value: FieldValue<'a>,
    r#type: Type,
}

impl Serialize for Fields<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (message, mut map) = (self.message, serializer.serialize_map(None)?);
        for &(number, name, r#type) in self.schema {
            let Some(value) = values(message, number).next().transpose().map_err(S::Error::custom)? else { continue };
            let field = Field { message, number, value, r#type };
            if !field.is_omitted() {
                map.serialize_entry(name, &field)?;
            }
        }
        map.end()
    }
}

impl Field<'_> {
    /// Go writes a zero value in protobuf, and leaves it out of JSON.
    fn is_omitted(&self) -> bool {
        match self.r#type {
            Type::Text | Type::Time | Type::Json => self.value.get_bytes().is_ok_and(<[u8]>::is_empty),
            Type::NonZero => self.value.get_int64() == Ok(0),
            _ => false,
        }
    }
}

impl Serialize for Field<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        fn sound<T, E: serde::ser::Error>(read: Result<T, impl Into<Malformed>>) -> Result<T, E> {
            read.map_err(|error| E::custom(error.into()))
        }
        let (bytes, all) = (|| sound(self.value.get_bytes()), values(self.message, self.number));
        match self.r#type {
            Type::Text => serializer.serialize_str(&String::from_utf8_lossy(bytes()?)),
            Type::Number | Type::NonZero => serializer.serialize_i64(sound(self.value.get_int64())?),
            Type::Bool => serializer.serialize_bool(sound(self.value.get_bool())?),
            Type::Time => {
                let seconds =
                    sound(values(bytes()?, 1).next().map_or(Ok(0), |it| Ok::<_, Malformed>(it?.get_int64()?)))?;
                serializer.serialize_str(&Time(seconds.saturating_mul(1_000)).in_seconds())
            }
            Type::Quantity => serializer.serialize_str(&sound(text_at(bytes()?, 1))?),
            Type::Json => serde_json::from_slice::<&RawValue>(sound(bytes_at(bytes()?, 1))?).ok().serialize(serializer),
            Type::Message(schema) => Fields { message: bytes()?, schema }.serialize(serializer),
            Type::List(&r#type) => {
                let mut list = serializer.serialize_seq(None)?;
                for value in all {
                    list.serialize_element(&Field { value: sound(value)?, r#type, ..*self })?;
                }
                list.end()
            }
            Type::Map(&r#type) => {
                let mut map = serializer.serialize_map(None)?;
                for entry in all {
                    let entry = sound(sound(entry)?.get_bytes())?;
                    let value =
                        sound(values(entry, 2).next().transpose())?.map(|value| Field { value, r#type, ..*self });
                    map.serialize_entry(&sound(text_at(entry, 1))?, &value)?;
                }
                map.end()
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Kind;

    proptest::proptest! {
        #![proptest_config(crate::seeded(5_000))]

        /// Small bytes make tags and lengths that fit, so the nested messages are reached.
        #[test]
        fn any_bytes_give_json_or_are_malformed(bytes in proptest::collection::vec(0_u8..28, 0..12)) {
            if let Ok(json) = to_json(&bytes, of_kind(&Kind::POD).unwrap()) {
                assert!(serde_json::from_str::<serde_json::Value>(&json).unwrap().is_object());
            }
        }
    }
}
