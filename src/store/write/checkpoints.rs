//! Which of a checkpoint's writes are kept. The recommender makes one every minute.
//!
//! | A write | Goes to |
//! |---|---|
//! | Each | The present, in memory |
//! | The first of an hour, and the last before the service stops | Also the tree `spares`, for the next run |
//! | The first of a day, and one that changes what the rules say | Also the log |
//! | The last before a break in the learning, a deletion or a lapse, and the first after it | Also the log |

use std::time::Duration;

use itertools::Itertools;

use super::PendingCommit;
use super::recorder::Recorder;
use super::succession::predecessors;
use crate::model::{
    Body, Checkpoint, Class, EarlierLearning, Key, Kind, Object, Observed, Origin, Range, Read, ReadError, SourceId,
    Time,
};
use crate::store::engine::batch::Tree;
use crate::store::format::{Record, codec, keys, records};

const HOUR: Duration = Duration::from_hours(1);
const DAY: Duration = Duration::from_hours(24);

#[derive(Default)]
pub struct Checkpoints {
    /// When this run first heard of any checkpoint. A kill may have lost up to an hour of the writes before that.
    since: Option<Time>,
}

fn holding(object: &Object, checkpoint: Checkpoint) -> Object {
    Object { key: object.key.clone(), meta: object.meta.clone(), body: Body::Checkpoint(checkpoint) }
}

/// A damaged segment must not stop the writer. The read has marked it, so it is set aside and reported as a gap.
fn unless_lost<T: Default>(read: Read<T>) -> Read<T> {
    if let Err(ReadError::Unavailable(_)) = read { Ok(T::default()) } else { read }
}

/// Keeps a status that the log lacks for the next run, in the place of the checkpoint's last spare.
pub fn put_spare(pending: &mut PendingCommit<'_>, checkpoint: &Object) -> Read<()> {
    pending.batch.put(Tree::Spares, keys::object(&checkpoint.key), codec::encode(&records::Object::of(checkpoint))?);
    Ok(())
}

fn patience(log: &Recorder<'_, '_>, source: &SourceId) -> Read<Duration> {
    Ok(Checkpoint::patience(log.pending.present.decoded()?.count(&Kind::CHECKPOINT), source.namespace.is_empty()))
}

impl Checkpoints {
    /// Brings the spares into the present, once, and returns when that was.
    fn begin(&mut self, log: &mut Recorder<'_, '_>) -> Read<Time> {
        if let Some(since) = self.since {
            return Ok(since);
        }
        for spare in log.pending.db.scan(Tree::Spares, &[], &[]) {
            let (key, record) = spare?;
            let spare =
                Object { key: keys::Parts(&key).object()?, ..codec::decode::<records::Object>(&record)?.model() };
            let logged = log.pending.current(&spare.key)?.map(|current| current.object);
            if let Some((logged, later)) = logged.as_deref().and_then(Object::checkpoint).zip(spare.checkpoint())
                && logged.seen < later.seen
            {
                log.pending.refresh(holding(&spare, Checkpoint { is_unlogged: true, ..later.clone() }))?;
            }
        }
        Ok(*self.since.insert(log.time))
    }

    pub fn observe(
        &mut self,
        log: &mut Recorder<'_, '_>,
        source: &SourceId,
        mut seen: Observed,
        now: Time,
    ) -> Read<()> {
        self.begin(log)?;
        let Object { key, meta, body } = &mut seen.version.object;
        let old = log.pending.current(key)?.map(|current| current.object);
        let last = old.as_deref().filter(|old| !old.meta.is_of_other_life(meta)).and_then(Object::checkpoint);
        let Body::Checkpoint(new) = body else { return log_last(log, key).and_then(|()| log.observe(seen)) };
        new.seen = log.time;
        // In a list, the number of checkpoints is known only at its end.
        if log.origin.is_watched() {
            new.lapsed_after = Some(patience(log, source)?).filter(|patience| now.since(new.written()) > *patience);
        }
        let Some(last) = last.filter(|last| (&last.vpa, &last.container) == (&new.vpa, &new.container)) else {
            log_last(log, key)?;
            if log.origin != Origin::FirstList
                && let Some(ended) = unless_lost(log.pending.last_logged(key))?.as_ref().and_then(Object::checkpoint)
            {
                new.follow(ended, true);
            }
            inherit(log, key, new)?;
            return log.observe(seen);
        };
        if new.status == last.status && (last.is_lapsed() || !new.is_lapsed()) {
            return Ok(());
        }
        if new.breaks_with(last) {
            log_last(log, key)?;
            let logged = log.pending.current(key)?.map(|current| current.object);
            new.follow(logged.as_deref().and_then(Object::checkpoint).unwrap_or(last), false);
            return log.observe(seen);
        }
        new.follow(last, false);
        inherit(log, key, new)?;
        let is_first_of = |period: Duration| new.written().start_of(period) != last.written().start_of(period);
        let marks =
            |checkpoint: &Checkpoint| [checkpoint.is_lapsed(), checkpoint.lost().is_some(), checkpoint.is_tentative()];
        if is_first_of(DAY) || marks(new) != marks(last) {
            return log.passing_over_gap(|log| log.observe(seen));
        }
        let is_spare = is_first_of(HOUR);
        new.is_unlogged = true;
        if is_spare {
            put_spare(log.pending, &seen.version.object)?;
        }
        log.pending.refresh(seen.version.object)
    }

