//! Fault injection: real runs of the demo's workload, each with one fault planted, and the cause that it gets.

use super::launchers::with_mpi;
use super::project::{BARE, Project, Ran};

const DEMO: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/demo");
/// `scripts/build-workloads` builds it.
const PIPELINE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../target/tools/release/pipeline");

/// `[defaults]` for the workload under Perfetto's SDK.
pub fn workload() -> String {
    format!("profiler = '{DEMO}/perfetto-sdk.toml'\ntarget = '{PIPELINE}'\nmodes = ['discard']\n")
}

const CHECKS: &str = "check = [
    { modes = ['discard', 'ring'], slices = { name = 'read_block', category = 'io', count = 200 } },
    { modes = ['discard', 'ring'], slices = { name = 'checksum', category = 'compute', parent = 'filter_block', count = 200 } },
]";

fn shell(script: &str) -> String {
    format!("target = 'sh'\nargs = ['-c', '''{script}''', '{PIPELINE}']")
}

#[track_caller]
fn assert_cause(ran: &Ran, test: &str, id: &str, words: &str) {
    let (found, report) = (&ran.test(test)["diagnosis"], ran.test(test));
    let said = format!("{} {}", found["message"], found["remedy"]);
    assert!(found["id"] == id && said.contains(words), "{test} should be {id} with {words:?}: {report:#}");
    assert_eq!(found["explains"].as_array().unwrap().len(), ran.checks(test, "fail").len(), "{report:#}");
}

#[test]
fn each_planted_fault_gets_its_own_leading_cause_and_a_healthy_run_gets_none() {
    let flag = |flag: &str| format!("args = ['{flag}']");
    let faults = [
        (
            "buffer-full",
            "env.TRACE_BUFFER_KB = 32".into(),
            "are there because the 32.0 KiB trace buffer filled and discarded",
        ),
        ("buffer-full", "env.TRACE_BUFFER_KB = 32\nmodes = ['ring']".into(), "Raise TRACE_BUFFER_KB, which is 32"),
        ("crash", flag("--abort"), "SIGABRT before the profiler had written its files"),
        ("killed", shell("$0 --hang & kill -KILL $!; wait $!"), "SIGKILL"),
        ("timeout", flag("--hang") + "\ntimeout = '500ms'", "timed out"),
        ("not-enabled", "env.TRACE_CATEGORIES = 'io'".into(), "`checksum` is missing because TRACE_CATEGORIES"),
        ("call-renamed", flag("--fast-checksum"), "`checksum_fast` takes its place (200 calls)"),
        ("call-moved", flag("--nest-checksum"), "inside `verify`"),
        ("threads-still-running", flag("--hang-uploader"), "`upload_manifest`"),
        ("exit-inside-region", flag("--save-in-region"), "main thread"),
        ("exit-code", "env.TRACE_FILL_POLICY = 'other'".into(), "exited with code 1"),
        ("disk-full", "env.TRACE_FILE = '/dev/full'".into(), "disk was full"),
        ("file-cut", shell("trap '' XFSZ; ulimit -f 40; $0 2>/dev/null; true"), "trace.pftrace is cut short"),
        ("not-started", "target = 'never-built'".into(), "never-built"),
        ("library-missing", "target = 'needs-library'".into(), "libgone.so"),
    ];
    let tests = faults.iter().enumerate().map(|(index, fault)| format!("[[test]]\nname = 't{index}'\n{}\n", fault.1));
    let tests: String = tests.collect();
    let project = Project::new(&format!(
        "[defaults]\n{}mode_in_name = false\n{CHECKS}\n[[test]]\nname = 'healthy'\n{tests}",
        workload()
    ));
    project.write("main.c", "int main(void) { return 0; }");
    let build =
        "cc -shared main.c -o libgone.so && cc main.c -L. -Wl,--no-as-needed -lgone -o needs-library && rm libgone.so";
    assert!(project.command("sh").args(["-c", build]).status().unwrap().success());

    let ran = project.run(&["-j", "2"]).exited(1);
    assert!(ran.test("healthy")["outcome"] == "pass" && ran.test("healthy")["diagnosis"].is_null());
    for (index, (id, _, words)) in faults.iter().enumerate() {
        assert_cause(&ran, &format!("t{index}"), id, words);
    }
    assert!(ran.text.contains("The trace buffer filled (2 tests)"), "{}", ran.text);
}

#[test]
fn a_background_process_that_crashes_is_not_taken_for_the_program() {
    let background = "background.command = ['sh', '-c', 'until [ -e go ]; do sleep 0.05; done; kill -SEGV $$']";
    let wait = "args = ['-c', 'touch go; while grep -qs \"^State:.[RSD]\" /proc/{pid}/status; do sleep 0.05; done']";
    let ran = Project::new(&format!("[[test]]\nname = 't'\ntarget = 'sh'\n{background}\n{wait}")).run(&[]).exited(1);
    assert_cause(&ran, "t-sampling", "crash", "the background process crashed with SIGSEGV");
}

#[test]
fn rocpd_rules_with_no_database_name_the_setting_that_is_off() {
    let test = "[[test]]\nname = 't'\ntarget = 'true'\nenv.ROCPROFSYS_USE_ROCPD = 'OFF'\n";
    let project = Project::new(&format!("{test}check = [{{ rocpd_rules = ['rules.json'] }}]"));
    project.write(
        "rules.json",
        r#"{"required_tables": [{"name": "rocpd_string", "required_columns": ["id"], "min_rows": 1}]}"#,
    );
    assert_cause(&project.run(&[]).exited(1), "t-sampling", "not-enabled", "Set ROCPROFSYS_USE_ROCPD=ON");
}

