//! Decoded traces, kept so that what was just checked is drawn without a second decode.

use std::cell::{OnceCell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;

use tracevet_analyzer::checker::{Test, TestFile};
use tracevet_analyzer::formats::Detail;
use tracevet_analyzer::model::Trace;
use tracevet_analyzer::sql::{Session, SqlError};

use super::lanes::Index;
use super::profile::CallTree;
use super::timeline::{Palette, Timeline};

/// In bytes of file. One larger file is kept alone.
const BYTES_KEPT: u64 = 256 << 20;
const TRACES_KEPT: usize = 16;

/// A trace, and what views have built on it so far.
pub struct Decoded {
    pub trace: Arc<Trace>,
    pub detail: Detail,
    test: String,
    file: String,
    bytes: u64,
    index: OnceCell<Index>,
    call_tree: OnceCell<CallTree>,
    sql: OnceCell<Result<Session, SqlError>>,
    palette: RefCell<Option<Rc<Palette>>>,
}

impl Decoded {
    pub fn timeline(&self) -> Timeline<'_> {
        Timeline { trace: &self.trace, index: self.index.get_or_init(|| Index::new(&self.trace)) }
    }

    pub fn call_tree(&self) -> &CallTree {
        self.call_tree.get_or_init(|| CallTree::new(self.timeline()))
    }

    pub fn sql(&self) -> Result<&Session, SqlError> {
        self.sql.get_or_init(|| Session::new(self.trace.clone())).as_ref().map_err(Clone::clone)
    }

    pub fn palette(&self, needle: &str) -> Rc<Palette> {
        let kept = self.palette.take().filter(|palette| palette.needle == needle);
        self.palette.borrow_mut().insert(kept.unwrap_or_else(|| Rc::new(Palette::new(&self.trace, needle)))).clone()
    }
}

/// The most recently used comes first.
#[derive(Default)]
pub struct Cache(VecDeque<Rc<Decoded>>);

impl Cache {
    /// `None` when the file is in no known format.
    pub fn get(&mut self, test: &Test, file: &TestFile, detail: Detail) -> Option<Rc<Decoded>> {
        let position = self.0.iter().position(|kept| kept.test == test.name && kept.file == file.name);
        let decoded = match position.and_then(|position| self.0.remove(position)).filter(|kept| kept.detail >= detail) {
            Some(kept) => kept,
            None => {
                let bytes = file.file.size();
                self.make_room(bytes);
                Rc::new(Decoded {
                    trace: Arc::new(test.decode(file, detail)?),
                    detail,
                    test: test.name.clone(),
                    file: file.name.clone(),
                    bytes,
                    index: OnceCell::new(),
                    call_tree: OnceCell::new(),
                    sql: OnceCell::new(),
                    palette: RefCell::default(),
                })
            }
        };
        self.0.push_front(decoded.clone());
        Some(decoded)
    }

    fn make_room(&mut self, bytes: u64) {
        let mut total = bytes;
        self.0.truncate(TRACES_KEPT - 1);
        self.0.retain(|kept| {
            total = total.saturating_add(kept.bytes);
            total <= BYTES_KEPT
        });
    }
}
