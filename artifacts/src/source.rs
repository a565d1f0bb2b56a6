//! What the host supplies: bytes that can be read at any offset.

use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::Arc;

/// A file on disk, a browser `Blob`, or memory.
pub trait Source: Send + Sync {
    fn size(&self) -> u64;

    /// Like `Read::read`: may fill less than `buffer`, and returns 0 at the end.
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize>;

    /// The same bytes in a form that is quicker to read many times but too costly to keep, such
    /// as an open file descriptor.
    fn opened(&self) -> io::Result<Option<Arc<dyn Source>>> {
        Ok(None)
    }

    /// A file on disk that holds exactly these bytes.
    fn local_path(&self) -> Option<&Path> {
        None
    }
}

/// Storage for content that must be seekable but arrives compressed.
pub trait Spill: Send + Sync {
    fn store(&self, content: &mut dyn Read) -> io::Result<Arc<dyn Source>>;

    /// For content that stays as long as its tree does.
    fn store_archive(&self, content: &mut dyn Read) -> io::Result<Arc<dyn Source>> {
        self.store(content)
    }

    /// Whether what [`Self::store`] returns has a [`Source::local_path`].
    fn gives_paths(&self) -> bool {
        false
    }
}

/// Keeps what is spilled in memory.
pub struct MemorySpill;

impl Spill for MemorySpill {
    fn store(&self, content: &mut dyn Read) -> io::Result<Arc<dyn Source>> {
        let mut bytes = Vec::new();
        content.read_to_end(&mut bytes)?;
        Ok(Arc::new(bytes))
    }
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

pub(crate) fn opened(source: &Arc<dyn Source>) -> io::Result<Arc<dyn Source>> {
    Ok(source.opened()?.unwrap_or_else(|| source.clone()))
}

/// The front of `buffer`, no longer than `limit`.
pub(crate) fn at_most(buffer: &mut [u8], limit: u64) -> &mut [u8] {
    let length = usize::try_from(limit).map_or(buffer.len(), |limit| limit.min(buffer.len()));
    &mut buffer[..length]
}

/// A stretch of another source, such as one member of an archive.
pub(crate) struct Part {
    whole: Arc<dyn Source>,
    start: u64,
    size: u64,
}

impl Part {
    pub fn of(whole: &Arc<dyn Source>, start: u64, size: u64) -> Arc<dyn Source> {
        Arc::new(Self { whole: whole.clone(), start, size })
    }
}

impl Source for Part {
    fn size(&self) -> u64 {
        self.size
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        match at_most(buffer, self.size.saturating_sub(offset)) {
            [] => Ok(0),
            buffer => self.whole.read_at(self.start.saturating_add(offset), buffer),
        }
    }

    fn opened(&self) -> io::Result<Option<Arc<dyn Source>>> {
        Ok(self.whole.opened()?.map(|whole| Self::of(&whole, self.start, self.size)))
    }
}

/// Reads a source as a stream.
pub struct SourceReader {
    source: Arc<dyn Source>,
    offset: u64,
}

impl SourceReader {
    pub fn new(source: &Arc<dyn Source>, offset: u64) -> io::Result<Self> {
        Ok(Self { source: opened(source)?, offset })
    }
}

impl Read for SourceReader {
    /// Fills `buffer`, since how much of a damaged stream unpacks depends on the pieces in which it comes.
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut filled = 0;
        while filled < buffer.len() {
            match self.source.read_at(self.offset + filled as u64, &mut buffer[filled..])? {
                0 => break,
                count => filled += count,
            }
        }
        self.offset += filled as u64;
        Ok(filled)
    }
}

impl Seek for SourceReader {
    fn seek(&mut self, position: SeekFrom) -> io::Result<u64> {
        let offset = match position {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::Current(step) => self.offset.checked_add_signed(step),
            SeekFrom::End(step) => self.source.size().checked_add_signed(step),
        };
        self.offset = offset.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.offset)
    }
}

/// The first offset from `start` on at which `needle` stands and `accept` agrees.
pub(crate) fn search(
    source: &Arc<dyn Source>,
    start: u64,
    needle: &[u8],
    mut accept: impl FnMut(u64) -> io::Result<bool>,
) -> io::Result<Option<u64>> {
    let finder = memchr::memmem::Finder::new(needle);
    let mut reader = SourceReader::new(source, start)?;
    let (mut window, mut window_start) = (Vec::new(), start);
    // Small at first, so that many short searches stay linear.
    let mut step = 512;
    while reader.by_ref().take(step).read_to_end(&mut window)? > 0 {
        for found in finder.find_iter(&window) {
            if accept(window_start + found as u64)? {
                return Ok(Some(window_start + found as u64));
            }
        }
        let searched = window.len().saturating_sub(needle.len() - 1);
        window.drain(..searched);
        window_start += searched as u64;
        step = (step * 4).min(1 << 20);
    }
    Ok(None)
}

/// Up to `length` bytes from `offset` on.
pub(crate) fn read_range(source: &Arc<dyn Source>, offset: u64, length: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(length);
    SourceReader::new(source, offset)?.take(length as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}
