//! The formats that tracevet reads: one module and one line of [`FORMATS`] each.

pub mod causal;
pub mod chrome;
mod chromium;
mod coverage;
pub mod gpu;
pub mod harness;
pub mod instrumentation;
pub mod metadata;
pub mod nsight;
pub mod otf2;
pub mod perfetto;
mod recognition;
pub mod rocpd;
pub mod rocprof_csv;
mod sampled;
pub mod sdk_json;
pub mod sqlite;
pub mod timemory;
pub mod unread;
pub mod xplane;

use tracevet_artifacts::{File, FileTree};

pub use self::recognition::{plain_name, recognise};
use crate::model::Trace;
use crate::model::rule::FileRule;

/// In the order in which a check prefers them.
pub static FORMATS: &[&Format] = &[
    &perfetto::FORMAT,
    &sdk_json::FORMAT,
    &rocpd::FORMAT,
    &rocpd::RPD_FORMAT,
    &nsight::FORMAT,
    &xplane::FORMAT,
    &chrome::FORMAT,
    &rocprof_csv::FORMAT,
    &otf2::FORMAT,
    &otf2::PART,
    &timemory::FORMAT,
    &causal::JSON,
    &causal::COZ,
    &coverage::FORMAT,
    &instrumentation::FORMAT,
    &metadata::FORMAT,
    &harness::JUNIT,
    &harness::CTEST_LOG,
];

/// Whether to decode what only some checks need. Ids are the same either way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Detail {
    /// What the health rules need. A decoder may leave out flows that only repeat the links of GPU work.
    #[default]
    Slices,
    Flows,
    Args,
}

/// What a decoder may read.
#[derive(Clone, Copy)]
pub struct Input<'a> {
    pub file: &'a File,
    /// For siblings, such as a database's `-wal`.
    pub tree: &'a FileTree,
    pub detail: Detail,
}

pub struct Format {
    /// What a check's `format` key names.
    pub id: &'static str,
    pub title: &'static str,
    /// Decides from the first [`crate::io::HEAD_BYTES`] of the content. `recognition` searches the rest.
    pub recognise: fn(head: &[u8]) -> bool,
    /// Globs for the names under which a file that no format recognises, being empty or damaged
    /// from its first byte, still counts as this format, and so fails.
    pub usual_names: &'static [&'static str],
    /// Damage, a failed read included, is a finding; what came before it is kept.
    pub decode: fn(Input<'_>) -> Trace,
    /// The rules whose faults its files can show.
    pub rules: &'static [&'static FileRule],
    pub content: Content,
    pub encoding: Encoding,
    /// For a writer that splits one process over several files: what the names of those files share.
    pub recording_of: Option<fn(name: &str) -> &str>,
}

/// What a format's files hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Content {
    /// Slices or counters.
    Timeline,
    /// Totals with no times, such as a call tree.
    Profile,
    /// Only tables of its own.
    Tables,
    /// Facts about a run, and no measurement.
    Description,
    /// The results of another harness's tests.
    HarnessReport,
}

/// How a format stores text, which decides how a credential in it is masked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Text,
    Protobuf,
    Sqlite,
    /// Texts stand in it as they are, among other bytes.
    Binary,
}

impl Format {
    /// Whether its files tell about a run and hold no measurement. One that is whole proves nothing.
    pub fn only_describes_a_run(&self) -> bool {
        matches!(self.content, Content::Description | Content::HarnessReport)
    }

    pub fn has_timeline(&self) -> bool {
        self.content == Content::Timeline
    }

    pub fn opens_in_perfetto(&self) -> bool {
        [perfetto::FORMAT.id, chrome::FORMAT.id].contains(&self.id)
    }
}

pub fn by_id(id: &str) -> Option<&'static Format> {
    FORMATS.iter().copied().find(|format| format.id == id)
}
