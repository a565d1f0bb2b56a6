"""Print what plain SQLite makes of rocpd rule files: an outcome for each selected table and each of its queries.

Usage: plain_sqlite.py DATABASE RULES.json...  No query is skipped.
"""

import json
import operator
import sqlite3
import sys
from pathlib import Path

COMPARISONS = {"equals": operator.eq, "greater_than": operator.gt, "greater_than_or_equal": operator.ge}
database = sqlite3.connect(f"{Path(sys.argv[1]).as_uri()}?immutable=1", uri=True)
names = [name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type IN ('table', 'view')")]


def is_fit(rule, table):
    columns = {row[1] for row in database.execute(f"PRAGMA table_info({table})")}
    (rows,) = database.execute(f"SELECT COUNT(*) FROM {table}").fetchone()
    return columns >= set(rule["required_columns"]) and rows >= rule.get("min_rows", 1)


def outcome(query, table):
    try:
        cursor = database.execute(query["query"].replace("{table_name}", table))
        columns, row = [column[0] for column in cursor.description], cursor.fetchone()
        actual = row and row[columns.index("count") if "count" in columns else 0]
        return "pass" if COMPARISONS[query["comparison"]](actual, query["expected_result"]) else "fail"
    except (sqlite3.Error, TypeError):
        return "error"


for path in sys.argv[2:]:
    for rule in json.loads(Path(path).read_text())["required_tables"]:
        tables = [name for name in names if name == rule.get("name") or name.startswith(rule.get("name_prefix", "?"))]
        for table in tables or [None]:
            fit = table is not None and is_fit(rule, table)
            print("pass" if fit else "fail")
            for query in rule.get("validation_queries", []):
                print(outcome(query, table) if fit else "not-checked")
