"""Check a proposed link against the values in its two tables."""

import re
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from relnet.schema import key_names, names, values
from relnet.schema.links import join_key_counts
from relnet.schema.profile import NumberProfile, count_distinct, profile_numbers
from relnet.sources.catalog import Link
from relnet.sources.database import Database
from relnet.sources.sql import quote

# The parent must hold this share of a column's values if the names suggest the link.
MIN_SHARE_WITH_NAME = 0.8
# A parent's key may be NULL in one row, or in this share of them.
MAX_SHARE_WITHOUT_KEY = 0.05
# Text with fewer values than this share of a table's rows is not searched for misspelled keys.
MIN_SHARE_OF_PARENTS = 0.1
# Text with fewer distinct values than this could fit a key by chance.
MIN_DISTINCT_TEXTS = 5
# This many values decide whether a column holds words.
SAMPLED_ROWS = 100

# T and Z do not count, since ISO timestamps contain them.
_LETTER = re.compile(r"[^\W\dTZ]")


class ParentRank(NamedTuple):
    """How likely a table is to be a link's parent. Earlier fields outweigh later ones."""

    is_named_like_key: bool
    n_rows: int
    n_attributes: int


class LinkChecks:
    """Tests of links on the data, which remember what they have measured.

    `columns` holds the columns that may be read, by table, and `load` makes a table readable.
    """

    def __init__(
        self, database: Database, columns: dict[str, list[str]], load: Callable[[str], None]
    ) -> None:
        self._database = database
        self._columns = columns
        self._load = load
        # Many proposed links ask about the same column.
        self._n_distinct = cache(self._query_n_distinct)
        self._holds_words = cache(self._query_holds_words)
        self._integer_profile = cache(self._query_integer_profile)

    def holds(self, link: Link, min_share: float, may_dangle: bool = False) -> bool:
        """Tell whether the parent's key is unique and has `min_share` of the child's values.

        With `may_dangle`, it is also enough that this share of the child's rows find a parent.
        """
        if not self._names_one_row(link.parent, link.parent_columns) or self._is_reversed(link):
            return False
        return self.finds_parents(link, min_share, may_dangle)

    def finds_parents(self, link: Link, min_share: float, may_dangle: bool = False) -> bool:
        """Tell what `holds` tells, without asking whether the parent's key is unique."""
        share_of_values, share_of_rows = self._matched_shares(link)
        return share_of_values >= min_share or (may_dangle and share_of_rows >= min_share)

    def is_unique(self, table: str, columns: tuple[str, ...]) -> bool:
        """Tell whether the table has rows, and these columns tell all of them apart."""
        n_distinct = self._n_distinct(table, columns)
        return n_distinct > 0 and n_distinct == self._database.row_count(table)

    def n_filled(self, table: str, columns: tuple[str, ...]) -> int:
        """Count the rows of a loaded table that have a value in all of these columns."""
        is_filled = " AND ".join(f"{quote(column)} IS NOT NULL" for column in columns)
        (n_rows,) = self._database.row(f"SELECT count(*) FROM {quote(table)} WHERE {is_filled}")
        return n_rows

    def parent_rank(self, table: str, key: tuple[str, ...]) -> ParentRank:
        """Rank a loaded table as the parent of a link that refers to `key`."""
        attributes = [name for name in self._columns[table] if not key_names.is_key_like(name)]
        return ParentRank(
            is_named_like_key=key_names.names_table(key[0], table),
            n_rows=self._database.row_count(table),
            n_attributes=len(attributes),
        )

    def is_repeating_text(self, link: Link) -> bool:
        """Tell whether both ends hold words, and the child's are varied but recur."""
        if not self._holds_words(link.parent, link.parent_columns[0]):
            return False
        if not self._holds_words(link.table, link.columns[0]):
            return False
        n_distinct = self._n_distinct(link.table, link.columns)
        return MIN_DISTINCT_TEXTS <= n_distinct < self._database.row_count(link.table)

    def may_be_misspelled_key(self, link: Link) -> bool:
        """Tell whether text mostly recurs, and has enough values to name many of the parents."""
        if not self.is_repeating_text(link):
            return False
        fewest = MIN_SHARE_OF_PARENTS * self._database.row_count(link.parent)
        most = self._database.row_count(link.table) / 2
        return fewest <= self._n_distinct(link.table, link.columns) <= most

    def looks_like_reference(self, link: Link) -> bool:
        """Tell whether the child's values could be references, rather than quantities or labels."""
        child = self._integer_profile(link.table, link.columns[0])
        parent = self._integer_profile(link.parent, link.parent_columns[0])
        if child is None or parent is None:
            return self.is_repeating_text(link)
        is_inside = parent.low <= child.low < child.high <= parent.high
        is_measure = names.names_a_measure(link.columns[0])
        return is_inside and not is_measure and not self.fits_only_first_keys(link)

    def fits_only_first_keys(self, link: Link) -> bool:
        """Tell whether the child's integers stop short of the middle of the parent's.

        References reach well into their parent's keys. A quantity or a code only fits their start.
        """
        child = self._integer_profile(link.table, link.columns[0])
        parent = self._integer_profile(link.parent, link.parent_columns[0])
        if child is None or parent is None:
            return False
        return child.high < (parent.low + parent.high) / 2

    def _names_one_row(self, table: str, key: tuple[str, ...]) -> bool:
        """Tell whether a key is unique, but perhaps for a few rows that have none."""
        if self.is_unique(table, key):
            return True
        n_keys, n_rows = self._n_distinct(table, key), self._database.row_count(table)
        is_nearly_full = n_keys > 0 and n_rows - n_keys <= max(1, MAX_SHARE_WITHOUT_KEY * n_rows)
        is_named = key_names.is_key_of(key[0], table)
        return is_named and is_nearly_full and n_keys == self.n_filled(table, key)

    def _is_reversed(self, link: Link) -> bool:
        """Tell whether the link is one-to-one, and its child would make the better parent."""
        if link.of_type:
            return False
        if link.table == link.parent or key_names.names_table(link.columns[0], link.parent):
            return False
        if not self.is_unique(link.table, link.columns):
            return False
        child_rank = self.parent_rank(link.table, link.columns)
        parent_rank = self.parent_rank(link.parent, link.parent_columns)
        if child_rank == parent_rank:
            # Only one of the two may be the parent, so their names break the tie.
            return link.table > link.parent
        return child_rank > parent_rank

    def _matched_shares(self, link: Link) -> tuple[float, float]:
        """Return the shares of the child's distinct values, and of its rows, that find a parent."""
        self._load(link.table)
        self._load(link.parent)
        self._database.load(link.table, link.deciding_columns)
        is_filled = []
        for i, column in enumerate(link.columns):
            if values.is_integer(self._database.stored_type(link.table, column)):
                is_filled.append(f"k{i} IS NOT NULL")
            else:
                is_filled.append(f"NOT {values.is_missing(f'k{i}::VARCHAR')}")
        joined = join_key_counts(self._database, link, "LEFT JOIN")
        share_of_values, share_of_rows = self._database.row(
            f"""SELECT count(p.n) / nullif(count(*), 0), sum(c.n * sign(p.n)) / sum(c.n)
                FROM {joined} WHERE {" AND ".join(is_filled)}"""
        )
        return share_of_values or 0.0, share_of_rows or 0.0

    def _query_n_distinct(self, table: str, columns: tuple[str, ...]) -> int:
        self._load(table)
        return count_distinct(self._database, table, columns)

    def _query_holds_words(self, table: str, column: str) -> bool:
        """Tell whether a column is mostly text that is neither numbers nor dates, or bytes."""
        if self._database.stored_type(table, column) == "BLOB":
            return True
        if not values.is_textual(self._database.stored_type(table, column)):
            return False
        sample = self._database.rows(
            f"""SELECT {quote(column)}::VARCHAR AS "#v"
                FROM {quote(self._database.narrow(table, column))}
                WHERE NOT {values.is_missing('"#v"')} LIMIT {SAMPLED_ROWS}"""
        )
        with_letters = [text for (text,) in sample if _LETTER.search(text)]
        return len(with_letters) > len(sample) / 2

    def _query_integer_profile(self, table: str, column: str) -> NumberProfile | None:
        """Return the profile of a column of whole numbers, and None for any other column."""
        type_ = self._database.stored_type(table, column)
        may_hold_numbers = values.is_numeric(type_) or type_ == "VARCHAR"
        if not may_hold_numbers or self._holds_words(table, column):
            return None
        number = values.as_number(quote(column), type_)
        (profile,) = profile_numbers(self._database, self._database.narrow(table, column), [number])
        return profile if profile.is_whole else None
