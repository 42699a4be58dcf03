//! A VerticalPodAutoscalerCheckpoint: what the recommender has learned of one container under one VPA.

use std::time::Duration;

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::checkpoint_status::{CheckpointStatus, Samples};
use super::kept::Kept;
use crate::model::decode::{DecodeError, Decoded, Encoded, Parsed, Raw};
use crate::model::{Key, Kind, Text, Time};

/// A sample's weight halves each day. After four, what came before would be a sixteenth of the whole, which is less
/// than the tenth that the target's percentile leaves out.
const FORGOTTEN_AFTER: Duration = Duration::from_hours(4 * 24);
/// A target from a shorter span of samples has not seen a daily peak.
const ENOUGH: Duration = Duration::from_hours(24);
/// Losing a shorter span of samples than this is no harm.
const WORTH_KEEPING: Duration = Duration::from_hours(1);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Checkpoint {
    pub vpa: Text,
    pub container: Text,
    pub status: CheckpointStatus,
    /// When this status arrived. The log may have got it much later.
    pub seen: Time,
    /// The [patience](Self::patience) that the recommender has overrun, if the checkpoint has gone unwritten.
    pub lapsed_after: Option<Duration>,
    /// The most that the checkpoint knew before its learning started over, whether or not that has come back.
    pub earlier: Option<Box<EarlierLearning>>,
    /// This status is only in the present. The log has an older one.
    pub is_unlogged: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EarlierLearning {
    /// The VPA that had these samples: the checkpoint's own, or one whose place that has taken.
    pub vpa: Text,
    pub samples: Samples,
    /// When the last copy with these samples was written, and when that copy arrived.
    pub written: Time,
    pub seen: Time,
    /// When the first status without these samples arrived.
    pub ended: Time,
    /// Whether the checkpoint was deleted and made again in between.
    pub was_deleted: bool,
}

impl Samples {
    /// Whether these samples are so much fewer than the `earlier` ones that a target from them may be far off.
    fn fall_short_of(self, earlier: Self) -> bool {
        earlier.are_worth_keeping() && self.learned() < FORGOTTEN_AFTER.min(earlier.learned() / 2)
    }

    pub fn are_worth_keeping(self) -> bool {
        self.learned() >= WORTH_KEEPING
    }

    /// Whether the samples span too little to make up for any loss. An expiry of old samples leaves more than that.
    pub fn are_young(self) -> bool {
        self.learned() < FORGOTTEN_AFTER
    }

    /// Two recommenders that take turns at one checkpoint differ a little, which is no break.
    fn go_on_from(self, earlier: Self) -> bool {
        let Some(began) = earlier.first else { return true };
        let is_near = |first: Time| first.since(began).max(began.since(first)) < WORTH_KEEPING;
        self.first.is_some_and(is_near) && self.count >= earlier.count / 2
    }
}

impl Checkpoint {
    /// The key under which the recommender writes a container's checkpoint.
    pub fn key(vpa: &Key, container: &str) -> Key {
        Kind::CHECKPOINT.key(&vpa.namespace, &format!("{}-{container}", vpa.name))
    }

    /// How long a checkpoint may go unwritten, given how many there are. The recommender writes each once a minute, but
    /// an older release makes only five requests a second, and gets time for two rounds.
    /// Where the count is not that of the whole cluster, there may be thousands more.
    pub fn patience(checkpoints: usize, is_whole_cluster: bool) -> Duration {
        Duration::from_millis(400 * checkpoints as u64).max(Duration::from_mins(if is_whole_cluster { 5 } else { 60 }))
    }

    pub fn is_lapsed(&self) -> bool {
        self.lapsed_after.is_some()
    }

    /// When the status was written: by the recommender's clock, or failing that by its arrival.
    pub fn written(&self) -> Time {
        self.status.written.unwrap_or(self.seen)
    }

    /// What the checkpoint knew before a reset, until that is back or has been made up for.
    pub fn lost(&self) -> Option<&EarlierLearning> {
        self.earlier.as_deref().filter(|earlier| self.status.samples.fall_short_of(earlier.samples))
    }

    /// Whether a target from this checkpoint may be far off.
    pub fn is_tentative(&self) -> bool {
        self.status.samples.learned() < ENOUGH || self.lost().is_some()
    }

    /// Whether the learning does not go on from the `last` status: it has begun anew, been cut short or been restored.
    pub fn breaks_with(&self, last: &Self) -> bool {
        !self.status.samples.go_on_from(last.status.samples)
    }

    /// Takes over the `last` status's earlier learning, or remembers `last` itself if the learning has started over.
    pub fn follow(&mut self, last: &Self, was_deleted: bool) {
        // Neither a second reset nor a restored copy that is overwritten again hides the first loss.
        let is_outgrown = |earlier: &EarlierLearning| {
            last.status.samples.learned() > earlier.samples.learned()
                || last.seen.since(earlier.ended) > FORGOTTEN_AFTER
        };
        let starts_over = self.breaks_with(last) && self.status.samples.fall_short_of(last.status.samples);
        self.earlier = match starts_over && last.earlier.as_deref().is_none_or(is_outgrown) {
            true => {
                let (vpa, samples, written, ended) = (last.vpa.clone(), last.status.samples, last.written(), self.seen);
                Some(Box::new(EarlierLearning { vpa, samples, written, seen: last.seen, ended, was_deleted }))
            }
            false => last.earlier.clone(),
        };
    }

    /// What `kubectl apply` takes, with nothing that ties it to the object that it was read from.
    pub fn manifest(&self, key: &Key) -> Value {
        json!({
            "apiVersion": format!("{}/v1", key.kind.group),
            "kind": key.kind.name,
            "metadata": {"namespace": key.namespace, "name": key.name},
            "spec": {"vpaObjectName": self.vpa, "containerName": self.container},
            "status": serde_json::from_str::<Value>(&self.status.json()).unwrap_or_default(),
        })
    }
}

impl Kept for Checkpoint {
    /// The document leaves out the histograms, whose differences would outweigh the copy itself.
    fn document(&self, _: &Kind) -> Value {
        let Samples { first, last, count } = self.status.samples;
        let [first, last, written] = [first, last, self.status.written].map(|time| time.map(Time::in_seconds));
        json!({
            "spec": {"vpaObjectName": self.vpa, "containerName": self.container},
            "status": {"firstSampleStart": first, "lastSampleStart": last, "lastUpdateTime": written,
                "totalSamplesCount": count, "lapsed": self.is_lapsed()},
        })
    }
}

pub fn decode(encoded: Encoded<'_>) -> Decoded<Parsed<Checkpoint>> {
    #[derive(Default, Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Spec {
        vpa_object_name: Option<Text>,
        container_name: Option<Text>,
    }
    let Raw { metadata, spec, status } = encoded.parse::<Raw<'_, Spec, Option<&RawValue>>>()?;
    let status = CheckpointStatus::parse(status.map_or("{}", RawValue::get)).map_err(|error| match error {
        DecodeError::Field { path, cause } => DecodeError::Field { path: format!("status.{path}"), cause },
        other => other,
    })?;
    let (vpa, container) = (spec.vpa_object_name.unwrap_or_default(), spec.container_name.unwrap_or_default());
    Ok(metadata.with(Checkpoint { vpa, container, status, ..Checkpoint::default() }, |_| false).unrelated())
}
