//! `rocpd_rules`: rocprof-sys's JSON rule files, run as its own validator runs them.

mod file;

use std::ops::ControlFlow;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tracevet_artifacts::bundle::Facts;

pub use file::RuleFile;
use file::{Query, TableRule};

use super::{Expectation, Scope, Subject, TraceExpectation};
use crate::checks::combine;
use crate::checks::expect::faults::{Reading, fault};
use crate::checks::expect::invalid::{Validity, vacuous_if};
use crate::checks::rules::Over;
use crate::formats::rocpd;
use crate::formats::sqlite::{Database, quoted, without_environment};
use crate::model::Trace;
use crate::model::count::Count;
use crate::model::fault::FaultKind;
use crate::model::pattern::OneOrMany;
use crate::model::text::{counted, nearest, number};
use crate::model::verdict::{Evidence, Outcome, Place, Verdict};
use crate::sql::{Session, SqlError, to_json};

/// The names of rule files, relative to the file that names them.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct RocpdRules(pub OneOrMany<String>);

impl Expectation for RocpdRules {
    fn describe(&self) -> String {
        format!("the rules of {}", self.0.join(", "))
    }

    fn validate(&self) -> Validity {
        vacuous_if(self.0.is_empty(), "the list is empty")
    }

    fn may_judge_nothing(&self) -> bool {
        true
    }

    fn scope(&self) -> Scope<'_> {
        Scope::Trace(self)
    }
}

impl TraceExpectation for RocpdRules {
    fn check(&self, subject: &Subject<'_>) -> Vec<Verdict> {
        let of_file = |name: &String| check_file(subject, name).unwrap_or_else(|verdict| vec![verdict.named(name)]);
        self.0.iter().flat_map(of_file).collect()
    }

    fn formats(&self) -> &'static [&'static str] {
        &["rocpd"]
    }

    /// `any` needs one file in which all the rules hold, rather than a file for each.
    fn combine(&self, over: Over, by_file: Vec<Vec<Verdict>>) -> Vec<Verdict> {
        if over != Over::Any {
            return combine(over, by_file);
        }
        let rank = |verdicts: &Vec<Verdict>| {
            let is_blind = verdicts.iter().all(|verdict| verdict.outcome == Outcome::NotChecked);
            (is_blind, verdicts.iter().filter(|verdict| verdict.outcome.is_failure()).count())
        };
        by_file.into_iter().min_by_key(rank).unwrap_or_default()
    }
}

/// `Err` is the one verdict of a file whose rules cannot run.
fn check_file(subject: &Subject<'_>, name: &str) -> Result<Vec<Verdict>, Box<Verdict>> {
    let text =
        subject.test.rule_files.get(name).ok_or_else(|| Verdict::error(format!("there is no rule file {name}")))?;
    let file = RuleFile::parse(text).map_err(|problem| Verdict::error(format!("{name}: {problem}")))?;
    if let Some(reason) = rocpd::why_not_rocpd(subject.trace) {
        return Err(Verdict::not_checked(reason).into());
    }
    let session = subject.sql().map_err(|error| Verdict::error(error.to_string()))?;
    let tables = subject.trace.extra::<Database>().map_or(&[][..], |database| &database.names);
    let run = Run { session, trace: subject.trace, facts: &subject.test.facts };
    let mut verdicts = Vec::new();
    for rule in &file.required_tables {
        let selected: Vec<_> = tables.iter().filter(|table| rule.selects(table)).collect();
        if selected.is_empty() {
            verdicts.extend(run.with_queries(rule, &rule.pattern(), no_such_table(rule, tables)));
        }
        for table in selected {
            let shape = run.shape(rule, table).unwrap_or_else(|error| Verdict::error(error.to_string()));
            verdicts.extend(run.with_queries(rule, table, shape));
        }
    }
    Ok(verdicts)
}

fn no_such_table(rule: &TableRule, tables: &[String]) -> Verdict {
    let near_misses =
        nearest(&rule.pattern(), tables.iter().map(String::as_str)).into_iter().map(str::to_owned).collect();
    Verdict { near_misses, ..absent(&rule.pattern(), format!("the database has no table or view {}", rule.pattern())) }
}

fn absent(table: &str, message: String) -> Verdict {
    Verdict::fail(&message)
        .with_fault(fault(FaultKind::Absent, table))
        .with_evidence(Evidence::new(Place::File, message))
}

struct Run<'a> {
    session: &'a Session,
    trace: &'a Trace,
    facts: &'a Facts,
}

