//! A suite that `import` writes, against CTest itself.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::support::{stderr, stdout, tracevet};

/// Each test's name starts with the verdict that CTest gives it.
const PROJECT: &str = r#"
cmake_minimum_required(VERSION 3.22)
project(verdicts NONE)
enable_testing()
function(t name script)
  add_test(NAME ${name} COMMAND sh -c "${script}")
  if(ARGN)
    set_tests_properties(${name} PROPERTIES ${ARGN})
  endif()
endfunction()

t(pass-plain "true" LABELS quick)
t(fail-exit "exit 3")
t(pass-pattern-beats-exit "echo done && exit 3" PASS_REGULAR_EXPRESSION "do.e")
t(pass-any-pattern "echo b")
set_tests_properties(pass-any-pattern PROPERTIES PASS_REGULAR_EXPRESSION "a;b")
t(fail-no-pattern "echo x" PASS_REGULAR_EXPRESSION "done")
t(fail-forbidden "echo done error" PASS_REGULAR_EXPRESSION "done" FAIL_REGULAR_EXPRESSION "err")
t(pass-dot-spans-lines "echo a && echo b" PASS_REGULAR_EXPRESSION "^a.b")
t(fail-anchor-is-the-texts "echo a && echo b" PASS_REGULAR_EXPRESSION "^b")
t(pass-plain-escapes "echo 'd{2} &'" PASS_REGULAR_EXPRESSION "\\d{2} [&&~]")
t(pass-crlf "printf 'a\\r\\nb\\r\\r\\n'" PASS_REGULAR_EXPRESSION "^a\nb\n$")
t(pass-crlf-is-one-dot "printf 'a\\r\\nb'" PASS_REGULAR_EXPRESSION "a.b")
t(fail-crlf-is-not-two-dots "printf 'a\\r\\nb'" PASS_REGULAR_EXPRESSION "a..b")
t(pass-crlf-in-class "printf 'a\\r\\nb'" PASS_REGULAR_EXPRESSION "a[ \n]b")
t(fail-crlf-forbidden "printf 'error\\r\\nb'" FAIL_REGULAR_EXPRESSION "error\n")
t(pass-open-last-line "printf done" PASS_REGULAR_EXPRESSION "done\n")
t(fail-open-last-number "printf 'error 42'" FAIL_REGULAR_EXPRESSION "error [0-9]+\n")
t(fail-lone-return-is-one-dot "printf 'step 5\\rerror'" FAIL_REGULAR_EXPRESSION "5.error")
t(fail-one-line-end "echo done" PASS_REGULAR_EXPRESSION "done\n\n")
t(pass-coloured-word "printf '\\033[32mOK\\033[0m ]]'" PASS_REGULAR_EXPRESSION "OK")
t(pass-will-fail "exit 1" WILL_FAIL ON)
t(fail-will-fail "true" WILL_FAIL ON)
t(pass-will-fail-by-output "echo error" WILL_FAIL ON FAIL_REGULAR_EXPRESSION "error")
t(fail-will-fail-by-output "echo done && false" WILL_FAIL ON PASS_REGULAR_EXPRESSION "done")
t(fail-crash "kill -SEGV $$" WILL_FAIL ON)
t(fail-timeout "sleep 30" TIMEOUT 0.3 WILL_FAIL ON)
t(skip-by-code "exit 77" SKIP_RETURN_CODE 77)
t(skip-by-output "echo no GPU && false" SKIP_REGULAR_EXPRESSION "no GPU")
t(skip-disabled "false" DISABLED ON)
t(pass-environment "test \"$A/$B/\${SHELLS-none}\" = 1=2/x:y/none")
set_tests_properties(pass-environment PROPERTIES
  ENVIRONMENT "A=1=2;B=y" ENVIRONMENT_MODIFICATION "B=path_list_prepend:x;SHELLS=unset:")
t(pass-braces "test \"$(echo {out} {{test}} {env.HOME} {other} | wc -c)\" = 34")
t(pass-folder "test -f CMakeLists.txt" WORKING_DIRECTORY ${CMAKE_SOURCE_DIR})
t(fail-folder "true" WORKING_DIRECTORY /absent/folder)
t(fail-required-file "true" REQUIRED_FILES absent.txt)
add_test(NAME fail-not-built COMMAND ${CMAKE_BINARY_DIR}/absent)
t(pass-cleanup "rm made used" FIXTURES_CLEANUP files)
t(pass-user "cp made used" FIXTURES_REQUIRED files REQUIRED_FILES made)
t(pass-setup "sleep 0.2 && touch made" FIXTURES_SETUP files)
t(fail-setup "false" FIXTURES_SETUP broken)
t(fail-for-its-fixture "true" FIXTURES_REQUIRED broken)
t(skip-setup "exit 77" FIXTURES_SETUP optional SKIP_RETURN_CODE 77)
t(pass-after-skipped-fixture "true" FIXTURES_REQUIRED optional)
t(pass-after-failure "rm left" DEPENDS fail-first)
t(fail-first "sleep 0.2 && touch left && false")
t(pass-Twin_A "true" RUN_SERIAL ON)
t(pass-twin.a "true" RESOURCE_LOCK lock)
t(pass-twin-a "true" RESOURCE_LOCK lock)
"#;

