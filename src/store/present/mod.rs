//! The objects that are alive now.
//!
//! They are `decoded` once and shared by all who ask. After a start they are first read where they are `stored`,
//! while other threads decode them all. A property test holds the two equal.
//!
//! Until then, only a change, and a question that reads many objects, wait for the decoding.

mod current;
mod decoded;
mod stored;
#[cfg(test)]
mod tests;

use std::sync::Arc;

pub use current::{Current, of_rows};
pub use decoded::{Decoded, Refiled};
pub use stored::Stored;

use super::format::part::Iter;
use crate::model::{Key, Range, Read};

/// A clone costs nothing, and never changes.
#[derive(Clone)]
pub enum Present {
    Stored(Arc<Stored>),
    Decoded(Decoded),
}

impl Present {
    /// `Err` while the objects are still being decoded, or if that has failed.
    pub fn if_decoded(&self) -> Result<&Decoded, &Arc<Stored>> {
        match self {
            Self::Decoded(decoded) => Ok(decoded),
            Self::Stored(stored) => stored.if_decoded().ok_or(stored),
        }
    }

    /// Waits until all objects are decoded.
    pub fn decoded(&self) -> Read<&Decoded> {
        self.if_decoded().or_else(Stored::decoded)
    }

    pub fn get(&self, key: &Key) -> Read<Option<Current>> {
        self.if_decoded().map_or_else(|stored| stored.get(key), |decoded| Ok(decoded.get(key).cloned()))
    }

    pub fn scan(&self, range: Range<'_>) -> Iter<'_, Current> {
        match self.if_decoded() {
            Ok(decoded) => Box::new(decoded.scan(range).cloned().map(Ok)),
            Err(stored) => stored.scan(range),
        }
    }
}