impl Run<'_> {
    /// The verdict on a table's columns and rows.
    fn shape(&self, rule: &TableRule, table: &str) -> Result<Verdict, SqlError> {
        let columns = self.session.query(&format!("SELECT * FROM {} LIMIT 0", quoted(table)), 0)?.columns;
        let missing: Vec<_> =
            rule.required_columns.iter().filter(|column| !columns.contains(column)).map(String::as_str).collect();
        if !missing.is_empty() {
            let verdict = absent(table, format!("{table} has no column {}", missing.join(", ")));
            return Ok(verdict.comparing(rule.required_columns.join(", "), columns.join(", ")));
        }
        // Counting all of a view would run its joins on every row.
        let limit = rule.min_rows.min(i64::MAX as u64);
        let count = format!("SELECT COUNT(*) FROM (SELECT 1 FROM {} LIMIT {limit})", quoted(table));
        let rows = self.first_value(&count)?.1.as_u64().unwrap_or_default();
        if rows >= rule.min_rows {
            return Ok(Verdict::pass(rows));
        }
        let verdict =
            absent(table, format!("{table} has {}, fewer than {}", counted(rows, "row"), number(rule.min_rows)));
        let reading = Reading::count(Count { min: rule.min_rows, max: None }, rows, "row");
        Ok(verdict.with_fault(reading.fault(table)).comparing(reading.expected, number(rows)))
    }

    fn with_queries(&self, rule: &TableRule, table: &str, shape: Verdict) -> Vec<Verdict> {
        let is_fit = shape.outcome == Outcome::Pass;
        let queries = rule.validation_queries.iter().map(|query| {
            let verdict = match self.reason_to_skip(query) {
                _ if !is_fit => Verdict::not_checked(format!("{table} lacks its columns or rows")),
                Some(reason) => Verdict::not_checked(reason),
                None => self.query(query, table).unwrap_or_else(|error| Verdict::error(error.to_string())),
            };
            verdict.named(format!("{table}: {}", query.description))
        });
        std::iter::once(shape.named(format!("{table} has its columns and rows"))).chain(queries).collect()
    }

    fn reason_to_skip(&self, query: &Query) -> Option<String> {
        let unknown = |fact: &str| {
            format!("it depends on the fact `{fact}`, which is not known; for loose files, give `--fact {fact}=…`")
        };
        if let Some(metric) = &query.requires {
            match self.listed("gpu_metrics") {
                None => return Some(unknown("gpu_metrics")),
                Some(metrics) if !metrics.contains(&metric.as_str()) => {
                    return Some(format!("the GPU has no metric `{metric}`"));
                }
                Some(_) => {}
            }
        }
        query.gpu_category_to_skip.iter().map(|category| category.as_str()).find_map(|category| {
            match self.listed("gpu_category") {
                None => Some(unknown("gpu_category")),
                Some(own) => own.contains(&category).then(|| format!("it is not for {category} GPUs")),
            }
        })
    }

    /// A fact that is a list, or its items with commas between them.
    fn listed(&self, fact: &str) -> Option<Vec<&str>> {
        match self.facts.get(fact)? {
            Value::Array(items) => Some(items.iter().filter_map(Value::as_str).collect()),
            Value::String(items) => Some(items.split(',').map(str::trim).collect()),
            _ => None,
        }
    }

    /// The first row's `count` column, or else its first, with that column's name.
    fn first_value(&self, sql: &str) -> Result<(String, Value), SqlError> {
        let position = |columns: &[String]| columns.iter().position(|column| column == "count").unwrap_or_default();
        let mut value = Value::Null;
        let mut columns = self.session.for_each_row(sql, |columns, cells| {
            value = to_json(cells[position(columns)]);
            ControlFlow::Break(())
        })?;
        Ok((columns.swap_remove(position(&columns)), value))
    }

    fn query(&self, query: &Query, table: &str) -> Result<Verdict, SqlError> {
        let sql = query.query.replace("{table_name}", table);
        let (column, actual) = self.first_value(&sql)?;
        let holds = query.holds(&actual);
        let (expected, actual) = (query.expected(), without_environment(self.trace, actual));
        let (shown, kind) = (actual.to_string(), if actual == 0 { FaultKind::Absent } else { FaultKind::Wrong });
        let evidence = Evidence::new(Place::Row { columns: vec![column], values: vec![actual] }, sql);
        let verdict = match holds {
            Some(true) => Verdict::pass(1),
            Some(false) => Verdict {
                examined: 1,
                ..Verdict::fail(&query.error_message).with_fault(fault(kind, table)).with_evidence(evidence)
            },
            None => Verdict::error(format!("the query gave {shown}, which cannot be compared as {expected}"))
                .with_evidence(evidence),
        };
        Ok(verdict.comparing(expected, shown))
    }
}
