//! Aligned columns, and the short forms that go in them.

use std::fmt::Display;

use unicode_width::UnicodeWidthStr;

use super::terminal::{self, BOLD, paint};
use crate::model::{Quantity, Resource, Time};

/// Any narrower, a wrapped column is harder to read than an overlong line.
const MIN_WRAPPED: usize = 24;

#[derive(Default)]
pub struct Table {
    /// The cells, and the lines below them.
    rows: Vec<(Vec<String>, Vec<String>)>,
    hidden: Vec<usize>,
    headings: Vec<&'static str>,
}

/// Which of the columns that say where a row is from are shown.
#[derive(Clone, Copy, Default)]
pub struct Columns {
    pub cluster: bool,
    pub namespace: bool,
}

fn width(cell: &str) -> usize {
    anstream::adapter::strip_str(cell).map(UnicodeWidthStr::width).sum()
}

/// Breaks text that starts in column `indent` at spaces, to fit the terminal.
pub fn wrap(text: &str, indent: usize) -> String {
    let room = terminal::columns().map(|columns| columns.saturating_sub(indent));
    let Some(room) = room.filter(|room| *room >= MIN_WRAPPED) else { return text.to_owned() };
    let mut lines: Vec<String> = Vec::new();
    for word in text.split(' ') {
        match lines.last_mut().filter(|line| width(line) + 1 + width(word) <= room) {
            Some(line) => line.extend([" ", word]),
            None => lines.push(word.to_owned()),
        }
    }
    lines.join(&format!("\n{}", " ".repeat(indent)))
}

impl Table {
    pub fn new(headings: &[&'static str]) -> Self {
        Self { headings: headings.to_vec(), ..Self::default() }
    }

    pub fn only_if(mut self, is_shown: bool, heading: &str) -> Self {
        self.hidden.extend(self.headings.iter().position(|it| *it == heading).filter(|_| !is_shown));
        self
    }

    pub fn with(self, columns: Columns) -> Self {
        self.only_if(columns.cluster, "CLUSTER").only_if(columns.namespace, "NAMESPACE")
    }

    pub fn row(&mut self, cells: impl Into<Vec<String>>) {
        self.row_with(cells, Vec::new());
    }

    pub fn row_with(&mut self, cells: impl Into<Vec<String>>, below: Vec<String>) {
        self.rows.push((cells.into(), below));
    }

    /// Without rows it is empty, headings and all.
    pub fn render(mut self) -> String {
        if !self.rows.is_empty() && !self.headings.is_empty() {
            self.rows.insert(0, (self.headings.iter().map(|it| paint(BOLD, it)).collect(), Vec::new()));
        }
        let columns = self.rows.iter().map(|(cells, _)| cells.len()).max().unwrap_or(0);
        let widest =
            |column: usize| self.rows.iter().filter_map(|(cells, _)| cells.get(column)).map(|cell| width(cell)).max();
        let widths: Vec<usize> = (0..columns).map(|column| widest(column).unwrap_or(0)).collect();
        let mut text = String::new();
        for (cells, below) in &self.rows {
            let shown = cells.iter().zip(&widths).enumerate().filter(|(column, _)| !self.hidden.contains(column));
            let mut shown: Vec<(&String, &usize)> = shown.map(|(_, cell)| cell).collect();
            let last = shown.pop().map_or("", |(cell, _)| cell);
            let mut line: String =
                shown.iter().map(|(cell, widest)| format!("{cell}{}", " ".repeat(*widest - width(cell) + 3))).collect();
            line += &wrap(last, width(&line));
            text.extend([line.trim_end(), "\n"]);
            text.extend(below.iter().map(|line| format!("  {}\n", wrap(line, 2))));
        }
        text
    }
}

pub fn or_dash(value: Option<impl Display>) -> String {
    value.map_or_else(|| "-".into(), |value| value.to_string())
}

pub fn age(since: Option<Time>, now: Time) -> String {
    or_dash(since.map(|since| match now.since(since).as_secs() {
        seconds @ ..120 => format!("{seconds}s"),
        seconds @ ..7_200 => format!("{}m", seconds / 60),
        seconds @ ..172_800 => format!("{}h", seconds / 3_600),
        seconds => format!("{}d", seconds / 86_400),
    }))
}

/// The recommender writes memory in bytes, which nobody can read.
pub fn amount(resource: &str, quantity: &Quantity) -> String {
    let bytes = quantity.value().filter(|_| resource == Resource::Memory.name());
    bytes.map_or_else(|| quantity.0.to_string(), |bytes| Resource::Memory.show(bytes))
}
