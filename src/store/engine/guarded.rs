//! Opens and scans sled, whatever its trees hold, and turns its panics into errors.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::time::{Duration, Instant};

use sled::IVec;

use super::epoch;
use crate::failpoint;
use crate::model::{Read, ReadError};
use crate::store::format::codec::damaged;

/// The size of sled's cache. It is no cap: sled uses several times as much.
const CACHE_BYTES: u64 = 8 << 20;
/// sled's own threads can hold its file lock for a moment after it is dropped.
const LOCK_TIMEOUT: Duration = Duration::from_secs(30);

/// The milliseconds between the turns of sled's own thread. Each frees 512 KiB of its file, which
/// otherwise grows to many times its contents. Each also syncs, so an idle store takes few.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Load {
    #[default]
    Usual = 500,
    Heavy = 5,
}

/// A sled database with whatever trees, for the readers of older formats too.
pub struct Sled(pub(super) sled::Db);

impl Sled {
    pub fn open(path: &Path) -> Read<Self> {
        Self::open_for(path, Load::Usual)
    }

    pub fn open_for(path: &Path, load: Load) -> Read<Self> {
        // A kill during an earlier open leaves these, and sled can then fail to open.
        let files = std::fs::read_dir(path).into_iter().flatten().flatten();
        for file in files.filter(|file| file.file_name().to_string_lossy().ends_with(".generating")) {
            guarded(|| Ok(std::fs::remove_file(file.path())?))?;
        }
        failpoint::pass("opening");
        let config = || sled::Config::new().path(path).cache_capacity(CACHE_BYTES).flush_every_ms(Some(load as u64));
        let deadline = Instant::now() + LOCK_TIMEOUT;
        loop {
            match guarded(|| config().open()) {
                Err(ReadError::Unavailable(cause))
                    if cause.contains("could not acquire lock") && Instant::now() < deadline =>
                {
                    std::thread::sleep(Duration::from_millis(2));
                }
                opened => return opened.map(Self),
            }
        }
    }

    pub fn scan(
        &self,
        tree: &str,
        prefix: &[u8],
        start: &[u8],
    ) -> Read<impl Iterator<Item = Read<(IVec, IVec)>> + use<>> {
        Ok(scan(&guarded(|| self.0.open_tree(tree))?, prefix, start))
    }
}

pub(super) fn scan(tree: &sled::Tree, prefix: &[u8], start: &[u8]) -> impl Iterator<Item = Read<(IVec, IVec)>> + use<> {
    let (mut entries, prefix) = (Some(tree.range(prefix.max(start)..)), prefix.to_vec());
    std::iter::from_fn(move || {
        let next = guarded(|| entries.as_mut().and_then(Iterator::next).transpose());
        let next = next.map(|entry| entry.filter(|(key, _)| key.starts_with(&prefix)));
        if !matches!(next, Ok(Some(_))) {
            entries = None;
        }
        next.transpose()
    })
}

/// sled panics on many kinds of corruption, and reports others as plain I/O errors.
pub(super) fn guarded<T>(call: impl FnOnce() -> sled::Result<T>) -> Read<T> {
    use std::io::ErrorKind::{InvalidData, NotFound, UnexpectedEof};
    epoch::note_use().map_err(ReadError::Unavailable)?;
    match catch_unwind(AssertUnwindSafe(call)) {
        Ok(Ok(value)) => Ok(value),
        Ok(Err(sled::Error::Io(error))) if matches!(error.kind(), UnexpectedEof | NotFound | InvalidData) => {
            Err(damaged(format!("one of sled's files is truncated or gone: {error}")))
        }
        Ok(Err(sled::Error::Io(error))) => Err(ReadError::Unavailable(error.to_string())),
        Ok(Err(sled::Error::Corruption { .. })) => {
            Err(damaged("sled found a wrong checksum: bits have flipped, or a file was truncated"))
        }
        Ok(Err(error)) => Err(damaged(format!("sled cannot make sense of its files: {error}"))),
        Err(panic) => {
            let text = panic.downcast_ref::<String>().map(String::as_str);
            let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
            // sled also panics on some failed writes, which say nothing about the data.
            if text.contains("Os {") {
                return Err(ReadError::Unavailable(text.to_owned()));
            }
            Err(damaged(format!("sled panicked on its files: {}", text.lines().next().unwrap_or(""))))
        }
    }
}
