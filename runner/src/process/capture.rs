//! Runs a short command, such as a probe, for its output.

use std::io::{Read, Seek};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

const MAX_OUTPUT_BYTES: u64 = 16 << 20;
const LONGEST_PAUSE: Duration = Duration::from_millis(10);

pub struct Captured {
    pub success: bool,
    /// Standard output and standard error.
    pub text: String,
}

/// `None` when the command cannot start, or does not end within `limit`.
pub fn capture(command: &mut Command, limit: Duration) -> Option<Captured> {
    // A descendant that keeps a pipe open would block the read; it cannot block a file.
    let mut file = tempfile::tempfile().ok()?;
    command.stdin(Stdio::null()).stdout(file.try_clone().ok()?).stderr(file.try_clone().ok()?);
    let mut child = command.process_group(0).spawn().ok()?;
    let start = Instant::now();
    let status = loop {
        if let Some(status) = child.try_wait().ok()? {
            break status;
        }
        if start.elapsed() > limit {
            let _ = killpg(Pid::from_raw(child.id().cast_signed()), Signal::SIGKILL);
            let _ = child.wait();
            return None;
        }
        std::thread::sleep((start.elapsed() / 4).min(LONGEST_PAUSE));
    };
    let mut bytes = Vec::new();
    file.rewind().ok()?;
    file.take(MAX_OUTPUT_BYTES).read_to_end(&mut bytes).ok()?;
    Some(Captured { success: status.success(), text: String::from_utf8_lossy(&bytes).into_owned() })
}
