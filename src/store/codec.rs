//! bincode, always with the same options and always from a slice: from a reader, a corrupt length
//! would abort the process.

use bincode::Options;
use serde::{Deserialize, Serialize};

use crate::rules::{Read, ReadError};

fn options() -> impl Options {
    bincode::DefaultOptions::new().allow_trailing_bytes()
}

pub fn encode(value: &impl Serialize) -> Read<Vec<u8>> {
    let mut bytes = Vec::with_capacity(256);
    match options().serialize_into(&mut bytes, value) {
        Ok(()) => Ok(bytes),
        Err(error) => Err(ReadError::Unavailable(format!("a record cannot be encoded: {error}"))),
    }
}

/// Decodes the start of `bytes`, so a caller can skip the last fields of a record.
pub fn decode<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Read<T> {
    options().deserialize(bytes).map_err(|error| damaged(format!("a record does not decode: {error}")))
}

pub fn damaged(cause: impl Into<String>) -> ReadError {
    ReadError::Damaged(cause.into())
}
