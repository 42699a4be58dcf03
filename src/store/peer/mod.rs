//! The store's part in a replica's catching up: what it may ask a peer for, and what it can tell one.
//!
//! Replicas share no sequence numbers, only the cluster's resourceVersions. So the asker sends its positions, and
//! the peer finds each in one of its stretches. Beyond a stretch's end, the peer's past state at the start of the
//! next stretch takes the place of a list, because the peer's own differences lack what only the asker saw.
//!
//! Versions repeat after a restore of etcd. So a position must also fit a stretch by its time, and a peer vouches
//! for nothing from before a restore that either replica has noticed.

mod events;
mod names;
mod state;
mod vouching;
pub mod wire;

pub use vouching::PEER_SKEW;
