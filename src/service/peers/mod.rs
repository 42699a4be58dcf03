//! Other replicas of the same cluster. There is no leader: each asks the others, and writes only its own store.
//!
//! An empty data folder starts as a peer's backup (`seed`). A replica that has missed events pays a peer a `visit`
//! (`catch_up`), and is always `following` the claims that only a peer was given. `answering` is the other side.
//!
//! No consensus is needed, because the API server is already the replicated source of truth. A replica needs no
//! peer to start or to answer.

pub mod all;
pub mod answering;
pub mod catch_up;
pub mod following;
mod peer;
pub mod seed;
pub mod status;
mod visit;
