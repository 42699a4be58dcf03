//! From a file's bytes, however an editor or a shell saved them, to one JSON text per document.

use std::borrow::Cow;

use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use serde_saphyr::{DuplicateKeyPolicy, NonFiniteFloatPolicy, Spanned};

use super::error::SyntaxError;
use crate::budget;
use crate::model::decode::without_position;

/// Deep enough for any CRD's schema.
const MAX_DEPTH: usize = 100;
/// The YAML parser recurses, and at that depth can outgrow a thread's usual 2 MiB.
const YAML_STACK_BYTES: usize = 32 << 20;
/// What aliases may add to a file.
const MAX_ALIAS_NODES: usize = 100_000;
const MAX_ALIAS_BYTES: usize = 16 << 20;

/// Text that is near a fault and likely to be its cause, and what to do about it.
const LIKELY_CAUSES: [(&str, &str); 5] = [
    ("{{", "if this is a Helm template, pass what `helm template` renders"),
    ("\u{a0}", "replace the no-break space there with a plain one"),
    ("```", "take out the Markdown fence"),
    ("<<<<<<<", "resolve the merge conflict"),
    ("// ", "JSON has no comments, and YAML's start with #"),
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Booleans {
    TrueAndFalse,
    /// Also YAML 1.1's `Off`, `yes` and the like.
    AsKubectl,
}

#[derive(Clone, Copy)]
struct Dialect {
    duplicate_keys: DuplicateKeyPolicy,
    booleans: Booleans,
}

pub struct Document {
    pub json: String,
    /// The line on which the document starts.
    pub line: u64,
}

/// UTF-8, or UTF-16 by its byte order mark. Other bytes can only be in comments and annotations,
/// since names are ASCII, so they are replaced rather than refused.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

pub fn documents(text: &str) -> Result<Vec<Document>, SyntaxError> {
    split(text, Dialect { duplicate_keys: DuplicateKeyPolicy::Error, booleans: Booleans::TrueAndFalse })
}

/// As [`documents`], but a key may be repeated: charts do that to labels, and kubectl lets them.
pub fn manifests(text: &str, booleans: Booleans) -> Result<Vec<Document>, SyntaxError> {
    split(text, Dialect { duplicate_keys: DuplicateKeyPolicy::PassThrough, booleans })
}

fn split(text: &str, dialect: Dialect) -> Result<Vec<Document>, SyntaxError> {
    // Each of several files that were joined has a byte order mark, and DOS tools end one with a ^Z.
    let marks = ['\u{feff}', '\u{1a}'];
    let text: &str = &if text.contains(marks) { Cow::Owned(text.replace(marks, "")) } else { Cow::Borrowed(text) };
    if !text.trim_start().starts_with(['{', '[']) || text.trim_start().starts_with("{{") {
        return yaml(text, dialect);
    }
    // YAML's flow style starts the same way.
    json(text).or_else(|error| yaml(text, dialect).map_err(|_| error))
}

/// `place` is a line and a column.
fn fault(text: &str, format: &'static str, cause: &str, place: Option<(usize, usize)>) -> SyntaxError {
    let Some((line, column)) = place else {
        return SyntaxError::Invalid { format, position: String::new(), cause: cause.into() };
    };
    // A parser may notice only a line or two later.
    let near = || text.lines().take(line).skip(line.saturating_sub(3));
    let likely = LIKELY_CAUSES.iter().find(|(sign, _)| near().any(|line| line.contains(sign)));
    let advice = likely.map(|(_, advice)| format!("; {advice}")).unwrap_or_default();
    SyntaxError::Invalid {
        format,
        position: format!(" at line {line}, column {column}"),
        cause: format!("{cause}{advice}"),
    }
}

fn json_fault(text: &str, error: &serde_json::Error) -> SyntaxError {
    let cause = if error.is_eof() { "it is cut short".into() } else { without_position(error) };
    fault(text, "JSON", &cause, Some((error.line(), error.column())))
}

/// Transcoding leaves only the error's text, to which each level around the fault adds its place.
fn yaml_fault(text: &str, error: &serde_saphyr::Error) -> SyntaxError {
    let message = error.to_string();
    let (cause, places) = message.split_once(" at line ").unwrap_or((&message, ""));
    let mut numbers = places.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok());
    let place = numbers.next().zip(numbers.next());
    let line = place.map(|(line, _)| format!(" at line {line}")).unwrap_or_default();
    if cause.contains("Depth {") || cause.contains("recursion limit") {
        SyntaxError::OverLimit(format!("the YAML{line} is nested more than {MAX_DEPTH} deep"))
    } else if cause.contains("budget breached") || cause.contains("alias replay") || cause.contains("alias expansion") {
        let (nodes, mebibytes) = (MAX_ALIAS_NODES, MAX_ALIAS_BYTES >> 20);
        SyntaxError::OverLimit(format!(
            "aliases of the YAML{line} expand to more than {nodes} values or {mebibytes} MiB"
        ))
    } else {
        // What follows these words is advice to a programmer.
        let cause = [", set ", " (defined"].iter().fold(cause, |cause, rest| cause.split(rest).next().unwrap_or(cause));
        fault(text, "YAML", cause, place)
    }
}

