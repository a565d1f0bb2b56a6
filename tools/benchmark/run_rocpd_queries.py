"""The peer for rocpd rule files: runs their queries in Python's sqlite3, as upstream's validator does."""

import json
import sqlite3
import sys
from pathlib import Path


def main(database: Path, rules: Path) -> None:
    connection = sqlite3.connect(f"{database.resolve().as_uri()}?mode=ro", uri=True)
    names = [name for (name,) in connection.execute("SELECT name FROM sqlite_master WHERE type IN ('table', 'view')")]
    for table in json.loads(rules.read_text())["required_tables"]:
        for name in [table["name"]] if "name" in table else [n for n in names if n.startswith(table["name_prefix"])]:
            print(connection.execute(f"PRAGMA table_info({name})").fetchall())
            print(name, connection.execute(f"SELECT COUNT(*) FROM {name}").fetchone())
            for rule in table.get("validation_queries", []):
                print(connection.execute(rule["query"].replace("{table_name}", name)).fetchone())


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
