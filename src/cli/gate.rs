//! What makes `findings` and `check` a gate: accepting findings, saying how much was checked, and failing.

use clap::{Args, ValueEnum};
use itertools::Itertools;
use strum::VariantArray;

use super::client::FileNotes;
use super::flags::Format;
use super::outcome::Outcome;
use super::render::report::coverage;
use super::render::terminal;
use crate::model::Severity;
use crate::rules::findings::{Finding, Reason, Tally};

pub const FORMATS: [Format; 3] = [Format::Github, Format::Sarif, Format::Markdown];

#[derive(Args)]
pub struct GateFlags {
    /// List the findings with this id or reason, but let them fail nothing (repeatable)
    #[arg(long, value_name = "ID-OR-REASON", value_delimiter = ',', value_parser = parse_accepted)]
    accept: Vec<String>,
    /// What exits with 1, besides an error
    #[arg(long, value_name = "LEVEL", default_value = "error", value_delimiter = ',')]
    fail_on: Vec<FailOn>,
}

#[derive(ValueEnum, Clone, Copy, PartialEq, Eq)]
enum FailOn {
    Error,
    Warning,
    /// A VPA that could not be checked. For `check`, only one that the change adds or edits
    Unknown,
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
        }
        *unknown = files.doubts.iter().chain(&*unknown).unique().cloned().collect();
    }

    /// `has_unknown` says that a VPA in question could not be checked.
    pub fn outcome(&self, findings: &[Finding], has_unknown: bool) -> Outcome {
        let failing = if self.fail_on.contains(&FailOn::Warning) { Severity::Warning } else { Severity::Error };
        let has_failing = findings.iter().any(|it| it.accepted.is_none() && it.severity <= failing);
        Outcome::error_if(has_failing || has_unknown && self.fail_on.contains(&FailOn::Unknown))
    }
}

/// Ends an answer from files on standard error, unless its format has the same.
pub fn note_tally(tally: &Tally, format: Format) {
    if [Format::Table, Format::Csv, Format::Sarif].contains(&format) {
        coverage(tally).iter().for_each(|line| terminal::note(line));
    }
}

/// Two alternatives may share the object that a finding is on.
pub fn distinct(findings: Vec<Finding>) -> Vec<Finding> {
    findings.into_iter().unique_by(|it| (it.id.clone(), it.message.clone(), it.file.clone(), it.root.clone())).collect()
}
