//! A VPA's recommendations over time, beside what its workload asked for.
//!
//! A point holds until the next, or until an end. There is one for what held at the start, and one for
//! each change of a container's recommendation, requests, limits or caps.

mod report;
mod sampler;

pub use report::{ContainerSeries, End, Point};
pub use sampler::{by_container, samples};
