//! Values that suites and profilers share, checked as they are read so that an error can show its line.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use nix::sys::signal::Signal;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

/// Text, a number or a boolean.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "Value")]
#[schemars(extend("type" = ["string", "number", "boolean"]))]
pub struct Scalar(pub Value);

impl TryFrom<Value> for Scalar {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        match value {
            Value::String(_) | Value::Number(_) | Value::Bool(_) => Ok(Self(value)),
            _ => Err("expected text, a number or a boolean"),
        }
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&plain(&self.0))
    }
}

/// A value as a command would take it: text without quotes, and a list with commas.
pub fn plain(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(plain).collect::<Vec<_>>().join(","),
        other => other.to_string(),
    }
}

/// Values by name.
pub type Scalars = BTreeMap<String, Scalar>;

/// A length of time, such as "120s" or "5m", or a number of seconds.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "Scalar")]
pub struct Period(pub Duration);

impl std::str::FromStr for Period {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let period = match text.trim().parse() {
            Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
            Err(_) => humantime::parse_duration(text).ok(),
        };
        let invalid = || format!("`{text}` is not a length of time above zero; write one such as \"120s\" or \"5m\"");
        period.filter(|period| !period.is_zero()).map(Self).ok_or_else(invalid)
    }
}

impl TryFrom<Scalar> for Period {
    type Error = String;

    fn try_from(written: Scalar) -> Result<Self, String> {
        written.to_string().parse()
    }
}

/// A signal's name, such as "SIGINT".
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct SignalName(#[schemars(with = "String")] pub Signal);

impl TryFrom<String> for SignalName {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        let full = format!("SIG{}", name.to_uppercase().trim_start_matches("SIG"));
        let unknown = || crate::document::unknown("signal", &full, Signal::iterator().map(Signal::as_str));
        full.parse().map(Self).map_err(|_| unknown())
    }
}
