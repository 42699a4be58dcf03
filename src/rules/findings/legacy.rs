//! The v1beta1 `spec.selector`, and the targetRef that would take its place.

use std::collections::HashMap;

use serde_json::json;

use super::finding::{Finding, Reason};
use super::target::{owner_kinds, working_target};
use crate::budget;
use crate::model::{Key, Labels, Link, Matcher, Object, Range, Read, Selector, Text, View, abridged};
use crate::rules::upstream::pod_index::with_rarest_label;

/// The search for the templates that a selector fits ends with this many.
const MAX_TEMPLATES: usize = 100;

/// Where a VPA's targetRef works, its selector only has to go.
pub fn needless(vpa: &Object, selector: &Result<Selector, String>) -> Finding {
    finding(vpa, selector, "Remove spec.selector: spec.targetRef is what counts.")
        .patched(json!({"spec": {"selector": null}}))
}

/// `targets` are those that the selector reaches, and `rivals` the active VPAs on the first.
pub fn replaceable(vpa: &Object, selector: &Result<Selector, String>, targets: &[Link], rivals: &[Key]) -> Finding {
    match targets {
        [] => finding(vpa, selector, "Replace spec.selector with a spec.targetRef that names the workload."),
        [target] => match finding(vpa, selector, "").retargeted(vpa, target, rivals) {
            found @ Finding { patch: None, .. } => found,
            found => Finding { fix: format!("{} Remove spec.selector.", found.fix), ..found }
                .patched(json!({"spec": {"selector": null, "targetRef": target}})),
        },
        several => finding(vpa, selector, &format!("Replace it with one VPA each for {}.", abridged(several, ", "))),
    }
}

fn finding(vpa: &Object, selector: &Result<Selector, String>, fix: &str) -> Finding {
    let message = match selector {
        Ok(Selector(terms)) => {
            format!("It has a v1beta1 spec.selector ({}), which VPA has ignored since 0.7.", abridged(terms, ","))
        }
        Err(cause) => {
            format!("It has a v1beta1 spec.selector, which VPA has ignored since 0.7, and which is invalid: {cause}.")
        }
    };
    Finding::new(Reason::LegacySelector, &vpa.key, message, fix.to_owned())
}

/// A namespace's pod templates, by their labels.
#[derive(Default)]
pub struct Templates {
    all: Vec<(Key, Labels)>,
    by_label: HashMap<(Text, Text), Vec<usize>>,
}

impl Templates {
    pub fn read(view: &dyn View, namespace: &str) -> Read<Self> {
        let mut templates = Self::default();
        for kind in owner_kinds(view) {
            for object in view.list(Range::of(&kind, Some(namespace))) {
                let object = object?;
                let Some(workload) = object.workload().filter(|it| !it.containers.is_empty()) else { continue };
                for label in workload.template_labels.clone() {
                    templates.by_label.entry(label).or_default().push(templates.all.len());
                }
                templates.all.push((object.key.clone(), workload.template_labels.clone()));
            }
        }
        Ok(templates)
    }

    /// The top controllers of the templates that a selector fits.
    pub fn targets(&self, view: &dyn View, selector: &Selector) -> Read<Vec<Link>> {
        budget::check()?;
        let with_label = |key: &str, value: &Text| self.by_label.get(&(key.into(), value.clone()));
        let places = with_rarest_label(selector, self.all.len(), with_label);
        let matcher = Matcher::new(selector);
        let fitting = places.filter_map(|place| self.all.get(place)).filter(|(_, labels)| matcher.matches(labels));
        fitting.take(MAX_TEMPLATES).filter_map(|(key, _)| working_target(view, key).transpose()).collect()
    }
}
