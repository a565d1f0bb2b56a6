"""`RocprofsysTest`, under the stand-in for rocprof-sys."""

import re
import sys
import textwrap

import pytest
from conftest import ROOT
from test_upstream_files import CONFTEST

SLICES = "host/main host/solve io/read"


def judge(project, cases, *args, **env):
    """Runs each body as a test. Its name starts with the outcome that pytest and the report must both give."""
    methods = "".join(
        f"    def test_{name}(self, request):\n{textwrap.indent(textwrap.dedent(body), ' ' * 8)}\n"
        for name, body in cases.items()
    )
    project.write("conftest.py", CONFTEST)
    project.write("test_it.py", f"import pytest\nfrom conftest import *\nclass Test(RocprofsysTest):\n{methods}")
    code = int(any(name.startswith("fail") for name in cases))
    output = project.pytest("-v", *args, code=code, STAND_IN_SLICES=SLICES, **env)
    wanted = {name: name.split("_")[0] for name in cases}
    words = {"PASSED": "pass", "FAILED": "fail", "SKIPPED": "skip"}
    assert {name: words[word] for name, word in re.findall(r"::test_(\w+) ([A-Z]+) ", output)} == wanted, output
    outcomes = project.outcomes()
    for name, outcome in wanted.items():
        parts = {value for test, value in outcomes.items() if test.startswith(name.replace("_", "-") + "-")}
        assert next(worst for worst in ("fail", "pass", "skip") if worst in parts) == outcome, (name, outcomes)
    return output


def regex(arguments, mode="sampling"):
    return f"self.assert_regex(self.run_test({mode!r}, 'app'), {arguments})"


def perfetto(arguments):
    return f"self.assert_perfetto(self.run_test('sampling', 'app'), {arguments})"


def test_patterns_mean_what_they_do_upstream(project):
    project.program("app", r"printf 'first {a} <b>\nlast\n'")
    cases = {
        "pass_dot_matches_newline": regex(r"pass_regex=['first.*last$', '{a} \\<b\\>', 'la{,2}st\\n\\Z']"),
        "pass_rewrite_phase": regex("pass_regex=['never_called', 'last']", "binary_rewrite"),
        "pass_mode_replaces": regex("'sampling', pass_regex=['no'], sampling_pass_regex=['last']"),
        "fail_forbidden": regex("fail_regex=['first.*last']"),
        "fail_inner_line_end": regex("pass_regex=['<b>$']"),
        "fail_inner_line_start": regex("pass_regex=['^last']"),
        "pass_multiline": regex("pass_regex=['(?m)^last$'], fail_regex=['^last']"),
        "pass_optional": regex("pass_regex=['absent'], skip_on_fail=True"),
    }
    judge(project, cases)


def test_perfetto_assertions(project):
    project.program("app", "true")
    cases = {
        "pass_rows": perfetto("categories=['host'], labels=['main', 'solve'], counts=[1, 1], depths=[0, 1]"),
        "fail_tail_row": perfetto("categories=['io'], labels=['read', 'write'], counts=[1, 1], depths=[2, 2]"),
        "pass_substring": perfetto("label_substrings=['olv'], counts=[1]"),
        "fail_label": perfetto("labels=['olv']"),
        "pass_table": perfetto(
            r"pass_regex=[r'(?m)^\|   \|_read {33}\|      1 \|      2 \|$'], fail_regex=['main.*solve']"
        ),
        "fail_table": perfetto("categories=['host'], pass_regex=['read']"),
        "fail_key": perfetto("key_names=['bytes'], key_counts=[1]"),
        "fail_counter": perfetto("counter_names=['GPU [0] Power']"),
        "pass_verdict_line": perfetto(r"pass_regex=[r'trace\.\w+ validated'], fail_regex=['Failure validating']"),
        "fail_other_file": perfetto("pass_regex=['merged.proto validated']"),
        "pass_bare": perfetto(""),
        "fail_no_trace": "self.assert_perfetto(self.run_test('baseline', 'app'))",
    }
    judge(project, cases)


