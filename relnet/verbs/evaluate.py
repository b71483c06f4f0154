"""Measure how well a label can be learned, on rows that each fit never sees."""

import math
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Unpack

import numpy as np
import pyarrow as pa
from msgspec.structs import replace as replace_settings

from relnet.errors import RelnetError
from relnet.features.labels import FEWEST_LABELS
from relnet.model.outputs import prediction_table, with_cutoffs
from relnet.model.summary import Summary
from relnet.model.text import TextRepr
from relnet.network.devices import check_agreement, cluster, is_first_process
from relnet.progress import progress_bar
from relnet.settings import Options
from relnet.sources.locate import DatabaseLike
from relnet.sources.output_files import check_export, export
from relnet.training.folds import FOLDS, Fold, random_folds, stated_folds, walk_forward
from relnet.training.loop import Training
from relnet.verbs.job import Job, deadline_of, locate, prepare
from relnet.verbs.scores import summarise


@dataclass(frozen=True, repr=False)
class Evaluation(TextRepr):
    summary: Summary
    predictions: pa.Table  # held out, in `predict`'s columns; one run of rows for each repeat

    @property
    def metrics(self) -> dict[str, float]:
        return self.summary.metrics

    def __str__(self) -> str:
        return str(self.summary)


def evaluate(
    database: DatabaseLike = None,
    *,
    folds: int | None = None,
    repeats: int = 1,
    split: str | None = None,
    baseline: bool = False,
    out: str | Path | None = None,
    **options: Unpack[Options],
) -> Evaluation:
    """Cross-validate over `folds` (5 unless given), or follow the target's column `split`.

    With `baseline`, also score the target table alone, to show what the links add.
    """
    if split and (folds or repeats != 1):
        raise RelnetError(
            "--split already fixes the folds. Drop it, or drop --folds and --repeats."
        )
    if (folds is not None and folds < 2) or repeats < 1:
        raise RelnetError("Give --folds 2 or more, and --repeats 1 or more.")
    path, settings = locate(database, options)
    deadline = deadline_of(settings)
    with cluster(options):
        if out is not None and is_first_process():
            check_export(Path(out), path)
        job = prepare(path, settings, split, options.get("memory_limit"))
        check_agreement(job.digest)
        parts, scored_on = _folds(job, folds, repeats, split)
        evaluation = _cross_validate(job, parts, repeats, scored_on, deadline)
        if baseline:
            scores = _cross_validate(_target_alone(job), parts, repeats, scored_on).metrics
            evaluation = replace(
                evaluation, summary=replace(evaluation.summary, target_only=scores)
            )
    if out is not None and is_first_process():
        export(evaluation.predictions, Path(out))
    return evaluation


def _folds(job: Job, folds: int | None, repeats: int, split: str | None) -> tuple[list[Fold], str]:
    if split:
        parts, scored_on = stated_folds(job.examples, split), f"test rows, by the column {split}"
    elif forecast := job.arrays.plan.forecast:
        if repeats > 1:
            raise RelnetError("A backtest has only one set of folds. Drop --repeats.")
        parts = walk_forward(job.examples, folds, forecast.horizon)
        scored_on = f"examples, in a walk-forward backtest of {len(parts)} periods"
    else:
        parts = random_folds(job.examples, job.label, folds or FOLDS, repeats, job.settings.seed)
        scored_on = f"rows, in {folds or FOLDS} folds" + f", {repeats} times" * (repeats > 1)
    if min(len(part.training) for part in parts) < FEWEST_LABELS // 2:
        raise RelnetError(
            "A fold has almost no rows to learn from. Label more, or change the folds."
        )
    return parts, scored_on


def _target_alone(job: Job) -> Job:
    plan = job.arrays.plan
    arrays = replace(job.arrays, plan=replace(plan, root=replace(plan.root, children=())))
    settings = replace_settings(job.settings, network="auto", cell=None, trainer=None)
    return replace(job, arrays=arrays, settings=settings)


def _cross_validate(
    job: Job, folds: list[Fold], repeats: int, scored_on: str, deadline: float = math.inf
) -> Evaluation:
    training = Training(job.arrays, job.examples, job.label, job.settings, folds)
    by_fold = []
    with progress_bar("folds", len(folds), "fold") as bar:
        for number, fold in enumerate(folds):
            now = time.monotonic()
            fitted = training.fit(number, now + (deadline - now) / (len(folds) - number)).fitted
            by_fold.append(training.predict(fitted, fold.test))
            bar.update()
    tested = np.concatenate([fold.test for fold in folds])
    order = np.lexsort((tested, np.arange(len(tested)) // (len(tested) // repeats)))
    tested, predictions = tested[order], np.concatenate(by_fold)[order]
    design, members = training.ensemble.design, len(fitted.members)
    summary = summarise(job, design, members, scored_on, tested, predictions, folds[0].training)
    keys, in_training = job.examples.keys.take(tested), np.zeros(len(tested), bool)
    table = prediction_table(keys, job.label, predictions, in_training)
    if job.arrays.plan.forecast and job.examples.cutoffs is not None:
        table = with_cutoffs(table, job.examples.cutoffs[tested])
    return Evaluation(summary, table)
