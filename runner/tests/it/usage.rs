//! Help, completions and manual pages.

use crate::support::{stderr, stdout, tracevet};

#[test]
fn an_unknown_command_exits_2_and_suggests_the_nearest() {
    let result = tracevet().arg("completion").assert().code(2);
    assert!(stderr(result.get_output()).contains("'completions'"));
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
