//! What the formats that are SQLite databases share: opening one, its integrity, and its own tables for SQL.

mod batch;
mod health;
mod reader;
mod storage;

use rusqlite::Connection;
use tracevet_artifacts::{File, FileTree};

pub use batch::Row;
pub use health::{DAMAGED, INTEGRITY, TRUNCATED};
pub use reader::{Reader, Select};

use super::{Detail, Input};
use crate::model::Trace;
use crate::model::verdict::{Evidence, Place};
use storage::Storage;

pub const MAGIC: &[u8] = b"SQLite format 3\0";

pub fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// The tables and views of any SQLite file; `None` for other files, and where the schema cannot be read.
pub(super) fn table_names(file: &File) -> Option<Vec<String>> {
    let input = Input { file, tree: &FileTree::default(), detail: Detail::Slices };
    let connection = Storage::open(input, &mut Trace::default()).connect().ok()?;
    Some(schema(&connection).ok()?.into_iter().map(|(name, _)| name).collect())
}

/// What [`Trace::extra`] holds for a database.
pub struct Database {
    storage: Storage,
    /// The names of its tables and views, in the file's order.
    pub names: Vec<String>,
    environments: Vec<String>,
    file_bytes: u64,
    is_foreign: bool,
}

impl Database {
    /// Why it cannot be opened, if so.
    pub fn unavailable(&self) -> Option<&'static str> {
        self.storage.unavailable()
    }

    /// A new connection, whose `main` is this database. It cannot be written.
    pub fn connect(&self) -> Result<Connection, String> {
        self.storage.connect()
    }

    /// A second connection to a file is free; to memory, it would be a second copy.
    fn is_on_disk(&self) -> bool {
        matches!(self.storage, Storage::Disk(_))
    }

    /// A scan reads most pages once, so mapping a file would only add to our memory.
    fn connect_to_scan(&self) -> Result<Connection, String> {
        let connection = self.connect()?;
        if self.is_on_disk() {
            connection.pragma_update(None, "mmap_size", 0).map_err(|error| error.to_string())?;
        }
        Ok(connection)
    }

    /// For the limit on a query's steps, when its tables are not ones that the decoder reads.
    pub fn likely_rows(&self) -> u64 {
        self.file_bytes / 64
    }
}

/// A value of a query, as a report may show it: a process's recorded environment holds credentials.
pub fn without_environment(trace: &Trace, value: serde_json::Value) -> serde_json::Value {
    let environments = trace.extra::<Database>().map_or(&[][..], |database| &database.environments);
    let holds_one = |text: &str| {
        environments.iter().any(|environment| environment.len() > "{}".len() && text.contains(environment))
    };
    if value.as_str().is_some_and(holds_one) { "(the process's environment, withheld)".into() } else { value }
}

/// What a format's reader hands back beside the trace.
#[derive(Default)]
pub struct Findings {
    /// Each tells of a table that could not be read.
    pub errors: Vec<String>,
    /// The recorded environment of each process.
    pub environments: Vec<String>,
    /// It has none of the format's tables, which only its `-wal` file could show.
    pub is_foreign: bool,
}

/// `fill` also gets the names of the tables.
pub fn decode(input: Input<'_>, fill: impl FnOnce(Reader<'_>, &[String], &mut Trace) -> Findings + Send) -> Trace {
    let mut trace = Trace::default();
    let storage = Storage::open(input, &mut trace);
    let mut database = Database {
        storage,
        names: Vec::new(),
        environments: Vec::new(),
        file_bytes: input.file.size(),
        is_foreign: false,
    };
    if database.unavailable().is_none() {
        let problems =
            read(&mut database, |reader, tables| fill(reader, tables, &mut trace)).unwrap_or_else(|error| vec![error]);
        // A cut explains whatever SQLite then finds.
        let is_cut = trace.findings.contains_key(TRUNCATED.id);
        for problem in problems.into_iter().take(if is_cut { 1 } else { usize::MAX }) {
            trace.report(&INTEGRITY, || Evidence::new(Place::File, problem));
        }
    }
    trace.extra = Some(Box::new(database));
    trace
}

/// Gives what is wrong with the database's integrity.
fn read(
    database: &mut Database,
    fill: impl FnOnce(Reader<'_>, &[String]) -> Findings + Send,
) -> Result<Vec<String>, String> {
    let connection = database.connect_to_scan()?;
    let schema = schema(&connection).map_err(|error| format!("its schema cannot be read: {error}"))?;
    if schema.is_empty() {
        return Err("the database has no tables: its writer stopped early, or its -wal file is missing".to_owned());
    }
    database.names.extend(schema.iter().map(|(name, _)| name.clone()));
    let tables: Vec<_> = schema.into_iter().filter_map(|(name, is_table)| is_table.then_some(name)).collect();
    let (mut problems, findings) = if database.is_on_disk() {
        let (second, database) = (database.connect_to_scan()?, &*database);
        let fill = move || fill(Reader { connection, database }, &tables);
        rayon::join(move || health::integrity_problems(&second), fill)
    } else {
        (health::integrity_problems(&connection), fill(Reader { connection, database }, &tables))
    };
    (database.environments, database.is_foreign) = (findings.environments, findings.is_foreign);
    problems.extend(findings.errors);
    Ok(problems)
}

/// Each table's and view's name, and whether it is a table.
fn schema(connection: &Connection) -> rusqlite::Result<Vec<(String, bool)>> {
    let mut statement =
        connection.prepare("SELECT name, type = 'table' FROM sqlite_master WHERE type IN ('table', 'view')")?;
    statement.query_map([], |row| Ok((row.get(0)?, row.get(1)?)))?.collect()
}
