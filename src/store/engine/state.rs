//! The present in sled: each object's current version, its index entries, and the checkpoints.

use std::collections::BTreeSet;
use std::ops::Deref;

use serde::{Deserialize, Serialize};

use super::batch::{Batch, Tree};
use crate::model::{Checkpoint, Class, IndexKey, Key, Object, Recommended, Seq, Time, Version};
use crate::rules::Read;
use crate::store::format::{Record, codec, keys, records};

/// An object's version. A VPA's latest recommendation update is stored beside it, being much smaller.
pub struct Current {
    /// The entry that made it so.
    pub seq: Seq,
    /// The class that has its creation, and will have its deletion.
    pub home: Class,
    pub version: Version,
}

impl Current {
    pub fn encode(seq: Seq, home: Class, version: &Version) -> Read<Vec<u8>> {
        codec::encode(&(seq, records::Class::of(&home), records::Version::of(version)))
    }

    pub fn decode(key: Key, stored: &[u8]) -> Read<Self> {
        let (seq, home, version): (Seq, records::Class, records::Version) = codec::decode(stored)?;
        let mut version = version.model();
        version.object.key = key;
        Ok(Self { seq, home: home.model(), version })
    }

    /// The recommendation follows the object, and is not even decoded.
    pub fn decode_object(key: Key, stored: &[u8]) -> Read<Object> {
        let (_, _, object): (Seq, records::Class, records::Object) = codec::decode(stored)?;
        Ok(Object { key, ..object.model() })
    }
}

/// An object's current version with its latest recommendation, from a reader of the state tree.
pub fn read<V: Deref<Target = [u8]>>(key: &Key, get: impl Fn(&[u8]) -> Read<Option<V>>) -> Read<Option<Current>> {
    let object = keys::object(key);
    let Some(mut current) = get(&object)?.map(|stored| Current::decode(key.clone(), &stored)).transpose()? else {
        return Ok(None);
    };
    if key.kind.is_vpa()
        && let Some(update) = get(&keys::latest_update(&object))?
    {
        current.version.advance(decode_update(&update)?.1);
    }
    Ok(Some(current))
}

pub fn encode_update(seq: Seq, update: &Recommended) -> Read<Vec<u8>> {
    codec::encode(&(seq, records::Recommended::of(update)))
}

pub fn decode_update(stored: &[u8]) -> Read<(Seq, Recommended)> {
    codec::decode::<(Seq, records::Recommended)>(stored).map(Record::model)
}

/// Moves the indexes from one version of an object to the next.
pub fn reindex(batch: &mut Batch, key: &Key, old: Option<&Object>, new: Option<&Object>) {
    let [before, after]: [BTreeSet<IndexKey>; 2] =
        [old, new].map(|object| object.map(Object::index_keys).unwrap_or_default());
    for index_key in before.difference(&after) {
        batch.remove(Tree::Index, keys::index_key(index_key).object(key).0);
    }
    for index_key in after.difference(&before) {
        batch.put(Tree::Index, keys::index_key(index_key).object(key).0, &[]);
    }
}

/// How far a source has been followed.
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

impl Position {
    pub fn encode(&self) -> Read<Vec<u8>> {
        codec::encode(&StoredPosition::Plain(Record::of(&self.checkpoint), self.listed, self.is_void))
    }

    pub fn decode(stored: &[u8]) -> Read<Self> {
        let StoredPosition::Plain(checkpoint, listed, is_void) = codec::decode(stored)?;
        Ok(Self { checkpoint: checkpoint.model(), listed, is_void })
    }
}
