//! The SQLite export of Nsight Systems.

use std::io::Read;

use rusqlite::Connection;
use serde_json::json;
use tracevet_analyzer::checker::{Artifact, Options};
use tracevet_analyzer::formats::Detail;
use tracevet_analyzer::model::verdict::Outcome;
use tracevet_analyzer::sql::Session;
use tracevet_artifacts::FileTree;

use super::{failed, health};
use crate::support::{complaints, find, query, shared};

/// Thread 6 of process 5 launches twenty kernels inside one range, and waits for them.
const EXPORT: &str = "
    CREATE TABLE StringIds (id INTEGER PRIMARY KEY, value);
    INSERT INTO StringIds VALUES (1, 'cudaLaunchKernel_v7000'), (2, 'saxpy'), (3, 'cudaDeviceSynchronize_v3020'), (4, 'MPI Rank 3');
    CREATE TEMP TABLE n AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 20) SELECT i FROM n;
    CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME AS
        SELECT i * 1000000 AS start, i * 1000000 + 5000 AS end, (5 << 24) + 6 AS globalTid, i AS correlationId, 1 AS nameId, 0 AS returnValue FROM n
        UNION ALL SELECT 30000000, 31000000, (5 << 24) + 6, 21, 3, 0;
    CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL AS
        SELECT i * 1000000 + 9000 AS start, i * 1000000 + 20000 AS end, 0 AS deviceId, 7 AS streamId, i AS correlationId, 5 << 24 AS globalPid, 2 AS demangledName FROM n;
    CREATE TABLE NVTX_EVENTS AS SELECT 10 AS start, 40000000 AS end, 59 AS eventType, 'solve' AS text, (5 << 24) + 6 AS globalTid;
    CREATE TABLE ThreadNames AS SELECT 4 AS nameId, (5 << 24) + 6 AS globalTid;
    CREATE TABLE DIAGNOSTIC_EVENT AS SELECT 'Not all CUDA events might have been collected.' AS text;";

const NO_CUDA: &str = "DROP TABLE CUPTI_ACTIVITY_KIND_KERNEL; DROP TABLE CUPTI_ACTIVITY_KIND_RUNTIME";

fn export(change: &str) -> Vec<u8> {
    let mut connection = Connection::open_in_memory().unwrap();
    connection.execute_batch(&format!("{EXPORT}{change}")).unwrap();
    connection.serialize("main").unwrap().to_vec()
}

#[test]
fn kernels_lead_to_their_launches_inside_their_ranges() {
    assert_eq!(complaints(&health(export(""))), (vec![], vec![]));
    let sql = "SELECT kernel.name, launch.name, around.name, stream, (SELECT rank FROM process), count(*) FROM gpu_op
        JOIN slice kernel ON kernel.id = slice_id JOIN slice launch ON launch.id = launch_slice_id JOIN slice around ON around.id = launch.parent_id";
    assert_eq!(query(&export(""), sql), json!([["saxpy", "cudaLaunchKernel", "solve", 7, 3, 20]]));
}

#[test]
fn lost_kernels_fail_unless_their_launches_had_failed() {
    let lose = "DELETE FROM CUPTI_ACTIVITY_KIND_KERNEL WHERE correlationId BETWEEN 5 AND 9;";
    assert_eq!(failed(&health(export(lose))), ["gpu.lost-kernels"]);
    assert_eq!(failed(&health(export("DROP TABLE CUPTI_ACTIVITY_KIND_KERNEL"))), ["gpu.lost-kernels"]);
    let refused =
        format!("{lose} UPDATE CUPTI_ACTIVITY_KIND_RUNTIME SET returnValue = 9 WHERE correlationId BETWEEN 5 AND 9");
    assert_eq!(complaints(&health(export(&refused))), (vec![], vec![]));
}

