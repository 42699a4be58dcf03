//! The files of a git revision, copied to a temporary folder.
//!
//! They are read as blobs. A checkout or an archive would run filters and obey the repository's own attributes.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, bail, ensure};
use itertools::Itertools;
use path_clean::PathClean;
use tempfile::TempDir;

use super::helm::CHART;
use super::hints::is_foreign;
use super::layer::is_kustomization;
use super::tree::{Given, git_top, is_manifest};

const LINK: &str = "120000";
const SUBMODULE: &str = "160000";

pub struct Revision {
    /// The paths that were named, as the revision has them. Paths that did not exist are empty folders.
    pub paths: Vec<Given>,
    _folder: TempDir,
}

struct Entry<'a> {
    mode: &'a str,
    id: &'a str,
    path: &'a Path,
}

fn git(top: &Path) -> Command {
    let mut command = Command::new("git");
    command.current_dir(top).env("GIT_NO_LAZY_FETCH", "1").stdin(Stdio::null());
    command
}

impl Revision {
    pub fn export(revision: &str, paths: &[PathBuf]) -> anyhow::Result<Self> {
        ensure!(paths.iter().all(|it| it.as_os_str() != "-"), "standard input has no revision; pass --base");
        let top = paths.iter().map(|it| git_top(it)).all_equal_value().ok().flatten();
        let top = top.context("the files must all be in one git checkout; or else pass --base")?;
        let listed = git(&top).args(["ls-tree", "-r", "-z", "--full-tree", "--end-of-options", revision]).output();
        let listed = listed.context("cannot run git")?;
        if !listed.status.success() {
            let cause = String::from_utf8_lossy(&listed.stderr);
            bail!("git says: {}; a shallow clone has to fetch it first", cause.lines().next().unwrap_or_default());
        }
        let folder =
            tempfile::Builder::new().prefix("vpa-index-").tempdir().context("cannot make a temporary folder")?;
        let copy = folder.path().canonicalize()?;
        let below_top = |path: &PathBuf| {
            let absolute = path.canonicalize().or_else(|_| std::path::absolute(path))?.clean();
            anyhow::Ok(absolute.strip_prefix(&top)?.to_owned())
        };
        let named: Vec<PathBuf> = paths.iter().map(below_top).try_collect()?;
        let entries = needed(&listed.stdout, &named);
        let of_mode = |is_it: fn(&str) -> bool| entries.iter().filter(|it| is_it(it.mode)).collect_vec();
        write(&top, &of_mode(|mode| ![LINK, SUBMODULE].contains(&mode)), &copy)?;
        copy_downloads(&top, &entries, &copy)?;
        // Links come last, so that nothing is written through one.
        write(&top, &of_mode(|mode| mode == LINK), &copy)?;
        let given = paths.iter().zip(named).map(|(shown, below)| {
            let path = Some(copy.join(below)).filter(|it| it.canonicalize().is_ok_and(|it| it.starts_with(&copy)));
            let path = path.map_or_else(|| tempfile::tempdir_in(&copy).map(TempDir::keep), Ok)?;
            anyhow::Ok(Given { shown: shown.clone(), path, top: Some(copy.clone()) })
        });
        Ok(Self { paths: given.try_collect()?, _folder: folder })
    }
}

/// Manifests, links, submodules, and whatever a chart or a kustomization may read.
fn needed<'a>(listing: &'a [u8], named: &[PathBuf]) -> Vec<Entry<'a>> {
    let entries = listing.split(|byte| *byte == 0).filter_map(|line| {
        let (head, path) = line.split_at_checked(line.iter().position(|byte| *byte == b'\t')?)?;
        let (mode, _, id) = str::from_utf8(head).ok()?.split(' ').collect_tuple()?;
        let path = Path::new(OsStr::from_bytes(path.get(1..)?));
        let is_plain = path.components().all(|it| matches!(it, Component::Normal(_)));
        is_plain.then_some(Entry { mode, id, path })
    });
    let mut entries = entries.collect_vec();
    let is_mark = |path: &&Path| is_kustomization(path) || path.ends_with(CHART);
    let marked: HashSet<&Path> = entries.iter().map(|it| it.path).filter(is_mark).filter_map(Path::parent).collect();
    entries.retain(|Entry { mode, path, .. }| {
        [LINK, SUBMODULE].contains(mode)
            || is_manifest(path)
            || is_foreign(path)
            || named.iter().any(|it| it == path)
            || path.ancestors().any(|it| marked.contains(it))
    });
    entries
}

/// Takes from the work tree what the revision only names, where both name the same: a submodule, and the archives
/// that `helm dependency build` leaves. Otherwise all that they hold would count as added by the change.
fn copy_downloads(top: &Path, entries: &[Entry<'_>], copy: &Path) -> std::io::Result<()> {
    let is_inside = |path: &Path| top.join(path).canonicalize().is_ok_and(|it| it == top.join(path));
    let is_same =
        |path: &Path| is_inside(path) && std::fs::read(top.join(path)).ok() == std::fs::read(copy.join(path)).ok();
    let is_at = |folder: &Path, id: &str| {
        git(&top.join(folder))
            .args(["rev-parse", "HEAD"])
            .output()
            .is_ok_and(|it| it.stdout.trim_ascii() == id.as_bytes())
    };
    for Entry { mode, id, path } in entries {
        let (folder, depth) = match *mode {
            SUBMODULE if is_inside(path) && is_at(path, id) => (path.to_path_buf(), usize::MAX),
            _ if path.ends_with(CHART) && is_same(path) => (path.with_file_name("charts"), 1),
            _ => continue,
        };
        let files = walkdir::WalkDir::new(top.join(&folder)).max_depth(depth).into_iter();
        for file in files.filter_entry(|it| is_inside(&folder) && it.file_name() != ".git").flatten() {
            let to = copy.join(file.path().strip_prefix(top).unwrap_or(&folder));
            let is_download = *mode == SUBMODULE || to.extension().is_some_and(|it| it == "tgz");
            if is_download && file.file_type().is_file() && !to.exists() {
                std::fs::create_dir_all(to.parent().unwrap_or(copy))?;
                std::fs::copy(file.path(), to)?;
            }
        }
    }
    Ok(())
}

fn write(top: &Path, entries: &[&Entry<'_>], copy: &Path) -> anyhow::Result<()> {
    let mut ids = tempfile::tempfile()?;
    ids.write_all(entries.iter().map(|it| format!("{}\n", it.id)).join("").as_bytes())?;
    std::io::Seek::rewind(&mut ids)?;
    let mut reader =
        git(top).args(["cat-file", "--batch"]).stdin(ids).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
    let mut blobs = BufReader::new(reader.stdout.take().context("git gave no output")?);
    let folders: HashSet<&Path> = entries.iter().filter_map(|it| it.path.parent()).collect();
    folders.into_iter().try_for_each(|folder| std::fs::create_dir_all(copy.join(folder)))?;
    for Entry { mode, path, .. } in entries {
        let (mut head, mut bytes) = (String::new(), Vec::new());
        blobs.read_line(&mut head)?;
        let size: Option<u64> = head.trim_end().rsplit(' ').next().and_then(|it| it.parse().ok());
        let size =
            size.with_context(|| format!("git lacks {}; a partial clone has to fetch it first", path.display()))?;
        blobs.by_ref().take(size + 1).read_to_end(&mut bytes)?;
        bytes.pop();
        match *mode {
            LINK => std::os::unix::fs::symlink(OsStr::from_bytes(&bytes), copy.join(path))?,
            _ => std::fs::write(copy.join(path), bytes)?,
        }
    }
    reader.wait()?;
    Ok(())
}
