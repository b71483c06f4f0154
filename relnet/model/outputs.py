"""Predictions as the table that users get."""

from datetime import UTC, datetime
from typing import Any

import numpy as np
import pyarrow as pa

from relnet.array_types import Floats, Ints, Mask
from relnet.sources.ownership import RUN_COLUMNS
from relnet.tasks.task import Task


def prediction_table(
    keys: pa.Table,
    task: Task,
    predictions: Floats,
    in_training: Mask,
    threshold: float | None = None,
) -> pa.Table:
    """Return the examples' keys, the task's columns, and `in_training`."""
    table = with_columns(keys, task.output_columns(predictions, threshold))
    return with_columns(table, {"in_training": in_training})


def with_cutoffs(table: pa.Table, cutoffs: Ints) -> pa.Table:
    """Add the time from which each prediction was made."""
    return with_columns(table, {"as_of": pa.array(cutoffs, pa.timestamp("us"))})


def with_labels(table: pa.Table, task: Task, labels: Floats) -> pa.Table:
    """Add the true labels, in the form of the column `prediction`."""
    return with_columns(table, {"label": task.label_column(labels)})


def with_reasons(table: pa.Table, reasons: pa.Table, n_reasons: int) -> pa.Table:
    """Add reason_1, effect_1 and so on, which are NULL where a row has fewer reasons."""
    positions = np.full((n_reasons, len(table)), -1)
    positions[reasons["rank"].to_numpy(), reasons["example"].to_numpy()] = np.arange(len(reasons))
    columns = {}
    for rank, of_rank in enumerate(positions, start=1):
        chosen = reasons.select(["text", "effect"]).take(pa.array(of_rank, mask=of_rank < 0))
        columns[f"reason_{rank}"] = chosen["text"].combine_chunks()
        columns[f"effect_{rank}"] = chosen["effect"].combine_chunks()
    return with_columns(table, columns)


def with_run(table: pa.Table, model_id: str) -> pa.Table:
    """Add the columns that tell one nightly run from the next."""
    now = pa.scalar(datetime.now(UTC), pa.timestamp("us"))
    values = [pa.repeat(model_id, len(table)), pa.repeat(now, len(table))]
    return with_columns(table, dict(zip(RUN_COLUMNS, values, strict=True)))


def with_columns(table: pa.Table, columns: dict[str, Any]) -> pa.Table:
    """Add columns. SQL cannot tell probability_a from probability_A, so the later one gets a _."""
    for name, values in columns.items():
        while name.casefold() in map(str.casefold, table.column_names):
            name += "_"
        table = table.append_column(name, [values])
    return table
