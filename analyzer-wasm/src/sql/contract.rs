//! The model under Perfetto's table and column names.

use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use crate::model::rule::{FileRule, common};
use crate::model::{ArgValue, Cell, Ns, Owner, Severity, SliceId, Stat, StrId, Strings, Table, Trace, Track, TrackId};

type Column = (&'static str, for<'a> fn(&'a ContractTable, Row) -> Cell<'a>);

/// The rows of `slice` that a table-valued function gives for one of them.
pub type Relatives = fn(&Trace, SliceId) -> Vec<u32>;

/// An index into the model's list, and for an argument the slice that has it.
#[derive(Clone, Copy)]
struct Row {
    index: u32,
    slice: SliceId,
}

impl Row {
    fn at(index: u32) -> Self {
        Self { index, slice: SliceId(index) }
    }

    fn of<T>(self, list: &[T]) -> &T {
        &list[self.index as usize]
    }
}

enum Rows {
    /// Every item of one of the model's lists. A first column that is an id is then the row's number.
    All(fn(&Trace) -> usize),
    Some(fn(&Trace) -> Vec<Row>),
    Relatives(Relatives),
}

struct Definition {
    name: &'static str,
    rows: Rows,
    columns: &'static [Column],
}

fn int<'a>(value: Option<impl Into<i64>>) -> Cell<'a> {
    value.map_or(Cell::Null, |value| Cell::Int(value.into()))
}

fn text(trace: &Trace, id: Option<StrId>) -> Cell<'_> {
    trace.text(id).map_or(Cell::Null, Cell::Text)
}

pub fn arg_cell(strings: &Strings, value: ArgValue) -> Cell<'_> {
    match value {
        ArgValue::Int(value) => Cell::Int(value),
        ArgValue::Uint(value) | ArgValue::Pointer(value) => Cell::Int(value as i64),
        ArgValue::Bool(value) => Cell::Int(value.into()),
        ArgValue::Real(value) => Cell::Real(value),
        ArgValue::Text(text) => Cell::Text(strings.get(text)),
        ArgValue::Null => Cell::Null,
    }
}

fn arg_if(trace: &Trace, row: Row, wanted: fn(&Cell<'_>) -> bool) -> Cell<'_> {
    Some(arg_cell(&trace.strings, trace.args.row(row.index as usize).1)).filter(wanted).unwrap_or(Cell::Null)
}

fn arg_type(value: ArgValue) -> &'static str {
    match value {
        ArgValue::Int(_) => "int",
        ArgValue::Uint(_) => "uint",
        ArgValue::Pointer(_) => "pointer",
        ArgValue::Bool(_) => "bool",
        ArgValue::Real(_) => "real",
        ArgValue::Text(_) => "string",
        ArgValue::Null => "null",
    }
}

fn arg_rows(trace: &Trace) -> Vec<Row> {
    let rows = |slice| trace.args.span_of(slice).rows().map(move |row| Row { index: row as u32, slice });
    let mut all = Vec::with_capacity(trace.args.row_count());
    trace.slices.ids().for_each(|slice| all.extend(rows(slice)));
    all
}

/// What the decoder found, as rows of `stats`, so that a query for errors or loss holds in every format.
static COUNTED_FINDINGS: [(&str, Severity, &FileRule); 5] = [
    ("misplaced_end_event", Severity::DataLoss, &common::STRAY_END),
    ("signs_of_data_loss", Severity::DataLoss, &common::DATA_LOSS),
    ("file_truncated", Severity::DataLoss, &common::TRUNCATED),
    ("file_damaged", Severity::Error, &common::DAMAGED),
    ("unresolved_ids", Severity::Error, &common::UNRESOLVED_ID),
];

fn stat(trace: &Trace, row: Row) -> Stat {
    trace.stats.get(row.index as usize).copied().unwrap_or_else(|| {
        let (name, severity, rule) = COUNTED_FINDINGS[row.index as usize - trace.stats.len()];
        Stat { name, index: None, severity, value: trace.findings.get(rule.id).map_or(0, |found| found.count) }
    })
}

/// From the outermost.
fn ancestors(trace: &Trace, slice: SliceId) -> Vec<u32> {
    let parents = std::iter::successors(trace.slices.parent(slice), |&parent| trace.slices.parent(parent));
    let mut rows: Vec<u32> = parents.map(|parent| parent.0).collect();
    rows.reverse();
    rows
}

fn descendants(trace: &Trace, slice: SliceId) -> Vec<u32> {
    let later = slice.0 + 1..trace.track(trace.slices.track(slice)).rows.end;
    later.take_while(|&row| trace.slices.depth(SliceId(row)) > trace.slices.depth(slice)).collect()
}

/// An argument as Perfetto shows it. A cell only borrows, so the numbers are all written out at the first use.
fn display_value(table: &ContractTable, row: Row) -> Cell<'_> {
    let written = |row: &Row| match table.args.row(row.index as usize).1 {
        ArgValue::Text(_) | ArgValue::Null => None,
        ArgValue::Bool(value) => Some(value.to_string()),
        ArgValue::Pointer(value) => Some(format!("{value:#x}")),
        number => super::to_text(arg_cell(&table.strings, number)).map(String::from),
    };
    let (strings, ids) = &**table.displayed.get_or_init(|| {
        let (mut strings, mut ids) = (Strings::default(), Vec::new());
        for row in arg_rows(table) {
            ids.resize(ids.len().max(row.index as usize + 1), None);
            ids[row.index as usize] = written(&row).map(|text| strings.intern(&text));
        }
        Box::new((strings, ids))
    });
    row.of(ids).map_or_else(|| arg_if(table, row, |_| true), |id| Cell::Text(strings.get(id)))
}

