//! A folder that a user has named, and the checkout around it, beyond which nothing is read.

use std::path::{Path, PathBuf};

use glob::Pattern;
use path_clean::PathClean;

use crate::source::files::error::{FileError, Loaded};
use crate::source::files::text::decode;

/// A path of the command line.
#[derive(Clone)]
pub struct Given {
    /// The path as it was typed.
    pub shown: PathBuf,
    /// Where the files are, which for a git revision is in a temporary folder.
    pub path: PathBuf,
    /// The top of the checkout that holds a git revision.
    pub top: Option<PathBuf>,
}

impl From<&PathBuf> for Given {
    fn from(path: &PathBuf) -> Self {
        Self { shown: path.clone(), path: path.clone(), top: None }
    }
}

/// All paths that a tree holds, takes and gives are canonical.
pub struct Tree<'a> {
    shown: &'a Path,
    pub folder: PathBuf,
    /// The top of the git checkout, or else `folder`.
    top: PathBuf,
    /// The names of the repositories that the checkout is a clone of.
    pub remotes: Vec<String>,
    excluded: &'a [Pattern],
}

/// A pattern fits the whole path or any end of it, so that `vendor` and `dev/*.yaml` fit at any depth.
pub fn is_excluded(path: &Path, patterns: &[Pattern]) -> bool {
    let mut ends = std::iter::successors(Some(path.components()), |rest| {
        let mut rest = rest.clone();
        rest.next().map(|_| rest)
    });
    ends.any(|end| patterns.iter().any(|pattern| pattern.matches_path(end.as_path())))
}

pub fn is_manifest(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    ["yaml", "yml", "json"].iter().any(|known| extension == *known)
}

pub fn git_top(path: &Path) -> Option<PathBuf> {
    let path = std::path::absolute(path).ok()?;
    let existing = path.ancestors().find_map(|it| it.canonicalize().ok())?;
    existing.ancestors().find(|it| it.join(".git").exists()).map(Path::to_owned)
}

/// In a submodule or a linked worktree, `.git` is a file that names git's folder. A worktree's folder in turn names
/// the one that has the configuration.
fn git_config(top: &Path) -> Option<String> {
    let read = |path: PathBuf| std::fs::read_to_string(path).ok();
    let named = read(top.join(".git")).and_then(|text| Some(text.strip_prefix("gitdir:")?.trim().to_owned()));
    let own = top.join(named.as_deref().unwrap_or(".git"));
    read(own.join(read(own.join("commondir")).unwrap_or_default().trim()).join("config"))
}

/// The last part of a repository's URL, which a fork keeps.
pub fn repository_name(url: &str) -> String {
    url.trim().trim_end_matches('/').trim_end_matches(".git").rsplit(['/', ':']).next().unwrap_or("").to_lowercase()
}

impl<'a> Tree<'a> {
    pub fn new(Given { shown, path, top }: &'a Given, excluded: &'a [Pattern]) -> Loaded<Self> {
        let folder =
            path.canonicalize().map_err(|cause| FileError::Io { place: shown.display().to_string(), cause })?;
        let git = git_top(shown);
        let config = git.as_deref().and_then(git_config);
        let urls = config.iter().flat_map(|it| it.lines()).filter_map(|line| line.trim().strip_prefix("url = "));
        let remotes = urls.filter(|url| url.contains(':')).map(repository_name).collect();
        let top = top.clone().or(git).unwrap_or_else(|| folder.clone());
        Ok(Self { shown, folder, top, remotes, excluded })
    }

    /// The path from the folder, which is the same in two checkouts.
    pub fn name(&self, path: &Path) -> String {
        pathdiff::diff_paths(path, &self.folder).unwrap_or_default().clean().display().to_string()
    }

    pub fn shown(&self, path: &Path) -> String {
        self.shown.join(self.name(path)).clean().display().to_string()
    }

    pub fn excludes(&self, path: &Path) -> bool {
        let below = path.ancestors().take_while(|it| !self.folder.starts_with(it));
        !self.excluded.is_empty() && below.into_iter().any(|it| is_excluded(self.shown(it).as_ref(), self.excluded))
    }

    /// Whether a canonical path is in the checkout. git's own folder is not, since it may hold credentials.
    fn may_read(&self, path: &Path) -> bool {
        path.starts_with(&self.top) && !path.starts_with(self.top.join(".git"))
    }

    /// What a file in `folder` means by `reference`. The error says why that is out of sight.
    pub fn resolve(&self, folder: &Path, reference: &str) -> Result<PathBuf, String> {
        let (path, outside) = (folder.join(reference), || format!("{reference} is outside the checkout"));
        if reference.contains("://") || ["git@", "github.com/"].iter().any(|start| reference.starts_with(start)) {
            // What stands before an @ in a URL may be a password.
            return Err(format!("{} is remote, and nothing is fetched", reference.rsplit('@').next().unwrap_or("")));
        }
        match path.canonicalize() {
            _ if !path.clean().starts_with(&self.top) => Err(outside()),
            Ok(found) if !self.may_read(&found) => Err(outside()),
            Ok(found) if found.is_file() || found.is_dir() => Ok(found),
            _ => Err(format!("{reference} does not exist")),
        }
    }

    /// The folder at a path from the top of the repository.
    pub fn repository_folder(&self, path: &str) -> Option<PathBuf> {
        self.in_repository(path).find(|it| it.is_dir()).filter(|it| !self.excludes(it))
    }

    pub fn repository_file(&self, path: &str) -> Option<PathBuf> {
        self.in_repository(path).find(|it| it.is_file())
    }

    /// Two trees to compare may be folders of one checkout, so the top of either may be below git's.
    fn in_repository(&self, path: &str) -> impl Iterator<Item = PathBuf> {
        let tops = self.folder.ancestors().take_while(|it| it.starts_with(&self.top));
        tops.filter_map(move |top| self.resolve(top, path.trim_start_matches('/')).ok())
    }

    /// The files at any depth, without hidden files and links to folders. A link to a file is given as it is.
    pub fn files_in(&self, folder: &Path) -> Loaded<Vec<PathBuf>> {
        let is_wanted = |entry: &walkdir::DirEntry| {
            entry.depth() == 0 || !entry.file_name().to_string_lossy().starts_with('.') && !self.excludes(entry.path())
        };
        let mut files = Vec::new();
        for entry in walkdir::WalkDir::new(folder).sort_by_file_name().into_iter().filter_entry(is_wanted) {
            let entry = entry.map_err(|error| FileError::Io { place: self.shown(folder), cause: error.into() })?;
            if entry.file_type().is_file() || entry.path_is_symlink() && entry.path().is_file() {
                files.push(entry.into_path());
            }
        }
        Ok(files)
    }

    /// The error says why the file cannot be read.
    pub fn bytes(&self, path: &Path) -> Result<Vec<u8>, String> {
        let found = path.canonicalize().map_err(|cause| cause.to_string())?;
        if !self.may_read(&found) {
            return Err("it is a link that leaves the checkout".into());
        }
        std::fs::read(found).map_err(|cause| cause.to_string())
    }

    /// The error names the file.
    pub fn text(&self, path: &Path) -> Result<String, String> {
        let bytes = self.bytes(path).map_err(|cause| format!("{}: {cause}", self.shown(path)))?;
        Ok(decode(&bytes).into_owned())
    }
}
