//! A chunk: consecutive rows of one object, as a segment holds them.
//!
//! Each row is the steps from the last one's sequence number and time, its role and form, and its
//! record in that form: whole, as a patch, or as the steps from the last record's numbers.

use bytes::Bytes;

use super::codec::damaged;
use super::numbers::Numbers;
use super::patch::{Anchor, Packed};
use super::row::{Role, Row};
use super::varint;
use crate::model::{Read, Seq, Time};

/// A chunk is read from its start, so it is kept short.
const CHUNK_BYTES: usize = 4 << 10;

const WHOLE: u64 = 0;
const PATCH: u64 = 1;
const STEPS: u64 = 2;
const FORMS: u64 = 4;

#[derive(Default)]
pub struct ChunkWriter {
    pub bytes: Vec<u8>,
    seq: Seq,
    time: Time,
    anchor: Anchor,
    numbers: Option<Numbers>,
}

impl ChunkWriter {
    /// A chunk with a large record has room for as many bytes of patches as that record has.
    pub fn is_full(&self) -> bool {
        self.bytes.len() >= CHUNK_BYTES + 2 * self.anchor.len()
    }

    pub fn push(&mut self, row: &Row) -> Read<()> {
        let record = self.anchor.pack(row.record.clone())?;
        let before = self.numbers.take();
        self.numbers = (row.role == Role::Update && !record.is_large()).then(|| Numbers::of(&record.bytes));
        let (form, bytes) = match before.zip(self.numbers.as_ref()).and_then(|(from, to)| from.steps_to(to)) {
            Some(steps) => (STEPS, steps.into()),
            None => (if record.anchor.is_some() { PATCH } else { WHOLE }, record.bytes),
        };
        varint::put(&mut self.bytes, row.seq.wrapping_sub(self.seq));
        varint::put_step(&mut self.bytes, self.time.0, row.time.0);
        varint::put(&mut self.bytes, row.role as u64 * FORMS + form);
        varint::put_bytes(&mut self.bytes, &bytes);
        (self.seq, self.time) = (row.seq, row.time);
        Ok(())
    }
}

/// Reads a chunk's rows beyond a sequence number.
pub struct ChunkReader {
    object: Bytes,
    rest: Bytes,
    after: Seq,
    seq: Seq,
    time: Time,
    anchor: Anchor,
    /// The last whole record, and its numbers as they have moved since.
    whole: Bytes,
    numbers: Option<Numbers>,
}

impl ChunkReader {
    pub fn new(object: Bytes, chunk: Bytes, after: Seq) -> Self {
        let (seq, time, anchor, whole, numbers) = Default::default();
        Self { object, rest: chunk, after, seq, time, anchor, whole, numbers }
    }

    /// The last row at or before `seq`.
    pub fn row_at(object: Bytes, chunk: Bytes, seq: Seq) -> Read<Option<Row>> {
        let (mut skimmed, mut found) = (Self::new(Bytes::new(), chunk.clone(), 0), None);
        while !skimmed.rest.is_empty() {
            skimmed.step()?;
            if skimmed.seq > seq {
                break;
            }
            found = Some(skimmed.seq);
        }
        found.and_then(|found| Self::new(object, chunk, found.saturating_sub(1)).next()).transpose()
    }

    fn step(&mut self) -> Read<(u64, Bytes)> {
        self.seq = self.seq.wrapping_add(varint::take(&mut self.rest)?);
        self.time = Time(varint::take_step(&mut self.rest, self.time.0)?);
        Ok((varint::take(&mut self.rest)?, varint::take_bytes(&mut self.rest)?))
    }

    fn read(&mut self) -> Read<Option<Row>> {
        while !self.rest.is_empty() {
            let (tag, bytes) = self.step()?;
            let role = *Role::ALL.get((tag / FORMS) as usize).ok_or_else(|| damaged("a row has an unknown role"))?;
            let record = match tag % FORMS {
                STEPS => {
                    let numbers = self.numbers.get_or_insert_with(|| Numbers::of(&self.whole));
                    numbers.advance(bytes)?;
                    (self.seq > self.after).then(|| Packed::whole(numbers.record()))
                }
                form => {
                    (self.whole, self.numbers) = (bytes.clone(), None);
                    Some(self.anchor.unpack(bytes, form == PATCH)?)
                }
            };
            if let Some(record) = record.filter(|_| self.seq > self.after) {
                return Ok(Some(Row { object: self.object.clone(), seq: self.seq, time: self.time, role, record }));
            }
        }
        Ok(None)
    }
}

impl Iterator for ChunkReader {
    type Item = Read<Row>;

    fn next(&mut self) -> Option<Read<Row>> {
        self.read().inspect_err(|_| self.rest.clear()).transpose()
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;

    use super::*;

    proptest::proptest! {
        #![proptest_config(crate::seeded(300))]

        #[test]
        fn rows_come_back_in_every_form(
            records in vec(("[0-9]{0,3}[x0]{1,2}[0-9]{1,21}", 0..3usize, 0..2usize), 1..12),
        ) {
            let padding: Vec<u8> = std::iter::repeat_with(|| fastrand::u8(..)).take(5_000).collect();
            let record = |text: &String, pads: usize| [text.as_bytes(), &padding.repeat(pads / 2)].concat();
            let mut writer = ChunkWriter::default();
            for (seq, (text, pads, role)) in (1..).zip(&records) {
                let (role, record) = (Role::ALL[*role], Packed::whole(record(text, *pads)));
                writer.push(&Row { object: Bytes::new(), seq: 3 * seq, time: Time(seq as i64), role, record }).unwrap();
            }
            for (seq, (text, pads, role)) in (1..).zip(&records) {
                let row = ChunkReader::row_at(Bytes::new(), writer.bytes.clone().into(), 3 * seq + 1).unwrap().unwrap();
                assert_eq!((row.seq, row.time, row.role), (3 * seq, Time(seq as i64), Role::ALL[*role]));
                assert_eq!(row.record.expand().unwrap(), record(text, *pads));
            }
        }

        #[test]
        fn any_bytes_are_rows_or_damage(chunk: Vec<u8>) {
            for row in ChunkReader::new(Bytes::new(), chunk.into(), 0) {
                assert!(matches!(row, Ok(_) | Err(crate::model::ReadError::Damaged(_))));
            }
        }
    }
}