def test_exits_files_and_pytests_own_failures(project):
    project.program("app", 'eval "$1"')
    cases = {
        "fail_exit": "self.run_test('sampling', 'app', run_args=['exit 3'])",
        "pass_expected_exit": """
            result = self.run_test('sampling', 'app', run_args=['exit 3'], fail_on_pass=True)
            assert result.returncode == 3""",
        "fail_unexpected_success": "self.run_test('baseline', 'app', fail_on_pass=True)",
        "fail_hang": """
            request.applymarker(pytest.mark.timeout(0.2))
            self.run_test('baseline', 'app', run_args=['sleep 30'], fail_on_pass=True)""",
        "pass_expected_crash": "self.run_test('baseline', 'app', run_args=['kill -ABRT $$'], fail_on_pass=True)",
        "skip_on_error": "self.run_test('sampling', 'app', run_args=['exit 3'], skip_on_error=True)",
        "fail_timeout_option": "self.run_test('baseline', 'app', run_args=['sleep 30'], timeout=0.2)",
        "fail_abort_pattern": "self.run_test('sampling', 'app', run_args=['echo Exit code: 1'])",
        "pass_abort_pattern_off": """
            result = self.run_test('sampling', 'app', run_args=['echo Exit code: 1'])
            self.assert_regex(result, use_abort_fail_regex=False)""",
        "skip_missing_target": "self.run_test('sampling', 'absent')",
        "skip_by_hand": "pytest.skip('not today')",
        "fail_plain_assert": "assert 'x' * 9 in self.run_test('baseline', 'app').test_output",
        "pass_files": """
            config, copy = self.test_output_dir / 'config.cfg', self.test_output_dir / 'copy[1].txt'
            config.write_text('A=1')
            result = self.run_test('baseline', 'app', run_args=[f'cp "{config}" "{copy}"'])
            self.assert_file_exists([config, result.output_dir / copy.name])
            self.assert_file_regex(copy, pass_regex=['A=1'])
            self.run_test('baseline', 'app', run_args=[f'test -f "{config}"'])""",
        "fail_file": "self.assert_file_exists(self.run_test('baseline', 'app').output_dir / 'absent')",
    }
    judge(project, cases)


def test_timemory_assertions_on_a_real_recording(project, shared):
    project.program("app", "true")
    body = """
        result = self.run_test('sys_run', 'app')
        self.assert_timemory(result, 'wall_clock.json', 'wall_clock', labels=['threads'], counts=[{}], depths=[0])"""
    cases = {"pass_laps": body.format(1), "fail_laps": body.format(2)}
    judge(project, cases, STAND_IN_RECORDING=str(shared / "corpus/runs/rocprofsys-1.2.0-sys-run"))


def test_causal_assertions_on_a_real_recording(project, shared):
    project.program("app", "true")
    body = """
        result = self.run_test('causal', 'app', causal_mode='function')
        groups = ['slow_func', 'iter', 0, 0, 1, 'slow_func', 'iter', 20, {}, 3]
        self.assert_causal_json(result, 'causal/experiments.json', additional_args=['-n', 0, '-v', *groups])"""
    cases = {"pass_speedup": body.format(20), "fail_speedup": body.format(10)}
    judge(project, cases, STAND_IN_RECORDING=str(shared / "corpus/runs/rocprofsys-1.2.0-causal"))


def test_fixtures_describe_the_host_and_the_install(project):
    project.program("app", 'cat "$ROCPROFSYS_CONFIG_FILE"')
    project.program("rocminfo", "echo '  Name: gfx942'; echo '  Name: gfx942'")
    cases = {
        "pass_gpu": """
            gpu = request.getfixturevalue('gpu_info')
            assert (gpu.device_count, gpu.architectures, gpu.categories) == (2, ['gfx942'], {'instinct'})
            assert 'TA_TA_BUSY' in gpu.rocm_events_for_test
            self.run_test('baseline', 'true')""",
        "pass_config": f"""
            config = request.getfixturevalue('rocprof_config')
            assert config.is_installed and config.rocprofsys_run.is_file()
            assert {str(project.install / "lib")!r} in self.library_path.split(':')
            assert config.capabilities.num_procs <= self.num_threads or self.num_threads == 12
            with pytest.raises(FileNotFoundError):
                config.get_target_executable('absent')
            assert str(config.get_target_executable('app')) == {str(project.tools / "app")!r}
            self.run_test('baseline', 'true')""",
        "pass_config_file": """
            settings = request.getfixturevalue('flat_env') | {'ROCPROFSYS_VERBOSE': '1'}
            file = request.getfixturevalue('create_config_file')(settings)
            result = self.run_test('baseline', 'app', env={'ROCPROFSYS_CONFIG_FILE': file})
            self.assert_regex(result, pass_regex=['ROCPROFSYS_FLAT_PROFILE=ON'], fail_regex=['OMP_|VERBOSE'])""",
    }
    judge(project, cases)


def install_validator(project, name, source):
    project.write(project.install / f"share/rocprofiler-systems/tests/validate-{name}.py", f"import sys\n{source}")


