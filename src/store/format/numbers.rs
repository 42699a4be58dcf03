//! A record as its text and the decimal numbers in it.
//!
//! One recommendation update differs from the last only in its numbers, whatever fields it has. So
//! it can be stored as their differences, without knowing what they mean.

use bytes::Bytes;

use super::varint;
use crate::model::Read;

/// Longer runs of digits would overflow, and are split.
const MAX_DIGITS: usize = 18;

#[derive(Default)]
pub struct Numbers {
    /// The record without its numbers.
    text: Vec<u8>,
    /// Each number's place in the text, and its value.
    values: Vec<(usize, i64)>,
}

impl Numbers {
    pub fn of(mut record: &[u8]) -> Self {
        let mut numbers = Self { text: Vec::with_capacity(record.len()), values: Vec::with_capacity(32) };
        while let Some(&first) = record.first() {
            // A zero ends its number, so that leading zeros survive.
            let longest = if first == b'0' { 1 } else { MAX_DIGITS };
            let length = record.iter().take(longest).take_while(|byte| byte.is_ascii_digit()).count();
            let plain = || record.iter().position(u8::is_ascii_digit).unwrap_or(record.len());
            let (run, rest) = record.split_at(if length == 0 { plain() } else { length });
            match length {
                0 => numbers.text.extend_from_slice(run),
                _ => {
                    let value = run.iter().fold(0, |value, digit| value * 10 + i64::from(digit - b'0'));
                    numbers.values.push((numbers.text.len(), value));
                }
            }
            record = rest;
        }
        numbers
    }

    /// The way from these numbers to `next`, if nothing else differs.
    pub fn steps_to(&self, next: &Self) -> Option<Vec<u8>> {
        let [ours, theirs] = [self, next].map(|numbers| numbers.values.iter().map(|(place, _)| *place));
        (self.text == next.text && ours.eq(theirs)).then(|| {
            let mut steps = Vec::with_capacity(2 * self.values.len());
            for (index, ((_, from), (_, to))) in self.values.iter().zip(&next.values).enumerate() {
                varint::put_step(&mut steps, self.expected(index, *from, next), *to);
            }
            steps
        })
    }

    pub fn advance(&mut self, mut steps: Bytes) -> Read<()> {
        let mut next = Self { text: Vec::new(), values: Vec::with_capacity(self.values.len()) };
        for (index, (place, from)) in self.values.iter().enumerate() {
            let value = varint::take_step(&mut steps, self.expected(index, *from, &next))?;
            next.values.push((*place, value));
        }
        self.values = next.values;
        Ok(())
    }

    /// A number that equalled one just ahead of it likely does again, as `uncappedTarget` does
    /// `target`. Any other likely stays near what it was.
    fn expected(&self, index: usize, from: i64, next: &Self) -> i64 {
        const LOOK_BACK: usize = 8;
        let twin =
            (index.saturating_sub(LOOK_BACK)..index).find(|at| self.values.get(*at).is_some_and(|it| it.1 == from));
        twin.and_then(|at| next.values.get(at)).map_or(from, |(_, value)| *value)
    }

    pub fn record(&self) -> Vec<u8> {
        let (mut record, mut copied) = (Vec::with_capacity(2 * self.text.len()), 0);
        for (place, value) in &self.values {
            record.extend_from_slice(self.text.get(copied..*place).unwrap_or_default());
            record.extend_from_slice(value.to_string().as_bytes());
            copied = *place;
        }
        record.extend_from_slice(self.text.get(copied..).unwrap_or_default());
        record
    }
}
