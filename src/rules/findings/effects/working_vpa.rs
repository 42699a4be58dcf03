//! The VPA that a rule on effects looks at, with what the model says of its workload.

use std::cell::OnceCell;

use super::Unchecked;
use super::context::RuleContext;
use crate::model::{Kind, Link, Object, Read};
use crate::rules::findings::finding::{Finding, Reason};
use crate::rules::findings::pods::Containers;
use crate::rules::upstream::capping::Autoscaler;
use crate::rules::upstream::managed::Managed;
use crate::rules::upstream::surroundings::once;
use crate::rules::upstream::updater::Forecast;
use crate::rules::upstream::webhook::NextPod;

/// A VPA whose target works.
pub struct WorkingVpa<'a, 'scope> {
    pub context: &'a RuleContext<'scope>,
    pub object: &'a Object,
    pub vpa: &'a Autoscaler,
    pub link: &'a Link,
    pub containers: &'a Containers,
    pub managed: Managed,
    pub next_pod: OnceCell<NextPod>,
    pub forecast: OnceCell<Forecast>,
}

impl WorkingVpa<'_, '_> {
    pub fn finding(&self, reason: Reason, message: String, fix: String) -> Finding {
        Finding::new(reason, &self.object.key, message, fix)
    }

    /// Whether every cap is in sight. If not, notes that.
    pub fn sees_caps(&self) -> bool {
        self.context.sees(&Kind::LIMIT_RANGE, Unchecked::LimitRanges)
    }

    pub fn next_pod(&self) -> Read<&NextPod> {
        once(&self.next_pod, || NextPod::of(&self.context.around, &self.managed))
    }

    pub fn forecast(&self) -> Read<&Forecast> {
        once(&self.forecast, || Forecast::of(&self.context.around, &self.managed, self.next_pod()?))
    }
}
