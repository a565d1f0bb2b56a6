//! Upstream's transpose, MPI, rank-filter, Python, causal and config tests, as `examples/rocprof-sys` has them.

use super::launchers::with_mpi;
use super::project::{Project, Ran, STAND_IN};

const REPOSITORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
const PROGRAMS: &str = "install/share/rocprofiler-systems/examples";
const RULES: &str = "install/share/rocprofiler-systems/tests/rocpd-validation-rules";

/// The suite, and a copy of the stand-in for a whole install in which each of its programs makes `calls`.
fn installed(suite: &str, programs: &str, calls: &str) -> Project {
    let project = with_mpi("").with("ROCPROFSYS_INSTALL_DIR", "install");
    project.write("tracevet.toml", &format!("include = '{REPOSITORY}/examples/rocprof-sys/{suite}.toml'"));
    shell(&project, &format!("cp -R '{STAND_IN}-install' install"));
    for program in programs.split_whitespace() {
        project.script(&format!("{PROGRAMS}/{program}"), &format!("for call in {calls}; do echo call $call; done"));
    }
    project
}

fn shell(project: &Project, script: &str) {
    assert!(project.command("sh").args(["-ec", script]).status().unwrap().success(), "{script}");
}

/// A host on which rocprof-sys writes databases, which satisfy each of the rule files.
fn with_gpu(project: Project, arch: &str, rule_files: &str) -> Project {
    project.script("rocm/bin/rocminfo", &format!("echo '  Name: {arch}'"));
    project.write("rocm/.info/version", "7.1.0");
    let script = format!(
        "python3 '{REPOSITORY}/tools/make_rocpd.py' rocpd.db
         for name in {rule_files}; do install -D '{REPOSITORY}/tools/rocpd-rules.json' {RULES}/$name.json; done"
    );
    shell(&project, &script);
    let root = project.root.display().to_string();
    project.with("ROCM_PATH", &format!("{root}/rocm")).with("STAND_IN_DATABASE", &format!("{root}/rocpd.db"))
}

#[track_caller]
fn all_pass(project: &Project, args: &[&str], tests: usize) -> Ran {
    let ran = project.run(&[&["-j", "2", "--share-gpus", "--fail-on-skip"], args].concat()).exited(0);
    assert_eq!(ran.outcomes().len(), tests);
    ran
}

/// The one test that matches `pattern` fails under a profiler with this fault, and `check` says so.
#[track_caller]
fn catches(project: &Project, pattern: &str, fault: &str, check: &str) {
    let mut command = project.tracevet(&["run", "--json", "--unpacked", "-k", pattern]);
    let ran = Ran::of(&command.env("STAND_IN_FAULT", fault).output().unwrap()).exited(1);
    assert_eq!(ran.outcomes().len(), 1, "{pattern}");
    ran.has(ran.json["tests"][0]["name"].as_str().unwrap(), "fail", check);
}

fn transpose(arch: &str) -> Project {
    let rules = "default-rules transpose/validation-rules transpose/amd-smi-rules transpose/cpu-metrics-rules \
                 transpose/timer-sampling-rules transpose/sdk-metrics-rules";
    with_gpu(installed("transpose", "transpose", "'rocm_hip_api hipMemcpy'"), arch, rules)
}

#[test]
fn transpose_needs_its_hip_calls_loops_and_live_counters() {
    let project = transpose("gfx942");
    all_pass(&project, &[], 14).has("transpose-sampling", "pass", "rocpd_rules");
    catches(&project, "^transpose-sampling", "misses-hipMemcpy", "slices");
    catches(&project, "loops-binary", "misses-loops", "output");
    catches(&project, "rocprofiler-sampling", "dead-TA_TA_BUSY", "counters");
}

#[test]
fn transpose_asks_each_gpu_for_its_own_counters() {
    for (arch, counters, own) in [("gfx90a", 1, "SQ_WAVES"), ("gfx1250", 4, "TX_VCA_VCA_BUSY")] {
        let project = transpose(arch);
        let ran = all_pass(&project, &["-k", "rocprofiler-sampling"], 1);
        let checks = ran.checks("transpose-rocprofiler-sampling", "pass");
        assert_eq!(checks.iter().filter(|check| check.starts_with("counters")).count(), counters);
        catches(&project, "rocprofiler-sampling", &format!("dead-{own}"), "counters");
    }
}

fn mpi(suite: &str) -> Project {
    let programs = "mpi-example mpi-all2all mpi-allgather mpi-allreduce mpi-bcast mpi-reduce mpi-scatter-gather \
                    mpi-send-recv";
    let calls = "'mpi MPI_Init_thread' 'pthread pthread_create' 'mpi MPI_Comm_size' 'mpi MPI_Comm_rank' \
                 'mpi MPI_Barrier' 'mpi MPI_Alltoall'";
    installed(suite, programs, calls)
}

