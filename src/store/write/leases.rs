//! Whether a Lease is held, from renewals that are never logged.
//!
//! A lapse sends no event. It shows when the Lease's watch reports, about once a minute, that it is current and
//! has nothing to say. So an outage of our own is never taken for one.

use std::collections::HashMap;

use itertools::Itertools;

use super::recorder::Recorder;
use crate::model::{Body, Key, Lease, Object, Observed, Range, Read, SourceId, Time};

/// The last renewal of each Lease.
#[derive(Default)]
pub struct Leases(HashMap<Key, Time>);

impl Leases {
    /// Replaces a Lease's renewal with what follows from it. `now` is up to when its source is known to be current.
    pub fn judge(&mut self, seen: &mut Observed, now: Time) {
        let Object { key, body: Body::Lease(lease), .. } = &mut seen.version.object else { return };
        if let Lease::Renewed(renewed) = *lease {
            self.0.insert(key.clone(), renewed);
            *lease = Lease::at(renewed, now);
        }
    }

    /// A peer tells only whether a Lease is held, so the renewals seen before say nothing any more.
    pub fn forget_renewals(&mut self) {
        self.0.clear();
    }

    /// Logs the lapses in a source that is known to be current up to `now`.
    pub fn expire(&mut self, log: &mut Recorder<'_, '_>, source: &SourceId, now: Time) -> Read<()> {
        let stored: Vec<_> = log.pending.present.scan(Range::of_source(source)).try_collect()?;
        for held in stored.into_iter().map(|current| current.object).filter(|it| it.body == Body::Lease(Lease::Held)) {
            // After a restart, the last renewal is no later than this first look.
            let renewed = *self.0.entry(held.key.clone()).or_insert(now);
            log.inferred(Object { body: Body::Lease(Lease::at(renewed, now)), ..Object::clone(&held) })?;
        }
        Ok(())
    }
}
