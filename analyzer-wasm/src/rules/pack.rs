//! Rules files with `[parameters]`, and the built-in ones: packs.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::{Check, LoadError, Rules};
use crate::expect::{Expectation, Scope};
use crate::text::did_you_mean;

/// Each pack's name and text.
pub const PACKS: &[(&str, &str)] = &[("rocshmem", include_str!("../../packs/rocshmem.toml"))];

pub type Parameters = BTreeMap<String, Value>;

impl Rules {
    /// Reads a rules file, with each `"$name"` replaced by the value of that parameter.
    pub fn parse(file: &str, text: &str) -> Result<Self, LoadError> {
        Self::parse_with(text, DeTable::new()).map_err(|error| LoadError::of_toml(file, text, &error))
    }

    fn parse_with<'a>(text: &'a str, overrides: DeTable<'a>) -> Result<Self, toml::de::Error> {
        let mut document = DeTable::parse(text)?;
        let declared = document.get_ref().get("parameters").and_then(|table| table.get_ref().as_table());
        let mut parameters = declared.cloned().unwrap_or_default();
        parameters.extend(overrides);
        document.get_mut().iter_mut().for_each(|(_, value)| substitute(value, &parameters));
        Self::deserialize(toml::Deserializer::from(document))
    }
}

fn substitute<'a>(value: &mut Spanned<DeValue<'a>>, parameters: &DeTable<'a>) {
    match value.get_mut() {
        DeValue::String(text) => {
            if let Some(parameter) = text.strip_prefix('$').and_then(|name| parameters.get(name)) {
                *value = parameter.clone();
            }
        }
        DeValue::Array(items) => items.iter_mut().for_each(|item| substitute(item, parameters)),
        DeValue::Table(entries) => entries.iter_mut().for_each(|(_, entry)| substitute(entry, parameters)),
        _ => {}
    }
}

/// A built-in pack's name, and values for its parameters.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
struct Written {
    name: String,
    #[serde(flatten)]
    parameters: Parameters,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "Written", into = "Written")]
pub struct Pack {
    written: Written,
    checks: Vec<Check>,
}

impl Pack {
    /// With its default parameters.
    pub fn named(name: &str) -> Result<Self, String> {
        Written { name: name.to_owned(), parameters: Parameters::new() }.try_into()
    }
}

impl TryFrom<Written> for Pack {
    type Error = String;

    fn try_from(written: Written) -> Result<Self, String> {
        let Written { name, parameters } = &written;
        let Some((_, text)) = PACKS.iter().find(|pack| pack.0 == name) else {
            return Err(format!("there is no pack `{name}`{}", did_you_mean(name, PACKS.iter().map(|pack| pack.0))));
        };
        let overrides = toml::to_string(parameters).map_err(|error| error.to_string())?;
        let rules = DeTable::parse(&overrides).and_then(|overrides| Rules::parse_with(text, overrides.into_inner()));
        let rules =
            rules.map_err(|error| format!("a parameter does not fit the pack `{name}`: {}", error.message()))?;
        if let Some(unknown) = parameters.keys().find(|&key| !rules.parameters.contains_key(key)) {
            let hint = did_you_mean(unknown, rules.parameters.keys().map(String::as_str));
            return Err(format!("the pack `{name}` has no parameter `{unknown}`{hint}"));
        }
        Ok(Self { written, checks: rules.checks })
    }
}

impl From<Pack> for Written {
    fn from(pack: Pack) -> Self {
        pack.written
    }
}

impl Expectation for Pack {
    fn describe(&self) -> String {
        format!("the pack {}", self.written.name)
    }

    /// Its checks were validated as they were read.
    fn validate(&self) -> Result<(), String> {
        Ok(())
    }

    fn scope(&self) -> Scope<'_> {
        Scope::Checks(&self.checks)
    }
}
