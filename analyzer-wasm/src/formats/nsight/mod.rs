//! The SQLite export of Nsight Systems. Any of its tables can be absent, and all stay open to SQL.

mod diagnostics;
mod session;
mod timeline;

use tracevet_artifacts::File;

use super::sqlite::{Reader, Row, Select, quoted};
use super::{Content, Encoding, Format, Input, sqlite};
use crate::model::Trace;
use crate::model::rule::common::{EMPTY, REVERSED, UNDECODED};
use crate::model::text::counted;
use crate::model::verdict::{Evidence, Place};

pub static FORMAT: Format = Format {
    id: "nsight",
    title: "Nsight Systems export",
    // Its first tables vary, so only its schema tells.
    recognise: |_| false,
    usual_names: &[],
    decode,
    rules: &[
        &sqlite::TRUNCATED,
        &sqlite::DAMAGED,
        &sqlite::INTEGRITY,
        &EMPTY,
        &REVERSED,
        &UNDECODED,
        &diagnostics::DIAGNOSTICS,
    ],
    content: Content::Timeline,
    encoding: Encoding::Sqlite,
    recording_of: None,
};

/// Every export has it.
const STRINGS_TABLE: &str = "StringIds";

pub(super) fn search(file: &File, head: &[u8]) -> Option<&'static Format> {
    let names = head.starts_with(sqlite::MAGIC).then(|| sqlite::table_names(file))??;
    names.iter().any(|name| name == STRINGS_TABLE).then_some(&FORMAT)
}

struct Tables<'a> {
    reader: Reader<'a>,
    names: &'a [String],
    errors: Vec<String>,
}

impl Tables<'_> {
    /// A table that is absent has no rows.
    fn for_each(&mut self, select: Select<'_>, each: impl FnMut(&Row<'_>) -> rusqlite::Result<()>) {
        let table = select.table;
        if !self.names.iter().any(|name| name == table) {
            return;
        }
        let read = self.reader.for_each(select, each);
        self.errors.extend(read.err().map(|error| format!("the table {table} cannot be read: {error}")));
    }

    fn rows_in(&self, is_wanted: impl Fn(&str) -> bool) -> u64 {
        let count = |table: &str| {
            self.reader
                .connection
                .query_one(&format!("SELECT count(*) FROM {}", quoted(table)), [], |row| row.get::<_, i64>(0))
        };
        self.names.iter().filter(|table| is_wanted(table)).filter_map(|table| count(table).ok()).sum::<i64>() as u64
    }

    /// `column`, or NULL in an export that is too old to have it.
    fn if_present(&self, table: &str, column: &'static str) -> &'static str {
        if self.reader.connection.column_exists(None, table, column).unwrap_or(false) { column } else { "NULL" }
    }
}

fn decode(input: Input<'_>) -> Trace {
    sqlite::decode(input, |reader, names, trace| {
        let mut tables = Tables { reader, names, errors: Vec::new() };
        timeline::read(&mut tables, trace, input.detail);
        session::read(&mut tables, trace);
        diagnostics::read(&mut tables, trace);
        note_other_events(&tables, trace);
        sqlite::Findings { errors: tables.errors, ..Default::default() }
    })
}

/// An export of OpenGL's calls or of a GPU's metrics alone is not empty.
fn note_other_events(tables: &Tables<'_>, trace: &mut Trace) {
    let holds_events = |table: &str| {
        ["_API", "_WORKLOAD", "_METRICS"].iter().any(|end| table.ends_with(end)) && !table.starts_with("TARGET_INFO")
            || ["OPENACC_", "OPENMP_", "CUPTI_ACTIVITY_KIND_OPENACC"].iter().any(|start| table.starts_with(start))
    };
    if trace.event_count() == 0
        && let rows @ 1.. = tables.rows_in(holds_events)
    {
        let note = format!("{} of other kinds can be read only with SQL", counted(rows, "event"));
        trace.report(&UNDECODED, || Evidence::new(Place::File, note));
    }
}
