//! Adds the columns `kind_name`, `operation_name` and `kernel_name`, through the file's own tables:
//! the numbers differ between sections and between versions.

use hashbrown::HashMap;

use super::column::{Column, Value};
use super::index::Index;
use super::records::{Process, Records};
use super::stream::{ELEMENT, Field, Section, Stream};
use crate::model::{StrId, Strings};

/// Where each dialect and section has a dispatch's `dispatch_info`.
pub const DISPATCH_INFO: [&str; 3] = ["dispatch_info", "payload.dispatch_info", "dispatch_data.dispatch_info"];

pub fn table(process: Process<'_>, section: Section) -> Option<Records<'_>> {
    process.stream(&[&format!("{}.names", section.key()), &format!("strings.{}", section.key())])
}

pub struct Kind {
    pub name: Option<StrId>,
    pub operations: Vec<Option<StrId>>,
}

/// Indexed by a record's `kind`.
pub fn kinds(table: &Records<'_>) -> Vec<Kind> {
    let (names, lists) = (table.column("kind"), table.lists("operations"));
    let operations = |row: usize| {
        let lists = lists.as_ref()?;
        let names = lists.column(ELEMENT);
        Some(lists.stream.rows_in(row..row + 1).map(|row| names.text(row)).collect())
    };
    table.rows().map(|row| Kind { name: names.text(row), operations: operations(row).unwrap_or_default() }).collect()
}

/// The kernel symbols by id, without rocprofv3's zero-filled slots, and the prefix of their fields.
pub fn symbols(process: Process<'_>) -> Option<(Index<'_>, &'static str)> {
    let symbols = process.stream(&["kernel_symbols", "callback_records.kernel_symbols"])?;
    let prefix = if symbols.stream.section.is_some() { "payload." } else { "" };
    let sizes = symbols.column(&format!("{prefix}size"));
    let is_used = |_, row| sizes.unsigned(row) != Some(0);
    Some((Index::noting_repeats([symbols], &format!("{prefix}kernel_id"), is_used, |_, _| {}), prefix))
}

pub fn counters(process: Process<'_>) -> Index<'_> {
    Index::new(process.stream(&["counter_info", "counters"]), "id.handle")
}

/// Each counter reading, with the names of its id and value fields.
pub fn readings(process: Process<'_>) -> impl Iterator<Item = (Records<'_>, &'static str, &'static str)> {
    [
        ("buffer_records.counter_collection.records", "id", "counter_value"),
        ("callback_records.counter_collection.records", "counter_id.handle", "value"),
    ]
    .into_iter()
    .filter_map(move |(path, id, value)| Some((process.stream(&[path])?, id, value)))
}

/// New columns, by stream path and field.
type Added = std::collections::BTreeMap<(String, &'static str), Column>;

fn added<'a>(columns: &'a mut Added, records: &Records<'_>, field: &'static str) -> &'a mut Column {
    columns.entry((records.stream.path.clone(), field)).or_default()
}

pub fn resolve(streams: &mut [Stream], strings: &mut Strings) {
    let mut columns = Added::new();
    for process in Process::all(streams, strings) {
        for section in [Section::Callback, Section::Buffer] {
            name_operations(process, section, &mut columns);
        }
        name_kernels(process, &mut columns);
    }
    for stream in streams {
        for field in ["kind", "kind_name", "operation_name", "kernel_name"] {
            let Some(mut column) = columns.remove(&(stream.path.clone(), field)) else { continue };
            if field == "kernel_name" {
                column = demangled(&column, stream.rows, strings);
            }
            if stream.field(field).is_none() {
                stream.fields.push(Field { path: field.to_owned(), column, is_container: false });
            }
        }
    }
}

fn text(id: Option<StrId>) -> Value {
    id.map_or(Value::Absent, Value::Text)
}

fn name_operations(process: Process<'_>, section: Section, columns: &mut Added) {
    let Some(table) = table(process, section) else { return };
    if let Some(operations) = table.lists("operations") {
        let (kinds, column) = (table.column("kind"), added(columns, &operations, "kind"));
        operations.rows().for_each(|row| column.set(row, kinds.get(operations.stream.parent_row(row))));
    }
    let kinds = kinds(&table);
    let position = |column: &Column, row| usize::try_from(column.unsigned(row)?).ok();
    for records in process.streams(|stream| stream.section == Some(section) && stream.field("kind").is_some()) {
        let (numbers, operations) = (records.column("kind"), records.column("operation"));
        let kind = |row| kinds.get(position(numbers, row)?);
        let column = added(columns, &records, "kind_name");
        records.rows().for_each(|row| column.set(row, text(kind(row).and_then(|kind| kind.name))));
        if records.stream.field("operation").is_some() {
            let name = |row| *kind(row)?.operations.get(position(operations, row)?)?;
            let column = added(columns, &records, "operation_name");
            records.rows().for_each(|row| column.set(row, text(name(row))));
        }
    }
}

fn name_kernels(process: Process<'_>, columns: &mut Added) {
    let Some((symbols, prefix)) = symbols(process) else { return };
    let (readable, mangled) = (symbols.field("demangled_kernel_name"), symbols.field(&format!("{prefix}kernel_name")));
    for info in DISPATCH_INFO {
        let key = format!("{info}.kernel_id");
        for records in process.streams(|stream| stream.section.is_some() && stream.field(&key).is_some()) {
            let (ids, column) = (records.column(&key), added(columns, &records, "kernel_name"));
            for row in records.rows() {
                let Some(symbol) = symbols.find(ids.get(row)) else { continue };
                let name = Some(readable.get(symbol)).filter(|name| *name != Value::Absent);
                column.set(row, name.unwrap_or(mangled.get(symbol)));
            }
        }
    }
}

/// The test tool writes mangled names only, while its `.pftrace` shows them demangled.
fn demangled(names: &Column, rows: usize, strings: &mut Strings) -> Column {
    let (mut column, mut seen) = (Column::new(), HashMap::new());
    for row in 0..rows {
        let Some(name) = names.text(row) else { continue };
        let readable =
            seen.entry(name).or_insert_with(|| demangle(strings.get(name)).map_or(name, |text| strings.intern(text)));
        column.set(row, Value::Text(*readable));
    }
    column
}

fn demangle(name: &str) -> Option<String> {
    /// Back references let a short symbol expand without bound.
    struct Bounded(String);

    impl std::fmt::Write for Bounded {
        fn write_str(&mut self, text: &str) -> std::fmt::Result {
            self.0.push_str(text);
            if self.0.len() > 64 * 1024 { Err(std::fmt::Error) } else { Ok(()) }
        }
    }

    // Any other name might be read as a mangled type: a kernel `f` is not `float`.
    let symbol = cpp_demangle::Symbol::new(name).ok().filter(|_| name.starts_with("_Z"))?;
    let mut text = Bounded(String::new());
    symbol.structured_demangle(&mut text, &cpp_demangle::DemangleOptions::default()).ok()?;
    Some(text.0)
}
