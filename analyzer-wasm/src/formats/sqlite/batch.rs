//! Rows that were copied out of SQLite, so that another thread can use them.

use rusqlite::Error;
use rusqlite::types::{FromSql, ValueRef};

/// Text and blobs are ranges of [`Batch::bytes`].
enum Cell {
    Null,
    Integer(i64),
    Real(f64),
    Text { start: usize, length: u32 },
    Blob { start: usize, length: u32 },
}

#[derive(Default)]
pub struct Batch {
    cells: Vec<Cell>,
    bytes: Vec<u8>,
}

impl Batch {
    pub fn with_capacity(cells: usize) -> Self {
        Self { cells: Vec::with_capacity(cells), bytes: Vec::new() }
    }

    pub fn clear(&mut self) {
        self.cells.clear();
        self.bytes.clear();
    }

    #[inline]
    pub fn push(&mut self, value: ValueRef<'_>) {
        let start = self.bytes.len();
        // SQLite holds no value of 2 GiB.
        let mut copy = |bytes: &[u8]| {
            self.bytes.extend(bytes);
            bytes.len() as u32
        };
        let cell = match value {
            ValueRef::Null => Cell::Null,
            ValueRef::Integer(value) => Cell::Integer(value),
            ValueRef::Real(value) => Cell::Real(value),
            ValueRef::Text(bytes) => Cell::Text { start, length: copy(bytes) },
            ValueRef::Blob(bytes) => Cell::Blob { start, length: copy(bytes) },
        };
        self.cells.push(cell);
    }

    pub fn rows<'a>(&'a self, columns: &'a [&'a str]) -> impl Iterator<Item = Row<'a>> {
        self.cells.chunks_exact(columns.len()).map(|cells| Row { cells, bytes: &self.bytes, columns })
    }
}

pub struct Row<'a> {
    cells: &'a [Cell],
    bytes: &'a [u8],
    columns: &'a [&'a str],
}

impl<'a> Row<'a> {
    /// NULL past the last column.
    #[inline]
    pub fn value(&self, column: usize) -> ValueRef<'a> {
        let bytes = |start: usize, length: u32| &self.bytes[start..][..length as usize];
        match self.cells.get(column) {
            None | Some(Cell::Null) => ValueRef::Null,
            Some(&Cell::Integer(value)) => ValueRef::Integer(value),
            Some(&Cell::Real(value)) => ValueRef::Real(value),
            Some(&Cell::Text { start, length }) => ValueRef::Text(bytes(start, length)),
            Some(&Cell::Blob { start, length }) => ValueRef::Blob(bytes(start, length)),
        }
    }

    #[inline]
    pub fn get<T: FromSql>(&self, column: usize) -> rusqlite::Result<T> {
        T::column_result(self.value(column)).map_err(|_| self.misfit(column))
    }

    /// Empty for a value that is not text.
    pub fn text(&self, column: usize) -> &'a [u8] {
        self.value(column).as_bytes().unwrap_or_default()
    }

    #[cold]
    fn misfit(&self, column: usize) -> Error {
        let name = self.columns.get(column).copied().unwrap_or_default();
        Error::InvalidColumnType(column, name.to_owned(), self.value(column).data_type())
    }
}
