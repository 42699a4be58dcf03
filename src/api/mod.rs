//! The HTTP API: it parses, authorises, calls a rule and serialises.
//!
//! ```text
//! server ─► guard ─► route ─► ask ─► rule
//! ```
//!
//! A route names its question, and [`ask::Ask`] does the rest: it checks the caller's rights, waits
//! for a turn, pins one state of the store, holds the rule to a budget, and dates the answer.

pub mod access;
mod app;
mod ask;
mod capacity;
mod context;
mod exposition;
mod extract;
mod guard;
mod limits;
mod openapi;
mod page;
mod paging;
pub mod parameters;
mod problem;
mod reloading;
mod router;
pub mod routes;
mod sent;
mod server;

pub use app::{App, VpaMetrics};
pub use context::{Answer, AsOf};
pub use limits::MAX_PAGE;
pub use paging::Page;
pub use problem::Code;
pub use reloading::Reloading;
pub use router::router;
pub use server::{Tls, serve};
