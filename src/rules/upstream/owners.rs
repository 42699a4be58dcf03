//! The owner walk: from a pod up its controller references to the top controller.
//!
//! A walk that *stops* keeps the highest controller so far; one that *fails* has none. It never
//! passes a custom resource, because upstream continues from the `Scale` object, which has no
//! owners.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::resolve::{self, Resolution};
use crate::model::{IndexKey, Key, Kind, Link, Object, Read, Unknown, View};

/// No real chain comes near this, and each link of one may be asked about.
const MAX_DEPTH: usize = 100;

/// What the walk up an owner chain made of one link.
///
/// - `Followed`: The link is a controller with a higher one above it.
/// - `Top`: The link is the top controller, which is the only target on which a VPA works.
/// - `Skipped`: Its scale read gives 404, so the walk stops below it.
/// - `Broken`: The walk fails here, and no VPA controls the pod.
/// - `Unknown`: The link cannot be seen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
pub enum LinkState {
    Followed,
    Top,
    Skipped,
    Broken,
    Unknown,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct OwnerLink {
    #[serde(flatten)]
    pub owner: Key,
    pub state: LinkState,
    /// Why the walk did not go on, unless it is simply at its end.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
    #[serde(skip)]
    pub link: Link,
    /// What it led to, so that matching need not read it again.
    #[serde(skip)]
    pub object: Option<Arc<Object>>,
    /// The cause that `detail` words, where the state is unknown.
    #[serde(skip)]
    pub unknown: Option<Box<Unknown>>,
}

/// The links from the nearest owner upwards.
pub struct Walk(pub Vec<OwnerLink>);

impl Walk {
    pub fn top(&self) -> Option<&OwnerLink> {
        self.at(LinkState::Top)
    }

    pub fn at(&self, state: LinkState) -> Option<&OwnerLink> {
        self.0.iter().find(|link| link.state == state)
    }
}

pub fn walk(view: &dyn View, namespace: &str, start: Option<&Link>) -> Read<Walk> {
    let mut chain: Vec<OwnerLink> = Vec::new();
    let mut next = start.cloned();
    while let Some(link) = next.take() {
        let owner = link.key(namespace);
        let is_well_known = Kind::well_known(&link.kind).is_some();
        let (mut found, mut unknown) = (None, None);
        let mut doubt = |cause: Unknown| (LinkState::Unknown, Some(unknown.insert(Box::new(cause)).to_string()));
        let broken = |detail: String| (LinkState::Broken, Some(detail));
        let (state, detail) = if chain.iter().any(|earlier| earlier.owner == owner) {
            broken(format!("{link} owns itself, directly or through others"))
        } else if link.kind == "Node" {
            broken("VPA gives up on anything owned by a Node".into())
        } else if chain.len() == MAX_DEPTH {
            doubt(Unknown::TooDeep(MAX_DEPTH))
        } else {
            match resolve::resolve(view, namespace, &link)? {
                Resolution::Found(object) => {
                    next = object.controller().filter(|_| is_well_known).cloned();
                    found = Some(object);
                    (LinkState::Followed, None)
                }
                Resolution::Missing if is_well_known => broken(format!("{link} does not exist")),
                Resolution::Missing => (LinkState::Skipped, Some(format!("{link} does not exist"))),
                Resolution::NotScalable => (LinkState::Skipped, Some(resolve::no_scale(&link))),
                Resolution::NotServed => broken(resolve::not_served(&link)),
                Resolution::ScaleFails(cause) => broken(resolve::scale_fails(&link, &cause)),
                Resolution::Unknown(cause) => doubt(cause),
            }
        };
        chain.push(OwnerLink { owner, state, detail, link, object: found, unknown });
    }
    let highest = chain.iter_mut().rfind(|link| link.state != LinkState::Skipped);
    if let Some(link) = highest.filter(|link| link.state == LinkState::Followed) {
        link.state = LinkState::Top;
    }
    Ok(Walk(chain))
}

/// What lies below some owners, through any ownerReference, nearest first. `kinds` limits the search.
pub fn descendants_among(view: &dyn View, namespace: &str, owners: &[Link], kinds: Option<&[Kind]>) -> Read<Vec<Key>> {
    let owned_by = |kind: &str, name: &str| {
        let index_key = IndexKey::owner(namespace, kind, name);
        match kinds {
            None => view.lookup(&index_key, None),
            Some(kinds) => kinds.iter().map(|kind| view.lookup(&index_key, Some(kind))).flatten_ok().collect(),
        }
    };
    let (mut found, mut seen, mut position) = (Vec::new(), HashSet::new(), 0);
    for owner in owners.iter().unique_by(|owner| (&owner.kind, &owner.name)) {
        found.extend(owned_by(&owner.kind, &owner.name)?.into_iter().filter(|key| seen.insert(key.clone())));
    }
    while let Some(key) = found.get(position) {
        position += 1;
        if key.kind != Kind::POD {
            let owned = owned_by(&key.kind.name, &key.name)?;
            found.extend(owned.into_iter().filter(|key| seen.insert(key.clone())));
        }
    }
    found.retain(|key| view.shows(key));
    Ok(found)
}

/// The pods among those descendants.
pub fn pods_below(view: &dyn View, namespace: &str, owners: &[Link]) -> Read<BTreeSet<Key>> {
    Ok(descendants_among(view, namespace, owners, None)?.into_iter().filter(|key| key.kind == Kind::POD).collect())
}
