//! Any [`Table`] as an SQLite virtual table, with lookups and grouping pushed down to indexes.
#![expect(unsafe_code, reason = "rusqlite's virtual table traits are unsafe")]

use std::borrow::Cow;
use std::cell::RefCell;
use std::ffi::{CStr, CString, c_int};
use std::ops::Range;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, OnceLock};

use rusqlite::types::{Assign, Null, ToSql, ValueRef};
use rusqlite::vtab::{
    Context, DistinctMode, Filters, IndexConstraint, IndexConstraintOp as Op, IndexInfo, Module, VTab, VTabConfig,
    VTabConnection, VTabCursor, escape_double_quote,
};
use rusqlite::{Connection, Error, Result, ffi};

use super::contract::{ContractTable, Relatives};
use super::index::{Index, Key};
use super::sandbox::Sandbox;
use crate::model::{Cell, SliceId, Table, Trace};

/// `None` for what a cell cannot borrow: a blob, or text that is not UTF-8.
pub fn cell(value: ValueRef<'_>) -> Option<Cell<'_>> {
    match value {
        ValueRef::Null => Some(Cell::Null),
        ValueRef::Integer(value) => Some(Cell::Int(value)),
        ValueRef::Real(value) => Some(Cell::Real(value)),
        ValueRef::Text(text) => str::from_utf8(text).ok().map(Cell::Text),
        ValueRef::Blob(_) => None,
    }
}

enum Origin {
    Contract(ContractTable),
    /// An index into the trace's own tables.
    Format(usize),
}

/// A table, and the indexes that queries have needed so far.
pub struct Source {
    trace: Arc<Trace>,
    origin: Origin,
    indexes: Vec<OnceLock<Index>>,
    sandbox: Sandbox,
}

impl Source {
    pub fn all(trace: &Arc<Trace>, sandbox: &Sandbox) -> Vec<Arc<Self>> {
        let origins =
            ContractTable::all(trace).map(Origin::Contract).chain((0..trace.tables.len()).map(Origin::Format));
        let source = |origin| {
            let mut source = Self { trace: trace.clone(), origin, indexes: Vec::new(), sandbox: sandbox.clone() };
            source.indexes.resize_with(source.table().columns().len(), OnceLock::new);
            Arc::new(source)
        };
        origins.map(source).collect()
    }

    pub fn table(&self) -> &dyn Table {
        match &self.origin {
            Origin::Contract(table) => table,
            Origin::Format(index) => self.trace.tables[*index].as_ref(),
        }
    }

    fn cell(&self, row: usize, column: usize) -> Cell<'_> {
        self.table().cell(&self.trace.strings, row, column)
    }

    fn index(&self, column: usize) -> &Index {
        self.indexes[column].get_or_init(|| Index::build(self.table().row_count(), |row| self.cell(row, column)))
    }

    pub fn relatives(&self) -> Option<Relatives> {
        if let Origin::Contract(table) = &self.origin { table.relatives() } else { None }
    }

    fn is_row_number(&self, column: usize) -> bool {
        matches!(&self.origin, Origin::Contract(table) if table.is_row_number(column))
    }
}

pub fn register(connection: &Connection, source: &Arc<Source>) -> Result<()> {
    const MODULE: Module<VirtualTable> = Module::eponymous_only_module();
    let name = source.table().name().replace('\0', "");
    connection.create_module(name.as_str(), &MODULE, Some(AssertUnwindSafe(source.clone())))
}

#[repr(C)]
struct VirtualTable {
    base: ffi::sqlite3_vtab,
    source: Arc<Source>,
}

// SAFETY: the raw pointers in `base` belong to SQLite, which uses a connection on one thread at a time.
unsafe impl Send for VirtualTable {}

// A plan travels from `best_index` to `filter` as text: a kind and a column for each term.
const ROW_NUMBER: u8 = b'#';
const EQUAL: u8 = b'=';
const AT_LEAST: u8 = b'>';
const AT_MOST: u8 = b'<';
const ORDER: u8 = b'^';
const RELATIVES: u8 = b'@';

