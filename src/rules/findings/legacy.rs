//! The v1beta1 `spec.selector`, and the targetRef that would take its place.

use itertools::Itertools;
use serde_json::json;

use super::pods::Census;
use super::target::{Standing, owner_kinds, working_target};
use super::{Finding, Reason};
use crate::model::{Link, Object, Selector, Vpa};
use crate::rules::{Range, Read, View};

pub fn examine(
    view: &dyn View,
    vpa: &Object,
    record: &Vpa,
    standing: &Standing,
    census: &Census,
) -> Read<Option<Finding>> {
    let Some(selector) = &record.legacy_selector else { return Ok(None) };
    let message = match selector {
        Ok(selector) => format!("It has a v1beta1 spec.selector ({selector}), which VPA has ignored since 0.7."),
        Err(cause) => {
            format!("It has a v1beta1 spec.selector, which VPA has ignored since 0.7, and which is invalid: {cause}.")
        }
    };
    let finding = |fix: &str| Finding::new(Reason::LegacySelector, &vpa.key, message.clone(), fix.to_owned());
    if record.target.is_some() && !matches!(standing, Standing::Broken(_)) {
        return Ok(Some(
            finding("Remove spec.selector: spec.targetRef is what counts.")
                .patched(json!({"spec": {"selector": null}})),
        ));
    }
    let targets =
        selector.as_ref().map_or(Ok(Vec::new()), |selector| selected(view, &vpa.key.namespace, selector, census))?;
    Ok(Some(match targets.as_slice() {
        [] => finding("Replace spec.selector with a spec.targetRef that names the workload."),
        [target] => match finding("").retargeted(view, vpa, Some(target))? {
            found @ Finding { patch: None, .. } => found,
            found => Finding { fix: format!("{} Remove spec.selector.", found.fix), ..found }
                .patched(json!({"spec": {"selector": null, "targetRef": target}})),
        },
        several => finding(&format!("Replace it with one VPA each for {}.", several.iter().join(", "))),
    }))
}

/// The top controllers of the pods, and of the pod templates, that a selector fits.
fn selected(view: &dyn View, namespace: &str, selector: &Selector, census: &Census) -> Read<Vec<Link>> {
    let mut targets: Vec<Link> =
        census.matching(selector).filter(|it| it.has_top).map(|it| it.workload.clone()).collect();
    for kind in owner_kinds(view) {
        for object in view.list(Range::of(&kind, Some(namespace))) {
            let object = object?;
            if object.workload().is_some_and(|it| !it.containers.is_empty() && selector.matches(&it.template_labels)) {
                targets.extend(working_target(view, &object.key)?);
            }
        }
    }
    Ok(targets.into_iter().unique_by(|link| link.key(namespace)).collect())
}
