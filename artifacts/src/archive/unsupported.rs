//! Archives that we can tell but not read.

use std::io::Read;

use crate::limits::Limit;
use crate::{Damage, File};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Unsupported {
    EncryptedZip,
    ZipMethod(u16),
    Bzip2,
    Lz4,
    SevenZip,
    Rar,
}

impl Unsupported {
    pub fn of(self, archive: &str) -> Damage {
        let (what, command) = match self {
            Self::EncryptedZip => ("an encrypted zip".into(), "`7z x FILE`, which asks for the password"),
            Self::ZipMethod(12) => ("a zip packed with bzip2".into(), "`7z x FILE`"),
            Self::ZipMethod(14) => ("a zip packed with LZMA".into(), "`7z x FILE`"),
            Self::ZipMethod(method) => (format!("a zip packed by method {method}"), "`7z x FILE`"),
            Self::Bzip2 => ("packed with bzip2".into(), "`tar -xjf FILE`, or `bzip2 -dk FILE` if it is no tar"),
            Self::Lz4 => ("packed with LZ4".into(), "`tar -I lz4 -xf FILE`, or `lz4 -d FILE` if it is no tar"),
            Self::SevenZip => ("a 7-Zip archive".into(), "`7z x FILE`"),
            Self::Rar => ("a RAR archive".into(), "`unrar x FILE`"),
        };
        let damage = Damage::new(archive, None, format!("it is {what}, which tracevet does not read"));
        Damage { unpacking: Some(format!("Unpack it with {command}. Then check what comes out.")), ..damage }
    }
}

/// What is wrong with a file that nothing recognised, if it was meant to be an archive.
pub fn unread_archive(file: &File) -> Option<Damage> {
    const EXTENSIONS: [&str; 9] =
        [".zip", ".zip.gz", ".tar", ".tgz", ".txz", ".tar.gz", ".tar.zst", ".tar.xz", ".tar.bz2"];
    let packing = match file.head(8)[..] {
        // An empty zip.
        [b'P', b'K', 5, 6, ..] => return None,
        [b'B', b'Z', b'h', b'1'..=b'9', b'1', b'A', b'Y', ..] => Unsupported::Bzip2,
        [0x04, 0x22, 0x4d, 0x18, ..] => Unsupported::Lz4,
        [b'7', b'z', 0xbc, 0xaf, 0x27, 0x1c, ..] => Unsupported::SevenZip,
        [b'R', b'a', b'r', b'!', 0x1a, 0x07, ..] => Unsupported::Rar,
        [] if is_past_window_limit(file) => {
            let unpacking = "Unpack it with `zstd -d --long=31 FILE` or `xz -dk FILE`. Then check what comes out.";
            let damage = Damage::new(file.path(), None, Limit::Window.to_string());
            return Some(Damage { unpacking: Some(unpacking.to_owned()), ..damage });
        }
        _ => {
            let name = file.path().to_ascii_lowercase();
            let message = "it is named as an archive, but is empty or damaged from its start";
            let is_named_so = EXTENSIONS.iter().any(|extension| name.ends_with(extension));
            return is_named_so.then(|| Damage::new(file.path(), Some(0), message));
        }
    };
    Some(packing.of(file.path()))
}

fn is_past_window_limit(file: &File) -> bool {
    let error = file.open().and_then(|mut content| content.read(&mut [0])).err();
    error.is_some_and(|error| error.get_ref().and_then(|cause| cause.downcast_ref()) == Some(&Limit::Window))
}
