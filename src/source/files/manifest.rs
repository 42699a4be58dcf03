//! Finds the Kubernetes objects in a file or a request, inside lists too.

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::error::{FileError, Loaded};
use super::text;
use crate::budget;
use crate::model::{ClusterApi, JsonSize, Kind, Object, Observed, group_of};
use crate::source::project::{self, DecodeError, Projection, without_position};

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
    #[serde(borrow)]
    api_version: Option<&'a RawValue>,
    #[serde(borrow)]
    kind: Option<&'a RawValue>,
    #[serde(borrow)]
    items: Option<&'a RawValue>,
    #[serde(borrow)]
    metadata: Option<&'a RawValue>,
}

impl Manifests {
    /// `origin` names the file in errors. Documents that are no Kubernetes objects are passed over.
    pub fn read(&mut self, origin: &str, text: &str) -> Loaded<()> {
        for document in text::manifests(text).map_err(|cause| FileError::Syntax { place: origin.to_owned(), cause })? {
            self.take(&document.json, format!("{origin}, line {}", document.line), None, 0)?;
        }
        Ok(())
    }

    /// The one object that a request is about.
    pub fn only(&self, kinds: &[Kind], namespace: &str) -> Loaded<Object> {
        let wanted = itertools::join(kinds.iter().map(|kind| &kind.name), " or ");
        let (wanted, found) = match self.objects.as_slice() {
            [only] if kinds.contains(&only.kind) => {
                return project::manifest(&only.kind, &only.json, namespace).map_err(|cause| only.undecodable(cause));
            }
            [other] => (format!("a {wanted}"), format!("found a {}", other.kind)),
            [] => (format!("a {wanted} manifest"), "with apiVersion and kind".into()),
            several => (format!("one {wanted}"), format!("found {} objects", several.len())),
        };
        Err(FileError::Unexpected { wanted, found })
    }

    /// The objects as JSON for a server, without built-in kinds that it would ignore, such as Secrets.
    pub fn for_sending(&self, api: &ClusterApi) -> String {
        let rows = project::table(api);
        let is_read =
            |kind: &Kind| kind.group.contains('.') || *kind != Kind::EVENT && rows.iter().any(|row| row.kind == *kind);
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
    fn take(&mut self, json: &str, place: String, implied: Option<(&str, &str)>, depth: usize) -> Loaded<()> {
        budget::check()?;
        if json.starts_with('[') {
            return self.take_items(json, &place, implied, depth);
        }
        if !json.starts_with('{') {
            return Ok(());
        }
        let envelope: Envelope<'_> = serde_json::from_str(json).map_err(|error| {
            // The fields take any value, so the only fault in their data is one that comes twice.
            let advice = if error.is_data() { "; is a --- missing between two objects?" } else { "" };
            malformed(&place, without_position(&error) + advice)
        })?;
        let [api_version, kind] =
            [envelope.api_version, envelope.kind].map(|raw| serde_json::from_str::<String>(raw?.get()).ok());
        let (api_version, kind) =
            (api_version.as_deref().or(implied.map(|it| it.0)), kind.as_deref().or(implied.map(|it| it.1)));
        match (api_version, kind, envelope.items) {
            (_, Some(kind), Some(items)) if kind.ends_with("List") => {
                self.has_list = true;
                let item_kind = kind.strip_suffix("List").filter(|kind| !kind.is_empty());
                self.take_items(items.get(), &place, api_version.zip(item_kind), depth)
            }
            (Some(api_version), Some(kind), _) => {
                let group = group_of(api_version)
                    .ok_or_else(|| malformed(&place, format!("{api_version:?} is not an apiVersion")))?;
                // No cluster would take these, and passing over them would let them through a check.
                if let Some(meant) = Kind::VPAS.iter().find(|it| it.name != kind && it.name.eq_ignore_ascii_case(kind))
                {
                    return Err(malformed(&place, format!("the kind is spelled {}, not {kind}", meant.name)));
                }
                if kind == &*Kind::VPA.name && !group.contains('.') {
                    return Err(malformed(
                        &place,
                        format!("a {kind} has the apiVersion autoscaling.k8s.io/v1, not {api_version:?}"),
                    ));
                }
                let moved = FORMER_GROUPS.into_iter().find(|(former, it)| *former == group && it.name == kind);
                let kind = moved.map_or_else(|| Kind::new(group, kind), |(_, kind)| kind);
                self.objects.push(Manifest { kind, place, json: json.into() });
                Ok(())
            }
            // Passing over what was clearly meant as an object would hide it from every answer.
            (None, Some(kind), _) if project::ObjectIdentity::of(json).is_ok_and(|it| !it.name.is_empty()) => {
                Err(malformed(&place, format!("the {kind} has no apiVersion")))
            }
            (Some(version), None, items) if version.contains('/') && envelope.metadata.is_some() || items.is_some() => {
                Err(malformed(&place, "the object has no kind; is the file cut short?"))
            }
            _ => Ok(()),
        }
    }

    fn take_items(&mut self, json: &str, place: &str, implied: Option<(&str, &str)>, depth: usize) -> Loaded<()> {
        if depth == MAX_LIST_DEPTH {
            return Err(malformed(place, format!("lists are nested more than {MAX_LIST_DEPTH} deep")));
        }
        // Counted before it is parsed, since a list of tiny items takes many times its size.
        budget::require_room(JsonSize::of(json.as_bytes()).values * size_of::<&RawValue>())?;
        let items: Vec<&RawValue> = serde_json::from_str(json).map_err(|_| malformed(place, "items is not a list"))?;
        (1..).zip(items).try_for_each(|(number, item): (usize, _)| {
            self.take(item.get(), format!("{place}, item {number}"), implied, depth + 1)
        })
    }
}