fn tracks_where(trace: &Trace, wanted: fn(&Track) -> bool) -> Vec<Row> {
    trace.track_ids().filter(|&id| wanted(trace.track(id))).map(|id| Row::at(id.0)).collect()
}

const ID: Column = ("id", |_, row| Cell::Int(row.index.into()));
const TRACK_NAME: Column = ("name", |trace, row| text(trace, row.of(&trace.tracks).name));
const TRACK_UTID: Column = ("utid", |trace, row| match row.of(&trace.tracks).owner {
    Owner::Thread(thread) => Cell::Int(thread.0.into()),
    Owner::Global | Owner::Process(_) => Cell::Null,
});
const TRACK_UPID: Column = ("upid", |trace, row| int(trace.process_of(TrackId(row.index)).map(|id| id.0)));

const SLICE_COLUMNS: &[Column] = &[
    ID,
    ("ts", |trace, row| Cell::Int(trace.slices.start(row.slice).0)),
    ("dur", |trace, row| Cell::Int(trace.slices.duration(row.slice).map_or(-1, |dur| dur.0))),
    ("track_id", |trace, row| Cell::Int(trace.slices.track(row.slice).0.into())),
    ("category", |trace, row| trace.slice_category(row.slice).map_or(Cell::Null, Cell::Text)),
    ("name", |trace, row| trace.slice_name(row.slice).map_or(Cell::Null, Cell::Text)),
    ("depth", |trace, row| Cell::Int(trace.slices.depth(row.slice).into())),
    ("parent_id", |trace, row| int(trace.slices.parent(row.slice).map(|parent| parent.0))),
    ("arg_set_id", |trace, row| int((!trace.args.span_of(row.slice).is_empty()).then_some(row.index))),
];

