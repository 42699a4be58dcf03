//! What the rest of the crate talks about. No I/O, apart from reading the [`Clock`].
//!
//! A [`Key`] names a Kubernetes object and an [`Object`] is the part of it that is kept. Sources
//! report [`Change`]s; the store turns those that matter into log [`Entry`]s and files each object
//! under its [`IndexKey`]s. A [`View`] is one state of the objects, and a [`History`] the way between states.

mod abridge;
pub mod builtin;
mod change;
mod claim;
mod class;
mod clock;
mod cluster_api;
mod compact;
pub mod decode;
pub mod diff;
mod document;
mod entry;
mod finding;
mod flag;
mod history;
mod identity;
mod index_key;
mod installer;
mod json;
mod key;
mod kind_table;
pub mod kinds;
pub mod loads;
mod loss;
pub mod manager;
mod meta;
mod object;
mod peer;
mod quantity;
mod read_error;
mod recommendation;
mod scalable;
mod selector;
mod settings;
mod source;
mod time;
mod unknown;
mod view;

pub use abridge::*;
pub use change::*;
pub use claim::*;
pub use class::*;
pub use clock::*;
pub use cluster_api::*;
pub use compact::*;
pub use entry::*;
pub use finding::*;
pub use flag::*;
pub use history::*;
pub use identity::*;
pub use index_key::*;
pub use installer::*;
pub use json::*;
pub use key::*;
pub use kind_table::*;
pub use kinds::*;
pub use loss::*;
pub use meta::*;
pub use object::*;
pub use peer::*;
pub use quantity::*;
pub use read_error::*;
pub use recommendation::*;
pub use scalable::common_definitions;
pub use selector::*;
pub use settings::*;
pub use source::*;
pub use time::*;
pub use unknown::*;
pub use view::*;
