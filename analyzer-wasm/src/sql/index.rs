//! A column's rows in the order of their values, built when a query first needs it.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};
use std::ops::Range;

use hashbrown::HashMap;

use crate::model::Cell;

const RECENT_TEXTS: usize = 1024;

/// A cell that compares as SQLite compares: NULL, then numbers, then text.
#[derive(Clone, Copy)]
pub struct Key<'a>(Cell<'a>);

impl<'a> Key<'a> {
    pub fn new(cell: Cell<'a>) -> Self {
        Self(match cell {
            Cell::Real(value) if value.is_nan() => Cell::Null,
            Cell::Real(value) if value == value as i64 as f64 && value < i64::MAX as f64 => Cell::Int(value as i64),
            other => other,
        })
    }

    pub fn as_row(self) -> Option<usize> {
        if let Cell::Int(id) = self.0 { usize::try_from(id).ok() } else { None }
    }
}

impl Ord for Key<'_> {
    fn cmp(&self, other: &Self) -> Ordering {
        // A real key is never whole, so it ties with an integer only through rounding, at 2^63.
        let int_to_real = |a: i64, b: f64| (a as f64).total_cmp(&b).then(Ordering::Less);
        match (self.0, other.0) {
            (Cell::Int(a), Cell::Int(b)) => a.cmp(&b),
            (Cell::Text(a), Cell::Text(b)) => a.cmp(b),
            (Cell::Real(a), Cell::Real(b)) => a.total_cmp(&b),
            (Cell::Int(a), Cell::Real(b)) => int_to_real(a, b),
            (Cell::Real(a), Cell::Int(b)) => int_to_real(b, a).reverse(),
            (Cell::Null, Cell::Null) => Ordering::Equal,
            (Cell::Null, _) | (_, Cell::Text(_)) => Ordering::Less,
            (_, Cell::Null) | (Cell::Text(_), _) => Ordering::Greater,
        }
    }
}

impl PartialOrd for Key<'_> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Key<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl Eq for Key<'_> {}

impl Hash for Key<'_> {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        match self.0 {
            Cell::Null => {}
            Cell::Int(value) => hasher.write_i64(value),
            Cell::Real(value) => hasher.write_u64(value.to_bits()),
            Cell::Text(text) => hasher.write(text.as_bytes()),
        }
    }
}

pub struct Index {
    /// Every row, by value and then by row.
    pub rows: Vec<u32>,
    /// Where each rank's rows start in `rows`, and where the last ends.
    starts: Vec<u32>,
    /// For ids: NULL has rank 0, and any other value's rank is its distance from this, plus 1.
    lowest_id: Option<i64>,
}

impl Index {
    pub fn build<'a>(row_count: usize, cell: impl Fn(usize) -> Cell<'a>) -> Self {
        let (ranks, rank_count, lowest_id) = match id_range(row_count, &cell) {
            Some(ids) => {
                let rank = |row| if let Cell::Int(id) = cell(row) { (id - ids.start) as u32 + 1 } else { 0 };
                ((0..row_count).map(rank).collect(), (ids.end - ids.start) as usize + 1, Some(ids.start))
            }
            None => {
                let (ranks, rank_count) = ranks_by_value(row_count, &cell);
                (ranks, rank_count, None)
            }
        };
        let (rows, starts) = sort_by_rank(0..row_count as u32, &ranks, rank_count);
        Self { rows, starts, lowest_id }
    }

    /// The positions in `rows` of the values equal to `key`; if there are none, where they would be.
    pub fn find<'a>(&self, key: Key<'_>, cell: impl Fn(usize) -> Cell<'a>) -> Range<usize> {
        let rank = match (self.lowest_id, key.0) {
            (Some(lowest), Cell::Int(id)) => id.checked_sub(lowest).and_then(|distance| usize::try_from(distance).ok()),
            _ => None,
        };
        if let Some(&[start, end, ..]) = rank.and_then(|distance| self.starts.get(distance.checked_add(1)?..)) {
            return start as usize..end as usize;
        }
        let value_at = |position: u32| self.rows.get(position as usize).map(|&row| Key::new(cell(row as usize)));
        let rank = self.starts.partition_point(|&start| value_at(start).is_some_and(|value| value < key));
        let start = self.starts[rank];
        let end = self.starts[rank..].iter().find(|&&end| end > start).filter(|_| value_at(start) == Some(key));
        start as usize..*end.unwrap_or(&start) as usize
    }

    /// Reorders `rows` by this column, keeping their order where its values are equal.
    pub fn sort(&self, rows: &[u32]) -> Vec<u32> {
        let mut ranks = vec![0; self.rows.len()];
        for (rank, bounds) in self.starts.windows(2).enumerate() {
            for &row in &self.rows[bounds[0] as usize..bounds[1] as usize] {
                ranks[row as usize] = rank as u32;
            }
        }
        sort_by_rank(rows.iter().copied(), &ranks, self.starts.len() - 1).0
    }
}