fn named_verdict(name: &str) -> &str {
    name.split('-').next().unwrap()
}

fn configure(folder: &Path) {
    std::fs::write(folder.join("CMakeLists.txt"), PROJECT).unwrap();
    let cmake = Command::new("cmake").args(["-S", ".", "-B", "build"]).current_dir(folder).output().unwrap();
    assert!(cmake.status.success(), "{}", stderr(&cmake));
}

#[test]
fn each_imported_test_gets_the_verdict_that_ctest_gives_it() {
    let folder = tempfile::tempdir().unwrap();
    configure(folder.path());
    let ctest = Command::new("ctest").current_dir(folder.path().join("build")).env("SHELLS", "1").output().unwrap();
    let results =
        regex::Regex::new(r"(?m)Test +#\d+: (\S+) \.+ *(?:(Passed)|\*\*\*(Skipped|Not Run \(Disabled\)))?").unwrap();
    let printed = stdout(&ctest);
    let mut count = 0;
    for result in results.captures_iter(&printed).inspect(|_| count += 1) {
        let verdict = result.get(2).map(|_| "pass").or(result.get(3).map(|_| "skip")).unwrap_or("fail");
        assert_eq!(verdict, named_verdict(&result[1]), "{}\n{printed}", &result[1]);
    }

    let imported = tracevet().args(["import", "build"]).current_dir(folder.path()).output().unwrap();
    assert!(stderr(&imported).contains("fail-not-built: CTest cannot find its program"), "{}", stderr(&imported));
    std::fs::write(folder.path().join("tracevet.toml"), &imported.stdout).unwrap();
    let run = |more: &[&str]| {
        let run = tracevet()
            .args(["run", "-j4", "--json"])
            .args(more)
            .current_dir(folder.path())
            .env("SHELLS", "1")
            .output()
            .unwrap();
        let report: Value = serde_json::from_slice(&run.stdout).unwrap_or_else(|_| panic!("{}", stderr(&run)));
        let verdict = |test: &Value| ["name", "outcome"].map(|key| test[key].as_str().unwrap().to_owned()).into();
        report["tests"].as_array().unwrap().iter().map(verdict).collect::<BTreeMap<_, _>>()
    };
    let verdicts = run(&[]);
    assert_eq!(verdicts.iter().find(|(name, verdict)| named_verdict(name) != *verdict), None);
    assert_eq!((verdicts.len(), count), (46, 46));
    assert_eq!(Vec::from_iter(run(&["--tag", "quick"]).keys()), ["pass-plain"]);
}

#[test]
fn a_set_up_test_and_a_colour_code_in_a_pattern_are_warned_of() {
    let listing = r#"{"tests": [
        {"name": "start", "command": ["true"], "properties": [{"name": "FIXTURES_SETUP", "value": ["server"]}]},
        {"name": "green", "command": ["true"],
            "properties": [{"name": "PASS_REGULAR_EXPRESSION", "value": ["\u001b.32mOK"]}]},
        {"name": "red", "command": ["true"],
            "properties": [{"name": "FAIL_REGULAR_EXPRESSION", "value": ["\\[1;31m"]}]},
        {"name": "plain", "command": ["true"],
            "properties": [{"name": "PASS_REGULAR_EXPRESSION", "value": ["\\[main] [0-9]m"]}]}]}"#;
    let warnings = stderr(tracevet().arg("import").write_stdin(listing).assert().success().get_output());
    let starts =
        ["start: its processes end with it", "green: a pattern names a colour", "red: a pattern names a colour"];
    assert_eq!(warnings.lines().count(), starts.len(), "{warnings}");
    assert!(starts.iter().all(|start| warnings.contains(start)), "{warnings}");
}

#[test]
fn a_credential_that_cmake_took_from_the_shell_stays_in_the_shell() {
    let listing =
        r#"{"tests": [{"name": "a", "properties": [{"name": "ENVIRONMENT", "value": ["HF_TOKEN=q7Zr41xKp0"]}]}]}"#;
    let suite = stdout(&tracevet().arg("import").env("HF_TOKEN", "q7Zr41xKp0").write_stdin(listing).output().unwrap());
    assert!(suite.contains(r#"env = { HF_TOKEN = "{env.HF_TOKEN}" }"#), "{suite}");
}

#[test]
fn what_is_not_a_list_of_tests_is_refused() {
    for (listing, reason) in [
        ("Test #1: solve", "not what `ctest --show-only=json-v1` prints"),
        (r#"{"tests": []}"#, "no test"),
        (
            r#"{"tests": [{"name": "solve", "properties": [{"name": "PASS_REGULAR_EXPRESSION", "value": ["(a"]}]}]}"#,
            "in the test solve: `(a` is no regular expression",
        ),
    ] {
        let output = tracevet().args(["import", "-"]).write_stdin(listing).output().unwrap();
        assert!(output.status.code() == Some(2) && stderr(&output).contains(reason), "{}", stderr(&output));
    }
}
