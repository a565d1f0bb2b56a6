//! Reads the physical tables once each, and resolves their references as the views would.

use hashbrown::HashMap;
use rusqlite::types::ValueRef;

use super::health::{DROPPED_ROWS, SCHEMA, TIME_ORDER};
use super::views::Views;
use crate::formats::sqlite::{Reader, Row, Select, quoted};
use crate::model::rule::Rule;
use crate::model::verdict::{Evidence, Place};
use crate::model::{CounterValue, Ns, StrId, Trace};

pub struct Reference {
    pub column: &'static str,
    pub target: &'static str,
    /// A row in which it is NULL is hidden, unless the file's own view shows it.
    pub required: bool,
}

pub const fn required(column: &'static str, target: &'static str) -> Reference {
    Reference { column, target, required: true }
}

pub const fn optional(column: &'static str, target: &'static str) -> Reference {
    Reference { column, target, required: false }
}

pub struct TableSpec {
    /// Without `rocpd_` and the suffix.
    pub name: &'static str,
    /// Other tables refer to its rows.
    pub is_target: bool,
    pub references: &'static [Reference],
    pub values: &'static [&'static str],
    /// Values after `values`, which read as NULL in a table that lacks them.
    pub extras: &'static [&'static str],
}

impl TableSpec {
    pub const fn with_extras(self, extras: &'static [&'static str]) -> Self {
        Self { extras, ..self }
    }
}

/// The rows of one table, in the order of their ids.
#[derive(Default)]
struct Keys {
    ids: Vec<i64>,
    guids: Vec<Option<StrId>>,
}

impl Keys {
    #[inline]
    fn position(&self, id: i64) -> Option<usize> {
        // Ids nearly always count up with no gap.
        let guess =
            usize::try_from(id.checked_sub(*self.ids.first()?)?).ok().filter(|&at| self.ids.get(at) == Some(&id));
        guess.or_else(|| self.ids.binary_search(&id).ok())
    }
}

/// One row, as a [`TableSpec`] asked for it.
pub struct Scanned<'a> {
    pub trace: &'a mut Trace,
    /// For each reference, the position of the row that it names among its table's rows.
    pub targets: &'a [Option<usize>],
    is_shown: &'a dyn Fn() -> Option<bool>,
    table: &'a str,
    id: i64,
    row: &'a Row<'a>,
}

impl Scanned<'_> {
    #[inline]
    fn value(&self, index: usize) -> ValueRef<'_> {
        self.row.value(2 + self.targets.len() + index)
    }

    #[inline]
    pub fn int(&self, index: usize) -> Option<i64> {
        self.value(index).as_i64().ok()
    }

    pub fn number(&self, index: usize) -> Option<CounterValue> {
        match self.value(index) {
            ValueRef::Integer(value) => Some(CounterValue::Int(value)),
            value => value.as_f64().ok().map(CounterValue::Real),
        }
    }

    pub fn string(&self, index: usize) -> Option<String> {
        self.value(index).as_bytes().ok().map(|bytes| String::from_utf8_lossy(bytes).into_owned())
    }

    pub fn text(&mut self, index: usize) -> Option<StrId> {
        let value = self.row.value(2 + self.targets.len() + index);
        Some(self.trace.strings.intern(value.as_bytes().ok()?))
    }

    /// Whether the file has a view of this row's table that does not show it.
    pub fn is_hidden(&self) -> bool {
        (self.is_shown)() == Some(false)
    }

    pub fn report(&mut self, rule: &'static Rule, problem: &str) {
        self.trace.report(rule, || evidence(self.table, self.id, &[], problem));
    }

    /// The first two values, as a start and an end. Reports them if they are unset or not in order.
    #[inline]
    pub fn interval(&mut self) -> Option<(Ns, Ns)> {
        let (start, end) = (self.int(0), self.int(1));
        let problem = match start.zip(end) {
            // The clock counts from boot.
            Some((0, _)) => "starts at 0, so its time was never set".to_owned(),
            Some((start, end)) if start <= end => return Some((Ns(start), Ns(end))),
            Some((start, end)) => {
                format!("ends {} before it starts", crate::model::text::duration(Ns(start) - Ns(end)))
            }
            None => "has a start or end that is not an integer".to_owned(),
        };
        self.trace.report(&TIME_ORDER, || evidence(self.table, self.id, &[("start", start), ("end", end)], &problem));
        [start, end].into_iter().flatten().find(|&time| time != 0).map(|time| (Ns(time), Ns(time)))
    }
}

fn evidence(table: &str, id: i64, fields: &[(&str, Option<i64>)], problem: &str) -> Evidence {
    let columns = ["table", "id"].into_iter().chain(fields.iter().map(|field| field.0)).map(str::to_owned).collect();
    let values = [table.into(), id.into()].into_iter().chain(fields.iter().map(|field| field.1.into())).collect();
    Evidence::new(Place::Row { columns, values }, format!("row {id} of {table} {problem}"))
}

