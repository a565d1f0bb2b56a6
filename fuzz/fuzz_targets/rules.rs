//! Rules in TOML, and rocpd rule files.
#![no_main]

use tracevet_analyzer::checker::Options;

const TRACE: &[u8] = br#"{"traceEvents": [{"ph": "X", "name": "main", "pid": 1, "tid": 1, "ts": 0, "dur": 9}]}"#;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let mut options = Options::default();
    match options.add_rules("rules", text) {
        Ok(()) => tracevet_fuzz::check(tracevet_fuzz::tree(&[("trace.json", TRACE)]), &options),
        Err(error) => assert!(!error.to_string().is_empty()),
    }
});
