//! Which profilers recorded a test, in which version and with which settings, and what they said.

use std::sync::Arc;

use super::knowledge::{self, Knowledge};
use super::log::{Line, Log, Sign};
use super::settings::Settings;
use super::{BASELINE, Recording};
use crate::model::Writer;
use crate::model::when::When;

pub struct Profiler {
    pub knowledge: Arc<Knowledge>,
    pub version: Option<String>,
}

pub struct Context {
    /// The one that the runner started comes first; the others left their mark in a log or in metadata.
    pub profilers: Vec<Profiler>,
    pub logs: Vec<Log>,
    pub settings: Settings,
}

impl Context {
    pub(super) fn of(test: &Recording) -> Self {
        let planned = test.run.as_ref().map(|run| &run.planned).filter(|planned| planned.mode != BASELINE);
        let own = planned.and_then(|it| test.knowledge.as_ref().or(knowledge::built_in().get(it.profiler.as_str())));
        let logs: Vec<_> = match test.logs.as_slice() {
            [] if test.run.is_none() => test.outputs.iter().filter_map(Log::recognise).collect(),
            logs => logs.iter().map(|file| Log::read(file, own)).collect(),
        };
        let settings = Settings::of(test);
        let described = settings.described_by.iter();
        let mut profilers: Vec<Profiler> = Vec::new();
        for knowledge in own.into_iter().chain(logs.iter().flat_map(|log| &log.profilers)).chain(described) {
            if !profilers.iter().any(|known| Arc::ptr_eq(&known.knowledge, knowledge)) {
                let version = version(knowledge, test, &logs, &settings);
                profilers.push(Profiler { knowledge: knowledge.clone(), version });
            }
        }
        Self { profilers, logs, settings }
    }

    pub fn lines(&self, sign: Sign) -> impl Iterator<Item = &Line> {
        self.logs.iter().flat_map(move |log| log.lines(sign))
    }

    pub fn line(&self, sign: Sign) -> Option<&Line> {
        self.lines(sign).next()
    }

    pub fn crash(&self) -> Option<&Line> {
        self.logs.iter().find_map(Log::crash)
    }

    pub fn is_profilers_line(&self, text: &str) -> bool {
        let mut marks = self.profilers.iter().filter_map(|it| it.knowledge.log_mark.as_ref()?.compiled().ok());
        marks.any(|mark| mark.is_match(text.as_bytes()))
    }

    /// A setting or version that is not known satisfies nothing.
    pub fn holds(&self, profiler: &Profiler, condition: &When) -> bool {
        let value = |name: &str| self.settings.get(name).map(|setting| setting.value.clone());
        super::settings::satisfy(condition, profiler.version.as_deref(), value)
    }

    /// Why the settings keep the rule from judging a file of `format`, if they do. `most_seconds` bounds the run's length.
    pub fn excuse(&self, rule: &str, format: Option<&str>, most_seconds: impl Fn() -> Option<f64>) -> Option<&str> {
        self.profilers.iter().find_map(|profiler| {
            let holds_alone = |part: (&String, &serde_json::Value)| {
                self.holds(profiler, &When::from([(part.0.clone(), part.1.clone())]))
            };
            let excuse = profiler.knowledge.excuse.iter().find(|excuse| {
                excuse.rules.iter().any(|id| id == rule)
                    && excuse.format.as_deref().is_none_or(|own| Some(own) == format)
                    && self.holds(profiler, &excuse.when)
                    && (excuse.if_any.is_empty() || excuse.if_any.iter().any(holds_alone))
                    && excuse
                        .after_seconds
                        .as_ref()
                        .and_then(|name| self.settings.number(name))
                        .is_none_or(|seconds| most_seconds().is_none_or(|most| most >= seconds))
            });
            Some(excuse?.reason.as_str())
        })
    }

    /// The profilers that may have written a file, the likeliest first. `writer` is what the file says of itself.
    pub fn authors(&self, writer: Option<Writer>) -> impl Iterator<Item = &Knowledge> {
        let of_test = self.profilers.iter().map(|profiler| &*profiler.knowledge);
        let fitting = of_test.filter(move |known| writer.is_none() || known.writer.is_none() || known.writer == writer);
        let built_in = writer.into_iter().flat_map(|writer| {
            knowledge::built_in().values().map(|known| &**known).filter(move |known| known.writer == Some(writer))
        });
        fitting.chain(built_in)
    }

    pub fn remedy(&self, rule: &str, writer: Option<Writer>) -> Option<&str> {
        self.authors(writer).find_map(|author| author.remedy.get(rule)).map(String::as_str)
    }
}

/// What the run itself says comes before what the host has installed.
fn version(knowledge: &Arc<Knowledge>, test: &Recording, logs: &[Log], settings: &Settings) -> Option<String> {
    let in_metadata = || settings.info.get(knowledge.version_info.as_ref()?).map(String::as_str);
    let own_logs = logs.iter().filter(|log| log.profilers.iter().any(|other| Arc::ptr_eq(other, knowledge)));
    let is_printed = knowledge.log.iter().any(|line| line.sign == Sign::Version);
    let in_log = || Some(own_logs.flat_map(|log| log.lines(Sign::Version)).find(|_| is_printed)?.get("version"));
    let on_host = || test.facts.get(knowledge.version_fact.as_ref()?)?.as_str();
    in_metadata().or_else(in_log).or_else(on_host).map(str::to_owned)
}
