//! One file of a tree: a stream that can be reopened.

use std::io::{self, Read};
use std::sync::Arc;

use crate::source::{Source, SourceReader};

/// Cheap to clone.
#[derive(Clone)]
pub struct File {
    path: String,
    source: Arc<dyn Source>,
}

impl File {
    pub fn new(path: impl Into<String>, source: Arc<dyn Source>) -> Self {
        Self { path: path.into(), source }
    }

    pub fn from_bytes(path: impl Into<String>, bytes: impl Into<Vec<u8>>) -> Self {
        Self::new(path, Arc::new(bytes.into()))
    }

    /// Relative to the tree's root, with `/` between its parts.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// The size of what [`Self::open_raw`] reads.
    pub fn size(&self) -> u64 {
        self.source.size()
    }

    /// The file as it was written.
    pub fn open_raw(&self) -> io::Result<Box<dyn Read + Send>> {
        Ok(Box::new(SourceReader { source: self.source.clone(), offset: 0 }))
    }

    /// The file's content, unpacked if it is gzipped. Offsets in evidence count these bytes.
    pub fn open(&self) -> io::Result<Box<dyn Read + Send>> {
        let mut magic = [0; 2];
        self.source.read_at(0, &mut magic)?;
        let raw = self.open_raw()?;
        Ok(if magic == [0x1f, 0x8b] { Box::new(flate2::read::MultiGzDecoder::new(raw)) } else { raw })
    }
}
