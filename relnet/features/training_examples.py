"""Read the examples to learn from, with their labels, groups and splits."""

import logging
from dataclasses import replace

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from relnet.array_types import Floats, Mask
from relnet.errors import RelnetError, option
from relnet.features.examples import Examples, read_examples
from relnet.features.labels import FEWEST_LABELS, describe_unread_labels, read_label
from relnet.features.parents import grouped_by_parent, n_off_the_mode
from relnet.features.tables import to_numpy
from relnet.features.target_rows import CHOSEN, select_target_rows
from relnet.features.windows import label_windows
from relnet.plan.tree import Forecast, Plan
from relnet.schema import values
from relnet.schema.names import names_a_code
from relnet.schema.schema import Schema
from relnet.schema.times import POS_INF_TIME
from relnet.settings import Settings, as_list
from relnet.sources.database import Database
from relnet.sources.sql import quote
from relnet.tasks.task import Task

# This scratch table holds a forecast's examples: each chosen row at each cutoff, with a label.
WINDOWS = "#windows"
# A cutoff leaves one class if it keeps only a few of the other labels, and under this share.
MIN_KEPT_SHARE = 0.1

log = logging.getLogger("relnet")


def labelled_examples(
    schema: Schema, plan: Plan, settings: Settings, split: str | None
) -> tuple[Examples, Task]:
    """Return the examples whose label is known, and the task of predicting it.

    `split` names a column of the target table that assigns its rows to folds.
    """
    database = schema.database
    _select_rows(schema, plan, settings, split)
    if plan.forecast:
        table = WINDOWS
        database.create_table(table, label_windows(schema, plan, CHOSEN))
        task, labels = _read_forecast_label(database, plan.forecast, settings)
    else:
        table = CHOSEN
        task, labels = _read_column_label(schema, plan, settings)

    examples = replace(
        read_examples(database, plan, table, has_cutoffs=plan.is_timed),
        labels=labels,
        groups=_read_groups(database, table) if settings.group else None,
        splits=_read_splits(database, table) if split else None,
        last_labels=_read_last_labels(database, task) if plan.forecast else None,
        unread_labels=describe_unread_labels(database, table, "label", task.name, labels),
    )
    is_usable = _without_undated(plan, examples, is_labelled=~np.isnan(labels))
    examples = examples.take(np.flatnonzero(is_usable))
    # A forecast is made for rows that are known already, so it may recall them.
    if not settings.group and not plan.forecast:
        examples = grouped_by_parent(schema, plan, examples, task)
    return examples, task


def _select_rows(schema: Schema, plan: Plan, settings: Settings, split: str | None) -> None:
    """Create the table CHOSEN, with the columns `label`, `grouping` and `split` where given."""
    database = schema.database
    target = database.table(plan.target)
    given = {"label": settings.label, "grouping": settings.group, "split": split}
    columns_by_alias = {alias: target.column(name) for alias, name in given.items() if name}
    known_columns = list(schema.columns(target.name).values())
    select_target_rows(database, plan, known_columns, settings.where, plan.cutoff, columns_by_alias)
    if database.row_count(CHOSEN) == 0:
        cause = f"{option('where')} keeps no row" if settings.where else "there are no rows"
        raise RelnetError(
            f"In {target.name}, {cause}. Check {option('target')} and {option('where')}."
        )


def _read_forecast_label(
    database: Database, forecast: Forecast, settings: Settings
) -> tuple[Task, NDArray[np.float64]]:
    is_numeric = values.is_numeric(database.stored_type(WINDOWS, "label"))
    is_task_stated = bool(settings.task or as_list(settings.positive))
    if is_numeric and not is_task_stated:
        # A count or a sum is a quantity, even where it takes only a few values.
        settings = msgspec.structs.replace(settings, task="regression")
    name = f"{forecast.expression} over {forecast.table}"
    return read_label(database, WINDOWS, "label", name, settings, is_code=not is_numeric)


def _read_last_labels(database: Database, task: Task) -> Floats:
    """Return each window's aggregate over the window before it, as `Examples` holds it."""
    if task.classes:
        codes = pc.dictionary_encode(_read_as_text(database, WINDOWS, "last_label"))
        return to_numpy(codes.combine_chunks().indices).astype(float)
    (numbers,) = database.by_row(WINDOWS, ["TRY_CAST(last_label AS DOUBLE)"])
    return to_numpy(numbers)


def _read_column_label(
    schema: Schema, plan: Plan, settings: Settings
) -> tuple[Task, NDArray[np.float64]]:
    assert settings.label is not None
    target = schema.database.table(plan.target)
    column = target.column(settings.label)
    is_code = column in schema.link_columns(target.name) or names_a_code(column)
    name = f"{target.name}.{column}"
    return read_label(schema.database, CHOSEN, "label", name, settings, is_code)


def _without_undated(plan: Plan, examples: Examples, is_labelled: Mask) -> Mask:
    """Return a mask of the labelled examples, less those that need a cutoff and have none."""
    if examples.cutoffs is None:
        return is_labelled
    is_undated = is_labelled & (examples.cutoffs == POS_INF_TIME)
    if not is_undated.any():
        return is_labelled
    is_usable = is_labelled & ~is_undated
    if np.count_nonzero(is_usable) < FEWEST_LABELS:
        raise RelnetError(
            f"{plan.cutoff} is NULL in nearly all labelled rows. Change {option('time')}."
        )
    assert examples.labels is not None
    n_other = n_off_the_mode(examples.labels[is_labelled])
    if n_off_the_mode(examples.labels[is_usable]) < min(FEWEST_LABELS, MIN_KEPT_SHARE * n_other):
        raise RelnetError(
            f"The rows that have a {plan.cutoff} have one and the same label, or nearly so: that "
            f"date is NULL for the others, so it follows from the label. Give {option('time')} "
            f"a date that every row has, or use {option('time', 'none')}."
        )
    log.warning("%d labelled rows have no %s, and are left out.", is_undated.sum(), plan.cutoff)
    return is_usable


def _read_groups(database: Database, table: str) -> NDArray[np.int64]:
    """Return each row's group id. A row with no group forms a group by itself."""
    encoded = pc.dictionary_encode(_read_as_text(database, table, "grouping")).combine_chunks()
    group_ids = to_numpy(encoded.indices.fill_null(-1))
    unused_ids = len(group_ids) + np.arange(len(group_ids))
    return np.where(group_ids < 0, unused_ids, group_ids)


def _read_splits(database: Database, table: str) -> NDArray[np.str_]:
    """Return each row's split in lower case, or an empty string where it has none."""
    texts = pc.utf8_lower(_read_as_text(database, table, "split")).fill_null("")
    # Only the distinct values become Python strings on their way to NumPy.
    encoded = pc.dictionary_encode(texts).combine_chunks()
    return to_numpy(encoded.dictionary).astype(str)[to_numpy(encoded.indices)]


def _read_as_text(database: Database, table: str, column: str) -> pa.ChunkedArray:
    text = values.as_key(quote(column), database.stored_type(table, column))
    return database.by_row(table, [text])[0]
