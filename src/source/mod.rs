//! The only code that watches a cluster or reads files of Kubernetes objects. It emits
//! [`Change`](crate::model::Change)s.
//!
//! [`cluster`] and [`files`] both hand their objects to [`project`], so a dump gives the answers that its
//! cluster would. [`claims`] reads what the API server says of who wrote.

pub mod claims;
pub mod cluster;
pub mod example;
pub mod files;
pub mod project;
mod sink;
mod status;

pub use sink::*;
pub use status::*;
