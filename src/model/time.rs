//! Moments, by the log and by the clock. A time is in milliseconds since 1970: a number when stored,
//! RFC 3339 when shown.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use utoipa::ToSchema;

/// A position in the log. Entries count from 1, without holes.
pub type Seq = u64;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, ToSchema)]
#[schema(value_type = String, format = DateTime)]
pub struct Time(pub i64);

impl Time {
    pub fn minus(self, duration: Duration) -> Self {
        Self(self.0.saturating_sub(i64::try_from(duration.as_millis()).unwrap_or(i64::MAX)))
    }

    pub fn plus(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(i64::try_from(duration.as_millis()).unwrap_or(i64::MAX)))
    }

    /// Zero if `earlier` is in fact later.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_millis(u64::try_from(self.0.saturating_sub(earlier.0)).unwrap_or(0))
    }

    /// The start of the second, hour or day in UTC that the time lies in.
    pub fn start_of(self, period: Duration) -> Self {
        Self(self.0.saturating_sub(self.0.rem_euclid(Self(0).plus(period).0.max(1))))
    }

    pub fn start_of_second(self) -> Self {
        self.start_of(Duration::from_secs(1))
    }

    pub fn start_of_hour(self) -> Self {
        self.start_of(Duration::from_hours(1))
    }

    /// Reads a time as people give it: RFC 3339, a date, a while before `now`, or as the page shows it.
    pub fn parse_typed(text: &str, now: Self) -> Result<Self, String> {
        let spelled_out = match text.strip_suffix("UTC") {
            Some(clock) => format!("{}Z", clock.trim_end()),
            None if text.len() == "2026-03-01".len() => format!("{text}T00:00:00Z"),
            None => text.to_owned(),
        };
        let ago = |_| parse_duration(text).map(|duration| now.minus(duration).max(Self(0)));
        spelled_out.parse().or_else(ago).map_err(|_| {
            format!(
                "{text:?} is not a while such as 2h, a date, or an RFC 3339 time with its zone \
                 such as 2026-03-01T03:00:00Z"
            )
        })
    }

    fn timestamp(self) -> jiff::Timestamp {
        jiff::Timestamp::from_millisecond(self.0).unwrap_or_default()
    }

    /// The time as Kubernetes writes its own timestamps.
    pub fn in_seconds(self) -> String {
        format!("{:.0}", self.timestamp())
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // A fixed width keeps text order and time order the same.
        write!(f, "{:.3}", self.timestamp())
    }
}

impl FromStr for Time {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.parse::<jiff::Timestamp>()
            .map(|timestamp| Self(timestamp.as_millisecond()))
            .map_err(|_| format!("{text:?} is not an RFC 3339 time such as 2026-03-01T03:00:00Z"))
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() { serializer.collect_str(self) } else { self.0.serialize(serializer) }
    }
}

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if deserializer.is_human_readable() {
            String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
        } else {
            i64::deserialize(deserializer).map(Self)
        }
    }
}

/// A moment that a question names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Moment {
    Seq(Seq),
    Time(Time),
}

impl fmt::Display for Moment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Seq(seq) => seq.fmt(f),
            Self::Time(time) => time.fmt(f),
        }
    }
}

impl Serialize for Moment {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Seq(seq) => seq.serialize(serializer),
            Self::Time(time) => time.serialize(serializer),
        }
    }
}

/// Reads `90s`, `2h30m` or `400d`. A day is 24 hours.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let days = jiff::SpanRelativeTo::days_are_24_hours();
    text.parse::<jiff::Span>()
        .and_then(|span| span.to_duration(days))
        .and_then(Duration::try_from)
        .map_err(|_| format!("{text:?} is not a duration such as 90s, 2h30m or 14d"))
}

/// `130 s`, `25 min`, `5 h` or `12 days`.
pub fn show_duration(duration: Duration) -> String {
    match duration.as_secs_f64().round() as u64 {
        seconds @ ..300 => format!("{seconds} s"),
        seconds @ ..10_800 => format!("{} min", seconds / 60),
        seconds @ ..259_200 => format!("{} h", seconds / 3_600),
        seconds => format!("{} days", seconds / 86_400),
    }
}
