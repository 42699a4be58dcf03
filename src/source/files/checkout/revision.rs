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
    /// The same paths, as they were. Those that did not exist are empty folders.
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
        write(&top, &needed(&listed.stdout, &named), &copy)?;
        let given = paths.iter().zip(named).map(|(shown, below)| {
            let path = Some(copy.join(below)).filter(|it| it.canonicalize().is_ok_and(|it| it.starts_with(&copy)));
            let path = path.map_or_else(|| tempfile::tempdir_in(&copy).map(TempDir::keep), Ok)?;
            anyhow::Ok(Given { shown: shown.clone(), path, top: Some(copy.clone()) })
        });
        Ok(Self { paths: given.try_collect()?, _folder: folder })
    }
}

/// Manifests, links, and whatever a chart or a kustomization may read. Links come last, so that nothing is written
/// through one.
fn needed<'a>(listing: &'a [u8], named: &[PathBuf]) -> Vec<Entry<'a>> {
    let entries = listing.split(|byte| *byte == 0).filter_map(|line| {
        let (head, path) = line.split_at_checked(line.iter().position(|byte| *byte == b'\t')?)?;
        let (mode, _, id) = str::from_utf8(head).ok()?.split(' ').collect_tuple()?;
        let path = Path::new(OsStr::from_bytes(path.get(1..)?));
        let is_plain = path.components().all(|it| matches!(it, Component::Normal(_)));
        (is_plain && mode != SUBMODULE).then_some(Entry { mode, id, path })
    });
    let mut entries = entries.collect_vec();
    let is_mark = |path: &&Path| is_kustomization(path) || path.ends_with(CHART);
    let marked: HashSet<&Path> = entries.iter().map(|it| it.path).filter(is_mark).filter_map(Path::parent).collect();
    entries.retain(|Entry { mode, path, .. }| {
        *mode == LINK
            || is_manifest(path)
            || is_foreign(path)
            || named.iter().any(|it| it == path)
            || path.ancestors().any(|it| marked.contains(it))
    });
    entries.sort_by_key(|it| it.mode == LINK);
    entries
}

fn write(top: &Path, entries: &[Entry<'_>], copy: &Path) -> anyhow::Result<()> {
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
