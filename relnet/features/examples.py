"""The target rows to learn from or to score."""

from dataclasses import dataclass, replace
from typing import Any, Self

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from relnet.errors import RelnetError
from relnet.features.joins import row_order
from relnet.features.labels import Label, read_label
from relnet.features.tables import key_text, to_numpy
from relnet.plan.tree import Plan
from relnet.schema import values
from relnet.schema.names import names_a_code
from relnet.schema.schema import Schema
from relnet.settings import Settings
from relnet.sources.catalog import ROWID
from relnet.sources.database import Database
from relnet.sources.sql import ROW, first_line, quote, quote_all

CHOSEN = "#chosen"


@dataclass(frozen=True)
class Examples:
    """In key order. Every field has one entry for each example."""

    rows: NDArray[np.int32]
    keys: pa.Table
    fingerprints: NDArray[np.uint64]  # of the keys: how a model knows the rows it trained on
    answers: NDArray[np.float64] | None = None
    groups: NDArray[np.int64] | None = None
    splits: NDArray[np.str_] | None = None

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, positions: NDArray[np.intp]) -> Self:
        given = {name: part for name, part in vars(self).items() if part is not None}
        return replace(self, **{name: part.take(positions) for name, part in given.items()})


def examples_to_score(database: Database, plan: Plan, where: str | None) -> Examples:
    return Examples(*_choose(database, plan, where, {}))


def labelled_examples(
    schema: Schema, plan: Plan, settings: Settings, split: str | None
) -> tuple[Examples, Label]:
    database = schema.database
    target = database.table(plan.target)
    roles = {"label": settings.label, "grouping": settings.group, "split": split}
    columns = {role: target.column(name) for role, name in roles.items() if name}
    chosen = _choose(database, plan, settings.where, columns)
    if not len(chosen[0]):
        cause = "--where keeps no row" if settings.where else "there are no rows"
        raise RelnetError(f"In {target.name}, {cause}. Check --target and --where.")
    name = f"{target.name}.{columns['label']}"
    is_code = columns["label"] in schema.link_columns(target.name) or names_a_code(columns["label"])
    label, answers = read_label(database, CHOSEN, "label", name, settings, is_code)
    examples = Examples(
        *chosen,
        answers,
        _groups(_texts(database, "grouping")) if settings.group else None,
        to_numpy(pc.utf8_lower(_texts(database, "split")).fill_null("")).astype(str)
        if split
        else None,
    )
    return examples.take(np.flatnonzero(~np.isnan(answers))), label


def _choose(
    database: Database, plan: Plan, where: str | None, extra: dict[str, str]
) -> tuple[NDArray[np.int32], pa.Table, NDArray[np.uint64]]:
    """Keep the target's rows that `where` selects as CHOSEN, with some columns under new names."""
    name, table, key = plan.target, plan.tables[plan.target], _key(database, plan, plan.target)
    naming = key_text(database, name, key) if key else f"{ROW}::VARCHAR"
    selected = [
        f"{ROW}::INTEGER AS target_row",
        f"md5_number_lower({naming}) AS fingerprint",
        *(f"{_portable(database, name, column)} AS key{i}" for i, column in enumerate(key)),
        *(f"{quote(column)} AS {role}" for role, column in extra.items()),
    ]
    try:
        # Parsed alone first, so that it can only ever be one condition.
        condition = duckdb.SQLExpression(where or "true")
        database.keep(
            CHOSEN,
            f"""(SELECT {", ".join(selected)} FROM {quote(name)} WHERE {condition}
                 ORDER BY {row_order(database, name, table, quote(name))})""",
        )
    except duckdb.Error as error:
        if not where:
            raise
        raise RelnetError(
            f"--where failed: {first_line(error)}. Write one SQL condition on the columns of "
            f"{name}, with text in single quotes."
        ) from error
    key_names = [f"key{i}" for i in range(len(key))] or ["target_row"]
    listed = quote_all(["target_row", "fingerprint", *key_names])
    rows, fingerprints, *keys = database.arrow(f"SELECT {listed} FROM {quote(CHOSEN)}").columns
    return to_numpy(rows), pa.table(keys, names=key or ["row"]), to_numpy(fingerprints)


def read_keys(database: Database, plan: Plan, table: str) -> pa.Table:
    """What names each row of a table to the user, by row number."""
    columns = [
        f"{_portable(database, table, c)} AS {quote(c)}" for c in _key(database, plan, table)
    ]
    return database.arrow(f"SELECT {', '.join(columns) or ROW + ' AS row'} FROM {quote(table)}")


def _key(database: Database, plan: Plan, table: str) -> tuple[str, ...]:
    return plan.tables[table].key or ((ROWID,) if database.table(table).has_rowid else ())


def _portable(database: Database, table: str, column: str) -> str:
    """A key as stored, unless Arrow or SQLite lack its type."""
    type_ = database.stored_type(table, column)
    exotic = type_.endswith("HUGEINT") or values.is_textual(type_)
    return quote(column) + ("::VARCHAR" if exotic else "")


def _texts(database: Database, column: str) -> pa.ChunkedArray:
    text = values.as_key(quote(column), database.stored_type(CHOSEN, column))
    return database.arrow(f"SELECT {text} FROM {quote(CHOSEN)}").column(0)


def _groups(texts: pa.ChunkedArray) -> NDArray[Any]:
    """A row with no group is a group of its own."""
    codes = to_numpy(pc.dictionary_encode(texts).combine_chunks().indices.fill_null(-1))
    return np.where(codes < 0, len(codes) + np.arange(len(codes)), codes)
