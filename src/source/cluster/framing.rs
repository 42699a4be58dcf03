//! Cuts a list into its items as its bytes arrive, in either encoding, so that only one item is held at a time.

use bytes::{Buf, Bytes, BytesMut};
use integer_encoding::VarInt;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::client::{Fault, decode, senseless};
use crate::model::decode::protobuf::{self, Malformed};

/// Far above any object, which etcd limits to a few MiB.
const MAX_ITEM_BYTES: usize = 64 << 20;
const LENGTH_DELIMITED: u64 = 2;

pub enum Item {
    Json(Bytes),
    Protobuf(Bytes),
}

impl Item {
    pub fn size(&self) -> usize {
        let (Self::Json(encoded) | Self::Protobuf(encoded)) = self;
        encoded.len()
    }
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ListMetadata {
    pub resource_version: String,
    pub r#continue: Option<String>,
    pub remaining_item_count: Option<usize>,
}

#[derive(Default)]
pub struct Framing {
    /// The metadata comes ahead of the items, except in a list of custom resources.
    pub metadata: Option<ListMetadata>,
    place: Place,
    /// A JSON value that has not all arrived is scanned again only once there are this many bytes.
    wanted: usize,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Place {
    #[default]
    Start,
    Envelope,
    /// Inside the list's message, with how many bytes are left of that.
    Message(usize),
    BeforeKey,
    BeforeMetadata,
    BeforeItems,
    BeforeOtherValue,
    InItems,
    End,
}

impl Framing {
    /// Takes the next item off the buffer, if all of it has arrived. At the end of the answer, `None` means that
    /// the list is whole.
    pub fn next(&mut self, buffer: &mut BytesMut, is_at_end: bool) -> Result<Option<Item>, Fault> {
        if buffer.len() >= self.wanted || is_at_end {
            self.wanted = 0;
            while let Some(step) = self.step(buffer)? {
                if step.is_some() {
                    return Ok(step);
                }
            }
        }
        match self.place {
            _ if buffer.len() > MAX_ITEM_BYTES => Err(senseless("an item of the list has no end")),
            // Without this check, some other answer could pass for an empty list.
            Place::End if self.metadata.is_none() => Err(senseless("it is no list")),
            place if is_at_end && place != Place::End => Err(senseless("the list is cut short")),
            _ => Ok(None),
        }
    }

    /// `None` if the step needs more bytes. Otherwise the item that this step has passed, if any.
    fn step(&mut self, buffer: &mut BytesMut) -> Result<Option<Option<Item>>, Fault> {
        match self.place {
            Place::End => Ok(None),
            Place::Start if protobuf::MAGIC.starts_with(buffer) => Ok(None),
            Place::Start if buffer.starts_with(protobuf::MAGIC) => {
                buffer.advance(protobuf::MAGIC.len());
                self.place = Place::Envelope;
                Ok(Some(None))
            }
            Place::Envelope | Place::Message(_) => self.protobuf_step(buffer),
            _ => self.json_step(buffer),
        }
    }

    fn protobuf_step(&mut self, buffer: &mut BytesMut) -> Result<Option<Option<Item>>, Fault> {
        let header = u64::decode_var(buffer).and_then(|(tag, tag_bytes)| {
            let (length, length_bytes) = usize::decode_var(buffer.get(tag_bytes..)?)?;
            Some((tag, tag_bytes + length_bytes, length))
        });
        let Some((tag, header_bytes, length)) = header else { return Ok(None) };
        let number = (tag & 7 == LENGTH_DELIMITED).then_some(tag >> 3).ok_or(Malformed)?;
        if self.place == Place::Envelope && number == protobuf::CONTENT {
            buffer.advance(header_bytes);
            self.place = Place::Message(length);
            return Ok(Some(None));
        }
        if buffer.len() - header_bytes < length {
            return Ok(None);
        }
        buffer.advance(header_bytes);
        let value = buffer.split_to(length).freeze();
        let Place::Message(left) = self.place else { return Ok(Some(None)) };
        self.place = match left.checked_sub(header_bytes + length).ok_or(Malformed)? {
            0 => Place::End,
            left => Place::Message(left),
        };
        if number == protobuf::LIST_METADATA_NUMBER {
            self.metadata = Some(protobuf::decode(&value, protobuf::LIST_METADATA)?);
        }
        Ok(Some((number == protobuf::LIST_ITEM_NUMBER).then_some(Item::Protobuf(value))))
    }

