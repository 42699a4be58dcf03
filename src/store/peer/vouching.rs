//! Which stretches of a source the store can vouch for to a replica.

use std::time::Duration;

use crate::model::{Class, Footing, Position, RelayProgress, Seq, SourceId, Time, Wanted};
use crate::store::format::trail::Mark;
use crate::store::snapshot::Snapshot;

/// Two replicas' times of one moment differ by no more than this, or neither believes the other.
pub const PEER_SKEW: Duration = Duration::from_secs(5);
/// What was logged this long before a replica's last contact is taken to have reached it.
pub const WATCH_LAG: Duration = Duration::from_secs(60);

/// A span in which a source was watched without a gap, from one mark through the other.
pub struct Stretch {
    pub from: Mark,
    pub until: Mark,
    /// Whether the stretch reaches the present.
    pub is_current: bool,
}

/// What the store has of a replica's source.
pub struct Watched {
    /// The same source, or the one for the whole cluster.
    pub source: SourceId,
    /// Oldest first.
    pub stretches: Vec<Stretch>,
}

pub fn refused(cause: &str) -> RelayProgress {
    RelayProgress::Refused(cause.into())
}

impl Mark {
    /// The basis is the asker's, whose epoch is its own count.
    pub(super) fn position_for(&self, wanted: &Wanted) -> Position {
        Position { resource_version: self.version.clone(), basis: wanted.position.basis.clone(), contact: self.time }
    }
}

impl Snapshot<'_> {
    /// What to ask a peer about a source that has a position.
    pub fn wanted(&self, source: &SourceId) -> Option<Wanted> {
        let stored = self.committed.positions.get(source)?;
        let mut wanted = Wanted { restore: stored.trail.restore, ..Wanted::of(source, stored.position.clone()) };
        if stored.is_void {
            (wanted.position.resource_version, wanted.footing) = (stored.trail.awaited.clone()?, Footing::InState);
        }
        Some(wanted)
    }

    /// What to ask a peer about a source that has never been listed, in a store that has missed a span in which it may
    /// have begun.
    pub fn wanted_anew(&self, source: &SourceId, basis: String) -> Option<Wanted> {
        let head = self.head();
        let contact = head.watching.as_ref().or(self.log().catalogue.watched.last()).filter(|_| head.ready)?.until.time;
        let position = Position { resource_version: String::new(), basis, contact };
        Some(Wanted { footing: Footing::Unlisted, ..Wanted::of(source, position) })
    }

    pub fn sources_with_positions(&self) -> impl Iterator<Item = &SourceId> {
        self.committed.positions.keys()
    }

    /// Fails with the reason why nothing that the store has is of use.
    pub(super) fn watched(&self, wanted: &Wanted) -> Result<Watched, RelayProgress> {
        let covering = [wanted.source.clone(), SourceId::everywhere(wanted.source.kind.clone())];
        let found = covering.into_iter().filter_map(|source| Some((self.committed.positions.get(&source)?, source)));
        let (stored, source) =
            found.min_by_key(|(stored, _)| stored.is_void).ok_or_else(|| refused("it does not watch that scope"))?;
        if !stored.position.has_definition_of(&wanted.position) {
            return Err(refused("it reads another version of the kind"));
        }
        if let Some((before, _)) = stored.trail.restore.filter(|(_, noticed)| wanted.position.contact < *noticed) {
            let is_known = wanted.restore.is_some_and(|(_, noticed)| noticed > before);
            return Err(if is_known { refused("it noticed a restore of etcd later") } else { RelayProgress::Restored });
        }
        let until = Mark::of(&stored.position, self.head().seq);
        let current = stored.trail.current.clone().map(|from| Stretch { from, until, is_current: true });
        let ended = stored.trail.ended.iter().cloned().map(|(from, until)| Stretch { from, until, is_current: false });
        let stretches = ended.chain(current);
        let stretches = Vec::from_iter(
            stretches.filter(|stretch| wanted.restore.is_none_or(|(before, _)| stretch.from.time > before)),
        );
        Ok(Watched { source, stretches })
    }

    /// Whether the source's entries beyond `after` are retained, but for those that the asker had by `contact`.
    pub(super) fn retains(&self, source: &SourceId, after: Seq, contact: Time) -> bool {
        let (kinds, namespace) = (std::slice::from_ref(&source.kind), source.scope());
        Class::of(&source.kind).all(|class| {
            let losses = self.log().losses(class).map(|(_, whole)| whole);
            let mut horizons = losses.chain([self.log().horizon_for(class, Some(kinds), namespace)]);
            horizons.all(|horizon| horizon.seq <= after || horizon.time.plus(WATCH_LAG) < contact)
        })
    }
}
