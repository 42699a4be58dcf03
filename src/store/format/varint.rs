//! LEB128, for the differences that fill a segment. bincode's integers jump from one byte to three.

use bytes::{Buf, Bytes};

use super::codec::damaged;
use crate::model::Read;

pub fn put(out: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

/// Writes `to - from` so that a small step either way is short.
pub fn put_step(out: &mut Vec<u8>, from: i64, to: i64) {
    let step = to.wrapping_sub(from);
    put(out, ((step << 1) ^ (step >> 63)).cast_unsigned());
}

pub fn put_bytes(out: &mut Vec<u8>, bytes: &[u8]) {
    put(out, bytes.len() as u64);
    out.extend_from_slice(bytes);
}

pub fn take(from: &mut impl Buf) -> Read<u64> {
    let mut value = 0;
    for shift in (0..64).step_by(7) {
        let Ok(byte) = from.try_get_u8() else { break };
        value |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Ok(value);
        }
    }
    Err(damaged("a number is cut short"))
}

/// Where a step that was written by [`put_step`] leads.
pub fn take_step(from: &mut impl Buf, start: i64) -> Read<i64> {
    let step = take(from)?;
    Ok(start.wrapping_add((step >> 1).cast_signed() ^ -(step & 1).cast_signed()))
}

pub fn take_bytes(from: &mut Bytes) -> Read<Bytes> {
    let length = usize::try_from(take(from)?).ok().filter(|length| *length <= from.len());
    Ok(from.split_to(length.ok_or_else(|| damaged("a value is cut short"))?))
}
