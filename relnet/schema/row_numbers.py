"""The row numbers that pandas and R save beside a table's columns, and the keys among them."""

import re
from collections.abc import Callable
from typing import NamedTuple

from relnet.schema.key_names import KEY_WORDS, is_key_like, names_table, terms
from relnet.schema.values import as_key
from relnet.sources.catalog import Link, Table
from relnet.sources.database import Database
from relnet.sources.sql import quote

# A saved index is a key if it holds this share of the values that refer to its table.
MIN_CONTAINED = 0.8
# Row numbers under an ordinary name may come from a table this many times as long.
MAX_THINNING = 1000

# These are the names that readers and writers make up for a column that has none.
_UNNAMED = re.compile(r"|column0+|C0|_c0|Unnamed: 0(\.\d+)*|\.\.\.\d|__index_level_0__|row.?names")
# These are made up too, but a user may also have chosen them.
_ORDINARY = re.compile(r"X(\.\d+)?|index|level_0")


class SavedIndexes(NamedTuple):
    """The columns that only number rows, and the links to those that are keys."""

    row_numbers: set[tuple[str, str]]
    links: list[Link]


def find_saved_indexes(
    database: Database,
    tables: list[Table],
    is_stated: Callable[[str, str], bool],
    load: Callable[[str], None],
) -> SavedIndexes:
    """Judge the columns that are named like a saved index, unless `is_stated` gives them a role."""
    indexes = SavedIndexes(set(), [])
    for table in tables:
        for column in _index_columns(table):
            if is_stated(table.name, column):
                continue
            load(table.name)
            links = []
            for link in _links_by_name(table, column, tables):
                if not is_stated(link.table, link.columns[0]):
                    load(link.table)
                    links += [link] if _holds(database, link) else []
            indexes.links.extend(links)
            if not links and _numbers_rows(database, table.name, column):
                indexes.row_numbers.add((table.name, column))
    return indexes


def _index_columns(table: Table) -> list[str]:
    """Return the columns whose names and places are those of a saved index."""
    columns: list[str] = []
    for position, column in enumerate(table.types):
        is_leading = position == len(columns)
        is_coordinate = column == "X" and "Y" in table.types
        is_made_up = _UNNAMED.fullmatch(column) or _ORDINARY.fullmatch(column)
        # Parquet files have the index last.
        if (is_leading and is_made_up and not is_coordinate) or column == "__index_level_0__":
            columns.append(column)
    return columns


def _links_by_name(parent: Table, index: str, tables: list[Table]) -> list[Link]:
    """Return the links to an index from columns named after its table, if that has no other key."""
    for column in parent.types:
        is_bare_key = set(terms(column)) <= KEY_WORDS
        if is_bare_key or (is_key_like(column) and names_table(column, parent.name)):
            return []
    return [
        Link(table.name, (column,), parent.name, (index,), declared=False)
        for table in tables
        for column in table.types
        if table != parent and names_table(column.removesuffix("_index"), parent.name)
    ]


def _holds(database: Database, link: Link) -> bool:
    """Tell whether an index is unique, and holds the values that may refer to it."""
    (index,), (column,) = link.parent_columns, link.columns
    key = as_key(quote(index), database.stored_type(link.parent, index))
    value = as_key(quote(column), database.stored_type(link.table, column))
    is_unique, has_zero, contained = database.row(
        f"""WITH keys AS (SELECT {key} AS value FROM {quote(link.parent)}),
                 used AS (SELECT DISTINCT {value} AS value FROM {quote(link.table)})
            SELECT count(DISTINCT value) = count(*), bool_or(value = '0'),
                   (SELECT avg((value IN (FROM keys))::INTEGER) FROM used WHERE value != '')
            FROM keys"""
    )
    # Numbers from 0 hold all but one of the ids from 1, and would join each row to its neighbour.
    return is_unique and (contained or 0) >= (1 if has_zero else MIN_CONTAINED)


def _numbers_rows(database: Database, table: str, column: str) -> bool:
    """Tell whether a column's values could be row numbers, in any order and with gaps."""
    value = f"{quote(column)}::VARCHAR"
    # R writes the row number 100000 as 1e+05.
    are_whole, are_unique, largest = database.row(
        f"""SELECT bool_and(regexp_full_match({value}, '(0|[1-9]\\d*)(\\.0|e\\+\\d+)?')),
                   count(DISTINCT {value}) = count(*), max(TRY_CAST({value} AS DOUBLE))
            FROM {quote(table)}"""
    )
    if not are_whole:
        return False
    # Frames that were put end to end repeat their numbers.
    if _UNNAMED.fullmatch(column):
        return True
    return are_unique and largest < MAX_THINNING * database.row_count(table)
