"""Runs rocprof-sys's own pytest files through tracevet. A conftest.py needs two lines:

from tracevet.rocprofsys import RocprofsysTest
pytest_plugins = ["tracevet.rocprofsys"]

PYTEST_DONT_REWRITE
"""

import importlib.util
import pkgutil
import sys
from collections.abc import Mapping
from pathlib import Path

import pytest

from tracevet import host, markers, ordering, upstream
from tracevet.harness import RocprofsysTest
from tracevet.run import Run

__all__ = ["RocprofsysTest"]

pytest_plugins = ["tracevet.fixtures"]


def _assert_resolved_settings(result: Run, settings: Mapping[str, object]) -> None:
    result.expect("Resolved settings", [{"metadata": {"settings": dict(settings)}}])


# What upstream's files import from `conftest`.
_CONFTEST_NAMES = {
    "assert_resolved_settings": _assert_resolved_settings,
    "check_use_perfetto": lambda: True,
    "check_use_rocpd": host.can_write_rocpd,
    "get_gpu_info": host.GPUInfo.detect,
    "get_rocprof_config": host.RocprofsysConfig,
}


def pytest_plugin_registered(plugin: object) -> None:
    is_conftest = getattr(plugin, "__name__", "").rpartition(".")[2] == "conftest"
    if is_conftest and hasattr(plugin, "RocprofsysTest"):
        for name, value in _CONFTEST_NAMES.items():
            vars(plugin).setdefault(name, value)


def pytest_configure(config: pytest.Config) -> None:
    for marker in markers.KNOWN:
        config.addinivalue_line("markers", f"{marker}: as in rocprof-sys's harness")
    # The profiler's Python bindings have the same name as the harness's package, and start it when they are imported.
    spec = importlib.util.find_spec("rocprofsys")
    if not any(Path(folder, "runners.py").exists() for folder in (spec and spec.submodule_search_locations) or ()):
        sys.modules["rocprofsys"] = upstream
        for module in pkgutil.iter_modules(upstream.__path__):
            sys.modules[f"rocprofsys.{module.name}"] = importlib.import_module(f".{module.name}", upstream.__name__)


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if metafunc.definition.get_closest_marker("python_versions") and "python_version" in metafunc.fixturenames:
        metafunc.parametrize("python_version", host.facts()["python_versions"] or [None])


def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    items[:] = ordering.after_dependencies(items)


def pytest_runtest_setup(item: pytest.Item) -> None:
    """A test that starts its own processes has no run that would be skipped."""
    if "_harness" not in getattr(item, "fixturenames", ()) and (reason := markers.reason_to_skip(item)):
        pytest.skip(reason)
