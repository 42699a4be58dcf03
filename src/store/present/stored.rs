//! The live objects as a start finds them in sled: the pages of the state, and the unsealed rows on top of those.

use std::panic::resume_unwind;
use std::sync::{Arc, Once, OnceLock};
use std::time::Duration;

use itertools::Itertools;
use parking_lot::Mutex;

use super::decoded::OfKind;
use super::{Current, Decoded, of_rows};
use crate::budget;
use crate::model::{Class, Key, Kind, Range, Read, ReadError};
use crate::store::engine::blocks::Block;
use crate::store::engine::db::Db;
use crate::store::engine::state;
use crate::store::format::catalogue::ByClass;
use crate::store::format::keys;
use crate::store::format::part::{Iter, merged};
use crate::store::history::{EventLog, Recent};

/// A question that waits for the decoding checks its budget this often.
const POLL_EVERY: Duration = Duration::from_millis(1);

/// Each decoding thread takes one kind at a time, and a cluster has about this many large ones.
const THREADS: usize = 4;

/// One read unpacks a page of each of the object's classes, and takes about as long as decoding all of one page. A
/// question may so spend a quarter of the time of decoding everything, before it waits for that instead.
const PAGES_FOR_EACH_READ: usize = 4;
/// A small store takes at least this many reads.
const MIN_READS: usize = 200;

pub struct Stored {
    /// Every kind that has had an entry, in the order of their keys.
    kinds: Vec<Kind>,
    /// The pages are small while compressed, and holding them lets sled go on without waiting for the decoding.
    pages: ByClass<Vec<Block>>,
    recent: ByClass<Recent>,
    decoding: Once,
    decoded: OnceLock<Read<Decoded>>,
}

impl Stored {
    pub fn read(db: &Db, history: &EventLog) -> Read<Self> {
        let (mut pages, mut recent) = (ByClass::<Vec<Block>>::default(), ByClass::<Recent>::default());
        for class in Class::ALL {
            pages[class] = state::pages(db, class, &[]).try_collect()?;
            recent[class] = history.logs[class].recent.clone();
        }
        let kinds = history.logged_kinds()?.into_iter().sorted_by_cached_key(keys::kind).collect();
        Ok(Self { kinds, pages, recent, decoding: Once::new(), decoded: OnceLock::new() })
    }

    pub fn kinds(&self) -> impl Iterator<Item = &Kind> {
        self.kinds.iter()
    }

    /// After so many reads, a question is likely to end sooner if it waits for the decoding.
    pub fn reads_worth_decoding(&self) -> usize {
        let pages: usize = Class::ALL.into_iter().map(|class| self.pages[class].len()).sum();
        MIN_READS.max(pages / PAGES_FOR_EACH_READ)
    }

    /// The objects whose keys have a prefix, from `start` on.
    pub fn objects(&self, prefix: &[u8], start: &[u8]) -> Iter<'_, Current> {
        of_rows(|class| {
            let (prefix, start) = (prefix.to_vec(), prefix.max(start).to_vec());
            let unsealed = self.recent[class].last_rows(&start);
            let sealed = state::rows_from(&self.pages[class], start);
            let rows = merged([unsealed, sealed], |a, b| a.object.cmp(&b.object));
            Box::new(rows.take_while(move |row| row.as_ref().map_or(true, |row| row.object.starts_with(&prefix))))
        })
    }

    pub fn get(&self, key: &Key) -> Read<Option<Current>> {
        self.objects(&keys::object(key), &[]).next().transpose()
    }

    pub fn scan(&self, range: Range<'_>) -> Iter<'_, Current> {
        let (prefix, start) = keys::range(range);
        self.objects(&prefix, &start)
    }

    /// Begins to decode all objects on another thread, unless that has been begun.
    pub fn start_decoding(self: &Arc<Self>) {
        self.decoding.call_once(|| {
            let stored = Arc::clone(self);
            let thread = std::thread::Builder::new().name("decoding".into()).spawn(move || {
                stored.decoded.get_or_init(|| stored.decode());
            });
            if let Err(error) = thread {
                self.decoded
                    .get_or_init(|| Err(ReadError::Unavailable(format!("a thread cannot be started: {error}"))));
            }
        });
    }

    fn decode(&self) -> Read<Decoded> {
        let kinds = Mutex::new(self.kinds.iter());
        let work = || -> Read<Vec<OfKind>> {
            budget::share_arena();
            let decode = |kind: &Kind| {
                let mut of_kind = OfKind::new(kind.clone());
                self.scan(Range::of(kind, None))
                    .try_for_each(|current| current.map(|current| drop(of_kind.insert(current))))?;
                Ok(of_kind)
            };
            std::iter::from_fn(|| kinds.lock().next()).map(decode).collect()
        };
        std::thread::scope(|scope| {
            // A thread that cannot be started leaves more to the others.
            let helpers =
                (1..THREADS).filter_map(|_| std::thread::Builder::new().spawn_scoped(scope, work).ok()).collect_vec();
            let own = work();
            let others = helpers.into_iter().map(|helper| helper.join().unwrap_or_else(|panic| resume_unwind(panic)));
            others.chain([own]).flatten_ok().collect()
        })
    }

    pub fn if_decoded(&self) -> Option<&Decoded> {
        self.decoded.get()?.as_ref().ok()
    }

    pub fn decoded(self: &Arc<Self>) -> Read<&Decoded> {
        self.start_decoding();
        loop {
            if let Some(decoded) = self.decoded.get() {
                return decoded.as_ref().map_err(Clone::clone);
            }
            budget::check()?;
            std::thread::sleep(POLL_EVERY);
        }
    }
}
