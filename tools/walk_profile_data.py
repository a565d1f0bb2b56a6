"""Walk an XPlane profile with JAX's own reader: the benchmark's peer, and the tests' second opinion."""

import argparse
import json
import time
from collections import Counter

from jax.profiler import ProfileData


def timed_count(file: str) -> dict[str, float]:
    start = time.perf_counter()
    planes = ProfileData.from_file(file).planes
    names = Counter(event.name for plane in planes for line in plane.lines for event in line.events)
    return {"seconds": time.perf_counter() - start, "events": names.total()}


def events(file: str) -> list[tuple[str, str, str, int, int]]:
    return [
        (plane.name, line.name, event.name, round(event.start_ns), round(event.end_ns))
        for plane in ProfileData.from_file(file).planes
        for line in plane.lines
        for event in line.events
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+")
    parser.add_argument("--list", action="store_true", help="print each event's plane, line, name, start and end")
    arguments = parser.parse_args()
    for file in arguments.files:
        print(json.dumps(events(file) if arguments.list else timed_count(file)))
