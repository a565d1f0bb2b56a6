//! The engine's diff of two runs, as rows to show.

use std::sync::Arc;

use tracevet_artifacts::{File, Spill};

use super::engine::Refusal;
use crate::protocol::Comparison;

pub fn runs(_inputs: &[File], _good_files: usize, _spill: &Arc<dyn Spill>) -> Result<Comparison, Refusal> {
    Err(Refusal("use `tracevet diff`".to_owned()))
}