#[test]
fn a_tracer_that_did_not_start_warns_only_if_no_process_has_cuda_events() {
    let said = "INSERT INTO DIAGNOSTIC_EVENT VALUES ('CUDA profiling might have not been started correctly.');";
    let outcome = |change: &str| find(&health(export(change)), "nsight.diagnostics").outcome;
    assert_eq!(outcome(said), Outcome::Pass);
    assert_eq!(outcome(&format!("{said} {NO_CUDA}")), Outcome::Warn);
}

#[test]
fn a_tracer_that_failed_fails_and_a_count_that_falls_short_warns() {
    let said = |severity, text| {
        format!(
            "DROP TABLE DIAGNOSTIC_EVENT; CREATE TABLE DIAGNOSTIC_EVENT AS SELECT {severity} AS severity, '{text}' AS text;"
        )
    };
    let outcome = |change: &str| find(&health(export(change)), "nsight.diagnostics").outcome;
    let error = said(3, "ActivityFlushAll returned 2: CUPTI_ERROR_INVALID_DEVICE");
    assert_eq!(outcome(&error), Outcome::Warn);
    assert_eq!(outcome(&format!("{error} {NO_CUDA}")), Outcome::Fail);
    assert_eq!(outcome(&said(1, "Number of CUDA events collected: \t41.")), Outcome::Pass);
    assert_eq!(outcome(&said(1, "Number of CUDA events collected: \t42.")), Outcome::Warn);
    assert_eq!(outcome("DROP TABLE CUPTI_ACTIVITY_KIND_KERNEL"), Outcome::Warn);
    assert_eq!(outcome("DROP TABLE DIAGNOSTIC_EVENT"), Outcome::NotChecked);
}

#[test]
fn an_export_of_samples_or_of_other_events_alone_is_not_empty() {
    let bare = format!("{NO_CUDA}; DROP TABLE NVTX_EVENTS; DROP TABLE DIAGNOSTIC_EVENT;");
    assert_eq!(failed(&health(export(&bare))), ["trace.empty"]);
    assert!(failed(&health(export(&format!("{bare} CREATE TABLE OPENGL_API AS SELECT 1 AS start")))).is_empty());
    let sampled = export(&format!(
        "{bare} CREATE TABLE COMPOSITE_EVENTS AS SELECT 1 AS id, 500 AS start, (5 << 24) + 6 AS globalTid;
        CREATE TABLE SAMPLING_CALLCHAINS AS SELECT 1 AS id, 2 AS symbol, 4 AS module, 0 AS stackDepth UNION SELECT 1, 1, 4, 1"
    ));
    assert_eq!(complaints(&health(&sampled)), (vec![], vec![]));
    let sql = "SELECT ts, depth, name FROM stack_sample JOIN stack_profile_callsite site ON site.id = callsite_id
        JOIN stack_profile_frame frame ON frame.id = frame_id";
    assert_eq!(query(&sampled, sql), json!([[500, 1, "saxpy"]]));
}

#[test]
fn an_export_that_was_trimmed_of_processes_and_results_still_links() {
    let trimmed = "ALTER TABLE CUPTI_ACTIVITY_KIND_KERNEL DROP COLUMN globalPid;
        ALTER TABLE CUPTI_ACTIVITY_KIND_RUNTIME DROP COLUMN returnValue";
    let report = health(export(trimmed));
    assert_eq!((complaints(&report), find(&report, "gpu.lost-kernels").examined), ((vec![], vec![]), 20));
}

#[test]
fn a_cut_export_and_a_table_without_its_columns_fail() {
    let whole = export("");
    assert!(failed(&health(&whole[..whole.len() - 4096])).contains(&"file.truncated"));
    assert_eq!(query(&whole[..whole.len() - 4096], "SELECT count(*) FROM gpu_op"), json!([[20]]));
    let report = health(export("ALTER TABLE CUPTI_ACTIVITY_KIND_KERNEL DROP COLUMN streamId"));
    assert!(find(&report, "rocpd.integrity").message.contains("the table CUPTI_ACTIVITY_KIND_KERNEL cannot be read"));
}

