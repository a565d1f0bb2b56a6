//! Every rule and every kind of expectation, for `rules`, `explain` and the reference in the docs.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::expect::call::Call;
use crate::formats::{FORMATS, harness};
use crate::health::Rule;
use crate::rules::Check;
use crate::{checker, profiler_log, reconcile, run_checks};

pub struct RuleEntry {
    pub rule: &'static Rule,
    /// The ids of the formats on which it is always on, or what else it judges.
    pub applies_to: Vec<&'static str>,
}

/// Sorted by id.
pub fn rules() -> Vec<RuleEntry> {
    let waivers: &[&Rule] = &[&checker::UNUSED_WAIVER];
    let harnesses: &[&Rule] = &[&harness::TEST_PASSED];
    let others = [
        ("runs", run_checks::RULES),
        ("logs", profiler_log::RULES),
        ("several files", reconcile::RULES),
        ("artifacts", checker::BUNDLE_RULES),
        ("other harnesses", harnesses),
        ("waivers", waivers),
        ("checks that call it", Call::RULES),
    ];
    let mut entries = BTreeMap::new();
    for (subject, rules) in FORMATS.iter().map(|format| (format.id, format.rules)).chain(others) {
        for &rule in rules {
            entries.entry(rule.id).or_insert(RuleEntry { rule, applies_to: Vec::new() }).applies_to.push(subject);
        }
    }
    entries.into_values().collect()
}

/// One key of a `[[check]]`, such as `slices`.
pub struct Kind {
    pub key: &'static str,
    pub meaning: &'static str,
    /// The keys of its own table and their meanings, sorted.
    pub keys: Vec<(String, String)>,
}

pub fn kinds() -> Vec<Kind> {
    let schema = schemars::schema_for!(Check).to_value();
    let kind = |&(key, meaning): &(&'static str, &'static str)| {
        let keys = properties(&schema, &schema["properties"][key]).into_iter().flatten();
        let meaning_of = |property: &Value| property["description"].as_str().unwrap_or_default().replace('\n', " ");
        Kind {
            key,
            meaning: meaning.trim(),
            keys: keys.map(|(key, property)| (key.clone(), meaning_of(property))).collect(),
        }
    };
    Check::KINDS.iter().map(kind).collect()
}

/// The keys of the table that `node` describes, past references and its shorter forms.
fn properties<'a>(root: &'a Value, node: &'a Value) -> Option<&'a serde_json::Map<String, Value>> {
    match node["$ref"].as_str() {
        Some(reference) => properties(root, root.pointer(reference.strip_prefix('#')?)?),
        None => node["properties"]
            .as_object()
            .or_else(|| node["anyOf"].as_array()?.iter().find_map(|form| properties(root, form))),
    }
}
