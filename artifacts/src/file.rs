//! One file of a tree: a stream that can be reopened.

use std::io::{self, Read};
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use crate::bundle::FileRecord;
use crate::compression::{Compression, Inflater, Stream, buffered};
use crate::integrity::{Checked, Declared, Hasher, Integrity, Mismatch, drain};
use crate::limits::{self, Limit};
use crate::source::{self, MemorySpill, Source, SourceReader, Spill};
use crate::text;

/// How a zip stores a member.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Method {
    Stored,
    Deflate,
    /// What Windows Explorer uses for large files.
    Deflate64,
    Zstd,
}

impl Method {
    pub fn unpack(self, data: &Arc<dyn Source>) -> io::Result<Stream> {
        let packed: Stream = Box::new(SourceReader::new(data, 0)?);
        Ok(match self {
            Self::Stored => packed,
            Self::Deflate => Box::new(Inflater::new(packed)),
            Self::Deflate64 => Box::new(deflate64::Deflate64Decoder::with_buffer(buffered(packed))),
            Self::Zstd => Compression::Zstd.unpack(packed, limits::STREAM_GRACE_BYTES, u64::MAX),
        })
    }
}

/// Cheap to clone.
#[derive(Clone)]
pub struct File {
    path: String,
    pub(crate) data: Arc<dyn Source>,
    pub(crate) method: Method,
    pub(crate) declared: Declared,
    /// This file's share of the expansion limit.
    pub(crate) allowance: u64,
    grace: u64,
    /// Whether its content is read through [`text::reader`].
    is_text: bool,
    /// How many bytes of the input, as the user gave it, this file accounts for.
    pub(crate) input_share: u64,
    integrity: Integrity,
    pub(crate) spill: Arc<dyn Spill>,
    /// Weak, so that the spilled copies of thousands of ranks do not pile up.
    spilled: Arc<Mutex<Option<Weak<dyn Source>>>>,
}

/// A path that is valid for as long as this value lives.
pub struct LocalPath {
    path: PathBuf,
    _owner: Arc<dyn Source>,
}

impl Deref for LocalPath {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.path
    }
}

impl File {
    pub fn new(path: impl Into<String>, source: Arc<dyn Source>) -> Self {
        let declared = Declared { size: source.size(), ..Declared::default() };
        Self::member(path.into(), source, Method::Stored, declared)
    }

    pub fn from_bytes(path: impl Into<String>, bytes: impl Into<Vec<u8>>) -> Self {
        Self::new(path, Arc::new(bytes.into()))
    }

    pub(crate) fn member(path: String, data: Arc<dyn Source>, method: Method, declared: Declared) -> Self {
        Self {
            allowance: limits::allowance(data.size(), limits::TOTAL_GRACE_BYTES),
            grace: limits::STREAM_GRACE_BYTES,
            is_text: false,
            input_share: data.size(),
            path,
            data,
            method,
            declared,
            integrity: Arc::default(),
            spill: Arc::new(MemorySpill),
            spilled: Arc::default(),
        }
    }

    /// The same file, held to the lower expansion limit of content that is kept in memory.
    pub fn for_decoding(&self) -> Self {
        let grace = limits::DECODED_GRACE_BYTES;
        Self { allowance: self.allowance.min(limits::allowance(self.input_share, grace)), grace, ..self.clone() }
    }

    /// The same file, whose content is UTF-8 with no byte order mark if it was saved with one.
    pub fn as_text(&self) -> Self {
        Self { is_text: true, ..self.clone() }
    }

    /// The same file under another path.
    pub fn renamed(&self, path: impl Into<String>) -> Self {
        Self { path: path.into(), ..self.clone() }
    }

    pub(crate) fn spilling_to(self, spill: Arc<dyn Spill>) -> Self {
        Self { spill, ..self }
    }

    /// The same file, which [`Self::verify`] now holds to its record.
    pub(crate) fn recorded_as(&self, record: &FileRecord) -> Self {
        let mut file = Self { integrity: Arc::default(), ..self.renamed(&record.path) };
        file.declared.hash = Some(record.hash.as_str().into());
        if self.size() != record.size && !self.declared.is_cut {
            file.integrity.get_or_init(|| Err(Mismatch::Size { recorded: record.size, actual: self.size() }));
        }
        file
    }

    /// Relative to the tree's root, with `/` between its parts.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// The size of what [`Self::open_raw`] reads.
    pub fn size(&self) -> u64 {
        self.declared.size
    }

    /// The file as it was written.
    pub fn open_raw(&self) -> io::Result<Box<dyn Read + Send>> {
        let stream = self.method.unpack(&self.data)?;
        if self.declared.is_checkable() {
            return Ok(Box::new(Checked::new(stream, self.declared.clone(), self.integrity.clone())));
        }
        Ok(stream)
    }

    /// The file's content, unpacked if it is compressed. Offsets in evidence count these bytes.
    pub fn open(&self) -> io::Result<Box<dyn Read + Send>> {
        let (compression, mut content) = self.open_with_compression()?;
        if let Some(compression) = compression {
            content = compression.unpack(content, self.grace, self.allowance);
        }
        if compression == Some(Compression::Gzip) && self.is_gzipped_twice() {
            content = Compression::Gzip.unpack(content, self.grace, self.allowance);
        }
        Ok(if self.is_text { Box::new(text::reader(content)) } else { content })
    }

