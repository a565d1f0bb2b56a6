//! `tracevet viewer`

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::Context;

use crate::exit::Exit;
use crate::output::html;

/// Write the empty viewer: one page, on which to drop any bundle or trace
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tracevet viewer --out viewer.html")]
pub struct Args {
    /// The file to write
    #[arg(long, value_name = "FILE.html")]
    out: PathBuf,
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    write(&args.out).map(|()| Exit::Success)
}

pub fn write(path: &Path) -> anyhow::Result<()> {
    let attempt = || {
        path.parent().map(std::fs::create_dir_all).transpose()?;
        html::write_viewer(&mut File::create(path)?)
    };
    attempt().with_context(|| format!("cannot write {}", path.display()))
}
