//! Dumps and manifests as a source.
//!
//! All files are read and checked before anything is reported, so a broken one changes nothing.
//! They are then reported as one list per kind, and the store logs how that differs from what it
//! holds.
//!
//! ```text
//! a file ─── `text` ─► `manifests` ─┐                                  ┌─ `contents` ─► changes for the store
//!                                   ├─ parts ─► `alternatives` ─ worlds ┤
//! a folder ─ `checkout` ────────────┘                                  └─ `change`: of two trees, as proposals
//! ```

mod alternatives;
mod change;
mod checkout;
mod contents;
mod difference;
mod dump;
mod dump_time;
mod environment;
mod error;
mod installers;
mod keda;
mod manifest;
mod manifests;
mod pair;
mod part;
mod places;
mod programs;
mod reader;
mod repeats;
mod succession;
mod text;
mod world;

use std::io::Read;
use std::path::PathBuf;

use itertools::Itertools;

use crate::model::{Key, abridged};
pub use change::{Change, Proposed};
use checkout::{Checkout, Tree};
pub use checkout::{Given, Revision};
pub use contents::Contents;
pub use error::{FileError, Loaded};
pub use manifest::Location;
pub use manifests::{Manifests, Origin};
use part::{Files, Part};
pub use programs::{Programs, Progress};
pub use reader::Reader;
pub use text::{decode, documents};

const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];
const STANDARD_INPUT: &str = "standard input";

#[derive(Clone, Copy, PartialEq, Eq)]
enum Purpose {
    /// Only the objects are wanted, and not their text.
    Contents,
    Head,
    Base,
}

/// Files, folders and, for `-`, standard input, as one cluster. `is_judged` says which VPAs are asked about.
pub fn read_together(paths: &[PathBuf], reader: &Reader<'_>, is_judged: impl Fn(&Key) -> bool) -> Loaded<Contents> {
    let files = read(&paths.iter().map_into().collect_vec(), reader, Purpose::Contents)?;
    if let Some(dump) = as_dump(&files, reader, &is_judged)? {
        return Ok(dump);
    }
    let (world, left_out) = alternatives::together(&files, reader);
    let mut contents = noted(world.contents(reader)?, &files, is_judged)?;
    if !left_out.is_empty() {
        let names = abridged(left_out.iter().map(|part| &part.name), "; ");
        contents.unknown.push(format!("left out, as alternatives to what was read: {names}; name one with --from"));
    }
    Ok(contents)
}

/// As [`read_together`], but with one entry for each of the alternatives that the paths hold. The first has what was
/// passed over.
pub fn read_apart(paths: &[PathBuf], reader: &Reader<'_>, is_judged: impl Fn(&Key) -> bool) -> Loaded<Vec<Contents>> {
    let files = read(&paths.iter().map_into().collect_vec(), reader, Purpose::Contents)?;
    if let Some(dump) = as_dump(&files, reader, &is_judged)? {
        return Ok(vec![dump]);
    }
    let none = Files::default();
    let worlds = alternatives::apart(&[&files], reader, false).into_iter().flatten().enumerate();
    worlds
        .map(|(place, world)| noted(world.contents(reader)?, if place == 0 { &files } else { &none }, &is_judged))
        .collect()
}

/// What `head` changes in `base`. Without any base, all of it is new. `is_over_cluster` says that the change will be
/// laid over something other than its base.
pub fn read_change(head: &[PathBuf], base: &[Given], reader: &Reader<'_>, is_over_cluster: bool) -> Loaded<Change> {
    let paths = places::Paths { head: &head.iter().map_into().collect_vec(), base };
    let later = read(paths.head, reader, Purpose::Head)?;
    let earlier = (!base.is_empty()).then(|| read(base, reader, Purpose::Base)).transpose()?;
    Change::of(later, earlier, &paths, reader, is_over_cluster)
}

/// A dump may be large, and is one cluster as it stands.
fn as_dump(files: &Files, reader: &Reader<'_>, is_judged: impl Fn(&Key) -> bool) -> Loaded<Option<Contents>> {
    let [only] = files.parts.as_slice() else { return Ok(None) };
    let contents = only.manifests.contents(reader.api, reader.namespace, |_| None)?;
    contents.is_dump().then(|| noted(contents, files, is_judged)).transpose()
}

fn noted(mut contents: Contents, files: &Files, is_judged: impl Fn(&Key) -> bool) -> Loaded<Contents> {
    contents.refuse_repeats(|related| related.iter().any(|key| is_judged(key)))?;
    contents.unknown.splice(..0, files.notes.iter().map(|note| note.text.clone()).unique());
    Ok(Contents { unread: files.unread.clone(), ..contents })
}

fn read(paths: &[Given], reader: &Reader<'_>, purpose: Purpose) -> Loaded<Files> {
    let (mut files, mut named) = (Files::default(), Manifests::default());
    let wanted = paths.iter().filter(|given| !checkout::is_excluded(&given.shown, reader.excluded));
    for (number, given @ Given { shown, path, .. }) in wanted.enumerate() {
        if path.as_os_str() == "-" {
            let mut bytes = Vec::new();
            std::io::stdin()
                .read_to_end(&mut bytes)
                .map_err(|cause| FileError::Io { place: STANDARD_INPUT.into(), cause })?;
            read_named(Origin::stream(STANDARD_INPUT), &bytes, &mut named)?;
        } else if path.is_dir() {
            let tree = Tree::new(given, reader.excluded)?;
            checkout::read(&Checkout::new(reader, tree, purpose == Purpose::Base), number, &mut files)?;
        } else {
            let (name, kustomization) =
                (shown.display().to_string(), path.parent().and_then(checkout::kustomization_in));
            let origin = Origin { is_kustomized: kustomization.is_some(), ..Origin::file(&name) };
            match (purpose == Purpose::Contents).then(|| dump::read(path, origin, reader.namespace)).flatten() {
                Some(read) => named.append(read),
                None => {
                    let bytes = std::fs::read(path).map_err(|cause| FileError::Io { place: name.clone(), cause })?;
                    read_named(origin, &bytes, &mut named)?;
                }
            }
        }
    }
    files.parts.extend((!named.is_empty()).then(|| Part { manifests: named, ..Part::default() }));
    // An empty pipe is a command that failed, not a cluster that was emptied.
    let is_revision = paths.iter().any(|given| given.top.is_some());
    if files.parts.iter().all(|part| part.manifests.is_empty() && part.failure.is_none()) && !is_revision {
        let name = |Given { shown, .. }: &Given| {
            if shown.as_os_str() == "-" { STANDARD_INPUT.into() } else { shown.display().to_string() }
        };
        let advice = files.notes.first().map_or("expected manifests, or `kubectl get -o yaml`", |note| &note.text);
        return Err(FileError::Empty { places: paths.iter().map(name).join(", "), advice: advice.to_owned() });
    }
    Ok(files)
}

fn read_named(origin: Origin<'_>, bytes: &[u8], manifests: &mut Manifests) -> Loaded<()> {
    if bytes.starts_with(&GZIP_MAGIC) {
        return Err(FileError::Compressed(origin.name.to_owned()));
    }
    manifests.read(origin, &decode(bytes))
}
