//! Keeps credentials out of artifacts.
//!
//! [`Secrets`] collects them: from the environment, from command lines, and from the output itself.
//! A [`Masker`] then overwrites each with filler of the same length, so that no offset moves.

mod discover;
#[cfg(unix)]
mod files;
mod names;

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::ops::Range;

use aho_corasick::{AhoCorasick, MatchKind};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

pub use discover::has_clue;
#[cfg(unix)]
pub(crate) use files::masking_for;
#[cfg(unix)]
pub use files::{Masking, PlainMasking};
use names::{Likelihood, is_distinctive, is_identifier, is_placeholder, likelihood};
pub use names::{is_credential_name, is_withheld};

/// Valid in a JSON string, in CSV and in XML, and no operator in a regular expression.
const FILLER: u8 = b'x';

#[derive(Clone, Debug, PartialEq, Eq)]
struct Secret {
    /// What to call it in a warning.
    name: String,
    /// The part of the text to overwrite. The rest tells it from the same word elsewhere.
    hidden: Range<usize>,
}

/// The credentials known so far, each by the text that shows it.
#[derive(Clone, Default)]
pub struct Secrets(BTreeMap<Vec<u8>, Secret>);

impl Secrets {
    /// The credentials among an environment's names and values, passwords in URLs included.
    pub fn from_variables<N: AsRef<str>, V: AsRef<[u8]>>(variables: impl IntoIterator<Item = (N, V)>) -> Self {
        let mut secrets = Self::default();
        variables.into_iter().for_each(|(name, value)| secrets.add_variable(name.as_ref(), value.as_ref()));
        secrets
    }

    /// Those of this process.
    pub fn from_environment() -> Self {
        let variables = std::env::vars_os();
        Self::from_variables(
            variables.map(|(name, value)| (name.to_string_lossy().into_owned(), value.into_encoded_bytes())),
        )
    }

    /// Does nothing unless the name, or something in the value, looks like a credential.
    pub fn add_variable(&mut self, name: &str, value: &[u8]) {
        self.discover(value);
        let Some(likelihood) = likelihood(name).filter(|_| !is_placeholder(value)) else { return };
        let is_plain = is_identifier(value) || !is_distinctive(value, likelihood);
        if likelihood == Likelihood::Doubtful && is_plain && name.ends_with("KEY") {
            return;
        }
        let json = Value::from(String::from_utf8_lossy(value)).to_string();
        let escaped = &json.as_bytes()[1..json.len() - 1];
        for (separator, value) in [("=", value), ("=", escaped), (" ", value), ("\": \"", escaped), ("\":\"", escaped)]
        {
            if separator != " " || name.starts_with('-') {
                let text = [name.as_bytes(), separator.as_bytes(), value].concat();
                self.add_in_context(name, &text, text.len() - value.len()..text.len(), likelihood);
            }
        }
        if value.contains(&b'\n') {
            self.add_lines(name, value);
        }
    }

