//! What the updater's next pass does to each pod of one VPA.

use std::collections::HashMap;
use std::rc::Rc;

use super::sight;
use crate::model::{Key, Kind, Object, Read, ReadError, Text};
use crate::rules::upstream::capping::Autoscaler;
use crate::rules::upstream::managed::{Managed, NoWorkload};
use crate::rules::upstream::surroundings::Surroundings;
use crate::rules::upstream::updater::{Action, Forecast, Next, Rest, Step};
use crate::rules::upstream::webhook::NextPod;

/// The next steps by the pod's name, or why they are unknown.
pub struct NextSteps(Result<HashMap<Text, Next>, String>);

impl NextSteps {
    pub fn of(around: &Surroundings<'_>, vpa: &Key) -> Read<Self> {
        match steps(around, vpa) {
            Err(ReadError::Pruned(horizon)) => Ok(Self(Err(horizon.to_string()))),
            steps => steps.map(Self),
        }
    }

    pub fn for_pod(&self, pod: &Object) -> Next {
        let unknown = |cause: &str| Next::new(Action::Unknown, "Unknown", cause);
        match &self.0 {
            _ if pod.live_pod().is_none() => Next::new(Action::Keep, "NotLive", "it has ended, or is leaving"),
            Ok(steps) => {
                steps.get(&pod.key.name).cloned().unwrap_or_else(|| unknown("it is not below the VPA's target"))
            }
            Err(cause) => unknown(cause),
        }
    }
}

fn steps(around: &Surroundings<'_>, vpa: &Key) -> Read<Result<HashMap<Text, Next>, String>> {
    let Some(vpa) = Autoscaler::read(around.view, vpa)?.filter(|_| vpa.kind == Kind::VPA) else {
        return Ok(Err(format!("{vpa} is not one that upstream's updater reads")));
    };
    let managed = match Managed::under(around, &Rc::new(vpa))? {
        Ok(managed) => managed,
        Err(NoWorkload::Broken(cause) | NoWorkload::Unknown(cause)) => return Ok(Err(cause)),
    };
    let steps = Forecast::next_pass(around, &managed, &NextPod::of(around, &managed)?)?;
    Ok(Ok(steps.into_iter().map(|(pod, step)| (pod, as_far_as_seen(around, &step))).collect()))
}

/// A step that a kind out of sight could overturn is unknown.
pub(super) fn as_far_as_seen(around: &Surroundings<'_>, step: &Step) -> Next {
    let deciding: &[Kind] = match step {
        Step::Keep(Rest::ModeNeverUpdates(_) | Rest::NotScheduled | Rest::NoRecommendation | Rest::Boosted) => &[],
        Step::Keep(_) | Step::Blocked(..) => &[Kind::LIMIT_RANGE],
        Step::Resize(_) => &[Kind::LIMIT_RANGE, Kind::QUOTA],
        Step::Evict(..) => &[Kind::LIMIT_RANGE, Kind::DISRUPTION_BUDGET],
    };
    let next = Next::from(step);
    match deciding.iter().find_map(|kind| sight::hidden(around, kind)) {
        Some(spot) => Next::new(Action::Unknown, "Unknown", format!("{}, as far as can be seen: {spot}", next.message)),
        None => next,
    }
}
