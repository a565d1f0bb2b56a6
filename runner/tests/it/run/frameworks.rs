//! The `pytorch` and `jax` profilers and `torchrun`, on the real frameworks and the CPU.

use super::project::{Project, Ran};

const EXAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../examples");
/// `scripts/setup` installs it there.
const PYTORCH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../.venv/pytorch/bin");

fn with_pytorch(suite: &str) -> Project {
    let project = Project::new(&format!("profiler = 'pytorch'\ndefaults.mode_in_name = false\n{suite}"));
    let settings = [("GLOO_SOCKET_IFNAME", "lo"), ("CUDA_VISIBLE_DEVICES", ""), ("PYTHONDONTWRITEBYTECODE", "1")];
    settings.iter().fold(project.with_tools(PYTORCH), |project, (name, value)| project.with(name, value))
}

fn outputs(ran: &Ran, test: &str) -> Vec<String> {
    let names = ran.test(test)["files"].as_array().unwrap().iter().map(|file| file["name"].as_str().unwrap());
    names.filter(|name| !name.starts_with("log:")).map(str::to_owned).collect()
}

#[test]
fn pytorchs_example_passes_with_and_without_profiler_code_and_on_four_ranks() {
    let project = with_pytorch("");
    let ran = project.run(&[&format!("{EXAMPLES}/pytorch")]).exited(0);
    assert_eq!(ran.outcomes(), ["no-profiler-code:pass", "own-schedule:pass", "four-ranks:pass"]);
    assert_eq!(outputs(&ran, "own-schedule"), ["rank-0.pt.trace.json"]);
    let trace = project.read("tracevet-out/tests/four-ranks/output/rank-3.pt.trace.json");
    let ranks = serde_json::from_str::<serde_json::Value>(&trace).unwrap()["distributedInfo"].take();
    assert_eq!([&ranks["rank"], &ranks["world_size"]], [3, 4]);
    assert!(project.record("four-ranks")["gpu_traces"].is_null());
}

#[test]
fn a_slow_rank_of_four_is_named_with_what_it_was_doing() {
    let ran = with_pytorch("").run(&[&format!("{EXAMPLES}/pytorch"), "--exact", "four-ranks", "--env", "SLOW_RANK=2"]);
    let warnings = ran.exited(0).checks("four-ranks", "warn").join("\n");
    assert!(warnings.starts_with("ranks.straggler: rank 2 ") && warnings.contains("load_batch"), "{warnings}");
}

#[test]
fn each_trace_of_a_scripts_own_profiler_is_kept_once_and_ours_gives_way() {
    let project = with_pytorch(
        "[[test]]\nname = 't'\ntarget = 'own.py'\nmatrix.export = [true, false]\nargs = ['{export}']\n\
         check = [{ slices = { name = 'aten::ones', count = 1 } }]",
    );
    let script = "import os, sys, torch
torch.ones(1), torch.ones(1)
for path in ('mine.json', os.environ['TRACEVET_OUT'] + '/mine.json.gz'):
    with torch.profiler.profile() as profile:
        torch.ones(1)
    if sys.argv[1] == 'true':
        profile.export_chrome_trace(path)";
    project.write("own.py", script);
    let ran = project.run(&[]).exited(0);
    assert_eq!(outputs(&ran, "t-export"), ["rank-0.pt.trace.json", "recording-2/rank-0.pt.trace.json"]);
    assert_eq!(outputs(&ran, "t"), ["rank-0.pt.trace.json"]);
    assert!(project.has("mine.json"));
}

#[test]
fn ours_also_gives_way_to_lightning_and_to_annotations_for_other_tools() {
    let project =
        with_pytorch("[[test]]\nname = 't'\ntarget = 'rival.py'\nmatrix.itt = [true, false]\nargs = ['{itt}']");
    let script = "import sys, torch
torch.ones(1)
if sys.argv[1] == 'false' and torch.autograd._profiler_enabled():
    torch.autograd._disable_profiler()
with torch.autograd.profiler.emit_itt() if sys.argv[1] == 'true' else torch.profiler.profile():
    torch.ones(1)";
    project.write("rival.py", script);
    let ran = project.run(&[]).exited(1);
    assert_eq!(ran.outcomes(), ["t-itt:fail", "t:pass"]);
    ran.has("t-itt", "fail", "run.missing-output: no file matches `rank-0.pt.trace.json`");
    // Some builds of PyTorch lack ITT, and then raise an error of their own.
    let log = project.log("t-itt");
    assert!(log.contains("cannot write a trace under emit_itt") && !log.contains("already enabled"), "{log}");
    assert!(!project.log("t").contains("Can't disable"), "{}", project.log("t"));
}

