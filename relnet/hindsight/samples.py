"""Read samples of rows, and of the dated sets that belong to them, as arrays of floats."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple, Self

import numpy as np
import pyarrow as pa

from relnet.array_types import Floats, Ints, Mask
from relnet.schema.columns import SET_KINDS, Column, column_sql
from relnet.schema.links import chain_sql, join_condition
from relnet.schema.schema import Schema
from relnet.schema.times import POS_INF_TIME, Times, TimeSource, timestamp_sql
from relnet.sources.catalog import Link
from relnet.sources.sql import ROW, quote, quote_all

SAMPLED_ROWS = 3000
# The sets of a sample hold about this many rows, unless that would leave too few owners.
SAMPLED_SET_ROWS = 12_000
MIN_SAMPLED_OWNERS = 30
# Sets that are two links away are read if they have at most this many rows on average.
SMALL_SET_ROWS = 100
# No sample takes more rows than this, nor more of one set.
MAX_SET_ROWS = 300_000
# Where sets are united, each gives this many of its numbers.
UNITED_NUMBERS = 3


class Source(NamedTuple):
    """A column, or without one a whole table, that some values come from."""

    table: str
    column: str | None


@dataclass(frozen=True, eq=False)
class Values:
    """One value for each sampled row, and NaN for NULL. A category's values are hashes."""

    source: Source
    kind: Literal["number", "category", "date"]
    array: Floats

    def take(self, chosen: Ints | Mask) -> Self:
        return replace(self, array=self.array[chosen])


@dataclass(frozen=True)
class RowSample:
    """Some rows of a table, in the order of `draws`. Any share of the table has the lowest ones."""

    table: str
    rows: Ints
    draws: Floats
    timestamps: Floats  # They are NaN where a row has no date.
    columns: list[Values]
    parent_dates: dict[Link, Values]  # These are the dates of the rows that its links name.


@dataclass(frozen=True)
class SetSample:
    """All the rows that belong to the first `n_owners` of a `RowSample`, by owner and time."""

    table: str
    n_owners: int
    owner_ids: Ints
    timestamps: Floats
    columns: list[Values]

    @cached_property
    def sizes(self) -> Ints:
        return np.bincount(self.owner_ids, minlength=self.n_owners)

    @cached_property
    def starts(self) -> Ints:
        """The position of each owner's first row."""
        return np.cumsum(self.sizes) - self.sizes

    def take(self, chosen: Mask) -> Self:
        columns = [values.take(chosen) for values in self.columns]
        return replace(
            self,
            owner_ids=self.owner_ids[chosen],
            timestamps=self.timestamps[chosen],
            columns=columns,
        )

    def of_owners(self, owners: Ints) -> Self:
        """Return the sets of some owners, given in ascending order, and number those from 0."""
        sets = self.take(np.isin(self.owner_ids, owners))
        owner_ids = np.searchsorted(owners, sets.owner_ids)
        return replace(sets, n_owners=len(owners), owner_ids=owner_ids)


def united(samples: list[SetSample]) -> SetSample:
    """Return one set for each owner, with the rows and the numbers of all its sets."""
    owners = np.arange(min(sample.n_owners for sample in samples))
    samples = [sample.of_owners(owners) for sample in samples]
    owner_ids = np.concatenate([sample.owner_ids for sample in samples])
    timestamps = np.concatenate([sample.timestamps for sample in samples])
    sample_ids = np.repeat(np.arange(len(samples)), [len(sample.owner_ids) for sample in samples])
    order = np.lexsort((timestamps, owner_ids))
    columns = []
    for sample_id, sample in enumerate(samples):
        numbers = [values for values in sample.columns if values.kind == "number"]
        for values in numbers[:UNITED_NUMBERS]:
            array = np.full(len(order), np.nan)
            array[sample_ids == sample_id] = values.array
            columns.append(replace(values, array=array[order]))
    tables = " and ".join(dict.fromkeys(sample.table for sample in samples))
    return SetSample(tables, len(owners), owner_ids[order], timestamps[order], columns)


class _Selected(NamedTuple):
    source: Source
    kind: Literal["number", "category", "date"]
    sql: str


