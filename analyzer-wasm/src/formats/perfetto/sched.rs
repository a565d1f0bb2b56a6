//! The table `sched`: which thread ran on each processor, from one context switch to the next.

use hashbrown::HashMap;

use super::pending::PendingId;
use super::tracks::Built;
use crate::model::{Cell, Ns, Row, Strings, ThreadId, Trace};

/// By bit, as Linux has reported them since 4.14.
const STATES: [&str; 9] = ["S", "D", "T", "t", "X", "Z", "P", "I", "R+"];

#[derive(Clone, Copy)]
pub struct Switch {
    pub ts: Ns,
    pub machine: u32,
    pub cpu: u32,
    /// The compact form leaves it out.
    pub previous: Option<PendingId>,
    pub previous_state: i64,
    pub next: PendingId,
    pub priority: i32,
}

struct Turn {
    ts: Ns,
    /// When and in which state the thread left the processor.
    end: Option<(Ns, i64)>,
    cpu: u32,
    thread: Option<ThreadId>,
    priority: i32,
}

pub fn in_order(mut switches: Vec<Switch>) -> Vec<Switch> {
    switches.retain(|switch| switch.ts >= Ns::ZERO);
    switches.sort_by_key(|switch| (switch.ts, switch.machine, switch.cpu));
    switches
}

/// `switches` are [`in_order`].
pub fn add_table(trace: &mut Trace, switches: Vec<Switch>, built: &Built) {
    let (mut turns, mut running) = (Vec::<Turn>::with_capacity(switches.len()), HashMap::new());
    for Switch { ts, machine, cpu, previous, previous_state, next, priority } in switches {
        // A switch from another thread shows that some were lost between the two.
        if let Some((row, thread)) = running.insert((machine, cpu), (turns.len(), next))
            && previous.is_none_or(|previous| previous == thread)
        {
            turns[row].end = Some((ts, previous_state));
        }
        turns.push(Turn { ts, end: None, cpu, thread: built.thread(next), priority });
    }
    trace.events_in_tables += turns.len() as u64;
    trace.tables.push(Box::new(turns));
}

impl Row for Turn {
    const TABLE: &str = "sched";
    const COLUMNS: &[&str] = &["ts", "dur", "cpu", "utid", "end_state", "priority"];

    fn origin(&self) -> Option<u64> {
        None
    }

    fn cells<'a>(&'a self, _: &'a Strings) -> impl IntoIterator<Item = Cell<'a>> {
        let Self { ts, end, cpu, thread, priority } = *self;
        let state = |(_, bits): (Ns, i64)| {
            if bits == 0 { Some("R") } else { STATES.get(bits.trailing_zeros() as usize).copied() }
        };
        [
            Cell::Int(ts.0),
            Cell::Int(end.map_or(-1, |(end, _)| (end - ts).0)),
            Cell::Int(cpu.into()),
            thread.map_or(Cell::Null, |thread| Cell::Int(thread.0.into())),
            end.and_then(state).map_or(Cell::Null, Cell::Text),
            Cell::Int(priority.into()),
        ]
    }
}
