"""The fixtures that rocprof-sys's test files take from its conftest.py."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import pytest

from tracevet import host
from tracevet.checker import Checker
from tracevet.harness import RocprofsysTest
from tracevet.host import GPUInfo, RocprofsysConfig
from tracevet.ordering import ALIASES

_MAX_THREADS = 12
# rocprof-sys reads these from the environment only.
_NOT_IN_FILES = (
    "CI|CI_TIMEOUT|DEBUG_[A-Z_]+|DEFAULT_MIN_INSTRUCTIONS|FORCE_ROCPROFILER_INIT|MODE|MONOCHROME|USE_MPIP|VERBOSE"
)
_PINNED_THREADS = {"OMP_NUM_THREADS": "2", "OMP_PLACES": "threads", "OMP_PROC_BIND": "spread"}


@pytest.fixture(scope="session")
def rocprof_config() -> RocprofsysConfig:
    return RocprofsysConfig()


@pytest.fixture(scope="session")
def gpu_info() -> GPUInfo:
    return GPUInfo.detect()


@pytest.fixture(scope="session")
def tests_dir(rocprof_config: RocprofsysConfig) -> Path:
    return rocprof_config.rocprofsys_tests_dir


@pytest.fixture(scope="session")
def validation_rules_dir(rocprof_config: RocprofsysConfig) -> Path:
    return rocprof_config.rocpd_validation_rules


@pytest.fixture(scope="session")
def library_path(rocprof_config: RocprofsysConfig) -> str:
    return rocprof_config.get_library_path()


@pytest.fixture(scope="session")
def get_test_num_threads(rocprof_config: RocprofsysConfig) -> int:
    """Half as many again as there are processors."""
    return min(rocprof_config.capabilities.num_procs * 3 // 2, _MAX_THREADS)


@pytest.fixture(scope="session")
def test_output_base(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """Holds each test's `test_output_dir`, by the test's name."""
    return tmp_path_factory.mktemp("tracevet-outputs")


@pytest.fixture
def test_output_dir(request: pytest.FixtureRequest, tracevet: Checker, test_output_base: Path) -> Path:
    """A link to the latest run's output. Text files put there before a run are in place when it starts."""
    link = tracevet.new_folder() / "output"
    link.symlink_to(tracevet.new_folder())
    for name in {tracevet.name, *request.node.stash.get(ALIASES, ())}:
        # A plugin may run a failed test again.
        (test_output_base / name).unlink(missing_ok=True)
        (test_output_base / name).symlink_to(link)
    return link


@pytest.fixture
def _harness(request: pytest.FixtureRequest, tracevet: Checker, test_output_dir: Path) -> RocprofsysTest:
    # The body may use its `python_version` before it starts a run.
    if request.node.get_closest_marker("python_versions") and not host.facts()["python_versions"]:
        pytest.skip("rocprof-sys has no bindings for any version of Python")
    harness = request.instance if isinstance(request.instance, RocprofsysTest) else RocprofsysTest()
    harness.attach(request, tracevet, test_output_dir)
    return harness


def _method_as_fixture(name: str) -> Any:
    @pytest.fixture(name=name)
    def method(_harness: RocprofsysTest) -> Any:
        return getattr(_harness, name)

    return method


globals().update({name: _method_as_fixture(name) for name in vars(RocprofsysTest) if re.match("run_|assert_", name)})


@pytest.fixture
def collect_result() -> Callable[[object], None]:
    """Upstream shows only the runs that it is given. Here every run is in the report."""
    return lambda _result: None


class _OutputPaths(dict[str, Path]):
    def store(self, key: str, path: Path) -> Path:
        self[key] = path
        return path

    def all(self) -> dict[str, Path]:
        return dict(self)


@pytest.fixture(scope="class")
def collect_output_path() -> _OutputPaths:
    """Where the tests of a class leave paths for each other."""
    return _OutputPaths()


@pytest.fixture
def base_env() -> dict[str, str]:
    return host.variables(layer="base")


@pytest.fixture
def create_config_file(test_output_dir: Path) -> Callable[..., Path]:
    def create(env: Mapping[str, object], name: str = "config.cfg", skip_filter: bool = False) -> Path:
        keys = [key for key in env if skip_filter or re.match(f"ROCPROFSYS_(?!({_NOT_IN_FILES})$)", key)]
        lines = [f"{key}={env[key]}\n" for key in keys if key != "ROCPROFSYS_CONFIG_FILE"]
        (test_output_dir / name).write_text("".join(lines), encoding="utf-8")
        return test_output_dir / name

    return create


def _settings(on: str, off: str, **values: str) -> dict[str, str]:
    settings = {**dict.fromkeys(on.split(), "ON"), **dict.fromkeys(off.split(), "OFF"), **values}
    return {f"ROCPROFSYS_{name}": value for name, value in settings.items()}


@pytest.fixture
def flat_env() -> dict[str, str]:
    return _PINNED_THREADS | _settings(
        on="COLLAPSE_PROCESSES COLLAPSE_THREADS COUT_OUTPUT FLAT_PROFILE PROFILE TRACE",
        off="TIMELINE_PROFILE TIME_OUTPUT",
        SAMPLING_FREQ="50",
        TIMEMORY_COMPONENTS="trip_count",
    )


@pytest.fixture
def lock_env() -> dict[str, str]:
    return _settings(
        on="COLLAPSE_THREADS COUT_OUTPUT TRACE_THREAD_LOCKS TRACE_THREAD_RW_LOCKS TRACE_THREAD_SPIN_LOCKS USE_SAMPLING",
        off="TIMELINE_PROFILE TIME_OUTPUT USE_PROCESS_SAMPLING",
        LOG_LEVEL="info",
        SAMPLING_FREQ="750",
    )


@pytest.fixture
def perfetto_env() -> dict[str, str]:
    return _PINNED_THREADS | _settings(
        on="TRACE USE_PROCESS_SAMPLING USE_SAMPLING",
        off="PROFILE TIME_OUTPUT",
        PERFETTO_BACKEND="inprocess",
        PERFETTO_FILL_POLICY="ring_buffer",
    )


@pytest.fixture
def timemory_env() -> dict[str, str]:
    return _PINNED_THREADS | _settings(
        on="PROFILE USE_PROCESS_SAMPLING USE_SAMPLING",
        off="TIME_OUTPUT TRACE",
        TIMEMORY_COMPONENTS="trip_count,peak_rss",
    )
