//! Other replicas of the same cluster. There is no leader: each asks the others, and writes only its own store.
//!
//! | File | Its job |
//! |---|---|
//! | `peer` | One peer: asking it, whether to believe it, and how it is doing |
//! | `seed` | An empty data folder starts as a peer's backup |
//! | `catch_up` | The events that a replica has missed |
//! | `following` | The claims that only a peer was given |
//! | `answering` | The other side of all that |

pub mod answering;
pub mod catch_up;
pub mod following;
pub mod peer;
pub mod seed;
