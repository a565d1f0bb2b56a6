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
_PROBES = {
    "default_nic": {"command": ["{tool.get_default_nic.sh}"], "match": r"(\S+)"},
    "max_threads": {
        "command": ["{tool.rocprof-sys-avail}", "--max-threads"],
        "match": r"\(ROCPROFSYS_MAX_THREADS\):\s*([0-9]+)",
    },
}


def _ask(command: str, test: Table, *flags: str) -> Table:
    """Calls `command` on a suite of one test, which by default runs `true` by itself."""
    test = {"name": "probe", "target": "true", "modes": ["baseline"], **test}
    with tempfile.TemporaryDirectory() as folder:
        suite, probes = Path(folder, "tracevet.toml"), _PROBES if command == "doctor" else {}
        suite.write_text(tomli_w.dumps({"profiler": PROFILER, "probe": probes, "test": [test]}), encoding="utf-8")
        return call(command, suite, *flags)


def planned(**test: object) -> Table:
    """The `commands`, `environment` and `obstacle` that such a test would have."""
    return dict(_ask("run", test, "--dry-run")["tests"][0])


def variables(layer: str | None = None) -> dict[str, str]:
    """Those that the profiler's definition sets."""
    return {entry["name"]: entry["value"] for entry in planned()["environment"] if layer in (None, entry["layer"])}


@cache
def _findings() -> Table:
    return _ask("doctor", {})


def facts() -> Table:
    return dict(_findings()["facts"])


def _path(text: str | None) -> Path | None:
    return Path(text) if text else None


def _version(text: str | None) -> tuple[int, ...] | None:
    return tuple(map(int, text.split("."))) if text else None


def can_write_rocpd() -> bool:
    """Upstream asks for rocpd only with a GPU and ROCm 7."""
    return bool(facts()["gpu"]) and (_version(facts()["rocm"]) or ()) >= (7,)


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

    gpu_perf_counters_for_test = rocm_events_for_test

    @property
    def expected_counter_files(self) -> list[str]:
        """Globs, since a name holds the device's number and may end with the process's."""
        return [f"rocprof-device-[0-9]-{name}*.txt" for name in self.counter_names]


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
        self.oshrun_exec = _path(shutil.which("oshrun"))
        self.mpi_implementation: str = host["mpi_implementation"] or "unknown"
        self.is_inside_docker: bool = host["docker"]
        self.default_nic: str | None = host["default_nic"] or None
        self.max_threads = int(host["max_threads"] or 0)
        self.amdgpu_version = _version(host["amdgpu"])
        self.amdsmi_version = _version(host["amdsmi"])
        self.oshrun_version = _version(host["oshrun"])
        self.rocprofiler_sdk_version = _version(host["rocprofiler_sdk"])

    @property
    def supported_python_executables(self) -> list[Path] | None:
        return [self.get_python_executable(version) for version in self.supported_python_versions or ()] or None

    def get_python_executable(self, version: str) -> Path:
        return _program(planned(pre_args=["{python}"], params={"python_version": version}))

    def roctx_available_for(self, python_version: str) -> bool:
        plan = planned(modes=["python"], python_modules="roctx", params={"python_version": python_version})
        return not plan["obstacle"]


class RocprofsysConfig:
    def __init__(self) -> None:
        host, root = facts(), Path(_findings()["profilers"][PROFILER]["root"] or "/")
        self.capabilities = Capabilities(host)
        self.is_installed: bool = host["layout"] != "build"
        self.rocm_path = _path(host["rocm_path"])
        self.rocm_version = _version(host["rocm"])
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
        self.rocprofsys_attach = next(root.glob("bin/rocprof-sys-attach"), None)
        self.rocprofsys_python = next(root.glob("bin/rocprof-sys-python"), None)
        self.rocprofsys_site_packages = min(root.glob("lib/python*/site-packages"), default=None)
        self.julia = self.capabilities.julia_exec
        self.mpiexec = self.capabilities.mpiexec_exec

    def get_target_executable(self, name: str, python_version: str | None = None) -> Path:
        return _program(planned(target=absolute_if_path(name)))

    def get_library_path(self) -> str:
        return variables().get("LD_LIBRARY_PATH", "")


def absolute_if_path(target: str | Path) -> str:
    """A suite's paths are relative to its file, which the plugin keeps in a temporary folder."""
    return str(Path(target).absolute()) if os.sep in str(target) else str(target)


def _program(plan: Table) -> Path:
    if plan["obstacle"]:
        raise FileNotFoundError(plan["obstacle"])
    return Path(plan["commands"][0][0])
