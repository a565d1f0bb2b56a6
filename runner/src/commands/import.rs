//! `tracevet import`

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, ensure};

use crate::exit::Exit;
use crate::output;

const EXAMPLES: &str = "\
Examples:
  tracevet import build > tracevet.toml                 Asks CTest for the tests of a built project
  ctest --show-only=json-v1 -L gpu | tracevet import - > tracevet.toml";

/// Print a suite that runs a CMake project's tests
///
/// Each test keeps its command, environment, patterns, timeout, fixtures and labels, and so gets CTest's outcome.
/// There are two exceptions: a server ends with the test that started it, and patterns do not see colour codes.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A build folder, or what `ctest --show-only=json-v1` printed; `-` reads standard input
    #[arg(default_value = "-")]
    path: PathBuf,
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    let name = if args.path == Path::new("-") { "standard input".into() } else { args.path.to_string_lossy() };
    let listing = read(&args.path).with_context(|| format!("cannot read the tests of {name}"))?;
    let imported = crate::import::suite_of(&listing).with_context(|| format!("cannot import {name}"))?;
    imported.remarks.iter().for_each(|remark| output::warn(remark));
    output::print_data(&imported.suite).map(|()| Exit::Success)
}

fn read(path: &Path) -> anyhow::Result<String> {
    let listing: Box<dyn Read + Send> = if path == Path::new("-") {
        Box::new(io::stdin())
    } else if path.is_dir() {
        let ctest =
            Command::new("ctest").arg("--show-only=json-v1").current_dir(path).output().context("cannot run ctest")?;
        ensure!(ctest.status.success(), "ctest failed: {}", String::from_utf8_lossy(&ctest.stderr).trim());
        Box::new(io::Cursor::new(ctest.stdout))
    } else {
        Box::new(std::fs::File::open(path)?)
    };
    Ok(io::read_to_string(tracevet_artifacts::text::reader(listing))?)
}
