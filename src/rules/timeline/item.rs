//! One line of a VPA's story, as every strand gives it.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::model::{Action, Key, Logged, Seq, Time, User};
use crate::rules::Read;
use crate::rules::attribution::Users;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = TimelineItem)]
pub struct Item {
    /// Of the event that it was read from, which may give several.
    pub seq: Seq,
    pub time: Time,
    pub r#type: ItemType,
    /// What happened to `object`, for people. The wording may change.
    pub message: String,
    /// The VPA, its target or a pod. For a gap, the kind that was not watched.
    pub object: Key,
    /// Who made the event, where that is known.
    pub user: Option<User>,
    /// With `PodEvicted`: whether VPA's updater did it, or null where that cannot be seen.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<bool>)]
    pub by_vpa: Option<Option<bool>>,
    /// With `Gap`, when it began, if that is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub since: Option<Time>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema, strum::Display)]
#[schema(as = TimelineType)]
pub enum ItemType {
    Created,
    SpecChanged,
    ConditionChanged,
    RecommendationMoved,
    TargetChanged,
    PodAdmitted,
    PodNotAdmitted,
    PodUnschedulable,
    PodEvicted,
    PodResized,
    OomKilled,
    FindingOpened,
    FindingClosed,
    Gap,
    Deleted,
}

impl Item {
    pub(super) fn of(logged: &Logged, r#type: ItemType, message: String) -> Self {
        Self {
            seq: logged.seq,
            time: logged.entry.time,
            r#type,
            message,
            object: logged.key.clone(),
            user: None,
            by_vpa: None,
            since: None,
        }
    }

    /// `None` for an entry that is no gap.
    pub(super) fn of_gap(logged: &Logged) -> Option<Self> {
        let Action::Gap(gap) = &logged.entry.action else { return None };
        Some(Self { since: gap.since, ..Self::of(logged, ItemType::Gap, gap.describe(&logged.key.kind)) })
    }

    pub fn with_user(self, users: Users<'_>) -> Read<Self> {
        let user = match self.r#type {
            ItemType::FindingOpened | ItemType::FindingClosed | ItemType::Gap => None,
            _ => users.of(&self.object, self.seq)?,
        };
        Ok(Self { user, ..self })
    }
}

pub type Items<'a> = Box<dyn Iterator<Item = Read<Item>> + 'a>;
