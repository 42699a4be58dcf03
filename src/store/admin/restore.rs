//! Makes a store from a backup of any released format.

use std::io::{self, BufRead, BufReader, Read as _};
use std::os::unix::fs::FileExt;
use std::path::Path;

use super::backup::{Record, SIGNATURE};
use super::framing::{Records, unusable};
use super::import::Import;
use super::progress::Progress;
use super::{format_1, format_2, verify};
use crate::model::Seq;
use crate::store::committed::Contents;
use crate::store::engine::files::private_file;
use crate::store::engine::folder::{Folder, Mode, SEGMENTS, SLED};
use crate::store::engine::log::Anchors;
use crate::store::engine::positions::StoredPosition;
use crate::store::error::{Doing, StoreError};
use crate::store::format::catalogue::{ByClass, Catalogue};
use crate::store::format::codec::{self, damaged};
use crate::store::format::head::Head;
use crate::store::format::{FORMAT, REVISION, Record as _};
use crate::store::segment;

/// Whether a backup can be restored there. A fresh volume has a `lost+found`, and a failed restore leaves the lock.
pub fn is_vacant(path: &Path) -> bool {
    let mut entries = std::fs::read_dir(path).into_iter().flatten().flatten();
    entries.all(|entry| ["lock", "lost+found", "store.new"].iter().any(|name| entry.file_name() == *name))
}

/// Makes a store in an empty folder, and checks it. Returns the last sequence number.
pub fn restore(backup: impl io::Read, path: &Path, progress: Progress<'_>) -> Result<Seq, StoreError> {
    if !is_vacant(path) {
        return Err(StoreError::Refused(format!("{} is not empty; restore into a new folder", path.display())));
    }
    let mut stream = BufReader::new(zstd::Decoder::new(backup).map_err(unusable)?);
    let format = read_signature(&mut stream)?;
    let mut records = Records::new(&mut stream);
    let (folder, mut seq) = (Folder::lock(path, Mode::Serve)?, 0);
    let restored = folder.replace_store(|store| {
        let segments = store.join(SEGMENTS);
        let mut contents = if format > 1 {
            read_backup(&mut records, format, &segments, progress)?
        } else {
            let mut import = Import::new(&segments);
            let contents = format_1::read_backup(&mut records, &mut import)?;
            import.finish(contents, progress)?
        };
        // From here on the restored store's sequence numbers mean other events than the original's.
        (seq, contents.head.store_id) = (contents.head.seq, Head::new_id());
        let written = contents.write_sled(&store.join(SLED), progress);
        written.map_err(|error| verify::as_damage(&contents.history, error.into()))?;
        drop(contents);
        verify::require_sound(store, progress)
    });
    restored.map_err(|error| error.damage().map(unusable).unwrap_or(error))?;
    folder.sync(seq)?;
    Ok(seq)
}

fn read_signature(stream: &mut impl BufRead) -> Result<u32, StoreError> {
    let mut line = String::new();
    let read = stream.take(64).read_line(&mut line);
    match line.strip_prefix(SIGNATURE).and_then(|rest| rest.strip_suffix('\n')?.parse().ok()) {
        Some(format @ 1..=FORMAT) => Ok(format),
        Some(format @ 1..) => {
            Err(StoreError::Refused(format!("the backup has format {format}, which needs a newer vpa-index")))
        }
        _ => {
            let cause = read.err().map(|error| format!(" ({error})")).unwrap_or_default();
            Err(StoreError::Refused(format!("this is no vpa-index backup, or a damaged one{cause}")))
        }
    }
}

fn read_backup(
    records: &mut Records<'_>,
    format: u32,
    segments: &Path,
    progress: Progress<'_>,
) -> Result<Contents, StoreError> {
    let (mut contents, mut catalogue) = (Contents::default(), Catalogue::default());
    let (mut anchors, mut copied) = (ByClass::<Anchors>::default(), 0);
    loop {
        let bytes = records.read()?;
        let old_head = (format == 2).then(|| format_2::backup_head(bytes)).transpose()?.flatten();
        match old_head.map_or_else(|| codec::decode(bytes), |both| Ok(Record::Head(Box::new(both))))? {
            Record::Revision(..=REVISION) => {}
            Record::Revision(newer) => return Err(StoreError::NewerRecords(newer)),
            Record::Head(both) => (contents.head, catalogue) = *both,
            Record::Position(source, position) => {
                contents.positions.extend([StoredPosition::decode(&source, &position)?])
            }
            Record::Row(class, stored) => {
                let class = class.model();
                contents.history.logs[class].recent.push(anchors[class].unpack(&stored)?);
            }
            Record::Segment(id, start, piece) => {
                let listed = catalogue.listings().find(|(_, listing)| listing.id == id && start < listing.file_bytes);
                let path = segment::path(segments, listed.ok_or_else(|| damaged("a segment is not listed"))?.0, id);
                private_file(&path)?.write_all_at(&piece, start).doing("write", &path)?;
                copied += piece.len() as u64;
                progress("copying", copied, catalogue.segment_bytes());
            }
            Record::End { checksum } => {
                contents.history.adopt(segments, catalogue);
                return records.end(checksum).map(|()| contents);
            }
        }
    }
}
