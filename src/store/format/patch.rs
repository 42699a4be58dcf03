//! A large record as its difference from an earlier one, so that an edit costs about what changed.
//!
//! The earlier record is the *anchor*: the last large one of the same object that was stored whole.
//! A patch is a zstd frame with the anchor as its dictionary, and never refers to another patch.

use bytes::Bytes;
use zstd::zstd_safe::{self, CCtx, CParameter, DCtx};

use super::codec::damaged;
use crate::model::{Read, ReadError};

/// Smaller records are stored whole, and compressed with their neighbours.
const LARGE: usize = 4 << 10;
/// Far above the size of any object, so that only a corrupt size is refused.
const MAX_RECORD: u64 = 256 << 20;

/// A record, whole or as a patch. It is expanded only when it is read.
#[derive(Clone, Debug, Default)]
pub struct Packed {
    pub bytes: Bytes,
    /// What `bytes` is a patch to, if it is one.
    pub anchor: Option<Bytes>,
}

impl Packed {
    pub fn whole(bytes: impl Into<Bytes>) -> Self {
        Self { bytes: bytes.into(), anchor: None }
    }

    pub fn expand(&self) -> Read<Bytes> {
        match &self.anchor {
            None => Ok(self.bytes.clone()),
            Some(anchor) => apply(anchor, &self.bytes).map(Bytes::from),
        }
    }

    pub fn is_large(&self) -> bool {
        self.anchor.is_some() || self.bytes.len() >= LARGE
    }
}

/// One object's anchor, as a writer or a reader goes through its records in order.
#[derive(Default)]
pub struct Anchor {
    record: Option<Bytes>,
    /// The size of the patches to it so far. Once they outweigh it, a new anchor is cheaper.
    patched: usize,
}

impl Anchor {
    pub fn len(&self) -> usize {
        self.record.as_ref().map_or(0, Bytes::len)
    }

    /// The form in which to store the next record.
    pub fn pack(&mut self, record: Packed) -> Read<Packed> {
        let anchor = self.record.clone().filter(|anchor| record.is_large() && self.patched < anchor.len());
        if record.anchor.is_some() && record.anchor == anchor {
            return self.unpack(record.bytes, true);
        }
        let whole = record.expand()?;
        match anchor.map(|anchor| between(&anchor, &whole)).transpose()?.filter(|it| it.len() < whole.len() / 4) {
            Some(patch) => self.unpack(patch.into(), true),
            None => self.unpack(whole, false),
        }
    }

    /// The next record, from its stored form.
    pub fn unpack(&mut self, bytes: Bytes, is_patch: bool) -> Read<Packed> {
        if is_patch {
            self.patched += bytes.len();
            let anchor = self.record.clone().ok_or_else(|| damaged("a patch has lost its anchor"))?;
            return Ok(Packed { bytes, anchor: Some(anchor) });
        }
        if bytes.len() >= LARGE {
            *self = Self { record: Some(bytes.clone()), patched: 0 };
        }
        Ok(Packed::whole(bytes))
    }
}

fn between(anchor: &[u8], record: &[u8]) -> Read<Vec<u8>> {
    // At its defaults zstd would forget the start of a large anchor.
    let reach = (anchor.len() + record.len()).next_power_of_two().ilog2().clamp(12, 27);
    let mut patch = Vec::with_capacity(zstd_safe::compress_bound(record.len()));
    let mut context = CCtx::create();
    let parameters = [CParameter::WindowLog(reach), CParameter::HashLog(reach - 2), CParameter::ChecksumFlag(true)];
    parameters
        .into_iter()
        .try_for_each(|parameter| context.set_parameter(parameter).map(drop))
        .and_then(|()| context.ref_prefix(anchor))
        .and_then(|_| context.compress2(&mut patch, record))
        .map_err(|code| ReadError::Unavailable(zstd_safe::get_error_name(code).into()))?;
    patch.shrink_to_fit();
    Ok(patch)
}

fn apply(anchor: &[u8], patch: &[u8]) -> Read<Vec<u8>> {
    let unfit = || damaged("a patch does not fit its anchor");
    let size = zstd_safe::get_frame_content_size(patch).ok().flatten().filter(|size| *size <= MAX_RECORD);
    let mut record = Vec::with_capacity(size.ok_or_else(unfit)? as usize);
    let mut context = DCtx::create();
    context.ref_prefix(anchor).and_then(|_| context.decompress(&mut record, patch)).map_err(|_| unfit())?;
    Ok(record)
}
