//! One line of a VPA's story, as every strand gives it.

use serde::{Deserialize, Deserializer, Serialize};
use utoipa::ToSchema;

use crate::model::{Action, Key, Logged, Origin, Read, Seq, Time, User};
use crate::rules::history::attribution::Users;
use crate::rules::upstream::updater::Cause;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = TimelineItem)]
pub struct Item {
    /// Of the event that it was read from, which may give several.
    pub seq: Seq,
    /// When that event was recorded.
    pub time: Time,
    /// A list found it after a gap, so it happened before `time`, and may stand for several changes.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub inferred: bool,
    /// It was replayed after a break in the watch, so it happened before `time`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub caught_up: bool,
    /// With `inferred` or `caughtUp`, when it happened according to the objects. With `Write`, to the audit log.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub object_time: Option<Time>,
    pub r#type: ItemType,
    /// What happened to `object`, for people. The wording may change.
    pub message: String,
    /// The VPA, its target, a pod or a constraint. For a gap, the kind that was not watched.
    pub object: Key,
    /// Who made the event, where that is known.
    pub user: Option<User>,
    /// With `PodEvicted`: whether VPA's updater did it, or null where that cannot be seen.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<bool>)]
    pub by_vpa: Option<Option<bool>>,
    /// With `PodEvicted` and `PodResized`: why the updater did it. Null if it did not, or if that cannot be told.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Cause>)]
    pub cause: Option<Option<Cause>>,
    /// With `Gap`, when it began, if that is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub since: Option<Time>,
}

/// Tells a field that is null from one that is absent.
fn present<'de, D: Deserializer<'de>, T: Deserialize<'de>>(deserializer: D) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}

/// What an item of a timeline tells.
///
/// - `Created`, `Deleted`: The VPA was created or first seen, or was deleted.
/// - `SpecChanged`: The VPA's spec was edited.
/// - `ConditionChanged`: A condition of the VPA came, went or changed its status.
/// - `RecommendationMoved`: A target or an uncapped target came or went, or is 1.2 times larger or smaller than
///   when it was last told.
/// - `LearningReset`, `LearningRestored`: A container's checkpoint started over, or got an earlier start.
/// - `TargetChanged`: The target was created, edited or deleted, or began or ceased to report `ReplicaFailure`.
/// - `ConstraintChanged`: A LimitRange, a quota, a budget or the webhook's configuration changed in a way that bore
///   on the pods.
/// - `PodAdmitted`: A pod was created, and VPA's webhook saw it.
/// - `PodNotAdmitted`: A pod was created while the VPA was active, and VPA's webhook did not see it.
/// - `PodUnschedulable`: The scheduler found no node for a pod.
/// - `PodEvicted`: A pod was evicted or preempted. A plain deletion is not told.
/// - `PodResized`: A pod's resources were changed in place, or its node granted or refused that.
/// - `OomKilled`: A container was killed for want of memory.
/// - `FindingOpened`, `FindingChanged`, `FindingClosed`: A finding on the VPA began, changed its standing, or
///   ended.
/// - `Gap`: Changes to VPAs, to the target's kind or to pods may have been missed, from `since` on.
/// - `Write`: The audit log reports a write inside a gap. A pod that came and went in the gap is not known to be
///   the target's, so only the list of events has its writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema, strum::Display)]
#[schema(as = TimelineType)]
pub enum ItemType {
    Created,
    SpecChanged,
    ConditionChanged,
    RecommendationMoved,
    LearningReset,
    LearningRestored,
    TargetChanged,
    ConstraintChanged,
    PodAdmitted,
    PodNotAdmitted,
    PodUnschedulable,
    PodEvicted,
    PodResized,
    OomKilled,
    FindingOpened,
    FindingChanged,
    FindingClosed,
    Gap,
    Deleted,
    Write,
}

impl Item {
    pub(super) fn of(logged: &Logged, r#type: ItemType, message: String) -> Self {
        let (inferred, caught_up) = (logged.entry.origin == Origin::Inferred, logged.entry.caught_up());
        Self {
            seq: logged.seq,
            time: logged.entry.time,
            inferred,
            caught_up: caught_up.is_some(),
            object_time: caught_up.unwrap_or(logged.entry.object_time.filter(|_| inferred)),
            r#type,
            message,
            object: logged.key.clone(),
            user: None,
            by_vpa: None,
            cause: matches!(r#type, ItemType::PodEvicted | ItemType::PodResized).then_some(None),
            since: None,
        }
    }

    /// Gives an item that was not witnessed the time that its object shows, if any.
    pub(super) fn happened_at(self, time: Option<Time>) -> Self {
        Self { object_time: time.filter(|_| self.was_logged_late()).or(self.object_time), ..self }
    }

    /// Whether the item is about a time before the one at which it was recorded.
    pub fn is_late(&self) -> bool {
        self.was_logged_late() || matches!(self.r#type, ItemType::Gap | ItemType::Write)
    }

    /// What a peer witnessed is logged under the peer's time.
    fn was_logged_late(&self) -> bool {
        self.inferred || self.caught_up && self.object_time != Some(self.time)
    }

    /// When it happened or, for a gap, began. Where that is unknown, the latest that it can be.
    pub fn best_time(&self) -> Time {
        self.object_time.or(self.since).unwrap_or(self.time)
    }

    /// `None` for an entry that is no gap.
    pub(super) fn of_gap(logged: &Logged) -> Option<Self> {
        let Action::Gap(gap) = &logged.entry.action else { return None };
        Some(Self { since: gap.since, ..Self::of(logged, ItemType::Gap, gap.describe(&logged.key.kind)) })
    }

    pub fn with_user(self, users: Users<'_>) -> Read<Self> {
        let user = match self.r#type {
            ItemType::FindingOpened | ItemType::FindingChanged | ItemType::FindingClosed | ItemType::Gap => None,
            ItemType::LearningReset | ItemType::LearningRestored => None,
            ItemType::Write => return Ok(self),
            _ => users.of(&self.object, self.seq)?,
        };
        Ok(Self { user, ..self })
    }
}

pub type Items<'a> = Box<dyn Iterator<Item = Read<Item>> + 'a>;
