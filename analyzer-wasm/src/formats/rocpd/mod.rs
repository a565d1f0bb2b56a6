//! rocpd, the SQLite database of rocprofv3 and rocprof-sys; and rocmProfileData's older `.rpd`.

mod environment;
mod health;
mod rpd;
mod samples;
mod scan;
mod timeline;
mod views;

use memchr::memmem;
use tracevet_artifacts::File;

use super::sqlite::{self, Database, Findings, MAGIC, table_names};
use super::{Content, Encoding, Format, Input};
use crate::model::Trace;
use crate::model::verdict::{Evidence, Place};

pub static FORMAT: Format = Format {
    id: "rocpd",
    title: "rocpd database",
    recognise: |head| head.starts_with(MAGIC) && mentions(head, PROCESS_TABLE),
    usual_names: &["rocpd*.db", "*[0-9]_results.db", "out_results.db"],
    decode,
    rules: health::RULES,
    content: Content::Timeline,
    encoding: Encoding::Sqlite,
    recording_of: None,
};

pub static RPD_FORMAT: Format = Format {
    id: "rpd",
    title: "rocmProfileData database",
    recognise: |head| head.starts_with(MAGIC) && is_rpd(head),
    usual_names: &[],
    decode,
    rules: health::FILE_RULES,
    content: Content::Timeline,
    encoding: Encoding::Sqlite,
    recording_of: None,
};

/// How the name begins of a table that every rocpd database has.
const PROCESS_TABLE: &str = "rocpd_info_process";

fn mentions(head: &[u8], text: &str) -> bool {
    memmem::find(head, text.as_bytes()).is_some()
}

fn is_rpd(head: &[u8]) -> bool {
    (mentions(head, "rocpd_api") || mentions(head, "rocpd_op")) && !mentions(head, "rocpd_metadata_")
}

/// Goes by the schema, which may lie on any page. A database with none was left unfinished, or is all in its `-wal`.
pub(super) fn search(file: &File, head: &[u8]) -> Option<&'static Format> {
    /// Profilers make their tables first, so this nearly always spares opening the database twice.
    const LIKELY_SCHEMA_BYTES: usize = 512 * 1024;
    let start = head.starts_with(MAGIC).then(|| file.head(LIKELY_SCHEMA_BYTES))?;
    if mentions(&start, PROCESS_TABLE) {
        return Some(&FORMAT);
    }
    let names = table_names(file).unwrap_or_default();
    if names.is_empty() || names.iter().any(|name| name.starts_with(PROCESS_TABLE)) {
        return Some(&FORMAT);
    }
    is_rpd(names.join(" ").as_bytes()).then_some(&RPD_FORMAT)
}

/// Why checks that are meant for rocpd cannot judge this trace, if so.
pub fn why_not_rocpd(trace: &Trace) -> Option<&str> {
    let Some(database) = trace.extra::<Database>() else { return Some("the file is not a database") };
    database.unavailable().or(match database.names.iter().any(|name| name.starts_with(PROCESS_TABLE)) {
        true => None,
        false if database.names.is_empty() => Some("the database has no tables"),
        false => Some("the database is not rocpd"),
    })
}

fn decode(input: Input<'_>) -> Trace {
    sqlite::decode(input, |mut reader, tables, trace| {
        let views = views::Views::of(&mut reader.connection);
        let connection = &reader.connection;
        let mut findings = Findings::default();
        let suffixes: Vec<_> = tables.iter().filter_map(|name| name.strip_prefix(PROCESS_TABLE)).collect();
        for suffix in &suffixes {
            let mut scanner = scan::Scanner::new(&reader, &views, trace, suffix);
            findings.environments.extend(timeline::Builder::read(&mut scanner, input.detail).environments);
            findings.errors.append(&mut scanner.errors);
            if tables.contains(&format!("{}{suffix}", samples::TABLE))
                && let Err(error) = samples::read(connection, suffix, trace)
            {
                let note = format!("the samples of the program counter were not read: {error}");
                trace.report(&health::SCHEMA, || Evidence::new(Place::File, note));
            }
        }
        if suffixes.is_empty() && is_rpd(tables.join(" ").as_bytes()) {
            let read = rpd::read(connection, tables, trace);
            findings.errors.extend(read.err().map(|error| format!("its events cannot be read: {error}")));
        } else {
            findings.is_foreign = suffixes.is_empty();
        }
        super::gpu::conclude(trace, Vec::new());
        super::sampled::add_stack_samples(trace);
        findings
    })
}
