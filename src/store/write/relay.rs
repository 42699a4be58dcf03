//! An entry of a peer's log becomes one of ours. It is compared with the stored object, as a watch's event is.

use std::time::Duration;

use super::PendingCommit;
use super::heartbeats::Heartbeats;
use super::recorder::Recorder;
use crate::model::manager::Author;
use crate::model::{
    Action, Attribution, Identity, Observed, Origin, Position, Read, Relayed, SourceId, Thinned, Time, is_later_version,
};

/// Two watches get the same event about this far apart.
const SAME_MOMENT: Duration = Duration::from_secs(1);

/// Logs a peer's entry and moves the position. The entry keeps the peer's time, unless the log has passed that.
pub fn log(
    pending: &mut PendingCommit<'_>,
    heartbeats: &mut Heartbeats,
    (source, position): (&SourceId, &mut Position),
    Relayed { key, entry, evidence, .. }: Relayed,
    now: Time,
) -> Read<()> {
    let (time, first_seq) = (entry.time.min(now).max(pending.head.time), pending.head.seq + 1);
    let (origin, happened) = match entry.origin.is_timely() {
        true if time.since(entry.time) <= SAME_MOMENT => (Origin::Relayed, entry.object_time),
        true => (Origin::CaughtUp, Some(entry.time)),
        false => (Origin::CaughtUp, entry.object_time),
    };
    if entry.origin.is_timely() {
        position.contact = position.contact.max(entry.time.min(now));
    }
    if is_later_version(entry.action.resource_version(), &position.resource_version) {
        entry.action.resource_version().clone_into(&mut position.resource_version);
    }
    let author = Author { manager: entry.manager, time: happened };
    let mut log = Recorder { origin, author: Some(author), ..Recorder::new(pending, time) };
    match entry.action {
        Action::Added(mut version) | Action::Modified { mut version, .. } => {
            version.object.key = key.clone();
            heartbeats.observe(&mut log, source, Observed::from(version), entry.time)?;
        }
        Action::Deleted { resource_version, .. } => heartbeats.delete(&mut log, &key, Some(&resource_version))?,
        Action::Recommended(update) => log.recommend(&key, Action::Recommended(update))?,
        Action::Thinned(hour) => {
            // The peer's sequence numbers mean nothing here, so any entry of that hour may have been its first.
            let first = log.pending.last.history.seq_at(entry.time.start_of_hour())?;
            log.recommend(&key, Action::Thinned(Thinned { first, ..hour }))?;
        }
        Action::Gap(_) | Action::Identity(_) => {}
    }
    let event = pending.head.seq;
    let Some((evidence, class)) = evidence.zip(pending.last_class()).filter(|_| event >= first_seq) else {
        return Ok(());
    };
    pending.attribute(class, time, Identity { event, subject: key, about: Attribution::Author(evidence) })
}

/// The position once a peer has given all up to its own. A checkpoint's write can be in the peer's present before
/// that position is stored, so ours may be the later one.
pub fn reached(own: &Position, mut peers: Position, now: Time) -> Position {
    if is_later_version(&own.resource_version, &peers.resource_version) {
        peers.resource_version.clone_from(&own.resource_version);
    }
    Position { contact: peers.contact.min(now).max(own.contact), ..peers }
}