static DEFINITIONS: &[Definition] = &[
    Definition { name: "slice", rows: Rows::All(|trace| trace.slices.len()), columns: SLICE_COLUMNS },
    Definition { name: "ancestor_slice", rows: Rows::Relatives(ancestors), columns: SLICE_COLUMNS },
    Definition { name: "descendant_slice", rows: Rows::Relatives(descendants), columns: SLICE_COLUMNS },
    Definition {
        name: "trace_bounds",
        rows: Rows::All(|_| 1),
        columns: &[
            ("start_ts", |table, _| {
                Cell::Int(table.bounds.get_or_init(|| table.trace.bounds()).map_or(0, |bounds| bounds.0.0))
            }),
            ("end_ts", |table, _| {
                Cell::Int(table.bounds.get_or_init(|| table.trace.bounds()).map_or(0, |bounds| bounds.1.0))
            }),
        ],
    },
    Definition {
        name: "stats",
        rows: Rows::All(|trace| trace.stats.len() + COUNTED_FINDINGS.len()),
        columns: &[
            ("name", |trace, row| Cell::Text(stat(trace, row).name)),
            ("idx", |trace, row| int(stat(trace, row).index)),
            ("severity", |trace, row| Cell::Text(stat(trace, row).severity.as_str())),
            ("source", |trace, row| {
                Cell::Text(if (row.index as usize) < trace.stats.len() { "trace" } else { "analysis" })
            }),
            ("value", |trace, row| Cell::Int(stat(trace, row).value as i64)),
        ],
    },
    Definition { name: "track", rows: Rows::All(|trace| trace.tracks.len()), columns: &[ID, TRACK_NAME] },
    Definition {
        name: "thread_track",
        rows: Rows::Some(|trace| {
            tracks_where(trace, |track| !track.is_counter && matches!(track.owner, Owner::Thread(_)))
        }),
        columns: &[ID, TRACK_UTID, TRACK_NAME],
    },
    Definition {
        name: "process_track",
        rows: Rows::Some(|trace| {
            tracks_where(trace, |track| !track.is_counter && matches!(track.owner, Owner::Process(_)))
        }),
        columns: &[ID, TRACK_UPID, TRACK_NAME],
    },
    Definition {
        name: "counter_track",
        rows: Rows::Some(|trace| tracks_where(trace, |track| track.is_counter)),
        columns: &[ID, TRACK_NAME],
    },
    Definition {
        name: "thread_counter_track",
        rows: Rows::Some(|trace| {
            tracks_where(trace, |track| track.is_counter && matches!(track.owner, Owner::Thread(_)))
        }),
        columns: &[ID, TRACK_UTID, TRACK_NAME],
    },
    Definition {
        name: "process_counter_track",
        rows: Rows::Some(|trace| {
            tracks_where(trace, |track| track.is_counter && matches!(track.owner, Owner::Process(_)))
        }),
        columns: &[ID, TRACK_UPID, TRACK_NAME],
    },
    Definition {
        name: "counter",
        rows: Rows::All(|trace| trace.counters.len()),
        columns: &[
            ID,
            ("ts", |trace, row| Cell::Int(row.of(&trace.counters).ts.0)),
            ("track_id", |trace, row| Cell::Int(row.of(&trace.counters).track.0.into())),
            ("value", |trace, row| {
                let sample = row.of(&trace.counters);
                sample.large_integer().map_or(Cell::Real(sample.value), Cell::Int)
            }),
        ],
    },
    Definition {
        name: "thread",
        rows: Rows::All(|trace| trace.threads.len()),
        columns: &[
            ("utid", ID.1),
            ("tid", |trace, row| Cell::Int(row.of(&trace.threads).tid)),
            ("name", |trace, row| text(trace, row.of(&trace.threads).name)),
            ("upid", |trace, row| int(row.of(&trace.threads).process.map(|process| process.0))),
        ],
    },
    Definition {
        name: "process",
        rows: Rows::All(|trace| trace.processes.len()),
        columns: &[
            ("upid", ID.1),
            ("pid", |trace, row| int(row.of(&trace.processes).pid)),
            ("name", |trace, row| text(trace, row.of(&trace.processes).name)),
            ("rank", |trace, row| int(row.of(&trace.processes).rank)),
            ("host", |trace, row| text(trace, row.of(&trace.processes).host)),
        ],
    },
    Definition {
        name: "gpu_op",
        rows: Rows::All(|trace| trace.gpu.ops.len()),
        columns: &[
            ("slice_id", |trace, row| Cell::Int(row.of(&trace.gpu.ops).slice.0.into())),
            ("kind", |trace, row| Cell::Text(row.of(&trace.gpu.ops).kind.as_str())),
            ("device", |trace, row| int(trace.gpu.queue(row.of(&trace.gpu.ops)).device)),
            ("stream", |trace, row| int(trace.gpu.queue(row.of(&trace.gpu.ops)).stream)),
            ("launch_slice_id", |trace, row| int(row.of(&trace.gpu.ops).launch().map(|launch| launch.0))),
        ],
    },
    Definition {
        name: "collective",
        rows: Rows::All(|trace| trace.collectives.len()),
        columns: &[
            ("slice_id", |trace, row| Cell::Int(row.of(&trace.collectives).slice.0.into())),
            ("name", |trace, row| Cell::Text(row.of(&trace.collectives).name)),
            ("comm", |trace, row| text(trace, row.of(&trace.collectives).comm)),
            ("sequence", |trace, row| Cell::Int(row.of(&trace.collectives).sequence as i64)),
        ],
    },
    Definition {
        name: "step",
        rows: Rows::All(|trace| trace.steps.len()),
        columns: &[
            ("slice_id", |trace, row| Cell::Int(row.of(&trace.steps).slice.0.into())),
            ("number", |trace, row| Cell::Int(row.of(&trace.steps).number)),
        ],
    },
    Definition {
        name: "args",
        rows: Rows::Some(arg_rows),
        columns: &[
            ("arg_set_id", |_, row| Cell::Int(row.slice.0.into())),
            ("key", |trace, row| text(trace, Some(trace.args.row(row.index as usize).0))),
            ("int_value", |trace, row| arg_if(trace, row, |cell| matches!(cell, Cell::Int(_)))),
            ("string_value", |trace, row| arg_if(trace, row, |cell| matches!(cell, Cell::Text(_)))),
            ("real_value", |trace, row| arg_if(trace, row, |cell| matches!(cell, Cell::Real(_)))),
            ("value_type", |trace, row| Cell::Text(arg_type(trace.args.row(row.index as usize).1))),
            ("display_value", display_value),
        ],
    },
    Definition {
        name: "stack_sample",
        rows: Rows::All(|trace| trace.stacks.samples.len()),
        columns: &[
            ID,
            ("ts", |trace, row| Cell::Int(row.of(&trace.stacks.samples).ts.0)),
            ("utid", |trace, row| int(row.of(&trace.stacks.samples).thread.map(|thread| thread.0))),
            ("callsite_id", |trace, row| int(row.of(&trace.stacks.samples).callsite.map(|callsite| callsite.0))),
        ],
    },
    Definition {
        name: "stack_profile_callsite",
        rows: Rows::All(|trace| trace.stacks.callsites.len()),
        columns: &[
            ID,
            ("depth", |trace, row| Cell::Int(row.of(&trace.stacks.callsites).depth.into())),
            ("parent_id", |trace, row| int(row.of(&trace.stacks.callsites).parent.map(|parent| parent.0))),
            ("frame_id", |trace, row| Cell::Int(row.of(&trace.stacks.callsites).frame.0.into())),
        ],
    },
    Definition {
        name: "stack_profile_frame",
        rows: Rows::All(|trace| trace.stacks.frames.len()),
        columns: &[
            ID,
            ("name", |trace, row| text(trace, row.of(&trace.stacks.frames).name)),
            ("module", |trace, row| text(trace, row.of(&trace.stacks.frames).module)),
            ("rel_pc", |trace, row| int(row.of(&trace.stacks.frames).address.map(|address| address as i64))),
        ],
    },
    Definition {
        name: "flow",
        rows: Rows::All(|trace| trace.flows.len()),
        columns: &[
            ID,
            ("slice_out", |trace, row| Cell::Int(row.of(&trace.flows).from.0.into())),
            ("slice_in", |trace, row| Cell::Int(row.of(&trace.flows).to.0.into())),
        ],
    },
];