    /// The content from `offset` on, if what comes before need not be read: it is neither packed nor checked.
    pub fn open_at(&self, offset: u64) -> Option<Box<dyn Read + Send>> {
        let data = self.plain_data().ok()?.filter(|data| offset <= data.size() && !self.declared.is_checkable())?;
        Some(Box::new(SourceReader::new(data, offset).ok()?))
    }

    /// [`Self::open`] unpacks both layers, which other readers do not.
    pub fn is_gzipped_twice(&self) -> bool {
        let Ok((Some(Compression::Gzip), raw)) = self.open_with_compression() else { return false };
        let mut magic = [0; Compression::MAGIC_BYTES];
        let read = Compression::Gzip.unpack(raw, self.grace, self.allowance).read_exact(&mut magic);
        read.is_ok() && Compression::of(&magic) == Some(Compression::Gzip)
    }

    fn open_with_compression(&self) -> io::Result<(Option<Compression>, Stream)> {
        if self.size() > self.allowance {
            return Err(Limit::Expansion.into());
        }
        let mut raw = self.open_raw()?;
        let mut magic = Vec::with_capacity(Compression::MAGIC_BYTES);
        raw.by_ref().take(self.size().min(Compression::MAGIC_BYTES as u64)).read_to_end(&mut magic)?;
        Ok((Compression::of(&magic), Box::new(io::Cursor::new(magic).chain(raw))))
    }

    pub(crate) fn compression(&self) -> io::Result<Option<Compression>> {
        Ok(self.open_with_compression()?.0)
    }

    /// As much of the content's first `length` bytes as can be read.
    pub fn head(&self, length: usize) -> Vec<u8> {
        let mut head = Vec::with_capacity(length);
        // Whoever reads the whole file meets the same failure, and reports it.
        let _ = self.open().and_then(|content| content.take(length as u64).read_to_end(&mut head));
        head
    }

    /// Whether reading its content takes unpacking.
    pub fn is_packed(&self) -> bool {
        matches!(self.plain_data(), Ok(None))
    }

    /// The stored bytes, where they are the content as it is.
    pub(crate) fn plain_data(&self) -> io::Result<Option<&Arc<dyn Source>>> {
        if self.method != Method::Stored || self.compression()?.is_some() {
            return Ok(None);
        }
        let is_recoded = self.is_text && self.head(1) != source::read_range(&self.data, 0, 1)?;
        Ok((!is_recoded).then_some(&self.data))
    }

    /// The content of [`Self::open`], readable at any offset. Compressed content is spilled, and
    /// shared for as long as any caller holds it.
    pub fn random_access(&self) -> io::Result<Arc<dyn Source>> {
        self.plain_data()?.map_or_else(|| self.spill(), source::opened)
    }

    /// The content of [`Self::open`] as a file on disk, spilled unless it is one already. `None`
    /// on a host that has no disk. It may be the user's own file: never write to it or beside it.
    pub fn local_path(&self) -> io::Result<Option<LocalPath>> {
        let owner = match self.plain_data()? {
            Some(data) if data.local_path().is_some() => data.clone(),
            _ if self.spill.gives_paths() => self.spill()?,
            _ => return Ok(None),
        };
        Ok(owner.local_path().map(Path::to_owned).map(|path| LocalPath { path, _owner: owner }))
    }

    /// A file of the same path with other content, which is kept in the host's spill storage.
    pub fn with_content(&self, content: &mut dyn Read) -> io::Result<Self> {
        Ok(Self::new(&self.path, self.spill.store(content)?).spilling_to(self.spill.clone()))
    }

    fn spill(&self) -> io::Result<Arc<dyn Source>> {
        let mut spilled = self.spilled.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(source) = spilled.as_ref().and_then(Weak::upgrade) {
            return Ok(source);
        }
        let source = self.spill.store(&mut self.open()?)?;
        *spilled = Some(Arc::downgrade(&source));
        Ok(source)
    }

    /// Holds the file to its record and to its archive's checksum. It costs nothing when there is
    /// neither, or once anything has read the file to its end, so call it after decoding.
    pub fn verify(&self) -> Result<(), Mismatch> {
        if self.declared.is_checkable() && self.integrity.get().is_none() {
            let (offset, result) = match self.open_raw() {
                Ok(raw) => drain(raw, &mut io::sink()),
                Err(error) => (0, Err(error)),
            };
            self.integrity
                .get_or_init(|| result.map_err(|cause| Mismatch::Unreadable { offset, cause: cause.to_string() }));
        }
        self.integrity.get().cloned().unwrap_or(Ok(()))
    }

    /// Reads the file to describe it.
    pub fn to_record(&self) -> io::Result<FileRecord> {
        let mut hasher = Hasher::default();
        let (size, result) = drain(self.open_raw()?, &mut hasher);
        result.map(|()| FileRecord { path: self.path.clone(), size, hash: hasher.finish() })
    }
}