impl VirtualTable {
    /// The constraints that an index can serve: position, kind, column, and the rows that one may leave.
    fn lookups(&self, info: &IndexInfo, rows: f64) -> Vec<(usize, u8, usize, f64)> {
        let usable = info.constraints().enumerate().filter(|(_, constraint)| constraint.is_usable());
        let lookups = usable.filter_map(|(position, constraint)| {
            let column = usize::try_from(constraint.column()).ok()?;
            let is_constant = matches!(info.rhs_value(position), Ok(Some(_)));
            let (kind, rows_left) = match constraint.operator() {
                Op::SQLITE_INDEX_CONSTRAINT_EQ if self.source.is_row_number(column) => (ROW_NUMBER, 1.0),
                Op::SQLITE_INDEX_CONSTRAINT_EQ if is_constant => (EQUAL, rows / 20.0),
                Op::SQLITE_INDEX_CONSTRAINT_EQ => (EQUAL, (rows / 20.0).min(10.0)),
                // One comparison with a constant is cheaper as a scan than as a sort.
                _ if is_constant => return None,
                Op::SQLITE_INDEX_CONSTRAINT_GT | Op::SQLITE_INDEX_CONSTRAINT_GE => (AT_LEAST, rows / 10.0),
                Op::SQLITE_INDEX_CONSTRAINT_LT | Op::SQLITE_INDEX_CONSTRAINT_LE => (AT_MOST, rows / 10.0),
                _ => return None,
            };
            (info.collation(position) == Ok("BINARY")).then_some((position, kind, column, rows_left))
        });
        let lookups: Vec<_> = lookups.collect();
        lookups.iter().find(|lookup| lookup.1 == ROW_NUMBER).map_or(lookups.clone(), |&lookup| vec![lookup])
    }

    /// The argument of a table-valued function is a constraint on its last, hidden column.
    fn plan_relatives(&self, info: &mut IndexInfo) -> Result<bool> {
        let hidden = self.source.indexes.len() as c_int;
        if !info.constraints().any(|term| term.column() == hidden) {
            return Err(Error::ModuleError(format!(
                "{0} needs a slice, as in {0}(slice.id)",
                self.source.table().name()
            )));
        }
        let is_argument = |term: IndexConstraint<'_>| {
            term.is_usable() && term.column() == hidden && term.operator() == Op::SQLITE_INDEX_CONSTRAINT_EQ
        };
        let Some(position) = info.constraints().position(is_argument) else { return Ok(false) };
        let mut usage = info.constraint_usage(position);
        usage.set_argv_index(1);
        usage.set_omit(true);
        info.set_idx_str(&format!("{}0", RELATIVES as char))?;
        info.set_estimated_rows(10);
        info.set_estimated_cost(10.0);
        Ok(true)
    }

    /// The columns to sort by, when our counting sort beats SQLite's sorter: for groups and for names.
    fn order(&self, info: &IndexInfo) -> Option<Vec<usize>> {
        let ascending =
            info.order_bys().map(|term| usize::try_from(term.column()).ok().filter(|_| !term.is_order_by_desc()));
        let columns: Vec<usize> = ascending.collect::<Option<_>>()?;
        let (&first, has_rows) = (columns.first()?, self.source.table().row_count() > 0);
        let by_name = has_rows && matches!(self.source.cell(0, first), Cell::Text(_));
        (by_name || info.distinct() != DistinctMode::Ordered).then_some(columns)
    }
}

// SAFETY: the struct is `repr(C)` and starts with `sqlite3_vtab`.
unsafe impl VTab for VirtualTable {
    type Aux = AssertUnwindSafe<Arc<Source>>;
    type Cursor<'a> = Cursor<'a>;

    fn connect(
        connection: &mut VTabConnection,
        source: Option<&Self::Aux>,
        _module: &str,
        _database: &str,
        _table: &str,
        _arguments: &[&str],
    ) -> Result<(Cow<'static, CStr>, Self)> {
        let source = source.ok_or(Error::InvalidQuery)?.0.clone();
        let mut columns: Vec<_> =
            source.table().columns().iter().map(|name| format!("\"{}\"", escape_double_quote(name))).collect();
        columns.extend(source.relatives().map(|_| "start_id HIDDEN".to_owned()));
        connection.config(VTabConfig::Innocuous)?;
        let declaration = CString::new(format!("CREATE TABLE x({})", columns.join(",")))?;
        Ok((declaration.into(), Self { base: ffi::sqlite3_vtab::default(), source }))
    }

