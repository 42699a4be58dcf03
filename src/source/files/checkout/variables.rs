//! Flux's `postBuild`, as far as the checkout has the values. Any other variable stays, and is unknown.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

use super::fields::{items, text_at};
use super::hints::Pattern;
use super::known::Lookup;
use crate::model::has_variable;
use crate::source::files::manifests::Manifests;

static VARIABLE: Pattern = LazyLock::new(|| Regex::new(r"\$?\$\{(\w+)(?::?[=-]([^${}]*))?\}").ok());
/// What variables may add to one text. No rule reads a longer one.
const MAX_TEXT_BYTES: usize = 1024;
/// How the names of the fields end that a rule reads as numbers.
const NUMBERS: [&str; 4] = ["eplicas", "Count", "Seconds", "Utilization"];

pub struct Variables {
    values: HashMap<String, String>,
    /// A default applies only if no source of values is out of sight.
    is_complete: bool,
}

impl Variables {
    pub fn of(post_build: &Value, lookup: &Lookup<'_>) -> Self {
        let mut variables = Self { values: HashMap::new(), is_complete: true };
        for source in items(post_build.get("substituteFrom")) {
            let name = text_at(source, "/name").filter(|_| text_at(source, "/kind") == Some("ConfigMap"));
            match name.and_then(|name| lookup.find("ConfigMap", None, name)) {
                Some(map) => variables.take(map.get("data")),
                None => variables.is_complete = false,
            }
        }
        variables.take(post_build.get("substitute"));
        variables
    }

    fn take(&mut self, values: Option<&Value>) {
        for (name, value) in values.and_then(Value::as_object).into_iter().flatten() {
            self.values.insert(name.clone(), value.as_str().map_or_else(|| value.to_string(), str::to_owned));
        }
    }

    pub fn fill(&self, manifests: &mut Manifests) {
        for manifest in manifests.objects.iter_mut().filter(|it| has_variable(&it.json)) {
            let mut object = manifest.value();
            self.fill_value("", &mut object);
            *manifest = manifest.replaced_by(manifest.kind.clone(), &object);
        }
    }

    fn fill_value(&self, field: &str, value: &mut Value) {
        match (value, VARIABLE.as_ref()) {
            (Value::Array(items), _) => items.iter_mut().for_each(|item| self.fill_value(field, item)),
            (Value::Object(fields), _) => fields.iter_mut().for_each(|(field, value)| self.fill_value(field, value)),
            (value, Some(variable)) => {
                let Some(text) = value.as_str().filter(|it| has_variable(it)) else { return };
                let mut room = MAX_TEXT_BYTES;
                let filled = variable.replace_all(text, |found: &Captures<'_>| {
                    let [whole, name, default] = [0, 1, 2].map(|group| found.get(group).map(|it| it.as_str()));
                    let known = name.and_then(|name| self.values.get(name)).map(String::as_str);
                    let known = known.or(default.filter(|_| self.is_complete));
                    room = room.saturating_sub(known.map_or(0, str::len));
                    let is_escaped = whole.is_some_and(|it| it.starts_with("$$"));
                    known.filter(|_| !is_escaped && room > 0).or(whole).unwrap_or_default().to_owned()
                });
                let number = filled.parse::<i64>().ok().filter(|_| NUMBERS.iter().any(|end| field.ends_with(end)));
                *value = number.map_or_else(|| filled.into_owned().into(), Value::from);
            }
            _ => {}
        }
    }
}
