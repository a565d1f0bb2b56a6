//! A test's environment, layer by layer.

use std::collections::BTreeMap;
use std::path::Path;

use tracevet_artifacts::bundle::Variable;

use super::scope::Scope;
use crate::document::Origin;
use crate::profiler::{Mode, VariableValue, Variables};
use crate::template;

/// The output folder, for programs that start their profiler themselves.
const OUT_VARIABLE: &str = "TRACEVET_OUT";
/// Every shell has these, so their presence there is nobody's wish to replace the suite's value.
const AMBIENT: [&str; 10] = ["HOME", "LANG", "LC_ALL", "PATH", "PWD", "SHELL", "TERM", "TMPDIR", "TZ", "USER"];

/// The variables of the calling shell.
pub struct Shell {
    values: BTreeMap<String, String>,
    credentials: Vec<String>,
}

impl Shell {
    pub fn read() -> Self {
        let lossy = |text: std::ffi::OsString| text.to_string_lossy().into_owned();
        let values: BTreeMap<_, _> = std::env::vars_os().map(|(name, value)| (lossy(name), lossy(value))).collect();
        let credentials =
            values.keys().filter(|name| tracevet_artifacts::secrets::is_withheld(name)).cloned().collect();
        Self { values, credentials }
    }
}

pub struct Environment {
    pub variables: BTreeMap<String, Variable>,
    /// Those that only the program may see, and not its launcher.
    pub program_only: Vec<String>,
    pub withheld: Vec<String>,
    /// Variables of the shell that the profiler must not see.
    ignored: Vec<String>,
}

impl Environment {
    pub fn of(scope: &Scope<'_>, mode: &Mode, shell: &Shell) -> anyhow::Result<Self> {
        let (test, profiler) = (scope.test, &scope.test.profiler.file);
        let origin = &test.profiler.origin;
        let mut layers = Layers { scope, variables: BTreeMap::new(), closed: profiler.ignore_shell.clone() };
        if test.flag(|layer| layer.base_env) != Some(false) {
            let target = scope.target.file_name().unwrap_or_default().to_string_lossy();
            let admits = |list: &[String], name: &str| list.is_empty() || list.iter().any(|listed| listed == name);
            let preset = profiler
                .preset
                .iter()
                .find(|preset| admits(&preset.modes, &test.mode) && admits(&preset.targets, &target));
            layers.add("base", &profiler.base_env, &origin.at("base_env"))?;
            preset.map(|preset| layers.add("base", &preset.env, &origin.at("preset"))).transpose()?;
        }
        let mode_origin = origin.at("mode").at(&test.mode);
        for (variables, origin) in
            [(&profiler.env, origin), (&mode.env, &mode_origin), (&mode.program_env, &mode_origin)]
        {
            layers.add("profiler", variables, origin)?;
            layers.closed.extend(variables.keys().cloned());
        }
        for (name, (value, origin)) in test.merged(|layer| &layer.env) {
            let written = value.to_string();
            if written.contains(&format!("{{env.{name}}}")) {
                layers.closed.push(name.to_owned());
            }
            layers.set(name, scope.expand(&written, &origin.at("env").at(name))?, "test");
        }
        layers.add_shell(shell);
        layers.add("runner", &profiler.fixed_env, &origin.at("fixed_env"))?;
        layers.set(OUT_VARIABLE, scope.output().display().to_string(), "runner");

        let variables = layers.variables;
        let is_named = |name: &String| {
            variables.get(name).is_some_and(|variable| variable.layer != "shell" || variable.overridden.is_some())
                || scope.named_variables.borrow().contains(name)
                || test.all(|layer| layer.pass_env.iter()).any(|(passed, _)| passed == name)
        };
        let withheld: Vec<_> = shell.credentials.iter().filter(|name| !is_named(name)).cloned().collect();
        let ignored = profiler.ignore_shell.iter().filter(|name| !variables.contains_key(*name));
        let ignored = ignored.cloned().collect();
        let variables = variables.into_iter().filter(|(name, _)| !withheld.contains(name)).collect();
        Ok(Self { variables, program_only: mode.program_env.keys().cloned().collect(), withheld, ignored })
    }

    /// The value that the test gets.
    pub fn get<'a>(&'a self, name: &str, shell: &'a Shell) -> Option<&'a str> {
        let inherited = || shell.values.get(name).filter(|_| !self.ignored.iter().any(|ignored| ignored == name));
        self.variables.get(name).map(|variable| &variable.value).or_else(inherited).map(String::as_str)
    }

    /// The changes to the runner's own environment, but for the variables in `apart`.
    pub fn changes(&self, apart: &[&Variable]) -> Vec<(String, Option<String>)> {
        let set = self.variables.values().filter(|variable| variable.layer != "shell" && !apart.contains(variable));
        let removed = self.withheld.iter().chain(&self.ignored).map(|name| (name.clone(), None));
        set.map(|variable| (variable.name.clone(), Some(variable.value.clone()))).chain(removed).collect()
    }
}

struct Layers<'a> {
    scope: &'a Scope<'a>,
    variables: BTreeMap<String, Variable>,
    /// The names that the shell cannot replace.
    closed: Vec<String>,
}

impl Layers<'_> {
    fn set(&mut self, name: &str, value: String, layer: &str) {
        let variable = Variable { name: name.to_owned(), value, layer: layer.to_owned(), overridden: None };
        self.variables.insert(name.to_owned(), variable);
    }

    fn add(&mut self, layer: &str, variables: &Variables, origin: &Origin) -> anyhow::Result<()> {
        for (name, value) in variables {
            let value = match value {
                VariableValue::Plain(value) => Some(self.scope.expand(&value.to_string(), origin)?),
                VariableValue::First { first } => self.existing(first, origin)?.into_iter().next(),
                VariableValue::SearchPath(paths) => {
                    Some(self.existing(paths, origin)?.join(":")).filter(|joined| !joined.is_empty())
                }
            };
            value.into_iter().for_each(|value| self.set(name, value, layer));
        }
        Ok(())
    }

    /// What comes from the shell is passed on unseen; a library that is missing skips the test.
    fn existing(&self, paths: &[String], origin: &Origin) -> anyhow::Result<Vec<String>> {
        let mut existing = Vec::new();
        for written in paths {
            if written.starts_with("{library.") {
                existing.push(self.scope.expand(written, origin)?);
            } else if let Ok(path) = template::expand(written, |name| self.scope.lookup(name, origin))
                && (written.starts_with("{env.") && written.ends_with('}') || Path::new(&path).exists())
            {
                existing.push(path);
            }
        }
        Ok(existing)
    }

    fn add_shell(&mut self, shell: &Shell) {
        let test = self.scope.test;
        let may_override = test.flag(|layer| layer.shell_overrides) != Some(false);
        let prefix = test.profiler.file.settings.prefix.as_deref();
        for (name, value) in &shell.values {
            if self.closed.contains(name) || AMBIENT.contains(&name.as_str()) {
                continue;
            }
            match self.variables.get_mut(name) {
                Some(variable) if may_override && variable.value != *value => {
                    variable.overridden = Some(std::mem::replace(&mut variable.value, value.clone()));
                    variable.layer = "shell".to_owned();
                }
                None if prefix.is_some_and(|prefix| name.starts_with(prefix)) => self.set(name, value.clone(), "shell"),
                _ => {}
            }
        }
    }
}
