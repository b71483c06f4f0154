"""The calls of DuckDB's functions that read a file, or all the parts of a table."""

import glob
import json
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import duckdb

from relnet.sources.file_errors import NoTableError
from relnet.sources.file_layout import partition_columns
from relnet.sources.sql import literal, quote, quote_all


@dataclass(frozen=True)
class Reader:
    """How a file is read. Parts with equal readers are read in one call.

    Attributes:
        function: DuckDB's table function.
        options: Its arguments after the files.
        types: Each column's name and type.
        selected: What is selected from the function's result.
        title_lines: The number of lines above the header.
    """

    function: str
    options: str
    types: tuple[tuple[str, str], ...]
    selected: str = "*"
    title_lines: int = 0

    @property
    def columns(self) -> list[str]:
        """Return the names of the columns."""
        return [column for column, _ in self.types]


def path_sql(file: Path) -> str:
    """Return a path as a SQL string in which no character is a wildcard."""
    return literal(glob.escape(str(file.absolute())))


def columns_option(types: dict[str, str]) -> str:
    """Return the argument that states a file's columns, so that they are not sought again."""
    pairs = ", ".join(f"{literal(column)}: {literal(type_)}" for column, type_ in types.items())
    return f"columns = {{{pairs}}}"


def column_types(relation: str, workspace: duckdb.DuckDBPyConnection) -> dict[str, str]:
    """Return the type of each column of a relation."""
    description = workspace.execute(f"DESCRIBE FROM {relation}").fetchall()
    return {column: type_ for column, type_, *_ in description}


def parquet_reader(file: Path, workspace: duckdb.DuckDBPyConnection) -> Reader:
    """Return the reader of a Parquet file."""
    types = column_types(f"read_parquet({path_sql(file)}, hive_partitioning = false)", workspace)
    selected = "*"
    # pandas saves an index of evenly spaced integers as a note, even if it is the table's key.
    notes = workspace.execute(
        f"SELECT value FROM parquet_kv_metadata({path_sql(file)}) WHERE key = 'pandas'"
    )
    for (note,) in notes.fetchall():
        for index in json.loads(note).get("index_columns", []):
            if isinstance(index, dict) and index["name"] and str(index["name"]) not in types:
                name, start, step = str(index["name"]), int(index["start"]), int(index["step"])
                selected = f"{start} + {step} * file_row_number AS {quote(name)}, *"
                types = {name: "BIGINT"} | types
    return Reader("read_parquet", "union_by_name = false", tuple(types.items()), selected)


def json_reader(file: Path, workspace: duckdb.DuckDBPyConnection) -> Reader:
    """Return the reader of a file of JSON objects, one to a line or all in one array."""
    # Every line is looked at, because a field may first appear in the last one. Only ISO dates
    # are converted, because DuckDB would guess whether the day or the month comes first.
    options = "records = true, dateformat = 'iso', timestampformat = 'iso'"
    detection = """sample_size = -1, field_appearance_threshold = 0, map_inference_threshold = -1,
                   hive_partitioning = false"""
    types = column_types(f"read_json({path_sql(file)}, {options}, {detection})", workspace)
    # A field with numbers in some rows and text in others is text, without JSON's quotes.
    types |= {column: "VARCHAR" for column, type_ in types.items() if type_ in ("JSON", '"NULL"')}
    return Reader("read_json", f"{options}, {columns_option(types)}", tuple(types.items()))


def check_json_has_rows(file: Path, workspace: duckdb.DuckDBPyConnection) -> None:
    """Fail unless a `.json` file holds several objects. A single one is a document."""
    objects = f"read_json_objects({path_sql(file)}, format = 'auto')"
    try:
        kinds = workspace.execute(f"SELECT json_type(json) FROM {objects} LIMIT 2").fetchall()
    except duckdb.InvalidInputException as error:
        raise NoTableError("not valid JSON") from error
    if kinds != [("OBJECT",), ("OBJECT",)]:
        raise NoTableError("JSON that is not a list of rows")


def table_sql(readers: dict[Path, Reader], root: Path) -> str:
    """Return a relation with the rows of all these files, and the partition columns below `root`.

    A column that some parts lack is NULL there, and one whose type differs gets the widest.
    """
    files_by_call = defaultdict(list)
    for file, reader in readers.items():
        partitions = partition_columns(file.relative_to(root).parent)
        stored = {column.casefold() for column in reader.columns}
        added = tuple(column for column in partitions if column.casefold() not in stored)
        files_by_call[reader, added].append(file)

    # DuckDB makes columns of the folders above the table's too, which say nothing about its rows.
    above = partition_columns(root.absolute())
    queries = []
    for (reader, added), files in files_by_call.items():
        hive = f"hive_partitioning = {bool(added)}, hive_types_autocast = false"
        query = f"""SELECT {reader.selected} FROM {reader.function}(
                        [{", ".join(map(path_sql, files))}], {reader.options}, {hive})"""
        if above:
            query = f"SELECT {quote_all([*reader.columns, *added])} FROM ({query})"
        if reader.function == "read_csv":
            # Files that were put end to end repeat their header.
            is_header = " AND ".join(
                f"{quote(column)} = {literal(column)}" for column in reader.columns[-2:]
            )
            query = f"""FROM ({query})
                        WHERE {has_a_value(reader.columns)} AND ({is_header}) IS NOT TRUE"""
        queries.append(f"({query})")
    return f"({' UNION ALL BY NAME '.join(queries)})"


def has_a_value(columns: list[str]) -> str:
    """Return the condition that a row is not one of those that spreadsheets save empty."""
    return f"trim(concat({quote_all(columns)})) != ''"
