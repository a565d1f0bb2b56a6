//! rocpd databases. SQLite splits a long text over pages, and keeps old rows in free ones.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rusqlite::Connection;
use rusqlite::config::DbConfig;
use rusqlite::functions::FunctionFlags;
use rusqlite::types::{Value, ValueRef};
use tempfile::TempDir;
use tracevet_artifacts::File;
use tracevet_artifacts::secrets::{Masker, Masking, PlainMasking, Secrets};

const SIDECARS: [&str; 3] = ["-wal", "-journal", "-shm"];

pub struct Database;

impl Masking for Database {
    fn handles(&self, file: &File) -> bool {
        file.head(16) == b"SQLite format 3\0"
    }

    fn discover(&self, file: &File, secrets: &mut Secrets) -> io::Result<()> {
        // A damaged database has only its bytes left to search.
        for_each_text(file, |text| secrets.discover(text)).or_else(|_| PlainMasking.discover(file, secrets))
    }

    fn find(&self, file: &File, masker: &Masker) -> io::Result<BTreeSet<String>> {
        let mut names = PlainMasking.find(file, masker)?;
        for (_, path) in sidecars(file) {
            names.extend(PlainMasking.find(&File::on_disk("", &path)?, masker)?);
        }
        // What a damaged database hides from SQL, the search of its bytes has covered.
        let _ = for_each_text(file, |text| masker.find(text, &mut names));
        Ok(names)
    }

    fn write_masked(&self, file: &File, masker: &Masker, copy: &Path) -> io::Result<()> {
        let scratch = Scratch::of(file)?;
        // Their rows are in the copy now, and their pages would not fit it.
        sidecars(file).try_for_each(|(_, path)| fs::remove_file(path))?;
        mask(&scratch.path(), masker.clone())
            .map_err(|error| io::Error::other(format!("SQLite cannot rewrite it: {error}")))?;
        Masker::write_like(file, copy, |out| io::copy(&mut fs::File::open(scratch.path())?, out).map(|_| true))
    }
}

/// A database's log or journal, which is searched and masked with its database. Without one, it is a plain file.
pub struct Sidecar;

impl Masking for Sidecar {
    fn handles(&self, file: &File) -> bool {
        let Some(suffix) = SIDECARS.iter().find(|suffix| file.path().ends_with(**suffix)) else { return false };
        // One that is gone has just been masked with its database.
        let Ok(Some(location)) = file.local_path() else { return true };
        let database = location.as_os_str().as_bytes().strip_suffix(suffix.as_bytes()).map(OsStr::from_bytes);
        let database = database.map(Path::new).filter(|path| path.is_file() && !path.is_symlink());
        let is_database = |path| File::on_disk("", path).is_ok_and(|database| Database.handles(&database));
        database.is_some_and(is_database) || !location.exists()
    }

    fn discover(&self, _: &File, _: &mut Secrets) -> io::Result<()> {
        Ok(())
    }

    fn find(&self, _: &File, _: &Masker) -> io::Result<BTreeSet<String>> {
        Ok(BTreeSet::new())
    }
}

fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

fn sidecars(file: &File) -> impl Iterator<Item = (&'static str, PathBuf)> {
    let path = file.local_path().ok().flatten();
    let beside = SIDECARS.into_iter().filter_map(move |suffix| Some((suffix, with_suffix(path.as_ref()?, suffix))));
    beside.filter(|(_, path)| fs::symlink_metadata(path).is_ok_and(|metadata| metadata.is_file()))
}

/// A copy that SQLite may recover and change.
struct Scratch(TempDir);

impl Scratch {
    fn of(file: &File) -> io::Result<Self> {
        let scratch = Self(TempDir::with_prefix("tracevet-")?);
        io::copy(&mut file.open()?, &mut io::BufWriter::with_capacity(1 << 20, fs::File::create(scratch.path())?))?;
        sidecars(file).try_for_each(|(suffix, path)| fs::copy(path, with_suffix(&scratch.path(), suffix)).map(drop))?;
        Ok(scratch)
    }

