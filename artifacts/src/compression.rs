//! Gzip, Zstandard and xz streams, held to the expansion limit.

use std::cell::Cell;
use std::io::{self, BufRead, BufReader, Read};

use flate2::Decompress;
use flate2::bufread::{DeflateDecoder, GzDecoder};
use lzma_rust2::XzReader;
use ruzstd::decoding::errors::{FrameDecoderError, ReadFrameHeaderError};
use ruzstd::decoding::{BlockDecodingStrategy, FrameDecoder};

use crate::limits::{self, Limit};

pub(crate) type Stream = Box<dyn Read + Send>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Compression {
    Gzip,
    Zstd,
    Xz,
}

impl Compression {
    pub const MAGIC_BYTES: usize = 4;

    pub fn of(head: &[u8]) -> Option<Self> {
        match head {
            [0x1f, 0x8b, ..] => Some(Self::Gzip),
            // The second is a skippable frame, with which `pzstd` starts.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Some(Self::Zstd),
            [0xfd, b'7', b'z', b'X', ..] => Some(Self::Xz),
            _ => None,
        }
    }

    /// Fails once the stream has grown past both `grace` and the expansion ratio, or past `allowance`.
    pub fn unpack(self, packed: Stream, grace: u64, allowance: u64) -> Stream {
        let input = buffered(packed).take(u64::MAX);
        match self {
            Self::Gzip => {
                Box::new(Limited { stream: Gzip(Some(GzDecoder::new(input))), produced: 0, grace, allowance })
            }
            Self::Zstd => {
                let mut decoder = FrameDecoder::new();
                decoder.set_max_window_size(limits::WINDOW_BYTES);
                Box::new(Limited { stream: Zstd { input, decoder, in_frame: false }, produced: 0, grace, allowance })
            }
            Self::Xz => {
                // The decoder's own tables come on top of its window.
                let stream = Xz(XzReader::new_mem_limit(input, true, (limits::WINDOW_BYTES / 1024) as u32 + 1024));
                Box::new(Limited { stream, produced: 0, grace, allowance })
            }
        }
    }
}

pub(crate) fn buffered(stream: Stream) -> BufReader<Stream> {
    BufReader::with_capacity(64 * 1024, stream)
}

/// Reads a zip's member, and leaves its state for the thread's next one. The state is an aligned block, whose space
/// glibc cannot give to the next such block, so a new one for each member would cost 45 KB that are never returned.
pub(crate) struct Inflater(Option<DeflateDecoder<BufReader<Stream>>>);

thread_local!(static SPARE_STATE: Cell<Option<Decompress>> = const { Cell::new(None) });

impl Inflater {
    pub fn new(packed: Stream) -> Self {
        let state = SPARE_STATE.take().unwrap_or_else(|| Decompress::new(false));
        Self(Some(DeflateDecoder::new_with_decompress(buffered(packed), state)))
    }
}

impl Read for Inflater {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.as_mut().map_or(Ok(0), |decoder| decoder.read(buffer))
    }
}

impl Drop for Inflater {
    fn drop(&mut self) {
        if let Some((_, mut state)) = self.0.take().map(DeflateDecoder::into_parts) {
            state.reset(false);
            // It fails only while the thread ends.
            let _ = SPARE_STATE.try_with(|spare| spare.set(Some(state)));
        }
    }
}

/// Its limit counts down the packed bytes that were used.
type Input = io::Take<BufReader<Stream>>;

trait Unpacker: Read {
    fn input(&self) -> Option<&Input>;
}

struct Limited<U> {
    stream: U,
    produced: u64,
    grace: u64,
    allowance: u64,
}

impl<U: Unpacker> Read for Limited<U> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if buffer.is_empty() {
            return Ok(0);
        }
        let count = self.stream.read(buffer)?;
        self.produced += count as u64;
        let consumed = u64::MAX - self.stream.input().map_or(0, Input::limit);
        if self.produced > self.allowance.min(limits::allowance(consumed, self.grace)) {
            return Err(Limit::Expansion.into());
        }
        Ok(count)
    }
}

