"""Quoting, so that a user's names and values stay names and values."""

from collections.abc import Iterable

# Every workspace table gets this column, which numbers its rows from 0 without gaps.
ROW = '"#row"'


def quote(name: str) -> str:
    """Return the name of a table or column as a SQL identifier."""
    return '"' + name.replace('"', '""') + '"'


def quote_all(names: Iterable[str], table: str = "") -> str:
    """Return the names as a list of SQL identifiers, each behind the alias `table` if given."""
    prefix = f"{table}." if table else ""
    return ", ".join(prefix + quote(name) for name in names)


def literal(text: str) -> str:
    """Return the text as a SQL string, for statements such as ATTACH that take no bound values."""
    return "'" + text.replace("'", "''") + "'"


def first_line(error: BaseException) -> str:
    """Return the start of a driver's message on one line.

    It leaves out the echo of the query, which is ours and not the user's.
    """
    first_paragraph = str(error).split("\n\n")[0]
    lines = first_paragraph.splitlines()[:2]
    return " ".join(line.strip() for line in lines).rstrip(".")
