//! Why something cannot be told. Rules compare these, and only an answer puts them into words.

use std::fmt;

use super::{BlindSpot, Key, Kind};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Unknown {
    Unseen(BlindSpot),
    Undecodable {
        key: Key,
        cause: String,
    },
    /// A custom kind whose watch has yet to catch up with its CRD.
    NotListedYet(Kind),
    /// With the blind spot that hides the CRDs, if there is one.
    NoDefinition(Kind, Option<BlindSpot>),
    NotAnOwner(Kind),
    ScaleHidden(String),
    /// A workload that the manifests lack, with what may make it all the same.
    MayBeMade {
        workload: Key,
        by: String,
    },
    /// The owner walk was given up at this depth.
    TooDeep(usize),
}

impl Unknown {
    pub fn blind_spot(&self) -> Option<&BlindSpot> {
        match self {
            Self::Unseen(spot) | Self::NoDefinition(_, Some(spot)) => Some(spot),
            _ => None,
        }
    }
}

impl fmt::Display for Unknown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unseen(spot) => spot.fmt(f),
            Self::Undecodable { key, cause } => write!(f, "{key} could not be decoded: {cause}"),
            Self::NotListedYet(kind) => write!(f, "{kind} has not been listed yet"),
            Self::NoDefinition(kind, None) => write!(f, "{kind} is a custom kind, and its CRD is not in sight"),
            Self::NoDefinition(kind, Some(spot)) => write!(f, "{kind} is a custom kind; {spot}"),
            Self::NotAnOwner(kind) => write!(f, "{kind} is not kept as an owner of pods"),
            Self::ScaleHidden(cause) => cause.fmt(f),
            Self::MayBeMade { workload, by } => {
                write!(f, "{} {} is not in sight, but {by}", workload.kind.name, workload.name)
            }
            Self::TooDeep(depth) => write!(f, "owners are followed only {depth} deep"),
        }
    }
}

/// The wording of some causes, for an answer.
pub fn worded(causes: impl IntoIterator<Item: ToString>) -> Vec<String> {
    causes.into_iter().map(|cause| cause.to_string()).collect()
}
