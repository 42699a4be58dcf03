//! What upstream's components went by at earlier moments: the VPAs on a target, and the LimitRanges.
//!
//! These are read object by object from the log, which costs far less than a view of each moment.

use std::collections::BTreeSet;
use std::sync::Arc;

use itertools::Itertools;

use crate::model::{
    Class, EventFilter, History, IndexKey, Key, Kind, Link, Object, Range, Read, Seq, Span, Version, View,
};
use crate::rules::upstream::capping::Autoscaler;
use crate::rules::upstream::limit_ranges::Ranges;
use crate::rules::upstream::managed::Roles;

/// The objects of a kind that have existed at any time since `after`. `present` is the view of the log's end or
/// earlier.
pub fn keys_since(
    present: &dyn View,
    history: &dyn History,
    kind: &Kind,
    namespace: &str,
    after: Seq,
) -> Read<BTreeSet<Key>> {
    let filter = EventFilter::of(kind, namespace, &[Class::Changes]);
    let logged = history.events(&filter, after)?.map_ok(|logged| logged.key);
    let existing = present.scan(Range::of(kind, Some(namespace))).map_ok(|object| object.key.clone());
    logged.chain(existing).filter_ok(|key| key.kind == *kind && !key.name.is_empty()).collect()
}

/// Upstream's VPAs that may have been on a target in a span.
pub fn vpas_on(history: &dyn History, target: &Key, span: Span) -> Read<Vec<Key>> {
    let index_key = IndexKey::target(&target.namespace, &Link::named(&target.kind.name, &target.name));
    Ok(history.filed_during(&index_key, span)?.into_iter().filter(|key| key.kind == Kind::VPA).collect())
}

/// The objects with these keys that existed just before an entry.
pub fn objects_before<'a>(
    history: &dyn History,
    keys: impl IntoIterator<Item = &'a Key>,
    seq: Seq,
) -> Read<Vec<Arc<Object>>> {
    keys.into_iter().map(|key| history.object_before(key, seq)).flatten_ok().map_ok(|(_, object)| object).collect()
}

pub fn ranges_before(history: &dyn History, limit_ranges: &BTreeSet<Key>, seq: Seq) -> Read<Ranges> {
    Ok(Ranges::of(objects_before(history, limit_ranges, seq)?.into_iter()))
}

/// The two among some VPAs that act on a target.
pub fn roles_among<'a>(vpas: impl Iterator<Item = &'a Object>, target: &Key) -> Roles {
    let mut roles = Roles::default();
    let on_target = vpas.filter(|vpa| vpa.target().is_some_and(|link| link.key(&target.namespace) == *target));
    on_target.sorted_by_key(|vpa| vpa.seniority()).for_each(|vpa| roles.offer(vpa));
    roles
}

/// The VPA that the updater went by just before an entry.
pub fn updater_before(history: &dyn History, vpas: &[Key], target: &Key, seq: Seq) -> Read<Option<Autoscaler>> {
    let versions: Vec<Version> = vpas.iter().map(|vpa| history.version_before(vpa, seq)).flatten_ok().try_collect()?;
    let updater = roles_among(versions.iter().map(|version| &version.object), target).updater;
    Ok(versions.iter().find(|version| Some(&version.object.key) == updater.as_ref()).and_then(Autoscaler::of_version))
}
