"""Predictions as the table that users get."""

from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from relnet.array_types import Floats
from relnet.errors import RelnetError
from relnet.features.labels import Label
from relnet.sources.ownership import RUN_COLUMNS


def check_threshold(label: Label, threshold: float | None) -> None:
    if threshold is not None and label.kind != "binary":
        raise RelnetError(f"--threshold needs a binary label, not {label.kind}. Leave it out.")
    if threshold is not None and not 0 <= threshold <= 1:
        raise RelnetError(f"--threshold is a probability. Give one from 0 to 1, not {threshold}.")


def prediction_table(
    keys: pa.Table,
    label: Label,
    predictions: Floats,
    in_training: NDArray[np.bool_],
    threshold: float | None = None,
) -> pa.Table:
    columns: list[tuple[str, object]]
    if label.kind == "regression":
        columns = list(zip(("prediction", "lower", "upper"), predictions.T, strict=True))
    else:
        chosen = predictions.argmax(axis=1)
        if threshold is not None:
            chosen = (predictions[:, 1] >= threshold).astype(int)
        columns = [("prediction", _classes(label).take(chosen))]
        if label.kind == "binary":
            columns.append(("probability", predictions[:, 1]))
        else:
            names = (f"probability_{value}" for value in label.classes)
            columns += zip(names, predictions.T, strict=True)
    table = keys
    for name, values in [*columns, ("in_training", in_training)]:
        table = with_column(table, name, values)
    return table


def with_cutoffs(table: pa.Table, cutoffs: NDArray[np.int64]) -> pa.Table:
    return with_column(table, "as_of", pa.array(cutoffs, pa.timestamp("us")))


def with_reasons(table: pa.Table, reasons: pa.Table, count: int) -> pa.Table:
    """reason_1, effect_1 and so on, which are NULL where a row has fewer reasons."""
    places = np.full((count, len(table)), -1)
    places[reasons["rank"].to_numpy(), reasons["example"].to_numpy()] = np.arange(len(reasons))
    for rank, own in enumerate(places, start=1):
        chosen = reasons.select(["text", "effect"]).take(pa.array(own, mask=own < 0))
        for name, values in zip(("reason", "effect"), chosen.columns, strict=True):
            table = with_column(table, f"{name}_{rank}", values.combine_chunks())
    return table


def with_run(table: pa.Table, model_id: str) -> pa.Table:
    """What tells one nightly run from the next."""
    now = pa.scalar(datetime.now(UTC), pa.timestamp("us"))
    for name, value in zip(RUN_COLUMNS, (model_id, now), strict=True):
        table = with_column(table, name, pa.repeat(value, len(table)))
    return table


def with_column(table: pa.Table, name: str, values: object) -> pa.Table:
    """SQL cannot tell probability_a from probability_A, so the later one gets a trailing _."""
    while name.casefold() in map(str.casefold, table.column_names):
        name += "_"
    return table.append_column(name, [values])


def _classes(label: Label) -> pa.Array:
    is_mixed = len({isinstance(value, str) for value in label.classes}) > 1
    return pa.array([str(value) for value in label.classes] if is_mixed else label.classes)