    fn json_step(&mut self, buffer: &mut BytesMut) -> Result<Option<Option<Item>>, Fault> {
        buffer.advance(buffer.iter().take_while(|byte| byte.is_ascii_whitespace() || b",:".contains(byte)).count());
        let after_bracket = match (self.place, buffer.first()) {
            (_, None) => return Ok(None),
            (Place::Start, Some(b'{')) | (Place::InItems, Some(b']')) => Some(Place::BeforeKey),
            (Place::Start, _) => return Err(senseless("it is no list")),
            (Place::BeforeKey, Some(b'}')) => Some(Place::End),
            (Place::BeforeItems, Some(b'[')) => Some(Place::InItems),
            _ => None,
        };
        if let Some(place) = after_bracket {
            buffer.advance(1);
            self.place = place;
            return Ok(Some(None));
        }
        let mut values = serde_json::Deserializer::from_slice(buffer).into_iter::<IgnoredAny>();
        // serde_json calls a number invalid, and not cut short, if the bytes end after its sign, point or exponent.
        let may_end_in_number = buffer.last().is_some_and(|last| b"-+.eE".contains(last));
        let length = match values.next().transpose() {
            Err(error) if !error.is_eof() && !may_end_in_number => return Err(senseless(error)),
            // A number may go on beyond the last byte that has come.
            Ok(_) if values.byte_offset() < buffer.len() => values.byte_offset(),
            _ => {
                self.wanted = MAX_ITEM_BYTES.min(2 * buffer.len());
                return Ok(None);
            }
        };
        let value = buffer.split_to(length).freeze();
        self.place = match (self.place, &value[..]) {
            (Place::InItems, _) => return Ok(Some(Some(Item::Json(value)))),
            (Place::BeforeKey, b"\"metadata\"") => Place::BeforeMetadata,
            (Place::BeforeKey, b"\"items\"") => Place::BeforeItems,
            (Place::BeforeKey, _) => Place::BeforeOtherValue,
            (Place::BeforeMetadata, json) => {
                self.metadata = Some(decode(json)?);
                Place::BeforeKey
            }
            _ => Place::BeforeKey,
        };
        Ok(Some(None))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const JSON: &[u8] = br#"{"apiVersion":"v1", "count":12,"items":[{"a":"]}"},
        {"items":[1,-2.5e-7,1E+2]}],"metadata":{"resourceVersion":"7"}}"#;
    const PROTOBUF: &[u8] = b"k8s\0\x0a\x01x\x12\x0d\x0a\x03\x12\x017\x12\x02ab\x12\x02cd\x1a\x00";

    fn read(answer: &[u8], piece: usize) -> Result<(Vec<Bytes>, String), Fault> {
        let (mut framing, mut buffer, mut items) = (Framing::default(), BytesMut::new(), Vec::new());
        for piece in answer.chunks(piece).chain([&[][..]]) {
            buffer.extend_from_slice(piece);
            while let Some(Item::Json(item) | Item::Protobuf(item)) = framing.next(&mut buffer, piece.is_empty())? {
                items.push(item);
            }
        }
        Ok((items, framing.metadata.unwrap().resource_version))
    }

    #[test]
    fn a_list_gives_the_same_items_however_its_bytes_arrive() {
        for (answer, items) in [(JSON, [r#"{"a":"]}"}"#, r#"{"items":[1,-2.5e-7,1E+2]}"#]), (PROTOBUF, ["ab", "cd"])] {
            for piece in 1..=answer.len() {
                assert_eq!(read(answer, piece).unwrap(), (items.map(Bytes::from).into(), "7".into()), "{piece}");
            }
        }
    }

    #[test]
    fn a_list_that_is_cut_short_is_refused() {
        // What follows the content of an envelope is not read.
        for answer in [JSON, &PROTOBUF[..PROTOBUF.len() - 2]] {
            (0..answer.len()).for_each(|length| assert!(read(&answer[..length], 5).is_err(), "{length}"));
        }
    }

    #[test]
    fn another_answer_does_not_pass_for_an_empty_list() {
        for answer in [&b"{}"[..], br#"{"metadata":{},"items":[]}"#, b"[]", b"<html>"] {
            assert!(read(answer, 3).is_err());
        }
    }
}
