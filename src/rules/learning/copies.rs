//! The copies that are kept of one checkpoint.

use std::sync::Arc;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::model::{Action, Checkpoint, Class, History, Key, Logged, Object, Read, Seq, Span, Time};

/// So many entries may come between a moment and the belated copy of what held at it.
const LOOK_AHEAD: usize = 3;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct KeptCopy {
    /// When the copy arrived. As `at`, this gives the copy.
    pub time: Time,
    pub since: Option<Time>,
    pub samples: u64,
    pub seconds: u64,
    /// What came next, if it is the last copy before that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub before: Option<Break>,
}

/// What ended a checkpoint's learning.
///
/// - `Reset`: The learning started over.
/// - `Expiry`: Old samples were dropped, and four days or more were left.
/// - `Restore`: A status with more samples, from another start, took its place.
/// - `Deletion`: The checkpoint was deleted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::Display)]
#[schema(as = LearningBreak)]
#[strum(serialize_all = "lowercase")]
pub enum Break {
    Reset,
    Expiry,
    Restore,
    Deletion,
}

impl Break {
    pub fn between(last: &Checkpoint, next: &Checkpoint) -> Option<Self> {
        let is_less = next.status.samples.learned() < last.status.samples.learned();
        next.breaks_with(last).then_some(match is_less {
            true if next.status.samples.are_young() => Self::Reset,
            true => Self::Expiry,
            false => Self::Restore,
        })
    }
}

fn version(logged: Logged) -> Option<Object> {
    logged.entry.action.into_version().map(|version| version.object).filter(|object| object.checkpoint().is_some())
}

/// The copies that had arrived by a time, oldest first, and the last of them whole.
pub fn kept(history: &dyn History, key: &Key, until: Time) -> Read<(Vec<KeptCopy>, Option<Object>)> {
    let (mut copies, mut last) = (Vec::<KeptCopy>::new(), None::<Object>);
    for logged in history.entries_of(key, &[Class::Checkpoints], 0) {
        let logged = logged?;
        if let (Action::Deleted { .. }, Some(copy)) = (&logged.entry.action, copies.last_mut()) {
            copy.before = copy.before.or((logged.entry.time <= until).then_some(Break::Deletion));
        }
        let Some(object) = version(logged) else { continue };
        let Some(next) = object.checkpoint().filter(|next| next.seen <= until) else { break };
        match last.as_ref().and_then(Object::checkpoint).zip(copies.last_mut()) {
            // A status is logged again at its lapse, and with an earlier time if the next came in the same instant.
            Some((last, copy)) if copy.before.is_none() && last.status == next.status => {
                copy.time = copy.time.min(next.seen);
                continue;
            }
            Some((last, copy)) => copy.before = copy.before.or(Break::between(last, next)),
            None => {}
        }
        let (time, samples) = (next.seen, next.status.samples);
        let seconds = samples.learned().as_secs();
        copies.push(KeptCopy { time, since: samples.first, samples: samples.count, seconds, before: None });
        last = Some(object);
    }
    Ok((copies, last))
}

/// The latest status that had arrived by a time, of those that the log got only after `seq`, and the `present` one.
pub fn belated(
    history: &dyn History,
    key: &Key,
    (seq, until): (Seq, Time),
    present: Option<Arc<Object>>,
) -> Read<Option<Arc<Object>>> {
    let later = history.entries_during(key, &[Class::Checkpoints], Span { after: seq, until: Seq::MAX });
    let later: Vec<Arc<Object>> = later.take(LOOK_AHEAD).filter_map_ok(version).map_ok(Arc::new).try_collect()?;
    Ok(later.into_iter().chain(present).rfind(|object| object.checkpoint().is_some_and(|it| it.seen <= until)))
}
