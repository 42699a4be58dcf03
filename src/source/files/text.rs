//! From a file's bytes, however an editor or a shell saved them, to one JSON text per document.

use std::borrow::Cow;

use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use serde_saphyr::{NonFiniteFloatPolicy, Spanned};

/// Deep enough for any CRD's schema.
const MAX_DEPTH: usize = 100;
/// What aliases may add to a file.
const MAX_ALIAS_NODES: usize = 500_000;
const MAX_ALIAS_BYTES: usize = 16 << 20;

pub struct Document {
    pub json: String,
    /// Where it starts.
    pub line: u64,
}

/// UTF-8 or UTF-16, with or without a byte order mark. Other bytes can only be in comments and
/// annotations, since names are ASCII, so they are replaced rather than refused.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    let utf16 = |unit: fn([u8; 2]) -> u16| {
        let units: Vec<u16> = bytes.as_chunks().0.iter().copied().map(unit).collect();
        Cow::Owned(String::from_utf16_lossy(&units))
    };
    let text = match bytes {
        [0xff, 0xfe, ..] | [1..=0xff, 0, ..] => utf16(u16::from_le_bytes),
        [0xfe, 0xff, ..] | [0, 1..=0xff, ..] => utf16(u16::from_be_bytes),
        _ => String::from_utf8_lossy(bytes),
    };
    // Files that were joined have a mark at the start of each part, and DOS tools end with a ^Z.
    let is_noise = |c: char| c == '\u{feff}' || c == '\u{1a}';
    if text.contains(is_noise) { text.replace(is_noise, "").into() } else { text }
}

/// The error names the line and the cause, and quotes nothing: a manifest may hold secrets.
pub fn documents(text: &str) -> Result<Vec<Document>, String> {
    if !text.trim_start().starts_with(['{', '[']) {
        return yaml(text);
    }
    // YAML's flow style starts the same way.
    json(text).or_else(|error| yaml(text).map_err(|_| error))
}

fn json(text: &str) -> Result<Vec<Document>, String> {
    let mut stream = serde_json::Deserializer::from_str(text).into_iter::<&RawValue>();
    let (mut documents, mut counted, mut line) = (Vec::new(), 0, 1);
    while let Some(document) = stream.next() {
        let json = document.map_err(|error| format!("not valid JSON: {error}"))?.get();
        let start = stream.byte_offset().saturating_sub(json.len());
        line += text.get(counted..start).map_or(0, |before| before.matches('\n').count() as u64);
        counted = start;
        documents.push(Document { json: json.to_owned(), line });
    }
    Ok(documents)
}

/// A YAML document written straight out as JSON: a tree of a large dump would take gigabytes.
struct AsJson(String);

impl<'de> Deserialize<'de> for AsJson {
    fn deserialize<D: Deserializer<'de>>(yaml: D) -> Result<Self, D::Error> {
        let mut json = Vec::new();
        serde_transcode::transcode(yaml, &mut serde_json::Serializer::new(&mut json))
            .map_err(serde::de::Error::custom)?;
        String::from_utf8(json).map(Self).map_err(serde::de::Error::custom)
    }
}

fn yaml(text: &str) -> Result<Vec<Document>, String> {
    let options = serde_saphyr::options! {
        with_snippet: false,
        // `updateMode: Off` means the mode, not YAML 1.1's false.
        strict_booleans: true,
        non_finite_float_policy: NonFiniteFloatPolicy::AsString,
        budget: serde_saphyr::budget! {
            max_depth: MAX_DEPTH,
            max_documents: usize::MAX,
            max_events: usize::MAX,
            max_nodes: text.len() + MAX_ALIAS_NODES,
            max_total_scalar_bytes: text.len() + MAX_ALIAS_BYTES,
            enforce_alias_anchor_ratio: false,
        },
    };
    let documents: Vec<Spanned<AsJson>> =
        serde_saphyr::from_multiple_with_options(text, options).map_err(|error| format!("not valid YAML: {error}"))?;
    Ok(Vec::from_iter(documents.into_iter().map(|it| Document { json: it.value.0, line: it.referenced.line() })))
}