/// It is long enough for other threads to read it. `id` is the row id of the range `i`.
fn with_many_ranges(id: &str) -> Vec<u8> {
    export(&format!(
        "WITH RECURSIVE many(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM many WHERE i < 40000)
        INSERT INTO NVTX_EVENTS (rowid, start, end, eventType, text, globalTid)
        SELECT {id}, i * 10, i * 10 + i % 7, 59, 'range ' || i, (5 << 24) + 7 FROM many"
    ))
}

/// Only a file on disk is read by several threads.
fn ranges_on_disk(bytes: &[u8]) -> serde_json::Value {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    let artifact =
        Artifact::open(FileTree::from_paths(&[file.path().to_owned()]).unwrap(), &Options::default()).unwrap();
    let trace = artifact.tests[0].decode(&artifact.tests[0].outputs[0], Detail::Slices).unwrap();
    let rows = Session::new(trace).unwrap().query(RANGES, 1).unwrap().rows.into();
    assert_eq!(rows, query(bytes, RANGES));
    rows
}

const RANGES: &str =
    "SELECT count(*), max(ts), sum(dur), sum(name = ('range ' || (ts / 10))) FROM slice WHERE name GLOB 'range *'";

#[test]
fn a_long_table_is_read_whole_whatever_its_row_ids() {
    for id in ["i + 1", "-i", "i * i * i + 1", "iif(i = 9, 9223372036854775807, -9223372036854775807 + i)"] {
        assert_eq!(ranges_on_disk(&with_many_ranges(id)), json!([[40_000, 400_000, 119_997, 40_000]]), "{id}");
    }
}

#[test]
fn a_long_table_keeps_every_row_before_a_damaged_page() {
    let mut bytes = with_many_ranges("i + 1");
    let page = memchr::memmem::find(&bytes, b"range 30000").unwrap() / 4096 * 4096;
    bytes[page..page + 4096].fill(0);
    assert_eq!(failed(&health(&bytes)), ["rocpd.integrity"]);
    let kept = ranges_on_disk(&bytes);
    let count = kept[0][0].as_i64().unwrap();
    assert!((29_800..30_000).contains(&count) && kept[0][1] == 10 * count && kept[0][3] == count, "{kept}");
}

#[test]
#[ignore = "needs the shared corpus"]
fn real_exports_have_the_counts_and_times_of_their_own_tables() {
    let cases = [
        "2021.2-mordred/report1",
        "2025.3-nsightful/power_iteration__baseline",
        "2025.5-flameox-graph/nsight-2025.5.2",
    ];
    for (case, ranges) in cases.into_iter().zip([0, 786, 0]) {
        let mut bytes = Vec::new();
        let packed = std::fs::File::open(shared(&format!("cases/nsight/{case}.sqlite.gz"))).unwrap();
        flate2::read::GzDecoder::new(packed).read_to_end(&mut bytes).unwrap();
        let tables = [
            ("kernel", "CUPTI_ACTIVITY_KIND_KERNEL"),
            ("gpu_memcpy", "CUPTI_ACTIVITY_KIND_MEMCPY"),
            ("cuda_runtime", "CUPTI_ACTIVITY_KIND_RUNTIME"),
            ("os_runtime", "OSRT_API"),
        ];
        for (category, table) in tables {
            let ours =
                query(&bytes, &format!("SELECT count(*), sum(ts), sum(dur) FROM slice WHERE category = '{category}'"));
            assert_eq!(
                ours,
                query(&bytes, &format!("SELECT count(*), sum(start), sum(end - start) FROM {table}")),
                "{case}: {table}"
            );
        }
        assert_eq!(query(&bytes, "SELECT count(*) FROM slice WHERE category = 'nvtx'"), json!([[ranges]]));
        assert_eq!(query(&bytes, "SELECT count(*) FROM gpu_op WHERE launch_slice_id IS NULL"), json!([[0]]));
    }
}
