"""Score a database with a model, and deliver the predictions."""

import os
import tempfile
from datetime import date, datetime
from pathlib import Path
from typing import Unpack

import pyarrow as pa

from relnet.errors import RelnetError
from relnet.model.model import Model, as_model
from relnet.model.outputs import with_run
from relnet.network.devices import cluster, is_first_process
from relnet.settings import Resources
from relnet.sources.database import check_into, write_table
from relnet.sources.locate import DatabaseLike, find_database
from relnet.sources.output_files import check_export, export


def predict(
    database: DatabaseLike = None,
    model: Model | str | Path = "model.relnet",
    *,
    where: str | None = None,
    at: str | date | None = None,
    threshold: float | None = None,
    reasons: int = 0,
    into: str | None = None,
    append: bool = False,
    out: str | Path | None = None,
    **resources: Unpack[Resources],
) -> pa.Table:
    """Return a prediction for each target row; also write them to the table `into`, and to the
    CSV or Parquet file `out`, where given."""
    if unknown := resources.keys() - Resources.__annotations__.keys():
        raise TypeError(f"predict() got an unexpected keyword argument '{min(unknown)}'")
    if append and into is None:
        raise RelnetError("--append needs the table to add to. Give --into TABLE.")
    path = find_database(database)
    with cluster(resources):
        if out is not None and is_first_process():
            check_export(Path(out), path)
        if into is not None:
            check_into(path, into, append)
        fitted, limit = as_model(model), resources.get("memory_limit")
        predictions = fitted.predict(
            path, where=where, at=at, threshold=threshold, reasons=reasons, memory_limit=limit
        )
    if not is_first_process():
        return predictions
    if append:
        predictions = with_run(predictions, fitted.id)
    if out is not None:
        export(predictions, Path(out))
    if into is not None:
        try:
            write_table(path, into, predictions, append, fitted.contents.plan.target)
        except RelnetError as error:
            kept = out or _rescue(predictions)
            raise RelnetError(
                f"{error} The predictions are not lost: they are in {kept}."
            ) from None
    return predictions


def _rescue(predictions: pa.Table) -> Path:
    folder = Path() if os.access(Path(), os.W_OK) else Path(tempfile.gettempdir())
    export(predictions, file := folder / f"predictions-{datetime.now():%Y%m%d-%H%M%S-%f}.parquet")
    return file
