"""The target rows to learn from or to score."""

import logging
from dataclasses import dataclass, replace
from typing import Any, Self

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from relnet.errors import RelnetError
from relnet.features.expression import blamed_on, one_expression, typed_rows
from relnet.features.joins import row_order
from relnet.features.labels import FEWEST_LABELS, Label, read_label
from relnet.features.store import spooled
from relnet.features.tables import key_text, to_numpy
from relnet.features.windows import data_span, end_of_data, label_windows
from relnet.plan.tree import Plan
from relnet.schema import values
from relnet.schema.columns import Column
from relnet.schema.names import names_a_code
from relnet.schema.schema import Schema
from relnet.schema.times import POS_INF_TIME, TimeSource, timestamp_sql
from relnet.settings import Settings, as_list
from relnet.sources.catalog import ROWID
from relnet.sources.database import Database
from relnet.sources.sql import ROW, quote

CHOSEN = "#chosen"

log = logging.getLogger("relnet")


@dataclass(frozen=True)
class Examples:
    """In key order. Every field has one entry for each example."""

    rows: NDArray[np.int32]
    keys: pa.Table
    fingerprints: NDArray[np.uint64]  # of the keys: how a model knows the rows it trained on
    cutoffs: NDArray[np.int64] | None = None
    labels: NDArray[np.float64] | None = None
    groups: NDArray[np.int64] | None = None
    splits: NDArray[np.str_] | None = None

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, positions: NDArray[np.intp]) -> Self:
        given = {name: part for name, part in vars(self).items() if part is not None}
        return replace(self, **{name: part.take(positions) for name, part in given.items()})


def examples_to_score(
    database: Database, plan: Plan, where: str | None, at: str | None
) -> Examples:
    if at and not plan.is_timed:
        raise RelnetError("--at needs a model with a cutoff or a forecast. Leave it out.")
    moment = _read_moment(database, at) if at else None
    forecast = plan.forecast
    clock = forecast.beginning if forecast else plan.cutoff
    _choose(database, plan, list(plan.tables[plan.target].columns), where, {}, clock)
    examples = _read_chosen(database, plan, clock is not None)
    if forecast and moment is not None and examples.cutoffs is not None:
        existed = (examples.cutoffs < moment) | (examples.cutoffs == POS_INF_TIME)
        examples = examples.take(np.flatnonzero(existed))
    if forecast and moment is None:
        moment = end_of_data(database, forecast)
    if moment is not None:
        return replace(examples, cutoffs=np.full(len(examples), moment))
    if examples.cutoffs is not None and (undated := examples.cutoffs == POS_INF_TIME).any():
        log.warning(
            "%d rows have no %s, and are scored at the end of the data.", undated.sum(), clock
        )
        dated = [(edge.table, edge.time_sources) for edge in plan.edges if edge.time_sources]
        spans = filter(None, (data_span(database, *source) for source in dated))
        end = max((end for _, end in spans), default=0)
        return replace(examples, cutoffs=np.where(undated, end, examples.cutoffs))
    return examples


def labelled_examples(
    schema: Schema, plan: Plan, settings: Settings, split: str | None
) -> tuple[Examples, Label]:
    database, target = schema.database, schema.database.table(plan.target)
    roles = {"label": settings.label, "grouping": settings.group, "split": split}
    columns = {role: target.column(name) for role, name in roles.items() if name}
    _choose(
        database,
        plan,
        list(schema.columns(target.name).values()),
        settings.where,
        columns,
        plan.cutoff,
    )
    if not database.row_count(CHOSEN):
        cause = "--where keeps no row" if settings.where else "there are no rows"
        raise RelnetError(f"In {target.name}, {cause}. Check --target and --where.")
    if plan.forecast:
        database.create_table(CHOSEN, label_windows(schema, plan, CHOSEN))
        name = f"{plan.forecast.expression} over {plan.forecast.table}"
        is_code = not values.is_numeric(database.stored_type(CHOSEN, "label"))
        if not (is_code or settings.task or as_list(settings.positive)):
            settings = msgspec.structs.replace(settings, task="regression")
    else:
        name = f"{target.name}.{columns['label']}"
        is_code = columns["label"] in schema.link_columns(target.name) or names_a_code(
            columns["label"]
        )
    label, labels = read_label(database, CHOSEN, "label", name, settings, is_code)
    examples = replace(
        _read_chosen(database, plan, plan.is_timed),
        labels=labels,
        groups=_groups(_texts(database, "grouping")) if settings.group else None,
        splits=_splits(_texts(database, "split")) if split else None,
    )
    usable = ~np.isnan(labels)
    if (
        examples.cutoffs is not None
        and (undated := usable & (examples.cutoffs == POS_INF_TIME)).any()
    ):
        if np.count_nonzero(usable := usable & ~undated) < FEWEST_LABELS:
            raise RelnetError(f"{plan.cutoff} is NULL in nearly all labelled rows. Change --time.")
        log.warning("%d labelled rows have no %s, and are left out.", undated.sum(), plan.cutoff)
    return examples.take(np.flatnonzero(usable)), label


