//! Which parts of a repository go into one cluster.
//!
//! Two parts are alternatives if their environments differ, or if both have an object of one name. A [`World`] is as
//! many parts as fit together, and each part is in at least one. The two trees of a change are divided alike, so that
//! each world has a before and an after.

use std::cmp::Reverse;
use std::collections::HashSet;

use itertools::Itertools;

use super::pair::{Member, Pair, are_opposed};
use super::part::{Environment, Files, Part};
use super::reader::Reader;
use super::world::{Choice, World};
use crate::model::builtin::is_builtin_group;
use crate::model::{Key, Kind, OWN_GROUP};

/// Each world that has something to judge, as it is in each of the trees. There is at least one. `is_over_cluster`
/// says that the VPAs may be elsewhere, so that every world has something to judge.
pub fn apart<'a>(trees: &[&'a Files], reader: &Reader<'_>, is_over_cluster: bool) -> Vec<Vec<World<'a>>> {
    let (pairs, pools) = (Pair::all(trees, reader), reader.api.pools());
    let is_judged = |it: &Member<'_>| it.key.kind.is_vpa() || pools.contains(&it.key.kind);
    let words = pairs.iter().map(|pair| HashSet::<&str>::from_iter(pair.id.split(['/', ' ', '-', '.']))).collect_vec();
    let (mut placed, mut lent, mut worlds) = (HashSet::new(), HashSet::new(), Vec::new());
    for (seed, own_words) in pairs.iter().zip(&words) {
        if placed.contains(seed.id) {
            continue;
        }
        // Of several parts that would fit, the one with the most alike path is likely to be meant.
        let order = pairs.iter().zip(&words).sorted_by_cached_key(|(pair, words)| {
            (pair.id != seed.id, Reverse(words.intersection(own_words).count()), placed.contains(pair.id))
        });
        let (chosen, outside) = fitting(order.map(|(pair, _)| pair), true);
        let wanted = Wanted::of(&chosen, &placed, &lent, &is_judged);
        if is_over_cluster || !wanted.judged.is_empty() {
            let is_wanted =
                |pair: &Pair<'_>, it: &Member<'_>| !placed.contains(pair.id) || wanted.takes(it, is_judged(it));
            let sides = Choice { chosen: &chosen, outside: &outside, is_wanted: &is_wanted }.worlds(trees, reader);
            lent.extend(sides.iter().flat_map(|world| world.borrowed.iter().cloned()));
            worlds.push(sides);
        }
        placed.extend(chosen.iter().map(|pair| pair.id));
    }
    if worlds.is_empty() {
        let (chosen, outside) = fitting(pairs.iter(), false);
        worlds.push(Choice { chosen: &chosen, outside: &outside, is_wanted: &|_, _| true }.worlds(trees, reader));
    }
    worlds
}

/// What a world needs of the parts that an earlier world has had. With all of them, each world would cost as much as
/// the first.
struct Wanted<'a> {
    /// What has been judged is judged again only if a new part has its target, or another autoscaler on that.
    judged: HashSet<&'a Key>,
    targets: HashSet<&'a Key>,
    namespaces: HashSet<&'a str>,
    /// The namespaces in which a target may be missing, so that any workload there may be the one that is meant.
    searched: HashSet<&'a str>,
}

impl<'a> Wanted<'a> {
    /// `lent` are the objects that an earlier world has borrowed, each with its part.
    fn of(
        chosen: &[&'a Pair<'a>],
        placed: &HashSet<&str>,
        lent: &HashSet<(&str, Key)>,
        is_judged: &dyn Fn(&Member<'_>) -> bool,
    ) -> Self {
        let (old, new): (Vec<&Pair<'_>>, Vec<_>) = chosen.iter().partition(|pair| placed.contains(pair.id));
        let new = new.into_iter().flat_map(Pair::all_members).collect_vec();
        let news: HashSet<&Key> = new
            .iter()
            .filter(|it| !lent.contains(&(it.part.id.as_str(), it.key.clone())))
            .map(|it| it.target.as_ref().unwrap_or(&it.key))
            .collect();
        let again = old.into_iter().flat_map(Pair::all_members);
        let again = again.filter(|it| it.target.as_ref().is_some_and(|target| news.contains(target)));
        let judged: HashSet<&Key> = new.into_iter().chain(again).filter(|it| is_judged(it)).map(|it| &it.key).collect();
        let versions =
            chosen.iter().flat_map(|pair| pair.all_members()).filter(|it| judged.contains(&it.key)).collect_vec();
        let is_sure = |target: &Key| chosen.iter().any(|pair| pair.always_has(target));
        let unsure = versions.iter().filter(|it| !it.target.as_ref().is_some_and(is_sure));
        Self {
            targets: versions.iter().filter_map(|it| it.target.as_ref()).collect(),
            namespaces: judged.iter().map(|key| key.namespace.as_str()).collect(),
            searched: unsure.map(|it| it.key.namespace.as_str()).collect(),
            judged,
        }
    }

    fn takes(&self, Member { key, target, .. }: &Member<'_>, is_judged: bool) -> bool {
        let facts = key.kind.facts();
        match target {
            _ if is_judged => self.judged.contains(key),
            Some(target) => self.targets.contains(target),
            None if Kind::WELL_KNOWN.contains(&key.kind) => {
                self.targets.contains(key) || self.searched.contains(key.namespace.as_str())
            }
            None if facts.is_namespaced && facts.decode.is_some() => self.namespaces.contains(key.namespace.as_str()),
            None => facts.decode.is_some() || !is_builtin_group(&key.kind.group) || key.kind.group == OWN_GROUP,
        }
    }
}

/// For a question that takes one cluster: all parts but those that repeat another's object, which are returned.
pub fn together<'a>(files: &'a Files, reader: &Reader<'_>) -> (World<'a>, Vec<&'a Part>) {
    let pairs = Pair::all(&[files], reader);
    let (chosen, outside) = fitting(pairs.iter(), false);
    let world = Choice { chosen: &chosen, outside: &outside, is_wanted: &|_, _| true }.worlds(&[files], reader).pop();
    (world.unwrap_or_default(), outside.iter().filter_map(|pair| pair.part(0)).collect())
}

/// The parts that fit the ones before them, and the rest.
fn fitting<'a, 'b>(
    pairs: impl Iterator<Item = &'b Pair<'a>>,
    by_environment: bool,
) -> (Vec<&'b Pair<'a>>, Vec<&'b Pair<'a>>) {
    let (mut environment, mut claims) = (Environment::new(), HashSet::new());
    pairs.partition(|pair| {
        let is_elsewhere = by_environment && are_opposed(&pair.environment, &environment);
        let fits = !is_elsewhere && !pair.claims.iter().any(|it| claims.contains(it));
        if fits {
            environment.extend(pair.environment.clone());
            claims.extend(&pair.claims);
        }
        fits
    })
}
