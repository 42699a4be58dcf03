//! Work on a store as a whole: opening, migrating, recovering, checking and copying it.
//!
//! Whatever makes a store, it first gathers its [`derive::Contents`], from which one function fills
//! sled.

mod backup;
mod derive;
#[path = "../../../migrations/0001_initial.rs"]
mod format_1;
mod import;
mod load;
mod open;
mod recover;
mod restore;
mod stopped;
mod verify;

pub use backup::Backup;
pub use load::load;
pub use open::open;
pub use recover::recover;
pub use restore::restore;
pub use stopped::{rebuild, verify};

/// Told the step of a long job that is under way, how much of it is done, and of how much.
pub type Progress<'a> = &'a dyn Fn(&str, u64, u64);

pub const UNWATCHED: Progress<'static> = &|_, _, _| ();