def test_every_unified_memory_report_goes_to_upstreams_validator(project):
    install_validator(project, "unified-memory", "open(sys.argv[4]); print(open(sys.argv[2]).read() + 'checks passed')")
    project.program(
        "app", 'mkdir "$ROCPROFSYS_OUTPUT_PATH/um"; for f; do echo $f > "$ROCPROFSYS_OUTPUT_PATH/um/$f"; done'
    )

    def case(files, arguments=""):
        names = [f"unified_memory-{name}" for name in files.split()]
        return f"self.assert_unified_memory_output(self.run_test('sys_run', 'app', run_args={names}), {arguments})"

    cases = {
        "pass_pair": case("1.txt 1.json", "pass_regex=['checks passed'], fail_regex=['txt.*passed']"),
        "fail_pattern": case("1.txt 1.json 2.txt 2.json", "fail_regex=['-2.txt']"),
        "fail_second_process": case("1.txt 1.json 2.txt"),
        "pass_optional": case("1.txt 1.json 2.txt", "skip_on_fail=True"),
        "fail_none": case(""),
    }
    output = judge(project, cases)
    assert "The command failed" in output
    assert "without the profiler" not in output


def test_patterns_search_what_upstreams_validators_print(project):
    for name in ("timemory-json", "causal-json", "rocpd"):
        install_validator(project, name, "print(*sys.argv[1:])")
    project.run(sys.executable, ROOT / "tools/make_rocpd.py", "rocpd.db")
    project.program("app", 'echo {} > "$ROCPROFSYS_OUTPUT_PATH/f.json"; cp rocpd.db "$ROCPROFSYS_OUTPUT_PATH"')
    rules = [str(ROOT / "tools/rocpd-rules.json")]
    rocpd = "self.assert_rocpd(self.run_test('sys_run', 'app'), rules_files={}, fail_regex=[{!r}])"
    timemory = "self.assert_timemory(self.run_test('sys_run', 'app'), 'f.json', 'wall_clock', pass_regex=[{!r}])"
    cases = {
        "pass_timemory": timemory.format("f.json -m wall_clock -p$"),
        "pass_rocpd": rocpd.format(rules, "absent"),
        "fail_rocpd": rocpd.format(rules, "^-db .*rocpd.db -r .*rules.json$"),
        "fail_timemory": timemory.format("peak_rss"),
        "fail_causal": """
            result = self.run_test('sys_run', 'app')
            self.assert_causal_json(result, 'f.json', ci_mode=True, fail_regex=['^-i .*f.json --ci'])""",
    }
    judge(project, cases)


def test_what_a_file_sets_beats_the_shell(project):
    project.program("app", "echo threads=$OMP_NUM_THREADS")
    body = "self.assert_regex(self.run_test('sampling', 'app', env={}), pass_regex=['threads={}$'])"
    cases = {"pass_own": body.format({"OMP_NUM_THREADS": 8}, 8), "pass_default": body.format({}, 1)}
    judge(project, cases, OMP_NUM_THREADS="1")


def test_a_file_or_a_marker_waives_a_rule_in_the_tests_that_it_names(project):
    project.program("app", "echo Exit code: 1")
    project.write("conftest.py", CONFTEST)
    project.write("allow.toml", "[[allow]]\ntests = 'listed*'\nrule = 'run.failure-pattern'\nreason = 'from a file'")
    marker = "@pytest.mark.tracevet_allow('run.failure-pattern', reason='from a marker')"
    test = "def test_{}(run_test):\n    run_test('sampling', 'app')\n"
    project.write("test_it.py", f"import pytest\n{marker}\n{''.join(map(test.format, ['marked', 'listed', 'other']))}")
    output = project.pytest("--tracevet-allow", "allow.toml", "--strict-markers", code=1)
    assert "1 failed, 2 passed" in output
    assert "from a file" in output
    assert project.outcomes() == {"marked-sampling": "pass", "listed-sampling": "pass", "other-sampling": "fail"}

    project.write("allow.toml", "[[alow]]")
    assert "allow.toml must hold only [[allow]] tables" in project.pytest("--tracevet-allow", "allow.toml", code=4)


DEPENDENT = """
import pytest
from conftest import RocprofsysTest

class TestTwoSteps(RocprofsysTest):
    @pytest.mark.depends_on("two-steps-write", "deselected")
    def test_read(self, test_output_base):
        result = self.run_test("baseline", "cat", run_args=[test_output_base / "two-steps-write" / "note"])
        self.assert_regex(result, pass_regex=["written"])

    def test_write(self):
        self.run_test("baseline", "sh", run_args=["-c", f"echo written > {self.test_output_dir}/note"])
"""


