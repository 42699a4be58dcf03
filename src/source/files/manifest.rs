//! Finds the Kubernetes objects in a file or a request, inside lists too.

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::text;
use crate::model::{ClusterApi, Kind, Object, Observed, group_of};
use crate::source::project::{self, Projection};

/// Lists inside lists.
const MAX_LIST_DEPTH: usize = 4;
/// Groups that these kinds have since left.
const FORMER_GROUPS: [(&str, Kind); 4] = [
    ("poc.autoscaling.k8s.io", Kind::VPA),
    ("extensions", Kind::DEPLOYMENT),
    ("extensions", Kind::REPLICA_SET),
    ("extensions", Kind::DAEMON_SET),
];

pub struct Manifest {
    pub kind: Kind,
    /// The file and the place in it.
    pub place: String,
    json: Box<str>,
}

#[derive(Default)]
pub struct Manifests {
    pub objects: Vec<Manifest>,
    /// Whether there was a list, which says something even when empty.
    pub has_list: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Envelope<'a> {
    api_version: Option<Value>,
    kind: Option<Value>,
    #[serde(borrow)]
    items: Option<&'a RawValue>,
    #[serde(borrow)]
    metadata: Option<&'a RawValue>,
}

impl Manifests {
    /// `origin` names the file in errors. Documents that are no Kubernetes objects are passed over.
    pub fn read(&mut self, origin: &str, text: &str) -> Result<(), String> {
        for document in text::manifests(text).map_err(|cause| format!("{origin}: {cause}"))? {
            self.take(&document.json, format!("{origin}, line {}", document.line), None, 0)?;
        }
        Ok(())
    }

    /// The one object that a request is about.
    pub fn only(&self, kinds: &[Kind], namespace: &str) -> Result<Object, String> {
        let wanted = itertools::join(kinds.iter().map(|kind| &kind.name), " or ");
        match self.objects.as_slice() {
            [only] if kinds.contains(&only.kind) => {
                project::manifest(&only.kind, &only.json, namespace).map_err(|cause| format!("{}: {cause}", only.place))
            }
            [other] => Err(format!("expected a {wanted}, found a {}", other.kind)),
            [] => Err(format!("expected a {wanted} manifest, with apiVersion and kind")),
            several => Err(format!("expected one {wanted}, found {} objects", several.len())),
        }
    }