fn malformed(place: &str, cause: impl Into<String>) -> FileError {
    FileError::Malformed { place: place.to_owned(), cause: cause.into() }
}

impl Manifest {
    /// Its own namespace, or else `default`. `None` if it has no metadata.
    pub fn namespace(&self, default: &str) -> Option<String> {
        let own = project::ObjectIdentity::of(&self.json).ok()?.namespace;
        Some(if own.is_empty() { default.to_owned() } else { own })
    }

    /// A stand-in for the name that the API server would make up.
    pub fn generated_name(&self, number: usize) -> Loaded<String> {
        let object: Value = serde_json::from_str(&self.json).unwrap_or_default();
        match object.pointer("/metadata/generateName").and_then(Value::as_str) {
            Some(prefix) => Ok(format!("{prefix}({number})")),
            None => Err(malformed(&self.place, format!("the {} has no metadata.name", self.kind.name))),
        }
    }

    /// The name may be empty, as with `generateName`.
    pub fn project(&self, projection: &Projection, namespace: &str) -> Loaded<Observed> {
        // A VPA is kept whole, and must not differ by its spacing or the order of its fields.
        let as_written = (!self.kind.is_vpa()).then(|| projection.project(&self.json, namespace).ok()).flatten();
        let as_sent = || {
            projection.require_small(&self.json)?;
            projection.project(&as_kubectl_sends(&self.json)?, namespace)
        };
        as_written.map_or_else(as_sent, Ok).map_err(|cause| self.undecodable(cause))
    }

    fn undecodable(&self, cause: DecodeError) -> FileError {
        let name = project::ObjectIdentity::of(&self.json).map(|it| it.name).unwrap_or_default();
        let object = format!("{} {name}", self.kind.name).trim_end().to_owned();
        FileError::Undecodable { place: self.place.clone(), object, cause }
    }
}

/// With the last of a repeated key, and `2.0` as `2`.
fn as_kubectl_sends(json: &str) -> serde_json::Result<String> {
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
    let mut object: Value = serde_json::from_str(json)?;
    make_whole(&mut object);
    Ok(object.to_string())
}
