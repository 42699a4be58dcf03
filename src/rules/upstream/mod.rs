//! What upstream VPA does, oddities included.
//!
//! ```text
//! pod ─ownerReference─► … ─► top controller ◄─targetRef─ VPA
//!        `owners`             `resolve`       `matching`, `overlap`
//! ```

pub mod absence;
pub mod capping;
pub mod controlled;
pub mod katalyst;
pub mod matching;
pub mod overlap;
pub mod owners;
pub mod resolve;
pub mod winners;
