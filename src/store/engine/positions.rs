//! How far each source has been followed.

use imbl::OrdMap;
use serde::{Deserialize, Serialize};

use super::batch::{Batch, Tree};
use crate::model::{Checkpoint, SourceId, Time};
use crate::rules::Read;
use crate::store::format::{Record, codec, keys, records};

pub type Positions = OrdMap<SourceId, Position>;

#[derive(Clone)]
pub struct Position {
    pub checkpoint: Checkpoint,
    /// When its last whole list began.
    pub listed: Option<Time>,
    /// A list has begun since, of this source or of one with some of the same objects. A watch from
    /// here would replay events, but it still says when the source was last current.
    pub is_void: bool,
}

#[derive(Serialize, Deserialize)]
enum StoredPosition {
    Plain(records::Checkpoint, Option<Time>, bool),
}

pub fn key(source: &SourceId) -> Vec<u8> {
    keys::object(&source.gap_key())
}

pub fn source(key: &[u8]) -> Read<SourceId> {
    keys::Parts(key).object().map(|key| SourceId { kind: key.kind, namespace: key.namespace })
}

impl Position {
    pub fn encode(&self) -> Read<Vec<u8>> {
        codec::encode(&StoredPosition::Plain(Record::of(&self.checkpoint), self.listed, self.is_void))
    }

    pub fn decode(key: &[u8], stored: &[u8]) -> Read<(SourceId, Self)> {
        let StoredPosition::Plain(checkpoint, listed, is_void) = codec::decode(stored)?;
        Ok((source(key)?, Self { checkpoint: checkpoint.model(), listed, is_void }))
    }

    pub fn put(&self, batch: &mut Batch, source: &SourceId) -> Read<()> {
        self.encode().map(|stored| batch.put(Tree::Positions, key(source), stored))
    }
}
