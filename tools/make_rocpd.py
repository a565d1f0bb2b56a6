#!/usr/bin/env python3
"""Write a synthetic rocpd database of a HIP-like run: calls with arguments, kernels, copies, allocations and counters.

Each step of the run is a marker range around hipMalloc, hipMemcpy and hipLaunchKernel, and one GPU sample.
rocpd-rules.json, beside this file, holds for the result.
"""

# Long lists of names read better as words than as one string a line.
# ruff: noqa: SIM905

import argparse
import sqlite3
from contextlib import closing
from pathlib import Path

STEPS_PER_MEGABYTE = 620
SUFFIX, GUID, PID, THREADS = "_0123456789abcdef0123456789abcdef", "0123456789abcdef0123456789abcdef", 41200, 4
TEXT = """string machine_id hostname command environment name type level display_name kernel_name symbol
    description tag call_stack line_info extdata""".split()
TABLES = {
    "string": "string",
    "info_node": "hash machine_id hostname",
    "info_process": "nid pid command environment",
    "info_thread": "nid pid tid name",
    "info_agent": "nid pid type absolute_index type_index name",
    "info_queue": "nid pid name",
    "info_stream": "nid pid name",
    "info_pmc": "nid pid agent_id name symbol description",
    "info_code_object": "nid pid agent_id",
    "info_kernel_symbol": "nid pid code_object_id kernel_name display_name",
    "track": "nid pid tid name_id",
    "event": "category_id stack_id parent_stack_id correlation_id call_stack line_info",
    "arg": "event_id position type name value",
    "pmc_event": "event_id pmc_id value",
    "region": "nid pid tid start end name_id event_id",
    "sample": "track_id timestamp event_id",
    "kernel_dispatch": """nid pid tid agent_id kernel_id dispatch_id queue_id stream_id start end workgroup_size_x
        workgroup_size_y workgroup_size_z grid_size_x grid_size_y grid_size_z region_name_id event_id""",
    "memory_copy": "nid pid tid start end name_id dst_agent_id src_agent_id size queue_id stream_id event_id",
    "memory_allocate": "nid pid tid agent_id type level start end size event_id",
}
STRINGS = """rocm_marker_api rocm_hip_api rocm_kernel_dispatch rocm_memory_copy rocm_memory_allocate amd_smi step
    hipMalloc hipMemcpy hipLaunchKernel MEMORY_COPY_HOST_TO_DEVICE device_busy_gfx""".split()


def joined(table: str, alias: str, column: str) -> str:
    return f"JOIN rocpd_{table} {alias} ON {alias}.id = x.{column} AND {alias}.guid = x.guid"


def interval_view(table: str, columns: str, *joins: str) -> str:
    shared = [joined("event", "e", "event_id"), joined("info_process", "p", "pid"), joined("info_thread", "t", "tid")]
    return f"""SELECT x.id, x.guid, (SELECT string FROM rocpd_string c WHERE c.id = e.category_id) AS category,
        p.pid, t.tid, x.start, x.end, x.end - x.start AS duration, e.stack_id, {columns}
        FROM rocpd_{table} x {" ".join([*shared, *joins])}"""


VIEWS = {
    "regions": interval_view("region", "n.string AS name", joined("string", "n", "name_id")),
    "kernels": interval_view(
        "kernel_dispatch",
        "k.display_name AS name, q.name AS queue, x.dispatch_id",
        joined("info_kernel_symbol", "k", "kernel_id"),
        joined("info_queue", "q", "queue_id"),
    ),
    "memory_copies": interval_view("memory_copy", "n.string AS name, x.size", joined("string", "n", "name_id")),
    "memory_allocations": interval_view("memory_allocate", "x.type, x.size"),
    "events_args": f"SELECT x.event_id, x.name AS arg_name, x.value AS arg_value FROM rocpd_arg x "
    f"{joined('event', 'e', 'event_id')}",
    "top_kernels": "SELECT name, COUNT(*) AS total_calls, SUM(duration) / 1000.0 AS total_duration "
    "FROM kernels GROUP BY name",
}


def create_schema(database: sqlite3.Connection) -> str:
    """Create the tables that this run fills, and the most used views. Returns the tables' suffix."""
    for table, names in {**TABLES, "metadata": "tag value"}.items():
        types = {name: "TEXT DEFAULT '{}'" if name in TEXT else "" for name in [*names.split(), "extdata"]}
        columns = ", ".join(f'"{name}" {kind}' for name, kind in types.items())
        database.execute(f"CREATE TABLE rocpd_{table}{SUFFIX} (id INTEGER PRIMARY KEY, guid TEXT, {columns})")
        database.execute(f"CREATE VIEW rocpd_{table} AS SELECT * FROM rocpd_{table}{SUFFIX}")
    for view, query in VIEWS.items():
        database.execute(f"CREATE VIEW {view} AS {query}")
    return SUFFIX


def copy_schema(database: sqlite3.Connection, model: Path) -> str:
    """Create every table and view of a real database. Returns the tables' suffix."""
    with closing(sqlite3.connect(f"{model.resolve().as_uri()}?immutable=1", uri=True)) as source:
        for (statement,) in source.execute("SELECT sql FROM sqlite_master WHERE name NOT LIKE 'sqlite%'"):
            database.execute(statement)
        return str(source.execute("SELECT value FROM rocpd_metadata WHERE tag = 'uuid'").fetchone()[0])


