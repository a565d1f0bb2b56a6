//! SQL over a trace: its indexes, its functions and its limits.

use serde_json::{Value, json};
use tracevet_analyzer::formats::Detail;
use tracevet_analyzer::sql::detail_for;

use crate::support::{query, session};
use crate::trace_builder::{TraceBuilder, int_arg, proto, text_arg};

/// Three threads of nested slices, with names and times from a fixed seed.
fn busy_trace() -> Vec<u8> {
    let mut seed = 7u64;
    let mut below = |bound| {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (seed >> 33) % bound
    };
    let mut trace = TraceBuilder::new();
    for thread in 1..4 {
        trace = trace.thread(thread, "worker");
        for step in 0..100 {
            let (start, name) = (step * 100 + below(10), ["solve", "Solve", "io", "é"][below(4) as usize]);
            let inner = start + 1 + below(20);
            trace = trace.begin_with(name, start, int_arg("n", below(5) as i64));
            trace = trace.slice_with("inner", inner..inner + below(20), text_arg("path", name)).end(start + 50);
        }
    }
    trace.slice("bare", 20_000..20_001).counter(9, "load", &[1.0, 2.5, 1.0, -3.0]).finish()
}

fn refusal(sql: &str) -> String {
    session(&busy_trace()).query(sql, usize::MAX).unwrap_err().to_string()
}

#[test]
fn indexes_give_the_rows_that_plain_sqlite_gives() {
    let session = session(&busy_trace());
    let queries = [
        "SELECT name, depth, count(*), sum(dur) FROM slice GROUP BY name, depth",
        "SELECT depth, name, count(*) FROM slice GROUP BY depth, name ORDER BY depth, name",
        "SELECT name, category, sum(dur), min(ts) FROM slice GROUP BY category, name",
        "SELECT parent_id, count(*) FROM slice GROUP BY parent_id",
        "SELECT DISTINCT name FROM slice ORDER BY name",
        "SELECT name, ts, id FROM slice ORDER BY name, ts, id",
        "SELECT value, count(*) FROM counter GROUP BY value",
        "SELECT count(*) FROM slice WHERE name = 'solve' AND depth = 0",
        "SELECT count(*) FROM slice WHERE name = 'solve' COLLATE NOCASE",
        "SELECT count(*) FROM slice WHERE name IN ('io', 'absent', 'é') OR dur = 3.0",
        "SELECT count(*) FROM slice WHERE id IN (-1, 0, 2.0, 2.5, 1e12, NULL)",
        "SELECT count(*) FROM slice WHERE parent_id = NULL OR parent_id = 100000 OR parent_id = -4",
        "SELECT count(*) FROM slice a CROSS JOIN slice b ON b.arg_set_id = a.id",
        "SELECT count(*) FROM counter WHERE value = 1",
        "SELECT count(*) FROM slice a JOIN slice b ON b.parent_id = a.id",
        "SELECT count(*) FROM slice a JOIN slice b ON b.ts > a.ts AND b.ts <= a.ts + a.dur AND b.track_id != a.track_id",
        "SELECT count(*) FROM slice a JOIN slice b ON b.dur >= a.dur / 2.5 AND b.depth < a.depth",
        "SELECT count(*) FROM slice a JOIN slice b ON b.parent_id < a.depth + 7 AND b.name > a.name",
        "SELECT count(*) FROM counter a JOIN counter b ON b.value < a.value",
        "SELECT s.name, count(*) FROM slice s JOIN args a USING (arg_set_id) WHERE a.string_value = s.name GROUP BY 1",
        "SELECT key, int_value, count(*) FROM slice LEFT JOIN args USING (arg_set_id) GROUP BY 1, 2",
    ];
    for sql in queries {
        let copy = |table| format!("{table} AS MATERIALIZED (SELECT * FROM main.{table})");
        let plain = format!("WITH {} {sql}", ["slice", "args", "counter"].map(copy).join(", "));
        let rows = session.query(sql, usize::MAX).unwrap().rows;
        assert_eq!(rows, session.query(&plain, usize::MAX).unwrap().rows, "{sql}");
    }
}

#[test]
fn integers_stay_exact() {
    let trace = TraceBuilder::new().slice("late", (1 << 62) + 1..(1 << 62) + 4).finish();
    assert_eq!(query(&trace, "SELECT ts, dur FROM slice"), json!([[(1i64 << 62) + 1, 3]]));
}

#[test]
fn functions_that_builds_of_sqlite_differ_in_are_there() {
    let trace = TraceBuilder::new().slice_with("read", 0..9, int_arg("size", 4)).finish();
    let sql = "SELECT sqrt(dur), sqrt(-1), pow(2, 3), floor(2.5), ceil(7), log(100), sqrt(NULL), name REGEXP '^re', \
               extract_arg(arg_set_id, 'debug.size'), extract_arg(arg_set_id, 'debug.other'), x'00ff' FROM slice";
    assert_eq!(query(&trace, sql), json!([[3.0, null, 8.0, 2.0, 7, 2.0, null, 1, 4, null, "00ff"]]));
}

