"""Write a Perfetto trace of what the system's data sources record, for the benchmark."""

import argparse
import random
from collections.abc import Iterator
from pathlib import Path

from make_shaped_trace import NEEDS_STATE, STATE_CLEARED, field

PROCESSORS = 8
THREADS = 32
PID = 4242
FUNCTIONS = 2000
STACKS = 20_000
# About one page of the kernel's buffer.
EVENTS_PER_BUNDLE = 64
SLEEPING, PRIORITY = 1, 120


def packet(content: bytes) -> bytes:
    return field(1, content + field(3, 1000) + field(10, 2))


def turn(time: int, tid: int, next_tid: int, rng: random.Random) -> Iterator[bytes]:
    """A thread marks one slice, and then gives up its processor."""
    previous = field(1, b"worker") + field(2, tid) + field(3, PRIORITY) + field(4, SLEEPING)
    switch = previous + field(5, b"worker") + field(6, next_tid) + field(7, PRIORITY)
    markers = (b"B|%d|task_%d\n" % (PID, rng.randrange(FUNCTIONS)), b"E|%d\n" % PID)
    for step, payload in enumerate([*(field(3, field(2, text)) for text in markers), field(4, switch)]):
        yield field(2, field(1, time + 1000 * step) + field(2, tid) + payload)


def ftrace(events: int, rng: random.Random) -> Iterator[bytes]:
    turns, running = EVENTS_PER_BUNDLE // 3, [PID + processor for processor in range(PROCESSORS)]
    for bundle in range(events // (3 * turns)):
        period, processor = divmod(bundle, PROCESSORS)
        content = field(1, processor)
        for index in range(turns):
            tid = running[processor]
            running[processor] = PID + (tid - PID + PROCESSORS) % THREADS
            content += b"".join(turn(10**12 + 5000 * (period * turns + index), tid, running[processor], rng))
        yield packet(field(1, content))


def samples(events: int, rng: random.Random) -> Iterator[bytes]:
    tables = [field(17, field(1, 1) + field(2, b"solver")), field(19, field(1, 1) + field(7, 1))]
    for iid in range(1, FUNCTIONS + 1):
        tables.append(field(5, field(1, iid) + field(2, b"solver::function_%d" % iid)))
        tables.append(field(6, field(1, iid) + field(2, iid) + field(3, 1) + field(4, 64 * iid)))
    for iid in range(1, STACKS + 1):
        frames = (rng.randint(1, min(FUNCTIONS, 2**depth)) for depth in range(rng.randint(4, 24)))
        tables.append(field(7, field(1, iid) + b"".join(field(2, frame) for frame in frames)))
    yield packet(field(13, STATE_CLEARED) + field(12, b"".join(tables)))
    for index in range(events):
        thread = field(1, index % PROCESSORS) + field(2, PID) + field(3, PID + rng.randrange(THREADS))
        sample = field(66, thread + field(4, rng.randint(1, STACKS)))
        yield packet(field(8, 10**12 + 125_000 * index) + field(13, NEEDS_STATE) + sample)


SOURCES = {"ftrace": ftrace, "samples": samples}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--source", choices=SOURCES, required=True)
    parser.add_argument("--events", type=int, required=True)
    options = parser.parse_args()
    with options.out.open("wb") as out:
        out.writelines(SOURCES[options.source](options.events, random.Random(1)))
