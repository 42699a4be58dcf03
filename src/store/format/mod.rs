//! The bytes on disk.
//!
//! The model never reaches the disk as it is: it is converted to [`records`], which only grow by
//! added variants. A [`row::Row`] is one record in the log, with what is needed to place it.

pub mod catalogue;
pub mod chunk;
pub mod codec;
pub mod compression;
pub mod convert;
pub mod head;
pub mod keys;
mod numbers;
pub mod part;
pub mod patch;
pub mod records;
pub mod row;
pub mod trail;
pub mod varint;

pub use convert::Record;

/// The layout of the data folder. A change of it needs a file in `migrations/`.
pub const FORMAT: u32 = 3;

/// Rises with each release that adds a variant to the records. An older release refuses the store,
/// where it would otherwise take the new variant for damage.
pub const REVISION: u32 = 2;
