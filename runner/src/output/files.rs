//! The four artifacts of a run.

use std::io;
use std::path::PathBuf;

use tracevet_analyzer::report::Report;
use tracevet_artifacts::bundle::{Bundle, JUNIT_FILE, PAGE_FILE, SUMMARY_FILE};
use tracevet_artifacts::output::OutputFolder;

use super::{html, junit, markdown};

pub enum Artifacts<'a> {
    /// The folder holds a run that is not zipped yet.
    OfRun(&'a OutputFolder),
    /// The folder's `bundle.zip` is written, and holds these bundles.
    OfZip(&'a OutputFolder, Vec<Bundle>),
}

impl Artifacts<'_> {
    /// Returns the page's path. The small files come first, so that a disk that fills still holds the verdicts.
    pub fn write(self, report: &Report) -> anyhow::Result<PathBuf> {
        let (Self::OfRun(folder) | Self::OfZip(folder, _)) = self;
        folder.write_file(JUNIT_FILE, |out| junit::write(out, report))?;
        folder.write_file(SUMMARY_FILE, |out| out.write_all(markdown::render(report).as_bytes()))?;
        let bundles = match self {
            Self::OfRun(_) => folder.write_zip(folder.read()?)?,
            Self::OfZip(_, bundles) => bundles,
        };
        folder.write_file(PAGE_FILE, |out| html::write_report(out, report, &bundles).map_err(io::Error::other))?;
        Ok(folder.path().join(PAGE_FILE))
    }
}
