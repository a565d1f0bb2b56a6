"""Times whole processes."""

import os
import shlex
import subprocess
import tempfile
import time
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass
from pathlib import Path

Command = Sequence[str | Path]

# Every command, ours or a peer's, gets the best of as many runs as fit these limits. On a virtual machine, the
# first run that needs a gigabyte can spend seconds waiting for the host to supply it.
MAX_RUNS = 7
REPEAT_WITHIN_SECONDS = 10.0


class CommandError(Exception):
    """A measured command failed, so its time would mean nothing."""


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_bytes: int | None = None
    stdout: str = ""


def measure(
    command: Command,
    *,
    one_core: bool = False,
    exit_codes: Container[int] = (0,),
    before_each: Callable[[], object] = lambda: None,
) -> Cost:
    """The cost of the fastest run."""
    pinning = ["taskset", "--cpu-list", str(min(os.sched_getaffinity(0)))] if one_core else []
    runs: list[Cost] = []
    while len(runs) < MAX_RUNS and sum(run.seconds for run in runs) < REPEAT_WITHIN_SECONDS:
        before_each()
        warm_cache(command)
        runs.append(run_once([*pinning, *command], exit_codes))
    return min(runs, key=lambda run: run.seconds)


def warm_cache(command: Command) -> None:
    """Reads the command's inputs, which the kernel may have dropped from its cache since they were last used."""
    paths = [path for path in command if isinstance(path, Path)]
    for file in (file for path in paths for file in (path, *path.rglob("*")) if file.is_file()):
        with file.open("rb", buffering=0) as content:
            while content.read(1 << 20):
                pass


def run_once(command: Command, exit_codes: Container[int] = (0,)) -> Cost:
    # A child of this process would inherit Python's peak memory; a child of GNU time does not.
    with tempfile.NamedTemporaryFile("r") as usage:
        start = time.perf_counter()
        result = subprocess.run(
            ["time", "--format=%M", f"--output={usage.name}", *command],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            check=False,
        )
        seconds = time.perf_counter() - start
        if result.returncode not in exit_codes:
            output = (result.stdout + result.stderr)[-2000:]
            raise CommandError(f"{shlex.join(map(str, command))} exited with {result.returncode}:\n{output}")
        return Cost(seconds, int(usage.read().split()[-1]) * 1024, result.stdout)
