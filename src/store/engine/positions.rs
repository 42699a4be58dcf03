//! How far each source has been followed.

use std::borrow::Cow;
use std::sync::Arc;

use imbl::OrdMap;
use serde::{Deserialize, Serialize};

use super::batch::{Batch, Tree};
use crate::model::{Position, Read, SourceId, Time};
use crate::store::format::trail::Trail;
use crate::store::format::{Record, codec, keys, records};

pub type Positions = OrdMap<SourceId, StoredPosition>;

#[derive(Clone)]
pub struct StoredPosition {
    pub position: Position,
    /// When the source's last whole list began.
    pub listed: Option<Time>,
    /// A list has begun since, of this source or of one with some of the same objects. A watch from
    /// here would replay events, but it still says when the source was last current.
    pub is_void: bool,
    pub trail: Arc<Trail>,
}

#[derive(Serialize, Deserialize)]
enum PositionRecord<'a> {
    Plain(records::Position, Option<Time>, bool),
    WithTrail(records::Position, Option<Time>, bool, Cow<'a, Trail>),
}

pub fn key(source: &SourceId) -> Vec<u8> {
    keys::object(&source.gap_key())
}

pub fn source(key: &[u8]) -> Read<SourceId> {
    keys::Parts(key).object().map(|key| SourceId { kind: key.kind, namespace: key.namespace })
}

impl StoredPosition {
    pub fn encode(&self) -> Read<Vec<u8>> {
        codec::encode(&PositionRecord::WithTrail(
            Record::of(&self.position),
            self.listed,
            self.is_void,
            Cow::Borrowed(&self.trail),
        ))
    }

    pub fn decode(key: &[u8], stored: &[u8]) -> Read<(SourceId, Self)> {
        let (position, listed, is_void, trail) = match codec::decode(stored)? {
            PositionRecord::Plain(position, listed, is_void) => (position, listed, is_void, Trail::default()),
            PositionRecord::WithTrail(position, listed, is_void, trail) => {
                (position, listed, is_void, trail.into_owned())
            }
        };
        Ok((source(key)?, Self { position: position.model(), listed, is_void, trail: Arc::new(trail) }))
    }

    pub fn put(&self, batch: &mut Batch, source: &SourceId) -> Read<()> {
        self.encode().map(|stored| batch.put(Tree::Positions, key(source), stored))
    }
}
