//! zstd, with contexts that each thread keeps: setting one up costs as much as reading a page.

use std::cell::RefCell;
use std::io::{self, Write};

use zstd::zstd_safe::{self, CCtx, DCtx};

thread_local! {
    static COMPRESSOR: RefCell<CCtx<'static>> = RefCell::default();
    static DECOMPRESSOR: RefCell<DCtx<'static>> = RefCell::default();
}

pub fn compress(bytes: &[u8], level: i32) -> Result<Vec<u8>, &'static str> {
    let mut packed = Vec::with_capacity(zstd_safe::compress_bound(bytes.len()));
    let result = COMPRESSOR.with_borrow_mut(|context| context.compress(&mut packed, bytes, level));
    result.map(|_| packed).map_err(zstd_safe::get_error_name)
}

/// A frame with a checksum, for bytes that leave the store.
pub fn checked_frame(bytes: &[u8]) -> io::Result<Vec<u8>> {
    let mut encoder = zstd::Encoder::new(Vec::new(), 1)?;
    encoder.include_checksum(true)?;
    encoder.write_all(bytes)?;
    encoder.finish()
}

pub fn decompress(packed: &[u8]) -> Result<Vec<u8>, &'static str> {
    let size = zstd_safe::get_frame_content_size(packed).ok().flatten().unwrap_or(0);
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(size as usize).map_err(|_| "it claims an impossible size")?;
    let result = DECOMPRESSOR.with_borrow_mut(|context| context.decompress(&mut bytes, packed));
    result.map(|_| bytes).map_err(zstd_safe::get_error_name)
}
