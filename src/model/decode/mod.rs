//! What the decoding of all kinds has in common.

mod error;
pub mod protobuf;
mod raw;

pub use error::*;
pub use raw::*;
