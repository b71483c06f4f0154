"""The rows in which a report or a spreadsheet adds up the others."""

import os
import re
from itertools import compress
from pathlib import Path

import duckdb

from relnet.sources.sql import literal, quote

# The word that marks such a row stands in one of the first columns.
LABEL_COLUMNS = 3
# A file is searched for totals only if the word is within this many bytes of its start or end.
BYTES_AT_ENDS = 4096

_WORD = r"(grand |sub[- ]?)?totals?|sum|summe|gesamt(summe|ergebnis)?"
_LABEL = rf"(?i)\s*({_WORD})\s*(:|\(.*\))?\s*"


def may_hold_totals(file: Path) -> bool:
    """Tell from the two ends of a CSV file whether a pass over all of it could find a total."""
    with file.open("rb") as data:
        data.readline()  # A column may well be called `total`.
        start = data.read(BYTES_AT_ENDS)
        data.seek(max(data.tell(), data.seek(0, os.SEEK_END) - BYTES_AT_ENDS))
        ends = (start + data.read()).decode(errors="replace")
    return any(re.fullmatch(_LABEL, cell) for cell in re.split(r'[,;|"\t\n]', ends))


def find_totals(
    relation: str, columns: list[str], workspace: duckdb.DuckDBPyConnection
) -> tuple[str, str] | None:
    """Return the condition that marks the rows of totals and the word in them, if there are any.

    The word alone proves nothing, because a company or a category may be called Total. It must
    stand among ids or dates, or in the only rows without a first value, or beside a true sum.
    """
    first = quote(columns[0])
    texts = [f"{quote(column)}::VARCHAR" for column in columns[:LABEL_COLUMNS]]
    conditions = [
        f"coalesce(regexp_full_match({text}, {literal(_LABEL)}), false)" for text in texts
    ]
    have_word = ", ".join(f"bool_or({is_total})" for is_total in conditions)
    has_word = workspace.execute(f"SELECT {have_word} FROM {relation}").fetchall()[0]
    for text, is_total in compress(zip(texts, conditions, strict=True), has_word):
        number = "TRY_CAST(COLUMNS(*)::VARCHAR AS DOUBLE)"
        label, is_misplaced, *is_sum = workspace.execute(
            f"""SELECT max({text}) FILTER ({is_total}),
                       count_if({is_total}) < count(*) / 2 AND (
                           bool_and(regexp_matches({text}, '^\\S*\\d')) FILTER (NOT {is_total})
                           OR bool_and(({first} IS NULL) = {is_total})),
                       count(*) > 3 AND abs(
                           max({number}) FILTER ({is_total})
                           / sum({number}) FILTER (NOT {is_total}) - 1) < 1e-6
                FROM {relation}"""
        ).fetchall()[0]
        if is_misplaced or any(is_sum):
            return is_total, label.strip()
    return None
