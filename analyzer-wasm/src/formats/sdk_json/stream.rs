//! The file as streams: every list is one, and its elements' fields are the columns.

use std::ops::Range;

use super::column::Column;

pub const ID: &str = "correlation_id.internal";
pub const START: &str = "start_timestamp";
pub const END: &str = "end_timestamp";
/// The column of an element that is not an object.
pub const ELEMENT: &str = "value";

/// What a stream of `callback_records` or `buffer_records` holds, whatever a version calls it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    Api,
    /// The same calls again, with their arguments.
    ApiExt,
    OpenMp,
    Dispatch,
    Copy,
    Allocation,
    Scratch,
    Retired,
    #[default]
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Section {
    Callback,
    Buffer,
}

impl Section {
    pub fn key(self) -> &'static str {
        match self {
            Self::Callback => "callback_records",
            Self::Buffer => "buffer_records",
        }
    }
}

pub struct Field {
    /// From the record, such as `correlation_id.internal`.
    pub path: String,
    pub column: Column,
    /// It only ever held an object with members, so it says nothing that they do not.
    pub is_container: bool,
}

#[derive(Default)]
pub struct Stream {
    /// From the process's object, such as `buffer_records.hip_api`; empty for the processes.
    pub path: String,
    /// In SQL.
    pub table: String,
    /// The index of the stream whose records hold this one's lists.
    pub parent: Option<usize>,
    /// Where the first of its lists begins.
    pub offset: u64,
    pub section: Option<Section>,
    pub role: Role,
    pub rows: usize,
    pub origins: Column,
    /// Each record's row in `parent`; never decreasing.
    pub parents: Column,
    pub fields: Vec<Field>,
}

impl Stream {
    pub fn new(path: String, parent: Option<usize>, offset: u64) -> Self {
        let mut stream = Self { path, parent, offset, ..Self::default() };
        if let Some((section, role)) = classify(&stream.path) {
            (stream.section, stream.role) = (Some(section), role);
        }
        stream
    }

    /// `hip_api` for `hip_api`, `hip_api_traces` and `hip_api_ext_traces`.
    pub fn domain(&self) -> &str {
        let name = self.path.rsplit('.').next().unwrap_or_default();
        name.trim_end_matches("_traces").trim_end_matches("_ext")
    }

    /// Where a record has its times and its `dispatch_info`: rocprofv3 nests those of counter readings.
    pub fn dispatch_prefix(&self) -> &'static str {
        if self.path == "callback_records.counter_collection" { "dispatch_data." } else { "" }
    }

    pub fn field(&self, path: &str) -> Option<&Field> {
        self.fields.iter().find(|field| field.path == path)
    }

    /// A field that no record has reads as absent.
    pub fn column(&self, path: &str) -> &Column {
        static ABSENT: Column = Column::new();
        self.field(path).map_or(&ABSENT, |field| &field.column)
    }

    pub fn parent_row(&self, row: usize) -> usize {
        self.parents.unsigned(row).unwrap_or_default() as usize
    }

    /// The rows that lie in the given records of `parent`.
    pub fn rows_in(&self, parents: Range<usize>) -> Range<usize> {
        let first_from = |parent: usize| {
            let (mut low, mut high) = (0, self.rows);
            while low < high {
                let middle = low.midpoint(high);
                if self.parent_row(middle) < parent { low = middle + 1 } else { high = middle }
            }
            low
        };
        first_from(parents.start)..first_from(parents.end)
    }
}

/// `None` for what is not a stream of records.
pub fn classify(path: &str) -> Option<(Section, Role)> {
    let (key, name) = path.split_once('.').filter(|(_, name)| *name != "names" && !name.contains('.'))?;
    let section = [Section::Callback, Section::Buffer].into_iter().find(|section| section.key() == key)?;
    let role = match name.trim_end_matches("_traces") {
        name if name.ends_with("_api") => Role::Api,
        name if name.ends_with("_api_ext") => Role::ApiExt,
        "ompt" => Role::OpenMp,
        "kernel_dispatch" => Role::Dispatch,
        "memory_copy" | "memory_copies" => Role::Copy,
        "memory_allocation" | "memory_allocations" => Role::Allocation,
        "scratch_memory" => Role::Scratch,
        "retired_correlation_ids" => Role::Retired,
        _ => Role::Other,
    };
    Some((section, role))
}
