//! What an examination reads.

use crate::model::{History, Seq, Settings, Time, View};
use crate::rules::node_groups::capacity::Capacity;

/// One namespace in one state.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub view: &'a dyn View,
    pub log: Log<'a>,
    pub capacity: &'a Capacity,
    pub namespace: &'a str,
    pub settings: &'a Settings,
    pub now: Time,
}

/// What led up to a state.
#[derive(Clone, Copy)]
pub struct Log<'a> {
    pub history: &'a dyn History,
    /// The state's last entry. The history may go on beyond it.
    pub seq: Seq,
    /// False if the store was made for this one question.
    pub is_kept: bool,
}