class Sampler:
    """Samples by a hash of each row's key, so that the order of storage has no say."""

    def __init__(self, schema: Schema, times: Times, links: list[Link]) -> None:
        self._schema = schema
        self._database = schema.database
        self._times = times
        self._links = links

    def rows(self, table: str, time_sources: tuple[TimeSource, ...]) -> RowSample:
        """Sample a table's rows, dated by `time_sources`."""
        selected = self._columns(table, "t") + self._codes(table, "t")
        selected += [self._key(link, "t") for link in self._links_from(table)]
        joins, timestamp = self._timestamp(time_sources, "t")
        dated_links: list[Link] = []
        for link in self._links_from(table):
            if parent_time := self._times.reliable(link.parent):
                alias = f"parent{len(dated_links)}"
                joins += self._join_parent(link, "t", alias)
                date = column_sql(self._database, link.parent, parent_time.column, alias)
                selected.append(_Selected(Source(table, link.columns[0]), "date", date))
                dated_links.append(link)
        leading = [f"t.{ROW}", self._draw(table), timestamp]
        (rows, draws, timestamps), columns = self._read(
            leading, selected, f"{self._sampled(table, self._share(table))} {joins}"
        )
        order = np.lexsort((rows, draws))
        columns = [values.take(order) for values in columns]
        n_plain = len(columns) - len(dated_links)
        parent_dates = dict(zip(dated_links, columns[n_plain:], strict=True))
        row_ids = rows[order].astype(np.intp)
        columns = [values for values in columns[:n_plain] if not np.isnan(values.array).all()]
        return RowSample(table, row_ids, draws[order], timestamps[order], columns, parent_dates)

    def has_small_sets(self, table: str, link: Link) -> bool:
        """Tell whether a table's rows have few enough of a link's rows each to be worth a look."""
        n_rows = self._schema.counts(link).linked_children
        return n_rows <= SMALL_SET_ROWS * self._database.row_count(table)

    def dated_set(
        self,
        owners: RowSample,
        path: tuple[Link, ...],
        time_sources: tuple[TimeSource, ...],
        up: Link | None = None,
    ) -> SetSample | None:
        """Read the sets that `path` leads down to, or return None if they are too large.

        With `up`, the path starts at the parent that this link of the owners names.
        """
        table = path[-1].table
        n_rows: float = max(self._schema.counts(path[-1]).linked_children, 1)
        steps = [(link, False) for link in path]
        if up:
            n_rows *= self._schema.counts(up).largest_set
            steps.insert(0, (up, True))
        fewest = MIN_SAMPLED_OWNERS / max(self._database.row_count(owners.table), 1)
        wanted = min(max(SAMPLED_SET_ROWS / n_rows, fewest), MAX_SET_ROWS / n_rows)
        share = min(self._share(owners.table), wanted)
        n_owners = int(np.searchsorted(owners.draws, share))
        if n_owners == 0:
            return None

        joins, alias = chain_sql(self._database, steps, "t")
        time_joins, timestamp = self._timestamp(time_sources, alias)
        selected = self._columns(table, alias)
        for position, link in enumerate(self._links_from(table)):
            if link == path[-1]:
                continue
            # A total may count different products, or multiply a quantity by a product's price.
            selected.append(self._key(link, alias))
            prices = self._columns(link.parent, f"parent{position}")
            prices = [price for price in prices if price.kind == "number"]
            if prices and link.parent != table and not self._times.column(link.parent):
                time_joins += self._join_parent(link, alias, f"parent{position}")
                selected += prices
        rows = f"{self._sampled(owners.table, share)} {joins} {time_joins}"
        if any(self._schema.counts(link).largest_set > MAX_SET_ROWS for link in path):
            rows += f" QUALIFY row_number() OVER (PARTITION BY t.{ROW}) <= {MAX_SET_ROWS}"
        leading = [f"t.{ROW}", timestamp, f"hash({self._identity(table, alias)}) >> 12"]
        (owner_rows, timestamps, tie_breakers), columns = self._read(leading, selected, rows)

        owner_ids = _positions_in(owners.rows, owner_rows)
        # A total covers the rows without a date too, so they count as the oldest.
        oldest = float(np.nanmin(timestamps, initial=POS_INF_TIME))
        timestamps = np.nan_to_num(timestamps, nan=oldest)
        order = np.lexsort((tie_breakers, timestamps, owner_ids))
        columns = [values.take(order) for values in columns]
        return SetSample(table, n_owners, owner_ids[order], timestamps[order], columns)

    def side_table(self, owners: RowSample, link: Link) -> list[Values]:
        """Sum up for each owner the rows of a one-to-one or an undated table that belongs to it."""
        is_one_to_one = self._schema.counts(link).largest_set <= 1
        selected = []
        # A cutoff decides whether a dated row is there, so only its date and values are in doubt.
        if not self._times.column(link.table):
            selected.append(_Selected(Source(link.table, None), "number", f"count(side.{ROW})"))
        for source, kind, sql in self._columns(link.table, "side"):
            if kind != "category" or is_one_to_one:
                aggregate = "sum" if kind == "number" else "max"
                selected.append(_Selected(source, kind, f"{aggregate}({sql})"))
        rows = f"""{self._sampled(owners.table, self._share(owners.table))}
                   LEFT JOIN {quote(link.table)} side
                   ON {join_condition(self._database, link, "side", "t")} GROUP BY t.{ROW}"""
        (owner_rows,), columns = self._read([f"t.{ROW}"], selected, rows)
        order = np.argsort(_positions_in(owners.rows, owner_rows))
        return [values.take(order) for values in columns]

    def _links_from(self, table: str) -> list[Link]:
        return [link for link in self._links if link.table == table]

    def _join_parent(self, link: Link, alias: str, parent_alias: str) -> str:
        self._schema.counts(link)  # This reads the parent, and checks that its key is unique.
        condition = join_condition(self._database, link, alias, parent_alias)
        return f" LEFT JOIN {quote(link.parent)} {parent_alias} ON {condition}"

    def _timestamp(self, time_sources: tuple[TimeSource, ...], alias: str) -> tuple[str, str]:
        if not time_sources:
            return "", "NULL"
        joins, timestamp = timestamp_sql(self._database, time_sources, alias)
        return joins, f"nullif({timestamp}, {POS_INF_TIME})"

    def _columns(self, table: str, alias: str) -> list[_Selected]:
        columns = self._schema.columns(table).values()
        return list(filter(None, (self._select(table, column, alias) for column in columns)))

    def _select(self, table: str, column: Column, alias: str) -> _Selected | None:
        source = Source(table, column.name)
        if column.kind in ("number", "date"):
            return _Selected(source, column.kind, column_sql(self._database, table, column, alias))
        if column.kind == "category":
            return _Selected(source, "category", _hashed(alias, (column.name,)))
        if column.kind in SET_KINDS:
            # Of a text, only its presence can repeat another value.
            return _Selected(source, "category", f"sign({_hashed(alias, (column.name,))})")
        return None

    def _codes(self, table: str, alias: str) -> list[_Selected]:
        """Read the digits of each category as a number, since a code such as R5F3 is ordered."""
        return [
            _Selected(
                Source(table, column.name),
                "number",
                f"""try_cast(regexp_replace({alias}.{quote(column.name)}::VARCHAR, '\\D', '', 'g')
                             AS BIGINT)""",
            )
            for column in self._schema.columns(table).values()
            if column.kind == "category"
        ]

    def _key(self, link: Link, alias: str) -> _Selected:
        return _Selected(
            Source(link.table, link.columns[0]), "category", _hashed(alias, link.columns)
        )

    def _share(self, table: str) -> float:
        return SAMPLED_ROWS / max(self._database.row_count(table), SAMPLED_ROWS)

    def _identity(self, table: str, alias: str) -> str:
        return quote_all(self._schema.key(table), alias) or f"{alias}.{ROW}"

    def _draw(self, table: str) -> str:
        """Return SQL for a number from 0 to 1 that is as good as random for each row `t`."""
        return f"(hash({self._identity(table, 't')}) >> 12) / {2**52}"

    def _sampled(self, table: str, share: float) -> str:
        return f"(FROM {quote(table)} t WHERE {self._draw(table)} < {share!r}::DOUBLE) t"

    def _read(
        self, leading: list[str], selected: Iterable[_Selected], rows: str
    ) -> tuple[list[Floats], list[Values]]:
        """Return some plain expressions and the selected values, for the rows of a FROM clause."""
        selected = list(selected)
        expressions = [*leading, *(column.sql for column in selected)]
        casts = ", ".join(f"({sql})::DOUBLE AS c{i}" for i, sql in enumerate(expressions))
        table: pa.Table = self._database.arrow(f"SELECT {casts} FROM {rows}")
        arrays = [column.to_numpy() for column in table.columns]
        columns = [
            Values(column.source, column.kind, array)
            for column, array in zip(selected, arrays[len(leading) :], strict=True)
        ]
        return arrays[: len(leading)], columns


def _hashed(alias: str, columns: tuple[str, ...]) -> str:
    """Return SQL for a hash of some columns that a float can hold, or NULL if they are empty."""
    is_filled = f"{alias}.{quote(columns[0])}::VARCHAR != ''"
    return f"CASE WHEN {is_filled} THEN hash({quote_all(columns, alias)}) >> 12 END"


def _positions_in(rows: Ints, wanted_rows: Floats) -> Ints:
    order = np.argsort(rows)
    return order[np.searchsorted(rows[order], wanted_rows)]
