//! What a VPA will do, would do in another mode, or would have done. All of it is [upstream's model](super::upstream)
//! run.
//!
//! ```text
//! a VPA ─`planner`─► `plan`: the next pod, the passes, `risks`      a pod ─`next_step`─► what the next pass does to it
//!       ─`replay` of the kept recommendations─► `look_back`: its `past`
//! ```
//!
//! Plans are not cached, because they are asked for rarely and each new recommendation outdates one. Where
//! upstream's versions differ, the model follows the newest.

mod look_back;
mod next_step;
mod plan;
mod planner;
mod real_pods;
mod replay;
mod risks;
mod run;
mod sight;

pub use next_step::NextSteps;
pub use plan::{Change, ContainerResources, Past, Plan, Verdict};
pub use planner::Planner;
pub use replay::LookBack;
