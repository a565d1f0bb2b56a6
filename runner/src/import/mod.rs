//! Writes a suite in which each of CTest's tests gets the verdict that CTest gives it.

mod environment;
mod listing;
mod pattern;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use anyhow::{Context, ensure};
use toml::{Table, Value};
use tracevet_analyzer::model::pattern::Regex;

use self::listing::{Listing, Properties, Test};
use crate::plan::literal;
use crate::suite::slug;

/// The timeout is the one that `include(CTest)` sets.
const HEADER: &str = r#"# Imported from CTest. To profile a test and check its trace, give it a `profiler` and `modes`.
# Unlike CTest, tracevet takes colour codes out of a test's output before it searches for a pattern.
profiler = "none"

[defaults]
mode_in_name = false
timeout = "1500s"
"#;
/// A suite has no way to say that a test may take any time.
const NO_TIMEOUT: &str = "365d";
/// Leaves room for a number that tells two names apart.
const NAME_BYTES: usize = 180;

pub struct Imported {
    pub suite: String,
    /// What the suite could not take over.
    pub remarks: Vec<String>,
}

pub fn suite_of(listing: &str) -> anyhow::Result<Imported> {
    let Listing { tests } =
        serde_json::from_str(listing).context("it is not what `ctest --show-only=json-v1` prints")?;
    ensure!(!tests.is_empty(), "CTest found no test there");
    let links = Links::of(&tests);
    let mut imported = Imported { suite: HEADER.to_owned(), remarks: Vec::new() };
    for (index, test) in tests.iter().enumerate() {
        let mut keys = vec![("name", links.names[index].as_str().into())];
        keys.extend(settings(test).with_context(|| format!("in the test {}", test.name))?);
        keys.extend(links.of_test(index, &test.properties));
        imported.suite += "\n[[test]]\n";
        imported
            .suite
            .extend(keys.iter().filter(|(_, value)| is_given(value)).map(|(key, value)| format!("{key} = {value}\n")));
        imported.remarks.extend(losses(test).map(|loss| format!("{}: {loss}", test.name)));
    }
    Ok(imported)
}

fn is_given(value: &Value) -> bool {
    match value {
        Value::Array(items) => !items.is_empty(),
        Value::Table(table) => !table.is_empty(),
        Value::Boolean(flag) => *flag,
        _ => true,
    }
}

fn settings(test: &Test) -> anyhow::Result<Vec<(&'static str, Value)>> {
    let properties = &test.properties;
    let literals = |words: &[String]| words.iter().map(|word| literal(word)).collect::<Vec<_>>();
    // A test whose program is missing fails, as it does in CTest.
    let missing = format!("./{} was not built", slug(&test.name));
    let (target, arguments) = test.command.split_first().unwrap_or((&missing, &[]));
    let (mut variables, mut unset) = (Table::new(), Vec::new());
    for (name, value) in environment::of(properties)? {
        match value {
            Some(value) => drop(variables.insert(name, value.into())),
            None => unset.extend(["-u".to_owned(), name]),
        }
    }
    // Each test would otherwise get a folder of its own, and not find what its fixture left.
    if [&properties.fixtures_setup, &properties.fixtures_required, &properties.fixtures_cleanup]
        .iter()
        .any(|it| !it.is_empty())
    {
        variables.entry("TMPDIR").or_insert("{env.TMPDIR}".into());
    }
    let pre_args = (!unset.is_empty()).then(|| [vec!["env".to_owned()], unset].concat());
    let timeout =
        |seconds: f64| if seconds > 0.0 { format!("{}ms", (seconds * 1000.0).ceil()) } else { NO_TIMEOUT.into() };
    let whole_seconds = |text: String| text.strip_suffix("000ms").map_or(text.clone(), |seconds| format!("{seconds}s"));
    let keys = [
        ("target", Some(literal(target).into())),
        ("args", Some(literals(arguments).into())),
        ("pre_args", pre_args.map(Value::from)),
        ("cwd", properties.working_directory.as_deref().map(|folder| literal(folder).into())),
        ("env", Some(variables.into())),
        ("timeout", properties.timeout.map(|seconds| whole_seconds(timeout(seconds)).into())),
        ("ending", Some(ending(properties)?.into())),
        ("required_files", Some(literals(&properties.required_files).into())),
        ("tags", Some(properties.labels.clone().into())),
        ("exclusive", Some(properties.resource_lock.clone().into())),
        ("alone", Some(properties.run_serial.into())),
        ("skip", properties.disabled.then(|| "it is disabled in CTest".into())),
    ];
    Ok(keys.into_iter().filter_map(|(key, value)| Some((key, value?))).collect())
}

