//! The indexes in sled. A start answers from these until it has decoded all objects.

use super::batch::Tree;
use super::db::Db;
use crate::model::{IndexKey, Key, Kind, Need, Read};
use crate::store::format::keys;

/// Nearly every object has an owner, and a lookup only walks up. So that index is in memory alone.
pub fn is_stored(index_key: &IndexKey) -> bool {
    !matches!(index_key, IndexKey::Owner { .. })
}

/// The keys of an object's entries under those of these index keys that are stored.
pub fn entries(index_keys: impl IntoIterator<Item = IndexKey>, object: &Key) -> impl Iterator<Item = Vec<u8>> {
    index_keys.into_iter().filter(is_stored).map(|index_key| keys::index_key(&index_key).object(object).0)
}

pub fn filed(db: &Db, index_key: &IndexKey, kind: Option<&Kind>) -> Read<Vec<Key>> {
    let filed_under = keys::index_key(index_key).0;
    let prefix = [&filed_under[..], &kind.map(keys::kind).unwrap_or_default()].concat();
    db.scan(Tree::Index, &prefix, &[]).map(|entry| keys::rest(&entry?.0, &filed_under).object()).collect()
}

/// The kinds that objects depend on: one seek for each, however many objects.
pub fn needed_kinds(db: &Db, need: Need) -> Read<Vec<Kind>> {
    let (prefix, mut start, mut kinds) = (keys::needs(need), Vec::new(), Vec::new());
    while let Some((key, _)) = db.scan(Tree::Index, &prefix, &start).next().transpose()? {
        let kind = keys::rest(&key, &prefix).kind()?;
        start = keys::beyond(&[&prefix[..], &keys::kind(&kind)].concat());
        kinds.push(kind);
    }
    kinds.sort();
    Ok(kinds)
}