    fn path(&self) -> PathBuf {
        self.0.path().join("copy.db")
    }
}

/// Nothing that the file defines runs.
fn open(path: impl AsRef<Path>) -> rusqlite::Result<Connection> {
    let database = Connection::open(path)?;
    for feature in [DbConfig::SQLITE_DBCONFIG_ENABLE_TRIGGER, DbConfig::SQLITE_DBCONFIG_ENABLE_FKEY] {
        database.set_db_config(feature, false)?;
    }
    database.pragma_update(None, "ignore_check_constraints", true)?;
    Ok(database)
}

/// Each table with its stored columns, quoted for SQL.
fn tables(database: &Connection) -> rusqlite::Result<Vec<(String, Vec<String>)>> {
    let quoted = |name: String| format!("\"{}\"", name.replace('"', "\"\""));
    let mut columns = database.prepare("SELECT name FROM pragma_table_info(?)")?;
    let mut tables = database.prepare("SELECT name FROM sqlite_schema WHERE type = 'table' AND rootpage > 0")?;
    let describe = |name: String| {
        let columns = columns.query_map([&name], |row| row.get(0).map(quoted))?.collect::<Result<_, _>>()?;
        Ok((quoted(name), columns))
    };
    tables.query_map([], |row| row.get(0))?.collect::<Result<Vec<String>, _>>()?.into_iter().map(describe).collect()
}

/// Numbers sort before text, and `{}` is the commonest text by far.
fn holds_text(column: &str) -> String {
    format!("({column} >= '' AND octet_length({column}) > 4)")
}

fn for_each_text(file: &File, mut visit: impl FnMut(&[u8])) -> io::Result<()> {
    let scratch = sidecars(file).next().map(|_| Scratch::of(file)).transpose()?;
    let local = file.local_path()?.ok_or(io::ErrorKind::NotFound)?;
    let escaped = local.to_string_lossy().replace('%', "%25").replace('?', "%3F").replace('#', "%23");
    let path = scratch.as_ref().map_or_else(|| format!("file:{escaped}?immutable=1&mode=ro").into(), Scratch::path);
    let mut scan = || -> rusqlite::Result<()> {
        let database = open(&path)?;
        for (table, columns) in tables(&database)? {
            let any_text = columns.iter().map(|column| holds_text(column)).collect::<Vec<_>>().join(" OR ");
            let mut statement =
                database.prepare(&format!("SELECT {} FROM {table} WHERE {any_text}", columns.join(", ")))?;
            let mut rows = statement.query([])?;
            while let Some(row) = rows.next()? {
                (0..columns.len()).filter_map(|column| row.get_ref(column).ok()?.as_bytes().ok()).for_each(&mut visit);
            }
        }
        Ok(())
    };
    scan().map_err(io::Error::other)
}

fn mask(path: &Path, masker: Masker) -> rusqlite::Result<()> {
    let database = open(path)?;
    // NULL for a value that holds no credential.
    database.create_scalar_function("masked", 1, FunctionFlags::SQLITE_DETERMINISTIC, move |call| {
        let mut bytes = call.get_raw(0).as_bytes().unwrap_or_default().to_vec();
        Ok(match (masker.mask(&mut bytes), call.get_raw(0)) {
            (false, _) => Value::Null,
            (true, ValueRef::Blob(_)) => Value::Blob(bytes),
            (true, _) => Value::Text(String::from_utf8_lossy(&bytes).into_owned()),
        })
    })?;
    database.pragma_update(None, "journal_mode", "OFF")?;
    for (table, columns) in tables(&database)? {
        let each = |clause: &dyn Fn(&String) -> String, separator| {
            columns.iter().map(clause).collect::<Vec<_>>().join(separator)
        };
        let changes = each(&|column| format!("{column} = coalesce(masked({column}), {column})"), ", ");
        let any_masked = each(&|column| format!("{} AND masked({column}) NOT NULL", holds_text(column)), " OR ");
        database.execute(&format!("UPDATE {table} SET {changes} WHERE {any_masked}"), [])?;
    }
    database.execute_batch("VACUUM")
}
