"""The rows in which a report or a spreadsheet adds up the others."""

import os
import re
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
    return re.search(rf"\b({_WORD})\b", ends, re.IGNORECASE) is not None


def find_totals(
    relation: str, columns: list[str], workspace: duckdb.DuckDBPyConnection
) -> tuple[str, str] | None:
    """Return the condition that marks the rows of totals and the word in them, if there are any.

    The word alone proves nothing, because a company or a category may be called Total. It must
    stand among ids or dates, or in the only rows without a first value, or beside a true sum.
    """
    first = quote(columns[0])
    for column in columns[:LABEL_COLUMNS]:
        text = f"{quote(column)}::VARCHAR"
        is_total = f"coalesce(regexp_full_match({text}, {literal(_LABEL)}), false)"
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
        if label and (is_misplaced or any(is_sum)):
            return is_total, label.strip()
    return None