def _choose(
    database: Database,
    plan: Plan,
    judged: list[Column],
    where: str | None,
    extra: dict[str, str],
    clock: TimeSource | None,
) -> None:
    """Keep the target's rows that `where` selects as CHOSEN, with some columns under new names."""
    name, key = plan.target, _key(database, plan, plan.target)
    rows = quote(name)
    if where:
        fix = f"Write one SQL condition on the columns of {name}, with text in single quotes."
        typed = typed_rows(database, name, judged, where)
        with blamed_on("--where", fix):
            condition = one_expression(where)
            database.create_table(
                "#kept", f"(SELECT {ROW} AS kept FROM {typed} {rows} WHERE {condition})"
            )
        rows = f'(FROM {rows} WHERE {ROW} IN (SELECT kept FROM "#kept"))'
    naming = key_text(database, name, key, "t") if key else f"t.{ROW}::VARCHAR"
    selected = [
        f"t.{ROW} AS target_row",
        f"md5_number_lower({naming}) AS fingerprint",
        *(f"t.{_portable(database, name, column)} AS key{i}" for i, column in enumerate(key)),
        *(f"t.{quote(column)} AS {role}" for role, column in extra.items()),
    ]
    joins = ""
    if clock:
        joins, moment = timestamp_sql(database, (clock,), "t", as_seen=False)
        selected.append(f"coalesce({moment}, {POS_INF_TIME}) AS cutoff")
    order = row_order(database, name, plan.tables[name], "t")
    database.create_table(
        CHOSEN, f"(SELECT {', '.join(selected)} FROM {rows} t {joins} ORDER BY {order})"
    )


def _read_chosen(database: Database, plan: Plan, is_dated: bool) -> Examples:
    key = _key(database, plan, plan.target)
    names = [f"key{i}" for i in range(len(key))] or ["target_row"]
    rows, fingerprints, *keys = database.by_row(CHOSEN, ["target_row", "fingerprint", *names])
    cutoffs = to_numpy(database.by_row(CHOSEN, ["cutoff"])[0]) if is_dated else None
    return Examples(
        to_numpy(rows), pa.table(keys, names=key or ["row"]), to_numpy(fingerprints), cutoffs
    )


def _read_moment(database: Database, text: str) -> int:
    query = f"SELECT {values.as_timestamp('v', 'VARCHAR')} FROM (SELECT ? AS v)"
    (moment,) = database.workspace.execute(query, [text]).fetchall()[0]
    if moment is None:
        raise RelnetError(
            f"Cannot read --at {text}. Write it as 2024-06-30, or '2024-06-30 14:00'."
        )
    return moment


def read_keys(database: Database, plan: Plan, table: str) -> pa.Table:
    """What names each row of a table to the user, by row number."""
    key = ("token",) if plan.tables[table].is_words else _key(database, plan, table)
    chunks = database.in_chunks(table, [_portable(database, table, c) for c in key] or [ROW])
    return spooled(chunk.rename_columns(key or ["row"]) for _, chunk in chunks)


def _key(database: Database, plan: Plan, table: str) -> tuple[str, ...]:
    return plan.tables[table].key or ((ROWID,) if database.table(table).has_rowid else ())


def _portable(database: Database, table: str, column: str) -> str:
    """A key as stored, unless Arrow or SQLite lack its type."""
    type_ = database.stored_type(table, column)
    exotic = type_.endswith("HUGEINT") or values.is_textual(type_)
    return quote(column) + ("::VARCHAR" if exotic else "")


def _texts(database: Database, column: str) -> pa.ChunkedArray:
    text = values.as_key(quote(column), database.stored_type(CHOSEN, column))
    return database.by_row(CHOSEN, [text])[0]


def _splits(texts: pa.ChunkedArray) -> NDArray[np.str_]:
    encoded = pc.dictionary_encode(pc.utf8_lower(texts).fill_null("")).combine_chunks()
    return to_numpy(encoded.dictionary).astype(str)[to_numpy(encoded.indices)]


def _groups(texts: pa.ChunkedArray) -> NDArray[Any]:
    """A row with no group is a group of its own."""
    codes = to_numpy(pc.dictionary_encode(texts).combine_chunks().indices.fill_null(-1))
    return np.where(codes < 0, len(codes) + np.arange(len(codes)), codes)
