//! The bundle: a plan, then for each test a record, its logs and its outputs.
//!
//! ```text
//! tracevet-plan.json
//! tests/<name>/record.json
//! tests/<name>/logs/<phase>.log
//! tests/<name>/output/…
//! ```

mod plan;
mod record;

pub use plan::{Facts, Plan, PlannedTest};
pub use record::{Baseline, Exit, FileRecord, Launch, Phase, Process, Record, Thread, Usage, Variable};

/// The version of the layout, the plan and the records.
pub const FORMAT: u32 = 1;
pub const PLAN_FILE: &str = "tracevet-plan.json";
pub const TESTS_FOLDER: &str = "tests";
pub const RECORD_FILE: &str = "record.json";
pub const LOGS_FOLDER: &str = "logs";
pub const OUTPUT_FOLDER: &str = "output";
