//! Reads a table's rows in order. Other cores read a long table ahead, each through a connection of its own.

use std::ops::RangeInclusive;
use std::sync::mpsc::{self, Sender, SyncSender};
use std::thread;

use rusqlite::functions::{Aggregate, Context, FunctionFlags};
use rusqlite::types::Null;
use rusqlite::{Connection, Result};

use super::batch::{Batch, Row};
use super::{Database, quoted};

/// A batch stays in a core's cache.
const BATCH_ROWS: usize = 2048;
/// A shorter table is read sooner than threads start.
const FEWEST_BATCHES: u64 = 16;
/// SQLite takes about three times as long over a row as a decoder does, so more would only wait.
const MOST_THREADS: usize = 4;
const BATCHES_AHEAD: usize = 4;

#[derive(Clone, Copy)]
pub struct Select<'a> {
    pub table: &'a str,
    /// Expressions, of which there is at least one.
    pub columns: &'a [&'a str],
    pub filter: &'a str,
    /// `None` for the order in which the rows are stored.
    pub order: Option<&'a str>,
}

impl<'a> Select<'a> {
    pub fn all(table: &'a str, columns: &'a [&'a str]) -> Self {
        Self { table, columns, filter: "1", order: None }
    }

    pub fn filter(self, filter: &'a str) -> Self {
        Self { filter, ..self }
    }

    pub fn order(self, order: &'a str) -> Self {
        Self { order: Some(order), ..self }
    }

    fn source(&self) -> String {
        format!("FROM {} NOT INDEXED WHERE ({})", quoted(self.table), self.filter)
    }
}

pub struct Reader<'a> {
    pub connection: Connection,
    pub(super) database: &'a Database,
}

impl Reader<'_> {
    /// After an error, `each` has seen the rows before it.
    pub fn for_each(&self, select: Select<'_>, mut each: impl FnMut(&Row<'_>) -> Result<()>) -> Result<()> {
        let mut take = |batch: &Batch| batch.rows(select.columns).try_for_each(|row| each(&row));
        let mut sql = format!("SELECT {} {}", select.columns.join(", "), select.source());
        if let Some(ranges) = self.ranges(select) {
            // Whatever stopped another thread is met again here, row by row.
            let Some(unread) = read_ahead(self.database, select, &ranges, &mut take)? else { return Ok(()) };
            sql += &format!(" AND _rowid_ >= {unread}");
        }
        sql.extend(select.order.map(|order| format!(" ORDER BY {order}")));
        let (mut statement, mut batch) = (self.connection.prepare(&sql)?, Batch::default());
        let mut rows = statement.query([])?;
        while let Some(row) = rows.next()? {
            batch.clear();
            (0..select.columns.len()).try_for_each(|column| row.get_ref(column).map(|value| batch.push(value)))?;
            take(&batch)?;
        }
        Ok(())
    }

    /// The row ids of each batch. `None` for a table that only this thread should read. A damaged table can give other
    /// rows in batches than in one scan, so the number of cores has no say.
    fn ranges(&self, select: Select<'_>) -> Option<Vec<RangeInclusive<i64>>> {
        let table = quoted(select.table);
        let ids = self.connection.prepare(&format!("SELECT _rowid_ FROM {table}")).ok()?;
        let is_as_stored = select.order.is_none() || select.order == ids.column_name(0).ok();
        let bound = |which| {
            self.connection.query_one(&format!("SELECT {which}(_rowid_) FROM {table}"), [], |row| row.get(0)).ok()
        };
        let (first, last): (i64, i64) =
            (is_as_stored && self.database.is_on_disk()).then(|| bound("min").zip(bound("max")))??;
        // Ids with wide gaps must not make more batches than the file could fill.
        let batches = last.abs_diff(first).min(self.database.file_bytes / 8) / BATCH_ROWS as u64;
        if batches < FEWEST_BATCHES {
            return None;
        }
        let width = last.abs_diff(first) / batches;
        let starts = (first..=last).step_by(width.try_into().ok()?);
        Some(starts.map(|start| start..=start.saturating_add_unsigned(width - 1)).collect())
    }
}

/// Gives the first row id that was not read, if any.
fn read_ahead(
    database: &Database,
    select: Select<'_>,
    ranges: &[RangeInclusive<i64>],
    mut take: impl FnMut(&Batch) -> Result<()>,
) -> Result<Option<i64>> {
    let threads = rayon::current_num_threads().min(MOST_THREADS);
    thread::scope(|scope| {
        let start = |thread| {
            let ((sender, receiver), own) =
                (mpsc::sync_channel(BATCHES_AHEAD), ranges.iter().skip(thread).step_by(threads));
            // A thread that cannot start drops its sender, as one that fails does.
            let _ = thread::Builder::new().spawn_scoped(scope, move || send_batches(database, select, own, &sender));
            receiver
        };
        let receivers: Vec<_> = (0..threads).map(start).collect();
        for (range, receiver) in ranges.iter().zip(receivers.iter().cycle()) {
            let Ok(batch) = receiver.recv() else { return Ok(Some(*range.start())) };
            take(&batch)?;
        }
        Ok(None)
    })
}

fn send_batches<'a>(
    database: &Database,
    select: Select<'_>,
    ranges: impl Iterator<Item = &'a RangeInclusive<i64>>,
    batches: &SyncSender<Batch>,
) -> Option<()> {
    let (connection, (sender, gathered)) = (database.connect_to_scan().ok()?, mpsc::channel());
    connection.create_aggregate_function("gather", -1, FunctionFlags::SQLITE_DIRECTONLY, Gather(sender)).ok()?;
    let sql = format!("SELECT gather({}) {} AND _rowid_ BETWEEN ? AND ?", select.columns.join(", "), select.source());
    let mut statement = connection.prepare(&sql).ok()?;
    for range in ranges {
        statement.query_one([range.start(), range.end()], |_| Ok(())).ok()?;
        batches.send(gathered.try_recv().ok()?).ok()?;
    }
    Some(())
}

/// SQLite hands rows to an aggregate in half the time that stepping through them takes.
struct Gather(Sender<Batch>);

impl Aggregate<Batch, Null> for Gather {
    fn init(&self, row: &mut Context<'_>) -> Result<Batch> {
        Ok(Batch::with_capacity(2 * BATCH_ROWS * row.len()))
    }

    fn step(&self, row: &mut Context<'_>, batch: &mut Batch) -> Result<()> {
        (0..row.len()).for_each(|column| batch.push(row.get_raw(column)));
        Ok(())
    }

    fn finalize(&self, _: &mut Context<'_>, batch: Option<Batch>) -> Result<Null> {
        // Nobody waits for the batch of a statement that failed.
        let _ = self.0.send(batch.unwrap_or_default());
        Ok(Null)
    }
}