/// The tables of one suffix: one process's, even in a merged file.
pub struct Scanner<'a> {
    reader: &'a Reader<'a>,
    views: &'a Views,
    pub trace: &'a mut Trace,
    suffix: &'a str,
    keys: HashMap<&'static str, Keys>,
    /// Why a table could not be read to its end.
    pub errors: Vec<String>,
}

impl<'a> Scanner<'a> {
    pub fn new(reader: &'a Reader<'a>, views: &'a Views, trace: &'a mut Trace, suffix: &'a str) -> Self {
        Self { reader, views, trace, suffix, keys: HashMap::new(), errors: Vec::new() }
    }

    /// Tables must be scanned after those that they refer to.
    pub fn scan(&mut self, spec: &TableSpec, visit: impl FnMut(Scanned<'_>)) {
        let table = format!("rocpd_{}", spec.name);
        if let Err(error) = self.try_scan(spec, &table, visit) {
            self.errors.push(format!("{table} cannot be read: {error}"));
        }
    }

    /// `None`, with a warning, if the table is not as version 3 of the schema has it.
    fn columns(&mut self, spec: &TableSpec, table: &str, physical: &str) -> rusqlite::Result<Option<Vec<String>>> {
        let references = spec.references.iter().map(|reference| reference.column);
        let columns: Vec<_> = ["id", "guid"].into_iter().chain(references).chain(spec.values.iter().copied()).collect();
        let mut missing = None;
        for &column in &columns {
            if missing.is_none() && !self.reader.connection.column_exists(Some("main"), physical, column)? {
                missing = Some(column);
            }
        }
        if let Some(column) = missing {
            let note = format!("there is no table {table} with a column `{column}`, so its rows were not checked");
            self.trace.report(&SCHEMA, || Evidence::new(Place::File, note));
            return Ok(None);
        }
        let mut columns: Vec<_> = columns.into_iter().map(quoted).collect();
        for &column in spec.extras {
            let exists = self.reader.connection.column_exists(Some("main"), physical, column)?;
            columns.push(if exists { quoted(column) } else { "NULL".to_owned() });
        }
        Ok(Some(columns))
    }

    fn try_scan(&mut self, spec: &TableSpec, table: &str, mut visit: impl FnMut(Scanned<'_>)) -> rusqlite::Result<()> {
        let physical = format!("{table}{}", self.suffix);
        let Some(columns) = self.columns(spec, table, &physical)? else { return Ok(()) };
        let columns: Vec<_> = columns.iter().map(String::as_str).collect();
        // A table that could not be read has no keys, and nothing is held against the rows that refer to it.
        let known: Vec<_> = spec.references.iter().map(|reference| self.keys.get(reference.target)).collect();
        let (mut keys, mut targets, mut guid) = (Keys::default(), vec![None; known.len()], None);
        // Rows that lack the same reference fare alike, so the view is asked about the first.
        let mut is_null_shown = vec![None; known.len()];
        self.reader.for_each(Select::all(&physical, &columns).order("id"), |row| {
            let (trace, id) = (&mut *self.trace, row.value(0).as_i64().unwrap_or_default());
            trace.records_read += 1;
            let is_shown = || self.views.show(&self.reader.connection, table, id, row.value(1).as_str().ok());
            let written = row.value(1).as_bytes().ok();
            if trace.text(guid).map(str::as_bytes) != written {
                guid = written.map(|written| trace.strings.intern(written));
            }
            for (index, (reference, known)) in spec.references.iter().zip(&known).enumerate() {
                let Some(known) = known else { continue };
                let value = row.value(2 + index);
                let key = value.as_i64().ok();
                targets[index] = key.and_then(|key| known.position(key));
                let mut may_be_null =
                    || !reference.required || *is_null_shown[index].get_or_insert_with(|| is_shown() == Some(true));
                let problem = match targets[index] {
                    Some(target) if guid.is_some() && known.guids[target] == guid => continue,
                    None if value == ValueRef::Null && may_be_null() => continue,
                    Some(_) => "belongs to another guid",
                    None if value == ValueRef::Null => "is NULL",
                    None => "does not exist",
                };
                trace.report(&DROPPED_ROWS, || {
                    let Reference { column, target, .. } = reference;
                    let key_text = key.map(|key| format!(" {key}")).unwrap_or_default();
                    let problem = format!("refers by {column} to a rocpd_{target}{key_text} that {problem}");
                    evidence(table, id, &[(column, key)], &problem)
                });
            }
            if spec.is_target {
                keys.ids.push(id);
                keys.guids.push(guid);
            }
            visit(Scanned { trace, targets: &targets, is_shown: &is_shown, table, id, row });
            Ok(())
        })?;
        if spec.is_target {
            self.keys.insert(spec.name, keys);
        }
        Ok(())
    }
}
