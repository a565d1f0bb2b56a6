//! A damaged bundle never passes, and its intact tests are still checked.

use std::fs;

use super::{Job, ids, outcomes};
use crate::support::stderr;

#[test]
fn a_cut_download_keeps_its_first_tests_and_says_what_is_missing() {
    let job = Job::finished();
    let report = job.report("head -c -3000 out/bundle.zip > cut.zip; tracevet check cut.zip --json", 1);

    assert_eq!(report["tests"].as_array().unwrap()[..2], job.report_of_run()["tests"].as_array().unwrap()[..2]);
    assert_eq!(ids(&report, "fail"), ["archive.damaged"]);
    assert_eq!(ids(&report["tests"][2], "fail"), ["bundle.file-changed"; 2]);
    let repacked = job.report("tracevet check cut.zip --out repacked --json", 1);
    assert_eq!((ids(&repacked, "fail"), outcomes(&repacked)), (vec!["archive.damaged"], outcomes(&report)));
    assert_eq!(job.report("tracevet check repacked/report.html --json", 1), repacked);
}

#[test]
fn a_changed_file_fails_its_test_alone_whatever_is_waived() {
    let job = Job::finished();
    let check = "sed -i s/main/mein/ out/tests/first/output/*; tracevet check out --allow bundle.file-changed --json";
    let report = job.report(check, 1);
    assert_eq!(
        (outcomes(&report), ids(&report["tests"][0], "fail")),
        (vec!["fail", "fail", "pass"], vec!["bundle.file-changed"])
    );
}

#[test]
fn a_failed_test_does_not_pass_when_it_is_checked_without_its_plan() {
    let job = Job::new(&[("good", "cp $JOB/trace.json ."), ("bad", "cp $JOB/trace.json .; false")]);
    job.shell("tracevet run --out out", 1);
    for part in ["out/tests", "out/tests/bad"] {
        let report = job.report(&format!("tracevet check {part} --json"), 1);
        assert!(report["checks"][0]["message"].as_str().unwrap().contains("not its tracevet-plan.json"), "{report}");
    }
    job.shell("tracevet check out/tests/good", 0);
}

#[test]
fn a_failed_download_does_not_pass_for_lying_beside_a_trace() {
    let report = Job::new(&[]).report("echo 'Not Found' > shard.zip; tracevet check shard.zip trace.json --json", 1);
    assert_eq!((ids(&report, "fail"), outcomes(&report)), (vec!["archive.damaged"], vec!["pass"]));
}

#[test]
fn a_junit_file_that_is_cut_before_its_first_element_does_not_pass() {
    let job = Job::new(&[]);
    for kept in ["", "<?xml version='1.0'?>\n", "<testsu"] {
        job.write("junit.xml", kept);
        let report = job.report("tracevet check junit.xml trace.json --json", 1);
        assert_eq!(ids(&report["tests"][0], "fail"), ["file.truncated"], "{kept}");
    }
}

#[test]
fn an_input_that_is_named_twice_counts_once() {
    let job = Job::finished();
    assert_eq!(job.report("tracevet check out ./out/ --json", 1), job.report_of_run());
}

#[test]
fn no_cut_of_a_passing_bundle_passes() {
    let job = Job::new(&[("a", "cp $JOB/trace.json ."), ("b", "echo done")]);
    job.shell("tracevet run --out out; tar cf plain.tar out/tests out/*.json; gzip -k plain.tar; zip -qj - out/bundle.zip | cat > ci.zip", 0);
    for (archive, padding) in [("out/bundle.zip", 0), ("ci.zip", 0), ("plain.tar.gz", 0), ("plain.tar", 10_240)] {
        let bytes = fs::read(job.path(archive)).unwrap();
        for end in (0..bytes.len() - padding).rev().step_by(bytes.len() / 12) {
            job.write("cut", &bytes[..end]);
            let code = job.command("tracevet check cut").output().unwrap().status.code();
            assert!(matches!(code, Some(1 | 2 | 77)), "{archive} cut at {end} gave {code:?}");
        }
    }
}

#[test]
fn a_newer_bundle_says_which_version_it_needs() {
    let job = Job::new(&[]);
    job.write("tracevet-plan.json", r#"{"format": 2, "tracevet_version": "3.0.0"}"#);
    assert!(stderr(&job.shell("tracevet check .", 2)).contains("needs tracevet 3.0.0 or newer"));
}