#[test]
fn mpi_needs_every_ranks_files_their_merge_and_the_wrapped_calls() {
    let project = mpi("mpi");
    // The other programs of `mpip` differ only in their names.
    all_pass(&project, &["--exclude", "mpip-mpi-(all[a-z]|[^a])"], 12);
    catches(&project, "^mpi-sys-run", "silent-rank-1", "run.missing-output: rank 1 left no");
    catches(&project, "merge-binary", "no-merge-script", "output");
    catches(&project, "flat-binary", "misses-MPI_Barrier", "timemory");
}

#[test]
fn rank_filters_decide_who_writes_and_who_prints() {
    let project = with_gpu(mpi("rank-filter"), "gfx942", "");
    all_pass(&project, &[], 10);
    catches(&project, "mixed", "ignores-output-filter", "run.missing-output: ranks 1");
    catches(&project, "mixed", "ignores-logs-filter", "output");
    catches(&project, "invalid", "silent-rank-2", "files");
}

#[test]
fn python_needs_its_call_trees_annotations_and_config_files() {
    let rules = "python/python-builtin-rules python/python-builtin-annotated-rules python/python-source-rules";
    let project = with_gpu(installed("python", "", ""), "gfx942", rules);
    let bindings = "version=$(python3 -c 'import sys; print(sys.version_info.minor)')
                    touch install/lib/python/site-packages/rocprofsys/libpyrocprofsys.cpython-3$version-x86_64.so
                    mkdir -p rocm/lib/python3.$version/site-packages";
    shell(&project, bindings);
    let without_roctx = project.run(&["-k", "source"]).exited(77);
    assert!(without_roctx.text.contains("has no module roctx"), "{}", without_roctx.text);

    shell(&project, "cd rocm/lib/python3.*/site-packages; touch roctx.py");
    all_pass(&project, &[], 13);
    catches(&project, "builtin-3", "misplaces-nodes", "timemory");
    catches(&project, "source", "misplaces-nodes", "timemory");
    catches(&project, "builtin-3", "swaps-annotations", "slices");
    catches(&project, "builtin-annotated", "swaps-annotations", "slices");
    catches(&project, "inefficient-3", "ignores-exclusions", "output");
    catches(&project, "noprofile-3", "ignores-exclusions", "output");
    catches(&project, "flag-and-env", "ignores-config", "files");
}

fn causal() -> Project {
    let programs = "causal-cpu-rocprofsys causal-cpu-rocprofsys-ndebug causal-both-rocprofsys lulesh-rocprofsys \
                    lulesh-rocprofsys-ndebug";
    installed("causal", programs, "")
}

#[test]
fn causal_needs_its_experiments_and_their_speedups() {
    let project = causal();
    all_pass(&project, &[], 14);
    catches(&project, "func-slow", "blames-the-wrong-code", "speedup");
    catches(&project, "line-113", "blames-the-wrong-code", "speedup");
}

#[test]
fn a_bad_config_file_must_stop_the_profiler_whichever_program_is_there() {
    for (built, program) in [("parallel-overhead", "parallel-overhead"), ("", "ls")] {
        let project = installed("config", built, "");
        assert!(all_pass(&project, &[], 2).commands("config-missing")[0].ends_with(&format!("-- {program}")));
        catches(&project, "invalid", "ignores-config", "run.expected-failure");
    }
}

#[test]
#[ignore = "needs the shared corpus"]
fn real_recordings_pass_the_tests_that_they_fit_and_faulty_ones_fail() {
    let corpus = std::env::var("TRACEVET_SHARED").unwrap() + "/corpus";
    let replay = |project: Project, test: &str, recording: &str| {
        shell(&project, &format!("rm -r install/bin; ln -s '{STAND_IN}/bin' install/bin"));
        project.with("STAND_IN_RECORDING", &format!("{corpus}/{recording}")).run(&["--exact", test])
    };
    replay(mpi("mpi"), "mpi-binary-rewrite", "runs/rocprofsys-1.2.0-mpi-binary-rewrite").exited(0);
    replay(mpi("mpi"), "mpi-perfetto-merge-binary-rewrite", "runs/rocprofsys-1.2.0-mpi-binary-rewrite").exited(0);
    replay(mpi("mpi"), "mpi-sampling", "runs/rocprofsys-1.2.0-mpi-sampling").exited(0);
    replay(mpi("mpi"), "mpi-sys-run", "faulty/mpi-rank-segfault").exited(1).has("mpi-sys-run", "fail", "run.rank-died");
    replay(mpi("rank-filter"), "rank-filter-no-filter", "runs/rocprofsys-1.2.0-mpi").exited(0);
    let filtered = "rank-filter-mixed-env-output-cli-logs";
    let unfiltered = replay(mpi("rank-filter"), filtered, "runs/rocprofsys-1.2.0-mpi").exited(1);
    unfiltered.has(filtered, "fail", "run.missing-output").has(filtered, "fail", "output");
    replay(causal(), "causal-cpu-rocprofsys-function", "runs/rocprofsys-1.2.0-causal").exited(0);
    replay(causal(), "causal-cpu-rocprofsys-function", "runs/rocprofsys-1.2.0-sys-run").exited(1);
}
