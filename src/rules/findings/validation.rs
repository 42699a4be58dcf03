//! What the API server, by the CRD's schema, or upstream's webhook would refuse.
//!
//! Feature gates cannot be seen, so all are taken to be on. A variable that is yet to be filled in passes.
//!
//! A cluster can hold such a VPA if the webhook was absent or older when the VPA was written. Without the CRD in
//! sight, `v1beta1` and `v1beta2` pass. Two faults are only warnings: another resource in `controlledResources`,
//! which VPA 1.7 takes, and a policy without `containerName` where the cluster may be GKE's.

use itertools::Itertools;
use serde::Deserialize;
use serde_json::Value;

use super::finding::{Finding, MAX_PER_REASON, Reason};
use super::slips;
use crate::model::{
    Definition, Kind, Object, Quantity, Read, Resource, Severity, UpdateMode, View, Vpa, clipped, has_variable,
};
use crate::rules::upstream::resolve;
use strum::VariantNames;

/// A part of the spec, which is null where it is absent.
#[derive(Clone)]
struct Field<'a> {
    path: String,
    value: &'a Value,
}

impl<'a> Field<'a> {
    fn get(&self, name: &str) -> Self {
        Self { path: format!("{}.{}", self.path, clipped(name)), value: self.value.get(name).unwrap_or(&Value::Null) }
    }

    /// A container's policy goes by its name, so that a finding's id outlasts a change of their order.
    fn items(&self) -> impl Iterator<Item = Self> {
        self.value.as_array().into_iter().flatten().enumerate().map(|(place, value)| {
            let name = value.get("containerName").and_then(Value::as_str).filter(|it| !it.is_empty());
            Self { path: format!("{}[{}]", self.path, name.map_or(place.to_string(), |it| clipped(it).into())), value }
        })
    }

    fn is_set(&self) -> bool {
        !self.value.is_null()
    }

    fn is_known(&self) -> bool {
        self.is_set() && !self.value.as_str().is_some_and(has_variable)
    }

    fn shown(&self) -> String {
        clipped(&self.value.to_string()).to_owned()
    }
}

struct Validation<'a> {
    vpa: &'a Object,
    is_gke: Option<bool>,
    findings: Vec<Finding>,
}

pub fn examine(view: &dyn View, vpa: &Object, record: &Vpa, is_gke: Option<bool>) -> Read<Vec<Finding>> {
    let manifest: Value = serde_json::from_slice(&record.manifest).unwrap_or_default();
    let top = |name: &str| Field { path: name.into(), value: manifest.get(name).unwrap_or(&Value::Null) };
    let (spec, mut validation) = (top("spec"), Validation { vpa, is_gke, findings: Vec::new() });
    // What a cluster holds is in a version that it serves, and has lost its unknown fields.
    if vpa.meta.uid.is_empty() {
        validation.api_version(&top("apiVersion"), resolve::definition(view, &Kind::VPA.group, &Kind::VPA.name)?);
        validation.findings.extend(slips::examine(&vpa.key, &manifest));
    }
    validation.update_policy(&spec.get("updatePolicy"));
    validation.startup_boost(&spec.get("startupBoost"));
    spec.get("resourcePolicy").get("containerPolicies").items().for_each(|policy| validation.container_policy(&policy));
    let recommenders = spec.get("recommenders");
    recommenders.items().for_each(|recommender| validation.required(&recommender.get("name")));
    if recommenders.items().nth(1).is_some() {
        validation.refuse(&recommenders, "names more than one", "Keep one recommender.".into());
    }
    Ok(validation.findings.into_iter().unique_by(|finding| finding.id.clone()).take(MAX_PER_REASON).collect())
}

