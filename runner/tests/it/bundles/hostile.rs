//! Inputs that ask for endless time or memory.

use super::Job;
use crate::support::{stderr, stdout};

/// Returns all that `tracevet check ARGUMENTS` prints, with 1 GiB to allocate.
#[track_caller]
fn refusal(make_input: &str, arguments: &str, code: i32) -> String {
    let job = Job::new(&[]);
    job.write("make.py", format!("import gzip, io, tarfile, zipfile\nout = open('input', 'wb')\n{make_input}"));
    let output = job.shell(&format!("python3 make.py; ulimit -d 1048576; tracevet check {arguments}"), code);
    (stdout(&output) + &stderr(&output)).split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn a_tar_that_unpacks_to_eight_gigabytes_is_refused() {
    let make = "header = tarfile.TarInfo('zeros'); header.size = 8 << 30
out.write(gzip.compress(header.tobuf()) + gzip.compress(bytes(8 << 20)) * 1024)";
    assert!(refusal(make, "input", 2).contains("expansion limit"));
}

#[test]
fn zips_of_zips_that_multiply_are_refused() {
    let make = "inner = bytes(4 << 20)
for _ in range(4):
    outer = io.BytesIO()
    with zipfile.ZipFile(outer, 'w', zipfile.ZIP_DEFLATED) as z:
        for n in range(10): z.writestr(f'{n}.zip', inner)
    inner = outer.getvalue()
out.write(inner)";
    assert!(refusal(make, "input", 2).contains("expansion limit"));
}

#[test]
fn a_bomb_of_valid_events_stops_before_it_fills_the_memory() {
    let events =
        r#"events = b'{"ph": "X", "pid": 1, "tid": 1, "ts": 1, "dur": 0},' * 10**5; start = b'{"traceEvents": ['"#;
    for pack in [
        "out.write(gzip.compress(start) + gzip.compress(events) * 1000)",
        "with zipfile.ZipFile(out, 'w', zipfile.ZIP_DEFLATED) as z: z.writestr('trace', start + events * 25)",
    ] {
        assert!(refusal(&format!("{events}\n{pack}"), "input", 1).contains("expansion limit"), "{pack}");
    }
}

#[test]
fn endless_sql_is_stopped_however_costly_its_steps() {
    let rules = "out.write(b\"[[check]]\\nsql = 'WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) \
        SELECT i FROM n WHERE length(hex(zeroblob(1000000 + i % 2))) < 0'\")";
    assert!(refusal(rules, "trace.json --rules input", 1).contains("passed the limit"));
}

#[test]
fn a_bomb_of_csv_rows_or_fields_is_refused() {
    let header = r"b'Domain,Function,Start_Timestamp,End_Timestamp\n'";
    for (unit, limit) in [(r"b'a' * 99 + b',b,1,2\n'", "expansion limit"), ("b','", "limit of 4.00 MiB")] {
        let make = format!("out.write(gzip.compress({header}) + gzip.compress(({unit}) * 10**5) * 1000)");
        assert!(refusal(&make, "input", 1).contains(limit), "{unit}");
    }
}

#[test]
fn a_sort_or_a_set_that_never_ends_does_not_fill_the_disk() {
    for select in ["SELECT text FROM n ORDER BY text", "SELECT count(DISTINCT text) FROM n"] {
        let rules = format!(
            "out.write(b\"[[check]]\\nsql = 'WITH RECURSIVE n(i, text) AS (SELECT 1, 1 UNION ALL \
             SELECT i + 1, i || zeroblob(1000000) FROM n) {select}'\")"
        );
        assert!(refusal(&rules, "trace.json --rules input", 1).contains("256 MiB of temporary space"), "{select}");
    }
}

#[test]
fn large_rows_do_not_fill_the_memory() {
    let check =
        |sql: &str| refusal(&format!("out.write(b\"[[check]]\\nsql = '{sql}'\")"), "trace.json --rules input", 1);
    let many = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 9000) \
        SELECT hex(zeroblob(50000)) FROM n";
    assert!(check(many).contains("returned 9,000 rows"));
    assert!(check("SELECT zeroblob(9e6), zeroblob(9e6)").contains("16.0 MiB for one value or row"));
}

#[test]
fn one_step_that_takes_hours_is_given_up() {
    let rules = "out.write(b\"[[check]]\\nsql = 'SELECT instr(hex(zeroblob(8e6)), hex(zeroblob(4e6)) || 1)'\")";
    assert!(
        refusal(rules, "trace.json --rules input", 2)
            .contains("limit of 6 s within one row, and cannot be stopped: SELECT")
    );
}

#[test]
fn a_million_levels_of_nesting_are_refused() {
    for start in [r#"{"traceEvents": [{"ph": "X", "args": {"a": "#, r#"{"rocprofiler-sdk-tool": [{"metadata": "#] {
        assert!(refusal(&format!("out.write(b'{start}' + b'[' * 10**6)"), "input", 1).contains("limit"), "{start}");
    }
    refusal("out.write(b'<testsuites>' + b'<testsuite>' * 10**6)", "input", 1);
    refusal("out.write(b'a = ' + b'[' * 10**6)", "trace.json --rules input", 2);
    refusal("out.write(b'{\"required_tables\": ' + b'[' * 10**6)", "trace.json --rules input", 2);
    refusal(
        "open('tracevet-plan.json', 'w').write('{\"format\": 1, \"facts\": {\"a\": ' + '[' * 10**6)",
        "tracevet-plan.json",
        2,
    );
}
