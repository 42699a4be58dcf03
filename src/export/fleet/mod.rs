//! Asks the fleet's database. An answer comes in parts, one for each cluster, in the shape of that
//! cluster's own route and with how far it can be trusted.

mod connection;
mod events;
mod lists;
mod lives;
mod members;

pub use connection::{Fleet, Part};
pub use events::EventsAsked;
pub use members::{Freshness, MemberStatus};
