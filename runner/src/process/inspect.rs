//! What the processes of a hung test are doing.

use std::collections::HashMap;
use std::process::Command;
use std::time::Duration;

use procfs::process::{Stat, Task};
use tracevet_artifacts::bundle::{Process, Thread};

use super::{capture, tree};

/// A debugger takes a second or so for each, and the ranks of a hung job are mostly alike.
const MAX_DEBUGGED: usize = 8;
const DEBUGGER_LIMIT: Duration = Duration::from_secs(10);
/// No start-up files, no downloads, and no argument values, which could hold secrets.
const GDB_SETTINGS: [&str; 4] =
    ["set debuginfod enabled off", "set auto-load off", "set print frame-arguments presence", "set width 0"];

/// The process's name and rank.
pub fn identify(stat: &Stat) -> Process {
    Process { pid: stat.pid, name: stat.comm.clone(), rank: tree::rank(stat), threads: Vec::new() }
}

/// Each thread's state and, where gdb is installed and may attach, its stack.
pub fn examine(members: &[Stat]) -> Vec<Process> {
    let mut processes: Vec<_> =
        members.iter().map(|stat| Process { threads: threads(stat.pid), ..identify(stat) }).collect();
    // Wrappers only wait for their children, so the innermost processes come first.
    processes.sort_by_key(|process| (members.iter().any(|other| other.ppid == process.pid), process.rank.is_none()));
    std::thread::scope(|scope| {
        for process in processes.iter_mut().take(MAX_DEBUGGED) {
            scope.spawn(|| {
                let mut stacks = stacks(process.pid);
                for thread in &mut process.threads {
                    thread.stack = stacks.remove(&thread.tid).unwrap_or_default();
                }
            });
        }
    });
    processes
}

fn threads(pid: i32) -> Vec<Thread> {
    let tasks = procfs::process::Process::new(pid).and_then(|process| process.tasks());
    tasks.into_iter().flatten().filter_map(|task| thread(&task.ok()?)).collect()
}

fn thread(task: &Task) -> Option<Thread> {
    let status = task.status().ok()?;
    // The kernel writes "S (sleeping)".
    let state = status.state.split(['(', ')']).nth(1).unwrap_or(&status.state).to_owned();
    let channel = std::fs::read_to_string(format!("/proc/{}/task/{}/wchan", task.pid, task.tid));
    let waiting_in = channel.ok().filter(|function| !matches!(function.as_str(), "" | "0"));
    Some(Thread { tid: task.tid, name: status.name, state, waiting_in, stack: Vec::new() })
}

fn stacks(pid: i32) -> HashMap<i32, Vec<String>> {
    let mut gdb = Command::new("gdb");
    gdb.args(["-nx", "-batch"]).args(GDB_SETTINGS.iter().flat_map(|setting| ["-iex", setting]));
    gdb.args(["-p", &pid.to_string(), "-ex", "thread apply all backtrace 32"]);
    let text = capture(&mut gdb, DEBUGGER_LIMIT).map(|output| output.text).unwrap_or_default();
    let mut stacks: HashMap<i32, Vec<String>> = HashMap::new();
    let mut tid = pid;
    for line in text.lines() {
        if line.starts_with("Thread ") {
            let id = line.split_once("LWP ").and_then(|(_, rest)| rest.split([')', ' ']).next()?.parse().ok());
            tid = id.unwrap_or(pid);
        } else if let Some((_, frame)) = line.strip_prefix('#').and_then(|frame| frame.split_once(' ')) {
            let frame = frame.trim_start();
            let function = frame.strip_prefix("0x").and_then(|frame| frame.split_once(" in "));
            stacks.entry(tid).or_default().push(function.map_or(frame, |(_, function)| function).to_owned());
        }
    }
    stacks
}
