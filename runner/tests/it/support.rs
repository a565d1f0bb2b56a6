//! What the tests of every area share.

use std::process::Output;

use assert_cmd::Command;

/// The binary, with no colour and no CI service around it.
pub fn tracevet() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tracevet"));
    command.env_remove("GITHUB_ACTIONS").env_remove("CLICOLOR_FORCE").env_remove("NO_COLOR");
    command
}

pub fn stdout(output: &Output) -> String {
    String::from_utf8_lossy(&output.stdout).into_owned()
}

pub fn stderr(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).into_owned()
}