#[test]
fn a_query_cannot_write_or_attach() {
    let statements = [
        "CREATE TABLE t(x)",
        "CREATE TEMP VIEW v AS SELECT 1",
        "ATTACH ':memory:' AS other",
        "VACUUM INTO 'copy.db'",
        "PRAGMA writable_schema = 1",
        "BEGIN",
    ];
    for sql in statements {
        assert!(refusal(sql).contains("may only read"), "{sql}: {}", refusal(sql));
    }
    assert!(refusal("DELETE FROM slice").contains("may not be modified"));
    assert!(refusal("SELECT 1; SELECT 2").contains("one statement"));
}

#[test]
fn a_query_cannot_depend_on_chance_or_the_clock() {
    for sql in ["SELECT random()", "SELECT DateTime('now')", "SELECT CURRENT_TIMESTAMP", "SELECT sqlite_version()"] {
        assert!(refusal(sql).contains("would differ"), "{sql}");
    }
}

#[test]
fn functions_that_the_browser_lacks_are_absent_natively_too() {
    for (name, arguments) in [("rtreedepth", "1"), ("fts5_source_id", ""), ("soundex", "1")] {
        assert_eq!(refusal(&format!("SELECT {name}({arguments})")), format!("no such function: {name}"));
    }
}

#[test]
fn an_endless_query_stops_at_the_step_limit() {
    let endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n";
    assert!(refusal(endless).contains("passed the limit"));
}

#[test]
fn a_misspelt_name_gets_a_suggestion() {
    assert_eq!(refusal("SELECT * FROM slices"), "no such table: slices; did you mean `slice`?");
    assert_eq!(
        refusal("SELECT s.catgory FROM slice s"),
        "line 1, column 8: no such column: s.catgory; did you mean `category`?"
    );
}

#[test]
fn rows_past_the_number_asked_for_are_marked() {
    let rows = session(&busy_trace()).query("SELECT id FROM slice", 2).unwrap();
    assert_eq!((Value::from(rows.rows), rows.truncated), (json!([[0], [1]]), true));
}

#[test]
fn an_argument_of_bad_json_costs_no_other() {
    let arguments = proto().bytes(4, proto().bytes(10, "bad").bytes(9, "{")).raw(int_arg("size", 4));
    let trace = TraceBuilder::new().slice_with("read", 0..9, arguments).finish();
    assert_eq!(query(&trace, "SELECT key FROM args"), json!([["debug.size"]]));
}

#[test]
fn arguments_are_decoded_for_just_the_queries_that_read_them() {
    for sql in [
        "select /* x */ * from slice",
        "SELECT s.* FROM slice s",
        "SELECT count(*) FROM slice JOIN args USING (arg_set_id)",
        "SELECT Extract_Arg(id, 'debug.n') FROM slice",
        "SELECT * FROM kernels JOIN ancestor_slice(1)",
    ] {
        assert_eq!(detail_for(sql), Detail::Args, "{sql}");
    }
    for sql in ["SELECT count(*) FROM slice WHERE name = 'large args'", "SELECT * FROM thread"] {
        assert_eq!(detail_for(sql), Detail::Slices, "{sql}");
    }
    assert_eq!(["SELECT count(*) FROM flow", "SELECT * FROM kernels"].map(detail_for), [Detail::Flows; 2]);
}

#[test]
fn perfettos_relatives_bounds_and_display_values_are_there() {
    let outer = TraceBuilder::new().begin_with("a", 5, int_arg("n", 7)).begin_with("b", 6, text_arg("path", "x"));
    let trace = outer.slice("c", 7..8).end(9).slice("d", 9..10).end(11).slice("e", 12..20).finish();
    let of = |relatives, name| {
        query(&trace, &format!("SELECT r.name FROM slice s, {relatives}(s.id) r WHERE s.name = '{name}'"))
    };
    assert_eq!(of("ancestor_slice", "c"), json!([["a"], ["b"]]));
    assert_eq!(of("descendant_slice", "a"), json!([["b"], ["c"], ["d"]]));
    assert_eq!(of("descendant_slice", "e"), json!([]));
    assert_eq!(query(&trace, "SELECT count(*) FROM ancestor_slice(99)"), json!([[0]]));
    assert!(refusal("SELECT * FROM ancestor_slice").contains("needs a slice"));
    assert_eq!(query(&trace, "SELECT * FROM trace_bounds WHERE start_ts = 5"), json!([[5, 20]]));
    assert_eq!(query(&trace, "SELECT display_value FROM args ORDER BY key"), json!([["7"], ["x"]]));
}

#[test]
fn an_error_names_its_line_and_column() {
    assert_eq!(refusal("SELECT id,\n  nme FROM slice"), "line 2, column 3: no such column: nme; did you mean `name`?");
}

#[test]
fn stats_has_perfettos_counts_and_what_the_decoder_found() {
    let stats = proto().bytes(35, proto().bytes(1, proto().int(3, 23).int(6, 2)));
    let trace = TraceBuilder::new().slice("a", 0..1).end(2).packet(stats).finish();
    assert_eq!(
        query(&trace, "SELECT name, idx, severity, value FROM stats WHERE value > 0 AND name NOT LIKE 'signs%'"),
        json!([
            ["traced_buf_chunks_overwritten", 0, "info", 23],
            ["traced_buf_patches_failed", 0, "data_loss", 2],
            ["misplaced_end_event", null, "data_loss", 1]
        ])
    );
}
