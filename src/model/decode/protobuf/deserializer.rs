//! Hands a message's fields to serde in one pass, without copying them.

use std::iter::Peekable;

use protozero::Message;
use protozero::field::{Field, FieldValue};
use serde::de::value::BorrowedStrDeserializer;
use serde::de::{DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, forward_to_deserialize_any};

use super::schema::{Schema, Type};

#[derive(Debug, thiserror::Error)]
#[error("its protobuf is malformed")]
pub struct Malformed;

impl From<protozero::Error> for Malformed {
    fn from(_: protozero::Error) -> Self {
        Self
    }
}

impl serde::de::Error for Malformed {
    fn custom<T>(_: T) -> Self {
        Self
    }
}

type Fields<'de> = Peekable<protozero::message::Fields<'de>>;

pub fn decode<'de, T: Deserialize<'de>>(message: &'de [u8], schema: Schema) -> Result<T, Malformed> {
    T::deserialize(serde::de::value::MapAccessDeserializer::new(Struct::new(message, schema)))
}

fn value_at(message: &[u8], number: u64) -> Result<Option<FieldValue<'_>>, Malformed> {
    let found =
        Message::new(message).fields().find(|field| field.as_ref().map_or(true, |field| field.number == number));
    Ok(found.transpose()?.map(|field| field.value))
}

/// Empty if the field is absent.
pub fn bytes_at(message: &[u8], number: u64) -> Result<&[u8], Malformed> {
    value_at(message, number)?.map_or(Ok(&[]), |value| Ok(value.get_bytes()?))
}

/// A message, as the map of those of its fields that the schema names.
struct Struct<'de> {
    fields: Fields<'de>,
    schema: Schema,
    /// The type of the field whose name has just been given.
    r#type: Type,
}

impl<'de> Struct<'de> {
    fn new(message: &'de [u8], schema: Schema) -> Self {
        Self { fields: Message::new(message).fields().peekable(), schema, r#type: Type::Text }
    }
}

/// Go writes a zero value in protobuf, and leaves it out of JSON.
fn is_omitted(r#type: Type, value: &FieldValue<'_>) -> bool {
    match r#type {
        Type::Text | Type::Time => value.get_bytes().is_ok_and(<[u8]>::is_empty),
        Type::NonZero => value.get_int64() == Ok(0),
        _ => false,
    }
}

impl<'de> MapAccess<'de> for Struct<'de> {
    type Error = Malformed;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>, Malformed> {
        while let Some(field) = self.fields.peek() {
            let Field { number, value, .. } = field.as_ref().map_err(|_| Malformed)?;
            if let Some(&(_, name, r#type)) = self.schema.iter().find(|(known, ..)| known == number)
                && !is_omitted(r#type, value)
            {
                self.r#type = r#type;
                return seed.deserialize(BorrowedStrDeserializer::new(name)).map(Some);
            }
            self.fields.next();
        }
        Ok(None)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, Malformed> {
        let Field { number, value, .. } = self.fields.next().ok_or(Malformed)??;
        match self.r#type {
            Type::List(&element) | Type::Map(&element) => {
                let repeated = Repeated { next: Some(value), rest: &mut self.fields, number, element, entry: &[] };
                seed.deserialize(if let Type::List(_) = self.r#type {
                    Value::List(repeated)
                } else {
                    Value::Map(repeated)
                })
            }
            r#type => seed.deserialize(Value::Single(value, r#type)),
        }
    }
}

/// The values of a list or a map, which Kubernetes writes one after the other.
struct Repeated<'a, 'de> {
    next: Option<FieldValue<'de>>,
    rest: &'a mut Fields<'de>,
    number: u64,
    element: Type,
    /// In a map, the entry whose key has just been given.
    entry: &'de [u8],
}

impl<'de> Repeated<'_, 'de> {
    fn take(&mut self) -> Option<FieldValue<'de>> {
        let is_same = |field: &Result<Field<'_>, _>| field.as_ref().is_ok_and(|field| field.number == self.number);
        self.next.take().or_else(|| Some(self.rest.next_if(is_same)?.ok()?.value))
    }
}

impl<'de> SeqAccess<'de> for Repeated<'_, 'de> {
    type Error = Malformed;

    fn next_element_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<Option<T::Value>, Malformed> {
        self.take().map(|value| seed.deserialize(Value::Single(value, self.element))).transpose()
    }
}

impl<'de> MapAccess<'de> for Repeated<'_, 'de> {
    type Error = Malformed;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>, Malformed> {
        let Some(entry) = self.take() else { return Ok(None) };
        self.entry = entry.get_bytes()?;
        seed.deserialize(Value::Text(bytes_at(self.entry, 1)?)).map(Some)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, Malformed> {
        seed.deserialize(value_at(self.entry, 2)?.map_or(Value::Text(&[]), |value| Value::Single(value, self.element)))
    }
}

enum Value<'a, 'de> {
    Text(&'de [u8]),
    Single(FieldValue<'de>, Type),
    List(Repeated<'a, 'de>),
    Map(Repeated<'a, 'de>),
}

impl<'de> Deserializer<'de> for Value<'_, 'de> {
    type Error = Malformed;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Malformed> {
        let text = match self {
            Self::List(values) => return visitor.visit_seq(values),
            Self::Map(entries) => return visitor.visit_map(entries),
            Self::Text(text) => text,
            Self::Single(value, r#type) => match r#type {
                Type::Text => value.get_bytes()?,
                Type::Wrapped => bytes_at(value.get_bytes()?, 1)?,
                Type::Number | Type::NonZero => return visitor.visit_i64(value.get_int64()?),
                Type::Bool => return visitor.visit_bool(value.get_bool()?),
                Type::Time => {
                    let seconds = value_at(value.get_bytes()?, 1)?.map_or(Ok(0), |seconds| seconds.get_int64())?;
                    return visitor.visit_i64(seconds.saturating_mul(1_000));
                }
                Type::Message(schema) => return visitor.visit_map(Struct::new(value.get_bytes()?, schema)),
                Type::List(_) | Type::Map(_) => return Err(Malformed),
            },
        };
        visitor.visit_borrowed_str(str::from_utf8(text).map_err(|_| Malformed)?)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Malformed> {
        visitor.visit_some(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value, Malformed> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Malformed> {
        visitor.visit_unit()
    }

    /// Saying no makes a time decode from a number, and an annotation from plain text.
    fn is_human_readable(&self) -> bool {
        false
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf unit unit_struct seq tuple
        tuple_struct map struct enum identifier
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
        fn any_bytes_give_an_object_or_are_malformed(bytes in proptest::collection::vec(0_u8..28, 0..12)) {
            if let Ok(value) = decode::<serde_json::Value>(&bytes, Kind::POD.facts().protobuf.unwrap()) {
                assert!(value.is_object());
            }
        }
    }
}
