//! Asks a database's own views whether they show a row. Each writer's joins differ.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rusqlite::{Connection, params};

use crate::formats::sqlite::quoted;

/// By table: the view through which people read its rows, under their own ids.
const VIEWS: [(&str, &str); 5] = [
    ("rocpd_region", "regions"),
    ("rocpd_kernel_dispatch", "kernels"),
    ("rocpd_memory_copy", "memory_copies"),
    ("rocpd_memory_allocate", "memory_allocations"),
    ("rocpd_sample", "samples"),
];

/// A view is a program from the file, and finding one row by its key takes a few hundred steps.
const MAX_STEPS: i32 = 1_000_000;

pub struct Views {
    /// While it is set, a statement that reaches [`MAX_STEPS`] is stopped. Without that limit, no view is asked.
    is_asking: Option<Arc<AtomicBool>>,
}

impl Views {
    pub fn of(connection: &mut Connection) -> Self {
        let is_asking = Arc::<AtomicBool>::default();
        let stops = is_asking.clone();
        let limited = connection.progress_handler(MAX_STEPS, Some(move || stops.load(Relaxed)));
        Self { is_asking: limited.is_ok().then_some(is_asking) }
    }

    /// `None` when the table has no view, or the view cannot tell.
    pub fn show(&self, connection: &Connection, table: &str, id: i64, guid: Option<&str>) -> Option<bool> {
        let (_, view) = VIEWS.iter().find(|(own, _)| *own == table)?;
        let query = format!("SELECT EXISTS (SELECT 1 FROM {} WHERE id = ?1 AND guid IS ?2)", quoted(view));
        let is_asking = self.is_asking.as_ref()?;
        is_asking.store(true, Relaxed);
        let is_shown = connection.query_row(&query, params![id, guid], |row| row.get(0));
        is_asking.store(false, Relaxed);
        is_shown.ok()
    }
}
