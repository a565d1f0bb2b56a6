//! The rule language: checks and waivers, as users write them in TOML.

mod check;
mod count;
mod pattern;
mod waiver;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use check::{Check, Over};
pub use count::Count;
pub use pattern::{Glob, OneOrMany, Regex};
pub use waiver::Waiver;

/// Facts and the values that they must have, as in a suite's `requires`.
pub type When = std::collections::BTreeMap<String, serde_json::Value>;

/// A rules file, or all that applies to one test of a bundle.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Rules {
    #[serde(rename = "check")]
    pub checks: Vec<Check>,
    pub allow: Vec<Waiver>,
}
