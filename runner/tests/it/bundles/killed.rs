//! Runs that end before their time.

use std::process::Stdio;
use std::time::{Duration, Instant};

use super::{Job, ids, outcomes};
use crate::support::stderr;

/// Tests run in order, so the start of each shows that those before it had finished.
fn job_of_tests_that_note_their_start(count: usize) -> Job {
    let names: Vec<String> = (0..count).map(|index| format!("test-{index}")).collect();
    let script = "echo >> $JOB/started; cp $JOB/trace.json .";
    Job::new(&names.iter().map(|name| (name.as_str(), script)).collect::<Vec<_>>())
}

/// `TRACEVET_KILLS=200` makes it a long test.
#[test]
fn a_run_that_is_killed_at_any_moment_loses_no_finished_test() {
    const TESTS: usize = 8;
    let kills: u32 = std::env::var("TRACEVET_KILLS").map_or(12, |kills| kills.parse().unwrap());
    let job = job_of_tests_that_note_their_start(TESTS);
    let start = Instant::now();
    job.shell("tracevet run -j 1 --out out", 0);
    let whole_run = start.elapsed();

    for kill in 0..kills {
        job.write("started", "");
        let mut run = job.command("exec tracevet run -j 1 --out out");
        let mut run = run.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        // Multiples of the golden ratio spread evenly, in no order.
        std::thread::sleep(whole_run.mul_f64((f64::from(kill) * 0.618_034).fract()));
        run.kill().unwrap();
        run.wait().unwrap();
        // The test that was running ends by itself.
        std::thread::sleep(Duration::from_millis(30));

        let started = std::fs::read(job.path("started")).unwrap().len();
        let checked = job.command("tracevet check out --json").output().unwrap();
        let report = serde_json::from_slice(&checked.stdout).unwrap_or_else(|_| panic!("{}", stderr(&checked)));
        let passed = outcomes(&report).iter().take_while(|outcome| **outcome == "pass").count();
        assert!(passed + 1 >= started, "{started} had started: {report:#}");
        assert!(started == 0 || passed <= started, "the run before it shows through: {report:#}");
        assert_eq!(checked.status.success(), passed == TESTS);
        job.shell("tracevet check out/bundle.zip", 0);
    }
}

#[test]
fn a_write_that_fails_keeps_the_finished_tests_and_the_earlier_bundle() {
    let fill = "for n in 1 2 3; do head -c 60000 /dev/urandom > $n; done";
    let job = Job::new(&[("first", "cp $JOB/trace.json ."), ("second", fill)]);
    job.shell("tracevet run --out out; cp out/bundle.zip earlier.zip", 0);
    // Each file fits below the limit, but their zip does not.
    let refused = job.shell("trap '' XFSZ; ulimit -f 100; tracevet run --out out", 2);

    assert!(stderr(&refused).contains("cannot write"), "{}", stderr(&refused));
    assert_eq!(outcomes(&job.report("cmp earlier.zip out/bundle.zip; tracevet check out --json", 0)), ["pass", "pass"]);
}

#[test]
fn a_killed_runs_folder_becomes_a_report() {
    let job = Job::new(&[("first", "cp $JOB/trace.json ."), ("killer", "kill -9 $(cat $JOB/pid)"), ("never", "true")]);
    job.shell("bash -c 'echo $$ > pid; exec tracevet run -j 1 --out out' || exit 9", 9);
    let report = job.report("tracevet check out --out out --json", 1);

    assert_eq!(
        (outcomes(&report), ids(&report["tests"][2], "fail")),
        (vec!["pass", "fail", "fail"], vec!["run.unfinished"])
    );
    assert_eq!(job.report("tracevet check out/report.html --json", 1), report);
}

#[test]
fn a_second_run_into_a_busy_folder_is_refused() {
    let job = Job::new(&[("first", "cd $JOB; ! tracevet run --out out 2> refusal")]);
    job.shell("tracevet run --out out; grep 'another tracevet is writing' refusal", 0);
}
