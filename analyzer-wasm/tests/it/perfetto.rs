//! Decoding Perfetto traces, and their health rules.

use std::io::Write;

use serde_json::json;
use tracevet_analyzer::model::Ns;
use tracevet_analyzer::model::report::Report;
use tracevet_analyzer::model::verdict::{Outcome, Place};

use crate::support::{check, decode, find, gzipped, ids, query};
use crate::trace_builder::{Proto, TraceBuilder, flow, int_arg, proto, text_arg};

const NAMES: &str = "SELECT name FROM slice ORDER BY ts";

pub fn healthy() -> TraceBuilder {
    TraceBuilder::new().slice("init", 0..5).slice("solve", 5..9)
}

pub fn report(trace: TraceBuilder) -> Report {
    check(&[("run.pftrace", &trace.finish())], "")
}

/// Asserts that `rule` is the one failure, and that its message has `words`.
#[track_caller]
pub fn assert_fails(trace: TraceBuilder, rule: &str, words: &str) {
    let report = report(trace);
    assert_eq!(ids(&report, Outcome::Fail), [rule]);
    let failure = find(&report, rule);
    assert!(failure.message.contains(words), "{}", failure.message);
    assert!(!failure.evidence.is_empty() && failure.cause.is_some() && failure.remedy.is_some());
}

#[track_caller]
pub fn assert_warns(trace: TraceBuilder, rule: &str) {
    let report = report(trace);
    assert_eq!((ids(&report, Outcome::Fail), ids(&report, Outcome::Warn)), (vec![], vec![rule]));
}

fn stats(buffer: Proto) -> Proto {
    proto().bytes(35, proto().bytes(1, buffer.int(12, 65_536)))
}

fn session_start(trace: TraceBuilder) -> TraceBuilder {
    trace.packet(proto().bytes(33, "")).packet(proto().int(8, 0).bytes(69, proto().int(2, 1)))
}

#[test]
fn a_healthy_trace_passes_every_rule() {
    let report = report(session_start(healthy()).packet(stats(proto())));
    assert_eq!(report.outcome.as_str(), "pass");
    assert!(report.tests[0].checks.iter().all(|check| check.outcome == Outcome::Pass));
}

#[test]
fn events_out_of_order_are_sorted_before_they_are_paired() {
    let trace = TraceBuilder::new().slice("inner", 2..3).slice("outer", 1..9).finish();
    let rows = query(&trace, "SELECT name, ts, dur, depth FROM slice ORDER BY ts");
    assert_eq!(rows, json!([["outer", 1, 8, 0], ["inner", 2, 1, 1]]));
}

#[test]
fn an_ends_arguments_join_its_begins() {
    let begin = int_arg("size", 4).raw(text_arg("path", "a"));
    let trace = TraceBuilder::new().begin_with("read", 1, begin).event(2, int_arg("size", 8).int(9, 2)).finish();
    let rows = query(&trace, "SELECT key, int_value, string_value FROM args ORDER BY key");
    assert_eq!(rows, json!([["debug.path", null, "a"], ["debug.size", 8, null]]));
}

#[test]
fn a_flow_links_slices_on_two_threads() {
    let launch = TraceBuilder::new().slice_with("launch", 1..2, flow(7));
    let trace = launch.thread(2, "gpu").slice_with("kernel", 3..4, flow(7)).slice_with("alone", 5..6, flow(8)).finish();
    let sql = "SELECT o.name, i.name FROM flow JOIN slice o ON o.id = slice_out JOIN slice i ON i.id = slice_in";
    assert_eq!(query(&trace, sql), json!([["launch", "kernel"]]));
}

/// So many that they are shared among cores. Each id has three slices, which must stay together.
#[test]
fn many_flows_all_link_their_own_slices() {
    let add = |trace: TraceBuilder, index: u64| trace.slice_with("step", 2 * index..2 * index + 1, flow(1 + index / 3));
    let trace = decode(&(0..3 * 34_001).fold(TraceBuilder::new(), add).finish());
    let expected = (0..3 * 34_001).filter(|index| index % 3 > 0).map(|index| (index - 1, index));
    assert!(trace.flows.iter().map(|flow| (flow.from.0, flow.to.0)).eq(expected));
}