fn json(text: &str) -> Result<Vec<Document>, SyntaxError> {
    let mut stream = serde_json::Deserializer::from_str(text).into_iter::<&RawValue>();
    let (mut documents, mut counted, mut line) = (Vec::new(), 0, 1);
    while let Some(document) = stream.next() {
        budget::check()?;
        let json = document.map_err(|error| json_fault(text, &error))?.get();
        let start = stream.byte_offset().saturating_sub(json.len());
        line += text.get(counted..start).map_or(0, |before| before.matches('\n').count() as u64);
        counted = start;
        documents.push(Document { json: json.to_owned(), line });
    }
    Ok(documents)
}

/// A YAML document written straight out as JSON: a tree of a large dump would take gigabytes.
struct AsJson(String);

/// Ends the parsing when its budget is spent.
struct Budgeted(Vec<u8>);

impl std::io::Write for Budgeted {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        budget::check().map_err(std::io::Error::other)?;
        self.0.write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

impl<'de> Deserialize<'de> for AsJson {
    fn deserialize<D: Deserializer<'de>>(yaml: D) -> Result<Self, D::Error> {
        let mut json = Budgeted(Vec::new());
        serde_transcode::transcode(yaml, &mut serde_json::Serializer::new(&mut json))
            .map_err(serde::de::Error::custom)?;
        String::from_utf8(json.0).map(Self).map_err(serde::de::Error::custom)
    }
}

fn yaml(text: &str, dialect: Dialect) -> Result<Vec<Document>, SyntaxError> {
    budget::with_stack(YAML_STACK_BYTES, || parse_yaml(text, dialect)).map_err(SyntaxError::NoParser)?
}

fn parse_yaml(text: &str, dialect: Dialect) -> Result<Vec<Document>, SyntaxError> {
    let options = serde_saphyr::options! {
        with_snippet: false,
        duplicate_keys: dialect.duplicate_keys,
        // If comments were kept, more than 32 lines of them in a row could be an error.
        emit_comments: false,
        ignore_binary_tag_for_string: true,
        strict_booleans: dialect.booleans == Booleans::TrueAndFalse,
        non_finite_float_policy: NonFiniteFloatPolicy::AsString,
        budget: serde_saphyr::budget! {
            max_depth: MAX_DEPTH,
            max_documents: usize::MAX,
            max_events: usize::MAX,
            max_anchors: usize::MAX,
            max_aliases: text.len() + MAX_ALIAS_NODES,
            max_merge_keys: text.len() + MAX_ALIAS_NODES,
            max_recorded_anchor_events: 2 * (text.len() + MAX_ALIAS_NODES),
            max_nodes: text.len() + MAX_ALIAS_NODES,
            max_total_scalar_bytes: text.len() + MAX_ALIAS_BYTES,
            enforce_alias_anchor_ratio: false,
        },
    };
    let documents: Vec<Spanned<AsJson>> =
        serde_saphyr::from_multiple_with_options(text, options).map_err(|error| yaml_fault(text, &error))?;
    Ok(Vec::from_iter(documents.into_iter().map(|it| Document { json: it.value.0, line: it.referenced.line() })))
}
