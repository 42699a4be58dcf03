//! How far each source has been followed.

use imbl::OrdMap;
use serde::{Deserialize, Serialize};

use super::batch::{Batch, Tree};
use crate::model::{Position, Read, SourceId, Time};
use crate::store::format::{Record, codec, keys, records};

pub type Positions = OrdMap<SourceId, StoredPosition>;

#[derive(Clone)]
pub struct StoredPosition {
    pub position: Position,
    /// When its last whole list began.
    pub listed: Option<Time>,
    /// A list has begun since, of this source or of one with some of the same objects. A watch from
    /// here would replay events, but it still says when the source was last current.
    pub is_void: bool,
}

#[derive(Serialize, Deserialize)]
enum PositionRecord {
    Plain(records::Position, Option<Time>, bool),
}

pub fn key(source: &SourceId) -> Vec<u8> {
    keys::object(&source.gap_key())
}

pub fn source(key: &[u8]) -> Read<SourceId> {
    keys::Parts(key).object().map(|key| SourceId { kind: key.kind, namespace: key.namespace })
}

impl StoredPosition {
    pub fn encode(&self) -> Read<Vec<u8>> {
        codec::encode(&PositionRecord::Plain(Record::of(&self.position), self.listed, self.is_void))
    }

    pub fn decode(key: &[u8], stored: &[u8]) -> Read<(SourceId, Self)> {
        let PositionRecord::Plain(position, listed, is_void) = codec::decode(stored)?;
        Ok((source(key)?, Self { position: position.model(), listed, is_void }))
    }

    pub fn put(&self, batch: &mut Batch, source: &SourceId) -> Read<()> {
        self.encode().map(|stored| batch.put(Tree::Positions, key(source), stored))
    }
}
