//! The search for credentials in text.
#![no_main]

use tracevet_artifacts::secrets::Secrets;

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    let mut secrets = Secrets::default();
    secrets.discover(text);
    secrets.add_command(&String::from_utf8_lossy(text).split(' ').map(str::to_owned).collect::<Vec<_>>());
    let mut masked = text.to_vec();
    assert_eq!(secrets.masker().expect("the secrets are few").mask(&mut masked), masked != text);
});