/// Cores take the file in pieces, each of which ends where a packet seems to start.
#[test]
fn a_long_trace_is_read_whole_past_zeros_damage_and_packets_within_text() {
    let decoy = TraceBuilder::new().slice("decoy", 0..1).slice("decoy", 1..2).finish();
    let add = |trace: TraceBuilder, index: u64| {
        let text = if index / 1000 == 9 { decoy.repeat(4) } else { vec![b'x'; 200] };
        let trace = trace.slice_with("step", 2 * index..2 * index + 1, proto().bytes(4, proto().bytes(6, text)));
        match index {
            3000 => trace.raw(&[0; 3]),
            6000 => trace.raw(&[0xff; 5]),
            _ => trace,
        }
    };
    let file = (0..30_000).fold(TraceBuilder::new(), add).finish();
    let damage = file.windows(5).position(|bytes| bytes == [0xff; 5]).unwrap() as u64;
    for cores in [1, 5] {
        let trace = rayon::ThreadPoolBuilder::new().num_threads(cores).build().unwrap().install(|| decode(&file));
        assert!(trace.slices.ids().map(|id| trace.slices.start(id).0).eq((0..30_000).map(|index| 2 * index)));
        let counts: Vec<_> = trace.findings.iter().map(|(&rule, found)| (rule, found.count)).collect();
        assert_eq!(counts, [("file.damaged", 1), ("perfetto.quirk", 1)]);
        assert_eq!(trace.findings["file.damaged"].evidence[0].place, Place::Bytes { offset: damage, length: 5 });
    }
}

#[test]
fn siblings_of_one_name_share_a_track_unless_they_overlap() {
    let queue = |trace: TraceBuilder, uuid| trace.track(uuid, proto().int(5, 1).bytes(2, "queue"));
    let trace = queue(queue(queue(TraceBuilder::new(), 10).slice("a", 0..5), 11).slice("b", 5..9), 12).slice("c", 6..7);
    let sql = "SELECT group_concat(name) FROM slice GROUP BY track_id";
    assert_eq!(query(&trace.finish(), sql), json!([["a,b"], ["c"]]));
}

#[test]
fn a_name_may_be_interned_after_its_first_use() {
    let name = proto().bytes(12, proto().bytes(2, proto().int(1, 900).bytes(2, "late")));
    let trace = TraceBuilder::new().event(1, proto().int(9, 3).int(10, 900)).packet(name);
    assert_eq!(query(&trace.clone().finish(), NAMES), json!([["late"]]));
    assert_eq!(report(trace).outcome.as_str(), "pass");
}

#[test]
fn gzip_and_compressed_packets_give_the_same_slices() {
    let plain = healthy().finish();
    let mut zlib = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
    zlib.write_all(&plain).unwrap();
    let zstd = ruzstd::encoding::compress_to_vec(&plain[..], ruzstd::encoding::CompressionLevel::Fastest);
    let batch = |field, packed: &[u8]| proto().bytes(1, proto().bytes(field, packed)).0;
    for packed in [gzipped(&plain), batch(50, &zlib.finish().unwrap()), batch(133, &zstd)] {
        assert_eq!(query(&packed, NAMES), json!([["init"], ["solve"]]));
    }
}

/// 8 MB, which is many batches and so takes both cores. Slice `n` starts at `10 * n`, and `junk` follows slice 3,000.
fn long_trace(junk: &[u8]) -> Vec<u8> {
    let padding = "x".repeat(2000);
    let add = |trace: TraceBuilder, n: u64| {
        let trace = trace.slice_with(&format!("step {n}"), 10 * n..10 * n + 5, text_arg("padding", &padding));
        trace.raw(if n == 3000 { junk } else { &[] })
    };
    (0..4000).fold(TraceBuilder::new(), add).finish()
}

#[test]
fn a_long_trace_keeps_each_name_with_its_time_whether_packed_damaged_or_cut() {
    const INTACT: &str = "SELECT count(*) FROM slice WHERE name = 'step ' || (ts / 10) AND dur = 5";
    let (plain, damaged) = (long_trace(&[]), long_trace(&[0xff; 40]));
    let packed = gzipped(&plain);
    let without_checksum = &packed[..packed.len() - 6];
    for (bytes, failures) in
        [(&plain[..], &[][..]), (&packed, &[]), (&damaged, &["file.damaged"]), (without_checksum, &["file.truncated"])]
    {
        assert_eq!(query(bytes, INTACT), json!([[4000]]));
        assert_eq!(ids(&check(&[("long", bytes)], ""), Outcome::Fail), failures);
    }
}

#[test]
fn a_long_trace_of_distinct_names_keeps_them_all() {
    let trace = (0..90_000).fold(TraceBuilder::new(), |trace, n| trace.slice(&n.to_string(), n..n + 1));
    assert_eq!(query(&trace.finish(), "SELECT count(*) FROM slice WHERE name = ts || ''"), json!([[90_000]]));
}

