//! What lookups read, kept in memory: objects' current versions, and who has each target.
//!
//! sled caches whole pages, of which a lookup wants one key, and copies a page for every scan. This
//! holds single encoded values instead. It starts empty, and every commit keeps it true.

use quick_cache::Weighter;
use quick_cache::sync::Cache;
use sled::IVec;

use crate::rules::Read;

/// Holds a cluster of 10,000 VPAs and 30,000 pods whole.
const CAPACITY_BYTES: u64 = 36 << 20;
const TYPICAL_ENTRY_BYTES: u64 = 400;
/// For an entry's slot and the headers of its two allocations.
const OVERHEAD_BYTES: usize = 100;

/// Object keys and index keys start with different bytes, so they share it. Empty means absent.
pub struct ReadCache(Cache<Box<[u8]>, IVec, BySize>);

#[derive(Clone)]
struct BySize;

impl Weighter<Box<[u8]>, IVec> for BySize {
    fn weight(&self, key: &Box<[u8]>, value: &IVec) -> u64 {
        (key.len() + value.len() + OVERHEAD_BYTES) as u64
    }
}

impl ReadCache {
    pub fn new() -> Self {
        Self(Cache::with_weighter((CAPACITY_BYTES / TYPICAL_ENTRY_BYTES) as usize, CAPACITY_BYTES, BySize))
    }

    /// Must not run during a commit, which could outdate what `read` gave.
    pub fn get_or(&self, key: &[u8], read: impl FnOnce() -> Read<IVec>) -> Read<IVec> {
        if let Some(held) = self.0.get(key) {
            return Ok(held);
        }
        let value = read()?;
        self.0.insert(key.into(), value.clone());
        Ok(value)
    }

    /// Only replaces a value that is held, since nobody may ever ask for the others. Otherwise, and with
    /// no value, the next read goes to sled.
    pub fn set(&self, key: &[u8], value: Option<&IVec>) {
        // An insert may be declined, and must not leave the old value behind.
        let was_held = self.0.remove(key).is_some_and(|(_, old)| !old.is_empty());
        if let Some(value) = value.filter(|_| was_held) {
            self.0.insert(key.into(), value.clone());
        }
    }
}
