//! Values that wait in a temporary file, so that memory does not grow with the number of tests.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

#[derive(Default)]
pub struct Spool {
    file: OnceCell<Option<Arc<File>>>,
    length: u64,
}

pub enum Spooled<T> {
    InMemory(Box<T>),
    InFile { file: Arc<File>, offset: u64, length: usize },
}

impl Spool {
    /// Where the temporary folder is missing or full, the value stays in memory.
    pub fn put<T: Serialize>(&mut self, value: T) -> Spooled<T> {
        self.write(&value).unwrap_or_else(|| Spooled::InMemory(value.into()))
    }

    fn write<T: Serialize>(&mut self, value: &T) -> Option<Spooled<T>> {
        let file = self.file.get_or_init(|| tempfile::tempfile().ok().map(Arc::new)).clone()?;
        let (json, offset) = (serde_json::to_vec(value).ok()?, self.length);
        file.write_all_at(&json, offset).ok()?;
        self.length += json.len() as u64;
        Some(Spooled::InFile { file, offset, length: json.len() })
    }
}

impl<T: Clone + DeserializeOwned> Spooled<T> {
    pub fn get(&self) -> io::Result<Cow<'_, T>> {
        match self {
            Self::InMemory(value) => Ok(Cow::Borrowed(value)),
            Self::InFile { file, offset, length } => {
                let mut json = vec![0; *length];
                file.read_exact_at(&mut json, *offset)?;
                Ok(Cow::Owned(serde_json::from_slice(&json)?))
            }
        }
    }
}
