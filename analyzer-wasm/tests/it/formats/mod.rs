//! XPlane, Chrome JSON, timemory, causal profiles, CSV and the reports of other harnesses.

mod causal;
mod chrome;
mod chrome_quirks;
mod chrome_templates;
mod corpus;
mod csv;
mod damage;
mod harness;
mod nsight;
mod otf2;
mod samples;
mod sessions;
mod timemory;
mod unread;
mod xplane;

use tracevet_analyzer::checker::Options;
use tracevet_analyzer::model::report::{CheckReport, Report};
use tracevet_analyzer::model::verdict::Outcome;

use crate::support::{check, checks, gzipped, ids};

fn health(bytes: impl AsRef<[u8]>) -> Report {
    check(&[("file", bytes.as_ref())], "")
}

fn failed(report: &Report) -> Vec<&str> {
    ids(report, Outcome::Fail)
}

/// The worst verdict of one `[[check]]`, whose last line is the expectation.
fn expect(files: &[(&str, &[u8])], keys: &str) -> CheckReport {
    let kind = keys.lines().last().unwrap().split(' ').next().unwrap();
    let report = check(files, &format!("[[check]]\n{keys}"));
    checks(&report)
        .filter(|check| check.id == kind)
        .min_by_key(|check| std::cmp::Reverse(check.outcome))
        .unwrap()
        .clone()
}

#[track_caller]
fn assert_holds(files: &[(&str, &[u8])], keys: &str) {
    let verdict = expect(files, keys);
    assert_eq!(verdict.outcome, Outcome::Pass, "{keys}: {}", verdict.message);
}

#[track_caller]
fn assert_fails(files: &[(&str, &[u8])], keys: &str, message: &str) -> CheckReport {
    let verdict = expect(files, keys);
    assert_eq!(verdict.outcome, Outcome::Fail, "{keys}");
    assert!(verdict.message.contains(message), "{keys}: {}", verdict.message);
    verdict
}

#[track_caller]
fn assert_refused(keys: &str, reason: &str) {
    let error = Options::default().add_rules("rules.toml", &format!("[[check]]\n{keys}")).unwrap_err().to_string();
    assert!(error.contains(reason), "{keys}: {error}");
}

/// With a byte order mark and CRLF.
fn saved_on_windows(text: &str) -> Vec<u8> {
    format!("\u{feff}{}", text.replace('\n', "\r\n")).into_bytes()
}

/// Indented, with the keys of every object in alphabetical order.
fn with_sorted_keys(json: &str) -> String {
    let mut document: serde_json::Value = serde_json::from_str(json).unwrap();
    document.sort_all_objects();
    serde_json::to_string_pretty(&document).unwrap()
}
