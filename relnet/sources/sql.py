"""Quoting, so that a user's names and values stay names and values."""

from collections.abc import Iterable

ROW = '"#row"'  # the dense row number that every workspace table gets


def quote(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def quote_all(names: Iterable[str], table: str = "") -> str:
    return ", ".join((f"{table}." if table else "") + quote(name) for name in names)


def literal(text: str) -> str:
    """For the statements that take no bound values, such as ATTACH and COMMENT."""
    return "'" + text.replace("'", "''") + "'"


def first_line(error: BaseException) -> str:
    """A driver's message without its echo of the query, which is ours and not the user's."""
    lines = str(error).split("\n\n")[0].splitlines()
    return " ".join(line.strip() for line in lines[:2]).rstrip(".")
