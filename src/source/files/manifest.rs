//! One object as it was written, with where it was found. It stays JSON text until something is asked of it.

use std::sync::Arc;

use serde_json::{Value, json};

use super::error::{FileError, Loaded, malformed};
use crate::budget;
use crate::model::decode::DecodeError;
use crate::model::decode::ObjectIdentity;
use crate::model::{JsonSize, Key, Kind, Link, OWN_GROUP, Observed, has_variable};
use crate::source::project::{Projection, Shape};

/// How many fields of one object may be unknown because they are variables.
const MAX_VARIABLES: usize = 20;

/// Where an object's document starts.
#[derive(Clone)]
pub struct Location {
    pub file: Arc<str>,
    pub line: u64,
}

#[derive(Clone)]
pub struct Manifest {
    pub kind: Kind,
    /// The file and the place in it.
    pub place: String,
    pub location: Option<Location>,
    pub(super) json: Arc<str>,
    /// Where this is set, `json` has only the name and the namespace.
    pub(super) decoded: Option<Box<Observed>>,
}

impl Manifest {
    /// A manifest for an installer, so that a server hears of it too. `is_old` says that the change does not add it.
    pub fn stand_in(namespace: &str, kind: &str, name: &str, is_old: bool) -> Self {
        let json = json!({"metadata": {"namespace": namespace, "name": name}, "old": is_old}).to_string().into();
        Self { kind: Kind::new(OWN_GROUP, kind), place: name.into(), location: None, json, decoded: None }
    }

    /// The object's key, in its own namespace or else in `namespace`. `None` if it has no name.
    pub fn key(&self, namespace: &str) -> Option<Key> {
        let own = ObjectIdentity::of(&self.json).ok().filter(|it| !it.name.is_empty())?;
        let namespace = match own.namespace.as_str() {
            _ if !self.kind.facts().is_namespaced => "",
            "" => namespace,
            own => own,
        };
        Some(self.kind.key(namespace, &own.name))
    }

    pub fn has_namespace(&self) -> bool {
        ObjectIdentity::of(&self.json).is_ok_and(|it| !it.namespace.is_empty())
    }

    /// Gives the object a namespace if it names none.
    pub fn default_to(&mut self, namespace: &str) {
        if self.kind.facts().is_namespaced && !self.has_namespace() {
            let mut object = self.value();
            let metadata = object.get_mut("metadata").and_then(Value::as_object_mut);
            metadata.map(|metadata| metadata.insert("namespace".into(), namespace.into()));
            self.json = object.to_string().into();
        }
    }

    /// What a VPA, an HPA or a ScaledObject in `namespace` scales.
    pub fn target(&self, namespace: &str) -> Option<Key> {
        let is_horizontal = [Kind::HPA, Kind::SCALED_OBJECT].contains(&self.kind);
        let object = (self.kind.is_vpa() || is_horizontal).then(|| self.value())?;
        let reference = object.pointer(if is_horizontal { "/spec/scaleTargetRef" } else { "/spec/targetRef" })?;
        let field = |name: &str, default: &str| reference.get(name).and_then(Value::as_str).unwrap_or(default).into();
        let link =
            Link { api_version: field("apiVersion", ""), kind: field("kind", "Deployment"), name: field("name", "") };
        Some(link.key(namespace))
    }

    pub fn required_key(&self, namespace: &str) -> Loaded<Key> {
        self.key(namespace).ok_or_else(|| self.nameless())
    }

    /// Null where the tree would not fit the budget.
    pub fn value(&self) -> Value {
        let room = budget::require_room(JsonSize::of(self.json.as_bytes()).values * 4 * size_of::<Value>());
        room.ok().and_then(|()| serde_json::from_str(&self.json).ok()).unwrap_or_default()
    }

    /// Another object from the same place.
    pub fn replaced_by(&self, kind: Kind, object: &Value) -> Self {
        Self {
            kind,
            place: self.place.clone(),
            location: self.location.clone(),
            json: object.to_string().into(),
            decoded: None,
        }
    }

    pub fn as_deletion(&self) -> Self {
        let mut object = self.value();
        object.as_object_mut().map(|fields| fields.insert("$patch".into(), "delete".into()));
        self.replaced_by(self.kind.clone(), &object)
    }

    /// A stand-in for the name that the API server would make up.
    pub fn generated_name(&self, number: usize) -> Loaded<String> {
        let object: Value = serde_json::from_str(&self.json).unwrap_or_default();
        match object.pointer("/metadata/generateName").and_then(Value::as_str) {
            Some(prefix) => Ok(format!("{prefix}({number})")),
            None => Err(self.nameless()),
        }
    }

    /// Gives up the text of a pod or a workload, which are the bulk of a dump, for what is kept of it.
    pub(super) fn decode_early(&mut self, namespace: &str) {
        let projection = Projection { kind: self.kind.clone(), shape: Shape::BuiltIn };
        if (self.kind == Kind::POD || projection.owns_pods())
            && let Ok(observed) = projection.project(&self.json, namespace)
            && let Key { namespace, name, .. } = &observed.version.object.key
            && !name.is_empty()
        {
            self.json = json!({"metadata": {"namespace": namespace, "name": name}}).to_string().into();
            self.decoded = Some(Box::new(observed));
        }
    }

    /// What is kept of the object, with the paths of the fields that were left out as variables. The name may be empty,
    /// as with `generateName`.
    pub fn project(&self, projection: &Projection, namespace: &str) -> Loaded<(Observed, Vec<String>)> {
        if let Some(decoded) = &self.decoded {
            return Ok((Observed::clone(decoded), Vec::new()));
        }
        // A VPA is kept whole, and must not differ by its spacing or the order of its fields.
        let as_written = (!self.kind.is_vpa()).then(|| projection.project(&self.json, namespace).ok()).flatten();
        let as_sent = || {
            projection.require_small(&self.json)?;
            let (mut object, mut variables) = (as_kubectl_sends(&self.json)?, Vec::new());
            if object.pointer("/spec/updatePolicy/updateMode").and_then(Value::as_str).is_some_and(has_variable) {
                variables.push("spec.updatePolicy.updateMode".to_owned());
            }
            loop {
                match projection.project(&object.to_string(), namespace) {
                    Err(DecodeError::Field { path, .. })
                        if variables.len() < MAX_VARIABLES && clear_variable(&mut object, &path) =>
                    {
                        variables.push(path);
                    }
                    projected => return Ok((projected?, variables)),
                }
            }
        };
        as_written.map_or_else(as_sent, |observed| Ok((observed, Vec::new()))).map_err(|cause| self.undecodable(cause))
    }

    fn nameless(&self) -> FileError {
        malformed(&self.place, format!("the {} has no metadata.name", self.kind.name))
    }

    pub fn undecodable(&self, cause: DecodeError) -> FileError {
        let name = ObjectIdentity::of(&self.json).map(|it| it.name).unwrap_or_default();
        let object = format!("{} {name}", self.kind.name).trim_end().to_owned();
        FileError::Undecodable { place: self.place.clone(), object, cause }
    }
}

/// The object with only the last of a repeated key, and with `2.0` as `2`.
fn as_kubectl_sends(json: &str) -> serde_json::Result<Value> {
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
    Ok(object)
}

/// `path` is spelled as in an error: `spec.containers[0].name`.
fn clear_variable(object: &mut Value, path: &str) -> bool {
    let pointer = format!("/{}", path.replace(['.', '['], "/").replace(']', ""));
    object.pointer_mut(&pointer).filter(|it| it.as_str().is_some_and(has_variable)).map(Value::take).is_some()
}
