//! How much is behind a container's target.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::model::{Checkpoint, Key, Kind, Object, Range, Read, Time, View, show_duration, unless_pruned};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Learning {
    /// Its first sample. Null without any.
    pub since: Option<Time>,
    pub samples: u64,
    /// How long it has learned: the span of its samples, and at most a minute for each.
    pub seconds: u64,
    /// When it started over, until what it knew before is back or has been made up for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reset: Option<Time>,
    /// It has learned for less than a day, or has been reset. Its target may be far off.
    pub tentative: bool,
}

impl From<&Checkpoint> for Learning {
    fn from(checkpoint: &Checkpoint) -> Self {
        let (samples, reset) = (checkpoint.status.samples, checkpoint.lost().map(|earlier| earlier.ended));
        let tentative = checkpoint.is_tentative();
        Self { since: samples.first, samples: samples.count, seconds: samples.learned().as_secs(), reset, tentative }
    }
}

impl Learning {
    /// `None` where the container has no checkpoint that can be seen.
    pub fn of(view: &dyn View, vpa: &Key, container: &str) -> Read<Option<Self>> {
        Ok(checkpoint_of(view, vpa, container)?.and_then(|object| object.checkpoint().map(Self::from)))
    }

    /// The learning that is least to be relied on.
    pub fn least(all: impl IntoIterator<Item = Self>) -> Option<Self> {
        all.into_iter().min_by_key(|learning| (!learning.tentative, learning.seconds))
    }

    pub fn duration(self) -> String {
        show_duration(Duration::from_secs(self.seconds))
    }
}

/// `8 days of samples`, or `5 min of samples since a reset at …`.
impl fmt::Display for Learning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of samples", self.duration())?;
        self.reset.map_or(Ok(()), |reset| write!(f, " since a reset at {}", reset.in_seconds()))
    }
}

/// The checkpoint that the recommender writes for a container.
pub fn checkpoint_of(view: &dyn View, vpa: &Key, container: &str) -> Read<Option<Arc<Object>>> {
    if vpa.kind != Kind::VPA || !view.sources().shows(&Kind::CHECKPOINT, &vpa.namespace) {
        return Ok(None);
    }
    Ok(unless_pruned(view.get(&Checkpoint::key(vpa, container)))?.filter(|object| is_of(object, vpa)))
}

/// The checkpoints of all of a VPA's containers.
pub fn checkpoints_of(view: &dyn View, vpa: &Key) -> Read<Vec<Arc<Object>>> {
    let prefix = Checkpoint::key(vpa, "");
    let named = view
        .list(Range::following(&prefix))
        .take_while(|object| object.as_ref().map_or(true, |it| it.key.name.starts_with(&*prefix.name)));
    unless_pruned(named.filter_ok(|object| is_of(object, vpa)).collect())
}

/// A checkpoint's name does not say whose it is: `web-api-app` may be of VPA `web` or of `web-api`.
fn is_of(checkpoint: &Object, vpa: &Key) -> bool {
    checkpoint.checkpoint().is_some_and(|checkpoint| checkpoint.vpa == vpa.name)
}
