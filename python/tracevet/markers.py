"""rocprof-sys's pytest markers, as the settings of a tracevet test."""

from collections.abc import Callable, Iterable
from typing import Any

import pytest

from tracevet import host
from tracevet.binary import Table
from tracevet.waivers import MARKER

_FACT_OF_THE_SAME_NAME = "gpu mpi shmem julia ucx python overflow annotate attach cap_perfmon xnack nic ainic"
_MIN_VERSIONS = "rocm rocprofiler_sdk amdgpu oshrun amdsmi"


def _present(fact: str) -> Callable[[], Table]:
    return lambda: {fact: True}


def _at_least(fact: str) -> Callable[[str], Table]:
    return lambda version: {fact: f">={version}"}


def _not_on(*groups: str | Iterable[str]) -> Table:
    archs = {arch for group in groups for arch in ([group] if isinstance(group, str) else group)}
    return {"gpu_archs": [f"!{arch}" for arch in sorted(archs)]}


_REQUIREMENTS: dict[str, Callable[..., Table]] = {
    **{fact: _present(fact) for fact in _FACT_OF_THE_SAME_NAME.split()},
    **{f"{fact}_min_version": _at_least(fact) for fact in _MIN_VERSIONS.split()},
    "multi_gpu": lambda count: {"gpu": count},
    "run_if_gpu_category": lambda _expression: {"gpu": True},
    "disable_archs": _not_on,
    "mpi_implementation": lambda name: {"mpi": True, "mpi_implementation": name},
    "python_versions": _present("python"),
    "ainic_required": _present("ainic"),
    "perf_event_usable": _present("overflow"),
    "build_only": lambda: {"layout": "build"},
    "no_docker": lambda: {"docker": False},
}
_OTHERS = "class_name depends_on mpi_optional preserve rocm rocpd serialize slow timeout"
_LABELS = """
avail baseline binary_rewrite caller_include causal causal_e2e ci_enable cli_help code_coverage decode fork fortran
group_by_queue group_by_stream hip hip_graph_bubbles hip_stream hipfile hpc instrument jpegdecode kfd locks loops lulesh
minimal network no_tmp_files openmp openmp_target papi presets pthreads pytest_impl rank_filter rccl rewrite_caller
rocattach rocprof_binary rocprof_config rocprofiler rocshmem rocsys roctx runtime_instrument sampling sampling_duration
scratch_memory sdma selective_regions sys_run thread_limit time_window tool_runner transpose unified_memory unit_tests
user_api validation_usm videodecode xgmi"""
_NO_TAGS = {MARKER, "filterwarnings", "parametrize", "skip", "skipif", "usefixtures", "xfail"}

KNOWN = [*_REQUIREMENTS, *_OTHERS.split(), *_LABELS.split()]


def settings(item: pytest.Item) -> Table:
    requires: dict[str, Any] = {}
    tags = {marker.name for marker in item.iter_markers()} - _NO_TAGS
    test: Table = {"requires": requires, "tags": sorted(tags)}
    # The closest marker is applied last, and `multi_gpu` after `gpu`.
    outermost_first = list(item.iter_markers())[::-1]
    for marker in sorted(outermost_first, key=lambda marker: marker.name == "multi_gpu"):
        if marker.name in _REQUIREMENTS:
            requires.update(_REQUIREMENTS[marker.name](*marker.args))
        if marker.name == "timeout":
            test["timeout"] = f"{marker.args[0]}s"
        elif marker.name == "mpi_optional":
            test["launcher_optional"] = "mpi" not in tags
        elif marker.name == "run_if_gpu_category" and not _category_holds(marker.args[0]):
            test["skip"] = f"the GPU is not {marker.args[0]}"
    return test


def reason_to_skip(item: pytest.Item) -> str | None:
    test = settings(item)
    return host.planned(**test)["obstacle"] if test["requires"] else None


def _category_holds(expression: str) -> bool:
    categories = {name: name in host.GPUInfo.detect().categories for name in ("instinct", "radeon", "apu")}
    # The expression is Python, and comes from the test's own source.
    return bool(eval(expression, {"__builtins__": {}}, categories))
