//! Findings for a CI system: GitHub's annotations, SARIF, and a comment in Markdown.
//!
//! Control characters are escaped already. Each format here escapes what it would act on itself.

use itertools::Itertools;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::{plans, terminal};
use crate::cli::flags::Format;
use crate::model::{Key, Severity, count};
use crate::rules::findings::{Finding, Tally};
use crate::rules::plans::Plan;

/// The limit on each section, so that a comment stays under GitHub's limit of 65,536 characters.
const MAX_SECTION_BYTES: usize = 15_000;
const MAX_UNREAD: usize = 10;
const IN_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

#[derive(Default)]
pub struct Report<'a> {
    /// One sentence on the whole.
    pub summary: String,
    pub findings: &'a [Finding],
    pub cleared: &'a [Finding],
    pub unmanaged: &'a [Key],
    pub plan: &'a [Plan],
    pub unknown: &'a [String],
    /// Only an answer from files shows its count of VPAs.
    pub tally: Option<&'a Tally>,
}

/// The last lines of an answer from files.
pub fn coverage(tally: &Tally) -> Vec<String> {
    let named = tally.unread.iter().take(MAX_UNREAD).join(", ");
    let unread = match tally.unread.len() {
        0 => None,
        1..=MAX_UNREAD => Some(format!("VPAs that were not read seem to be in {named}")),
        all => Some(format!(
            "VPAs that were not read seem to be in {named} and {}, which -o json lists",
            count(all - MAX_UNREAD, "other file")
        )),
    };
    unread.into_iter().chain([tally.to_string()]).collect()
}

fn subject(Finding { object, cluster_name, root, .. }: &Finding) -> String {
    let cluster = cluster_name.as_ref().map(|cluster| format!(" in cluster {cluster}"));
    format!("{object}{}", cluster.or(root.as_ref().map(|root| format!(" of {root}"))).unwrap_or_default())
}

fn text(finding: &Finding) -> String {
    let accepted = finding.accepted.as_ref().map(|why| format!(" Accepted: {why}")).unwrap_or_default();
    format!("{}: {} Fix: {}{accepted}", subject(finding), finding.message, finding.fix)
}

