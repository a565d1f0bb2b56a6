"""Record a real JAX profile of many annotations, for the benchmark."""

import argparse
from pathlib import Path

import jax
import jax.numpy as jnp

EVENTS_PER_STEP = 1000


def record(folder: Path, events: int) -> None:
    step = jax.jit(lambda x: x @ x)
    matrix = jnp.ones((64, 64))
    step(matrix).block_until_ready()
    names = [f"op_{index % 100}" for index in range(EVENTS_PER_STEP)]
    options = jax.profiler.ProfileOptions()
    options.python_tracer_level = 0
    options.session_id = "million"
    with jax.profiler.trace(folder, profiler_options=options):
        for _ in range(max(1, events // EVENTS_PER_STEP)):
            for name in names:
                with jax.profiler.TraceAnnotation(name):
                    pass
            step(matrix).block_until_ready()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--events", type=int, default=1_000_000)
    arguments = parser.parse_args()
    record(arguments.folder, arguments.events)
