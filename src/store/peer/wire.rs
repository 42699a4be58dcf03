//! The bytes between replicas: a line that names the dialect, then one zstd frame with a checksum, of bincode.
//!
//! Objects travel as they are stored, so only replicas that store the same records understand each other.

use std::io::Read as _;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::model::{self, Text};
use crate::store::format::convert::{Record, record};
use crate::store::format::records::{Claim, Entry, Evidence, Key, Kind, MissedWrite, Position, Version};
use crate::store::format::{FORMAT, REVISION, codec, compression};

const SIGNATURE: &str = "vpa-index peer ";
/// Rises with any change of this file's records.
const PROTOCOL: u32 = 1;
/// Far above a page with the checkpoints of the largest cluster.
pub const MAX_MESSAGE_BYTES: usize = 256 << 20;

record!(enum PeerRequest: PeerRequest {
    Greeting, Claims(cursor: Option<FeedCursor>), Events(wanted: Vec<Wanted>), State(wanted: Box<Wanted>),
    Names(wanted: NamesWanted),
});
record!(struct PeerReply: PeerReply { greeting: Greeting, answer: PeerAnswer });
record!(enum PeerAnswer: PeerAnswer {
    Nothing, Claims(claims: PassedClaims), Events(page: EventPage), State(page: StatePage), Names(page: NamePage),
});
record!(struct Greeting: Greeting {
    run: u64, store_id: String, time: i64, is_ready: bool, is_synced: bool, workload: Option<ClusterMark>,
    management: Option<ClusterMark>, capi_group: String, records_users: bool, namespaces: Vec<String>,
});
record!(struct ClusterMark: ClusterMark { uid: Option<String>, address: u64 });
record!(struct SourceId: SourceId { kind: Kind, namespace: Text });
record!(struct Wanted: Wanted {
    source: SourceId, position: Position, footing: Footing, restore: Option<(i64, i64)>,
    cursor: Option<u64>, last_key: Option<Key>,
});
record!(enum Footing: Footing { AtPosition, InState, Unlisted });
record!(struct EventPage: EventPage { events: Vec<Relayed>, progress: Vec<RelayProgress> });
record!(enum RelayProgress: RelayProgress {
    Refused(cause: String), Restored, GoesOn(after: u64), Reached(position: Position),
});
record!(struct Relayed: Relayed { scope: Text, key: Key, entry: DatedEntry, evidence: Option<Evidence> });
record!(struct StatePage: StatePage {
    seq: u64, position: Position, writes: Vec<MissedWrite>, objects: Vec<(Key, Version)>,
});
record!(struct NamesWanted: NamesWanted { learned_since: i64, events_until: i64, cursor: Option<u64> });
record!(struct NamePage: NamePage { names: Vec<LateName>, cursor: Option<u64> });
record!(struct LateName: LateName { key: Key, version: String, time: i64, evidence: Evidence });
record!(struct FeedCursor: FeedCursor { run: u64, next: u64 });
record!(struct PassedClaims: PassedClaims { claims: Vec<(Box<Claim>, bool)>, cursor: FeedCursor, since: i64 });

#[derive(Serialize, Deserialize)]
pub struct DatedEntry(i64, Entry);

impl Record<model::Entry> for DatedEntry {
    fn of(entry: &model::Entry) -> Self {
        Self(entry.time.0, Entry::of(entry))
    }

    fn model(self) -> model::Entry {
        self.1.model(model::Time(self.0))
    }
}

#[derive(Debug, thiserror::Error)]
pub enum WireError {
    #[error("the replicas are of versions that store different records ({0} and {own})", own = dialect())]
    OtherDialect(String),
    #[error("the message is not a replica's, or is damaged")]
    Damaged,
}

fn dialect() -> String {
    format!("{FORMAT}.{REVISION}.{PROTOCOL}")
}

fn encode(record: &impl Serialize) -> Result<Vec<u8>, WireError> {
    let bytes = codec::encode(record).map_err(|_| WireError::Damaged)?;
    let frame = compression::checked_frame(&bytes).map_err(|_| WireError::Damaged)?;
    Ok([format!("{SIGNATURE}{}\n", dialect()).into_bytes(), frame].concat())
}

fn decode<R: DeserializeOwned>(message: &[u8], max_bytes: usize) -> Result<R, WireError> {
    let mut parts = message.strip_prefix(SIGNATURE.as_bytes()).ok_or(WireError::Damaged)?.splitn(2, |it| *it == b'\n');
    let (named, frame) = parts.next().zip(parts.next()).ok_or(WireError::Damaged)?;
    if named != dialect().as_bytes() {
        return Err(WireError::OtherDialect(named.escape_ascii().take(20).map(char::from).collect()));
    }
    let mut bytes = Vec::new();
    match zstd::Decoder::new(frame).and_then(|frame| frame.take(max_bytes as u64).read_to_end(&mut bytes)) {
        Ok(read) if read < max_bytes => codec::decode(&bytes).map_err(|_| WireError::Damaged),
        _ => Err(WireError::Damaged),
    }
}

pub fn encode_request(request: &model::PeerRequest) -> Result<Vec<u8>, WireError> {
    encode(&PeerRequest::of(request))
}

pub fn decode_request(message: &[u8], max_bytes: usize) -> Result<model::PeerRequest, WireError> {
    decode(message, max_bytes).map(PeerRequest::model)
}

pub fn encode_reply(reply: &model::PeerReply) -> Result<Vec<u8>, WireError> {
    encode(&PeerReply::of(reply))
}

pub fn decode_reply(message: &[u8]) -> Result<model::PeerReply, WireError> {
    decode(message, MAX_MESSAGE_BYTES).map(PeerReply::model)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cursor_in(message: &[u8]) -> Option<model::FeedCursor> {
        let request = decode_request(message, 1 << 10).ok()?;
        Some(if let model::PeerRequest::Claims(Some(cursor)) = request { cursor } else { panic!("{request:?}") })
    }

    proptest::proptest! {
        #![proptest_config(crate::seeded(2_000))]

        #[test]
        fn a_damaged_message_is_refused_or_means_the_same(run: u64, next: u64, place: usize, flip in 1..=u8::MAX) {
            let cursor = model::FeedCursor { run, next };
            let mut message = encode_request(&model::PeerRequest::Claims(Some(cursor))).unwrap();
            assert_eq!(cursor_in(&message), Some(cursor));
            let place = place % message.len();
            assert_eq!(cursor_in(&message[..place]), None);
            message[place] ^= flip;
            assert!(cursor_in(&message).is_none_or(|read| read == cursor));
        }
    }
}
