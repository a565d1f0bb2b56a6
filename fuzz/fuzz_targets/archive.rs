//! Zip, tar, gzip, Zstandard, xz and `report.html`.
#![no_main]

use std::sync::Arc;

use tracevet_analyzer::checker::Options;
use tracevet_artifacts::{File, FileTree, MemorySpill};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(tree) = FileTree::open([File::from_bytes("input", bytes)], Arc::new(MemorySpill)) {
        tracevet_fuzz::check(tree, &Options::default());
    }
});
