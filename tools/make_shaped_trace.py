"""Write a Perfetto trace in a shape that Perfetto's SDK does not give `make_trace`, to keep the benchmark wide."""

import argparse
import random
from collections.abc import Iterator
from pathlib import Path

SHAPES = {
    "distinct": "every name distinct",
    "inline": "no interning",
    "shuffled": "events out of order",
    "deep": "nested 500 deep",
}
THREADS = 8
NAMES = 2000
# A writer's packets reach the file in runs, one for each chunk of shared memory.
PACKETS_PER_RUN = 64
BEGIN, END = 1, 2
STATE_CLEARED, NEEDS_STATE = 1, 2

# A time, and for a begin the number of its name.
Event = tuple[int, int | None]


def varint(value: int) -> bytes:
    groups = bytearray()
    while value >= 0x80:
        groups.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes(groups) + bytes([value])


def field(number: int, value: int | bytes) -> bytes:
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def events(shape: str, slices: int, rng: random.Random) -> list[Event]:
    deepest, descent = (500, 0.6) if shape == "deep" else (8, 0.5)
    made: list[Event] = []
    time, depth, begun = 10**14, 0, 0
    while begun < slices or depth:
        time += rng.randrange(1, 2000)
        begins = begun < slices and depth < deepest and (depth == 0 or rng.random() < descent)
        made.append((time, (begun if shape == "distinct" else rng.randrange(NAMES)) if begins else None))
        begun, depth = begun + begins, depth + (1 if begins else -1)
    if shape == "shuffled":
        rng.shuffle(made)
    return made


def packets(shape: str, thread: int, slices: int, rng: random.Random) -> Iterator[bytes]:
    uuid, trusted = rng.getrandbits(64), field(3, 1000) + field(10, thread + 2) + field(79, 4242)
    descriptor = field(60, field(1, uuid) + field(4, field(1, 4242) + field(2, 4242 + thread)))
    labels = [(1, 1, b"host"), (3, 1, b"size"), (3, 2, b"source")]
    tables = b"".join(field(table, field(1, iid) + field(2, text)) for table, iid, text in labels)
    yield field(1, field(13, STATE_CLEARED) + descriptor + field(12, tables) + trusted)
    track, flags, interned = field(11, uuid), field(13, NEEDS_STATE), set()
    for time, name in events(shape, slices, rng):
        event, new_name = field(9, END) + track, b""
        if name is not None:
            text = b"solver::kernel_%d" % (name * THREADS + thread if shape == "distinct" else name)
            size, source = field(3, rng.randrange(1 << 20)), field(6, b"solver.cpp:%d" % rng.randrange(500))
            if shape == "inline":
                label, keys = field(22, b"host") + field(23, text), (field(10, b"size"), field(10, b"source"))
            else:
                label, keys = field(3, 1) + field(10, name + 1), (field(1, 1), field(1, 2))
                if name not in interned:
                    interned.add(name)
                    new_name = field(12, field(2, field(1, name + 1) + field(2, text)))
            event = field(9, BEGIN) + label + track + field(4, keys[0] + size) + field(4, keys[1] + source)
        yield field(1, field(8, time) + flags + field(11, event) + new_name + trusted)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--shape", choices=SHAPES, required=True)
    parser.add_argument("--slices", type=int, required=True)
    options = parser.parse_args()
    rng = random.Random(1)
    writers = [list(packets(options.shape, thread, options.slices // THREADS, rng)) for thread in range(THREADS)]
    with options.out.open("wb") as out:
        for start in range(0, len(writers[0]), PACKETS_PER_RUN):
            out.writelines(b"".join(writer[start : start + PACKETS_PER_RUN]) for writer in writers)