#[test]
fn track_uuids_of_every_length_stay_apart() {
    let uuids = (0..64).flat_map(|bit| [1 << bit, u64::MAX >> bit]).filter(|&uuid| uuid > 1);
    let add = |trace: TraceBuilder, uuid: u64| {
        trace.track(uuid, proto().bytes(2, format!("{uuid}"))).slice(&format!("{uuid}"), 0..5)
    };
    let sql = "SELECT count(*) FROM slice JOIN track ON track.id = track_id WHERE track.name = slice.name";
    assert_eq!(query(&uuids.fold(TraceBuilder::new(), add).finish(), sql), json!([[126]]));
}

#[test]
fn a_chain_of_clocks_is_found_among_hundreds_of_others() {
    let snapshot = |first: (u64, u64), second: (u64, u64)| {
        let clock = |(id, time)| proto().int(1, id).int(2, time);
        proto().bytes(6, proto().bytes(1, clock(first)).bytes(1, clock(second)))
    };
    let chain = [snapshot((64, 0), (3, 10)), snapshot((3, 0), (5, 200)), snapshot((5, 0), (6, 3000))];
    let others = (2..300).map(|sequence| snapshot((64, 0), (3, 0)).int(10, sequence));
    let trace = others.chain(chain).fold(TraceBuilder::new(), TraceBuilder::packet);
    let instant = proto().int(8, 4).int(58, 64).bytes(11, proto().int(9, 3).int(11, 1).bytes(23, "tick"));
    assert_eq!(query(&trace.packet(instant).finish(), "SELECT ts FROM slice"), json!([[3214]]));
}

#[test]
fn a_packet_whose_inner_message_is_malformed_is_damage() {
    assert_fails(
        healthy().packet(proto().bytes(60, [0xff])).slice("later", 10..11),
        "file.damaged",
        "could not be read",
    );
}

#[test]
fn a_length_that_takes_in_the_next_packets_is_damage() {
    let swallowed = TraceBuilder::new().slice("lost", 11..12).finish();
    let packet = proto().int(8, 10).bytes(11, proto().int(9, 3)).raw(swallowed);
    assert_fails(healthy().packet(packet), "file.damaged", "could not be read");
}

#[test]
fn decoding_resumes_after_each_of_many_lengths_that_run_past_the_end() {
    let add = |trace: TraceBuilder, n| trace.raw(&[0x0a, 0xff, 0xff, 0xff, 0x7f]).slice("step", n..n + 1);
    let trace = (0..20_000).fold(TraceBuilder::new(), add).finish();
    assert_eq!(query(&trace, "SELECT count(*) FROM slice"), json!([[20_000]]));
}

#[test]
fn a_malformed_interned_argument_costs_no_name() {
    let tables = proto().bytes(3, [0xff]).bytes(2, proto().int(1, 1).bytes(2, "kept"));
    let trace = TraceBuilder::new().packet(proto().bytes(12, tables)).event(1, proto().int(9, 3).int(10, 1));
    assert_eq!(query(&trace.finish(), NAMES), json!([["kept"]]));
}

#[test]
fn a_long_key_or_category_is_not_copied_whole_for_each_use() {
    let long = "x".repeat(10_000);
    let list = (0..100).fold(proto().bytes(10, &long), |list, n| list.bytes(12, proto().int(4, n)));
    let category = proto().bytes(12, proto().bytes(1, proto().int(1, 1).bytes(2, &long)));
    let trace = TraceBuilder::new().packet(category).event(1, proto().int(9, 3).bytes(3, [1; 100]).bytes(4, list));
    let sql = "SELECT max(length(key)), max(length(category)) FROM slice JOIN args USING (arg_set_id)";
    assert_eq!(query(&trace.finish(), sql), json!([[1024, 4095]]));
}

#[test]
fn a_batch_that_does_not_unpack_is_damage() {
    assert_fails(healthy().packet(proto().bytes(50, "not zlib")), "file.damaged", "does not unpack");
}

#[test]
fn a_cut_trace_keeps_its_earlier_slices() {
    let bytes = healthy().finish();
    let cut = &bytes[..bytes.len() - 1];
    assert_eq!(query(cut, "SELECT name, dur FROM slice ORDER BY ts"), json!([["init", 5], ["solve", -1]]));
    assert_eq!(ids(&check(&[("cut", cut)], ""), Outcome::Fail), ["file.truncated", "slice.unclosed"]);
}

