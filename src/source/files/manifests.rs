//! Finds the Kubernetes objects in a file or a request, inside lists too.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::error::{FileError, Loaded, malformed};
use super::manifest::{Location, Manifest};
use super::text::{self, Booleans};
use crate::budget;
use crate::model::builtin::is_builtin_group;
use crate::model::decode::ObjectIdentity;
use crate::model::decode::without_position;
use crate::model::{ClusterApi, JsonSize, Kind, OWN_GROUP, Object, group_of};
use crate::source::project;

/// How deep lists may lie inside lists.
const MAX_LIST_DEPTH: usize = 4;
/// Groups that these kinds have since left.
const FORMER_GROUPS: [(&str, Kind); 4] = [
    ("poc.autoscaling.k8s.io", Kind::VPA),
    ("extensions", Kind::DEPLOYMENT),
    ("extensions", Kind::REPLICA_SET),
    ("extensions", Kind::DAEMON_SET),
];

#[derive(Clone, Copy)]
pub struct Origin<'a> {
    /// What an error calls the file or the stream.
    pub name: &'a str,
    pub is_file: bool,
    /// kustomize reads an unquoted `Off` as text, and quotes it for kubectl.
    pub is_kustomized: bool,
    /// Where the text is a piece of a file: the lines, or the items of its list, that come before it.
    pub lines_before: u64,
    pub items_before: usize,
}

impl<'a> Origin<'a> {
    pub fn file(name: &'a str) -> Self {
        Self { name, is_file: true, is_kustomized: false, lines_before: 0, items_before: 0 }
    }

    pub fn stream(name: &'a str) -> Self {
        Self { is_file: false, ..Self::file(name) }
    }
}

#[derive(Clone, Default)]
pub struct Manifests {
    pub objects: Vec<Manifest>,
    /// The objects with `$patch: delete`, as kustomize spells a deletion.
    pub deletions: Vec<Manifest>,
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
    #[serde(borrow, rename = "$patch")]
    patch: Option<&'a RawValue>,
}

impl Manifests {
    /// Documents that are no Kubernetes objects are passed over.
    pub fn read(&mut self, origin: Origin<'_>, text: &str) -> Loaded<()> {
        let mut read = Self::parse(origin, text, Booleans::TrueAndFalse)?;
        // Only in a VPA's spec is it worth being as strict as kubectl, to which an unquoted `Off` is false.
        if !origin.is_kustomized && text.contains(" Off") && read.objects.iter().any(|it| it.kind == Kind::VPA) {
            let as_sent = Self::parse(origin, text, Booleans::AsKubectl)?.objects;
            for (vpa, as_sent) in read.objects.iter_mut().zip(as_sent).filter(|(it, _)| it.kind == Kind::VPA) {
                if let (Value::Object(mut fields), Some(spec)) = (vpa.value(), as_sent.value().get("spec")) {
                    fields.insert("spec".into(), spec.clone());
                    *vpa = vpa.replaced_by(Kind::VPA, &fields.into());
                }
            }
        }
        self.append(read);
        Ok(())
    }

    fn parse(origin: Origin<'_>, text: &str, booleans: Booleans) -> Loaded<Self> {
        let (mut read, file) = (Self::default(), origin.is_file.then(|| Arc::<str>::from(origin.name)));
        let documents = text::manifests(text, booleans)
            .map_err(|cause| FileError::Syntax { place: origin.name.to_owned(), cause })?;
        for text::Document { json, line } in documents {
            let (first, line) = (read.objects.len(), origin.lines_before + line);
            let place = format!("{}, line {line}", origin.name);
            match json.starts_with('[') {
                true => read.take_items(&json, (&place, origin.items_before), None, 0)?,
                false => read.take(&json, place, None, 0)?,
            }
            read.objects
                .iter_mut()
                .skip(first)
                .for_each(|it| it.location = file.clone().map(|file| Location { file, line }));
        }
        Ok(read)
    }

