//! Masks files of any size, a window at a time.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, Read, Write};
use std::path::Path;

use flate2::write::GzEncoder;
use rayon::prelude::*;

use super::discover::REACH_BYTES;
use super::{Masker, Secrets};
use crate::File;
use crate::compression::{Compression, UntilError};

const WINDOW_BYTES: usize = 256 * 1024;
const WINDOWS_AT_ONCE: usize = 64;

/// How to mask one kind of file. Each method goes as far as a damaged file allows.
pub trait Masking: Sync {
    fn handles(&self, file: &File) -> bool;

    /// Learns the credentials that the file shows.
    fn discover(&self, file: &File, secrets: &mut Secrets) -> io::Result<()>;

    /// The names of the known credentials that are in the file.
    fn find(&self, file: &File, masker: &Masker) -> io::Result<BTreeSet<String>> {
        let (mut names, mut windows) = (BTreeSet::new(), Windows::new(file.open()?, masker.longest()));
        windows.by_ref().for_each(|window| masker.find(&window.bytes, &mut names));
        windows.finish().map(|_| names)
    }

    /// Writes the masked file over the empty one at `copy`. After an error that is not the
    /// system's, the file is left out of the bundle.
    fn write_masked(&self, file: &File, masker: &Masker, copy: &Path) -> io::Result<()> {
        Masker::write_like(file, copy, |out| masker.mask_stream(file.open()?, out))
    }

    /// Whether a file that [`Self::write_masked`] wrote holds no credential.
    fn is_masked(&self, copy: &File, masker: &Masker) -> io::Result<bool> {
        Ok(self.find(copy, masker)?.is_empty())
    }
}

/// A file's content in windows, each of which starts with the last `overlap` bytes of the one before.
struct Windows<R> {
    content: UntilError<R>,
    overlap: usize,
    /// `None` after the last window.
    carried: Option<Vec<u8>>,
}

struct Window {
    bytes: Vec<u8>,
    /// How many of the bytes the window before had too.
    carried: usize,
    /// How many the next will not have.
    front: usize,
}

impl Window {
    /// For windows that overlap by twice a clue's reach. A clue belongs to the one that has all of its reach.
    fn discover(&self, secrets: &mut Secrets) {
        let end = if self.front == self.bytes.len() { self.front } else { self.bytes.len() - REACH_BYTES };
        let own = self.carried.saturating_sub(REACH_BYTES)..end;
        secrets.discover_within(&self.bytes, own.clone());
        secrets.discover_utf16_within(&self.bytes, own);
    }
}

impl<R: Read> Windows<R> {
    fn new(content: R, overlap: usize) -> Self {
        Self { content: UntilError::new(content), overlap, carried: Some(Vec::new()) }
    }

    /// Whether the content was whole.
    fn finish(self) -> io::Result<bool> {
        self.content.error.map_or(Ok(true), |error| error.raw_os_error().map_or(Ok(false), |_| Err(error)))
    }
}

impl<R: Read> Iterator for Windows<R> {
    type Item = Window;

    fn next(&mut self) -> Option<Window> {
        let mut bytes = self.carried.take()?;
        let carried = bytes.len();
        bytes.reserve_exact(WINDOW_BYTES);
        let read = self.content.by_ref().take(WINDOW_BYTES as u64).read_to_end(&mut bytes);
        let mut front = bytes.len();
        if read.is_ok_and(|count| count == WINDOW_BYTES) {
            front = front.saturating_sub(self.overlap);
            self.carried = Some(bytes[front..].to_vec());
        }
        Some(Window { bytes, carried, front })
    }
}

impl Masker {
    /// Copies `content`, masked. Returns whether it could be read to its end.
    pub fn mask_stream(&self, content: impl Read, out: &mut dyn Write) -> io::Result<bool> {
        // The search needs the bytes as they were, since one credential may overlap another.
        let (mut masked, mut windows) = (Vec::new(), Windows::new(content, self.longest()));
        for Window { bytes, carried, front } in &mut windows {
            masked.extend(&bytes[carried..]);
            self.mask_into(&bytes, &mut masked);
            out.write_all(masked.drain(..front).as_slice())?;
        }
        windows.finish()
    }

    /// Writes new content to `copy`, compressed if `file` is. `write` returns whether the old
    /// content was whole; if it was not, neither is the new stream, so that masking hides no cut.
    pub fn write_like(
        file: &File,
        copy: &Path,
        write: impl FnOnce(&mut dyn Write) -> io::Result<bool>,
    ) -> io::Result<()> {
        let mut out = io::BufWriter::with_capacity(WINDOW_BYTES, fs::File::create(copy)?);
        match file.compression()? {
            None => drop(write(&mut out)?),
            Some(Compression::Zstd) => return Err(io::Error::other("it is compressed with Zstandard")),
            Some(Compression::Xz) => return Err(io::Error::other("it is compressed with xz")),
            Some(Compression::Gzip) => {
                let mut gzip = GzEncoder::new(&mut out, flate2::Compression::fast());
                let is_whole = write(&mut gzip)?;
                gzip.finish()?.flush()?;
                if !is_whole {
                    const TRAILER_BYTES: u64 = 8;
                    out.get_ref().set_len(out.get_ref().metadata()?.len().saturating_sub(TRAILER_BYTES))?;
                }
            }
        }
        out.flush()
    }
}

/// Text, and any file that no other kind claims.
pub struct PlainMasking;

impl Masking for PlainMasking {
    fn handles(&self, _: &File) -> bool {
        true
    }

    fn discover(&self, file: &File, secrets: &mut Secrets) -> io::Result<()> {
        let shows_any = |(_, window): &(usize, Window)| {
            let mut found = Secrets::default();
            window.discover(&mut found);
            !found.is_empty() || found.has_seen_utf16
        };
        // Every core looks for the few windows that show any. What those add depends on what is known already.
        let mut windows = Windows::new(file.open()?, 2 * REACH_BYTES);
        while windows.carried.is_some() {
            let next = windows.by_ref().take(WINDOWS_AT_ONCE).enumerate();
            let mut showing: Vec<_> = next.par_bridge().filter(shows_any).collect();
            showing.sort_by_key(|(index, _)| *index);
            showing.into_iter().for_each(|(_, window)| window.discover(secrets));
        }
        windows.finish().map(drop)
    }
}
