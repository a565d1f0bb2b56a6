//! Masks credentials in the formats where a search of the bytes is not enough.

mod protobuf;
mod sqlite;

use tracevet_artifacts::output::TestFolder;
use tracevet_artifacts::secrets::{Masking, Secrets};

use crate::process::Job;

pub const FORMATS: &[&dyn Masking] = &[&sqlite::Sidecar, &sqlite::Database, &protobuf::Protobuf];

/// For a supervisor, whose runner may have been killed before it could mask the last test's files.
pub fn mask_if_unfinished(job: &Job) -> anyhow::Result<()> {
    let mut secrets = Secrets::from_environment();
    for (name, value) in job.environment.iter().filter_map(|change| Some((&change.0, change.1.as_ref()?))) {
        secrets.add_variable(name, value.as_bytes());
    }
    let steps = job.steps.iter().chain(job.background.as_ref().map(|background| &background.step));
    steps.for_each(|step| secrets.add_command(&step.command));
    Ok(TestFolder::mask_unfinished(&job.folder, &secrets, FORMATS)?)
}
