//! Asks questions, whether a server answers or this process does. It knows no command.

mod asking;
pub mod backend;
mod credentials;
mod files;
mod follow;
mod in_cluster;
pub mod local;
mod log;
mod output;
pub mod remote;
pub mod request;
mod several;

pub use asking::{Client, Fetched, in_question, narrowed, with_recommendations_if_kept};
pub use backend::is_refusal;
pub use files::{FileNotes, doubts, odd_namespaces};
pub use log::note_coverage;
pub use output::matching;
pub use several::merged;
