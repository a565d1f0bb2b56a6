//! What the host supplies: bytes that can be read at any offset.

use std::io::{self, Read};
use std::sync::Arc;

/// A file on disk, a browser `Blob`, or memory.
pub trait Source: Send + Sync {
    fn size(&self) -> u64;

    /// Like `Read::read`: may fill less than `buffer`, and returns 0 at the end.
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize>;
}

/// Storage for content that must be seekable but arrives compressed.
pub trait Spill: Send + Sync {
    fn store(&self, content: &mut dyn Read) -> io::Result<Arc<dyn Source>>;
}

impl Source for Vec<u8> {
    fn size(&self) -> u64 {
        self.len() as u64
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        let rest = usize::try_from(offset).ok().and_then(|start| self.get(start..));
        rest.unwrap_or_default().read(buffer)
    }
}

#[cfg(unix)]
impl Source for std::fs::File {
    fn size(&self) -> u64 {
        self.metadata().map_or(0, |metadata| metadata.len())
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        std::os::unix::fs::FileExt::read_at(self, buffer, offset)
    }
}

/// Reads a source from front to back.
pub(crate) struct SourceReader {
    pub source: Arc<dyn Source>,
    pub offset: u64,
}

impl Read for SourceReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.source.read_at(self.offset, buffer)?;
        self.offset += count as u64;
        Ok(count)
    }
}
