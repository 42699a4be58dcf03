//! Dumps and manifests as a source.
//!
//! All files are read and checked before anything is reported, so a broken one changes nothing.
//! They are then reported as one list per kind, and the store logs how that differs from what it
//! holds.
//!
//! ```text
//! paths ── `folder` ─► `text` ─► `manifests` ─► `contents` ─► changes for the store
//!                                    └─ `difference`: of two trees, as a proposal
//! ```

mod contents;
mod difference;
mod dump;
mod dump_time;
mod error;
mod folder;
mod installers;
mod keda;
mod manifest;
mod manifests;
mod text;

use std::io::Read;
use std::path::{Path, PathBuf};

use glob::Pattern;
use itertools::Itertools;

pub use contents::Contents;
pub use error::{FileError, Loaded};
pub use manifest::Location;
pub use manifests::{Manifests, Origin};
pub use text::{decode, documents};

use crate::model::ClusterApi;

const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];
const STANDARD_INPUT: &str = "standard input";

/// Reads files, folders and, for `-`, standard input.
pub fn read(paths: &[PathBuf], excluded: &[Pattern]) -> Loaded<Manifests> {
    read_with(paths, excluded, |_, _| None)
}

/// The same where only the objects are wanted, and not their text. `namespace` is for those that name none.
pub fn read_contents(paths: &[PathBuf], excluded: &[Pattern], api: &ClusterApi, namespace: &str) -> Loaded<Contents> {
    read_with(paths, excluded, |path, origin| dump::read(path, origin, namespace))?.contents(api, namespace, |_| None)
}

fn read_with(
    paths: &[PathBuf],
    excluded: &[Pattern],
    in_pieces: impl Fn(&Path, Origin<'_>) -> Option<Manifests>,
) -> Loaded<Manifests> {
    let mut manifests = Manifests::default();
    for path in paths.iter().filter(|path| !folder::is_excluded(path, excluded)) {
        if path.as_os_str() == "-" {
            let mut bytes = Vec::new();
            std::io::stdin()
                .read_to_end(&mut bytes)
                .map_err(|cause| FileError::Io { place: STANDARD_INPUT.into(), cause })?;
            read_named(Origin::stream(STANDARD_INPUT), &bytes, &mut manifests)?;
        } else if path.is_dir() {
            folder::read(path, excluded, &mut manifests)?;
        } else {
            let (name, is_kustomized) =
                (path.display().to_string(), path.parent().is_some_and(folder::has_kustomization));
            let origin = Origin { is_kustomized, ..Origin::file(&name) };
            match in_pieces(path, origin) {
                Some(read) => manifests.append(read),
                None => read_named(origin, &folder::read_file(path)?, &mut manifests)?,
            }
        }
    }
    // An empty pipe is a command that failed, not a cluster that was emptied.
    if manifests.is_empty() {
        let name =
            |path: &PathBuf| if path.as_os_str() == "-" { STANDARD_INPUT.into() } else { path.display().to_string() };
        let advice = manifests.skipped.first().map_or("expected manifests, or `kubectl get -o yaml`", String::as_str);
        return Err(FileError::Empty { places: paths.iter().map(name).join(", "), advice: advice.to_owned() });
    }
    Ok(manifests)
}

fn read_named(origin: Origin<'_>, bytes: &[u8], manifests: &mut Manifests) -> Loaded<()> {
    if bytes.starts_with(&GZIP_MAGIC) {
        return Err(FileError::Compressed(origin.name.to_owned()));
    }
    manifests.read(origin, &decode(bytes))
}
