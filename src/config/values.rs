//! The values that flags and overrides take. An error says what was expected.

use std::fmt::Display;
use std::net::SocketAddr;
use std::ops::RangeInclusive;
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use strum::VariantArray;

use crate::model::{is_dns_label, parse_duration};

/// Below this, sled's own overhead leaves no room for history.
const MIN_DISK: u64 = 32 << 20;

pub fn parse_period(text: &str) -> Result<Duration, String> {
    Some(parse_duration(text)?)
        .filter(|period| !period.is_zero())
        .ok_or_else(|| format!("{text:?} must be longer than zero"))
}

/// `10GiB`, `10Gi` and `10 GB` all do.
pub fn parse_disk_size(text: &str) -> Result<u64, String> {
    match text.parse::<bytesize::ByteSize>() {
        Ok(size) if size.as_u64() >= MIN_DISK => Ok(size.as_u64()),
        Ok(_) => Err(format!("{text:?} is below the minimum of 32MiB")),
        Err(_) => Err(format!("{text:?} is not a size such as 500MiB or 10GiB")),
    }
}

/// The rule is wide enough for the names that clouds give their contexts, such as an ARN.
pub fn parse_cluster_name(text: &str) -> Result<String, String> {
    let is_legal =
        (1..=253).contains(&text.len()) && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:/@".contains(c));
    is_legal.then(|| text.to_owned()).ok_or_else(|| "it takes up to 253 letters, digits and any of -_.:/@".into())
}

/// Takes a variant by the name that it is shown with.
pub fn one_of<T: VariantArray + Display + Copy + Send + Sync>() -> impl TypedValueParser<Value = T> {
    among(T::VARIANTS)
}

pub fn among<T: Display + Copy + Send + Sync>(all: &'static [T]) -> impl TypedValueParser<Value = T> {
    let named =
        move |name: String| all.iter().copied().find(|it| it.to_string() == name).ok_or("it is not one of them");
    PossibleValuesParser::new(all.iter().map(T::to_string)).try_map(named)
}

pub fn parse_namespace(text: &str) -> Result<String, String> {
    is_dns_label(text).then(|| text.to_owned()).ok_or_else(|| format!("{text:?} is not a namespace name"))
}

/// Also takes `:8080` and `localhost:8080`, as Go programs do.
pub fn parse_address(text: &str) -> Result<SocketAddr, String> {
    let spelled_out = match text.split_once(':') {
        Some(("", port)) => format!("0.0.0.0:{port}"),
        Some(("localhost", port)) => format!("127.0.0.1:{port}"),
        _ => text.to_owned(),
    };
    spelled_out.parse().map_err(|_| format!("{text:?} is not an address such as 127.0.0.1:8080"))
}

pub fn parse_config_map(text: &str) -> Result<(String, String), String> {
    let is_name = |name: &str| name.split('.').all(is_dns_label);
    match text.split_once('/') {
        Some((namespace, name)) if is_name(name) => Ok((parse_namespace(namespace)?, name.to_owned())),
        _ => Err(format!("{text:?} is not NAMESPACE/NAME")),
    }
}

pub fn parse_interval(text: &str) -> Result<Duration, String> {
    parse_within(text, Duration::from_millis(100)..=Duration::from_secs(300), "100ms and 5m")
}

pub fn parse_timeout(text: &str) -> Result<Duration, String> {
    parse_within(text, Duration::from_secs(1)..=Duration::from_secs(3_600), "1s and 1h")
}

fn parse_within(text: &str, allowed: RangeInclusive<Duration>, ends: &str) -> Result<Duration, String> {
    Some(parse_period(text)?).filter(|it| allowed.contains(it)).ok_or_else(|| format!("it must be between {ends}"))
}
