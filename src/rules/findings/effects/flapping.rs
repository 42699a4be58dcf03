//! A VPA's spec, or a node group's replicas, that two writers keep taking from each other.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use itertools::Itertools;

use super::context::HOUR;
use super::{RuleContext, Unchecked};
use crate::model::diff::FieldChange;
use crate::model::{Class, Kind, Object, Read, Text, Time, abridged, clipped};
use crate::rules::findings::{Finding, Reason};
use crate::rules::history::log::field_changes;

const CHANGES: usize = 6;
const FIX: &str = "Leave the field to one writer: take it out of the other's manifest, or have that one ignore it.";
/// Only this many of an hour's first entries are read.
const MAX_ENTRIES: usize = 1_000;

#[derive(Default)]
struct Field {
    /// The values that it has been changed from, as JSON.
    left: HashSet<String>,
    changes: usize,
    /// How many changes went back to a value in `left`.
    returns: usize,
    first: Option<Time>,
    managers: BTreeSet<Text>,
}

pub fn examine(context: &RuleContext<'_>, object: &Object) -> Read<Option<Finding>> {
    // Each change of the spec raises the generation. A manifest has none.
    let (log, generation) = (context.scope.log, object.meta.generation);
    let is_pool = object.pool().is_some();
    if object.key.kind != Kind::VPA && !is_pool || (1..=CHANGES as i64).contains(&generation) {
        return Ok(None);
    }
    if !log.is_kept && generation > 0 {
        context.could_not_check(Unchecked::History);
    }
    let mut fields = BTreeMap::<String, Field>::new();
    for logged in log.history.entries_during(&object.key, &[Class::Changes], context.last_hour()?).take(MAX_ENTRIES) {
        let entry = logged?.entry;
        let counts =
            |it: &FieldChange| if is_pool { it.path == "/spec/replicas" } else { it.path.starts_with("/spec/") };
        for FieldChange { path, from, to, .. } in field_changes(&entry.action).into_iter().filter(counts) {
            let field = fields.entry(path).or_default();
            field.returns += usize::from(field.left.contains(&to.to_string()));
            field.left.insert(from.to_string());
            field.changes += 1;
            field.first.get_or_insert(entry.time);
            field.managers.extend(entry.manager.clone());
        }
    }
    // An autoscaler alone takes a node group's replicas up and down all day.
    fields.retain(|_, field| field.returns >= CHANGES - 1 && (!is_pool || field.managers.len() > 1));
    let Some((path, worst)) = fields.iter().rev().max_by_key(|(_, field)| field.changes) else {
        return after_gap(context, object);
    };
    // The count falls when the first of them is an hour old.
    fields.values().filter_map(|field| field.first).for_each(|first| _ = context.has_passed(first.plus(HOUR)));

    let others = match fields.keys().filter(|other| *other != path).collect_vec() {
        others if others.is_empty() => String::new(),
        others => format!(" So has {}.", abridged(others, ", ")),
    };
    let by = match worst.managers.len() {
        0 => "No field manager is known".to_owned(),
        1 => format!("Of the field managers, only {} is known", abridged(&worst.managers, "")),
        _ => format!("The field managers are {}", abridged(&worst.managers, " and ")),
    };
    let message =
        format!("{} has gone back and forth {} times in an hour.{others} {by}.", clipped(path), worst.changes);
    Ok(Some(Finding::new(Reason::SpecFlapping, &object.key, message, FIX.into())))
}

/// A finding that was open stays so while a gap may hide its changes.
fn after_gap(context: &RuleContext<'_>, object: &Object) -> Read<Option<Finding>> {
    if context.logged(&Finding::id_of(Reason::SpecFlapping, &object.key))?.is_none() {
        return Ok(None);
    }
    Ok(context.recent_gap(std::slice::from_ref(&object.key.kind))?.map(|gap| {
        let message = format!("Its spec was going back and forth. A gap hides whether that has ended: {gap}.");
        Finding::new(Reason::SpecFlapping, &object.key, message, FIX.into())
    }))
}
