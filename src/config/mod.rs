//! Flags and live overrides, validated into one [`Settings`].

mod flags;
mod overrides;

pub use flags::{AccessFlags, Auth, ClusterFlags, LogFormat, RuleFlags, ServeFlags};
pub use overrides::Overrides;

use std::time::Duration;

use crate::model::parse_duration;

/// Below this, sled's own overhead leaves no room for history.
const MIN_DISK: u64 = 32 << 20;

fn parse_period(text: &str) -> Result<Duration, String> {
    Some(parse_duration(text)?)
        .filter(|period| !period.is_zero())
        .ok_or_else(|| format!("{text:?} must be longer than zero"))
}

/// `10GiB`, `10Gi` and `10 GB` all do.
fn parse_disk_size(text: &str) -> Result<u64, String> {
    match text.parse::<bytesize::ByteSize>() {
        Ok(size) if size.as_u64() >= MIN_DISK => Ok(size.as_u64()),
        Ok(_) => Err(format!("{text:?} is below the minimum of 32MiB")),
        Err(_) => Err(format!("{text:?} is not a size such as 500MiB or 10GiB")),
    }
}

pub fn parse_namespace(text: &str) -> Result<String, String> {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let is_legal = text.len() <= 63
        && text.starts_with(is_plain)
        && text.ends_with(is_plain)
        && text.chars().all(|c| is_plain(c) || c == '-');
    is_legal.then(|| text.to_owned()).ok_or_else(|| format!("{text:?} is not a namespace name"))
}
