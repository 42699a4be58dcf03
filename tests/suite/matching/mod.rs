//! Which VPA controls a pod, and which VPAs overlap.

mod model;
mod overlaps;
mod reasoning;
mod routes;
mod upstream_cases;

use serde_json::Value;

use crate::support::objects::Edit;

/// Gives objects creation times a second apart, the first being the oldest.
fn in_order_of_age<const N: usize>(objects: [Value; N]) -> [Value; N] {
    let mut seconds = 0..;
    objects.map(|object| object.created(&format!("2026-01-01T00:00:{:02}Z", seconds.next().unwrap())))
}
