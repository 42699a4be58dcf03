//! Findings, each with its fix.

use itertools::Itertools;

use super::table::{Table, age, reference};
use super::terminal::{DIM, paint, severity};
use crate::model::Time;
use crate::rules::findings::Finding;

/// The worst first. `now` is `None` where there is no history to date them by.
pub fn findings_table(findings: &[Finding], with_namespace: bool, now: Option<Time>) -> String {
    let table = Table::new(&["SEVERITY", "NAMESPACE", "OBJECT", "REASON", "AGE"]);
    let mut table = table.only_if(with_namespace, "NAMESPACE").only_if(now.is_some(), "AGE");
    for finding in findings.iter().sorted_by_key(|it| (it.severity, &it.object.namespace, &it.object.name)) {
        let cells = [
            severity(finding.severity),
            finding.object.namespace.clone(),
            reference(&finding.object),
            finding.reason.to_string(),
            age(finding.since, now.unwrap_or_default()),
        ];
        let mut lines = vec![finding.message.clone(), paint(DIM, format_args!("Fix: {}", finding.fix))];
        lines.extend(finding.accepted.as_ref().map(|why| format!("Accepted: {why}")));
        lines.extend(
            finding.file.as_ref().zip(finding.line).map(|(file, line)| paint(DIM, format_args!("In {file}:{line}"))),
        );
        table.row_with(cells, lines);
    }
    table.render()
}
