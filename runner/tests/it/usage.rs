//! Help, completions and manual pages.

use crate::support::{stderr, stdout, tracevet};

#[test]
fn an_unknown_command_exits_2_and_suggests_the_nearest() {
    let result = tracevet().arg("completion").assert().code(2);
    assert!(stderr(result.get_output()).contains("'completions'"));
}

#[test]
fn a_misspelt_value_of_run_is_reported_without_a_suite_that_the_user_never_wrote() {
    let folder = tempfile::tempdir().unwrap();
    for (flags, message) in [
        (["--profiler", "pytroch"], "no profiler is called `pytroch`; did you mean `pytorch`?"),
        (["--modes", "smapling"], "did you mean `sampling`?"),
    ] {
        let result = tracevet().arg("run").args(flags).args(["--", "true"]).current_dir(&folder).assert().code(2);
        let error = stderr(result.get_output());
        assert!(error.starts_with("error: no ") && error.trim_end().ends_with(message), "{error}");
    }
}

#[test]
fn completions_name_the_commands_in_every_shell() {
    for shell in ["bash", "zsh", "fish"] {
        let result = tracevet().args(["completions", shell]).assert().success();
        assert!(stdout(result.get_output()).contains("completions"), "{shell}");
    }
}

#[test]
fn the_manual_has_a_page_for_each_command() {
    let folder = tempfile::tempdir().unwrap();
    tracevet().args(["man", "--out"]).arg(folder.path()).assert().success();
    assert!(std::fs::read_to_string(folder.path().join("tracevet.1")).unwrap().contains("Exit codes"));
    assert!(folder.path().join("tracevet-completions.1").exists());
}
