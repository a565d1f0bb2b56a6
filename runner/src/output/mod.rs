//! What people and CI services read: the terminal report and the artifacts.

pub mod style;

use std::io::{self, BufWriter, Write};

use anyhow::Context;

/// Writes to stdout, without colour unless a terminal wants it.
///
/// A closed pipe ends the output and is no error, so that `| head` keeps the command's own exit code.
pub fn to_stdout(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> anyhow::Result<()> {
    let mut stdout = BufWriter::new(anstream::stdout().lock());
    match write(&mut stdout).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to standard output"),
    }
}

pub fn print(text: &str) -> anyhow::Result<()> {
    to_stdout(|stdout| stdout.write_all(text.as_bytes()))
}
