//! The audited writes that fell inside a gap, as far as they are of a story's objects.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::item::{Item, ItemType};
use crate::model::{History, Key, Read, Span, Verb};
use crate::rules::history::attribution::{AuditedWrite, Users};
use crate::rules::history::log;

/// The writes inside the gaps that are logged in a span. The objects are all of one namespace.
pub fn items(history: &dyn History, users: Users<'_>, objects: &BTreeSet<Key>, span: Span) -> Read<Vec<Item>> {
    let mut items = Vec::new();
    // A deletion without a name is of a whole collection.
    let is_told =
        |write: &AuditedWrite| objects.contains(&write.key) || write.key.name.is_empty() && write.verb == Verb::Delete;
    let kinds = objects.iter().filter(|_| users.are_known()).dedup_by(|a, b| a.kind == b.kind);
    for object in kinds {
        for gap in log::gaps_of(history, object, span) {
            let gap = gap?;
            let (writes, more) = users.in_gap(Some(&object.namespace), gap.seq, is_told)?;
            items.extend(writes.into_iter().map(|AuditedWrite { time, verb, key, user }| Item {
                object: key,
                object_time: Some(time),
                user: Some(user),
                ..Item::of(&gap, ItemType::Write, format!("written inside the gap: {verb}"))
            }));
            let rest = || Item::of(&gap, ItemType::Write, format!("and {more} more writes inside the gap"));
            items.extend((more > 0).then(rest));
        }
    }
    Ok(items)
}
