//! Brings a folder to the current store format, one format at a time.
//!
//! A migration reads the previous format's store and fills a new one, which replaces it only when
//! complete. So it need not be idempotent, and a kill halfway costs only the time.

#[path = "../../migrations/0001_initial.rs"]
mod initial;

use std::path::Path;

use super::StoreError;
use super::db::Db;
use super::folder::Folder;

type Migration = fn(previous: Option<&Db>, next: &Db) -> Result<(), StoreError>;

/// The migration to format N is the Nth.
const MIGRATIONS: [Migration; 1] = [initial::migrate];
pub const FORMAT: u32 = MIGRATIONS.len() as u32;

pub fn refuse_newer(path: &Path, found: Option<u32>) -> Result<(), StoreError> {
    match found {
        Some(found) if found > FORMAT => Err(StoreError::TooNew { path: path.to_owned(), found, known: FORMAT }),
        _ => Ok(()),
    }
}

pub fn to_current_format(folder: &Folder) -> Result<(), StoreError> {
    let found = folder.format()?;
    refuse_newer(folder.path(), found)?;
    if found.is_none() {
        folder.check_mark(0)?;
    }
    run(folder, &MIGRATIONS)
}

fn run(folder: &Folder, migrations: &[Migration]) -> Result<(), StoreError> {
    let found = folder.format()?.unwrap_or(0);
    for (format, migration) in (1..).zip(migrations).skip_while(|(format, _)| *format <= found) {
        let previous = (format > 1).then(|| folder.open_db()).transpose()?;
        if previous.is_some() {
            tracing::info!(format, "migrating the store");
        }
        folder.build(format, |next| migration(previous.as_ref(), next))?;
        drop(previous);
        folder.swap_in()?;
    }
    Ok(())
}

/// There is one real migration so far, so made-up ones stand in for a chain of them.
#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::Mode;
    use crate::store::db::Batch;

    fn append(previous: Option<&Db>, next: &Db, letter: char) -> Result<(), StoreError> {
        let mut head = previous.unwrap().head()?;
        head.store_id.push(letter);
        Ok(next.commit(&Batch::default(), head).map(drop)?)
    }

    const SECOND: Migration = |previous, next| append(previous, next, 'x');
    const THIRD: Migration = |previous, next| append(previous, next, 'y');
    /// Unwinding skips all cleaning up, as a kill does.
    const KILLED: Migration = |previous, next| {
        append(previous, next, '!')?;
        panic!("killed halfway")
    };

    #[test]
    fn migrations_run_once_each_in_order_and_survive_a_kill() {
        let dir = tempfile::tempdir().unwrap();
        let lock = || Folder::lock(dir.path(), Mode::Serve).unwrap();
        let chain = |last| [initial::migrate, SECOND, last];
        std::panic::catch_unwind(|| run(&lock(), &chain(KILLED))).unwrap_err();
        assert!(dir.path().join("store.new").exists());

        // This build would refuse format 2, so the half-migrated folder is opened as format 1.
        let format = dir.path().join("store/format");
        assert_eq!(std::fs::read_to_string(&format).unwrap(), "2\n");
        std::fs::write(&format, "1").unwrap();
        let folder = lock();
        std::fs::write(&format, "2").unwrap();

        run(&folder, &chain(THIRD)).unwrap();
        run(&folder, &chain(THIRD)).unwrap();
        assert_eq!(folder.format().unwrap(), Some(3));
        assert_eq!(folder.open_db().unwrap().head().unwrap().store_id.split_at(16).1, "xy");
    }
}
