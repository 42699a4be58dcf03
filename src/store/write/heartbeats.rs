//! The way into the log for what a source reports. Two kinds are written too often for each write to be logged, and
//! their silence says something, so they take a way of their own.

use super::checkpoints::Checkpoints;
use super::leases::Leases;
use super::recorder::Recorder;
use crate::model::{Key, Kind, Observed, Read, SourceId, Time};

#[derive(Default)]
pub struct Heartbeats {
    leases: Leases,
    checkpoints: Checkpoints,
}

impl Heartbeats {
    /// `now` is up to when the source is known to be current.
    pub fn observe(
        &mut self,
        log: &mut Recorder<'_, '_>,
        source: &SourceId,
        mut seen: Observed,
        now: Time,
    ) -> Read<()> {
        if seen.version.object.key.kind == Kind::CHECKPOINT {
            return self.checkpoints.observe(log, source, seen, now);
        }
        self.leases.judge(&mut seen, now);
        log.observe(seen)
    }

    pub fn delete(&mut self, log: &mut Recorder<'_, '_>, key: &Key, resource_version: Option<&str>) -> Read<()> {
        if key.kind == Kind::CHECKPOINT {
            self.checkpoints.keep_last(log, key)?;
        }
        log.delete(key, resource_version)
    }

    pub fn note_relayed(&mut self, source: &SourceId) {
        if source.kind == Kind::LEASE {
            self.leases.forget_renewals();
        }
    }

    /// Logs the lapses in a source that is known to be current up to `now`. Returns false if the commit filled up
    /// first.
    pub fn expire(&mut self, log: &mut Recorder<'_, '_>, source: &SourceId, now: Time) -> Read<bool> {
        match &source.kind {
            kind if *kind == Kind::LEASE => self.leases.expire(log, source, now).map(|()| true),
            kind if *kind == Kind::CHECKPOINT => self.checkpoints.expire(log, source, now),
            _ => Ok(true),
        }
    }
}
