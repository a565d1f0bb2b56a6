//! Finds the living processes of a test.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use procfs::process::{Process, Stat, all_processes};

use super::{MARK_VARIABLE, RANK_VARIABLES};

/// Every process that this one started, directly or not, and any other whose environment holds `mark`.
pub fn members(mark: Option<&str>) -> Vec<Stat> {
    let me = Pid::this().as_raw();
    let mut children: HashMap<i32, Vec<Stat>> = HashMap::new();
    let mut born = 0;
    for stat in all_processes().into_iter().flatten().filter_map(|process| process.ok()?.stat().ok()) {
        if stat.pid == me {
            born = stat.starttime;
        } else {
            children.entry(stat.ppid).or_default().push(stat);
        }
    }
    let mut found = children.remove(&me).unwrap_or_default();
    let mut next = 0;
    while let Some(parent) = found.get(next) {
        found.extend(children.remove(&parent.pid).unwrap_or_default());
        next += 1;
    }
    if let Some(mark) = mark {
        let strangers = children.into_values().flatten().filter(|stat| stat.starttime >= born);
        found.extend(strangers.filter(|stat| has_mark(stat, mark)));
    }
    // A process whose main thread has exited looks dead while its other threads run.
    found.retain(|stat| stat.state != 'Z' || stat.num_threads > 1);
    found.sort_by_key(|stat| stat.pid);
    found
}

/// Ends what is left of a test whose supervisor was killed.
pub fn kill_marked(mark: &str) {
    let mut marked = members(Some(mark));
    marked.retain(|stat| has_mark(stat, mark));
    send(&marked, Signal::SIGKILL);
}

fn has_mark(stat: &Stat, mark: &str) -> bool {
    variable(stat.pid, &[MARK_VARIABLE]).as_deref() == Some(mark)
}

/// `members` without the process `root`, its process group and its descendants.
pub fn outside(mut members: Vec<Stat>, root: Pid) -> Vec<Stat> {
    let mut inside = HashSet::from([root.as_raw()]);
    loop {
        let before = members.len();
        members.retain(|stat| {
            let belongs = [stat.pid, stat.ppid, stat.pgrp].iter().any(|id| inside.contains(id));
            if belongs {
                inside.insert(stat.pid);
            }
            !belongs
        });
        if members.len() == before {
            return members;
        }
    }
}

/// The first of `names` that the process was started with.
fn variable(pid: i32, names: &[&str]) -> Option<String> {
    let environment = Process::new(pid).ok()?.environ().ok()?;
    names.iter().find_map(|name| environment.get(OsStr::new(name))?.to_str().map(str::to_owned))
}

pub fn rank(stat: &Stat) -> Option<u32> {
    variable(stat.pid, &RANK_VARIABLES)?.parse().ok()
}

/// Whether waiting for any of them to act on `signal` would be in vain.
pub fn all_ignore(members: &[Stat], signal: Signal) -> bool {
    members.iter().all(|stat| stat.sigignore >> (signal as i32 - 1) & 1 == 1)
}

/// A process that is paused acts on a signal only once it continues.
pub fn stop(members: &[Stat], signal: Signal) {
    send(members, signal);
    send(members, Signal::SIGCONT);
}

pub fn send(members: &[Stat], signal: Signal) {
    for stat in members {
        // It may have exited since it was seen.
        let _ = kill(Pid::from_raw(stat.pid), signal);
    }
}
