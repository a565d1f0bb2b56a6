"""Reads every event as people do from Python: `read_in_python.py traces.otf2`, or `read_in_python.py report.sqlite`."""

import sqlite3
import sys
from collections import Counter

NAMES = {"CUPTI_ACTIVITY_KIND_RUNTIME": "nameId", "CUPTI_ACTIVITY_KIND_KERNEL": "demangledName"}


def main(path: str) -> None:
    counts: Counter[str] = Counter()
    if path.endswith(".otf2"):
        # Importing it would count against SQLite's reader too.
        import otf2

        with otf2.reader.open(path) as trace:
            counts.update(event.region.name for _, event in trace.events)
    else:
        database = sqlite3.connect(path)
        for table, name in NAMES.items():
            rows = database.execute(f"SELECT value, {table}.* FROM {table} JOIN StringIds ON id = {name}")
            counts.update(row[0] for row in rows)
    print(counts.total())


if __name__ == "__main__":
    main(sys.argv[1])
