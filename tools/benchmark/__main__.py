"""Measures tracevet beside its peers and prints a Markdown table."""

import argparse
import os
import platform
import re
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmark import browser, commands, formats, gpu, real
from benchmark.bench import QUICK_DIVISOR, Bench
from benchmark.inputs import TOOLS, Inputs
from benchmark.measure import CommandError
from benchmark.table import HEADER, Row

ROOT = TOOLS.parent
GROUPS: dict[str, Callable[[Bench], Iterator[Row]]] = {
    "pytorch": real.pytorch,
    "jax": real.jax,
    "scaled": real.scaled,
    "serial": real.serial_share,
    "perfetto": formats.perfetto,
    "arguments": formats.arguments,
    "shapes": formats.shapes,
    "system": formats.system,
    "one-core": formats.one_core,
    "query": formats.query,
    "rocshmem": formats.rocshmem,
    "chrome": formats.chrome,
    "xplane": formats.xplane,
    "rocpd": formats.rocpd,
    "jobs": gpu.jobs,
    "otf2": gpu.otf2,
    "nsight": gpu.nsight,
    "small": formats.small,
    "ranks": commands.ranks,
    "bundling": commands.bundling,
    "runner": commands.runner,
    "diff": commands.diff,
    "growth": commands.growth,
    "browser-pytorch": browser.pytorch,
    "browser": browser.viewer,
    "browser-views": browser.views,
    "browser-huge": browser.huge,
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/benchmark", description=__doc__)
    parser.add_argument("groups", nargs="*", metavar="ROWS", help=f"any of {', '.join(GROUPS)}; by default, all")
    parser.add_argument("--quick", action="store_true", help=f"inputs 1/{QUICK_DIVISOR} of the size, to try it out")
    parser.add_argument("--tracevet", type=Path, required=True, help="the binary to measure")
    parser.add_argument("--inputs", type=Path, default=ROOT / "target/benchmark", help="where inputs are kept")
    parser.add_argument("--recordings", type=Path, help="a folder with other torch.json.xz and jax.xplane.pb.xz files")
    parser.add_argument("--earlier", type=Path, help="an earlier binary, for the row on rocpd's health rules")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.groups if name not in GROUPS]:
        parser.error(f"no rows are named {unknown[0]}; choose from {', '.join(GROUPS)}")
    return arguments


def hardware() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else platform.machine()}"


def main() -> int:
    arguments = parse_arguments()
    binary, cache = arguments.tracevet.resolve(), arguments.inputs.resolve()
    shared = Path(os.environ.get("TRACEVET_SHARED", ROOT.parent / "shared"))
    recordings = arguments.recordings or shared / "cases/large"
    cache.mkdir(parents=True, exist_ok=True)
    print(f"On {hardware()}. Whole processes, warm cache, best of up to seven runs.")
    if arguments.quick:
        print("These inputs are small: the goals are for the full size.")
    print(f"\n{HEADER}", flush=True)
    status = 0
    with tempfile.TemporaryDirectory(dir=cache) as scratch:
        bench = Bench(
            binary, arguments.earlier, Inputs(cache, binary), shared, recordings, Path(scratch), arguments.quick
        )
        for name in arguments.groups or GROUPS:
            try:
                for row in GROUPS[name](bench):
                    print(row.markdown(), flush=True)
            except CommandError as error:
                print(f"error: {name}: {error}", file=sys.stderr)
                status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