    fn best_index(&self, info: &mut IndexInfo) -> Result<bool> {
        let table = self.source.table();
        // The authorizer is not told of the columns in `USING`.
        for (_, column) in
            table.columns().iter().enumerate().filter(|(at, _)| info.col_used() >> (*at).min(63) & 1 == 1)
        {
            self.source.sandbox.note_read(table.name(), column);
        }
        if self.source.relatives().is_some() {
            return self.plan_relatives(info);
        }
        let mut rows = table.row_count() as f64;
        let mut plan = Vec::new();
        for (argument, (position, kind, column, rows_left)) in (1..).zip(self.lookups(info, rows)) {
            let mut usage = info.constraint_usage(position);
            usage.set_argv_index(argument);
            usage.set_omit(kind == ROW_NUMBER);
            plan.push(format!("{}{column}", kind as char));
            rows = rows.min(rows_left);
        }
        if let Some(columns) = self.order(info).filter(|_| plan.is_empty()) {
            plan.extend(columns.iter().rev().map(|column| format!("{}{column}", ORDER as char)));
            info.set_order_by_consumed(true);
        }
        info.set_idx_str(&plan.join(" "))?;
        info.set_estimated_rows(rows.ceil() as i64);
        info.set_estimated_cost(rows + 1.0);
        Ok(true)
    }

    fn open(&self) -> Result<Cursor<'_>> {
        let base = ffi::sqlite3_vtab_cursor::default();
        let ((plan, gathered), row_count) = (Default::default(), self.source.table().row_count());
        Ok(Cursor { base, source: &self.source, row_count, plan, rows: None, sorted_by: 0, positions: 0..0, gathered })
    }
}

#[repr(C)]
struct Cursor<'a> {
    base: ffi::sqlite3_vtab_cursor,
    source: &'a Source,
    row_count: usize,
    /// The last plan as text and as terms; a join runs one plan for every outer row.
    plan: (Vec<u8>, Vec<(u8, usize)>),
    /// The row at each position, unless the two are equal.
    rows: Option<Cow<'a, [u32]>>,
    /// The column by which `rows` are in order.
    sorted_by: usize,
    positions: Range<usize>,
    /// For each column, a position and the cells from there on.
    gathered: RefCell<Vec<(usize, Vec<Cell<'a>>)>>,
}

impl<'a> Cursor<'a> {
    #[inline(always)]
    fn cell(&self, column: usize) -> Cell<'a> {
        let Some(rows) = &self.rows else { return self.source.cell(self.positions.start, column) };
        let known = |(first, cells): &(usize, Vec<_>)| cells.get(self.positions.start - first).copied();
        let known = self.gathered.borrow().get(column).and_then(known);
        known.unwrap_or_else(|| self.gather(rows, column))
    }

    /// An index's rows are scattered over memory. Read together, their cache misses overlap.
    #[inline(never)]
    fn gather(&self, rows: &[u32], column: usize) -> Cell<'a> {
        const GATHERED_ROWS: usize = 128;
        let (mut gathered, position) = (self.gathered.borrow_mut(), self.positions.start);
        if self.positions.len() >= GATHERED_ROWS {
            let columns = gathered.len().max(column + 1);
            gathered.resize_with(columns, Default::default);
            let (first, cells) = &mut gathered[column];
            *first = position;
            cells.clear();
            let (rows, cell) =
                (&rows[position..][..GATHERED_ROWS], |&row: &u32| self.source.cell(row as usize, column));
            match (cell(&rows[0]), cell(&rows[GATHERED_ROWS - 1])) {
                (text @ Cell::Text(_), last) if self.sorted_by == column && text == last => {
                    cells.resize(rows.len(), text)
                }
                _ => cells.extend(rows.iter().map(cell)),
            }
        }
        self.source.cell(self.row(), column)
    }

    fn row(&self) -> usize {
        self.rows.as_ref().map_or(self.positions.start, |rows| rows[self.positions.start] as usize)
    }

    /// The positions in `column`'s index that satisfy all the plan's terms on it.
    fn narrow(&self, column: usize, arguments: &Filters<'_>) -> Range<usize> {
        let index = self.source.index(column);
        let mut positions = 0..index.rows.len();
        for (&(kind, _), argument) in self.plan.1.iter().zip(arguments.iter()).filter(|(term, _)| term.1 == column) {
            let equal = match cell(argument) {
                Some(Cell::Null) => return 0..0,
                Some(value) => index.find(Key::new(value), |row| self.source.cell(row, column)),
                None => continue,
            };
            if kind != AT_MOST {
                positions.start = positions.start.max(equal.start);
            }
            if kind != AT_LEAST {
                positions.end = positions.end.min(equal.end);
            }
        }
        positions
    }
}

