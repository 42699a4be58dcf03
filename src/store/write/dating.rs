//! The last commit of a correction of times, for all that lies outside the log.

use super::PendingCommit;
use super::positions::put_position;
use super::recorder::Recorder;
use crate::model::{Body, Class, Kind, SourceId, Time};
use crate::rules::{Range, Read};
use crate::store::engine::batch::Tree;
use crate::store::engine::state::{Current, Position};
use crate::store::format::keys;

impl PendingCommit<'_> {
    /// Leaves no time beyond `now`. After `last_right`, the log cannot tell what held at which time.
    pub fn date_back(&mut self, now: Time, last_right: Time) -> Read<()> {
        self.end_watching(last_right);
        let catalogue = self.catalogue.to_mut();
        let mut times = vec![&mut self.head.time, &mut self.head.began, &mut self.head.contact];
        times.push(&mut catalogue.thinned.time);
        times.into_iter().for_each(|time| *time = now.min(*time));
        for class in Class::ALL {
            let catalogued = &mut catalogue.classes[class];
            let cuts = catalogued.cuts.values_mut().map(|cut| &mut cut.horizon.time);
            let losses = catalogued.losses.iter_mut().flat_map(|loss| {
                [&mut loss.since, &mut loss.until.time].into_iter().chain(loss.gap_at.as_mut().map(|gap| &mut gap.time))
            });
            cuts.chain(losses).chain([&mut catalogued.horizon.time]).for_each(|time| *time = now.min(*time));
        }

        let db = self.db;
        for entry in db.scan(Tree::Checkpoints, &[], &[]) {
            let (key, stored) = entry?;
            let (key, mut position) = (keys::Parts(&key).object()?, Position::decode(&stored)?);
            let times = position.listed.iter_mut().chain([&mut position.checkpoint.contact]);
            times.filter(|time| **time > now).for_each(|time| *time = last_right);
            put_position(self, &SourceId { kind: key.kind, namespace: key.namespace }, Some(position))?;
        }
        for entry in db.scan(Tree::State, &keys::range(Range::of(&Kind::FINDING, None)).0, &[]) {
            let (key, stored) = entry?;
            let mut record = Current::decode_object(keys::Parts(&key).object()?, &stored)?;
            if let Body::Finding(finding) = &mut record.body
                && finding.since > now
            {
                finding.since = now;
                Recorder::new(self, now).observe(record.into())?;
            }
        }
        Ok(())
    }
}
