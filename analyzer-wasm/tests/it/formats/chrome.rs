use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};
use tracevet_analyzer::model::report::Status;
use tracevet_analyzer::model::verdict::{Outcome, Place};

use super::{failed, gzipped, health, saved_on_windows, with_sorted_keys};
use crate::support::{decode, find, ids, query};

const SLICES: &str = "SELECT name, ts, dur, depth FROM slice ORDER BY ts, depth";
const FLOWS: &str = "SELECT a.name, b.name FROM flow JOIN slice a ON a.id = slice_out JOIN slice b ON b.id = slice_in";

pub const HEALTHY: &str = r#"{"traceEvents": [
{"ph": "M", "pid": 1, "tid": 2, "name": "thread_name", "args": {"name": "main"}},
{"ph": "X", "pid": 1, "tid": 2, "ts": 2, "dur": 1.5, "name": "inner", "args": {"n": [1, {"k": "v"}]}},
{"ph": "X", "pid": 1, "tid": 2, "ts": 1, "dur": 5, "name": "outer"},
{"ph": "C", "pid": 1, "ts": 1, "name": "heap", "args": {"used": 3}},
{"ph": "b", "pid": 1, "ts": 7, "id": 1, "name": "io"}, {"ph": "e", "pid": 1, "ts": 8, "id": 1, "name": "io"}
]}"#;

pub fn trace(events: &[&str]) -> Vec<u8> {
    format!(
        r#"{{"traceEvents":[{}]}}"#,
        events.iter().map(|event| format!("{{{event}}}")).collect::<Vec<_>>().join(",")
    )
    .into_bytes()
}

/// Each of `marks` is a phase, a time in microseconds and an optional name: `B 1 main`.
pub fn marks(marks: &[&str]) -> Vec<u8> {
    let event = |mark: &&str| {
        let words: Vec<_> = mark.split(' ').collect();
        json!({"ph": words[0], "ts": words[1].parse::<i64>().unwrap(), "name": words.get(2), "pid": 1})
    };
    Value::from_iter(marks.iter().map(event)).to_string().into_bytes()
}

#[test]
fn stray_ends_keep_their_order_when_arguments_are_read() {
    let bytes = trace(&[
        r#""ph":"X","ts":0,"dur":1,"name":"call","args":{"next":"b"}"#,
        r#""ph":"e","ts":2,"id":"a","name":"first""#,
        r#""ph":"e","ts":3,"id":"b","name":"second""#,
    ]);
    let strays = &decode(&bytes).findings["slice.stray-end"].evidence;
    assert!(strays[0].note.contains("`first`") && strays[1].note.contains("`second`"), "{strays:?}");
}

#[test]
fn every_way_of_saving_gives_the_same_trace() {
    let list = &HEALTHY[HEALTHY.find('[').unwrap()..HEALTHY.len() - 1];
    let expected = json!([["outer", 1000, 5000, 0], ["inner", 2000, 1500, 1], ["io", 7000, 1000, 0]]);
    let padded = list.replacen('[', "[{},", 1).replace("\n]", ",]");
    for saved in [
        HEALTHY.into(),
        list.into(),
        padded.into(),
        gzipped(HEALTHY),
        saved_on_windows(HEALTHY),
        with_sorted_keys(HEALTHY).into(),
    ] {
        let report = health(&saved);
        assert_eq!((report.outcome, ids(&report, Outcome::Warn)), (Status::Pass, vec![]));
        assert_eq!(query(&saved, SLICES), expected);
    }
}