/// Like `MultiGzDecoder`, but accepts the zeros with which BSD `tar` pads its output.
struct Gzip(Option<GzDecoder<Input>>);

impl Unpacker for Gzip {
    fn input(&self) -> Option<&Input> {
        self.0.as_ref().map(GzDecoder::get_ref)
    }
}

impl Read for Gzip {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = &mut self.0 {
            let count = member.read(buffer)?;
            if count > 0 {
                return Ok(count);
            }
            let more = skip_zeros(member.get_mut())?;
            self.0 = self.0.take().filter(|_| more).map(|member| GzDecoder::new(member.into_inner()));
        }
        Ok(0)
    }
}

/// Whether anything follows the zeros.
fn skip_zeros(input: &mut impl BufRead) -> io::Result<bool> {
    loop {
        let available = input.fill_buf()?;
        match available.iter().take_while(|&&byte| byte == 0).count() {
            0 => return Ok(!available.is_empty()),
            zeros => input.consume(zeros),
        }
    }
}

/// Any number of frames, each checked against its checksum.
struct Zstd {
    input: Input,
    decoder: FrameDecoder,
    in_frame: bool,
}

impl Unpacker for Zstd {
    fn input(&self) -> Option<&Input> {
        Some(&self.input)
    }
}

impl Zstd {
    fn start_frame(&mut self) -> io::Result<()> {
        match self.decoder.reset(&mut self.input) {
            Ok(()) => self.in_frame = true,
            Err(FrameDecoderError::ReadFrameHeaderError(ReadFrameHeaderError::SkipFrame { length, .. })) => {
                if io::copy(&mut self.input.by_ref().take(length.into()), &mut io::sink())? < length.into() {
                    return Err(io::ErrorKind::UnexpectedEof.into());
                }
            }
            Err(FrameDecoderError::WindowSizeTooBig { .. }) => return Err(Limit::Window.into()),
            Err(error) => return Err(damaged_zstd(error)),
        }
        Ok(())
    }
}

fn damaged_zstd(cause: impl std::fmt::Display) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, format!("cut or damaged Zstandard stream: {cause}"))
}

impl Read for Zstd {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            if !self.in_frame {
                if !skip_zeros(&mut self.input)? {
                    return Ok(0);
                }
                self.start_frame()?;
            } else if self.decoder.can_collect() > 0 {
                return self.decoder.read(buffer);
            } else if self.decoder.is_finished() {
                self.in_frame = false;
                let stated = self.decoder.get_checksum_from_data();
                if stated.is_some() && stated != self.decoder.get_calculated_checksum() {
                    return Err(damaged_zstd("its checksum does not match"));
                }
            } else {
                let one_block = BlockDecodingStrategy::UptoBlocks(1);
                self.decoder.decode_blocks(&mut self.input, one_block).map_err(damaged_zstd)?;
            }
        }
    }
}

struct Xz(XzReader<Input>);

impl Unpacker for Xz {
    fn input(&self) -> Option<&Input> {
        Some(self.0.inner())
    }
}

impl Read for Xz {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let named =
            |error: io::Error| if error.kind() == io::ErrorKind::OutOfMemory { Limit::Window.into() } else { error };
        self.0.read(buffer).map_err(named)
    }
}

/// Ends where its stream fails, and keeps the failure.
pub(crate) struct UntilError<R> {
    stream: R,
    pub error: Option<io::Error>,
}

impl<R> UntilError<R> {
    pub fn new(stream: R) -> Self {
        Self { stream, error: None }
    }
}

impl<R: Read> Read for UntilError<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.error.is_some() {
            return Ok(0);
        }
        self.stream.read(buffer).or_else(|error| {
            self.error = Some(error);
            Ok(0)
        })
    }
}