impl Validation<'_> {
    fn refuse(&mut self, field: &Field<'_>, fault: &str, fix: String) {
        self.report(field, Severity::Error, format!("Applying it would be refused: {} {fault}.", field.path), fix);
    }

    fn report(&mut self, field: &Field<'_>, severity: Severity, message: String, fix: String) {
        if self.findings.len() < MAX_PER_REASON {
            let finding = Finding::new(Reason::InvalidSpec, &self.vpa.key, message, fix).about(&field.path);
            self.findings.push(Finding { severity, ..finding });
        }
    }

    fn api_version(&mut self, field: &Field<'_>, crd: Option<Definition>) {
        let Some(version) = field.value.as_str().and_then(|it| it.strip_prefix("autoscaling.k8s.io/")) else { return };
        let fix = |version: &str| format!("Set it to \"autoscaling.k8s.io/{version}\".");
        match crd.as_ref().and_then(|crd| Some((crd, crd.preferred()?))) {
            _ if !field.is_known() => {}
            Some((crd, preferred)) if crd.served.iter().all(|it| it.name != version) => {
                self.refuse(field, &format!("is {}, which is not served", field.shown()), fix(&preferred.name));
            }
            None if !["v1", "v1beta2", "v1beta1"].contains(&version) => {
                self.refuse(field, &format!("cannot be {}", field.shown()), fix("v1"));
            }
            _ => {}
        }
    }

    fn container_name(&mut self, name: &Field<'_>) {
        match self.is_gke {
            Some(false) => self.required(name),
            None if !name.is_set() || name.value == "" => {
                let message =
                    format!("{} is missing. GKE reads that as \"*\", and upstream's VPA rejects it.", name.path);
                self.report(name, Severity::Warning, message, "Set it to \"*\", which both take.".into());
            }
            _ => {}
        }
    }

    /// VPA 1.7 takes any name. One that only differs in case leaves a resource alone that was meant to be sized.
    fn controlled_resource(&mut self, resource: &Field<'_>) {
        let name = resource.value.as_str().unwrap_or_default();
        if resource.is_known() && Resource::named(name).is_none() {
            let is_miscased = Resource::named(&name.to_lowercase()).is_some();
            let (path, shown) = (&resource.path, resource.shown());
            let message = format!("{path} is {shown}, which VPA ignores. Releases after 1.7 may reject it.");
            let severity = if is_miscased { Severity::Error } else { Severity::Warning };
            self.report(resource, severity, message, "List only \"cpu\" and \"memory\".".into());
        }
    }

    fn update_policy(&mut self, policy: &Field<'_>) {
        if policy.is_set() {
            self.required(&policy.get("updateMode"));
        }
        self.one_of(&policy.get("updateMode"), UpdateMode::VARIANTS);
        self.positive(&policy.get("minReplicas"));
        self.positive(&policy.get("evictAfterOOMSeconds"));
        for requirement in policy.get("evictionRequirements").items() {
            let change = requirement.get("changeRequirement");
            self.required(&requirement.get("resources"));
            self.required(&change);
            self.one_of(&change, &["TargetHigherThanRequests", "TargetLowerThanRequests"]);
        }
    }

    fn container_policy(&mut self, policy: &Field<'_>) {
        let (mode, values) = (policy.get("mode"), policy.get("controlledValues"));
        self.container_name(&policy.get("containerName"));
        self.one_of(&mode, &["Auto", "Off"]);
        self.one_of(&values, &["RequestsAndLimits", "RequestsOnly"]);
        if mode.value == "Off" && values.value == "RequestsAndLimits" {
            self.refuse(&values, "is RequestsAndLimits beside the mode \"Off\"", "Remove controlledValues.".into());
        }
        policy.get("controlledResources").items().for_each(|resource| self.controlled_resource(&resource));
        let bounds = [policy.get("minAllowed"), policy.get("maxAllowed")];
        for name in bounds.iter().filter_map(|it| it.value.as_object()).flat_map(|it| it.keys()).unique() {
            let [min, max] = bounds.each_ref().map(|it| it.get(name));
            let [low, high] = [&min, &max].map(|it| self.amount(it, Resource::named(name)));
            if low.zip(high).is_some_and(|(low, high)| low > high) {
                let fault = format!("is {}, above the maxAllowed of {}", min.shown(), max.shown());
                self.refuse(&min, &fault, "Lower minAllowed, or raise maxAllowed.".into());
            }
        }
        for (name, least) in [("oomBumpUpRatio", 1.0), ("oomMinBumpUp", 0.0)] {
            if self.amount(&policy.get(name), None).is_some_and(|amount| amount < least) {
                self.refuse(&policy.get(name), &format!("is below {least}"), format!("Set it to {least} or more."));
            }
        }
        self.positive(&policy.get("memoryAggregationIntervalSeconds"));
        self.positive(&policy.get("memoryAggregationIntervalCount"));
        self.startup_boost(&policy.get("startupBoost"));
    }

    fn startup_boost(&mut self, boost: &Field<'_>) {
        let (cpu, types) = (boost.get("cpu"), ["Factor", "Quantity"]);
        let (chosen, factor, quantity) = (cpu.get("type"), cpu.get("factor"), cpu.get("quantity"));
        if cpu.is_set() {
            self.required(&chosen);
        }
        self.one_of(&chosen, &types);
        self.positive(&factor);
        self.amount(&quantity, Some(Resource::Cpu));
        for (r#type, field) in types.into_iter().zip([factor, quantity]) {
            if chosen.value == r#type {
                self.required(&field);
            } else if field.is_set() && types.iter().any(|other| chosen.value == other) {
                self.refuse(&field, &format!("is set beside the type {}", chosen.value), "Remove it.".into());
            }
        }
    }

    fn required(&mut self, field: &Field<'_>) {
        if !field.is_set() || field.value == "" {
            self.refuse(field, "is missing", format!("Set {}.", field.path));
        }
    }

    fn one_of(&mut self, field: &Field<'_>, allowed: &[&str]) {
        if field.value == false && allowed.contains(&"Off") {
            self.refuse(
                field,
                "is false, which is what kubectl sends for an unquoted Off",
                "Write \"Off\" in quotes.".into(),
            );
        } else if field.is_known() && !allowed.iter().any(|it| field.value == it) {
            let fix = format!("Set it to one of {}.", allowed.iter().map(|it| format!("{it:?}")).join(", "));
            self.refuse(field, &format!("cannot be {}", field.shown()), fix);
        }
    }

    fn positive(&mut self, field: &Field<'_>) {
        if field.is_known() && field.value.as_u64().is_none_or(|number| number == 0) {
            self.refuse(
                field,
                &format!("cannot be {}", field.shown()),
                "Set it to a whole number from 1, without quotes.".into(),
            );
        }
    }

    /// In cores or bytes, if it is valid and known.
    fn amount(&mut self, field: &Field<'_>, resource: Option<Resource>) -> Option<f64> {
        let (shown, amount) = (field.shown(), Quantity::deserialize(field.value).ok().and_then(|it| it.value()));
        let (fault, fix) = match (amount, resource) {
            _ if !field.is_known() => return None,
            (None, _) => ("no quantity", "Write it like 250m or 512Mi.".to_owned()),
            (Some(bytes), Some(Resource::Memory)) if bytes.fract() != 0.0 => {
                let fix = match field.value.as_str().and_then(|it| it.strip_suffix('m')) {
                    Some(number) => format!("Write {}Mi: m stands for thousandths of a byte.", clipped(number)),
                    None => format!("Round it, for instance to {}Mi.", (bytes / 1_048_576.0).ceil()),
                };
                ("no whole number of bytes", fix)
            }
            (Some(cores), Some(Resource::Cpu)) if (cores * 1e3).round() / 1e3 != cores => {
                ("no whole number of millicores", "Round it to millicores.".to_owned())
            }
            _ if field.value.is_f64() => ("a fraction without quotes", format!("Write \"{shown}\" in quotes.")),
            _ => return amount,
        };
        self.refuse(field, &format!("is {shown}, which is {fault}"), fix);
        None
    }
}
