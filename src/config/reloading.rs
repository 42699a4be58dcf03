//! A value read from files that may be replaced while the service runs, as mounted Secrets are.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Context;
use parking_lot::Mutex;

const CHECK_EVERY: Duration = Duration::from_secs(1);

type Parse<T> = fn(&[Vec<u8>]) -> anyhow::Result<T>;

#[derive(Debug)]
pub struct Reloading<T> {
    paths: Vec<PathBuf>,
    parse: Parse<T>,
    /// What is in force while the files are unusable. Without it, the last good value is.
    fallback: Option<Arc<T>>,
    /// Only regular files are read again, since a pipe can be read only once.
    are_files: bool,
    state: Mutex<State<T>>,
}

#[derive(Debug)]
struct State<T> {
    value: Arc<T>,
    /// The checksum of the files as last read, whether or not they parsed.
    checksum: Option<u32>,
    checked: Instant,
}

fn read(paths: &[PathBuf]) -> anyhow::Result<(Vec<Vec<u8>>, u32)> {
    let contents =
        paths.iter().map(|path| std::fs::read(path).with_context(|| format!("cannot read {}", path.display())));
    let contents: Vec<Vec<u8>> = contents.collect::<Result<_, _>>()?;
    let checksum = crc32fast::hash(&contents.concat());
    Ok((contents, checksum))
}

impl<T> Reloading<T> {
    pub fn new(paths: Vec<PathBuf>, parse: Parse<T>) -> anyhow::Result<Self> {
        let (contents, checksum) = read(&paths)?;
        let value = parse(&contents).with_context(|| itertools::join(paths.iter().map(|it| it.display()), " and "))?;
        Ok(Self {
            are_files: paths.iter().all(|path| path.is_file()),
            paths,
            parse,
            fallback: None,
            state: Mutex::new(State { value: Arc::new(value), checksum: Some(checksum), checked: Instant::now() }),
        })
    }

    pub fn or_else(self, fallback: T) -> Self {
        Self { fallback: Some(Arc::new(fallback)), ..self }
    }

    pub fn get(&self) -> Arc<T> {
        let mut state = self.state.lock();
        if self.are_files && state.checked.elapsed() >= CHECK_EVERY {
            let read = read(&self.paths);
            let checksum = read.as_ref().ok().map(|(_, checksum)| *checksum);
            if std::mem::replace(&mut state.checksum, checksum) != checksum {
                match read.and_then(|(contents, _)| (self.parse)(&contents)).map_err(|error| format!("{error:#}")) {
                    Ok(value) => state.value = Arc::new(value),
                    Err(cause) if let Some(fallback) = &self.fallback => {
                        tracing::warn!(files = ?self.paths, cause, "what the files held before no longer counts");
                        state.value = Arc::clone(fallback);
                    }
                    Err(cause) => tracing::warn!(files = ?self.paths, cause, "keeping what the files held before"),
                }
            }
            state.checked = Instant::now();
        }
        Arc::clone(&state.value)
    }
}
