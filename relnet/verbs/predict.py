"""Score a database with a model, and deliver the predictions."""

from datetime import date
from pathlib import Path

import pyarrow as pa

from relnet.errors import RelnetError
from relnet.model.model import Model, load
from relnet.model.outputs import with_run
from relnet.sources.database import open_database, write_table
from relnet.sources.locate import find_database
from relnet.sources.output_files import check_export, export
from relnet.sources.ownership import own_table


def predict(
    database: str | Path | None = None,
    model: Model | str | Path = "model.relnet",
    *,
    where: str | None = None,
    at: str | date | None = None,
    threshold: float | None = None,
    into: str | None = None,
    append: bool = False,
    out: str | Path | None = None,
) -> pa.Table:
    """Return a prediction for each target row; also write them to the table `into`, and to the
    CSV or Parquet file `out`, where given."""
    if append and into is None:
        raise RelnetError("--append needs the table to add to. Give --into TABLE.")
    path = find_database(database)
    if out is not None:
        check_export(Path(out))
    if into is not None:
        with open_database(path) as opened:
            own_table(into, list(opened.tables.values()), append)
    fitted = model if isinstance(model, Model) else load(model)
    predictions = fitted.predict(path, where=where, at=at, threshold=threshold)
    if append:
        predictions = with_run(predictions, fitted.id)
    if out is not None:
        export(predictions, Path(out))
    if into is not None:
        write_table(path, into, predictions, append)
    return predictions
