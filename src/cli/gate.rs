//! What makes `findings` and `check` a gate: accepting findings, placing them in files, and failing.

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use itertools::Itertools;
use strum::VariantArray;

use super::client::FileNotes;
use super::flags::Format;
use super::outcome::Outcome;
use crate::model::Severity;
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
    /// Adds to an answer's findings and unknowns what only this command knows.
    pub fn amend<'a>(
        &self,
        findings: impl IntoIterator<Item = &'a mut Finding>,
        unknown: &mut Vec<String>,
        files: &FileNotes,
    ) {
        for finding in findings {
            let is_under = |start: &&String| {
                finding.id.strip_prefix(*start).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
            };
            if let Some(accepted) = self.accept.iter().find(is_under) {
                finding.accepted.get_or_insert_with(|| format!("--accept {accepted}"));
            }
            if let Some(location) = files.locations.get(&finding.object) {
                (finding.file, finding.line) =
                    (Some(location.file.trim_start_matches("./").into()), Some(location.line));
            }
        }
        *unknown = files.doubts.iter().chain(&*unknown).unique().cloned().collect();
    }

    pub fn outcome(&self, findings: &[Finding]) -> Outcome {
        Outcome::error_if(findings.iter().any(|it| it.accepted.is_none() && it.severity <= self.fail_on))
    }
}
