//! A plan, a record and a log, parted by zero bytes.
#![no_main]

use tracevet_analyzer::checker::Options;

const PATHS: [&str; 3] = ["tracevet-plan.json", "tests/a/record.json", "tests/a/logs/run.log"];

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let files: Vec<_> = PATHS.into_iter().zip(bytes.split(|&byte| byte == 0)).collect();
    tracevet_fuzz::check(tracevet_fuzz::tree(&files), &Options::default());
});
