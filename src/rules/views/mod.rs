//! Views that are made from another view.

mod last_known;
mod overlay;
mod restricted;

pub use last_known::LastKnown;
pub use overlay::Overlay;
pub use restricted::{Restricted, Rights};