    /// Learns from arguments such as `--token VALUE` and `API_KEY=VALUE`.
    pub fn add_command(&mut self, command: &[String]) {
        self.discover(command.join(" ").as_bytes());
        for (index, argument) in command.iter().enumerate() {
            let next = command.get(index + 1).filter(|next| argument.starts_with('-') && !next.starts_with('-'));
            let login = next.filter(|_| ["-u", "--user"].contains(&argument.as_str()));
            if let Some((_, password)) = login.and_then(|login| login.split_once(':')) {
                self.add_value("a user's password", password.as_bytes(), Likelihood::Doubtful);
            }
            let pair = argument.split_once('=').or(next.map(|next| (argument.as_str(), next.as_str())));
            let is_name = |name: &str| name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte));
            if let Some((name, value)) = pair.filter(|(name, _)| is_name(name))
                && likelihood(name)
                    .is_some_and(|likely| likely == Likelihood::Telling || is_distinctive(value.as_bytes(), likely))
            {
                self.add_variable(name, value.as_bytes());
            }
        }
    }

    #[cfg(unix)]
    pub(crate) fn learn_from_record(&mut self, record: &crate::bundle::Record) {
        for variable in &record.environment {
            for value in std::iter::once(&variable.value).chain(&variable.overridden) {
                self.add_variable(&variable.name, value.as_bytes());
            }
        }
        record.phases.iter().for_each(|phase| self.add_command(&phase.command));
    }

    pub fn extend(&mut self, other: Self) {
        for (text, secret) in other.0 {
            self.0.entry(text).or_insert(secret);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A value that could be a word or a number is masked only within `context`.
    fn add_in_context(&mut self, name: &str, context: &[u8], hidden: Range<usize>, likelihood: Likelihood) {
        if is_distinctive(&context[hidden.clone()], likelihood) {
            self.add_value(name, &context[hidden], likelihood);
        } else {
            self.add_only_in_context(name, context, hidden);
        }
    }

    fn add_only_in_context(&mut self, name: &str, context: &[u8], hidden: Range<usize>) {
        self.0.entry(context.to_vec()).or_insert_with(|| Secret { name: name.to_owned(), hidden });
    }

    fn add_value(&mut self, name: &str, value: &[u8], likelihood: Likelihood) {
        if is_distinctive(value, likelihood) {
            self.0.entry(value.to_vec()).or_insert_with(|| Secret { name: name.to_owned(), hidden: 0..value.len() });
        }
    }

    /// A key of many lines is printed with other line ends, or a line at a time.
    fn add_lines(&mut self, name: &str, value: &[u8]) {
        let lines = value.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii);
        let is_key_material = |line: &&[u8]| !line.starts_with(b"-----") && !line.contains(&b'"');
        lines.filter(is_key_material).for_each(|line| self.add_value(name, line, Likelihood::Doubtful));
    }

    pub fn masker(&self) -> io::Result<Masker> {
        let texts = AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(self.0.keys());
        Ok(Masker { texts: texts.map_err(io::Error::other)?, secrets: self.0.values().cloned().collect() })
    }

    /// `value` with every string in it masked, as well as what follows a credential's name in a
    /// list of arguments or in a variable.
    pub fn mask_fields<T: Serialize + DeserializeOwned + Clone>(&self, value: &T) -> io::Result<T> {
        if self.0.is_empty() {
            return Ok(value.clone());
        }
        let mut json = serde_json::to_value(value)?;
        self.masker()?.mask_json(&mut json);
        Ok(serde_json::from_value(json)?)
    }
}

#[derive(Clone)]
pub struct Masker {
    texts: AhoCorasick,
    secrets: Vec<Secret>,
}

impl Masker {
    pub fn is_empty(&self) -> bool {
        self.secrets.is_empty()
    }

    /// Adds the names of the credentials in `bytes` to `names`.
    pub fn find(&self, bytes: &[u8], names: &mut BTreeSet<String>) {
        for found in self.texts.find_iter(bytes) {
            let name = &self.secrets[found.pattern()].name;
            if !names.contains(name) {
                names.insert(name.clone());
            }
        }
    }

    /// Returns whether it changed anything.
    pub fn mask(&self, bytes: &mut [u8]) -> bool {
        self.mask_starting_before(bytes, bytes.len())
    }

    fn mask_starting_before(&self, bytes: &mut [u8], end: usize) -> bool {
        let found: Vec<_> = self.texts.find_iter(&*bytes).take_while(|found| found.start() < end).collect();
        for found in &found {
            // Line ends stay, so that line numbers do.
            let hidden = &mut bytes[found.start()..][self.secrets[found.pattern()].hidden.clone()];
            hidden.iter_mut().filter(|byte| **byte != b'\n').for_each(|byte| *byte = FILLER);
        }
        !found.is_empty()
    }

    /// Masks `value` as it would be masked if it stood after `name` and `separator`.
    fn mask_after(&self, name: &[u8], separator: &[u8], value: &mut [u8]) -> bool {
        let mut joined = [name, separator, value].concat();
        self.mask(&mut joined);
        let masked = &joined[name.len() + separator.len()..];
        let is_changed = masked != value;
        value.copy_from_slice(masked);
        is_changed
    }

    fn mask_string(&self, name: &str, separator: &str, text: &mut String) {
        let mut bytes = text.clone().into_bytes();
        if self.mask_after(name.as_bytes(), separator.as_bytes(), &mut bytes) {
            *text = String::from_utf8_lossy(&bytes).into_owned();
        }
    }

    fn mask_json(&self, value: &mut Value) {
        match value {
            Value::String(text) => self.mask_string("", "", text),
            Value::Array(items) => {
                let mut previous = String::new();
                for item in items {
                    let Value::String(text) = item else {
                        self.mask_json(item);
                        continue;
                    };
                    let option = std::mem::replace(&mut previous, text.clone());
                    self.mask_string(&option, " ", text);
                }
            }
            Value::Object(fields) => {
                let name = fields.get("name").and_then(Value::as_str).unwrap_or_default().to_owned();
                for (key, field) in fields {
                    match field {
                        Value::String(text) if key == "value" || key == "overridden" => {
                            self.mask_string(&name, "=", text)
                        }
                        Value::String(text) => self.mask_string(key, "=", text),
                        other => self.mask_json(other),
                    }
                }
            }
            _ => {}
        }
    }
}
