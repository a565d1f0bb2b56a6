"""Records a PyTorch script from its first operation, unless it starts a profiler itself. Then it keeps those traces."""

import atexit
import importlib
import json
import os
import shutil
import sys
import tempfile
import traceback
import weakref
from collections.abc import Callable
from pathlib import Path
from types import FrameType
from typing import Any

import torch

from tracevet_hook import RANK, is_in_output, leave_children_alone, new_path, note_gpu_traces, wrap

# `torch.profiler.profile` makes one of these for each cycle of its schedule.
Session = torch.autograd.profiler.profile


def gpu_allocations() -> int:
    if not torch.cuda.is_initialized():
        return 0
    devices = range(torch.cuda.device_count())
    return sum(torch.cuda.memory_stats(device).get("allocation.all.allocated", 0) for device in devices)


def is_importing_a_library(frame: FrameType) -> bool:
    def is_library(frame: FrameType) -> bool:
        is_import = frame.f_code.co_name == "<module>" and frame.f_globals.get("__name__") != "__main__"
        return is_import and "-packages/" in frame.f_code.co_filename

    return any(is_library(caller) for caller, _ in traceback.walk_stack(frame))


class Recorder:
    def __init__(self) -> None:
        self.pid = os.getpid()
        self.rank = RANK
        self.ours: Any = None
        # The script's latest session, in case it exports none.
        self.unexported: Any = None
        self.has_exported = False
        self.allocations_at_start = 0
        self.used_a_gpu: weakref.WeakSet[Any] = weakref.WeakSet()
        self.duplicates: list[Path] = []

    def install(self) -> None:
        wrap(Session, "_prepare_trace", self.prepare)
        wrap(Session, "_start_trace", self.start)
        wrap(Session, "__exit__", self.stop)
        wrap(Session, "export_chrome_trace", self.export)
        wrap(torch.profiler.profile, "export_chrome_trace", self.note_duplicate)
        for rival in (torch.autograd.profiler.emit_nvtx, torch.autograd.profiler.emit_itt):
            wrap(rival, "__enter__", self.enter_rival)
        wrap(torch.autograd, "_disable_profiler", self.disable)
        if torch.distributed.is_available():
            # The profiler imports this, whose default arguments would then keep the script's process group alive.
            importlib.import_module("torch.distributed.nn")
            wrap(torch.distributed, "destroy_process_group", self.destroy_process_group)
        atexit.register(self.finish)
        sys.setprofile(self.await_first_operation)

    def await_first_operation(self, frame: FrameType, event: str, function: Any) -> None:
        """Starting the profiler fixes which GPUs are visible, which a script may choose long after its imports."""
        is_operation = event == "c_call" and function.__module__ == "torch"
        is_annotation = event == "call" and frame.f_code is torch.profiler.record_function.__enter__.__code__
        if (is_operation or is_annotation) and not is_importing_a_library(frame):
            sys.setprofile(None)
            # A child that was forked leaves without running `finish`.
            if os.getpid() == self.pid:
                ours = torch.profiler.profile()
                ours.start()
                self.ours = ours

    def stop_waiting(self) -> None:
        if sys.getprofile() == self.await_first_operation:
            sys.setprofile(None)

    def give_way(self) -> None:
        """A process can have only one profiler, and the script's knows better what to record."""
        leave_children_alone()
        self.stop_waiting()
        ours, self.ours = self.ours, None
        if ours:
            ours.stop()
            self.unexported = None

    def prepare(self, prepare: Callable[..., None], session: Any) -> None:
        self.give_way()
        self.unexported = None
        prepare(session)

    def enter_rival(self, enter: Callable[..., Any], rival: Any) -> Any:
        if rival.enabled:
            print(f"tracevet: PyTorch cannot write a trace under {type(rival).__name__}", file=sys.stderr)
            self.give_way()
        return enter(rival)

    def disable(self, disable: Callable[[], Any]) -> Any:
        """Lightning stops any running profiler in this way, before it starts its own."""
        return self.give_way() if self.ours else disable()

    def start(self, start: Callable[..., None], session: Any) -> None:
        self.allocations_at_start = gpu_allocations()
        start(session)

    def stop(self, stop: Callable[..., Any], session: Any, *error: Any) -> Any:
        if session.enabled:
            self.note_rank()
            self.unexported = None if self.has_exported else session
            traces_gpus = torch.profiler.ProfilerActivity.CUDA in session.kineto_activities
            if traces_gpus and gpu_allocations() > self.allocations_at_start:
                self.used_a_gpu.add(session)
        return stop(session, *error)

    def export(self, export: Callable[..., Any], session: Any, path: str, *args: Any, **kwargs: Any) -> Any:
        """A trace can be exported only once, so the script's file is copied."""
        result = export(session, path, *args, **kwargs)
        self.has_exported, self.unexported = True, None
        written = Path(path).absolute()
        if written.is_file():
            kept = new_path(f"rank-{self.rank}.pt.trace.json")
            shutil.copyfile(written, kept)
            note_gpu_traces([kept] if session in self.used_a_gpu else [])
            self.duplicates.append(written)
        return result

    def note_duplicate(self, export: Callable[..., Any], profile: Any, path: str, *args: Any, **kwargs: Any) -> Any:
        """For a name that ends in `.gz`, the session writes only a temporary file."""
        self.duplicates.append(Path(path).absolute())
        return export(profile, path, *args, **kwargs)

    def destroy_process_group(self, destroy: Callable[..., None], *args: Any, **kwargs: Any) -> None:
        self.note_rank()
        destroy(*args, **kwargs)

    def note_rank(self) -> None:
        if torch.distributed.is_available() and torch.distributed.is_initialized():
            self.rank = torch.distributed.get_rank()
            # The profiler looks for the process group only as it starts.
            if self.ours:
                self.ours.add_metadata_json("distributedInfo", json.dumps(self.ours._get_distributed_info()))

    def finish(self) -> None:
        self.stop_waiting()
        if os.getpid() != self.pid:
            return
        if self.ours:
            self.ours.stop()
        if self.unexported:
            self.unexported.export_chrome_trace(str(Path(tempfile.gettempdir(), f"trace-{self.pid}.json")))
        for duplicate in filter(is_in_output, self.duplicates):
            duplicate.unlink(missing_ok=True)
