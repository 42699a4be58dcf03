//! The questions, each a typed request with a typed answer.
//!
//! ```text
//! route, command or shipper ─Question─► evaluate ─Context─► rules
//! ```
//!
//! A [`Question`] says what it is about and how to answer it. [`evaluate`] pins one state of the store,
//! hides what the caller may not see, and dates the answer. Nothing here knows who asks, or how.

pub mod check;
pub mod checkpoints;
mod context;
mod evaluate;
pub mod events;
pub mod findings;
pub mod machines;
pub mod overlaps;
mod paging;
pub mod parameters;
pub mod plan;
pub mod pods;
mod problem;
pub mod recommendations;
pub mod status;
pub mod timeline;
pub mod vpas;
pub mod workloads;

pub use context::{Answer, AsOf, Context};
pub use evaluate::{Frame, Question, ask, evaluate};
pub use paging::{MAX_PAGE, Page, Paged};
pub use problem::{Code, Deletion, Problem};
