//! The only code that watches or parses Kubernetes objects. It emits [`Change`](crate::model::Change)s.
//!
//! [`cluster`] and [`files`] both hand JSON to [`project`], so a dump gives the answers that its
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