def fill(database: sqlite3.Connection, suffix: str, steps: int) -> None:
    def insert(table: str, count: int, **columns: int | str) -> None:
        """Add `count` rows. Each value is SQL, in which `i` is the row's number from 0."""
        owner = {"nid": 1, "pid": PID} if "nid" in TABLES[table].split() else {}
        row = {"id": "i + 1", "guid": f"'{GUID}'", **owner, **columns}
        names, values = ", ".join(f'"{name}"' for name in row), ", ".join(map(str, row.values()))
        database.execute(
            f"""WITH RECURSIVE rows(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM rows WHERE i + 1 < {count})
            INSERT INTO rocpd_{table}{suffix} ({names}) SELECT {values} FROM rows"""
        )

    def choose(index: str, *options: int | str) -> str:
        cases = " ".join(f"WHEN {position} THEN {option!r}" for position, option in enumerate(options))
        return f"CASE {index} {cases} END"

    def string(text: str) -> int:
        return STRINGS.index(text) + 1

    def time(step: str, offset: int | str) -> str:
        return f"{2**53 + 1} + ({step}) * 10000 + {offset}"

    database.execute(
        f"INSERT INTO rocpd_metadata{suffix} (tag, value) VALUES ('schema_version', '3'), ('uuid', ?)", [suffix]
    )
    insert("string", len(STRINGS), string=choose("i", *STRINGS))
    insert("info_node", 1, hash=1, machine_id="'0'", hostname="'node'")
    database.execute(
        f"INSERT INTO rocpd_info_process{suffix} (id, guid, nid, pid, command, environment) VALUES (?, ?, 1, ?, ?, ?)",
        [PID, GUID, PID, "./transpose", '{"API_KEY": "not-for-reports"}'],
    )
    insert("info_thread", THREADS, tid=f"{PID} + i", name="'worker'")
    insert("info_agent", 2, type=choose("i", "CPU", "GPU"), absolute_index="i", type_index=0, name="'agent' || i")
    insert("info_queue", 2, name="'Queue ' || i")
    insert("info_stream", 1, name="'Default Stream'")
    insert("info_pmc", 2, agent_id=2, name=choose("i", "device_busy_gfx", "SQ_WAVES"), symbol="'s'", description="'d'")
    insert("info_code_object", 1, agent_id=2)
    insert("info_kernel_symbol", 3, code_object_id=1, kernel_name="'_Z1k' || i", display_name="'kernel_' || i")
    insert("track", 1, name_id=string("device_busy_gfx"))

    # A step has eight events: its four regions, its allocation, copy and kernel, and its sample.
    categories = "rocm_marker_api", *["rocm_hip_api"] * 3, "rocm_memory_allocate", "rocm_memory_copy"
    category = choose("i % 8", *map(string, [*categories, "rocm_kernel_dispatch", "amd_smi"]))
    stack = f"CASE i % 8 WHEN 7 THEN 0 ELSE i / 8 * 4 + {choose('i % 8', 1, 2, 3, 4, 2, 3, 4)} END"
    insert("event", 8 * steps, category_id=category, stack_id=stack, parent_stack_id=0, correlation_id=0)
    insert(
        "arg",
        6 * steps,
        event_id="i / 6 * 8 + 2 + i % 6 / 2",
        position="i % 2",
        type="'size_t'",
        name=choose("i % 2", "ptr", "size"),
        value="CAST(4096 + i % 977 AS TEXT)",
    )
    insert(
        "region",
        4 * steps,
        tid=f"i / 4 % {THREADS} + 1",
        start=time("i / 4", "i % 4 * 2000"),
        end=time("i / 4", choose("i % 4", 9000, 3500, 5500, 7500)),
        name_id=f"{string('step')} + i % 4",
        event_id="i / 4 * 8 + i % 4 + 1",
    )

    def insert_per_step(table: str, event: int, start: int, **columns: int | str) -> None:
        interval = {"start": time("i", start), "end": time("i", f"{start} + 500 + i % 400")}
        insert(table, steps, tid=f"i % {THREADS} + 1", event_id=f"i * 8 + {event}", **interval, **columns)

    insert_per_step("memory_allocate", 5, 2100, agent_id=2, type="'ALLOC'", level="'REAL'", size=4096)
    direction = string("MEMORY_COPY_HOST_TO_DEVICE")
    queue: dict[str, int | str] = {"queue_id": "i % 2 + 1", "stream_id": 1}
    insert_per_step("memory_copy", 6, 4100, name_id=direction, dst_agent_id=2, src_agent_id=1, size=4096, **queue)
    sizes = {f"{kind}_size_{axis}": 64 if axis == "x" else 1 for kind in ("workgroup", "grid") for axis in "xyz"}
    kernel = {"agent_id": "2", "kernel_id": "i % 3 + 1", "dispatch_id": "i + 1", "region_name_id": str(string("step"))}
    insert_per_step("kernel_dispatch", 7, 6500, **kernel, **queue, **sizes)
    insert("sample", steps, track_id=1, timestamp=time("i", 9500), event_id="i * 8 + 8")
    insert("pmc_event", 2 * steps, event_id="i / 2 * 8 + 8 - i % 2", pmc_id="i % 2 + 1", value="1.0 + i % 100")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    size = parser.add_mutually_exclusive_group()
    size.add_argument("--steps", type=int, default=30)
    size.add_argument("--megabytes", type=int, help="about this large")
    parser.add_argument("--like", type=Path, metavar="DB", help="take the whole schema from this real database")
    args = parser.parse_args()
    args.out.unlink(missing_ok=True)
    with closing(sqlite3.connect(args.out)) as database, database:
        database.execute("PRAGMA synchronous = OFF")
        suffix = copy_schema(database, args.like) if args.like else create_schema(database)
        fill(database, suffix, args.megabytes * STEPS_PER_MEGABYTE if args.megabytes else args.steps)


if __name__ == "__main__":
    main()
