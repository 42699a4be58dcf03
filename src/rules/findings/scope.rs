//! What an examination reads.

use crate::model::{History, Read, Seq, Settings, Span, Time, View};
use crate::rules::upstream::platform::Platform;
use crate::rules::upstream::surroundings::Surroundings;

/// One namespace in one state.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub view: &'a dyn View,
    pub log: Log<'a>,
    pub platform: &'a Platform,
    pub namespace: &'a str,
    pub settings: &'a Settings,
    pub now: Time,
}

impl<'a> Scope<'a> {
    pub fn surroundings(self) -> Surroundings<'a> {
        Surroundings::new(self.view, self.namespace, self.platform, self.now)
    }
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

impl Log<'_> {
    /// From a time to the state.
    pub fn since(self, time: Time) -> Read<Span> {
        Ok(Span { after: self.history.seq_at(time)?.min(self.seq), until: self.seq })
    }
}
