//! tracevet's bundle format, and any input (archive, folder or file) as one lazily read file tree.

pub mod bundle;
mod file;
mod source;
mod tree;

pub use file::File;
pub use source::{Source, Spill};
pub use tree::{Damage, FileTree, OpenError};
