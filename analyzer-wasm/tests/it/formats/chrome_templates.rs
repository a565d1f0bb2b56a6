//! The reader compares each event with earlier ones. What it finds must not depend on them.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use super::health;
use crate::support::{complaints, query};

const VALID: [&str; 12] =
    ["0", "7", "105", "199", "-105", "1.05", "1e05", r#""105""#, r#""1x5""#, "[105, 1]", "[199, 10]", "[105, [1]]"];
const INVALID: [&str; 8] = ["005", "1x5", "1\x005", "10.", "-005", "1.x5", "[005, 1]", "[105, 1}"];

fn events(values: &[(&str, &str)]) -> Vec<u8> {
    let event = |(index, (name, value))| {
        format!(r#"{{"ph":"X","name":"{name}","ts":{index},"dur":1,"args":{{"a":{value},"b":1}}}}"#)
    };
    let events: Vec<_> = values.iter().copied().enumerate().map(event).collect();
    format!("[{}{:32}]", events.join(","), "").into_bytes()
}

#[test]
fn a_value_that_is_not_kept_must_still_be_json() {
    for before in VALID {
        let outcome = |value| complaints(&health(events(&[("a", before), ("a", before), ("a", value)]))).0.join(" ");
        VALID.into_iter().for_each(|value| assert_eq!(outcome(value), "", "{before} {value}"));
        INVALID.into_iter().for_each(|value| assert_eq!(outcome(value), "file.damaged", "{before} {value}"));
    }
}

#[test]
fn the_limit_on_nesting_is_the_same_after_a_similar_event() {
    for (depth, failure) in [(1022, None), (1023, Some(&"file.damaged"))] {
        let deep = "[".repeat(depth) + &"]".repeat(depth);
        for before in [&[][..], &[("a", "7"), ("a", "7")]] {
            assert_eq!(complaints(&health(events(&[before, &[("a", &deep)]].concat()))).0.first(), failure);
        }
    }
}

proptest! {
    #![proptest_config(Config { cases: 32, rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Config::default() })]

    #[test]
    fn the_events_of_a_loop_keep_their_own_arguments(
        body in prop::collection::vec((prop::sample::select(vec!["a", "b", "ab"]), prop::sample::select(&VALID)), 1..8),
        odd in (0..20_usize, prop::sample::select(&VALID)),
    ) {
        let mut all = body.repeat(20);
        all[odd.0].1 = odd.1;
        let sql = "SELECT name, key, display_value FROM slice JOIN args USING (arg_set_id) ORDER BY ts, key";
        let alone = |event| query(&events(&[event]), sql).as_array().unwrap().clone();
        let rows: std::collections::HashMap<_, _> = all[..20].iter().chain(&body).map(|&it| (it, alone(it))).collect();
        prop_assert_eq!(query(&events(&all), sql), Value::from_iter(all.iter().flat_map(|event| rows[event].clone())));
    }
}

/// More text and more kinds of event than a parser remembers.
#[test]
fn a_trace_that_never_repeats_is_the_same_on_any_number_of_cores() {
    let event = |index| json!({"ph": "X", "ts": index, "dur": 1, "name": format!("{index:0>2000}"), "args": {format!("k{index}"): index}});
    let file = Value::from_iter((0..6000).map(event)).to_string();
    let sql = "SELECT count(*) FROM slice JOIN args USING (arg_set_id) \
               WHERE id = int_value AND CAST(name AS INT) = id AND key = 'args.k' || id";
    for cores in [1, 5] {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(cores).build().unwrap();
        assert_eq!(pool.install(|| query(file.as_bytes(), sql)), json!([[6000]]));
    }
}
