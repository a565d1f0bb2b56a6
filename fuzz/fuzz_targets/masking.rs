//! The runner's walk of a protobuf file in search of credentials.
#![no_main]

// The runner is a binary, so its module cannot be imported.
#[path = "../../runner/src/masking/protobuf.rs"]
mod protobuf;

use tracevet_artifacts::File;
use tracevet_artifacts::secrets::{Masking, Secrets};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (file, mut secrets) = (File::from_bytes("input", bytes), Secrets::default());
    if protobuf::Protobuf.discover(&file, &mut secrets).is_ok() {
        let _ = protobuf::Protobuf.find(&file, &secrets.masker().expect("the secrets are few"));
    }
});
