//! What the rest of the crate talks about. No I/O, apart from reading the [`Clock`].
//!
//! A [`Key`] names a Kubernetes object and an [`Object`] is the part of it that is kept. Sources
//! report [`Change`]s; the store turns those that matter into log [`Entry`]s and files each object
//! under its [`IndexKey`]s.

mod abridge;
pub mod builtin;
mod change;
mod claim;
mod clock;
mod cluster_api;
mod compact;
mod constraint;
mod definition;
pub mod diff;
mod document;
mod entry;
mod finding;
mod identity;
mod index_key;
mod installer;
mod json;
mod key;
mod kinds;
mod loss;
pub mod manager;
mod object;
mod pod;
mod quantity;
mod selector;
mod settings;
mod sharing;
mod source;
mod time;
mod vpa;
mod vpa_settings;
mod workload;

pub use abridge::*;
pub use change::*;
pub use claim::*;
pub use clock::*;
pub use cluster_api::*;
pub use compact::*;
pub use constraint::*;
pub use definition::*;
pub use entry::*;
pub use finding::*;
pub use identity::*;
pub use index_key::*;
pub use installer::*;
pub use json::*;
pub use key::*;
pub use kinds::*;
pub use loss::*;
pub use object::*;
pub use pod::*;
pub use quantity::*;
pub use selector::*;
pub use settings::*;
pub use source::*;
pub use time::*;
pub use vpa::*;
pub use vpa_settings::*;
pub use workload::*;
