"""Which files of a folder hold tables, judged by their names alone."""

import os
import re
from collections import Counter
from pathlib import Path
from typing import Literal

from relnet.errors import RelnetError
from relnet.sources.file_errors import NoTableError

Format = Literal["parquet", "csv", "json", "workbook"]

OTHER_FORMAT = "not a CSV, Parquet, JSON Lines or Excel file"

_SUFFIXES: dict[Format, str] = {
    "parquet": r"\.(parquet|pq)$",
    "csv": r"\.[ct]sv(\.gz)?$",
    "json": r"\.(jsonl?|ndjson)(\.gz)?$",
    "workbook": r"\.(xls[xmb]?|ods)$",
}
# Hidden files and the lock files of spreadsheets start with these characters.
_HIDDEN_PREFIXES = (".", "~")
# The folders of these formats keep deleted rows, which only their logs tell from the others.
_TABLE_LOGS = {"_delta_log": "Delta", "metadata/*.metadata.json": "Iceberg", ".hoodie": "Hudi"}
_PARTITION = re.compile("([^=]+)=.*")
_PART_NAME = re.compile(r"part[-_.]\d")


def format_of(file: Path) -> Format | None:
    """Return the format that a file's ending stands for, if it is one that is read."""
    for file_format, suffix in _SUFFIXES.items():
        if re.search(suffix, file.name, re.IGNORECASE):
            return file_format
    return None


def table_name(path: Path) -> str:
    """Return the name of a file without its ending, or the name of a folder."""
    return re.sub("|".join(_SUFFIXES.values()), "", path.name, flags=re.IGNORECASE)


def is_hidden(path: Path) -> bool:
    """Tell whether a file or folder is one that its owner does not normally see."""
    return path.name.startswith(_HIDDEN_PREFIXES)


def partition_columns(folder: Path) -> list[str]:
    """Return the columns that a path gives values to, as in `year=2024/month=1`."""
    return [match[1] for name in folder.parts if (match := _PARTITION.fullmatch(name))]


def entries_of(source: Path) -> list[Path]:
    """Return the files and folders of a source. A file, or a folder of parts, is its only one."""
    if not source.is_dir():
        return [source]
    _refuse_table_log(source)
    entries = sorted(source.iterdir())
    candidates = [
        path
        for path in entries
        if not _is_bookkeeping(path) and (path.is_dir() or format_of(path) is not None)
    ]
    names = [path.name for path in candidates]
    if names and all(_PARTITION.fullmatch(name) or _PART_NAME.match(name) for name in names):
        return [source]
    return entries


def parts_of(folder: Path) -> tuple[list[Path], dict[Path, str]]:
    """Return the parts of a table at any depth of its folder, and why other files are none."""
    files = []
    unread = {}
    for parent_name, folder_names, file_names in os.walk(folder, followlinks=True):
        parent = Path(parent_name)
        _refuse_table_log(parent)
        for path in sorted(parent / name for name in folder_names + file_names):
            if not _is_bookkeeping(path):
                files += [] if path.is_dir() else [path]
            elif path.is_dir() or format_of(path):
                unread[path] = "hidden, or a writer's unfinished work"
        folder_names[:] = sorted(name for name in folder_names if parent / name not in unread)

    counts = Counter(format_of(file) for file in files)
    part_formats: list[Format] = ["parquet", "csv", "json"]
    chosen = max(part_formats, key=lambda file_format: counts[file_format])
    # A few text files among many others are more likely a program's than a table's.
    if counts[chosen] == 0 or (chosen != "parquet" and counts[chosen] < len(files) / 2):
        raise NoTableError("not a folder of CSV, Parquet or JSON Lines parts")
    for file in files:
        if format_of(file) != chosen:
            unread[file] = "not in the format of the table's other parts"
    return [file for file in files if file not in unread], unread


def _is_bookkeeping(path: Path) -> bool:
    """Tell whether this is hidden, or is a writer's own such as `_SUCCESS` or `_temporary`."""
    return is_hidden(path) or (path.name.startswith("_") and "=" not in path.name)


def _refuse_table_log(folder: Path) -> None:
    for pattern, table_format in _TABLE_LOGS.items():
        if any(folder.glob(pattern)):
            raise RelnetError(
                f"{folder} is a table in the {table_format} format, whose files also hold "
                "deleted and outdated rows. Export its current rows as Parquet, and put them in "
                "its place."
            )
