//! Limits a query's processor time, since one step may copy or compare megabytes.

use std::sync::{Arc, Mutex, MutexGuard, Once, OnceLock, PoisonError};
use std::time::Duration;

use nix::libc;
use nix::time::ClockId;
use rusqlite::{Connection, InterruptHandle};

/// Several times what all the steps usually take.
const BASE_TIME: Duration = Duration::from_secs(6);
const TIME_PER_RECORD_US: u64 = 20;
const LOOK_EVERY: Duration = Duration::from_millis(50);

static RUNNING: Mutex<Vec<Arc<Statement>>> = Mutex::new(Vec::new());
static ON_STUCK: OnceLock<fn(&str)> = OnceLock::new();

/// SQLite heeds an interruption only between rows, and one row can take hours: `instr` and `LIKE` are quadratic. Nothing
/// but the end of the process stops that, so `give_up` is called, from another thread, with what to tell the user.
pub fn on_stuck_query(give_up: fn(&str)) {
    ON_STUCK.get_or_init(|| give_up);
}

struct Statement {
    sql: String,
    interrupt: InterruptHandle,
    /// The processor time of the thread that runs it.
    clock: ClockId,
    started: Duration,
    limit: Duration,
}

/// The statement is watched while this lives.
pub struct Watch(Arc<Statement>);

impl Watch {
    /// `None` on a system that does not count a thread's time.
    pub fn start(connection: &Connection, sql: &str, records: u64) -> Option<Self> {
        static WATCHING: Once = Once::new();
        WATCHING.call_once(|| drop(std::thread::Builder::new().spawn(watch)));
        let clock = clock_of_this_thread()?;
        let statement = Arc::new(Statement {
            sql: sql.to_owned(),
            interrupt: connection.get_interrupt_handle(),
            clock,
            started: clock.now().ok()?.into(),
            limit: BASE_TIME + Duration::from_micros(records.saturating_mul(TIME_PER_RECORD_US)),
        });
        running().push(statement.clone());
        Some(Self(statement))
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        running().retain(|statement| !Arc::ptr_eq(statement, &self.0));
    }
}

fn running() -> MutexGuard<'static, Vec<Arc<Statement>>> {
    RUNNING.lock().unwrap_or_else(PoisonError::into_inner)
}

fn watch() {
    loop {
        std::thread::sleep(LOOK_EVERY);
        running().iter().for_each(|statement| statement.hold_to_limit());
    }
}

impl Statement {
    fn hold_to_limit(&self) {
        let spent = self.clock.now().map_or(Duration::ZERO, |now| Duration::from(now).saturating_sub(self.started));
        if spent > self.limit {
            self.interrupt.interrupt();
        }
        if let Some(give_up) = ON_STUCK.get().filter(|_| spent > self.limit + self.limit / 3) {
            let (seconds, sql) = (self.limit.as_secs(), &self.sql[..self.sql.floor_char_boundary(400)]);
            give_up(&format!("a query passed the limit of {seconds} s within one row, and cannot be stopped: {sql}"));
        }
    }
}

#[expect(unsafe_code, reason = "nix has no clock by which one thread can time another")]
fn clock_of_this_thread() -> Option<ClockId> {
    let mut clock = 0;
    // SAFETY: the thread is this one, and the pointer is to a live local.
    let status = unsafe { libc::pthread_getcpuclockid(libc::pthread_self(), &raw mut clock) };
    (status == 0).then(|| ClockId::from_raw(clock))
}
