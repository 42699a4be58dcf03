//! The evictions that VPA's updater has said were its own.
//!
//! On the pod, a drain's eviction and VPA's look the same. Only an Event tells them apart.

use itertools::Itertools;

use crate::model::{Action, Body, Class, EventFilter, Eviction, History, Kind, Read, Span, Time};

/// A namespace's evictions, oldest first, each with its time. They stay in the log after their Events expire.
pub fn reported<'a>(
    history: &'a dyn History,
    namespace: &str,
    span: Span,
) -> Read<impl Iterator<Item = Read<(Time, Eviction)>> + use<'a>> {
    let entries = history.events(&EventFilter::of(&Kind::EVENT, namespace, &[Class::Pods]), span.after)?;
    Ok(span.clip(entries).filter_map_ok(|logged| {
        let Action::Added(version) = logged.entry.action else { return None };
        let Body::Eviction(eviction) = version.object.body else { return None };
        let earlier = version.object.meta.created.filter(|_| !logged.entry.origin.is_timely());
        Some((earlier.unwrap_or(logged.entry.time), eviction))
    }))
}