#[test]
fn a_cut_between_packets_shows_in_the_missing_statistics() {
    assert_fails(session_start(healthy()), "file.truncated", "before the statistics");
    let first_rank_cut = session_start(session_start(healthy())).packet(stats(proto()));
    assert_fails(first_rank_cut, "file.truncated", "before the statistics");
}

#[test]
fn decoding_resumes_after_damage() {
    for junk in [&[0xff; 40][..], &[0; 40], &[0x0a, 0xff, 0xff, 0x7f]] {
        let trace = healthy().raw(junk).slice("later", 10..11);
        assert_eq!(query(&trace.clone().finish(), NAMES), json!([["init"], ["solve"], ["later"]]));
        assert_fails(trace, "file.damaged", &format!("byte {}", healthy().finish().len()));
    }
}

#[test]
fn an_empty_trace_fails_and_an_unrelated_file_is_only_listed() {
    assert_fails(TraceBuilder::new(), "trace.empty", "no event");
    assert_eq!(ids(&check(&[("perfetto-trace-0.proto", b"")], ""), Outcome::Fail), ["trace.empty"]);
    let unrelated = check(&[("schema.proto", b"\nsyntax = \"proto3\";\n")], "");
    assert_eq!((unrelated.outcome.as_str(), unrelated.unrecognised), ("skip", vec!["schema.proto".to_owned()]));
}

#[test]
fn a_full_buffer_of_either_policy_is_data_loss() {
    assert_fails(
        healthy().packet(stats(proto().int(18, 3))),
        "trace.data-loss",
        "64.0 KiB trace buffer filled and discarded 3",
    );
    assert_fails(healthy().packet(stats(proto().int(3, 2))), "trace.data-loss", "overwrote 2");
    assert_fails(healthy().packet(stats(proto().int(19, 1))), "trace.data-loss", "outran");
    assert_fails(healthy().packet(proto().bytes(35, proto().int(15, 2))), "trace.data-loss", "final flush");
}

#[test]
fn the_time_that_a_full_buffer_lost_is_evidence() {
    let stopped = proto().int(8, 100).bytes(69, proto().int(5, 1));
    let report = report(session_start(healthy()).packet(stopped).packet(stats(proto().int(18, 1))));
    let lost = find(&report, "trace.data-loss").evidence[0].partner.as_ref().unwrap();
    assert_eq!(lost.place, Place::Span { track_id: None, ts: Ns(9), dur: Ns(91) });
}

#[test]
fn one_ranks_loss_is_not_hidden_by_the_next_rank() {
    let merged = session_start(session_start(healthy()).packet(stats(proto().int(18, 1)))).packet(stats(proto()));
    assert_fails(merged, "trace.data-loss", "discarded 1");
}

#[test]
fn dropped_packets_and_lost_state_are_data_loss() {
    assert_fails(healthy().packet(proto().int(42, 1).int(13, 1)), "trace.data-loss", "lost packets");
    let headless = proto().int(10, 2).int(42, 1).int(13, 2).int(8, 1).bytes(11, proto().int(9, 3));
    assert_fails(healthy().packet(headless), "trace.data-loss", "1 packet of writer 2");
}

#[test]
fn a_sequence_id_that_the_next_rank_reuses_is_no_loss() {
    let reused = healthy().packet(proto().int(42, 1).int(87, 1).int(13, 1));
    assert_eq!(report(reused).outcome.as_str(), "pass");
}

#[test]
fn an_unclosed_slice_fails_and_the_remedy_shows_its_waiver() {
    assert_fails(healthy().begin("exit", 10), "slice.unclosed", "`exit` never ends");
    let trace = healthy().begin("exit", 10).finish();
    let remedy = find(&check(&[("t", &trace)], ""), "slice.unclosed").remedy.clone().unwrap();
    let waived = check(&[("t", &trace)], &remedy[remedy.find("allow =").unwrap()..]);
    assert_eq!((waived.outcome.as_str(), ids(&waived, Outcome::Warn)), ("pass", vec!["slice.unclosed"]));
}

#[test]
fn a_surplus_end_fails_unless_it_is_an_mpi_ranks_only_one() {
    assert_fails(healthy().end(10), "slice.stray-end", "main 1 has no begin");
    let rank = healthy().slice("MPI_Init", 10..11).end(12);
    assert_warns(rank.clone(), "perfetto.quirk");
    assert_fails(rank.end(13), "slice.stray-end", "1 more");
}

