//! What the engine reads in a profiler's log, to judge and diagnose a run.
#![no_main]

use tracevet_analyzer::checker::Options;

libfuzzer_sys::fuzz_target!(|log: &[u8]| {
    tracevet_fuzz::check(
        tracevet_fuzz::tree(&[("run/output.log", log), ("run/trace.pftrace", b"")]),
        &Options::default(),
    );
});