pub fn is_common_table(name: &str) -> bool {
    DEFINITIONS.iter().any(|definition| definition.name == name)
}

pub struct ContractTable {
    definition: &'static Definition,
    trace: Arc<Trace>,
    listed: OnceLock<Vec<Row>>,
    bounds: OnceLock<Option<(Ns, Ns)>>,
    displayed: OnceLock<Box<Displayed>>,
}

/// The text of each argument that is not text itself, by its row.
type Displayed = (Strings, Vec<Option<StrId>>);

impl Deref for ContractTable {
    type Target = Trace;

    fn deref(&self) -> &Trace {
        &self.trace
    }
}

impl ContractTable {
    pub fn all(trace: &Arc<Trace>) -> impl Iterator<Item = Self> {
        DEFINITIONS.iter().map(|definition| Self {
            definition,
            trace: trace.clone(),
            listed: OnceLock::new(),
            bounds: OnceLock::new(),
            displayed: OnceLock::new(),
        })
    }

    /// Whether each cell of `column` is the number of its row, or NULL.
    pub fn is_row_number(&self, column: usize) -> bool {
        let name = self.definition.columns.get(column).map_or("", |column| column.0);
        let is_id = column == 0 && ["id", "utid", "upid"].contains(&name);
        is_id && matches!(self.definition.rows, Rows::All(_)) || (self.definition.name, name) == ("slice", "arg_set_id")
    }

    pub fn relatives(&self) -> Option<Relatives> {
        if let Rows::Relatives(relatives) = self.definition.rows { Some(relatives) } else { None }
    }
}

impl Table for ContractTable {
    fn name(&self) -> &str {
        self.definition.name
    }

    fn columns(&self) -> Vec<String> {
        self.definition.columns.iter().map(|column| column.0.to_owned()).collect()
    }

    fn row_count(&self) -> usize {
        match self.definition.rows {
            Rows::All(count) => count(&self.trace),
            Rows::Relatives(_) => self.slices.len(),
            Rows::Some(list) => self.listed.get_or_init(|| list(&self.trace)).len(),
        }
    }

    fn cell<'a>(&'a self, _: &'a Strings, row: usize, column: usize) -> Cell<'a> {
        let row = match self.definition.rows {
            Rows::All(_) | Rows::Relatives(_) => Row::at(row as u32),
            Rows::Some(list) => self.listed.get_or_init(|| list(&self.trace))[row],
        };
        self.definition.columns[column].1(self, row)
    }
}
