//! Ctrl-C, and the signals by which CI services cancel a job.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

/// Ctrl-C ends the runner itself once it has been writing its artifacts for this long. One that comes sooner was
/// meant for the tests.
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Interrupt {
    is_raised: AtomicBool,
    supervisors: Mutex<Vec<Pid>>,
    tests_ended: OnceLock<Instant>,
}

impl Interrupt {
    /// From here on a signal ends the tests, and the runner goes on to write its artifacts.
    pub fn listen() -> std::io::Result<Arc<Self>> {
        let interrupt = Arc::new(Self::default());
        // `nohup` has asked for SIGHUP to be ignored.
        let status = procfs::process::Process::myself().and_then(|process| process.status());
        let hangup = status.is_ok_and(|status| status.sigign >> (SIGHUP - 1) & 1 == 0).then_some(SIGHUP);
        let mut signals = Signals::new([SIGINT, SIGTERM].into_iter().chain(hangup))?;
        let listener = interrupt.clone();
        std::thread::spawn(move || {
            for signal in signals.forever() {
                if signal == SIGINT && listener.tests_ended.get().is_some_and(|since| since.elapsed() > PATIENCE) {
                    let _ = signal_hook::low_level::emulate_default_handler(signal);
                }
                listener.raise();
            }
        });
        Ok(interrupt)
    }

    pub fn note_end_of_tests(&self) {
        self.tests_ended.get_or_init(Instant::now);
    }

    pub fn raise(&self) {
        self.is_raised.store(true, Ordering::SeqCst);
        for &supervisor in self.supervisors().iter() {
            let _ = kill(supervisor, Signal::SIGTERM);
        }
    }

    pub fn is_raised(&self) -> bool {
        self.is_raised.load(Ordering::SeqCst)
    }

    pub fn watch(&self, supervisor: Pid) {
        self.supervisors().push(supervisor);
    }

    /// Call it before the supervisor is waited for, after which its id may be another process's.
    pub fn forget(&self, supervisor: Pid) {
        self.supervisors().retain(|&watched| watched != supervisor);
    }

    fn supervisors(&self) -> MutexGuard<'_, Vec<Pid>> {
        self.supervisors.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
