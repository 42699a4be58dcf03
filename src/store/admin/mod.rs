//! Work on a store as a whole: opening, migrating, recovering, checking and copying it.
//!
//! Whatever makes a store first gathers its [`Contents`](super::committed::Contents), from which one function fills
//! sled.

mod backup;
mod derive;
#[path = "../../../migrations/0001_initial.rs"]
mod format_1;
#[path = "../../../migrations/0002_state_by_key.rs"]
mod format_2;
mod framing;
mod import;
mod load;
mod open;
mod progress;
mod recover;
mod restore;
mod stopped;
mod verify;

pub use backup::Backup;
pub use load::load;
pub use open::open;
pub use progress::{Progress, UNWATCHED};
pub use recover::recover;
pub use restore::{is_vacant, restore};
pub use stopped::{rebuild, verify};