#[test]
fn an_unterminated_list_is_read_with_a_warning() {
    for ending in ["", ",", ",\n"] {
        let list = format!(r#"[{{"ph": "X", "ts": 1, "dur": 2}}{ending}"#);
        let report = health(&list);
        assert_eq!((report.outcome, ids(&report, Outcome::Warn)), (Status::Pass, vec!["chrome.unterminated"]));
    }
    assert_eq!(failed(&health(r#"{"traceEvents": [{"ph": "X", "ts": 1, "dur": 2},"#)), ["file.truncated"]);
    assert_eq!(failed(&health(r#"[{"ph": "X", "ts": 1, "dur": 2}, {"ph": "#)), ["file.truncated"]);
}

#[test]
fn fractional_microseconds_are_exact() {
    let times = [
        ("1798888203327150.057", 1_798_888_203_327_150_057_i64),
        ("20.940999999999999", 20_941),
        ("0.0005", 1),
        ("9.9999999999999995e-07", 0),
        ("1.5E+3", 1_500_000),
        ("-2.25", -2250),
        ("\"34375068410\"", 34_375_068_410_000),
    ];
    for (written, ns) in times {
        let file = trace(&[&format!(r#""ph":"X","ts":{written},"dur":0,"name":"a long enough name""#)]);
        assert_eq!(query(&file, "SELECT ts FROM slice"), json!([[ns]]), "{written}");
    }
}

#[test]
fn ends_close_the_innermost_begin_of_their_name() {
    let file = marks(&["B 0 main", "B 1 a", "B 2 b", "E 3 a", "E 4", "B 9 last", "E 9", "i 9 note", "E 9 main"]);
    let rows = json!([
        ["main", 0, 9000, 0],
        ["a", 1000, 2000, 1],
        ["b", 2000, 2000, 2],
        ["last", 9000, 0, 1],
        ["note", 9000, 0, 1]
    ]);
    assert_eq!(query(&file, SLICES), rows);
    assert_eq!(query(&marks(&["E 5 a", "B 1 a"]), SLICES), json!([["a", 1000, 4000, 0]]));
}

#[test]
fn unclosed_slices_and_stray_ends_fail() {
    assert_eq!(failed(&health(marks(&["B 0 main", "B 1 a", "E 2 a"]))), ["slice.unclosed"]);
    assert_eq!(failed(&health(marks(&["B 0 a", "E 1 a", "E 2 a"]))), ["slice.stray-end"]);
    assert_eq!(failed(&health(trace(&[r#""ph":"X","ts":1"#, r#""ph":"X","ts":5,"dur":1"#]))), ["slice.unclosed"]);
    assert_eq!(failed(&health(trace(&[r#""ph":"X","ts":5,"dur":-1"#]))), ["slice.negative-duration"]);
}

#[test]
fn uftraces_pre_emptions_and_forked_children_are_healthy() {
    let child = marks(&["E 0 linux:schedule", "E 1 fork", "B 2 work", "E 3 linux:schedule", "E 4 work", "E 5 main"]);
    assert_eq!(health(child).outcome, Status::Pass);
    assert_eq!(failed(&health(marks(&["B 0 work", "E 1 work", "E 2 fork"]))), ["slice.stray-end"]);
}

#[test]
fn an_overlapping_event_is_kept_and_leaves_other_depths_alone() {
    let span = |name, ts, dur| format!(r#""ph":"X","name":"{name}","ts":{ts},"dur":{dur}"#);
    let file = trace(&[&span("outer", 0, 10), &span("late", 1, 20), &span("inner", 2, 3)]);
    assert_eq!(
        query(&file, SLICES),
        json!([["outer", 0, 10000, 0], ["late", 1000, 20000, 0], ["inner", 2000, 3000, 1]])
    );
    assert_eq!(query(&file, "SELECT count(*), count(DISTINCT utid) FROM thread_track"), json!([[2, 1]]));
    assert_eq!(health(file).outcome, Status::Pass);
}

#[test]
fn arguments_are_flattened_and_those_of_an_end_are_added() {
    let sql = "SELECT key, coalesce(int_value, string_value) FROM args ORDER BY key";
    assert_eq!(query(HEALTHY.as_bytes(), sql), json!([["args.n[0]", 1], ["args.n[1].k", "v"]]));
    let file = trace(&[r#""ph":"B","ts":1,"args":{"a":1,"b":1}"#, r#""ph":"E","ts":2,"args":{"b":2}"#]);
    let sql = "SELECT key, int_value FROM slice JOIN args USING (arg_set_id) ORDER BY key";
    assert_eq!(query(&file, sql), json!([["args.a", 1], ["args.b", 2]]));
}

#[test]
fn processes_and_threads_are_numbers_or_names() {
    let file = trace(&[
        r#""args":{"name":"GPU0"},"ph":"M","pid":6,"name":"process_name""#,
        r#""ph":"X","pid":"6","tid":"0","ts":1,"dur":1"#,
        r#""ph":"X","pid":"Spans","tid":"Profiler","ts":1,"dur":1"#,
        r#""ph":"X","pid":6,"ts":1,"dur":1"#,
    ]);
    let sql = "SELECT pid, p.name, tid, t.name FROM thread t JOIN process p USING (upid) ORDER BY utid";
    assert_eq!(query(&file, sql), json!([[6, "GPU0", 0, null], [null, "Spans", -2, "Profiler"], [6, "GPU0", 6, null]]));
}

#[test]
fn each_argument_of_a_counter_is_a_track() {
    let file = trace(&[
        r#""ph":"C","ts":2,"name":"heap","args":{"used":"1.5","free":4}"#,
        r#""args":{"used":7},"ph":"C","ts":1,"name":"heap""#,
    ]);
    let sql = "SELECT name, ts, value FROM counter JOIN counter_track t ON t.id = track_id";
    assert_eq!(
        query(&file, sql),
        json!([["heap free", 2000, 4.0], ["heap used", 1000, 7.0], ["heap used", 2000, 1.5]])
    );
}

#[test]
fn asynchronous_operations_pair_by_id_and_share_tracks() {
    let mark = |phase, id, ts, name| format!(r#""ph":"{phase}","id":"{id}","ts":{ts},"name":"{name}","tid":{ts}"#);
    let file = trace(&[
        &mark('b', 'x', 0, "io"),
        &mark('b', 'y', 1, "io"),
        &mark('n', 'x', 2, "half"),
        &mark('e', 'x', 3, "io"),
        &mark('b', 'z', 4, "io"),
        &mark('e', 'y', 5, "io"),
        &mark('e', 'z', 6, "io"),
    ]);
    let rows = json!([["io", 3000, 0, 0], ["io", 4000, 0, 1], ["half", 0, 1, 0], ["io", 2000, 0, 0]]);
    assert_eq!(query(&file, "SELECT name, dur, depth, track_id FROM slice ORDER BY ts"), rows);
}

#[test]
fn flows_bind_to_the_enclosing_or_the_next_slice() {
    let file = trace(&[
        r#""ph":"X","tid":1,"ts":0,"dur":9,"name":"launch""#,
        r#""ph":"X","tid":1,"ts":1,"dur":1,"name":"over","bind_id":"0x1","flow_out":true"#,
        r#""ph":"X","tid":2,"ts":5,"dur":2,"name":"kernel""#,
        r#""ph":"X","tid":2,"ts":8,"dur":2,"name":"copy","bind_id":"0x1","flow_in":true"#,
        r#""ph":"f","tid":2,"ts":5,"id":1,"bp":"e""#,
        r#""ph":"s","tid":1,"ts":5,"id":1"#,
        r#""ph":"s","tid":1,"ts":4,"id":2"#,
        r#""ph":"f","tid":2,"ts":6,"id":2"#,
        r#""ph":"f","tid":2,"ts":6,"id":3,"bp":"e""#,
    ]);
    assert_eq!(query(&file, FLOWS), json!([["launch", "kernel"], ["launch", "copy"], ["over", "copy"]]));
    assert_eq!(health(file).outcome, Status::Pass);
}

#[test]
fn a_flow_reaches_a_slice_that_overlaps_another_and_none_that_ended_long_before() {
    let file = trace(&[
        r#""ph":"X","tid":1,"ts":0,"dur":9,"name":"launch""#,
        r#""ph":"X","tid":2,"ts":10,"dur":10,"name":"first""#,
        r#""ph":"X","tid":2,"ts":19,"dur":10,"name":"second""#,
        r#""ph":"s","tid":1,"ts":1,"id":1"#,
        r#""ph":"f","tid":2,"ts":19,"id":1,"bp":"e""#,
        r#""ph":"s","tid":1,"ts":2,"id":2"#,
        r#""ph":"f","tid":2,"ts":90,"id":2,"bp":"e""#,
    ]);
    assert_eq!(query(&file, FLOWS), json!([["launch", "second"]]));
}

#[test]
fn an_event_that_cannot_be_placed_fails_and_an_unknown_phase_warns() {
    let good = r#""ph":"i","ts":1"#;
    for bad in [
        r#""ts":1"#,
        r#""ph":"X","ts":"soon","dur":1"#,
        r#""ph":"X","ts":1,"dur":1e30"#,
        r#""ph":"s","ts":1"#,
        r#""ph":"C","ts":1"#,
    ] {
        assert_eq!(failed(&health(trace(&[good, bad]))), ["chrome.invalid-event"], "{bad}");
    }
    assert_eq!(ids(&health(trace(&[good, r#""ph":"O","ts":1"#])), Outcome::Warn), ["trace.undecoded"]);
    assert_eq!(failed(&health(trace(&[]))), ["trace.empty"]);
}

#[test]
fn viztracers_overflow_is_data_loss() {
    let file =
        |overflow| format!(r#"{{"traceEvents":[{{"ph":"i","ts":1}}],"viztracer_metadata":{{"overflow":{overflow}}}}}"#);
    assert_eq!(failed(&health(file(true))), ["trace.data-loss"]);
    assert_eq!(health(file(false)).outcome, Status::Pass);
}

#[test]
fn damage_names_the_byte_and_keeps_the_events_before() {
    let damaged = HEALTHY.replace(r#""name": "outer""#, r#""name"? "outer""#);
    let report = health(&damaged);
    let finding = find(&report, "file.damaged");
    assert_eq!(finding.evidence[0].place, Place::Bytes { offset: damaged.find('?').unwrap() as u64, length: 1 });
    assert!(finding.message.ends_with("after 2 events"), "{}", finding.message);
    assert_eq!(query(damaged.as_bytes(), "SELECT name FROM slice"), json!([["inner"]]));
}

#[test]
fn a_second_list_of_events_is_damage() {
    let list = r#""traceEvents":[{"ph":"X","ts":1,"dur":1}]"#;
    let trace = decode(format!("{{{list},{list}}}").as_bytes());
    assert_eq!((trace.slices.len(), trace.findings.into_keys().collect()), (1, vec!["file.damaged"]));
}

#[test]
fn other_json_is_not_a_trace() {
    for other in [
        r#"{"rocprofiler-systems": {"functions": {"main": [1]}}}"#,
        r#"[{"name": "a", "ts": 1}]"#,
        "[]",
        r#"{"a": {"traceEvents": []}}"#,
    ] {
        let report = health(other);
        assert_eq!((report.tests.len(), report.unrecognised.len()), (0, 1), "{other}");
    }
}

#[test]
fn flows_find_their_slices_in_any_order_of_ids() {
    let events = (0..500).flat_map(|index| {
        let (id, ts) = (index * 193 % 500, index * 10);
        let slices = [1, 2].map(|tid| json!({"ph": "X", "tid": tid, "ts": ts, "dur": 5, "name": index.to_string()}));
        let start = json!({"ph": "s", "tid": 1, "ts": ts + 1, "id": id});
        slices.into_iter().chain([start, json!({"ph": "f", "tid": 2, "ts": ts + 2, "id": id, "bp": "e"})])
    });
    let expected = Value::from_iter((0..500).map(|index| json!([index.to_string(), index.to_string()])));
    assert_eq!(query(Value::from_iter(events).to_string().as_bytes(), &format!("{FLOWS} ORDER BY flow.id")), expected);
}

/// Megabytes of events, so that they are read in pieces, with text that looks like an event's start.
#[test]
fn a_large_trace_is_read_whole_and_its_damage_is_placed() {
    let decoy = r#"},{\"ph\":\"X\",\"ts\":0,\"dur\":1},{"#.repeat(12);
    let event = |index: usize| match index {
        700 => format!(r#"{{"ph":"X","ts":700,"dur":1,"name":"{}"}}"#, "long".repeat(1_200_000)),
        _ => format!(
            r#"{{"ph":"X","ts":{index},"dur":1,"name":"n{}","args":{{"a":[{{"ph":"X"}},{{"ph":"X","b":"{decoy}"}}]}}}}"#,
            index % 13
        ),
    };
    let file = format!("[{}]", (0..4000).map(event).collect::<Vec<_>>().join(","));
    let trace = decode(file.as_bytes());
    assert!(trace.findings.is_empty());
    assert!(trace.slices.ids().map(|id| trace.slices.start(id).0).eq((0..4000).map(|index| index * 1000)));
    assert!(trace.slices.ids().all(|id| file[trace.slices.origin(id) as usize..].starts_with(&event(id.index()))));

    let at = file.find(r#""ts":3500"#).unwrap();
    let damaged = decode(format!("{}\0{}", &file[..at], &file[at..]).as_bytes());
    assert_eq!(damaged.slices.len(), 3500);
    assert_eq!(damaged.findings["file.damaged"].evidence[0].place, Place::Bytes { offset: at as u64, length: 1 });
}

/// The pieces that were read past the list's end must reach the reader of the document, at their own offsets.
#[test]
fn what_follows_a_large_list_is_still_read() {
    let event = |index| format!(r#"{{"ph":"X","ts":{index},"dur":1,"name":"{}"}}"#, "n".repeat(1000));
    let (events, decoys) = ((0..5000).map(event).collect::<Vec<_>>().join(","), event(0) + ",");
    let file = format!(
        r#"{{"traceEvents":[{events}],"other":[{}{{}}],"viztracer_metadata":{{"overflow":true}}}}"#,
        decoys.repeat(2000)
    );
    let trace = decode(file.as_bytes());
    assert_eq!((trace.slices.len(), trace.findings.len()), (5000, 1));
    let place = &trace.findings["trace.data-loss"].evidence[0].place;
    assert!(matches!(*place, Place::Bytes { offset, .. } if file[offset as usize..].starts_with(r#"{"overflow"#)));

    let cut = decode(&file.as_bytes()[..file.find(r#""ts":4500"#).unwrap()]);
    assert_eq!((cut.slices.len(), cut.findings.into_keys().collect()), (4500, vec!["file.truncated"]));
}

proptest! {
    #![proptest_config(Config { cases: 64, rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Config::default() })]

    /// Neighbours share keys and the first digits of values, which the reader takes as shortcuts.
    #[test]
    fn events_keep_their_own_values_whatever_came_before(
        events in prop::collection::vec((prop::sample::select(vec![1, 12, 123]), "a|ab|a\\\\\"", 0..i64::MAX / 4, 0..60_u32, 0..6_usize), 1..30),
    ) {
        let mut expected = Vec::new();
        let written: Vec<_> = events.iter().map(|(tid, name, ns, shift, first)| {
            let ns = ns >> shift;
            expected.push((ns, *tid, name.replace('\\', "")));
            let (ts, tid, name) = (format!(r#""ts":{}.{:03}"#, ns / 1000, ns % 1000), format!(r#""tid":{tid}"#), format!(r#""name": "{name}""#));
            let mut fields = [r#""ph":"X""#, &ts, r#""dur":0"#, &tid, &name];
            fields.rotate_left(first.saturating_sub(2));
            format!("{{{}}}", fields.join(","))
        }).collect();
        let trace = decode(format!("[{}]", written.join(",")).as_bytes());
        let row = |id| (trace.slices.start(id).0, trace.thread_of(trace.slices.track(id)).unwrap().tid, trace.slice_name(id).unwrap().to_owned());
        let mut found: Vec<_> = trace.slices.ids().map(row).collect();
        found.sort();
        expected.sort();
        prop_assert_eq!(found, expected);
    }
}

#[test]
fn a_thread_that_uftrace_named_shows_its_id_once() {
    let file = trace(&[
        r#""args":{"name":"[7] app"},"ph":"M","pid":7,"name":"thread_name""#,
        r#""ph":"B","pid":7,"ts":1,"name":"main""#,
    ]);
    let report = health(&file);
    let place = &find(&report, "slice.unclosed").evidence[0].place;
    assert_eq!(json!(place)["track"], "[7] app");
}
