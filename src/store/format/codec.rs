//! bincode, always with the same options and always from a slice: from a reader, a corrupt length
//! would abort the process.
//!
//! bincode is pinned because 1.3.3 is its last usable release.

use bincode::Options;
use serde::{Deserialize, Serialize};

use crate::model::{Read, ReadError};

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

/// Puts a CRC-32 ahead of the bytes.
pub fn with_checksum(bytes: &[u8]) -> Vec<u8> {
    [&crc32fast::hash(bytes).to_le_bytes()[..], bytes].concat()
}

/// What follows the checksum, if that is right.
pub fn checked(stored: &[u8]) -> Option<&[u8]> {
    let (checksum, bytes) = stored.split_first_chunk()?;
    (crc32fast::hash(bytes) == u32::from_le_bytes(*checksum)).then_some(bytes)
}

pub fn damaged(cause: impl Into<String>) -> ReadError {
    ReadError::Damaged(cause.into())
}
