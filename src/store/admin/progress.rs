//! How a long job tells its caller how far it is.

/// Told the step of a long job that is under way, how much of it is done, and of how much.
pub type Progress<'a> = &'a dyn Fn(&str, u64, u64);

pub const UNWATCHED: Progress<'static> = &|_, _, _| ();
