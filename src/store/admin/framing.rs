//! Reads a backup's records one by one, and checks their checksum.

use std::io::BufRead;

use crate::store::error::StoreError;

/// Far above any record: a piece of a segment, a row or the catalogue.
const MAX_RECORD_BYTES: u32 = 64 << 20;

pub fn unusable(cause: impl std::fmt::Display) -> StoreError {
    StoreError::Refused(format!("the backup is damaged or cut short: {cause}"))
}

/// The records of a backup, which all formats frame alike.
pub struct Records<'a> {
    stream: &'a mut dyn BufRead,
    /// The checksum of all records but the last one read.
    checksum: crc32fast::Hasher,
    last: Vec<u8>,
}

impl<'a> Records<'a> {
    pub fn new(stream: &'a mut dyn BufRead) -> Self {
        Self { stream, checksum: crc32fast::Hasher::new(), last: Vec::new() }
    }

    pub fn read(&mut self) -> Result<&[u8], StoreError> {
        self.checksum.update(&self.last);
        let mut length = [0; 4];
        self.stream.read_exact(&mut length).map_err(unusable)?;
        let length = u32::from_le_bytes(length);
        if length > MAX_RECORD_BYTES {
            return Err(unusable("a record is too large"));
        }
        self.last.resize(length as usize, 0);
        self.stream.read_exact(&mut self.last).map_err(unusable)?;
        Ok(&self.last)
    }

    /// Checks the checksum that the last record gave.
    pub fn end(&mut self, checksum: u32) -> Result<(), StoreError> {
        // Reading on also makes zstd check the last frame.
        match checksum == self.checksum.clone().finalize() && self.stream.fill_buf().map_err(unusable)?.is_empty() {
            true => Ok(()),
            false => Err(unusable("its checksum is wrong")),
        }
    }
}
