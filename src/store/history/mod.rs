//! The log as it is read: by object, by time and in order, wherever its rows lie.

mod event_log;
mod events;
mod identities;
mod log;
mod past;
mod reach;
mod recent;

pub use event_log::EventLog;
pub use past::Past;
pub(super) use recent::Recent;
