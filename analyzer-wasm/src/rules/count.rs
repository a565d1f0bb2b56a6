//! How many of something there must be.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A number, a comparison such as ">= 1", or a range such as "2..=8".
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "Written", into = "Written")]
pub struct Count {
    pub min: u64,
    /// Inclusive.
    pub max: Option<u64>,
}

/// A number, a comparison such as ">= 1", or a range such as "2..=8".
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "a count: a number, a comparison such as \">= 1\", or a range such as \"2..=8\"")]
enum Written {
    Number(u64),
    Text(String),
}

impl Count {
    pub const SOME: Self = Self { min: 1, max: None };

    pub const fn exactly(count: u64) -> Self {
        Self { min: count, max: Some(count) }
    }

    pub fn holds(self, count: u64) -> bool {
        self.min <= count && self.max.is_none_or(|max| count <= max)
    }

    /// Whether no count could fail it.
    pub fn is_vacuous(self) -> bool {
        self.min == 0 && self.max.is_none()
    }
}

impl FromStr for Count {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let invalid = || format!("{text:?} is not a count: write a number, \">= 1\", \"< 5\" or \"2..=8\"");
        let number = |digits: &str| digits.trim().replace('_', "").parse::<u64>().map_err(|_| invalid());
        let impossible = || format!("no count can satisfy {text:?}");
        let below = |digits: &str| number(digits)?.checked_sub(1).ok_or_else(impossible);
        let written = text.trim();
        let (min, max) = if let Some(rest) = written.strip_prefix(">=") {
            (number(rest)?, None)
        } else if let Some(rest) = written.strip_prefix('>') {
            (number(rest)?.saturating_add(1), None)
        } else if let Some(rest) = written.strip_prefix("<=") {
            (0, Some(number(rest)?))
        } else if let Some(rest) = written.strip_prefix('<') {
            (0, Some(below(rest)?))
        } else if let Some((low, high)) = written.split_once("..=") {
            (number(low)?, Some(number(high)?))
        } else if let Some((low, high)) = written.split_once("..") {
            (number(low)?, if high.is_empty() { None } else { Some(below(high)?) })
        } else {
            return number(written.trim_start_matches('=')).map(Self::exactly);
        };
        if max.is_some_and(|max| max < min) { Err(impossible()) } else { Ok(Self { min, max }) }
    }
}

impl fmt::Display for Count {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.min, self.max) {
            (min, None) => write!(out, ">= {min}"),
            (min, Some(max)) if min == max => write!(out, "{min}"),
            (0, Some(max)) => write!(out, "<= {max}"),
            (min, Some(max)) => write!(out, "{min}..={max}"),
        }
    }
}

impl TryFrom<Written> for Count {
    type Error = String;

    fn try_from(written: Written) -> Result<Self, String> {
        match written {
            Written::Number(count) => Ok(Self::exactly(count)),
            Written::Text(text) => text.parse(),
        }
    }
}

impl From<Count> for Written {
    fn from(count: Count) -> Self {
        if count.max == Some(count.min) { Self::Number(count.min) } else { Self::Text(count.to_string()) }
    }
}
