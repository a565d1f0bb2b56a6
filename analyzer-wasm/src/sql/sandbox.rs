//! What a query may not do: write, attach, run for ever, or depend on the host.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use rusqlite::Connection;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::limits::Limit;

pub const ONLY_SELECT: &str = "a query may only read: give one SELECT statement";
/// A few seconds of work, whatever the trace.
const BASE_STEPS: u64 = 150_000_000;
/// Room for a join of several tables on every record.
const STEPS_PER_RECORD: u64 = 300;
const STEPS_PER_CALLBACK: u16 = 1_000;
/// One step may copy megabytes, so processor time is limited too, to several times what all the
/// steps usually take. An endless query gets the same verdict whichever limit stops it.
const BASE_TIME: Duration = Duration::from_secs(6);
const TIME_PER_RECORD_US: u64 = 20;
const MAX_VALUE_BYTES: i32 = 16 << 20;

/// Their answers depend on the clock, on chance or on the build.
const HOST_FUNCTIONS: &str = "random randomblob date time datetime julianday unixepoch strftime timediff current_date \
    current_time current_timestamp";
/// How the names begin of functions that the browser's SQLite is built without.
const NATIVE_FUNCTIONS: [&str; 4] = ["fts", "load_extension", "rtree", "soundex"];

#[derive(Default)]
struct State {
    steps: u64,
    started: Option<Duration>,
    /// Each table and column that the statement reads.
    reads: BTreeSet<(String, String)>,
    refusal: Option<String>,
}

#[derive(Clone)]
pub struct Sandbox {
    pub step_limit: u64,
    state: Arc<Mutex<State>>,
}

impl Sandbox {
    pub fn install(connection: &mut Connection, records: u64) -> rusqlite::Result<Self> {
        let step_limit = records.saturating_mul(STEPS_PER_RECORD).saturating_add(BASE_STEPS);
        let time_limit = BASE_TIME + Duration::from_micros(records.saturating_mul(TIME_PER_RECORD_US));
        let sandbox = Self { step_limit, state: Arc::default() };
        connection.set_limit(Limit::SQLITE_LIMIT_ATTACHED, 0)?;
        connection.set_limit(Limit::SQLITE_LIMIT_LENGTH, MAX_VALUE_BYTES)?;
        let (counter, guard) = (sandbox.clone(), sandbox.clone());
        let count_steps = move || {
            let mut state = counter.state();
            state.steps += u64::from(STEPS_PER_CALLBACK);
            let spent = processor_time().map(|now| now.saturating_sub(*state.started.get_or_insert(now)));
            state.steps > step_limit || spent > Some(time_limit)
        };
        connection.progress_handler(STEPS_PER_CALLBACK.into(), Some(count_steps))?;
        connection.authorizer(Some(move |context: AuthContext<'_>| guard.authorize(context.action)))?;
        Ok(sandbox)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn authorize(&self, action: AuthAction<'_>) -> Authorization {
        let refusal = match action {
            AuthAction::Read { table_name, column_name } => {
                if !table_name.starts_with("sqlite_") {
                    self.state().reads.insert((table_name.to_owned(), column_name.to_owned()));
                }
                return Authorization::Allow;
            }
            AuthAction::Function { function_name: name }
                if name.starts_with("sqlite_") || HOST_FUNCTIONS.split(' ').any(|host| host == name) =>
            {
                format!("{name}() is not available, since its answer would differ between machines or runs")
            }
            // In SQLite's own words, so that both give one report.
            AuthAction::Function { function_name: name } if NATIVE_FUNCTIONS.iter().any(|it| name.starts_with(it)) => {
                format!("no such function: {name}")
            }
            // Declaring a virtual table counts as an update of the schema; it writes nothing.
            AuthAction::Select
            | AuthAction::Recursive
            | AuthAction::Function { .. }
            | AuthAction::Update { table_name: "sqlite_master", .. }
            | AuthAction::Pragma { pragma_name: "table_info" | "table_xinfo", .. } => return Authorization::Allow,
            _ => ONLY_SELECT.to_owned(),
        };
        self.state().refusal = Some(refusal);
        Authorization::Deny
    }

    /// Starts the account of a new statement.
    pub fn reset(&self) {
        *self.state() = State::default();
    }

    pub fn refusal(&self) -> Option<String> {
        self.state().refusal.clone()
    }

    pub fn reads(&self) -> BTreeSet<(String, String)> {
        self.state().reads.clone()
    }
}

#[cfg(unix)]
fn processor_time() -> Option<Duration> {
    nix::time::ClockId::CLOCK_THREAD_CPUTIME_ID.now().ok().map(Duration::from)
}

/// In the browser, the user can cancel instead.
#[cfg(not(unix))]
fn processor_time() -> Option<Duration> {
    None
}
