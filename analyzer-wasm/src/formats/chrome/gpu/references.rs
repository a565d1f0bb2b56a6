//! What PyTorch's events say of each other. Tools that replay a trace or find its critical path follow these.

use hashbrown::HashMap;

use super::arguments::BySlice;
use crate::model::verdict::{Evidence, Verdict, Violations};
use crate::model::{SliceId, Trace};

const BACKWARD: &str = "autograd::engine::evaluate_function: ";
const COLLECTIVE: &str = "record_param_comms";
const COLLECTIVE_FIELDS: [&str; 5] = ["Collective name", "dtype", "In msg nelems", "Out msg nelems", "Group size"];

#[derive(Clone, Copy, PartialEq)]
pub enum Reference {
    /// A wait for the CUDA event that the call with this key recorded.
    Wait { key: u64 },
    /// The backward pass of a forward operation. Each thread numbers its own.
    Backward { thread: Option<i64>, sequence: i64 },
    /// The first of [`COLLECTIVE_FIELDS`] that a collective's record lacks.
    Collective { lacks: Option<&'static str> },
}

impl Reference {
    #[inline]
    pub fn is_in(category: &str, name: &str) -> bool {
        category == "cuda_sync" || name == COLLECTIVE || name.starts_with(BACKWARD)
    }

    /// `argument` gives `Some` for one that the event has, with its value if that is an integer.
    pub fn read(name: &str, argument: impl Fn(&str) -> Option<Option<i64>>) -> Option<Self> {
        if name == COLLECTIVE {
            return Some(Self::Collective {
                lacks: COLLECTIVE_FIELDS.into_iter().find(|field| argument(field).is_none()),
            });
        }
        if name.starts_with(BACKWARD) {
            let sequence = argument("Sequence number")?.filter(|&sequence| sequence > 0)?;
            return Some(Self::Backward { thread: argument("Fwd thread id").flatten(), sequence });
        }
        // It is -1 for an event that was recorded before the window, or never.
        Some(Self::Wait { key: argument("wait_on_cuda_event_record_corr_id")??.try_into().ok()? })
    }
}

/// `None` for a trace that has no references.
pub fn check(trace: &Trace, facts: &BySlice) -> Option<Verdict> {
    if !facts.has_rare() {
        return None;
    }
    let references: Vec<_> = facts.iter().filter_map(|(slice, _, rare)| Some((slice, rare?.reference?))).collect();
    let has_waits = references.iter().any(|(_, reference)| matches!(reference, Reference::Wait { .. }));
    let is_record = |slice| trace.slice_name(slice).is_some_and(|name| name.contains("EventRecord"));
    let records = facts.iter().take_while(|_| has_waits).filter(|&(slice, ..)| is_record(slice));
    let records: HashMap<u64, SliceId> = records.map(|(slice, facts, _)| (facts.key, slice)).collect();
    // Versions before 2024 describe no collective at all.
    let describes_collectives =
        references.iter().any(|&(_, reference)| reference == Reference::Collective { lacks: None });
    let (mut forwards, mut violations) = (HashMap::new(), Violations::default());
    for &(slice, reference) in &references {
        let problem = match reference {
            Reference::Wait { key } => {
                let later = records.get(&key).filter(|&&record| trace.slices.start(record) > trace.slices.start(slice));
                later.map(|&record| ("waits for an event that is recorded only later".to_owned(), Some(record)))
            }
            Reference::Backward { thread, sequence } => {
                let first =
                    *forwards.entry((trace.process_of(trace.slices.track(slice)), thread, sequence)).or_insert(slice);
                let differs = trace.slices.label(first) != trace.slices.label(slice);
                differs.then(|| (format!("shares the sequence number {sequence} with another operation"), Some(first)))
            }
            Reference::Collective { lacks } => {
                lacks.filter(|_| describes_collectives).map(|field| (format!("lacks `{field}`"), None))
            }
        };
        if let Some((problem, partner)) = problem {
            violations.push(|| Evidence {
                partner: partner.map(|partner| Box::new(Evidence::slice(trace, partner, "the other"))),
                ..Evidence::slice(trace, slice, format!("`{}` {problem}", trace.slice_name(slice).unwrap_or_default()))
            });
        }
    }
    (!references.is_empty()).then(|| Verdict::from_violations(references.len() as u64, violations).as_warning())
}
