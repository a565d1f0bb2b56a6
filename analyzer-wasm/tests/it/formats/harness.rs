use serde_json::json;
use tracevet_analyzer::formats::harness::cases;

use super::{health, saved_on_windows};
use crate::support::{decode, find, query};

const STATUSES: &str = "SELECT name, status FROM test_case";

pub const JUNIT: &str = r#"<?xml version="1.0" encoding="utf-8"?>
<!-- written by pytest -->
<testsuites><testsuite name="pytest">
<testcase classname="test_hipfile.TestHipFile" name="test_run[sys_run]" time="1.5"/>
<testcase classname="a" name="b &amp; c"><failure message="1 &lt; 2">trace&#10;back</failure>
<system-out><![CDATA[<out>]]> &amp; more</system-out></testcase>
<testcase name="skips"><skipped message="no GPU"/></testcase>
<testcase name="errs"><error message="teardown"/><skipped/></testcase>
</testsuite></testsuites>
"#;

pub const PRINTED: &str = "Test project /build
2027-01-02T11:31:40Z     Start 1: first
2027-01-02T11:31:40Z 1/3 Test #1: first ............***Failed    0.10 sec
flaked
    Start 1: first
    Test #1: first ............   Passed    0.25 sec
    Start 2: second one
2/3 Test #2: second one .......***Exception: SegFault  0.00 sec
core dumped
    Start 3: third
3/3 Test #3: third ............***Skipped   0.00 sec

50% tests passed, 1 tests failed out of 2
";

#[test]
fn junit_cases_keep_their_status_message_and_output() {
    for saved in [JUNIT.into(), saved_on_windows(JUNIT)] {
        let rows =
            json!([["test_run[sys_run]", "passed"], ["b & c", "failed"], ["skips", "skipped"], ["errs", "failed"]]);
        assert_eq!(query(&saved, STATUSES), rows);
        let sql = "SELECT message, output FROM test_case WHERE suite = 'a'";
        assert_eq!(query(&saved, sql), json!([["1 < 2\ntrace\nback", "<out> & more"]]));
    }
}

#[test]
fn a_case_names_its_folder() {
    let trace = decode(JUNIT.as_bytes());
    assert!(cases(&trace)[0].folder_names().contains(&"hipfile-run-sys-run".to_owned()));
}

#[test]
fn damaged_junit_names_the_byte_and_keeps_the_cases_before() {
    let at = JUNIT.find("<skipped").unwrap();
    for cut in [&JUNIT[..at], &JUNIT[..at + 5]] {
        assert_eq!(find(&health(cut), "file.truncated").message, format!("the XML is cut short after byte {at}"));
        assert_eq!(query(cut.as_bytes(), "SELECT count(*) FROM test_case"), json!([[2]]));
    }
    let damaged = JUNIT.replace("<skipped message=\"no GPU\"/>", "</oops>");
    assert!(find(&health(&damaged), "file.damaged").message.contains(&format!("damaged at byte {at}")));
}

#[test]
fn the_last_repeat_in_ctests_output_counts() {
    let rows = json!([
        ["first", "passed", 0.25, "", ""],
        ["second one", "failed", 0.0, "Exception: SegFault", "core dumped\n"]
    ]);
    for saved in [PRINTED.into(), saved_on_windows(PRINTED)] {
        assert_eq!(query(&saved, "SELECT name, status, seconds, message, output FROM test_case LIMIT 2"), rows);
    }
}

#[test]
fn a_ctest_log_that_stops_early_is_cut() {
    let cut = &PRINTED[..PRINTED.find("3/3").unwrap()];
    assert_eq!(
        find(&health(cut), "file.truncated").message,
        format!("the log ends at byte {}, before CTest finished", cut.len())
    );
    assert_eq!(query(cut.as_bytes(), STATUSES), json!([["first", "passed"], ["second one", "failed"]]));
}

#[test]
fn all_three_reports_of_a_real_ctest_run_agree() {
    let folder = tempfile::tempdir().unwrap();
    let tests = r#"add_test(passes echo hello)
add_test([[fails loudly]] sh -c "echo 'Test Passed.'; exit 3")
add_test(missing /nonexistent)
add_test(matches echo bad)
set_tests_properties(matches PROPERTIES FAIL_REGULAR_EXPRESSION bad)
add_test(skips echo skip)
set_tests_properties(skips PROPERTIES SKIP_REGULAR_EXPRESSION skip)
add_test(disabled true)
set_tests_properties(disabled PROPERTIES DISABLED ON)
"#;
    std::fs::write(folder.path().join("CTestTestfile.cmake"), tests).unwrap();
    let ctest = "ctest --output-on-failure --output-junit junit.xml > printed.log 2>&1";
    std::process::Command::new("sh").args(["-c", ctest]).current_dir(&folder).status().unwrap();

    let rows = json!([
        ["passes", "passed"],
        ["fails loudly", "failed"],
        ["missing", "failed"],
        ["matches", "failed"],
        ["skips", "skipped"],
        ["disabled", "skipped"]
    ]);
    for name in ["printed.log", "junit.xml", "Testing/Temporary/LastTest.log"] {
        let report = std::fs::read(folder.path().join(name)).unwrap();
        assert_eq!(query(&report, STATUSES), rows, "{name}");
        assert_eq!(
            query(&report, "SELECT output LIKE 'Test Passed.%' FROM test_case WHERE name = 'fails loudly'"),
            json!([[1]]),
            "{name}"
        );
        assert!(decode(&report).findings.is_empty(), "{name}");
    }
}
