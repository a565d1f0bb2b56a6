"""Generated inputs, made once and kept."""

import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from benchmark.measure import Command, run_once

TOOLS = Path(__file__).resolve().parents[1]
MAKE_TRACE = TOOLS.parent / "target/tools/release/make_trace"


def size(path: Path) -> int:
    return sum(file.stat().st_size for file in path.rglob("*") if file.is_file()) or path.stat().st_size


def megabytes(path: Path) -> str:
    return f"{size(path) / 1e6:,.1f} MB"


@dataclass(frozen=True)
class Inputs:
    cache: Path
    tracevet: Path

    def folder(self, name: str, fill: Callable[[Path], object]) -> Path:
        """A folder appears under its name only once it is whole."""
        folder, partial = self.cache / name, self.cache / f"{name}.partial"
        if not folder.exists():
            print(f"Generating {folder}", file=sys.stderr)
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir(parents=True)
            fill(partial)
            partial.rename(folder)
        return folder

    def file(self, name: str, file: str, command: Callable[[Path], Command]) -> Path:
        return self.folder(name, lambda folder: run_once(command(folder / file))) / file

    def perfetto(self, slices: int, threads: int = 8, seed: int = 1) -> Path:
        flags = ["--slices", str(slices), "--threads", str(threads), "--seed", str(seed)]
        name = f"perfetto-{slices}-{threads}-{seed}"
        return self.file(name, "trace.pftrace", lambda out: [MAKE_TRACE, out, *flags])

    def shaped(self, shape: str, slices: int) -> Path:
        script = [sys.executable, str(TOOLS / "make_shaped_trace.py"), "--shape", shape, "--slices", str(slices)]
        return self.file(f"perfetto-{shape}-{slices}", "trace.pftrace", lambda out: [*script, out])

    def system(self, source: str, events: int) -> Path:
        script = [sys.executable, str(TOOLS / "make_system_trace.py"), "--source", source, "--events", str(events)]
        return self.file(f"perfetto-{source}-{events}", "trace.pftrace", lambda out: [*script, out])

    def uftrace(self, events: int) -> Path:
        return self.file(f"uftrace-{events}", "trace.json", lambda out: [TOOLS / "record-uftrace", str(events), out])

    def sdk_json(self, calls: int, fault: str = "") -> Path:
        """Its `.pftrace` is beside it."""
        script = [sys.executable, str(TOOLS / "make_sdk_json.py"), "--calls", str(calls)]
        script += ["--fault", fault] if fault else []
        return self.file(f"sdk-json-{calls}{fault}", "results.json", lambda out: [*script, "--out", out])

    def chrome_json(self, events: int) -> Path:
        script = [sys.executable, str(TOOLS / "record_viztracer.py"), "--events", str(events)]
        return self.file(f"chrome-{events}", "trace.json", lambda out: [*script, out])

    def xplane(self, events: int) -> Path:
        script = [sys.executable, str(TOOLS / "record_jax.py"), "--events", str(events)]
        return next(self.file(f"xplane-{events}", "session", lambda out: [*script, out]).rglob("*.xplane.pb"))

    def rocpd(self, size_mb: int) -> Path:
        script = [sys.executable, str(TOOLS / "make_rocpd.py"), "--megabytes", str(size_mb)]
        return self.file(f"rocpd-{size_mb}", "rocpd.db", lambda out: [*script, out])

    def ranks(self, trace: Path, ranks: int) -> Path:
        """A folder with `trace` under the name of each rank."""

        def link(folder: Path) -> None:
            for rank in range(ranks):
                (folder / f"perfetto-trace-{rank}.proto").hardlink_to(trace)

        return self.folder(f"ranks-{ranks}-{trace.parent.name}", link)

    def bundle(self, outputs: Path) -> Path:
        def pack(folder: Path) -> None:
            run_once([self.tracevet, "check", outputs, "--out", folder / "unpacked"])
            (folder / "unpacked/bundle.zip").rename(folder / "bundle.zip")
            shutil.rmtree(folder / "unpacked")

        return self.folder(f"bundle-{outputs.name}", pack) / "bundle.zip"
