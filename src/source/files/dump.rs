//! A large dump, read a piece at a time, so that memory follows what is kept of it and not its text.
//!
//! This knows only the forms that kubectl writes: one List in YAML or JSON, or YAML documents. Whatever else a file
//! turns out to be, broken included, is left to the reader of whole files, which has the message for it.

use std::collections::HashMap;
use std::fmt;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use serde::de::{DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::manifests::{Manifests, Origin};
use super::text::{decode, documents};
use crate::budget;
use crate::model::{Kind, Object, Share};

/// Up to this size, a file is read whole.
const LARGE_BYTES: u64 = 4 << 20;
const PIECE_BYTES: usize = 256 << 10;
const MAX_THREADS: usize = 8;

/// `namespace` is for objects that name none. `None` if the file is to be read whole.
pub fn read(path: &Path, origin: Origin<'_>, namespace: &str) -> Option<Manifests> {
    path.metadata().ok().filter(|file| file.len() > LARGE_BYTES)?;
    let mut file = BufReader::new(File::open(path).ok()?);
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
    let (waiting, read, last) = Default::default();
    let mut pieces = Pieces { origin, namespace, threads, waiting, read, last };
    let start = file.fill_buf().ok()?;
    if start.starts_with(b"{") {
        let mut json = serde_json::Deserializer::from_reader(file);
        json.deserialize_map(JsonList(&mut pieces)).and_then(|()| json.end()).ok()?;
    } else if decode(start).lines().take(2).eq(["apiVersion: v1", "items:"]) {
        yaml_list(file, &mut pieces)?;
    } else {
        yaml_documents(file, &mut pieces)?;
    }
    pieces.parse_waiting().map(|()| pieces.read)
}

struct Pieces<'a> {
    origin: Origin<'a>,
    namespace: &'a str,
    threads: usize,
    waiting: Vec<(Vec<u8>, Origin<'a>)>,
    read: Manifests,
    /// The last object of each kind, with which the next one has much in common.
    last: HashMap<Kind, Object>,
}

impl Pieces<'_> {
    /// `lines` and `items` are those of the file that come before the piece.
    fn add(&mut self, text: Vec<u8>, lines: u64, items: usize) -> Option<()> {
        self.waiting.push((text, Origin { lines_before: lines, items_before: items, ..self.origin }));
        if self.waiting.len() < 4 * self.threads { Some(()) } else { self.parse_waiting() }
    }

    fn parse_waiting(&mut self) -> Option<()> {
        let (waiting, namespace) = (std::mem::take(&mut self.waiting), self.namespace);
        let parse = |pieces: &[(Vec<u8>, Origin<'_>)]| {
            budget::share_arena();
            let mut parsed = Manifests::default();
            pieces.iter().try_for_each(|(text, origin)| parsed.read(*origin, &decode(text))).ok()?;
            parsed.objects.iter_mut().for_each(|manifest| manifest.decode_early(namespace));
            Some(parsed)
        };
        let parsed: Option<Vec<Manifests>> = std::thread::scope(|scope| {
            let shares = waiting.chunks(waiting.len().div_ceil(self.threads).max(1));
            let threads = Vec::from_iter(
                shares.map(|share| std::thread::Builder::new().spawn_scoped(scope, move || parse(share))),
            );
            threads.into_iter().map(|thread| thread.ok()?.join().ok()?).collect()
        });
        for mut parsed in parsed? {
            for observed in parsed.objects.iter_mut().filter_map(|manifest| manifest.decoded.as_mut()) {
                let object = &mut observed.version.object;
                self.last.get(&object.key.kind).into_iter().for_each(|last| object.share(last));
                self.last.insert(object.key.kind.clone(), object.clone());
            }
            self.read.append(parsed);
        }
        Some(())
    }
}

fn yaml_documents(file: impl BufRead, pieces: &mut Pieces<'_>) -> Option<()> {
    let (mut piece, mut lines_before) = (Vec::new(), 0);
    for (number, line) in (0..).zip(file.split(b'\n')) {
        let line = line.ok()?;
        if piece.len() >= PIECE_BYTES && line.trim_ascii_end() == b"---" {
            pieces.add(std::mem::take(&mut piece), std::mem::replace(&mut lines_before, number), 0)?;
        }
        piece.extend([&line[..], b"\n"].concat());
    }
    pieces.add(piece, lines_before, 0)
}

fn yaml_list(file: impl BufRead, pieces: &mut Pieces<'_>) -> Option<()> {
    let (mut piece, mut rest, mut items_before, mut items) = (Vec::new(), Vec::new(), 0, 0);
    for line in file.split(b'\n').skip(2) {
        let line = line.ok()?;
        let is_item = rest.is_empty() && line.starts_with(b"- ");
        if is_item && piece.len() >= PIECE_BYTES {
            pieces.add(std::mem::take(&mut piece), 0, std::mem::replace(&mut items_before, items))?;
        }
        items += usize::from(is_item);
        let is_in_items = rest.is_empty() && (is_item || line.first().is_none_or(|first| b" \r#".contains(first)));
        if is_in_items { &mut piece } else { &mut rest }.extend([&line[..], b"\n"].concat());
        (rest.len() < PIECE_BYTES).then_some(())?;
    }
    let [rest] = <[_; 1]>::try_from(documents(&decode(&rest)).ok()?).ok()?;
    let fields: serde_json::Value = serde_json::from_str(&rest.json).ok()?;
    (fields.get("kind")? == "List" && fields.get("items").is_none() && items > 0).then_some(())?;
    pieces.read.has_list = true;
    pieces.add(piece, 0, items_before)
}

/// Visits the list, and then its items.
struct JsonList<'a, 'b>(&'a mut Pieces<'b>);

impl<'de> Visitor<'de> for JsonList<'_, '_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a List")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<(), A::Error> {
        while let Some(name) = fields.next_key::<String>()? {
            match name.as_str() {
                "items" => fields.next_value_seed(JsonList(self.0))?,
                "kind" => self.0.read.has_list = fields.next_value::<String>()? == "List",
                _ => drop(fields.next_value::<IgnoredAny>()?),
            }
        }
        if self.0.read.has_list { Ok(()) } else { Err(Error::custom("it is no List")) }
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        let (mut piece, mut items_before, mut bytes) = (Vec::<Box<RawValue>>::new(), 0, 0);
        loop {
            let item: Option<Box<RawValue>> = items.next_element()?;
            let is_last = item.is_none();
            bytes += item.as_ref().map_or(0, |item| item.get().len());
            piece.extend(item);
            if is_last || bytes >= PIECE_BYTES {
                let added = serde_json::to_vec(&piece).ok().and_then(|text| self.0.add(text, 0, items_before));
                added.ok_or_else(|| Error::custom("an item cannot be read"))?;
                (items_before, bytes) = (items_before + piece.drain(..).len(), 0);
            }
            if is_last {
                return Ok(());
            }
        }
    }
}

impl<'de> DeserializeSeed<'de> for JsonList<'_, '_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, items: D) -> Result<(), D::Error> {
        items.deserialize_seq(self)
    }
}
