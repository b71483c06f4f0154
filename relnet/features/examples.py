"""Examples are target rows, each perhaps with a cutoff. This module reads the ones to score."""

import logging
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from relnet.array_types import Floats, Ints
from relnet.errors import RelnetError, option
from relnet.features.keys import KEYLESS_NAME, key_columns, key_texts
from relnet.features.tables import to_numpy
from relnet.features.target_rows import CHOSEN, select_target_rows
from relnet.features.windows import end_of_data
from relnet.plan.tree import Forecast, Plan
from relnet.schema.columns import Column, column_sql, redetect_format
from relnet.schema.span import data_span
from relnet.schema.spellings import DAY_COUNT
from relnet.schema.times import POS_INF_TIME
from relnet.sources.database import Database
from relnet.sources.sql import literal

log = logging.getLogger("relnet")


@dataclass(frozen=True)
class Examples:
    """Examples in key order. Every array has one entry for each example.

    Attributes:
        rows: The row numbers in the target table.
        keys: The keys that name those rows to the user.
        fingerprints: Hashes of the keys, by which a model knows the rows that it trained on.
        cutoffs: The time, in microseconds, from which on an example sees no data.
        labels: The number to predict, or the position of the class.
        groups: Equal ids mark examples that no split may divide.
        splits: The values of the user's split column, in lower case.
        last_labels: A forecast's aggregate over the horizon before the cutoff. It is a number, or
            for classes a code of its value, and NaN where it is NULL.
        label_parent: The column that gave the groups, if the label belongs to a parent.
        unread_labels: The rows that are no examples because their label cannot be read, in words.
    """

    rows: NDArray[np.int32]
    keys: pa.Table
    fingerprints: NDArray[np.uint64]
    cutoffs: Ints | None = None
    labels: Floats | None = None
    groups: NDArray[np.int64] | None = None
    splits: NDArray[np.str_] | None = None
    last_labels: Floats | None = None
    label_parent: str | None = None
    unread_labels: str | None = None

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, positions: Ints) -> Self:
        """Return the examples at the given positions."""
        taken: dict[str, Any] = {
            name: field.take(positions)
            for name, field in vars(self).items()
            if isinstance(field, np.ndarray | pa.Table)
        }
        return replace(self, **taken)

    def with_fingerprints(self, fingerprints: NDArray[np.uint64]) -> Self:
        """Return an example for each of these fingerprints, all of which must be known."""
        order = np.argsort(self.fingerprints)
        return self.take(order[np.searchsorted(self.fingerprints[order], fingerprints)])


def read_examples(database: Database, plan: Plan, table: str, has_cutoffs: bool) -> Examples:
    """Read examples without labels from a scratch table that has the columns of CHOSEN."""
    key = key_columns(database, plan, plan.target)
    key_aliases = [f"key{position}" for position in range(len(key))] if key else ["target_row"]
    rows, fingerprints, *keys = database.by_row(table, ["target_row", "fingerprint", *key_aliases])
    cutoffs = to_numpy(database.by_row(table, ["cutoff"])[0]) if has_cutoffs else None
    return Examples(
        rows=to_numpy(rows),
        keys=pa.table(keys, names=key or [KEYLESS_NAME]),
        fingerprints=to_numpy(fingerprints),
        cutoffs=cutoffs,
    )


def examples_to_score(
    database: Database, plan: Plan, where: str | None, at: str | None
) -> Examples:
    """Return the target rows that meet `where`, with the cutoffs at which they are scored.

    `at` is a date or a time that becomes the cutoff of every row. Without it, a forecast starts
    at the end of the data, and any other dated row is scored at its date.
    """
    if at and not plan.is_timed:
        raise RelnetError(
            f"{option('at')} needs a model with a cutoff or a forecast. Leave it out."
        )
    cutoff = _parse_timestamp(database, plan, at) if at else None

    time_source = plan.forecast.beginning if plan.forecast else plan.cutoff
    known_columns = list(plan.tables[plan.target].columns)
    select_target_rows(database, plan, known_columns, where, time_source)
    examples = read_examples(database, plan, CHOSEN, has_cutoffs=time_source is not None)
    if plan.tables[plan.target].key:
        _check_keys_differ(plan, examples)

    if plan.forecast:
        return _forecast_examples(database, plan.forecast, examples, cutoff)
    if cutoff is not None:
        return _with_cutoff(examples, cutoff)
    return _fill_missing_cutoffs(database, plan, examples)


def _check_keys_differ(plan: Plan, examples: Examples) -> None:
    """Fail if two rows have one key. They lie side by side, since examples are in key order."""
    repeats = np.flatnonzero(examples.fingerprints[1:] == examples.fingerprints[:-1])
    repeated = examples.keys.take(repeats).drop_null()
    if len(repeated):
        raise RelnetError(
            f"{plan.target}.{'+'.join(repeated.column_names)} is the key of the rows to score, but "
            f"holds duplicate values, such as {key_texts(repeated[:1])[0]}. Remove the extra rows."
        )


def _parse_timestamp(database: Database, plan: Plan, text: str) -> int:
    """Return a date or a time in microseconds, read in the same way as the model's own dates."""
    source = plan.forecast.time_sources[0] if plan.forecast else plan.cutoff
    assert source is not None
    database.create_table("#at", f"(SELECT {literal(text)} AS moment)")
    timestamp = None
    with suppress(RelnetError):
        column = Column("moment", "date", source.column.format, at_start=True)
        query = column_sql(database, "#at", redetect_format(database, "#at", column))
        (timestamp,) = database.row(f'SELECT {query} FROM "#at"')
    if timestamp is None:
        is_count = source.column.format == DAY_COUNT
        form = f"a count like {source}" if is_count else "2024-06-30, or '2024-06-30 14:00'"
        raise RelnetError(f"Cannot read {option('at')} {text}. Write it as {form}.")
    return timestamp


def _with_cutoff(examples: Examples, cutoff: int) -> Examples:
    return replace(examples, cutoffs=np.full(len(examples), cutoff))


def _forecast_examples(
    database: Database, forecast: Forecast, examples: Examples, cutoff: int | None
) -> Examples:
    """Return the rows that existed at the cutoff, or else all rows at the end of the data."""
    if cutoff is None:
        return _with_cutoff(examples, end_of_data(database, forecast))
    # So far the cutoffs of a forecast's rows are the dates on which those rows began.
    beginnings = examples.cutoffs
    if beginnings is not None:
        existed = (beginnings < cutoff) | (beginnings == POS_INF_TIME)
        examples = examples.take(np.flatnonzero(existed))
    return _with_cutoff(examples, cutoff)


def _fill_missing_cutoffs(database: Database, plan: Plan, examples: Examples) -> Examples:
    """Give the end of the data as a cutoff to each example whose date is missing."""
    if examples.cutoffs is None:
        return examples
    is_undated = examples.cutoffs == POS_INF_TIME
    if not is_undated.any():
        return examples
    log.warning(
        "%d rows have no %s, and are scored at the end of the data.", is_undated.sum(), plan.cutoff
    )
    dated_edges = [edge for edge in plan.edges if edge.time_sources]
    # The end of a period that is still open lies beyond the end of the data.
    details = [edge for edge in dated_edges if not any(s.ends_period for s in edge.time_sources)]
    spans = [data_span(database, edge.table, edge.time_sources) for edge in details or dated_edges]
    end = max((span.end for span in spans if span is not None), default=0)
    return replace(examples, cutoffs=np.where(is_undated, end, examples.cutoffs))
