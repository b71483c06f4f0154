"""Learn a label from a database."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Unpack

import numpy as np

from relnet.model.file import Contents, check_model_destination
from relnet.model.held_out import HeldOut
from relnet.model.model import Model
from relnet.network.devices import check_agreement, cluster, is_first_process
from relnet.settings import Options
from relnet.sources.database import check_into
from relnet.sources.locate import DatabaseLike
from relnet.training.checkpoint import Checkpoint, checkpoint_of
from relnet.training.folds import Fold
from relnet.training.loop import Training
from relnet.verbs.job import Job, deadline_of, locate, prepare
from relnet.verbs.predict import predict
from relnet.verbs.scores import summarise


def fit(
    database: DatabaseLike = None,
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
    deadline, limit = deadline_of(settings), options.get("memory_limit")
    with cluster(options):
        if model is not None and is_first_process():
            check_model_destination(Path(model))
        if into is not None:
            check_into(path, into)
        job = prepare(path, settings, memory_limit=limit)
        check_agreement(job.digest)
        checkpoint = None if model is None else Checkpoint(Path(model), job.digest)
        fitted = fit_job(job, deadline, checkpoint)
        del job, checkpoint  # `predict` needs their memory
    if model is not None and is_first_process():
        fitted.save(model)
        checkpoint_of(Path(model)).unlink(missing_ok=True)
    if into is not None:
        predict(path, fitted, into=into, memory_limit=limit)
    return fitted


def fit_job(job: Job, deadline: float = math.inf, checkpoint: Checkpoint | None = None) -> Model:
    everyone = np.arange(len(job.examples), dtype=np.int32)
    training = Training(
        job.arrays, job.examples, job.label, job.settings, [Fold(everyone, everyone[:0])]
    )
    outcome, design = training.fit(0, deadline, checkpoint), training.ensemble.design
    summary = summarise(
        job,
        design,
        len(outcome.fitted.members),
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
    held_out = HeldOut.of(outcome, job.examples, job.label.kind == "multiclass")
    contents = Contents(
        job.arrays.plan, design, job.label, outcome.fitted, trained_on, summary, held_out, until
    )
    return Model(contents, training.ensemble)
