//! Segments: one class's history over one span, in an immutable file.
//!
//! A segment begins with its *base*, the last row of each object that was alive at its start. So
//! it answers for any moment of its span alone, and losing or deleting it costs no other moment.
//!
//! | Section | Key | Value |
//! |---|---|---|
//! | rows | object, first sequence number | a chunk of its rows |
//! | objects | object | the first and last moment at which it may exist |
//! | groups | kind, namespace | a [`summary::Group`] |
//! | postings | index key, object's position | the first and last moment at which that may hold |
//! | journal | first sequence number and time | steps to each event, and its object's position |

mod build;
mod files;
mod moments;
mod read;
mod summary;
mod table;

pub use build::Builder;
pub use files::{files, path};
pub use read::Segment;
pub use summary::{Origin, Summary};
