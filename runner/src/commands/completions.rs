//! `tracevet completions`

use clap::CommandFactory;
use clap_complete::Shell;

use super::Cli;
use crate::exit::Exit;
use crate::output;

/// Print the completion script for a shell
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tracevet completions bash > ~/.local/share/bash-completion/completions/tracevet")]
pub struct Args {
    shell: Shell,
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    // The generator panics on a closed pipe, so it writes to memory.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "tracevet", &mut script);
    output::print(&String::from_utf8(script)?)?;
    Ok(Exit::Success)
}
