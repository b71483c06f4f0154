"""Find the separator and the header of a CSV file, or say why it cannot be read."""

import csv
import gzip
import re
from collections import Counter
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import duckdb

from relnet.sources.file_errors import unreadable_error
from relnet.sources.file_readers import Reader, columns_option, path_sql
from relnet.sources.sql import first_line, literal

# A file may start with a title, so its header is looked for in this many lines.
MAX_HEADER_LINES = 10
# The cause of a failure is looked for in this many lines. DuckDB samples fewer, and names the
# line itself when it fails beyond its sample.
LINES_DIAGNOSED = 30_000

_SEPARATORS = ",;\t|"
_NUMBER = re.compile(r"-?\d[\d.,]*")
_DATE = re.compile(r"\d+[-/]\d+[-/]\d+")


def csv_reader(file: Path, workspace: duckdb.DuckDBPyConnection) -> Reader:
    """Return the reader of a CSV file. It gives text, which is judged alike for every source."""
    for skipped_lines in range(MAX_HEADER_LINES):
        dialect = _sniff(file, skipped_lines, workspace)
        columns = [column["name"] for column in dialect["Columns"]]
        if _is_unsplit(dialect) or (len(columns) == 1 and _has_table_below_title(file)):
            raise unreadable_error(file, _faulty_line(file))
        if is_header([not re.fullmatch(r"column\d+", column) for column in columns]):
            return _reader_for(file, dialect, columns)
    raise unreadable_error(file, "none of its first lines names the columns")


def is_header(has_name: list[bool]) -> bool:
    """Tell a header from a title, which leaves most columns unnamed. A saved index has no name."""
    return has_name[1:].count(False) < len(has_name) / 2 and any(has_name)


def first_lines(file: Path, count: int) -> list[str]:
    """Return the first lines of a file, with their line ends as they are."""
    open_file = gzip.open if file.suffix.lower() == ".gz" else open
    try:
        with open_file(file, "rt", encoding="utf-8-sig", errors="replace", newline="") as lines:
            return list(islice(lines, count))
    except (OSError, EOFError) as error:
        raise unreadable_error(file, first_line(error)) from error


def cause_of(error: duckdb.Error, file: Path) -> str:
    """Return why DuckDB could not read a CSV file, in words that tell the user what to mend."""
    message = str(error)
    if re.search("invalid unicode|not utf-?8", message, re.IGNORECASE):
        return "it is not in UTF-8"
    if blank := re.search(r"on Line: (\d+)\nOriginal Line:[ \t\r]+\n", message):
        return f"line {blank[1]} holds only spaces"
    if "when sniffing" in message:
        return _faulty_line(file)
    if "state machine reached an invalid state" in message:
        return "it mixes Windows and Unix line ends, or has a stray quote"
    return first_line(error)


def _sniff(file: Path, skipped_lines: int, workspace: duckdb.DuckDBPyConnection) -> dict[str, Any]:
    """Return the dialect that DuckDB finds in the first rows."""
    options = "all_varchar = true, header = true, comment = ''"
    if skipped_lines > 0:
        options += f", skip = {skipped_lines}"

    def sniff_with(quoting: str) -> dict[str, Any]:
        query = f"FROM sniff_csv({path_sql(file)}, {options}{quoting})"
        return workspace.sql(query).to_arrow_table().to_pylist()[0]

    # The first quoted value may lie beyond the sample, so the standard quote is assumed unless
    # the sample contradicts it.
    with suppress(duckdb.InvalidInputException):
        dialect = sniff_with(""", quote = '"'""")
        if not _is_unsplit(dialect) and not re.fullmatch("'.*'", dialect["Columns"][-1]["name"]):
            return dialect
    return sniff_with("")


def _is_unsplit(dialect: dict[str, Any]) -> bool:
    """Tell whether DuckDB gave up on the separator, and took each line for one value."""
    columns = dialect["Columns"]
    return len(columns) == 1 and any(mark in columns[0]["name"] for mark in _SEPARATORS)


def _has_table_below_title(file: Path) -> bool:
    """Tell whether a file that DuckDB reads as one column is a table with a title and a footer."""
    lines = first_lines(file, MAX_HEADER_LINES)[1:]
    for separator in _SEPARATORS:
        widths = Counter(len(fields) for fields in csv.reader(lines, delimiter=separator))
        if any(width > 2 and count > len(lines) / 2 for width, count in widths.items()):
            return True
    return False


def _reader_for(file: Path, dialect: dict[str, Any], columns: list[str]) -> Reader:
    """Return the reader for a dialect, unless what DuckDB skipped as a title is part of a table."""
    separator, title_lines = dialect["Delimiter"], dialect["SkipRows"]
    skipped = list(csv.reader(first_lines(file, title_lines), delimiter=separator[0]))
    widest = max((sum(map(bool, fields)) for fields in skipped), default=0)
    is_header_a_row = title_lines >= MAX_HEADER_LINES or any(map(_NUMBER.fullmatch, columns))
    if title_lines == 1 and widest == len(columns) - 1 and columns[0].isdigit():
        # R's `write.table` gives the row names no field in the header.
        columns, title_lines = ["column0", *skipped[0]], 0
    elif widest >= max(2, len(columns) - 1) and is_header_a_row:
        raise unreadable_error(file, _faulty_line(file))
    elif _is_row_of_values(columns):
        raise unreadable_error(file, "its first line holds values, and not the names of columns")

    quote_mark = dialect["Quote"].replace("(empty)", "")
    escape = dialect["Escape"].replace("(empty)", quote_mark)
    types = dict.fromkeys(columns, "VARCHAR")
    options = f"""auto_detect = false, header = true, comment = '', skip = {title_lines},
                  delim = {literal(separator)}, quote = {literal(quote_mark)},
                  escape = {literal(escape)}, {columns_option(types)}"""
    return Reader("read_csv", options, tuple(types.items()), title_lines=title_lines)


def _is_row_of_values(columns: list[str]) -> bool:
    """Tell a row from a header, which may name some columns by years, by dates or by position."""
    is_number = [bool(_NUMBER.fullmatch(column)) for column in columns]
    is_numbered = columns[:2] == ["0", "1"] or columns == ["0"]
    has_date = any(map(_DATE.match, columns))
    return (is_number[0] and not is_numbered) or (has_date and any(is_number))


def _faulty_line(file: Path) -> str:
    """Say what is wrong with the first lines of a file, of which DuckDB names none."""
    lines = first_lines(file, LINES_DIAGNOSED)
    if any("\0" in line for line in lines[:1]):
        return "it is not in UTF-8"
    separator = max(_SEPARATORS, key="".join(lines[:MAX_HEADER_LINES]).count)
    records = csv.reader(lines, delimiter=separator)
    width = 0
    with suppress(csv.Error):
        for fields in records:
            number, line = records.line_num, lines[records.line_num - 1]
            if line.endswith("\n") and line.endswith("\r\n") != lines[0].endswith("\r\n"):
                return f"it mixes Windows and Unix line ends, first in line {number}"
            if len(fields) == 1 and line.isspace():
                return f"line {number} holds only spaces"
            if fields and width > 1 and len(fields) != width:
                return (
                    "its lines do not all have the same number of fields "
                    f"(line {number} has {len(fields)}, and those before it have {width})"
                )
            width = len(fields) or width
    return "its lines do not all have the same number of fields, or a quote is not closed"
