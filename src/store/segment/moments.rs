//! The moments at which an object, or one of its index keys, may exist in a segment.

use crate::model::{Read, Seq, Span};
use crate::store::format::varint;

/// From the first sequence number up to the second.
pub type Moments = (Seq, Seq);

/// The first moment, and how many there are: 0 for no end.
pub fn encode((from, until): Moments) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(8);
    varint::put(&mut bytes, from);
    varint::put(&mut bytes, if until == Seq::MAX { 0 } else { until.saturating_sub(from).max(1) });
    bytes
}

/// Whether the moments that [`encode`] wrote include a span's start, or any moment in it.
pub fn overlaps(mut moments: &[u8], span: Span) -> Read<bool> {
    let (from, count) = (varint::take(&mut moments)?, varint::take(&mut moments)?);
    Ok(from <= span.until && (count == 0 || span.after.saturating_sub(from) < count))
}
