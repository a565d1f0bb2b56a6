//! A suite's `pack` and `rocpd_rules`, from the run to the bundle's recheck.

use std::fs;

use serde_json::Value;

use crate::support::{stderr, tracevet};

const TOOLS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tools");

/// Stands in for a tool that writes SDK JSON and a database: the program is told where.
const PROFILER: &str = r#"
[mode.trace]
command = ["{program}", "{out}"]
"#;

const SUITE: &str = r#"
profiler = "profiler.toml"

[[test]]
name = "shmem"
target = "/bin/sh"
args = ["workload.sh"]
modes = ["trace"]

[[test.check]]
pack = { name = "rocshmem", calls = 28 }

[[test.check]]
rocpd_rules = ["rules/all.json"]
"#;

fn failures(stdout: &[u8]) -> (Vec<String>, usize) {
    let report: Value = serde_json::from_slice(stdout).unwrap();
    let checks = report["tests"][0]["checks"].as_array().unwrap();
    let failed = checks.iter().filter(|check| check["outcome"] == "fail" || check["outcome"] == "error");
    let passed_rules = checks.iter().filter(|check| check["id"] == "rocpd_rules" && check["outcome"] == "pass");
    (failed.map(|check| check["name"].as_str().unwrap().to_owned()).collect(), passed_rules.count())
}

#[test]
fn a_bundle_keeps_its_pack_s_parameters_and_its_rule_files() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    let workload = format!(
        "python3 '{TOOLS}/make_sdk_json.py' --calls 27 --out \"$1/results.json\" && python3 '{TOOLS}/make_rocpd.py' \"$1/rocpd.db\""
    );
    fs::write(path("workload.sh"), workload).unwrap();
    fs::write(path("profiler.toml"), PROFILER).unwrap();
    fs::write(path("tracevet.toml"), SUITE.replace("workload.sh", path("workload.sh").to_str().unwrap())).unwrap();
    fs::create_dir(path("rules")).unwrap();
    fs::copy(format!("{TOOLS}/rocpd-rules.json"), path("rules/all.json")).unwrap();

    let run = tracevet().current_dir(&folder).args(["run", "--out", "out", "--json"]).output().unwrap();
    assert_eq!(run.status.code(), Some(1), "{}", stderr(&run));
    assert_eq!(failures(&run.stdout), (vec!["enough calls are buffered".to_owned()], 13));

    fs::remove_dir_all(path("rules")).unwrap();
    let recheck = tracevet().current_dir(&folder).args(["check", "out/bundle.zip", "--json"]).output().unwrap();
    assert_eq!(failures(&recheck.stdout), failures(&run.stdout));
}
