//! What upstream VPA does, oddities included.
//!
//! ```text
//! Which VPA has a pod?   pod ─ownerReference─► … ─► top controller ◄─targetRef─ VPA
//!                               `owners`             `resolve`       `matching`, `overlap`
//!
//! What becomes of it?    `managed`: a workload and its VPAs ─┬─► `webhook`: the next pod
//!                        `surroundings`: `setup`, `quotas`,  └─► `updater`: the next passes
//!                        `limit_ranges`, budgets                   both by way of `capping`
//! ```

pub mod absence;
pub mod capping;
pub mod controlled;
pub mod installation;
pub mod katalyst;
pub mod limit_ranges;
pub mod managed;
pub mod matching;
pub mod overlap;
pub mod overview;
pub mod owners;
pub mod platform;
pub mod pod_index;
pub mod quotas;
pub mod recommender;
pub mod resolve;
pub mod setup;
pub mod size;
pub mod surroundings;
pub mod updater;
pub mod webhook;
pub mod winners;