def test_depends_on_orders_tests_and_leads_to_their_output(project):
    project.write("conftest.py", CONFTEST)
    project.write("test_it.py", DEPENDENT)
    assert "2 passed" in project.pytest()
    assert "2 passed" in project.pytest("-n", "2", "--dist", "loadfile")

    project.write("test_it.py", DEPENDENT.replace("two-steps-write", "two-steps-read"))
    assert "depends on itself" in project.pytest(code=4)
    # The earlier run's green report is gone.
    assert not (project.path / "tracevet-out/report.html").exists()


IMPORTS = """
import pytest
from conftest import assert_resolved_settings, check_use_perfetto, check_use_rocpd, get_gpu_info, get_rocprof_config
from rocprofsys import GPUInfo, RocprofsysConfig, TestResult
from rocprofsys.commands import get_ls_command

@pytest.mark.fork
@pytest.mark.parametrize("limit", [get_rocprof_config().capabilities.max_threads])
def test_names(limit, run_test, assert_regex, base_env, collect_result, collect_output_path):
    assert (limit, check_use_perfetto(), check_use_rocpd(), get_gpu_info().available) == (512, True, False, False)
    assert base_env["ROCPROFSYS_USE_PID"] == "OFF"
    name, arguments = get_ls_command()
    result = run_test("binary_rewrite", name, run_args=arguments, rewrite_args=["-e"])
    assert isinstance(result, TestResult)
    assert_regex(result, "binary_rewrite", rewrite_pass_regex=["conftest"])
    assert collect_output_path.store("ls", result.output_dir) == collect_output_path.get("ls")

@pytest.mark.gpu
def test_that_starts_its_own_processes(rocprof_config):
    assert False
"""


def test_what_upstreams_files_import_is_there(project):
    limit = "echo 'total number of threads (ROCPROFSYS_MAX_THREADS): 512'"
    project.write(project.install / "bin/rocprof-sys-avail", f"#!/bin/sh\n{limit}").chmod(0o755)
    project.program("rocminfo", "exit 1")
    project.write("conftest.py", CONFTEST)
    project.write("test_it.py", IMPORTS)
    assert "1 passed, 1 skipped" in project.pytest("--strict-markers", "-W", "error")


SUBMODULES = """
import pytest
import rocprofsys
from rocprofsys.cache import persistent_cache
from rocprofsys.config import RocprofsysConfig

@pytest.mark.rocsys
def test_names(rocprof_config):
    assert isinstance(rocprof_config, RocprofsysConfig) and RocprofsysConfig is rocprofsys.RocprofsysConfig
    asked = []
    probe = persistent_cache("probe")(lambda name: asked.append(name) or name.upper())
    assert ([probe(name) for name in "aba"], asked) == (["A", "B", "A"], ["a", "b"])
"""


def test_the_harnesss_submodules_are_there(project):
    project.write("conftest.py", CONFTEST)
    project.write("test_it.py", SUBMODULES)
    assert "1 passed" in project.pytest("--strict-markers")


COUNTERS = """
import pytest
from rocprofsys.gpu import UNSUPPORTED_PERF_COUNTER_GFX

@pytest.mark.disable_archs("gfx908", UNSUPPORTED_PERF_COUNTER_GFX)
def test_counters(gpu_info, tmp_path):
    assert gpu_info.gpu_perf_counters_for_test == "SQ_WAVES"
    for name in ("0-SQ_WAVES", "1-SQ_WAVES-0", "0-GRBM_COUNT"):
        (tmp_path / f"rocprof-device-{name}.txt").touch()
    assert [len(list(tmp_path.glob(pattern))) for pattern in gpu_info.expected_counter_files] == [2]
"""


@pytest.mark.parametrize(("arch", "outcome"), [("gfx90a", "passed"), ("gfx908", "skipped"), ("gfx1151", "skipped")])
def test_counters_go_by_the_architecture(project, arch, outcome):
    project.program("rocminfo", f"echo '  Name: {arch}'")
    project.write("conftest.py", CONFTEST)
    project.write("test_it.py", COUNTERS)
    assert f"1 {outcome}" in project.pytest("--strict-markers")


PYTHON_VERSIONS = """
import pytest
from conftest import RocprofsysTest

@pytest.mark.python_versions
class TestBindings(RocprofsysTest):
    def test(self, python_version, rocprof_config):
        rocprof_config.capabilities.roctx_available_for(python_version)
"""


def test_a_test_for_each_python_skips_before_its_body_where_there_is_none(project):
    project.write("conftest.py", CONFTEST)
    project.write("test_it.py", PYTHON_VERSIONS)
    assert "1 skipped" in project.pytest()
    (test,) = project.report().values()
    assert "no bindings" in test["skip_reason"]