// SAFETY: the struct is `repr(C)` and starts with `sqlite3_vtab_cursor`.
unsafe impl VTabCursor for Cursor<'_> {
    fn filter(&mut self, _: c_int, plan: Option<&CStr>, arguments: &Filters<'_>) -> Result<()> {
        let plan = plan.map_or(&[][..], CStr::to_bytes);
        if self.plan.0 != plan {
            let term = |term: &[u8]| Some((*term.first()?, str::from_utf8(&term[1..]).ok()?.parse().ok()?));
            self.plan = (plan.to_vec(), plan.split(|&byte| byte == b' ').filter_map(term).collect());
        }
        self.gathered.get_mut().clear();
        let (source, row_count) = (self.source, self.row_count);
        let row_given = || Key::new(cell(arguments.iter().next()?)?).as_row().filter(|&row| row < row_count);
        (self.rows, self.positions) = match self.plan.1.as_slice() {
            [] => (None, 0..row_count),
            &[(ROW_NUMBER, column)] => {
                let row = row_given().filter(|&row| column == 0 || source.cell(row, column) != Cell::Null);
                (None, row.map_or(0..0, |row| row..row + 1))
            }
            [(RELATIVES, _)] => {
                let start = row_given().map(|row| SliceId(row as u32));
                let rows =
                    source.relatives().zip(start).map(|(of, start)| of(&source.trace, start)).unwrap_or_default();
                self.sorted_by = 0;
                let positions = 0..rows.len();
                (Some(rows.into()), positions)
            }
            [(ORDER, last), earlier @ ..] => {
                self.sorted_by = earlier.last().map_or(*last, |term| term.1);
                let by_last = Cow::Borrowed(source.index(*last).rows.as_slice());
                (Some(earlier.iter().fold(by_last, |rows, term| source.index(term.1).sort(&rows).into())), 0..row_count)
            }
            // SQLite tests every term again, so the narrowest index is enough.
            terms => {
                let narrowed = terms.iter().map(|&(_, column)| (column, self.narrow(column, arguments)));
                let (column, positions) = narrowed.min_by_key(|(_, positions)| positions.len()).unwrap_or_default();
                self.sorted_by = column;
                (Some(source.index(column).rows.as_slice().into()), positions)
            }
        };
        Ok(())
    }

    fn next(&mut self) -> Result<()> {
        self.positions.start += 1;
        Ok(())
    }

    fn eof(&self) -> bool {
        self.positions.is_empty()
    }

    fn column(&self, context: &mut Context, column: c_int) -> Result<()> {
        let is_hidden = column as usize >= self.source.indexes.len();
        match if is_hidden { Cell::Null } else { self.cell(column as usize) } {
            Cell::Null => context.set_result(Null),
            Cell::Int(value) => context.set_result(value),
            Cell::Real(value) => context.set_result(value),
            Cell::Text(text) => context.set_result(SourceText(text)),
        }
    }

    fn rowid(&self) -> Result<i64> {
        Ok(self.row() as i64)
    }
}

/// Text of a [`Source`], which SQLite need not copy.
struct SourceText<'a>(&'a str);

impl ToSql for SourceText<'_> {
    fn to_sql(&self, target: Assign) -> Result<()> {
        // SAFETY: a source never changes its texts, and its connection holds it for longer than any statement runs.
        unsafe { target.assign_text(self.0, ffi::SQLITE_STATIC()) }
    }
}
