//! Cuts a stream of audit entries into the JSON of each, without the parts that make an entry large.
//!
//! One entry can hold a whole collection of pods, and a tenant chooses the shape of its request. serde could
//! skip those too, but could not go on after an entry that it fails on. So this only follows quotes and
//! brackets, and leaves the parsing of what is kept to serde.

use crate::model::Channel;

/// A field that is still larger once it is pruned is dropped, as an API server's own truncation drops it.
const MAX_FIELD_BYTES: usize = 8 << 20;
const MAX_ENTRY_BYTES: usize = 3 * MAX_FIELD_BYTES;

/// The fields of an entry that hold Kubernetes objects.
const PRUNED: [&str; 3] = ["requestObject", "responseObject", "responseStatus"];
/// The keys that are read within the [`PRUNED`] fields, at any depth. The value of any other becomes `null`.
const KEPT: [&str; 11] = [
    "code",
    "deleteOptions",
    "deletionTimestamp",
    "details",
    "dryRun",
    "items",
    "metadata",
    "name",
    "namespace",
    "resourceVersion",
    "uid",
];

const CUT_SHORT: &str = "it is cut short";

/// An entry, or the reason why what stands in its place is none.
pub struct Found {
    pub line: usize,
    pub channel: Channel,
    pub json: Result<Vec<u8>, &'static str>,
    pub is_truncated: bool,
}

/// Reads EventLists, Events and arrays of them, one after another. A fault costs only its own line.
#[derive(Default)]
pub struct Splitter {
    lines_ended: usize,
    is_within_line: bool,
    skips_line: bool,
    /// The list that is open: an EventList's items, or a bare array.
    list: Option<Channel>,
    entry: Option<PartialEntry>,
}

#[derive(Default)]
struct PartialEntry {
    line: usize,
    json: Vec<u8>,
    depth: usize,
    is_quoted: bool,
    is_escaped: bool,
    /// Where in `json` the last string began, and the value of the entry's last field.
    string_start: usize,
    field_start: usize,
    is_field_pruned: bool,
    /// The depth of the value that is being left out.
    skipped_at: Option<usize>,
    is_truncated: bool,
    /// Whether this is no entry, but only what follows an EventList's items.
    is_envelope: bool,
}

impl PartialEntry {
    fn keep(&mut self, bytes: &[u8]) {
        if self.skipped_at.is_none() {
            self.json.extend_from_slice(bytes);
            if self.json.len().saturating_sub(self.field_start) > MAX_FIELD_BYTES {
                self.json.truncate(self.field_start);
                self.is_truncated = true;
                self.skip_value(1);
            }
        }
    }

    fn skip_value(&mut self, depth: usize) {
        self.json.extend_from_slice(b"null");
        self.skipped_at = Some(depth);
    }

    fn begin_value(&mut self) {
        let key = self.json.get(self.string_start + 1..self.json.len().saturating_sub(1));
        let is_among = |keys: &[&str]| keys.iter().any(|known| Some(known.as_bytes()) == key);
        let (is_pruned, is_kept) = (is_among(&PRUNED), is_among(&KEPT));
        self.json.push(b':');
        if self.depth == 1 {
            (self.field_start, self.is_field_pruned) = (self.json.len(), is_pruned);
        } else if self.is_field_pruned && !is_kept {
            self.skip_value(self.depth);
        }
    }

    fn take(&mut self, byte: u8) {
        if self.is_quoted {
            self.is_quoted = self.is_escaped || byte != b'"';
            self.is_escaped = !self.is_escaped && byte == b'\\';
            return self.keep(&[byte]);
        }
        if matches!(byte, b',' | b'}' | b']') && self.skipped_at == Some(self.depth) {
            self.skipped_at = None;
        }
        match byte {
            b':' if self.skipped_at.is_none() => return self.begin_value(),
            b'"' => (self.is_quoted, self.string_start) = (true, self.json.len()),
            b'{' | b'[' => self.depth += 1,
            b'}' | b']' => self.depth = self.depth.saturating_sub(1),
            _ if byte.is_ascii_whitespace() => return,
            _ => {}
        }
        self.keep(&[byte]);
    }
}

impl Splitter {
    /// Consumes `bytes` up to the end of the next entry, or all of them if none ends there.
    pub fn next(&mut self, bytes: &mut &[u8]) -> Option<Found> {
        loop {
            if let Some(entry) = self.entry.as_mut().filter(|entry| entry.is_quoted && !entry.is_escaped) {
                let plain = memchr::memchr3(b'"', b'\\', b'\n', bytes).unwrap_or(bytes.len());
                entry.keep(bytes.split_off(..plain)?);
            }
            let byte = *bytes.split_off_first()?;
            let found = self.take(byte);
            self.is_within_line = byte != b'\n';
            self.skips_line &= self.is_within_line;
            self.lines_ended += usize::from(!self.is_within_line);
            if found.is_some() {
                return found;
            }
        }
    }

    /// The fault, if the stream has ended inside an entry or a list.
    pub fn finish(&mut self) -> Option<Found> {
        (self.entry.is_some() || self.list.is_some()).then(|| self.fault(CUT_SHORT))
    }

    pub fn held_bytes(&self) -> usize {
        self.entry.as_ref().map_or(0, |entry| entry.json.len())
    }

    fn take(&mut self, byte: u8) -> Option<Found> {
        let Some(entry) = &mut self.entry else { return self.take_between_entries(byte) };
        match byte {
            b'\n' if entry.is_quoted => return Some(self.fault(CUT_SHORT)),
            // Within an entry that spans lines, a nested object is indented.
            b'{' if !self.is_within_line => {
                let fault = self.fault(CUT_SHORT);
                self.take_between_entries(byte);
                return Some(fault);
            }
            b'[' if !entry.is_quoted && entry.depth == 1 && entry.json.ends_with(b"\"items\":") => {
                (self.list, self.entry) = (Some(Channel::AuditWebhook), None);
                return None;
            }
            _ if entry.json.len() > MAX_ENTRY_BYTES => {
                self.skips_line = true;
                return Some(self.fault("it is too large"));
            }
            _ => entry.take(byte),
        }
        let PartialEntry { line, json, is_truncated, .. } =
            self.entry.take_if(|entry| entry.depth == 0).filter(|entry| !entry.is_envelope)?;
        Some(Found { line, channel: self.list.unwrap_or(Channel::AuditLog), json: Ok(json), is_truncated })
    }

    fn take_between_entries(&mut self, byte: u8) -> Option<Found> {
        let opened =
            || PartialEntry { line: self.lines_ended + 1, json: vec![b'{'], depth: 1, ..PartialEntry::default() };
        match (byte, self.list) {
            _ if self.skips_line || byte == b',' || byte.is_ascii_whitespace() => {}
            (b'{', _) => self.entry = Some(opened()),
            (b'[', None) => self.list = Some(Channel::AuditLog),
            (b']', Some(channel)) => {
                self.entry = (channel == Channel::AuditWebhook).then(|| PartialEntry { is_envelope: true, ..opened() });
                self.list = None;
            }
            _ => {
                self.skips_line = true;
                return Some(self.fault("expected an audit Event"));
            }
        }
        None
    }

    fn fault(&mut self, cause: &'static str) -> Found {
        let line = self.entry.take().map_or(self.lines_ended + 1, |entry| entry.line);
        Found { line, channel: self.list.take().unwrap_or(Channel::AuditLog), json: Err(cause), is_truncated: false }
    }
}
