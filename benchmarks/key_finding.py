"""Precision and recall of link discovery, on SQLite databases stripped of their declared keys.

Usage: python -m benchmarks.key_finding FOLDER
"""

import sqlite3
import sys
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import relnet
from relnet.sources.sql import quote

Found = set[tuple[str, str, frozenset[tuple[str, str]]]]


def links_of(path: Path, declared: bool) -> Found:
    links = [link for link in relnet.inspect(path).links if link.declared == declared]
    return {
        (k.table, k.parent, frozenset(zip(k.columns, k.parent_columns, strict=True))) for k in links
    }


def strip_keys(path: Path, copy: Path) -> None:
    with closing(sqlite3.connect(copy.as_uri(), uri=True)) as database:
        database.execute("ATTACH ? AS source", [f"{path.resolve().as_uri()}?mode=ro"])
        listed = (
            "SELECT name FROM source.sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'"
        )
        for (name,) in database.execute(listed).fetchall():
            database.execute(f"CREATE TABLE {quote(name)} AS SELECT * FROM source.{quote(name)}")


def main(folder: Path) -> None:
    right = inferred = declared = 0
    for path in sorted(folder.glob("*.sqlite")):
        with TemporaryDirectory() as scratch:
            strip_keys(path, copy := Path(scratch, path.name))
            truth, found = links_of(path, declared=True), links_of(copy, declared=False)
        right, inferred, declared = (
            right + len(truth & found),
            inferred + len(found),
            declared + len(truth),
        )
        for verdict, links in (("missed", truth - found), ("extra", found - truth)):
            for table, parent, pairs in sorted(links, key=str):
                print(f"{path.stem}: {verdict} {table} -> {parent} {sorted(pairs)}")
    print(f"{declared} links: precision {right / inferred:.3f}, recall {right / declared:.3f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
