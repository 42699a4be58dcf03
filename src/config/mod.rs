//! Flags and live overrides, validated into one [`Settings`].

mod flags;
mod overrides;

pub use flags::{AccessFlags, Auth, ClusterFlags, ExportFlags, LogFormat, RuleFlags, ServeFlags};
pub use overrides::Overrides;

use std::fmt::Display;
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use strum::VariantArray;

use crate::model::parse_duration;

/// Below this, sled's own overhead leaves no room for history.
const MIN_DISK: u64 = 32 << 20;

pub fn parse_period(text: &str) -> Result<Duration, String> {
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

/// Wide enough for the names that clouds give their contexts, such as an ARN.
pub fn parse_cluster_name(text: &str) -> Result<String, String> {
    let is_legal =
        (1..=253).contains(&text.len()) && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:/@".contains(c));
    is_legal.then(|| text.to_owned()).ok_or_else(|| "it takes up to 253 letters, digits and any of -_.:/@".into())
}

/// Takes a variant by the name that it is shown with.
pub fn one_of<T: VariantArray + Display + Copy + Send + Sync>() -> impl TypedValueParser<Value = T> {
    let named =
        |name: String| T::VARIANTS.iter().copied().find(|it| it.to_string() == name).ok_or("it is not one of them");
    PossibleValuesParser::new(T::VARIANTS.iter().map(T::to_string)).try_map(named)
}

pub fn parse_namespace(text: &str) -> Result<String, String> {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let is_legal = text.len() <= 63
        && text.starts_with(is_plain)
        && text.ends_with(is_plain)
        && text.chars().all(|c| is_plain(c) || c == '-');
    is_legal.then(|| text.to_owned()).ok_or_else(|| format!("{text:?} is not a namespace name"))
}
