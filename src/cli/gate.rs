//! What makes `findings` and `check` a gate: accepting findings, placing them in files, and failing.

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use itertools::Itertools;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use strum::VariantArray;

use super::client::{Fetched, FileNotes};
use super::flags::Format;
use super::outcome::Outcome;
use crate::model::{Key, Severity};
use crate::rules::findings::{Finding, Reason};

pub const FORMATS: [Format; 3] = [Format::Github, Format::Sarif, Format::Markdown];

#[derive(Args)]
pub struct GateFlags {
    /// List the findings with this id or reason, but let them fail nothing (repeatable)
    #[arg(long, value_name = "ID-OR-REASON", value_delimiter = ',', value_parser = parse_accepted)]
    accept: Vec<String>,
    /// Exit with 1 from this severity on
    #[arg(long, value_name = "SEVERITY", default_value = "error",
        value_parser = PossibleValuesParser::new(["error", "warning"]).map(|it| if it == "error" { Severity::Error } else { Severity::Warning }))]
    fail_on: Severity,
}

fn parse_accepted(text: &str) -> Result<String, String> {
    let is_known = Reason::VARIANTS.iter().any(|reason| text.split('/').next() == Some(&reason.to_string()));
    is_known.then(|| text.to_owned()).ok_or_else(|| {
        format!(
            "it is no finding's id, which -o json shows, and none of the reasons: {}",
            Reason::VARIANTS.iter().join(", ")
        )
    })
}

impl GateFlags {
    /// Adds to an answer what only this command knows. `lists` are its fields that hold findings.
    pub fn amend<T: DeserializeOwned>(
        &self,
        answer: Fetched<T>,
        lists: &[&str],
        files: &FileNotes,
    ) -> anyhow::Result<Fetched<T>> {
        answer.amended(|answer| {
            let Some(fields) = answer.as_object_mut() else { return };
            let lists = fields.iter_mut().filter(|(name, _)| lists.contains(&name.as_str()));
            let findings = lists.filter_map(|(_, list)| list.as_array_mut()).flatten();
            findings.filter_map(Value::as_object_mut).for_each(|finding| self.amend_finding(finding, files));
            if !files.doubts.is_empty() {
                let own =
                    fields.get("unknown").and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str);
                let all = Value::from_iter(files.doubts.iter().map(String::as_str).chain(own).unique());
                fields.insert("unknown".into(), all);
            }
        })
    }

    fn amend_finding(&self, finding: &mut serde_json::Map<String, Value>, files: &FileNotes) {
        let id = finding.get("id").and_then(Value::as_str).unwrap_or_default();
        let is_under =
            |start: &&String| id.strip_prefix(*start).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'));
        if let Some(accepted) = self.accept.iter().find(is_under) {
            finding.entry("accepted").or_insert(format!("--accept {accepted}").into());
        }
        let object = finding.get("object").and_then(|object| Key::deserialize(object).ok());
        if let Some(location) = object.and_then(|key| files.locations.get(&key)) {
            finding.extend([
                ("file".into(), location.file.trim_start_matches("./").into()),
                ("line".into(), location.line.into()),
            ]);
        }
    }

    pub fn outcome(&self, findings: &[Finding]) -> Outcome {
        Outcome::error_if(findings.iter().any(|it| it.accepted.is_none() && it.severity <= self.fail_on))
    }
}
