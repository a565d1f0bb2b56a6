//! What the user adds to the rules and facts that an input holds.

use std::collections::BTreeMap;

use tracevet_artifacts::bundle::Facts;

use crate::rules::{LoadError, Rules, from_toml};

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub rules: Rules,
    /// The text of each rule file that a check names, by that name.
    pub rule_files: BTreeMap<String, String>,
    /// These replace a bundle's own facts of the same name.
    pub facts: Facts,
}

impl Options {
    /// Adds the checks and waivers of a rules file.
    pub fn add_rules(&mut self, name: &str, text: &str) -> Result<(), LoadError> {
        let rules: Rules = from_toml(name, text)?;
        if rules.checks.is_empty() && rules.allow.is_empty() {
            return Err(LoadError::new(name, "it holds no `[[check]]`, so it asserts nothing"));
        }
        self.rules.checks.extend(rules.checks);
        self.rules.allow.extend(rules.allow);
        Ok(())
    }
}
