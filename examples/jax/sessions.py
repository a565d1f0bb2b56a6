"""Each way of running JAX's profiler. `sessions.py CASE FOLDER [SESSION_ID]` runs one for tracevet to check."""

import argparse
import threading
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp

# `Any`, because the session API is newer than the oldest JAX that this runs on.
profiler: Any = jax.profiler


def work() -> None:
    jax.jit(lambda x: x + 1)(jnp.ones((10, 10))).block_until_ready()


def trace(folder: Path, options: Any) -> None:
    with profiler.trace(folder, profiler_options=options):
        work()


def annotated_threads(folder: Path, options: Any) -> None:
    def worker(index: int) -> None:
        with profiler.TraceAnnotation("worker", index=index):
            for step in range(4):
                with profiler.StepTraceAnnotation("train", step_num=step):
                    work()

    options.python_tracer_level = 0
    threads = [threading.Thread(target=worker, args=(index,)) for index in range(3)]
    with profiler.trace(folder, profiler_options=options):
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()


def trace_returns_session(folder: Path, options: Any) -> None:
    with profiler.trace(folder, profiler_options=options) as session:
        assert session.is_running and session.profile_data is None
        work()
    assert not session.is_running and session.profile_data is not None


def in_memory(folder: Path, options: Any) -> None:
    with profiler.trace(profiler_options=options) as session:
        work()
    session.export_profile_data(folder)


def explicit_session(folder: Path, options: Any) -> None:
    session = profiler.ProfileSession()
    session.start()
    work()
    data = session.stop()
    assert data is session.profile_data
    profiler.export_profile_data(data, folder)


def explicit_export(folder: Path, options: Any) -> None:
    session = profiler.ProfileSession()
    session.start()
    work()
    session.stop()
    session.export_profile_data(folder)


def start_and_stop(folder: Path, options: Any) -> None:
    session = profiler.start_trace(folder, profiler_options=options)
    work()
    assert profiler.stop_trace() is session.profile_data


def session_stop(folder: Path, options: Any) -> None:
    session = profiler.start_trace(folder, profiler_options=options)
    work()
    assert session.stop() is not None


def export_twice(folder: Path, options: Any) -> None:
    with profiler.trace(profiler_options=options) as session:
        work()
    profiler.export_profile_data(session, folder / "from-session")
    profiler.export_profile_data(session.profile_data, folder / "from-data")


CASES = [
    trace,
    annotated_threads,
    trace_returns_session,
    in_memory,
    explicit_session,
    explicit_export,
    start_and_stop,
    session_stop,
    export_twice,
]

if __name__ == "__main__":
    by_name = {case.__name__: case for case in CASES}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", choices=by_name)
    parser.add_argument("folder", type=Path)
    parser.add_argument("session_id", nargs="?")
    arguments = parser.parse_args()
    profile_options = profiler.ProfileOptions()
    if arguments.session_id is not None:
        profile_options.session_id = arguments.session_id
    by_name[arguments.case](arguments.folder, profile_options)
