//! How many VPAs an answer covers, so that "no findings" can be told from "nothing was checked".

use std::fmt;
use std::ops::AddAssign;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::target::{self, TargetState};
use crate::model::{Key, Object, Read, Unknown, View, count};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Tally {
    pub read: usize,
    /// The VPAs that were held against their target.
    pub checked: usize,
    /// The files that seem to hold VPAs which a command could not read. A server never says.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unread: Vec<String>,
}

impl Tally {
    pub fn of(read: usize, unknown: usize) -> Self {
        Self { read, checked: read.saturating_sub(unknown), unread: Vec::new() }
    }

    pub fn unknown(&self) -> usize {
        self.read.saturating_sub(self.checked)
    }
}

impl AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.read = self.read.saturating_add(other.read);
        self.checked = self.checked.saturating_add(other.checked);
        self.unread.extend(other.unread);
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {} checked, {} unknown", count(self.read, "VPA"), self.checked, self.unknown())
    }
}

/// The VPAs whose target cannot be examined, each with the cause.
pub fn unexamined(view: &dyn View, vpas: &[Arc<Object>]) -> Read<Vec<(Key, Unknown)>> {
    let mut unexamined = Vec::new();
    for (Object { key, .. }, link) in vpas.iter().filter_map(|vpa| Some((&**vpa, vpa.target()?))) {
        if let TargetState::Unknown(cause) = target::examine(view, &key.namespace, &key.kind, link)? {
            unexamined.push((key.clone(), cause));
        }
    }
    Ok(unexamined)
}