/// The range of a column of integers and NULLs, if it is narrow enough to index by position.
fn id_range<'a>(row_count: usize, cell: impl Fn(usize) -> Cell<'a>) -> Option<Range<i64>> {
    let (mut lowest, mut highest) = (i64::MAX, i64::MIN);
    for row in 0..row_count {
        match cell(row) {
            Cell::Int(id) => (lowest, highest) = (lowest.min(id), highest.max(id)),
            Cell::Null => {}
            Cell::Real(_) | Cell::Text(_) => return None,
        }
    }
    let width = highest.checked_sub(lowest).filter(|&width| width >= 0)?;
    (width <= 8 * row_count as i64).then_some(lowest..highest.checked_add(1)?)
}

/// Only the distinct values are sorted.
fn ranks_by_value<'a>(row_count: usize, cell: impl Fn(usize) -> Cell<'a>) -> (Vec<u32>, usize) {
    let mut groups: HashMap<Key<'a>, u32> = HashMap::new();
    let mut group_of = |cell| {
        let next = groups.len() as u32;
        *groups.entry(Key::new(cell)).or_insert(next)
    };
    // Texts are interned, and a kernel's name can be long, so the latest are known by their addresses.
    let mut latest = [(None, 0); RECENT_TEXTS];
    let mut ranks: Vec<u32> = (0..row_count)
        .map(|row| match cell(row) {
            Cell::Text(text) => {
                let (known, group) = &mut latest[text.as_ptr().addr() % RECENT_TEXTS];
                if !known.replace(text).is_some_and(|known| std::ptr::eq(known, text)) {
                    *group = group_of(Cell::Text(text));
                }
                *group
            }
            other => group_of(other),
        })
        .collect();
    let mut sorted: Vec<_> = groups.into_iter().collect();
    sorted.sort_unstable();
    let mut rank_of = vec![0; sorted.len()];
    for (rank, &(_, group)) in sorted.iter().enumerate() {
        rank_of[group as usize] = rank as u32;
    }
    for group in &mut ranks {
        *group = rank_of[*group as usize];
    }
    (ranks, sorted.len())
}

/// A counting sort. It also gives where each rank starts.
fn sort_by_rank(rows: impl Iterator<Item = u32>, ranks: &[u32], rank_count: usize) -> (Vec<u32>, Vec<u32>) {
    let mut starts = vec![0u32; rank_count + 2];
    for &rank in ranks {
        starts[rank as usize + 2] += 1;
    }
    for rank in 2..starts.len() {
        starts[rank] += starts[rank - 1];
    }
    // Entry `rank + 1` begins as the rank's start and, as its rows are placed, becomes its end.
    let mut sorted = vec![0; ranks.len()];
    for row in rows {
        let next = &mut starts[ranks[row as usize] as usize + 1];
        sorted[*next as usize] = row;
        *next += 1;
    }
    starts.pop();
    (sorted, starts)
}
