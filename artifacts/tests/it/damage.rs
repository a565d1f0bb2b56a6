//! Cut and corrupted bundles.

use std::fs;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use tracevet_artifacts::{FileTree, Mismatch, bundle};

use crate::support::{TESTS, find, find_in_bytes, finished_run, intact_tests, shell};
use crate::wrappings::WRAPPINGS;

#[test]
fn a_cut_zip_keeps_its_first_tests_and_names_the_cut_member() {
    let run = finished_run();
    for wrapping in ["cp out/bundle.zip wrapped", "zip -qj - out/bundle.zip | cat > wrapped"] {
        shell(run.path(), wrapping);
        let bytes = fs::read(run.path().join("wrapped")).unwrap();
        let found = find_in_bytes(&bytes[..bytes.len() * 3 / 4]).unwrap();

        assert_eq!(intact_tests(&found).keys().collect::<Vec<_>>(), TESTS[..2], "{wrapping}");
        assert!(found.loose.damage().iter().any(|damage| damage.message.contains("cut inside tests/三/output/rank 0")));
    }
}

#[test]
fn a_zip_without_its_directory_keeps_every_member() {
    let run = finished_run();
    for wrapping in ["cp out/bundle.zip wrapped", "zip -qr - out | cat > wrapped", "zip -qr -fz - out | cat > wrapped"]
    {
        shell(run.path(), wrapping);
        let bytes = fs::read(run.path().join("wrapped")).unwrap();
        let found = find_in_bytes(&bytes[..bytes.len() - 200]).unwrap();

        assert_eq!(intact_tests(&found).len(), TESTS.len(), "{wrapping}");
        assert!(found.loose.damage()[0].message.contains("directory is missing"));
    }
}

#[test]
fn a_changed_file_differs_from_its_record() {
    let run = finished_run();
    shell(
        &run.path().join("out/tests/first"),
        "echo more >> output/empty; sed -i s/ran/RAN/ logs/run.log; rm output/*.zip",
    );
    let found = find(run.path().join("out"));
    let test = &found.bundles[0].tests[0];

    assert_eq!(test.files.get("output/empty").unwrap().verify(), Err(Mismatch::Size { recorded: 0, actual: 5 }));
    assert!(matches!(test.files.get("logs/run.log").unwrap().verify(), Err(Mismatch::Hash { .. })));
    assert_eq!(test.missing().map(|file| file.path.as_str()).collect::<Vec<_>>(), ["output/kept.zip"]);
    assert_eq!(intact_tests(&found).len(), 2);
}

#[test]
fn a_file_that_was_streamed_is_not_read_again_to_verify_it() {
    let run = finished_run();
    let found = find(run.path().join("out"));
    let log = found.bundles[0].tests[0].files.get("logs/run.log").unwrap();
    crate::support::content(log);
    fs::remove_dir_all(run.path().join("out")).unwrap();
    assert_eq!(log.verify(), Ok(()));
}

#[test]
fn records_without_their_plan_are_damage() {
    let run = finished_run();
    shell(run.path(), "zip -qd out/bundle.zip tracevet-plan.json");
    let found = find(run.path().join("out/bundle.zip"));
    assert!(found.loose.damage().iter().any(|damage| damage.message.contains("its checks are lost")));
}

#[test]
fn a_newer_format_names_the_version_that_it_needs() {
    let scratch = tempfile::tempdir().unwrap();
    let plan = r#"{"format": 99, "tracevet_version": "7.1.0", "tests": "of another shape"}"#;
    fs::write(scratch.path().join(bundle::PLAN_FILE), plan).unwrap();
    let error = bundle::find(&FileTree::from_paths(&[scratch.path().into()]).unwrap()).err().unwrap();
    assert!(error.cause.to_string().contains("format 99 and needs tracevet 7.1.0"), "{}", error.cause);
}

#[test]
fn no_cut_or_corruption_passes_off_other_bytes_as_intact() {
    let run = finished_run();
    let plain = intact_tests(&find(run.path().join("out")));
    for wrapping in WRAPPINGS {
        shell(run.path(), &format!("rm -rf wrapped; {wrapping}"));
        let Ok(bytes) = fs::read(run.path().join("wrapped")) else { continue };
        let config = Config { cases: 60, rng_seed: RngSeed::Fixed(8), failure_persistence: None, ..Config::default() };
        let result = TestRunner::new(config).run(&(0..bytes.len(), any::<Option<u8>>()), |(at, replacement)| {
            let mut damaged = bytes.clone();
            match replacement {
                Some(byte) => damaged[at] = byte,
                None => damaged.truncate(at),
            }
            let Ok(found) = find_in_bytes(&damaged) else { return Ok(()) };
            for (name, files) in intact_tests(&found) {
                // A plain tar has no checksum for a record, so a name in one may change.
                prop_assert!(files.values().all(|file| plain[&name].values().any(|original| original == file)));
            }
            Ok(())
        });
        assert_eq!(result, Ok(()), "{wrapping}");
    }
}
