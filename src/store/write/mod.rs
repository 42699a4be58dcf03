//! From a reported change to a commit: `ingest` follows lists and watches, `recorder` decides what
//! is logged, a `draft` collects it, and the `writer` commits that.

mod coverage;
mod draft;
mod ingest;
mod recorder;
mod writer;

pub use coverage::retract;
pub use draft::Draft;
pub use writer::Writer;
