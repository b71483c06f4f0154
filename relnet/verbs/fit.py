"""Learn a label from a database."""

from dataclasses import replace
from pathlib import Path
from typing import Unpack

import numpy as np

from relnet.model.file import Contents, check_model_destination
from relnet.model.model import Model
from relnet.settings import Options
from relnet.sources.database import check_into
from relnet.training.folds import Fold
from relnet.training.loop import Training
from relnet.verbs.job import locate, prepare
from relnet.verbs.predict import predict
from relnet.verbs.scores import summarise


def fit(
    database: str | Path | None = None,
    *,
    model: str | Path | None = None,
    into: str | None = None,
    **options: Unpack[Options],
) -> Model:
    """Learn from the rows whose label is not NULL.

    The model is saved if `model` names a file, and its predictions are written if `into` names
    a table. For example: `fit("family.db", target="person", label="C3")`.
    """
    path, settings = locate(database, options)
    if model is not None:
        check_model_destination(Path(model))
    if into is not None:
        check_into(path, into)
    job = prepare(path, settings)
    everyone = np.arange(len(job.examples), dtype=np.int32)
    training = Training(
        job.arrays, job.examples, job.label, settings, [Fold(everyone, everyone[:0])]
    )
    outcome, design = training.fit(0), training.ensemble.design
    summary = summarise(
        job,
        design,
        "latest examples, by a member that learned only from earlier ones"
        if outcome.is_latest
        else "held-out rows, each by a member that never saw it",
        outcome.held_out,
        outcome.predictions,
        everyone,
    )
    summary = replace(summary, curve=tuple(outcome.curve))
    trained_on = np.unique(job.examples.fingerprints)
    forecast, cutoffs = job.arrays.plan.forecast, job.examples.cutoffs
    until = int(cutoffs.max()) + forecast.horizon if forecast and cutoffs is not None else None
    contents = Contents(
        job.arrays.plan, design, job.label, outcome.fitted, trained_on, summary, until
    )
    fitted = Model(contents, training.ensemble)
    if model is not None:
        fitted.save(model)
    if into is not None:
        predict(path, fitted, into=into)
    return fitted
