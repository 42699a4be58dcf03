//! What replicas of one cluster ask each other. `store/peer/wire.rs` has the bytes.

use std::sync::Arc;

use super::{Claim, Entry, Evidence, Key, MissedWrite, Position, Seq, SourceId, Text, Time, Version};

#[derive(Clone, Debug)]
pub enum PeerRequest {
    Greeting,
    /// The claims beyond a cursor, or without one the recent ones. With a cursor, the peer waits a moment for news.
    Claims(Option<FeedCursor>),
    /// What the peer saw beyond these positions without a gap, in the order of its log.
    Events(Vec<Wanted>),
    /// The objects with which the peer's watch next began, at or beyond a position.
    State(Box<Wanted>),
    /// What the peer has learned late of who made the events that the asker has.
    Names(NamesWanted),
}

#[derive(Debug)]
pub struct PeerReply {
    pub greeting: Greeting,
    pub answer: PeerAnswer,
}

#[derive(Debug)]
pub enum PeerAnswer {
    Nothing,
    Claims(PassedClaims),
    Events(EventPage),
    State(StatePage),
    Names(NamePage),
}

/// Which replica answers. Every reply has a greeting, since another process may have taken the address.
#[derive(Clone, Debug)]
pub struct Greeting {
    /// Tells one process from every other.
    pub run: u64,
    pub store_id: String,
    pub time: Time,
    /// Whether the replica's store holds a finished sync.
    pub is_ready: bool,
    pub is_synced: bool,
    pub workload: Option<ClusterMark>,
    pub management: Option<ClusterMark>,
    /// What is kept of an object depends on Cluster API's group.
    pub capi_group: String,
    pub records_users: bool,
    /// An empty list stands for all namespaces.
    pub namespaces: Vec<String>,
}

/// What tells one cluster from another.
#[derive(Clone, Debug)]
pub struct ClusterMark {
    /// The UID of `kube-system`, where that may be read.
    pub uid: Option<String>,
    /// A fingerprint of the API server's URL and CA.
    pub address: u64,
}

impl ClusterMark {
    pub fn is_same(&self, other: &Self) -> bool {
        self.uid.as_ref().zip(other.uid.as_ref()).map_or(self.address == other.address, |(own, other)| own == other)
    }
}

/// A source of the replica that asks.
#[derive(Clone, Debug)]
pub struct Wanted {
    pub source: SourceId,
    pub position: Position,
    pub footing: Footing,
    /// Of the last restore of etcd that the asker noticed: its last contact before that, and when it noticed.
    pub restore: Option<(Time, Time)>,
    /// Where in the peer's log the page before this one ended, or at which entry its state was.
    pub cursor: Option<Seq>,
    /// The last object of a state's page before this one.
    pub last_key: Option<Key>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Footing {
    /// The asker has all events up to the position.
    AtPosition,
    /// The asker has part of a peer's state of that version, so only that state or a later one can follow.
    InState,
    /// The asker has nothing of the source, and was last current at the position's time.
    Unlisted,
}

impl Wanted {
    pub fn of(source: &SourceId, position: Position) -> Self {
        let (source, footing) = (source.clone(), Footing::AtPosition);
        Self { source, position, footing, restore: None, cursor: None, last_key: None }
    }
}

#[derive(Debug)]
pub struct EventPage {
    pub events: Vec<Relayed>,
    /// One for each source that was asked about.
    pub progress: Vec<RelayProgress>,
}

#[derive(Debug)]
pub enum RelayProgress {
    /// Why the peer cannot vouch for the span.
    Refused(String),
    /// etcd has been restored since the position, which the asker cannot see once the versions have overtaken it.
    Restored,
    /// More may follow beyond this entry of the peer's.
    GoesOn(Seq),
    /// The peer has given every event up to this position.
    Reached(Position),
}

/// An entry of a peer's log.
#[derive(Debug)]
pub struct Relayed {
    /// The namespace of the asker's source, which is empty for the whole cluster.
    pub scope: Text,
    pub key: Key,
    pub entry: Entry,
    pub evidence: Option<Evidence>,
}

#[derive(Debug)]
pub struct StatePage {
    pub seq: Seq,
    /// The position of the list that gave the peer this state.
    pub position: Position,
    /// On the first page, the audited writes that the peer's own gap lists.
    pub writes: Vec<MissedWrite>,
    /// An empty page is the last.
    pub objects: Vec<(Key, Version)>,
}

#[derive(Clone, Copy, Debug)]
pub struct NamesWanted {
    pub learned_since: Time,
    pub events_until: Time,
    pub cursor: Option<Seq>,
}

#[derive(Debug, Default)]
pub struct NamePage {
    pub names: Vec<LateName>,
    /// `None` on the last page.
    pub cursor: Option<Seq>,
}

/// Who made the event that gave an object this version.
#[derive(Debug)]
pub struct LateName {
    pub key: Key,
    pub version: String,
    pub time: Time,
    pub evidence: Evidence,
}

/// A place among the claims that one run of a replica has been given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FeedCursor {
    pub run: u64,
    pub next: u64,
}

#[derive(Debug)]
pub struct PassedClaims {
    /// The claims and the losses in their order of arrival, each with whether it is being withdrawn.
    pub claims: Vec<(Arc<Claim>, bool)>,
    pub cursor: FeedCursor,
    /// This answer and the earlier ones have every claim that the peer was given since this time.
    pub since: Time,
}
