//! The last commit of a correction of times, for all that lies outside the log.

use super::PendingCommit;
use super::recorder::Recorder;
use crate::model::{Body, Class, Kind, Range, Read, Time};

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

        for (source, mut stored) in self.positions.clone() {
            let times = stored.listed.iter_mut().chain([&mut stored.position.contact]);
            times.filter(|time| **time > now).for_each(|time| *time = last_right);
            self.put_position(&source, Some(stored))?;
        }
        for record in self.last.present.scan(Range::of(&Kind::FINDING, None)) {
            let mut record = record?.version().object;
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
