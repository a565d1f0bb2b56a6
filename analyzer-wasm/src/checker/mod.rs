//! Finds the tests in a file tree and checks them.

mod test;

pub use test::{Run, Test, TestFile};
