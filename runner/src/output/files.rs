//! The four artifacts of a run.

use std::fs::Permissions;
use std::io::{BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::Context;
use tracevet_analyzer::report::Report;

use super::{junit, markdown};

/// Returns the page's path. The small files come first, so that a disk that fills still holds the verdicts.
pub fn write_artifacts(folder: &Path, report: &Report) -> anyhow::Result<PathBuf> {
    write_atomically(&folder.join("junit.xml"), |out| junit::write(out, report))?;
    write_atomically(&folder.join("summary.md"), |out| Ok(out.write_all(markdown::render(report).as_bytes())?))?;
    Ok(std::path::absolute(folder.join("report.html"))?)
}

/// An earlier file at `path` is replaced only by a whole one.
pub fn write_atomically(path: &Path, write: impl FnOnce(&mut dyn Write) -> anyhow::Result<()>) -> anyhow::Result<()> {
    let attempt = || {
        let folder = path.parent().context("it names no file")?;
        // The umask narrows this as it does for any new file.
        let file = tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
        let mut out = BufWriter::new(file);
        write(&mut out)?;
        out.into_inner()?.persist(path)?;
        anyhow::Ok(())
    };
    attempt().with_context(|| format!("cannot write {}", path.display()))
}
