//! From a reported change to a commit: `ingest` follows lists and watches, `recorder` decides what
//! is logged, a `pending` commit collects it, and the `writer` commits that.

mod checkpoints;
mod coverage;
mod dating;
mod heartbeats;
mod ingest;
mod leases;
mod pending;
mod positions;
mod recorder;
mod relay;
mod succession;
mod writer;

pub use coverage::retract;
pub use pending::PendingCommit;
pub use writer::Writer;
