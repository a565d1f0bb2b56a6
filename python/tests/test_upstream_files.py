"""rocprof-sys's own test files, unedited, against stand-ins for the profiler, the GPU and the workloads."""

import shutil
import sqlite3
import sys
from contextlib import closing

import pytest
from conftest import ROOT

CONFTEST = 'from tracevet.rocprofsys import RocprofsysTest\npytest_plugins = ["tracevet.rocprofsys"]\n'
HIPFILE_SLICES = "host/main rocm_hipfile_api/hipFileGetVersion"


@pytest.fixture
def upstream(project, shared):
    project.write("conftest.py", CONFTEST)
    for name in ("test_fork.py", "test_hipfile.py"):
        shutil.copy(shared / "seeds" / name, project.path)
    rules = project.install / "share/rocprofiler-systems/tests/rocpd-validation-rules"
    shutil.copytree(shared / "corpus/rocpd-rules", rules)
    project.program("fork-example", '(true) && echo "fork() called on PID $$"')
    project.program("hipMallocConcurrencyMproc", "echo Validation PASSED")
    project.program("hipfile-trace", '[ "$ROCPROFSYS_USE_ROCPD" != ON ] || cp rocpd.db "$ROCPROFSYS_OUTPUT_PATH"')
    return project


@pytest.fixture
def with_gpu(upstream):
    upstream.program("rocminfo", "echo '  Name:                    gfx942'")
    version = {"MAJOR": 1, "MINOR": 3, "PATCH": 5}
    header = "".join(f"#define ROCPROFILER_SDK_VERSION_{part} {number}\n" for part, number in version.items())
    upstream.write("rocm/include/rocprofiler-sdk/version.h", header + '#define ROCPROFILER_SDK_VERSION_STRING "1.3.5"')
    upstream.env["ROCM_PATH"] = str(upstream.path / "rocm")
    upstream.run(sys.executable, ROOT / "tools/make_rocpd.py", "rocpd.db")
    return upstream


def rename_category(project, category):
    with closing(sqlite3.connect(project.path / "rocpd.db")) as database, database:
        (table,) = database.execute("SELECT name FROM sqlite_master WHERE name LIKE 'rocpd_string_%'").fetchone()
        renamed = database.execute(f"UPDATE {table} SET string = ? WHERE string LIKE '%hip%api%'", [category])
        assert renamed.rowcount == 1


def test_they_pass_on_good_output(with_gpu):
    rename_category(with_gpu, "rocm_hipfile_api")
    assert "12 passed" in with_gpu.pytest(STAND_IN_SLICES=HIPFILE_SLICES)
    report = with_gpu.report()
    assert len(report) == 12
    assert {test["outcome"] for test in report.values()} == {"pass"}
    assert {"calls", "rocpd_rules"} <= {check["id"] for check in report["hipfile-sampling"]["checks"]}
    assert "output" in {check["id"] for check in report["fork-binary-rewrite"]["checks"]}


def test_they_fail_on_bad_output_and_every_assertion_is_judged(with_gpu):
    with_gpu.program("fork-example", "echo no child")
    output = with_gpu.pytest("-k", "sampling", code=1, STAND_IN_SLICES="rocm_hipfile_api/hipFileGetVersion")
    assert "2 failed, 1 passed" in output
    assert "nothing matches `(?s)fork.. called on PID`" in output
    assert "`hipFileGetVersion` is missing at depth 1, but is at 0" in output
    assert "rocpd_rules" in output
    assert with_gpu.outcomes() == {
        "fork-sampling": "fail",
        "fork-hipmallocconcurrencymproc-sampling": "pass",
        "hipfile-sampling": "fail",
    }


def test_gpu_tests_skip_with_the_reason_where_there_is_none(upstream):
    upstream.program("rocminfo", "exit 1")
    assert "1 passed, 2 skipped" in upstream.pytest("-k", "sys_run")
    assert "gpu" in upstream.report()["hipfile-sys-run"]["skip_reason"]
