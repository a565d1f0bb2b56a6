//! What happened in one test. It is written atomically when the test ends.

use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    pub run_id: String,
    /// Why the test did not run.
    pub skipped: Option<String>,
    pub phases: Vec<Phase>,
    /// The variables that the profiler's definition, the suite or the runner set.
    pub environment: Vec<Variable>,
    /// The names of credential-like variables that the test did not get.
    pub withheld: Vec<String>,
    /// How many attempts failed before this one.
    pub earlier_failures: u32,
    pub files: Vec<FileRecord>,
    /// The test's report when it ran, in the engine's terms.
    pub verdict: Value,
}

/// One command of a test. Its output is in `logs/<name>.log`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Phase {
    pub name: String,
    pub command: Vec<String>,
    pub working_directory: String,
    pub exit: Exit,
    pub usage: Usage,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Exit {
    Code {
        code: i32,
    },
    Signal {
        name: String,
    },
    Timeout {
        limit_ms: u64,
    },
    /// The runner itself was told to stop.
    Interrupted,
    NotStarted {
        reason: String,
    },
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    pub wall_ns: u64,
    pub cpu_ns: u64,
    pub peak_memory_bytes: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Variable {
    pub name: String,
    pub value: String,
    /// The layer whose value the test got, such as `base`, `test` or `shell`.
    pub layer: String,
    /// The suite's own value, when the shell's replaced it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub overridden: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileRecord {
    /// Relative to the test's folder, such as `output/perfetto-trace.proto`.
    pub path: String,
    pub size: u64,
    pub hash: String,
}