#[test]
fn ids_that_are_never_defined_fail() {
    let instant = || proto().int(9, 3);
    assert_fails(healthy().event(10, instant().int(10, 7)), "trace.unresolved-id", "name 7");
    assert_fails(healthy().event(10, instant().int(3, 7)), "trace.unresolved-id", "category 7");
    assert_fails(healthy().event(10, proto().int(9, 4).int(30, 1)), "trace.unresolved-id", "counter track 1");
    assert_fails(healthy().track(5, proto().int(5, 99)).slice("orphan", 1..2), "trace.unresolved-id", "parent 99");
    assert_fails(healthy().track(5, proto().int(5, 5)).slice("loop", 1..2), "trace.unresolved-id", "parent 5");
    let snapshot = proto().bytes(6, proto().bytes(1, proto().int(1, 6).int(2, 0)));
    let foreign = proto().int(8, 1).int(58, 200).bytes(11, instant());
    assert_fails(healthy().packet(snapshot).packet(foreign), "trace.unresolved-id", "clock 200");
}

#[test]
fn an_event_with_no_usable_time_or_value_fails() {
    assert_fails(
        healthy().counter(9, "watts", &[1.0]).event(5, proto().int(9, 4)),
        "perfetto.invalid-event",
        "no value",
    );
    assert_fails(healthy().packet(proto().bytes(11, proto().int(9, 3))), "perfetto.invalid-event", "no timestamp");
    assert_fails(healthy().event(u64::MAX, proto().int(9, 3)), "perfetto.invalid-event", "negative");
}

#[test]
fn quirks_of_healthy_profilers_only_warn() {
    assert_warns(healthy().raw(&[0]).slice("later", 10..11), "perfetto.quirk");
    assert_warns(healthy().counter(9, "bytes", &[1.0]).event(u64::MAX, proto().int(9, 4)), "perfetto.quirk");
}

#[test]
fn a_slice_cut_short_by_its_parents_end_warns() {
    let crossed = healthy().begin("outer", 10).begin("inner", 11).event(12, proto().int(9, 2).bytes(23, "outer"));
    assert_warns(crossed.slice("next", 20..21), "slice.crossed");
}

#[test]
fn packets_of_other_kinds_are_counted() {
    let trace = healthy().packet(proto().bytes(7, "")).packet(proto().bytes(7, ""));
    assert_warns(trace.clone(), "trace.undecoded");
    assert_eq!(find(&report(trace), "trace.undecoded").message, "not decoded: 2 packets with TracePacket field 7");
}

#[test]
fn what_the_service_discarded_over_its_life_is_not_this_traces_loss() {
    assert_eq!(report(healthy().packet(proto().bytes(35, proto().int(8, 3).int(9, 1)))).outcome.as_str(), "pass");
}

#[test]
fn an_end_before_its_begin_is_one_reversed_slice() {
    let trace = healthy().begin("tiny", 20).end(19).slice("next", 30..31);
    assert_fails(trace, "slice.negative-duration", "`tiny` ends 1 ns before it starts");
    let two_writers = TraceBuilder::new().begin("first", 0).begin("second", 9).end(8).end(12);
    assert_eq!(query(&two_writers.finish(), "SELECT name, dur FROM slice"), json!([["first", 8], ["second", 3]]));
}

#[test]
fn an_integer_counter_keeps_every_digit_through_its_sums() {
    let declared = TraceBuilder::new().track(9, proto().bytes(8, proto().int(5, 1)));
    let trace = declared.event(1, proto().int(9, 4).int(30, 1 << 53)).event(2, proto().int(9, 4).int(30, 1));
    assert_eq!(query(&trace.finish(), "SELECT value FROM counter"), json!([[1_i64 << 53], [(1_i64 << 53) + 1]]));
}

#[test]
fn a_sequence_id_may_be_zero_and_must_be_there() {
    let instant = proto().int(8, 10).bytes(11, proto().int(9, 3));
    assert_eq!(report(healthy().packet(instant.clone().int(10, 0))).outcome.as_str(), "pass");
    assert_fails(healthy().raw(&proto().bytes(1, instant).0), "perfetto.invalid-event", "no sequence id");
}

#[test]
fn a_trace_of_nothing_but_other_kinds_is_not_checked() {
    let other_kinds = TraceBuilder::new().packet(proto().bytes(7, ""));
    let unread = report(other_kinds.clone());
    assert_eq!((unread.outcome.as_str(), find(&unread, "trace.empty").outcome), ("skip", Outcome::NotChecked));
    assert_fails(other_kinds.packet(stats(proto().int(18, 3))), "trace.data-loss", "discarded 3");
}
