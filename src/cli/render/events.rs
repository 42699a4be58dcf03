//! Events, which read like `git log -p`.

use serde_json::Value;

use super::table::reference;
use super::terminal::{BOLD, DIM, GREEN, RED, YELLOW, paint};
use crate::model::diff::{FieldChange, diff};
use crate::model::{Kind, Time};
use crate::rules::event::{Event, EventType};

pub fn describe(event: &Event, names_object: bool) -> String {
    let what = match (event.r#type, event.key.kind == Kind::FINDING) {
        (EventType::Added, true) => "Found".to_owned(),
        (EventType::Deleted, true) => "Cleared".to_owned(),
        _ if event.initial => "First seen".to_owned(),
        (other, _) => format!("{other:?}"),
    };
    let mut heading =
        vec![paint(YELLOW, format_args!("event {}", event.seq)), event.time.in_seconds(), paint(BOLD, what)];
    if names_object && event.r#type != EventType::Gap {
        heading.push(if event.key.kind == Kind::FINDING { event.key.name.clone() } else { reference(&event.key) });
        heading.extend((!event.key.namespace.is_empty()).then(|| format!("in {}", event.key.namespace)));
    }
    heading.extend(event.manager.as_ref().map(|manager| format!("(field manager {manager})")));
    heading.extend(event.inferred.then(|| "(inferred from a list)".to_owned()));
    heading.extend(event.caught_up.then(|| match event.object_time {
        Some(time) => format!("(caught up on; made at {})", time.in_seconds()),
        None => "(caught up on)".to_owned(),
    }));
    heading.extend(event.approximate.then(|| "(the last of its hour)".to_owned()));

    let mut lines = vec![heading.join("  ")];
    if let Some(gap) = &event.gap {
        let since = gap.since.map_or_else(|| "an unknown time".into(), Time::in_seconds);
        let of = if event.key.kind == Kind::STORE { "anything" } else { &event.key.kind.name };
        lines.push(format!("  {:?}: changes to {of} since {since} may have been missed.", gap.reason));
    }
    let spec = event.object.as_ref().and_then(|object| object.get("spec")).filter(|_| event.key.kind.is_vpa());
    for FieldChange { path, to, .. } in spec.map(|spec| diff(&Value::Null, spec)).unwrap_or_default() {
        lines.push(paint(GREEN, format_args!("+ /spec{path}: {}", plain(&to))));
    }
    for FieldChange { path, from, to, item } in &event.changes {
        let item = item.as_ref().map(|item| paint(DIM, format_args!("  # {item}"))).unwrap_or_default();
        let sides = [(RED, '-', from), (GREEN, '+', to)].into_iter().filter(|(.., value)| !value.is_null());
        lines.extend(
            sides.map(|(style, sign, value)| paint(style, format_args!("{sign} {path}: {}", plain(value))) + &item),
        );
    }
    lines.join("\n") + "\n"
}

fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}
