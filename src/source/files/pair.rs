//! A part as it is in each of the trees that are compared, with its objects by name.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use super::environment::Rivals;
use super::manifest::Manifest;
use super::part::{Environment, Files, Part};
use super::reader::Reader;
use crate::model::{InFindings, Key, Kind, common_definitions};

pub struct Member<'a> {
    pub part: &'a Part,
    pub manifest: &'a Manifest,
    pub key: Key,
    /// The workload that the object scales, if it is a VPA or an HPA.
    pub target: Option<Key>,
}

pub struct Pair<'a> {
    pub id: &'a str,
    place: &'a str,
    pub environment: Environment,
    /// The part and its members, by the number of each tree that has the part.
    sides: HashMap<usize, (&'a Part, Vec<Member<'a>>)>,
    /// The objects that no other part of a cluster can have too, each with the number of its tree.
    pub claims: HashSet<(usize, Key)>,
}

pub fn are_opposed(a: &Environment, b: &Environment) -> bool {
    a.iter().any(|(respect, value)| b.get(respect).is_some_and(|other| other != value))
}

impl<'a> Pair<'a> {
    pub fn all(trees: &[&'a Files], reader: &Reader<'_>) -> Vec<Self> {
        let scalable: HashSet<Kind> = common_definitions().map(|it| it.kind).chain([Kind::SCALED_OBJECT]).collect();
        let is_claimed = |Key { kind, name, .. }: &Key| {
            let facts = reader.api.facts(kind);
            let is_read = facts.is_namespaced && facts.decode.is_some() && facts.in_findings != InFindings::Never;
            !name.is_empty() && (is_read || kind.is_vpa() || scalable.contains(kind))
        };
        let (mut pairs, mut places): (Vec<Self>, _) = (Vec::new(), HashMap::new());
        for (side, tree) in trees.iter().enumerate() {
            for part @ Part { id, place: path, environment, manifests, .. } in &tree.parts {
                let place = *places.entry(id).or_insert_with(|| {
                    pairs.push(Self {
                        id,
                        place: path,
                        environment: environment.clone(),
                        sides: HashMap::new(),
                        claims: HashSet::new(),
                    });
                    pairs.len() - 1
                });
                let Some(pair) = pairs.get_mut(place) else { continue };
                let members = manifests.objects.iter().map(|manifest| {
                    let key = manifest.key(reader.namespace).unwrap_or_else(|| manifest.kind.key("", ""));
                    Member { part, manifest, target: manifest.target(&key.namespace), key }
                });
                let members = members.collect_vec();
                pair.claims.extend(members.iter().filter(|it| is_claimed(&it.key)).map(|it| (side, it.key.clone())));
                pair.sides.entry(side).or_insert((part, Vec::new())).1.extend(members);
            }
        }
        let rivals = Self::rivals(&pairs);
        pairs.iter_mut().for_each(|pair| pair.environment.extend(rivals.environment(pair.place)));
        pairs
    }

    /// Learns the rivals from the parts that have an object of one name, or are in one folder of alternatives.
    fn rivals(pairs: &[Self]) -> Rivals<'a> {
        let (mut rivals, mut by_claim, mut by_holder) = (Rivals::default(), HashMap::new(), HashMap::new());
        for Self { place, environment, claims, .. } in pairs {
            let holders = environment.keys().filter(|respect| respect.ends_with('/'));
            let earlier = claims.iter().filter_map(|claim| by_claim.insert(claim, *place));
            let earlier = earlier.chain(holders.filter_map(|holder| by_holder.insert(holder, *place)));
            earlier.sorted().dedup().for_each(|other| rivals.learn(other, place));
        }
        rivals
    }

    pub fn part(&self, side: usize) -> Option<&'a Part> {
        self.sides.get(&side).map(|(part, _)| *part)
    }

    pub fn members(&self, side: usize) -> &[Member<'a>] {
        self.sides.get(&side).map_or(&[], |(_, members)| members)
    }

    /// The members in every tree.
    pub fn all_members(&self) -> impl Iterator<Item = &Member<'a>> {
        self.sides.values().flat_map(|(_, members)| members)
    }

    /// Whether the part has this object in each tree that it is in.
    pub fn always_has(&self, key: &Key) -> bool {
        self.sides.keys().all(|side| self.claims.contains(&(*side, key.clone())))
    }

    pub fn ever_has(&self, key: &Key) -> bool {
        self.sides.keys().any(|side| self.claims.contains(&(*side, key.clone())))
    }

    pub fn goes_with(&self, other: &Self) -> bool {
        !are_opposed(&self.environment, &other.environment) && self.claims.is_disjoint(&other.claims)
    }
}
