"""Splits and scores that the experiments share."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from relnet.settings import RECURRENT, CellName
from relnet.training.fitting import Training
from relnet.training.folds import Fold, random_folds
from relnet.verbs.job import Job, locate, prepare


def recurrent_networks() -> Iterator[dict[str, Any]]:
    for network in RECURRENT:
        for cell in get_args(CellName):
            yield {"network": network, "cell": cell}


def job_for(database: Path, **options: Any) -> Job:
    return prepare(*locate(database, options))


def folds_for(job: Job, count: int) -> list[Fold]:
    return random_folds(job.examples, job.task, count, 1, job.settings.seed)


def training_for(job: Job, folds: list[Fold]) -> Training:
    return Training(job.arrays, job.examples, job.task, job.architecture, folds, job.settings.seed)


def hits_by_fold(job: Job, folds: list[Fold]) -> Iterator[NDArray[np.bool_]]:
    assert job.examples.labels is not None
    training = training_for(job, folds)
    for number, fold in enumerate(folds):
        predictions = training.predict(training.fit(number).ensemble, fold.test)
        yield predictions.argmax(axis=1) == job.examples.labels[fold.test]


def accuracy(job: Job, folds: list[Fold]) -> float:
    """In percent, over all test rows."""
    return float(100 * np.concatenate(list(hits_by_fold(job, folds))).mean())


def two_thirds_accuracies(jobs: list[Job]) -> list[float]:
    """For labels of the same rows. Each is one fold of a joint job, so all compile only once."""
    count = len(jobs[0].examples)
    splits = [folds_for(job, 3)[0] for job in jobs]
    folds = [Fold(f.training + i * count, f.test + i * count) for i, f in enumerate(splits)]
    examples = jobs[0].examples.take(np.tile(np.arange(count), len(jobs)))
    labels = np.concatenate([np.asarray(job.examples.labels) for job in jobs])
    joint = replace(jobs[0], examples=replace(examples, labels=labels))
    return [float(100 * hits.mean()) for hits in hits_by_fold(joint, folds)]