    pub fn append(&mut self, other: Self) {
        self.objects.extend(other.objects);
        self.deletions.extend(other.deletions);
        self.has_list |= other.has_list;
    }

    pub fn add_stand_in(&mut self, namespace: &str, kind: &str, name: &str) {
        self.objects.push(Manifest::stand_in(namespace, kind, name, false));
    }

    pub fn is_empty(&self) -> bool {
        self.objects.iter().all(|it| it.kind.group == OWN_GROUP) && self.deletions.is_empty() && !self.has_list
    }

    /// Whether the text was a template that happens to be valid YAML, because its expressions are in quotes.
    pub fn has_template(&self) -> bool {
        let named = self.objects.iter().filter(|it| it.kind.is_vpa() || Kind::WELL_KNOWN.contains(&it.kind));
        let has_open_name =
            |it: &Manifest| it.key("").is_some_and(|key| key.name.contains("{{") || key.namespace.contains("{{"));
        let has_open_spec = |it: &Manifest| {
            it.kind.is_vpa() && it.value().get("spec").is_some_and(|spec| spec.to_string().contains("{{"))
        };
        named.filter(|it| it.json.contains("{{")).any(|it| has_open_name(it) || has_open_spec(it))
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

    /// The objects and deletions, without built-in kinds that a server would ignore, such as Secrets.
    pub fn sent(&self, api: &ClusterApi) -> impl Iterator<Item = Manifest> {
        let rows = project::table(api);
        let is_read = move |Manifest { kind, .. }: &Manifest| {
            !is_builtin_group(&kind.group)
                || kind.group == OWN_GROUP
                || *kind != Kind::EVENT && rows.iter().any(|row| row.kind == *kind)
        };
        self.objects.iter().cloned().chain(self.deletions.iter().map(Manifest::as_deletion)).filter(is_read)
    }

    /// What [`Self::sent`] gives, as one JSON list.
    pub fn for_sending(&self, api: &ClusterApi) -> String {
        // Each object goes in a typed list, because one that came from such a list names no kind of its own.
        let lists = self.sent(api).map(|Manifest { kind, json, .. }| {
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
            return self.take_items(json, (&place, 0), implied, depth);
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
                self.take_items(items.get(), (&place, 0), api_version.zip(item_kind), depth)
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
                let is_deletion = envelope.patch.is_some_and(|it| it.get() == r#""delete""#);
                let list = if is_deletion { &mut self.deletions } else { &mut self.objects };
                list.push(Manifest { kind, place, location: None, json: json.into(), decoded: None });
                Ok(())
            }
            // Passing over what was clearly meant as an object would hide it from every answer.
            (None, Some(kind), _) if ObjectIdentity::of(json).is_ok_and(|it| !it.name.is_empty()) => {
                Err(malformed(&place, format!("the {kind} has no apiVersion")))
            }
            (Some(version), None, items) if version.contains('/') && envelope.metadata.is_some() || items.is_some() => {
                Err(malformed(&place, "the object has no kind; is the file cut short?"))
            }
            _ => Ok(()),
        }
    }

    fn take_items(
        &mut self,
        json: &str,
        (place, before): (&str, usize),
        implied: Option<(&str, &str)>,
        depth: usize,
    ) -> Loaded<()> {
        if depth == MAX_LIST_DEPTH {
            return Err(malformed(place, format!("lists are nested more than {MAX_LIST_DEPTH} deep")));
        }
        // The list is counted before it is parsed, since a list of tiny items takes many times its size.
        budget::require_room(JsonSize::of(json.as_bytes()).values * size_of::<&RawValue>())?;
        let items: Vec<&RawValue> = serde_json::from_str(json).map_err(|_| malformed(place, "items is not a list"))?;
        (before + 1..).zip(items).try_for_each(|(number, item): (usize, _)| {
            self.take(item.get(), format!("{place}, item {number}"), implied, depth + 1)
        })
    }
}
