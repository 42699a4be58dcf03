//! The owner walk: from a pod up its controller references to the top controller. The walk down the owner
//! index, from a controller to its pods, is here too.
//!
//! A walk up that *stops* keeps the highest controller so far; one that *fails* has none. It never
//! passes a custom resource, because upstream continues from the `Scale` object, which has no
//! owners.

use std::collections::{BTreeSet, HashSet, VecDeque};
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

/// Visits what lies below some owners, nearest first, and reads each owner's entry in the index once.
///
/// `owned_by` gives the objects directly below an owner, and `links_to` the names under which one of those may be
/// an owner in its turn. An object with several owners is visited once for each.
fn walk_down<L: IntoIterator<Item = Link>>(
    owners: impl IntoIterator<Item = Link>,
    links_to: impl Fn(&Key) -> L,
    owned_by: impl Fn(&Link) -> Read<Vec<Arc<Object>>>,
    mut visit: impl FnMut(Arc<Object>) -> Read<()>,
) -> Read<()> {
    let (mut pending, mut seen) = (VecDeque::from_iter(owners), HashSet::new());
    while let Some(owner) = pending.pop_front() {
        if seen.insert((owner.kind.clone(), owner.name.clone())) {
            for owned in owned_by(&owner)? {
                if owned.key.kind != Kind::POD {
                    pending.extend(links_to(&owned.key));
                }
                visit(owned)?;
            }
        }
    }
    Ok(())
}

/// The two ways in which an ownerReference may name an object: it may spell the kind in lowercase.
pub fn spellings(Key { kind, name, .. }: &Key) -> [Link; 2] {
    [Link::named(&kind.name, name), Link::named(&kind.name.to_ascii_lowercase(), name)]
}

/// Visits the pods whose controller references lead up to an object or through it.
pub fn visit_controlled_pods(
    view: &dyn View,
    namespace: &str,
    controller: &Key,
    mut visit: impl FnMut(Arc<Object>) -> Read<()>,
) -> Read<()> {
    let controlled_by = |owner: &Link| {
        let mut owned = view.members(&IndexKey::owner(namespace, &owner.kind, &owner.name), None)?;
        owned.retain(|object| {
            object.controller().is_some_and(|link| link.kind == owner.kind && link.name == owner.name)
        });
        Ok(owned)
    };
    let visit_pod = |object: Arc<Object>| if object.key.kind == Kind::POD { visit(object) } else { Ok(()) };
    walk_down(spellings(controller), spellings, controlled_by, visit_pod)
}

/// What lies below some owners, through any ownerReference, nearest first. `kinds` limits the search.
pub fn descendants_among(view: &dyn View, namespace: &str, owners: &[Link], kinds: Option<&[Kind]>) -> Read<Vec<Key>> {
    let owned_by = |owner: &Link| {
        let index_key = IndexKey::owner(namespace, &owner.kind, &owner.name);
        match kinds {
            None => view.filed(&index_key, None),
            Some(kinds) => kinds.iter().map(|kind| view.filed(&index_key, Some(kind))).flatten_ok().collect(),
        }
    };
    let (link_to, mut found) = (|key: &Key| [Link::named(&key.kind.name, &key.name)], Vec::new());
    walk_down(owners.iter().cloned(), link_to, owned_by, |object| {
        found.push(object.key.clone());
        Ok(())
    })?;
    Ok(found.into_iter().filter(|key| view.shows(key)).unique().collect())
}

/// The pods among those descendants.
pub fn pods_below(view: &dyn View, namespace: &str, owners: &[Link]) -> Read<BTreeSet<Key>> {
    Ok(descendants_among(view, namespace, owners, None)?.into_iter().filter(|key| key.kind == Kind::POD).collect())
}
