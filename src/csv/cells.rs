//! Cells that a spreadsheet shows as they are, and the table that holds them.

use serde_json::Value;

use crate::model::escaping::plain_lines;

/// A spreadsheet takes these for the start of a formula, the wide forms in some languages.
const FORMULA_SIGNS: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];
const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

pub fn text(text: &str) -> String {
    let is_formula = text.trim_start().starts_with(FORMULA_SIGNS) || text.starts_with(['\t', '\r', '\n']);
    // `007`, `1.10` and `1-2` would be shown as another number, or as a date.
    let is_numeric =
        text.contains(|it: char| it.is_ascii_digit()) && text.chars().all(|it| "0123456789.,:/-+eE% ".contains(it));
    // So would `mar-1`.
    let word = text.trim_matches(|it: char| it.is_ascii_digit() || "-/. ".contains(it)).to_lowercase();
    let is_date = word.len() < text.len() && word.len() >= 3 && MONTHS.iter().any(|month| month.starts_with(&word));
    let is_shown_as_it_is = text.len() < 12 && text.parse::<f64>().is_ok_and(|number| number.to_string() == text);
    format!("{}{}", if is_formula || is_date || is_numeric && !is_shown_as_it_is { "'" } else { "" }, plain_lines(text))
}

pub fn value(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(string) => text(string),
        Value::Number(number) => number.to_string(),
        other => text(&other.to_string()),
    }
}

/// All but numbers are quoted, so that a spreadsheet which splits at semicolons leaves them whole.
pub fn table(rows: impl IntoIterator<Item = Vec<String>>) -> anyhow::Result<String> {
    let mut writer = csv::WriterBuilder::new().quote_style(csv::QuoteStyle::NonNumeric).from_writer(Vec::new());
    rows.into_iter().try_for_each(|row| writer.write_record(row))?;
    Ok(String::from_utf8(writer.into_inner()?)?)
}

/// The headings of several clusters' rows. Each of those gets its first cell from [`in_cluster`].
pub fn by_cluster(is_several: bool, headings: Vec<String>) -> Vec<String> {
    in_cluster(is_several.then_some("clusterName"), headings)
}

pub fn in_cluster(cluster: Option<&str>, row: Vec<String>) -> Vec<String> {
    cluster.map(text).into_iter().chain(row).collect()
}

pub fn optional(it: Option<&str>) -> String {
    text(it.unwrap_or_default())
}