#[test]
fn a_script_runs_as_it_would_alone_and_keeps_its_trace_when_it_fails() {
    let project = with_pytorch("").with("KINETO_LOG_LEVEL", "5").with("PYTHONPATH", "site");
    project.write("site/sitecustomize.py", "print('customised')");
    let script = "import os, sys, torch._dynamo
print(sys.argv, os.environ['KINETO_LOG_LEVEL'], torch.autograd._profiler_enabled(), flush=True)
torch.ones(1)
sys.exit(3)";
    project.write("fails.py", script);
    let ran = project.run(&["--profiler", "pytorch", "--", "python3", "-m", "fails", "a"]).exited(1);
    assert_eq!(ran.checks("python3-trace", "fail"), ["run.exit: the command exited with code 3"]);
    assert_eq!(outputs(&ran, "python3-trace"), ["rank-0.pt.trace.json"]);
    let log = project.log("python3-trace");
    assert!(log.contains("customised") && log.contains("fails.py', 'a'] 2 False"), "{log}");
}

#[test]
fn the_ranks_that_a_script_spawns_itself_are_recorded() {
    let project = with_pytorch("[[test]]\nname = 't'\ntarget = 'spawns.py'");
    let script = "import os, torch, torch.distributed as dist
def work(rank):
    dist.init_process_group('gloo', 'file://' + os.environ['TMPDIR'] + '/ranks', rank=rank, world_size=2)
    dist.all_reduce(torch.ones(1))
    dist.destroy_process_group()
if __name__ == '__main__':
    torch.multiprocessing.spawn(work, nprocs=2)";
    project.write("spawns.py", script);
    assert_eq!(outputs(&project.run(&[]).exited(0), "t"), ["rank-0.pt.trace.json", "rank-1.pt.trace.json"]);
    assert!(!project.log("t").contains("Traceback"), "{}", project.log("t"));
}

#[test]
fn the_cause_of_a_failed_script_is_its_exception_and_not_the_profilers_last_words() {
    let project = with_pytorch("[[test]]\nname = 't'\ntarget = 'raises.py'");
    project.write("raises.py", "import torch\ntorch.ones(1)\n1 / 0");
    let cause = project.run(&[]).exited(1).test("t")["diagnosis"]["message"].to_string();
    assert!(cause.ends_with("ZeroDivisionError: division by zero\""), "{cause}");
}

#[test]
fn torchrun_names_the_rank_that_died() {
    let project = with_pytorch("[[test]]\nname = 't'\ntarget = 'dies.py'\nlauncher = 'torchrun'\nprocs = 2");
    project.write("dies.py", "import os, time\nassert os.environ['RANK'] == '0'\ntime.sleep(600)");
    let ran = project.run(&[]).exited(1);
    ran.has("t", "fail", "run.rank-died: rank 1 died");
    let cause = ran.test("t")["diagnosis"]["message"].to_string();
    assert!(cause.ends_with("its log has the exception AssertionError\""), "{cause}");
}

#[test]
fn jax_is_recorded_after_the_script_has_configured_it_or_else_its_own_profile_is_kept() {
    let project = Project::new(
        "profiler = 'jax'\n[[test]]\nname = 't'\nmode_in_name = false\ntarget = 'work.py'\n\
         matrix.own = [true, false]\nargs = ['{own}']\ncheck = [{ slices = { name = 'work', count = 1 } }]",
    );
    let script = "import contextlib, sys, jax
jax.config.update('jax_num_cpu_devices', 2)
assert len(jax.devices('cpu')) == 2
with jax.profiler.trace('mine') if sys.argv[1] == 'true' else contextlib.nullcontext():
    with jax.profiler.TraceAnnotation('work'):
        jax.numpy.ones(1)";
    project.write("work.py", script);
    let ran = project.run(&[]).exited(0);
    assert_eq!(outputs(&ran, "t"), ["rank-0.xplane.pb"]);
    let kept = outputs(&ran, "t-own");
    assert!(kept.len() == 2 && kept.iter().all(|name| name.starts_with("rank-0/plugins/profile/")), "{kept:?}");
    assert!(project.has("mine/plugins/profile"));
}

#[test]
fn a_recording_during_which_gpu_memory_was_allocated_owes_gpu_events() {
    let project = Project::new("profiler = 'jax'\n[[test]]\nname = 't'\ntarget = 'work.py'");
    // The hook is told of an allocation that a host with no GPU cannot make.
    project.write("work.py", "import jax, tracevet_jax\ntracevet_jax.gpu_allocations = lambda: 1\njax.numpy.ones(1)");
    project.run(&[]).exited(1).has("t-trace", "fail", "gpu.absent: ");
    assert_eq!(project.record("t-trace")["gpu_traces"], serde_json::json!(["rank-0.xplane.pb"]));
}
