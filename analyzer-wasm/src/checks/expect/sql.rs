//! `sql`: a query that returns the offending rows.

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::faults::{Reading, lacking};
use super::invalid::Validity;
use super::invalid::vacuous_if;
use super::{Expectation, Scope, Subject, TraceExpectation};
use crate::formats::sqlite::{Database, quoted, without_environment};
use crate::formats::{Detail, Format};
use crate::model::count::Count;
use crate::model::verdict::{Evidence, Outcome, Place, Verdict, Violations};
use crate::model::{Cell, SliceId, Trace};
use crate::sql::{Session, SqlError, SqlErrorKind, detail_for, is_common_table, to_json};

/// Once the rows that were kept have this much text, the rest are only counted.
const EVIDENCE_BYTES: usize = 8 << 20;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Query(pub String);

/// The slice that a row stands for: its `slice_id`, or its `id` when the rest of the row agrees.
pub fn slice_of_row(trace: &Trace, session: &Session, columns: &[String], cells: &[Cell<'_>]) -> Option<SliceId> {
    let cell = |name: &str| Some(cells[columns.iter().position(|column| column.eq_ignore_ascii_case(name))?]);
    let slice = |column| match cell(column)? {
        Cell::Int(id) => u32::try_from(id).ok().map(SliceId).filter(|id| id.index() < trace.slices.len()),
        _ => None,
    };
    slice("slice_id").or_else(|| {
        let id = slice("id").filter(|_| session.tables_read_for("id").iter().any(|table| table.ends_with("slice")))?;
        let has_start = cell("ts").map(|ts| ts == Cell::Int(trace.slices.start(id).0));
        let has_name = cell("name").map(|name| name == trace.slice_name(id).map_or(Cell::Null, Cell::Text));
        let others = session.tables_read_for("id").into_iter().filter(|table| !table.ends_with("slice"));
        let (common, own): (Vec<_>, Vec<_>) = others.partition(|table| is_common_table(table));
        // A format's own rows have the slices' names, and other ids.
        let agrees = has_start == Some(true) || has_name == Some(true) && own.is_empty();
        (agrees || has_start.or(has_name).is_none() && common.is_empty() && own.is_empty()).then_some(id)
    })
}

impl Query {
    fn verdict(&self, subject: &Subject<'_>) -> Result<Verdict, SqlError> {
        let (trace, session) = (subject.trace, subject.sql().map_err(Clone::clone)?);
        let (mut violations, mut kept_bytes) = (Violations::default(), 0);
        session.for_each_row(&self.0, |columns, cells| {
            if kept_bytes > EVIDENCE_BYTES {
                violations.count += 1;
                return ControlFlow::Continue(());
            }
            violations.push(|| {
                let values: Vec<_> = cells.iter().map(|&cell| without_environment(trace, to_json(cell))).collect();
                let pairs: Vec<_> =
                    columns.iter().zip(&values).map(|(column, value)| format!("{column} = {value}")).collect();
                let row = Evidence::new(Place::Row { columns: columns.to_vec(), values }, pairs.join(", "));
                kept_bytes += row.note.len();
                match slice_of_row(trace, session, columns, cells) {
                    Some(slice) => Evidence::slice(trace, slice, row.note.clone()).with_partner(row),
                    None => row,
                }
            });
            ControlFlow::Continue(())
        })?;
        let examined = match session.tables_in_reach() {
            Some(tables) if tables.values().any(|&rows| rows == 0) && !self.may_ask_for_absence() => 0,
            Some(tables) => tables.values().sum(),
            None if self.names_only_empty_tables(session) => 0,
            None => trace.records_read.max(1),
        };
        let rows = Reading::count(Count::exactly(0), violations.count, "row");
        let verdict = Verdict::from_violations(examined, violations).comparing("0 rows", &rows.actual);
        Ok(if verdict.outcome != Outcome::Pass || examined > 0 {
            verdict.saying(|_| format!("the query returned {}", rows.actual)).with_fault(rows.fault("rows"))
        } else if subject.file.format.is_some_and(Format::has_timeline) || self.names_own_table(trace) {
            Verdict::not_checked("a table that the query needs is empty").comparing("rows to judge", "none")
        } else {
            lacking("trace", "there is no trace to check", Vec::new()).comparing("a trace", "none")
        })
    }

    /// Without any of these words, one empty table is enough for a query to return nothing.
    fn may_ask_for_absence(&self) -> bool {
        ["left", "right", "full", "not", "or", "null", "union", "except", "count", "total", "coalesce", "ifnull"]
            .iter()
            .any(|word| self.names(word))
    }

    fn names(&self, table: &str) -> bool {
        let mut words = self.0.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
        words.any(|word| word.eq_ignore_ascii_case(table))
    }

    fn names_own_table(&self, trace: &Trace) -> bool {
        let stored = trace.extra::<Database>().into_iter().flat_map(|database| &database.names).map(String::as_str);
        trace.tables.iter().map(|table| table.name()).chain(stored).any(|table| self.names(table))
    }

    /// What a query reads is no guide in a database: an empty view is built on tables that are not.
    fn names_only_empty_tables(&self, session: &Session) -> bool {
        let named: Vec<_> = session.schema().into_iter().filter(|table| self.names(&table.name)).collect();
        let is_empty =
            |name| session.query(&format!("SELECT 1 FROM {}", quoted(name)), 0).is_ok_and(|all| !all.truncated);
        !named.is_empty() && named.iter().all(|table| is_empty(&table.name))
    }
}

/// The table that a query lacks is often in another of the test's files.
fn other_formats(subject: &Subject<'_>) -> Option<String> {
    let own = subject.file.format?.id;
    let all = subject.test.outputs.iter().filter_map(|file| Some(file.format?.id));
    let others: BTreeSet<_> = all.filter(|&id| id != own).map(|id| format!("`{id}`")).collect();
    let others = Vec::from_iter(others).join(", ");
    (!others.is_empty()).then(|| format!("The check read `{own}`. Set its `format` to read another: {others}."))
}

impl Expectation for Query {
    fn describe(&self) -> String {
        format!("no rows from {}", self.0.split_whitespace().collect::<Vec<_>>().join(" "))
    }

    fn validate(&self) -> Validity {
        vacuous_if(self.0.trim().is_empty(), "the query is empty")
    }

    fn scope(&self) -> Scope<'_> {
        Scope::Trace(self)
    }
}

impl TraceExpectation for Query {
    fn check(&self, subject: &Subject<'_>) -> Vec<Verdict> {
        vec![self.verdict(subject).unwrap_or_else(|error| {
            let remedy = other_formats(subject).filter(|_| error.kind == SqlErrorKind::NoSuchTable);
            Verdict { remedy, ..Verdict::error(error.to_string()) }
        })]
    }

    fn can_read(&self, _: &Format) -> bool {
        true
    }

    fn detail(&self) -> Detail {
        detail_for(&self.0)
    }
}