    /// The objects as JSON for a server, without built-in kinds that it would ignore, such as Secrets.
    pub fn for_sending(&self, api: &ClusterApi) -> String {
        let rows = project::table(api);
        let is_read = |kind: &Kind| kind.group.contains('.') || rows.iter().any(|row| row.kind == *kind);
        // Each in a typed list, because one that came from such a list names no kind of its own.
        let lists = self.objects.iter().filter(|it| is_read(&it.kind)).map(|Manifest { kind, json, .. }| {
            let version = Value::from(format!("{}/v1", kind.group).trim_start_matches('/'));
            format!(
                r#"{{"apiVersion":{version},"kind":{},"items":[{json}]}}"#,
                Value::from(format!("{}List", kind.name))
            )
        });
        format!(r#"{{"kind":"List","items":[{}]}}"#, itertools::join(lists, ","))
    }

    /// `implied` is the apiVersion and kind that a list such as `PodList` gives its items.
    fn take(&mut self, json: &str, place: String, implied: Option<(&str, &str)>, depth: usize) -> Result<(), String> {
        if json.starts_with('[') {
            return self.take_items(json, &place, implied, depth);
        }
        if !json.starts_with('{') {
            return Ok(());
        }
        let envelope: Envelope<'_> = serde_json::from_str(json).map_err(|error| {
            let cause = text::cause_of(&error);
            let advice = if cause.starts_with("duplicate") { "; is a --- missing between two objects?" } else { "" };
            format!("{place}: {cause}{advice}")
        })?;
        let api_version = envelope.api_version.as_ref().and_then(Value::as_str).or(implied.map(|it| it.0));
        let kind = envelope.kind.as_ref().and_then(Value::as_str).or(implied.map(|it| it.1));
        match (api_version, kind, envelope.items) {
            (_, Some(kind), Some(items)) if kind.ends_with("List") => {
                self.has_list = true;
                let item_kind = kind.strip_suffix("List").filter(|kind| !kind.is_empty());
                self.take_items(items.get(), &place, api_version.zip(item_kind), depth)
            }
            (Some(api_version), Some(kind), _) => {
                let group =
                    group_of(api_version).ok_or_else(|| format!("{place}: {api_version:?} is not an apiVersion"))?;
                // No cluster would take these, and passing over them would let them through a check.
                if let Some(meant) = Kind::VPAS.iter().find(|it| it.name != kind && it.name.eq_ignore_ascii_case(kind))
                {
                    return Err(format!("{place}: the kind is spelled {}, not {kind}", meant.name));
                }
                if kind == &*Kind::VPA.name && !group.contains('.') {
                    return Err(format!(
                        "{place}: a {kind} has the apiVersion autoscaling.k8s.io/v1, not {api_version:?}"
                    ));
                }
                let moved = FORMER_GROUPS.into_iter().find(|(former, it)| *former == group && it.name == kind);
                let kind = moved.map_or_else(|| Kind::new(group, kind), |(_, kind)| kind);
                self.objects.push(Manifest { kind, place, json: json.into() });
                Ok(())
            }
            // Passing over what was clearly meant as an object would hide it from every answer.
            (None, Some(kind), _) if project::Identity::of(json).is_ok_and(|it| !it.name.is_empty()) => {
                Err(format!("{place}: the {kind} has no apiVersion"))
            }
            (Some(version), None, items) if version.contains('/') && envelope.metadata.is_some() || items.is_some() => {
                Err(format!("{place}: the object has no kind; is the file cut short?"))
            }
            _ => Ok(()),
        }
    }

    fn take_items(
        &mut self,
        json: &str,
        place: &str,
        implied: Option<(&str, &str)>,
        depth: usize,
    ) -> Result<(), String> {
        if depth == MAX_LIST_DEPTH {
            return Err(format!("{place}: lists are nested more than {MAX_LIST_DEPTH} deep"));
        }
        let items: Vec<&RawValue> = serde_json::from_str(json).map_err(|_| format!("{place}: items is not a list"))?;
        (1..).zip(items).try_for_each(|(number, item): (usize, _)| {
            self.take(item.get(), format!("{place}, item {number}"), implied, depth + 1)
        })
    }
}

impl Manifest {
    /// Its own namespace, or else `default`. `None` if it has no metadata.
    pub fn namespace(&self, default: &str) -> Option<String> {
        let own = project::Identity::of(&self.json).ok()?.namespace;
        Some(if own.is_empty() { default.to_owned() } else { own })
    }

    /// A stand-in for the name that the API server would make up.
    pub fn generated_name(&self, number: usize) -> Result<String, String> {
        let object: Value = serde_json::from_str(&self.json).unwrap_or_default();
        match object.pointer("/metadata/generateName").and_then(Value::as_str) {
            Some(prefix) => Ok(format!("{prefix}({number})")),
            None => Err(format!("{}: the {} has no metadata.name", self.place, self.kind.name)),
        }
    }

    /// The name may be empty, as with `generateName`.
    pub fn project(&self, projection: &Projection, namespace: &str) -> Result<Observed, String> {
        // A VPA is kept whole, and must not differ by its spacing or the order of its fields.
        let as_written = (!self.kind.is_vpa()).then(|| projection.project(&self.json, namespace).ok()).flatten();
        as_written.map_or_else(|| projection.project(&as_kubectl_sends(&self.json)?, namespace), Ok).map_err(|cause| {
            let name = project::Identity::of(&self.json).map(|it| it.name).unwrap_or_default();
            format!("{}: {}: {cause}", self.place, format!("{} {name}", self.kind.name).trim_end())
        })
    }
}

/// With the last of a repeated key, and `2.0` as `2`.
fn as_kubectl_sends(json: &str) -> Result<String, String> {
    fn make_whole(value: &mut Value) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(make_whole),
            Value::Object(fields) => fields.values_mut().for_each(make_whole),
            Value::Number(number) if number.is_f64() => {
                let whole = number.to_string().strip_suffix(".0").and_then(|digits| digits.parse::<i64>().ok());
                *number = whole.map_or_else(|| number.clone(), Into::into);
            }
            _ => {}
        }
    }
    let mut object: Value = serde_json::from_str(json).map_err(|error| text::cause_of(&error))?;
    make_whole(&mut object);
    Ok(object.to_string())
}
