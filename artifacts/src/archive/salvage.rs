//! A zip that has lost its central directory, by the headers in front of its members.

use std::io;
use std::sync::Arc;

use super::local_header::{LocalHeader, SIGNATURE, Sizes, number};
use super::{Members, member_path};
use crate::Source;
use crate::limits::{self, Limit};
use crate::source::{self, read_range, search};

const DESCRIPTOR: &[u8] = b"PK\x07\x08";

pub fn members(archive: &Arc<dyn Source>) -> io::Result<Members> {
    let opened = source::opened(archive)?;
    let mut members = Members::default();
    let mut from = 0;
    let mut last_whole = None;
    for count in 0.. {
        let Some(offset) = search(&opened, from, SIGNATURE, |_| Ok(true))? else { break };
        if count > limits::FILES {
            return Err(Limit::Files.into());
        }
        let header = LocalHeader::read(&opened, offset)?.filter(|header| header.name.len() <= limits::PATH_BYTES);
        let Some(header) = header else {
            from = offset + 1;
            continue;
        };
        let sizes = match header.sizes {
            Some(sizes) => Some(sizes).filter(|sizes| sizes.packed <= opened.size() - header.data_start),
            None => descriptor(&opened, header.data_start)?,
        };
        header.add_to(&mut members, archive, sizes)?;
        let path = member_path(&header.name)?;
        let Some(sizes) = sizes else {
            members.report(opened.size(), format!("the zip is cut inside {path}; what came after it is lost"))?;
            return Ok(members);
        };
        from = header.data_start + sizes.packed;
        last_whole = Some(path);
    }
    let message = match last_whole {
        Some(path) => format!("the zip's directory is missing or damaged; any member after {path} is lost"),
        None => "the zip is cut or damaged before its first member".to_owned(),
    };
    members.report(from, message)?;
    Ok(members)
}

/// The sizes that follow the data of a streamed member. They are the first that state their own
/// distance from `data_start`, in 4 bytes or in 8.
fn descriptor(archive: &Arc<dyn Source>, data_start: u64) -> io::Result<Option<Sizes>> {
    let mut sizes = None;
    search(archive, data_start, DESCRIPTOR, |offset| {
        let bytes = read_range(archive, offset, 26)?;
        let packed = offset - data_start;
        let with_width = |width: usize| {
            let next = bytes.get(8 + 2 * width..).unwrap_or_default();
            let fits = number(&bytes, 8, width)? == packed && next.iter().zip(b"PK").all(|(a, b)| a == b);
            let unpacked = number(&bytes, 8 + width, width)?;
            fits.then_some(Sizes { crc: number(&bytes, 4, 4)? as u32, packed, unpacked })
        };
        sizes = with_width(4).or_else(|| with_width(8));
        Ok(sizes.is_some())
    })?;
    Ok(sizes)
}