fn ending(properties: &Properties) -> anyhow::Result<Table> {
    let translated = |written: &String| {
        let pattern = pattern::translate(written);
        Regex::try_from(pattern.clone())
            .map(|_| pattern)
            .with_context(|| format!("`{written}` is no regular expression"))
    };
    let patterns = |written: &[String]| written.iter().map(translated).collect::<anyhow::Result<Vec<_>>>();
    let keys = [
        ("pass_on", Value::from(patterns(&properties.pass_regular_expression)?)),
        ("fail_on", patterns(&properties.fail_regular_expression)?.into()),
        ("skip_on", patterns(&properties.skip_regular_expression)?.into()),
        ("inverted", properties.will_fail.into()),
    ];
    let keys = keys.into_iter().chain(properties.skip_return_code.map(|code| ("skip_code", code.into())));
    Ok(keys.filter(|(_, value)| is_given(value)).map(|(key, value)| (key.to_owned(), value)).collect())
}

fn losses(test: &Test) -> impl Iterator<Item = &'static str> {
    let properties = &test.properties;
    let patterns =
        [&properties.pass_regular_expression, &properties.fail_regular_expression, &properties.skip_regular_expression];
    let losses = [
        (
            test.command.is_empty() && !properties.disabled,
            "CTest cannot find its program; build the project and import it again",
        ),
        (
            properties.resource_groups.is_some(),
            "a suite has no RESOURCE_GROUPS; keep such tests apart with `exclusive`",
        ),
        (
            !properties.fixtures_setup.is_empty(),
            "its processes end with it, unlike in CTest; if it starts a server, give that to the tests that need it as \
             `background`",
        ),
        (
            patterns.into_iter().flatten().any(|written| pattern::names_colour(written)),
            "a pattern names a colour code, but the output is searched without those; take it out of the pattern",
        ),
        (properties.timeout_after_match.is_some(), "a suite has no TIMEOUT_AFTER_MATCH, so only its `timeout` holds"),
    ];
    losses.into_iter().filter_map(|(applies, loss)| applies.then_some(loss))
}

/// Which tests each name and fixture stands for, by their positions.
struct Links<'a> {
    /// What the suite calls each test.
    names: Vec<String>,
    by_name: HashMap<&'a str, usize>,
    setting_up: BTreeMap<&'a str, Vec<usize>>,
    requiring: BTreeMap<&'a str, Vec<usize>>,
}

impl<'a> Links<'a> {
    fn of(tests: &'a [Test]) -> Self {
        let by_fixture = |fixtures: fn(&Properties) -> &BTreeSet<String>| {
            let mut by_fixture: BTreeMap<_, Vec<_>> = BTreeMap::new();
            for (index, test) in tests.iter().enumerate() {
                fixtures(&test.properties).iter().for_each(|name| by_fixture.entry(&**name).or_default().push(index));
            }
            by_fixture
        };
        Self {
            names: distinct_names(tests),
            by_name: tests.iter().enumerate().map(|(index, test)| (test.name.as_str(), index)).collect(),
            setting_up: by_fixture(|properties| &properties.fixtures_setup),
            requiring: by_fixture(|properties| &properties.fixtures_required),
        }
    }

    /// CTest passes over a name in `DEPENDS` that no test has.
    fn of_test(&self, index: usize, properties: &Properties) -> [(&'static str, Value); 2] {
        let among = |tests: &BTreeMap<&str, Vec<usize>>, fixtures: &BTreeSet<String>| -> BTreeSet<usize> {
            fixtures.iter().filter_map(|fixture| tests.get(&**fixture)).flatten().copied().collect()
        };
        let fixtures = among(&self.setting_up, &properties.fixtures_required);
        let mut after: BTreeSet<_> =
            properties.depends.iter().filter_map(|name| self.by_name.get(&**name)).copied().collect();
        after.extend(
            [&self.setting_up, &self.requiring]
                .into_iter()
                .flat_map(|tests| among(tests, &properties.fixtures_cleanup)),
        );
        let names = |tests: &BTreeSet<usize>| {
            Value::from(Vec::from_iter(
                tests.iter().filter(|other| **other != index).map(|other| self.names[*other].as_str()),
            ))
        };
        [("fixtures", names(&fixtures)), ("after", names(&(&after - &fixtures)))]
    }
}

/// A suite's names know no letter case or punctuation, so two of CTest's may become one.
fn distinct_names(tests: &[Test]) -> Vec<String> {
    let (mut taken, mut repeats) = (HashSet::new(), HashMap::new());
    let name = |test: &Test| {
        let whole = slug(&test.name);
        let stem = slug(&whole[..whole.floor_char_boundary(NAME_BYTES)]);
        let stem = if stem.contains(char::is_alphanumeric) { stem } else { "test".to_owned() };
        let mut name = stem.clone();
        while !taken.insert(name.clone()) {
            name = format!("{stem}-{}", repeats.entry(stem.clone()).and_modify(|count| *count += 1).or_insert(2));
        }
        name
    };
    tests.iter().map(name).collect()
}
