//! What the tests share: a real control plane, ClickHouse's engine, the built binary, and objects to give them.

pub mod certificates;
pub mod chance;
pub mod clickhouse;
pub mod control_plane;
pub mod crds;
pub mod failpoints;
pub mod heavy;
pub mod http;
pub mod objects;
pub mod process;
pub mod rbac;
pub mod service;

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

pub use clickhouse::ClickHouse;
pub use control_plane::ControlPlane;
use serde_json::Value;
pub use service::{Service, cli, command};

/// The dump that the manual uses as its example.
pub const SHOP: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/shop.yaml");

/// The wait for a condition is generous, because it only matters when a test is about to fail.
const PATIENCE: Duration = Duration::from_secs(120);

/// Waits for a condition.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    settles(what, true, &mut holds);
}

/// Waits for a value, and shows the last one if it never comes.
#[track_caller]
pub fn settles<T: PartialEq + std::fmt::Debug>(what: &str, expected: T, mut actual: impl FnMut() -> T) {
    let (started, mut pause) = (Instant::now(), Duration::from_millis(2));
    loop {
        let last = actual();
        if last == expected {
            return;
        }
        assert!(started.elapsed() < PATIENCE, "timed out waiting for {what}: expected {expected:?}, got {last:?}");
        std::thread::sleep(pause);
        pause = (2 * pause).min(Duration::from_millis(100));
    }
}

/// Sets the flag that ends a test's other threads, also when the test fails.
pub struct SetOnDrop<'a>(pub &'a AtomicBool);

impl Drop for SetOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

/// A count that `tests/run --long` raises.
pub fn rounds(usual: usize, long: usize) -> usize {
    if std::env::var_os("VPA_INDEX_TEST_LONG").is_some_and(|value| !value.is_empty()) { long } else { usual }
}

/// The text at a JSON Pointer in each element of a list. Null and absent are the empty string.
pub fn each(list: &Value, pointer: &str) -> Vec<String> {
    let text = |item: &Value| match item.pointer(pointer) {
        None | Some(Value::Null) => String::new(),
        Some(Value::String(text)) => text.clone(),
        Some(other) => other.to_string(),
    };
    list.as_array().unwrap_or_else(|| panic!("not a list: {list}")).iter().map(text).collect()
}
