//! What a VPA asks for, and upstream accepts but does not do.

use itertools::Itertools;
use serde_json::Value;

use super::finding::{Finding, MAX_PER_REASON, Reason};
use super::pods::Containers;
use super::policies::{self, names_container};
use crate::model::{Object, Requirements, Resource, Vpa, clipped};
use crate::rules::upstream::controlled::{Controlled, is_default};

pub fn examine(vpa: &Object, record: &Vpa, containers: &Containers) -> Vec<Finding> {
    let ignored = |subject: &str, message: String, fix: String| {
        Finding::new(Reason::PolicyIgnored, &vpa.key, message, fix).about(clipped(subject))
    };
    let repeated = record.policies.iter().map(|it| it.container.as_str()).filter(|it| !it.is_empty()).duplicates();
    let repeated = repeated.map(|name| {
        let counted = if name == "*" { "last" } else { "first" };
        let message = format!("It has several policies for {name:?}, and only the {counted} counts.");
        ignored(&format!("repeated/{name}"), message, "Merge them into one.".into())
    });
    // A policy that turns a container off gets what it asks for.
    let named =
        record.policies.iter().unique_by(|it| &it.container).filter(|it| !it.off).map(|it| it.container.as_str());
    let for_init = named.clone().filter(|name| containers.init.contains(*name)).map(|name| {
        let message = format!(
            "Its policy for {name:?} does nothing: that is an init container or a native sidecar, which VPA \
             does not size."
        );
        let fix = format!("Remove the container policy for {name:?}, and set that container's resources by hand.");
        let patch = policies::patch_without(record, name);
        Finding { patch, ..ignored(&format!("init/{name}"), message, fix) }
    });
    let mut findings = repeated.chain(for_init).take(MAX_PER_REASON).collect_vec();
    if !record.applies_recommendations() {
        return findings;
    }

    let applies = |name: &&str| containers.main.is_empty() || containers.any_main.contains(*name);
    let unmerged = named.filter(|name| !is_default(name)).filter(applies).collect_vec();
    let written = if unmerged.is_empty() { Vec::new() } else { policies::written(record) };
    let default =
        written.iter().rfind(|it| names_container(it, "*")).filter(|it| it.get("mode") != Some(&"Off".into()));
    let by_name = written.iter().rev().filter_map(|it| Some((it.get("containerName")?.as_str()?, it))).into_group_map();
    let unmerged = unmerged.into_iter().filter_map(|name| {
        let lost = lost_fields(default?, by_name.get(name)?.last()?);
        let fields = Some(lost.iter().map(|(field, value)| format!("{field}: {value}")).join(" and "))
            .filter(|it| !it.is_empty())?;
        let message =
            format!("The policy for \"*\" has {fields}, but {name:?} has a policy of its own, which inherits nothing.");
        let patch = policies::patch(record, |policies| {
            let own = policies.iter_mut().find(|it| names_container(it, name)).and_then(Value::as_object_mut);
            own.into_iter()
                .for_each(|own| own.extend(lost.iter().map(|(field, value)| (field.to_string(), (*value).clone()))));
        });
        let fix = format!("Add {fields} to the policy for {name:?}.");
        Some(Finding { patch, ..ignored(&format!("unmerged/{name}"), message, fix) })
    });
    findings.extend(unmerged.take(MAX_PER_REASON));

    let controlled = Controlled::by(record, &containers.any_main);
    if controlled.is_nothing() && !record.startup_boost {
        let message =
            format!("It is in mode {}, but its policies leave it no resource of any container.", clipped(&record.mode));
        findings.push(ignored("nothing", message, "Let a policy control cpu or memory, or delete the VPA.".into()));
    }
    findings.truncate(MAX_PER_REASON);
    if containers.pod_level != Requirements::default() && !controlled.is_nothing() {
        let message = "Its pods have pod-level spec.resources, which VPA does not adjust. Once the containers' \
            requests outgrow those, the API server refuses the pod.";
        let fix = "Remove spec.resources from the pod template, or set the VPA's updateMode to \"Off\".";
        findings.push(Finding::new(Reason::PodLevelResources, &vpa.key, message.into(), fix.into()));
    }
    findings
}

/// The restrictions of the default policy that a container's own leaves out.
fn lost_fields<'a>(default: &'a Value, own: &Value) -> Vec<(&'static str, &'a Value)> {
    let lacks_one = |listed: &Vec<Value>| Resource::ALL.iter().any(|it| !listed.contains(&it.name().into()));
    // An empty default turns the other containers off, and is not meant for this one.
    let narrows = |listed: &Value| listed.as_array().is_some_and(|it| matches!(it.len(), 1..=2) && lacks_one(it));
    // Bounds on a resource that the default leaves out show that this container is meant to have it.
    let bounded =
        ["minAllowed", "maxAllowed"].iter().filter_map(|it| own.get(it)?.as_object()).flat_map(|it| it.keys());
    let is_meant =
        |listed: &Value| bounded.clone().any(|name| !listed.as_array().into_iter().flatten().any(|it| it == name));
    let values = default.get("controlledValues").filter(|it| *it == "RequestsOnly").map(|it| ("controlledValues", it));
    let resources = default
        .get("controlledResources")
        .filter(|it| narrows(it) && !is_meant(it))
        .map(|it| ("controlledResources", it));
    values.into_iter().chain(resources).filter(|(field, _)| own.get(field).is_none_or(Value::is_null)).collect()
}
