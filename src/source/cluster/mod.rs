//! A cluster as a source: one resumable [`Watcher`] per kind and scope, over a shared [`Connection`].
//!
//! kube's own watcher can't start from a stored resourceVersion and hides bookmarks, so only its
//! client is used, with its hidden retries switched off.

mod client;
mod connection;
mod discovery;
mod endpoint;
mod framing;
mod kubeconfig;
mod list;
mod list_body;
mod listing;
mod plugin;
mod proxy;
mod retry;
mod served;
mod session;
mod watcher;

pub use client::{Client, Fault};
pub use connection::{CatchUp, Connection};
pub use discovery::{fixed_plural, segment, usual_plural};
pub use kubeconfig::Kubeconfig;
pub use served::{Served, ServedKinds};
pub use watcher::{CrdState, Plan, Watcher};
