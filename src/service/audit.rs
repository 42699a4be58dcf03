//! Which stored object an audit entry is about. An entry names a resource, and the store a kind.

use std::collections::HashMap;

use super::state::State;
use crate::model::{Kind, Read, SourceState, Time, View};
use crate::source::claims::stream::{AuditStream, Entries};
use crate::source::cluster::{fixed_plural, usual_plural};

impl State {
    pub fn read_audit(&self, text: &str) -> Read<Entries> {
        self.read_audit_piece(&mut AuditStream::default(), text.as_bytes(), true)
    }

    pub fn read_audit_piece(&self, stream: &mut AuditStream, piece: &[u8], is_last: bool) -> Read<Entries> {
        let (snapshot, progress) = (self.store.snapshot()?, self.statuses.sources());
        // Right after a start, discovery has yet to answer, and entries are already being sent.
        let plural = |kind: &Kind| {
            let discovered =
                progress.iter().filter(|(source, _)| source.kind == *kind).find_map(|(_, it)| it.plural.clone());
            fixed_plural(kind).or(discovered).unwrap_or_else(|| usual_plural(kind))
        };
        let sources = snapshot.sources();
        let kinds: HashMap<(String, String), &Kind> =
            sources.kinds().map(|it| ((it.group.to_string(), plural(it)), it)).collect();
        let locate = |group: &str, resource: &str, namespace: &str, name: &str| {
            let key = kinds.get(&(group.to_owned(), resource.to_owned()))?.key(namespace, name);
            // Of these kinds only a few objects are watched, or only a few of the writes are logged.
            let is_logged = ![Kind::EVENT, Kind::LEASE, Kind::CHECKPOINT].contains(&key.kind)
                && (key.kind != Kind::CONFIG_MAP || snapshot.get(&key).is_ok_and(|it| it.is_some()));
            (is_logged && sources.state(&key.kind, namespace) != SourceState::Unwatched).then_some(key)
        };
        Ok(stream.read(piece, is_last, &locate, Time::now())?)
    }
}
