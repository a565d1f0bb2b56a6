//! A database, and then its write-ahead log.
#![no_main]

const LOG_MAGIC: [u8; 3] = [0x37, 0x7f, 0x06];

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let start = bytes.windows(LOG_MAGIC.len()).position(|window| window == LOG_MAGIC).unwrap_or(bytes.len());
    tracevet_fuzz::check_as("rocpd", &[("input.db", &bytes[..start]), ("input.db-wal", &bytes[start..])]);
});