    /// Must come before a checkpoint's deletion is logged.
    pub fn keep_last(&mut self, log: &mut Recorder<'_, '_>, key: &Key) -> Read<()> {
        self.begin(log)?;
        log.pending.batch.remove(Tree::Spares, keys::object(key));
        log_last(log, key)
    }

    /// Logs the lapses in a source that is known to be current up to `now`. Returns false if the commit filled up
    /// first.
    pub fn expire(&mut self, log: &mut Recorder<'_, '_>, source: &SourceId, now: Time) -> Read<bool> {
        let (since, patience) = (self.begin(log)?, patience(log, source)?);
        let has_lapsed = |checkpoint: &Checkpoint| {
            let written = if checkpoint.seen < since { checkpoint.written().max(since) } else { checkpoint.written() };
            !checkpoint.is_lapsed() && now.since(written) > patience
        };
        let stored = log.pending.present.decoded()?.scan(Range::of_source(source)).map(|current| &current.object);
        for object in stored.filter(|object| object.checkpoint().is_some_and(has_lapsed)).cloned().collect_vec() {
            let Some(last) = object.checkpoint().filter(|_| !log.pending.is_full()) else { return Ok(false) };
            let lapsed = Checkpoint { lapsed_after: Some(patience), is_unlogged: false, ..last.clone() };
            log.inferred(holding(&object, lapsed))?;
        }
        Ok(true)
    }
}

/// Has a young checkpoint remember that of a VPA whose place its own has taken. Each write looks for one, since the
/// old VPA may be deleted later than the new one is made, or its watch may lag.
fn inherit(log: &mut Recorder<'_, '_>, key: &Key, new: &mut Checkpoint) -> Read<()> {
    if new.lost().is_some() || !new.status.samples.are_young() || log.origin == Origin::FirstList {
        return Ok(());
    }
    for (vpa, deleted) in unless_lost(predecessors(log.pending, &Kind::VPA.key(&key.namespace, &new.vpa)))? {
        let old_key = Checkpoint::key(&vpa, &new.container);
        let present = log.pending.current(&old_key)?.map(|current| Object::clone(&current.object));
        let old =
            present.map_or_else(|| unless_lost(log.pending.last_logged(&old_key)), |present| Ok(Some(present)))?;
        let Some(old) = old.as_ref().and_then(Object::checkpoint).filter(|old| old.vpa == vpa.name) else { continue };
        let mut heir = new.clone();
        heir.follow(old, false);
        if let Some(lost) = heir.lost().filter(|lost| new.earlier.as_ref().is_none_or(|own| own.seen < lost.seen)) {
            // The recommender may write a checkpoint once more after its VPA has gone.
            new.earlier = Some(Box::new(EarlierLearning { written: lost.written.min(deleted), ..lost.clone() }));
            log_last(log, &old_key)?;
        }
    }
    Ok(())
}

/// Logs the present status ahead of what ends it, with a time at which nothing later held.
fn log_last(log: &mut Recorder<'_, '_>, key: &Key) -> Read<()> {
    let Some(object) = log.pending.current(key)?.map(|current| current.object) else { return Ok(()) };
    let Some(last) = object.checkpoint().filter(|last| last.is_unlogged || last.seen >= log.time) else {
        return Ok(());
    };
    let seen = last.seen.min(log.time.minus(Duration::from_millis(1)));
    let mut copy = holding(&object, Checkpoint { seen, is_unlogged: false, ..last.clone() });
    if !last.is_unlogged {
        copy.meta.resource_version.clear();
    }
    log.belated(Class::Checkpoints, copy, last.written())
}
