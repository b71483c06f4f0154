"""Score a database with a model, and deliver the predictions."""

import os
import tempfile
from datetime import datetime
from pathlib import Path

import pyarrow as pa

from relnet.errors import RelnetError, option
from relnet.model.model import as_model
from relnet.model.outputs import with_run
from relnet.network.cluster import is_first_process
from relnet.sources.database import check_into, write_table
from relnet.sources.locate import find_database
from relnet.sources.output_files import check_export, export
from relnet.verbs.options import Options, public_verb
from relnet.verbs.processes import joined_cluster


@public_verb
def predict(options: Options) -> pa.Table:
    """Score the target's rows, labelled or not, and write the predictions where asked.

    The database may be any with the schema that the model was fitted on. If an input that
    matters is broken in it, such as by an empty table, nothing is scored or written.

    Parameters
    ----------
    {parameters}

    Returns
    -------
    pyarrow.Table
        The key and the prediction of each row, with probabilities for classes, and with an
        interval for numbers.

    Examples
    --------
    With the model that the example of `relnet.fit` saves:

    >>> predictions = relnet.predict("musk1.db", "model.relnet", where="id <= 10", into="scores")
    >>> predictions.column_names[:3]
    ['id', 'prediction', 'probability']
    """
    if options.append and options.into is None:
        raise RelnetError(
            f"{option('append')} needs the table to add to. Give {option('into', 'TABLE')}."
        )
    location = find_database(options.database)
    out = options.predictions_file

    with joined_cluster(options):
        # A destination that cannot be written must fail now, and not after scoring.
        if out is not None and is_first_process():
            check_export(Path(out), location)
        if options.into is not None:
            check_into(location, options.into, options.append)

        model = as_model(options.model)
        predictions = model.predict(
            location,
            where=options.predict_where,
            at=options.at,
            threshold=options.threshold,
            reasons=options.reasons,
            accept_changes=options.accept_changes,
            memory_limit=options.memory_limit,
        )

    if not is_first_process():
        return predictions
    if options.append:
        predictions = with_run(predictions, model.id)
    if out is not None:
        export(predictions, Path(out))
    if options.into is not None:
        target = model.artifact.plan.target
        try:
            write_table(location, options.into, predictions, options.append, target)
        except RelnetError as error:
            kept_in = out or _rescue(predictions)
            raise RelnetError(
                f"{error} The predictions are not lost: they are in {kept_in}."
            ) from None
    return predictions


def _rescue(predictions: pa.Table) -> Path:
    """Write predictions that the database did not take to a new file, and return its path."""
    folder = Path() if os.access(Path(), os.W_OK) else Path(tempfile.gettempdir())
    file = folder / f"predictions-{datetime.now():%Y%m%d-%H%M%S-%f}.parquet"
    export(predictions, file)
    return file