impl Report<'_> {
    /// `None` for a format that is not one of these.
    pub fn render(&self, format: Format) -> Option<String> {
        match format {
            Format::Github => Some(self.github()),
            Format::Sarif => Some(terminal::json(&self.sarif())),
            Format::Markdown => Some(self.markdown()),
            _ => None,
        }
    }

    fn worst_first(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().sorted_by_key(|it| (it.accepted.is_some(), it.severity))
    }

    fn coverage(&self) -> impl Iterator<Item = String> {
        self.tally.into_iter().flat_map(coverage)
    }

    fn remarks(&self) -> impl Iterator<Item = String> {
        let unmanaged = self.unmanaged.iter().map(|workload| format!("{workload} loses its VPA."));
        let plans = self.plan.iter().filter_map(|plan| Some(format!("{}: {}", plan.vpa, plans::summary(plan)?)));
        unmanaged.chain(plans).chain(self.unknown.iter().map(|cause| format!("Unknown: {cause}")))
    }

    fn github(&self) -> String {
        let data = |text: &str| text.replace('%', "%25");
        let annotations = self.worst_first().map(|finding| {
            let level = match finding.severity {
                severity @ (Severity::Error | Severity::Warning) if finding.accepted.is_none() => severity.to_string(),
                _ => "notice".to_owned(),
            };
            let place = finding.file.as_ref().zip(finding.line).map(|(file, line)| {
                format!("file={},line={line},", data(file).replace(':', "%3A").replace(',', "%2C"))
            });
            format!("::{level} {}title={}::{}\n", place.unwrap_or_default(), finding.reason, data(&text(finding)))
        });
        let remarks = self.remarks().map(|remark| format!("::notice title=vpa-index::{}\n", data(&remark)));
        // The runner takes `##[` for a command anywhere in a line, and a file's name may hold that.
        let tally = self.coverage().map(|line| line.replace("##[", "## [") + "\n");
        annotations.chain(remarks).chain([format!("{}\n", self.summary)]).chain(tally).collect()
    }

    fn sarif(&self) -> Value {
        // Braces would be placeholders, and `[text](target)` a link.
        let message = |text: &str| json!({"text": text.replace('{', "{{").replace('}', "}}").replace("](", "] (")});
        let results = self.worst_first().map(|finding| {
            let Key { kind, namespace, name } = &finding.object;
            let cluster = finding.cluster_name.as_ref().map(|cluster| format!("{cluster}/")).unwrap_or_default();
            let object =
                json!([{"kind": "resource", "fullyQualifiedName": format!("{cluster}{kind}/{namespace}/{name}")}]);
            // GitHub refuses all results if one has no file, and takes a path that does not exist.
            let file =
                finding.file.clone().unwrap_or_else(|| format!("cluster/{cluster}{namespace}/{}/{name}", kind.name));
            let location = json!({"logicalLocations": object, "physicalLocation": {
                "artifactLocation": {"uri": utf8_percent_encode(&file, IN_PATH).to_string()},
                "region": {"startLine": finding.line.unwrap_or(1)},
            }});
            let root = finding.root.as_ref().map(|root| format!("{root}/")).unwrap_or_default();
            let suppressions = finding.accepted.iter().map(|why| json!({"kind": "external", "justification": why}));
            let is_note = finding.severity == Severity::Info || finding.accepted.is_some();
            json!({
                "ruleId": finding.reason,
                "level": if is_note { json!("note") } else { json!(finding.severity) },
                "message": message(&text(finding)),
                "locations": [location],
                "partialFingerprints": {"findingId/v1": cluster + &root + &finding.id},
                "suppressions": Value::from_iter(suppressions),
            })
        });
        let rules = self.findings.iter().map(|it| it.reason).unique().map(|reason| json!({"id": reason}));
        let remarks = self.remarks().map(|remark| json!({"level": "warning", "message": message(&remark)}));
        let remarks = remarks.chain(self.coverage().map(|it| json!({"level": "note", "message": message(&it)})));
        json!({
            "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
            "version": "2.1.0",
            "runs": [{
                "tool": {"driver": {"name": "vpa-index", "version": env!("CARGO_PKG_VERSION"), "rules": Value::from_iter(rules)}},
                "invocations": [{"executionSuccessful": true, "toolExecutionNotifications": Value::from_iter(remarks)}],
                "results": Value::from_iter(results),
            }],
        })
    }

    fn markdown(&self) -> String {
        let findings = self.worst_first().map(|it| {
            let place =
                it.file.as_ref().zip(it.line).map(|(file, line)| format!(" in {}", code(&format!("{file}:{line}"))));
            let accepted =
                it.accepted.as_ref().map(|why| format!("\n  - Accepted: {}", prose(why))).unwrap_or_default();
            let (object, message, fix) = (code(&subject(it)), prose(&it.message), prose(&it.fix));
            format!(
                "**{}: {}** on {object}{}\n  - {message}\n  - Fix: {fix}{accepted}",
                it.severity,
                it.reason,
                place.unwrap_or_default()
            )
        });
        let cleared = self.cleared.iter().map(|it| format!("{} on {}", it.reason, code(&it.object.to_string())));
        let plans = self
            .plan
            .iter()
            .filter_map(|it| Some(format!("{}: {}", code(&it.vpa.to_string()), prose(&plans::summary(it)?))));
        let sections = [
            section("Findings", findings.collect()),
            section("Cleared", cleared.collect()),
            section("Lose their VPA", self.unmanaged.iter().map(|it| code(&it.to_string())).collect()),
            section("What VPA will do", plans.collect()),
            section("Not checked", self.unknown.iter().map(|it| prose(it)).collect()),
        ];
        let tally = self.coverage().map(|line| format!("\n{}\n", prose(&line))).join("");
        format!("### vpa-index\n\n{}\n{}{tally}", prose(&self.summary), sections.concat())
    }
}

fn section(title: &str, items: Vec<String>) -> String {
    let mut list = String::new();
    for (place, item) in items.iter().enumerate() {
        if list.len() + item.len() > MAX_SECTION_BYTES {
            list += &format!("- and {}\n", count(items.len() - place, "other"));
            break;
        }
        list += &format!("- {item}\n");
    }
    if items.is_empty() { list } else { format!("\n#### {title}\n\n{list}") }
}

fn code(text: &str) -> String {
    format!("` {} `", text.replace('`', ""))
}

/// A word that could be markup, a link or a mention goes into a code span, where it is none of them.
fn prose(text: &str) -> String {
    let is_plain = |word: &str| {
        let word = word.trim_end_matches(['.', ',', ':', ';']);
        !word.starts_with('-') && word.chars().all(|it| it.is_alphanumeric() || "\"'()-/".contains(it))
    };
    let mut is_in_braces = false;
    let runs = text.split_whitespace().chunk_by(|word| {
        let is_code = is_in_braces || !is_plain(word);
        is_in_braces = (is_in_braces || word.contains('{')) && !word.contains('}');
        is_code
    });
    runs.into_iter()
        .map(|(is_code, mut words)| if is_code { code(&words.join(" ")) } else { words.join(" ") })
        .join(" ")
}
