"""Record a real viztracer trace of many nested calls, for the benchmark."""

import argparse
from pathlib import Path

from viztracer import VizTracer


def call_tree(calls: int) -> None:
    """Make `calls` calls in all, this one included."""
    left = (calls - 1) // 3
    right = calls - 1 - left
    if left:
        call_tree(left)
    if right:
        call_tree(right)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--events", type=int, default=1_000_000)
    arguments = parser.parse_args()
    with VizTracer(tracer_entries=arguments.events + 1000, output_file=str(arguments.file), verbose=0):
        call_tree(arguments.events)
