//! Findings, each with its fix.

use itertools::Itertools;

use super::table::{Columns, Table, age, or_dash};
use super::terminal::{DIM, paint, severity};
use crate::model::{Time, reference};
use crate::rules::findings::Finding;

/// The worst first. `now` is `None` where there is no history to date them by.
pub fn findings_table(findings: &[Finding], columns: Columns, now: Option<Time>) -> String {
    let table = Table::new(&["SEVERITY", "CLUSTER", "NAMESPACE", "OBJECT", "REASON", "AGE"]);
    let mut table = table.with(columns).only_if(now.is_some(), "AGE");
    for finding in
        findings.iter().sorted_by_key(|it| (it.severity, &it.cluster_name, &it.object.namespace, &it.object.name))
    {
        let cells = [
            severity(finding.severity),
            or_dash(finding.cluster_name.as_ref()),
            finding.object.namespace.to_string(),
            reference(&finding.object),
            finding.reason.to_string(),
            age(finding.since, now.unwrap_or_default()),
        ];
        let mut lines = vec![finding.message.clone(), paint(DIM, format_args!("Fix: {}", finding.fix))];
        lines.extend(finding.accepted.as_ref().map(|why| format!("Accepted: {why}")));
        let root = finding.root.as_ref().map(|root| format!(", rendered from {root}")).unwrap_or_default();
        let place = finding.file.as_ref().zip(finding.line);
        lines.extend(place.map(|(file, line)| paint(DIM, format_args!("In {file}:{line}{root}"))));
        table.row_with(cells, lines);
    }
    table.render()
}