#[test]
fn the_baseline_clears_or_accuses_the_profiler() {
    let tests = "[[test]]\nname = 'always'\nargs = ['--abort']\n[[test]]\nname = 'traced'\n";
    let only_traced = shell(r#"[ -z "$TRACE_FILE" ] || exec $0 --abort; $0"#);
    let suite =
        format!("[defaults]\n{}{tests}{only_traced}", workload().replace("['discard']", "['baseline', 'discard']"));
    let ran = Project::new(&suite).run(&[]).exited(1);
    assert_cause(&ran, "always-baseline", "program-fails", "no profiler attached");
    assert_cause(&ran, "always-discard", "program-fails", "the profiler is not to blame");
    assert_cause(&ran, "traced-discard", "crash", "suspect the profiler");
}

#[test]
fn a_plain_command_that_fails_is_compared_with_no_profiler() {
    let ran = Project::new(&format!("{BARE}[[test]]\nname = 'judge'\nargs = ['-c', 'exit 3']")).run(&[]).exited(1);
    assert_cause(&ran, "judge", "exit-code", "No profiler was attached");
}

#[test]
fn the_cause_of_a_failed_script_is_its_last_exception_unless_it_went_on() {
    let test =
        |name, script| format!("[[test]]\nname = '{name}'\ntarget = 'python3'\nargs = ['-uc', '''{script}''']\n");
    let caught = "import atexit, sys, traceback\ntry: {}[0]\nexcept KeyError: traceback.print_exc()\n";
    let tests = [
        test("raises", format!("{caught}atexit.register(print, \"done\")\n1 / 0")),
        test("goes-on", format!("{caught}print(\"step\\n\" * 200)\nsys.exit(\"no input\")")),
    ];
    let ran = Project::new(&format!("{BARE}{}", tests.concat())).run(&[]).exited(1);
    assert_cause(&ran, "raises", "exit-code", "its log has the exception ZeroDivisionError: division by zero");
    assert_cause(&ran, "raises", "exit-code", "its log ends with: done");
    assert_cause(&ran, "goes-on", "exit-code", "its log ends with: no input");
}

#[test]
fn under_real_mpi_a_dead_rank_and_a_shared_file_are_told_apart() {
    let own_file = "TRACE_FILE=$TRACE_FILE-$OMPI_COMM_WORLD_RANK";
    let dies = shell(&format!("[ $OMPI_COMM_WORLD_RANK = 1 ] && f=--abort || f=--hang; {own_file} exec $0 $f"));
    let tests = format!("[[test]]\nname = 'shared'\n[[test]]\nname = 'dead'\n{dies}");
    let ran = with_mpi(&format!("{}procs = 2\n{tests}", workload())).run(&[]).exited(1);
    assert_cause(&ran, "shared", "shared-file", "2 ranks ended well and left one trace.pftrace");
    assert_cause(&ran, "dead", "rank-died", "rank 1 died of SIGABRT");
}

#[test]
#[ignore = "needs the shared corpus"]
fn each_faulty_recording_gets_its_cause_when_replayed() {
    let corpus = std::env::var("TRACEVET_SHARED").unwrap() + "/corpus/faulty";
    let replays = [
        ("buffer-full-discard", "buffer-full", "ROCPROFSYS_PERFETTO_BUFFER_SIZE_KB, which is 64"),
        ("buffer-full-ring-buffer", "buffer-full", "overwrote"),
        ("ci-timeout", "timeout", "timed out"),
        ("mpi-rank-segfault", "rank-died", "rank 1 died of SIGSEGV"),
        ("mpi-rocpd-overwritten", "shared-file", "2 processes wrote rocpd.db"),
        ("segfault", "crash", "SIGSEGV"),
        ("sigint", "killed", "SIGINT"),
        ("sigkill", "killed", "SIGKILL before"),
        ("sigterm", "killed", "SIGTERM before"),
        ("unclosed-ci-abort", "open-calls-abort", "8 calls had begun"),
        ("unclosed-exit", "exit-inside-region", "exit(0)"),
        ("unclosed-idle-threads", "threads-still-running", "2 threads"),
    ];
    let test = |(name, ..): &(&str, &str, &str)| {
        let ranks = match *name {
            "mpi-rank-segfault" => "launcher = 'mpi'\nprocs = 3",
            "mpi-rocpd-overwritten" => "launcher = 'mpi'\nprocs = 2\nenv.ROCPROFSYS_USE_ROCPD = 'ON'",
            _ => "",
        };
        format!("[[test]]\nname = '{name}'\nenv.STAND_IN_RECORDING = '{corpus}/{name}'\n{ranks}\n")
    };
    let defaults = "profiler = 'rocprof-sys'\n[defaults]\ntarget = 'true'\nmode_in_name = false\n";
    let project = Project::new(&format!("{defaults}{}", replays.iter().map(test).collect::<String>()));
    // The recordings hold their launcher's own lines and exit code.
    project.script("bin/mpiexec", r#"[ "$1" = -n ] || exit 1; shift 2; exec "$@""#);
    let ran = project.run(&["-j", "2"]).exited(1);
    replays.iter().for_each(|(name, id, words)| assert_cause(&ran, name, id, words));
}
