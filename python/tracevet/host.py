"""What `tracevet doctor` finds, under the names that rocprof-sys's test files use."""

import os
import re
import shutil
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import tomli_w

from tracevet.binary import Table, call

PROFILER = "rocprof-sys"
_SHARE = "share/rocprofiler-systems"


def _ask(command: str, target: str, *flags: str) -> Table:
    """Calls `command` on a suite that would run `target` by itself."""
    with tempfile.TemporaryDirectory() as folder:
        suite, test = Path(folder, "tracevet.toml"), {"name": "probe", "target": target, "modes": ["baseline"]}
        suite.write_text(tomli_w.dumps({"profiler": PROFILER, "test": [test]}), encoding="utf-8")
        return call(command, suite, *flags).json


@cache
def _findings() -> Table:
    return _ask("doctor", "true")


def facts() -> Table:
    return dict(_findings()["facts"])


def _path(text: str | None) -> Path | None:
    return Path(text) if text else None


@dataclass(frozen=True)
class GPUInfo:
    available: bool
    device_count: int
    architectures: list[str]
    categories: set[str]

    @classmethod
    def detect(cls) -> "GPUInfo":
        host = facts()
        return cls(bool(host["gpu"]), host["gpu"] or 0, host["gpu_archs"] or [], set(host["gpu_category"] or ()))

    @property
    def counter_names(self) -> list[str]:
        """The hardware counters that upstream's tests collect on this architecture."""
        common = ["GRBM_COUNT", "SQ_WAVES", "SQ_INSTS_VALU"]
        if "gfx1250" in self.architectures:
            return [*common, "TX_VCA_VCA_BUSY"]
        is_mi300_or_later = any(re.match("gfx9[4-9]", arch) for arch in self.architectures)
        return [*common, "TA_TA_BUSY"] if is_mi300_or_later else ["SQ_WAVES"]

    @property
    def rocm_events_for_test(self) -> str:
        return ",".join(self.counter_names)

    @property
    def expected_counter_files(self) -> list[str]:
        return [f"rocprof-device-[0-9]-{name}.txt" for name in self.counter_names]


class Capabilities:
    def __init__(self, host: Table) -> None:
        self.num_procs: int = host["cpus"]
        self.cap_perfmon: bool = host["cap_perfmon"]
        self.perf_events_usable: bool = host["overflow"]
        self.papi_availability: bool = host["papi"]
        self.papi_nic_events: str | None = host["nic_events"]
        self.ucx_availability: bool = host["ucx"]
        self.supported_python_versions: list[str] | None = host["python_versions"]
        self.mpiexec_exec = _path(host["mpi_launcher"])
        self.julia_exec = _path(shutil.which("julia"))


class RocprofsysConfig:
    def __init__(self) -> None:
        host, root = facts(), Path(_findings()["profilers"][PROFILER]["root"] or "/")
        self.capabilities = Capabilities(host)
        self.is_installed: bool = host["layout"] != "build"
        self.rocm_path = _path(host["rocm_path"])
        self.rocm_version = tuple(map(int, host["rocm"].split("."))) if host["rocm"] else None
        self.rocprofsys_build_dir = root
        self.rocprofsys_bin_dir = root / "bin"
        self.rocprofsys_lib_dir = root / ("lib" if (root / "lib").exists() else "lib64")
        self.rocprofsys_examples_dir = root / _SHARE / "examples" if self.is_installed else root
        self.rocprofsys_tests_dir = root / _SHARE / "tests"
        self.rocpd_validation_rules = self.rocprofsys_tests_dir / "rocpd-validation-rules"
        self.rocprofsys_avail = root / "bin/rocprof-sys-avail"
        self.rocprofsys_causal = root / "bin/rocprof-sys-causal"
        self.rocprofsys_instrument = root / "bin/rocprof-sys-instrument"
        self.rocprofsys_run = root / "bin/rocprof-sys-run"
        self.rocprofsys_sample = root / "bin/rocprof-sys-sample"

    def get_target_executable(self, name: str, python_version: str | None = None) -> Path:
        plan = _planned(name)
        if plan.get("obstacle"):
            raise FileNotFoundError(plan["obstacle"])
        return Path(plan["commands"][0][0])

    def get_library_path(self) -> str:
        variables = {variable["name"]: variable["value"] for variable in _planned("true")["environment"]}
        return str(variables.get("LD_LIBRARY_PATH", ""))


def absolute_if_path(target: str | Path) -> str:
    """A suite's paths are relative to its file, which the plugin keeps in a temporary folder."""
    return str(Path(target).absolute()) if os.sep in str(target) else str(target)


def _planned(target: str) -> Table:
    return dict(_ask("run", absolute_if_path(target), "--dry-run")["tests"][0])
