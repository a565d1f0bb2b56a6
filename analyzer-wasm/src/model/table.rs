//! Rows and columns, as SQL sees them.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cell<'a> {
    Null,
    Int(i64),
    Real(f64),
    Text(&'a str),
}

/// Anything that SQL can read. It builds indexes on demand, so a table needs none of its own.
pub trait Table: Send + Sync {
    fn name(&self) -> &str;

    fn columns(&self) -> Vec<String>;

    fn row_count(&self) -> usize;

    /// `strings` is that of the trace that holds the table.
    fn cell<'a>(&'a self, strings: &'a super::Strings, row: usize, column: usize) -> Cell<'a>;

    /// The byte offset in the file at which the row was written, where that is known.
    fn origin(&self, _row: usize) -> Option<u64> {
        None
    }
}
