//! Rows for one INSERT, as lines of JSON that are compressed as they are added.

use std::io::{self, Write};

use flate2::Compression;
use flate2::write::GzEncoder;
use serde::Serialize;

/// A batch is full with this much JSON, before compression.
const BATCH_BYTES: usize = 8 << 20;

pub struct Batch {
    encoder: GzEncoder<Vec<u8>>,
    line: Vec<u8>,
    bytes: usize,
}

impl Default for Batch {
    fn default() -> Self {
        Self { encoder: GzEncoder::new(Vec::new(), Compression::fast()), line: Vec::new(), bytes: 0 }
    }
}

impl Batch {
    pub fn push(&mut self, row: &impl Serialize) -> io::Result<()> {
        self.line.clear();
        serde_json::to_writer(&mut self.line, row)?;
        self.line.push(b'\n');
        self.bytes += self.line.len();
        self.encoder.write_all(&self.line)
    }

    pub fn is_full(&self) -> bool {
        self.bytes >= BATCH_BYTES
    }

    pub fn is_empty(&self) -> bool {
        self.bytes == 0
    }

    /// The rows, as gzip.
    pub fn finish(self) -> io::Result<Vec<u8>> {
        self.encoder.finish()
    }
}
