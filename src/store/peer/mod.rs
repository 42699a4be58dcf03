//! The store's part in a replica's catching up: what it may ask a peer for, and what it can tell one.

mod events;
mod names;
mod state;
mod vouching;
pub mod wire;

pub use vouching::PEER_SKEW;
