//! A checkpoint's status, whole, in a fifth of the room that its JSON takes.
//!
//! A status is packed only if unpacking gives the very text that came. Any other, such as one with a field that a later
//! recommender adds, is kept as that text.

use std::fmt::Write;
use std::time::Duration;

use bytes::{Buf, BufMut};
use itertools::Itertools;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::model::decode::{Decoded, parse};
use crate::model::{List, Text, Time};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Samples {
    pub first: Option<Time>,
    pub last: Option<Time>,
    pub count: u64,
}

impl Samples {
    /// How long VPA has learned, as upstream measures its confidence: the samples' span, and at most a minute for each.
    pub fn learned(self) -> Duration {
        let span = self.last.zip(self.first).map(|(last, first)| last.since(first)).unwrap_or_default();
        span.min(Duration::from_secs(self.count.saturating_mul(60)))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CheckpointStatus {
    pub samples: Samples,
    /// The status's `lastUpdateTime`.
    pub written: Option<Time>,
    pub rest: StatusRest,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum StatusRest {
    /// CPU's histogram and then memory's, as [`Histogram::pack`] writes them. The store keeps these very bytes.
    Histograms(List<u8>),
    /// All of the status.
    Verbatim(Text),
}

impl Default for StatusRest {
    fn default() -> Self {
        Self::Verbatim("{}".into())
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Histogram<'a> {
    #[serde(borrow)]
    bucket_weights: Option<&'a RawValue>,
    reference_timestamp: Option<Time>,
    #[serde(borrow)]
    total_weight: Option<&'a RawValue>,
}

impl Histogram<'_> {
    /// The reference time in seconds, the total as text, the buckets' numbers, and their weights. The numbers stand
    /// together because they hardly change from one copy to the next, and so compress well.
    fn pack(json: &RawValue, packed: &mut Vec<u8>) -> Option<()> {
        let Histogram { bucket_weights, reference_timestamp, total_weight } = serde_json::from_str(json.get()).ok()?;
        let digits = bucket_weights.map_or("", RawValue::get).split(|next: char| !next.is_ascii_digit());
        let bucket = |(number, weight): (&str, &str)| number.parse().ok().zip(weight.parse().ok());
        let buckets: Vec<(u8, u16)> =
            digits.filter(|run| !run.is_empty()).tuples().map(bucket).collect::<Option<_>>()?;
        packed.put_u32(u32::try_from(reference_timestamp.unwrap_or_default().0 / 1_000).ok()?);
        let total = total_weight.map_or("", RawValue::get);
        packed.put_u8(total.len().try_into().ok()?);
        packed.put_slice(total.as_bytes());
        packed.put_u8(buckets.len().try_into().ok()?);
        packed.extend(buckets.iter().map(|(number, _)| number));
        packed.extend(buckets.iter().flat_map(|(_, weight)| weight.to_be_bytes()));
        Some(())
    }

    fn unpack(packed: &mut &[u8]) -> Option<String> {
        let reference = Some(packed.try_get_u32().ok()?).filter(|seconds| *seconds > 0);
        let length = usize::from(packed.try_get_u8().ok()?);
        let total = str::from_utf8(packed.split_off(..length)?).ok()?;
        let count = usize::from(packed.try_get_u8().ok()?);
        let mut json = String::from("{");
        for (place, number) in packed.split_off(..count)?.iter().enumerate() {
            let opening = if place == 0 { r#""bucketWeights":{"# } else { "" };
            let closing = if place + 1 == count { "}" } else { "" };
            write!(json, r#"{opening}"{number}":{}{closing},"#, packed.try_get_u16().ok()?).ok()?;
        }
        let reference = quoted(reference.map(|seconds| Time(i64::from(seconds) * 1_000)));
        let total = if total.is_empty() { String::new() } else { format!(r#","totalWeight":{total}"#) };
        Some(format!(r#"{json}"referenceTimestamp":{reference}{total}}}"#))
    }
}

fn quoted(time: Option<Time>) -> String {
    time.map_or_else(|| "null".into(), |time| format!("\"{}\"", time.in_seconds()))
}

impl CheckpointStatus {
    pub(super) fn parse(json: &str) -> Decoded<Self> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct RawStatus<'a> {
            #[serde(borrow)]
            cpu_histogram: Option<&'a RawValue>,
            #[serde(borrow)]
            memory_histogram: Option<&'a RawValue>,
            first_sample_start: Option<Time>,
            last_sample_start: Option<Time>,
            last_update_time: Option<Time>,
            total_samples_count: Option<u64>,
        }
        let raw: RawStatus<'_> = parse(json)?;
        let count = raw.total_samples_count.unwrap_or(0);
        let samples = Samples { first: raw.first_sample_start, last: raw.last_sample_start, count };
        let with = |rest: StatusRest| Self { samples, written: raw.last_update_time, rest };
        let mut bytes = Vec::new();
        let packed = [raw.cpu_histogram, raw.memory_histogram]
            .into_iter()
            .try_for_each(|histogram| Histogram::pack(histogram?, &mut bytes))
            .map(|()| with(StatusRest::Histograms(bytes.as_slice().into())));
        Ok(packed.filter(|packed| packed.json() == json).unwrap_or_else(|| with(StatusRest::Verbatim(json.into()))))
    }

    /// The status's JSON, as it came.
    pub fn json(&self) -> String {
        let mut packed: &[u8] = match &self.rest {
            StatusRest::Histograms(packed) => packed,
            StatusRest::Verbatim(json) => return json.to_string(),
        };
        let [cpu, memory] = [(); 2].map(|()| Histogram::unpack(&mut packed).unwrap_or_else(|| "null".into()));
        let Samples { first, last, count } = self.samples;
        let [first, last, written] = [first, last, self.written].map(quoted);
        let count = if count == 0 { String::new() } else { format!(r#""totalSamplesCount":{count},"#) };
        format!(
            "{{\"cpuHistogram\":{cpu},\"firstSampleStart\":{first},\"lastSampleStart\":{last},\
             \"lastUpdateTime\":{written},\"memoryHistogram\":{memory},{count}\"version\":\"v3\"}}"
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const USUAL: &str = concat!(
        r#"{"cpuHistogram":{"bucketWeights":{"100":1,"25":10000},"referenceTimestamp":"1970-01-01T00:00:09Z","#,
        r#""totalWeight":2.5},"firstSampleStart":"2026-12-25T16:00:24Z","lastSampleStart":"2027-01-02T15:59:24Z","#,
        r#""lastUpdateTime":"2027-01-02T16:00:24Z","memoryHistogram":{"referenceTimestamp":null},"#,
        r#""totalSamplesCount":23040,"version":"v3"}"#,
    );

    #[test]
    fn a_usual_status_is_packed_into_the_bytes_that_stores_hold() {
        let stored = b"\0\0\0\x09\x032.5\x02\x64\x19\0\x01\x27\x10\0\0\0\0\0\0";
        assert_eq!(CheckpointStatus::parse(USUAL).unwrap().rest, StatusRest::Histograms(stored[..].into()));
    }

    proptest::proptest! {
        #![proptest_config(crate::seeded(2_000))]

        #[test]
        fn any_status_that_is_read_comes_back_as_it_was(
            place in 0..USUAL.len(),
            cut in 0..3usize,
            edit in r#"[0-9 .e-]{0,4}|"new":1,"#,
        ) {
            let mut json = USUAL.to_owned();
            json.replace_range(place..USUAL.len().min(place + cut), &edit);
            let read = CheckpointStatus::parse(&json).map(|status| status.json());
            assert_eq!(read.unwrap_or_else(|_| json.clone()), json);
        }
    }
}
