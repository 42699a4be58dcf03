//! Why files or a request's body cannot be read. No message quotes them: they may hold secrets.

use crate::budget::Exhausted;
use crate::model::decode::DecodeError;

pub type Loaded<T> = Result<T, FileError>;

/// A `place` is a file, and perhaps a line and an item in it.
#[derive(Debug, thiserror::Error)]
pub enum FileError {
    #[error("{place}: {cause}")]
    Io { place: String, cause: std::io::Error },
    #[error("{0}")]
    Unreadable(String),
    #[error("{0} is compressed; unpack it, or pipe it through zcat into -")]
    Compressed(String),
    #[error("{place}: {cause}")]
    Syntax { place: String, cause: SyntaxError },
    /// The text is meant as an object or a list, but is neither.
    #[error("{place}: {cause}")]
    Malformed { place: String, cause: String },
    #[error("{place}: {object}: {cause}")]
    Undecodable { place: String, object: String, cause: DecodeError },
    #[error("{0}; keep one, or pass what kustomize or Helm renders")]
    Repeated(String),
    #[error("found no Kubernetes object in {places}; {advice}")]
    Empty { places: String, advice: String },
    #[error("expected {wanted}, {found}")]
    Unexpected { wanted: String, found: String },
    #[error(transparent)]
    Exhausted(#[from] Exhausted),
}

pub fn malformed(place: &str, cause: impl Into<String>) -> FileError {
    FileError::Malformed { place: place.to_owned(), cause: cause.into() }
}

#[derive(Debug, thiserror::Error)]
pub enum SyntaxError {
    #[error("not valid {format}{position}: {cause}")]
    Invalid { format: &'static str, position: String, cause: String },
    #[error("{0}")]
    OverLimit(String),
    #[error("cannot run the YAML parser: {0}")]
    NoParser(std::io::Error),
    #[error(transparent)]
    Exhausted(#[from] Exhausted),
}
