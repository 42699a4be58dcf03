//! Why a state or a stretch of history cannot be read.

use super::{Class, Seq, Time};
use crate::budget::Exhausted;

const CAP: &str = "--max-disk and within the volume";

pub type Read<T> = Result<T, ReadError>;

#[derive(Clone, Debug, thiserror::Error)]
pub enum ReadError {
    #[error("{0}")]
    Pruned(Horizon),
    #[error("the store is damaged: {0}")]
    Damaged(String),
    #[error("the store is out of reach: {0}")]
    Unavailable(String),
    #[error(transparent)]
    Exhausted(#[from] Exhausted),
}

/// The state at this sequence number and all entries after it are retained.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Horizon {
    pub class: Class,
    pub seq: Seq,
    pub time: Time,
    pub limit: Limit,
}

/// Why history reaches no further back.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Limit {
    Age,
    Cap,
    /// The disk cap, for this namespace alone.
    CapOf(String),
    DamageSince(Time),
    /// The caller has rights only in a namespace whose name an earlier namespace had.
    ReuseOf(String),
}

impl Horizon {
    pub fn pruned(self) -> ReadError {
        ReadError::Pruned(self)
    }

    pub fn later(self, other: Self) -> Self {
        if other.seq > self.seq { other } else { self }
    }
}

impl std::fmt::Display for Horizon {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { class, seq, time, limit } = self;
        let start = format!("starts at {time}, at sequence number {seq}");
        write!(f, "the history of class {class} ")?;
        match limit {
            Limit::Age if *seq == 0 => write!(f, "starts at {time}, when this store began"),
            Limit::Age => write!(f, "{start}: what came before has been pruned, as --retain-{class} says"),
            Limit::Cap => write!(f, "{start}: what came before has been pruned to stay under {CAP}"),
            Limit::CapOf(namespace) => {
                let whose = if namespace.is_empty() {
                    "outside namespaces".into()
                } else {
                    format!("in namespace {namespace}")
                };
                write!(
                    f,
                    "{whose} {start}: it used the most disk, so what came before has been pruned to stay under {CAP}"
                )
            }
            Limit::DamageSince(since) => {
                write!(f, "from {since} to {time}, at sequence number {seq}, was lost to damage")
            }
            Limit::ReuseOf(namespace) => write!(
                f,
                "in namespace {namespace} {start}: what came before belongs to an earlier namespace of that name, \
                 and needs rights in all namespaces"
            ),
        }
    }
}

/// For a read that an answer can go without, so that a part of the past that is no longer kept does not spoil it.
pub fn unless_pruned<T: Default>(read: Read<T>) -> Read<T> {
    if let Err(ReadError::Pruned(_)) = read { Ok(T::default()) } else { read }
}
