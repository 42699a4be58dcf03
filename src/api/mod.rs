//! The HTTP API: it parses, authorises, asks a question and serialises.
//!
//! ```text
//! server ─► guard ─► route ─► ask ─► query
//! ```
//!
//! A route names its question, and [`ask::Ask`] does the rest: it checks the caller's rights, waits
//! for a turn, and holds the question to a budget.

pub mod access;
mod app;
mod ask;
mod capacity;
mod download;
mod exposition;
mod extract;
mod guard;
mod limits;
mod openapi;
mod page;
mod problem;
mod router;
mod routes;
mod sent;
mod server;
mod throttle;

pub use app::{App, VpaMetrics};
pub use router::router;
pub use server::{Tls, serve};
