"""Sum up held-out predictions, beside those of the baselines."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from relnet.array_types import Floats, Ints
from relnet.model.summary import DateScores, Summary
from relnet.schema.values import DAY
from relnet.tasks.by_date import rows_by_date
from relnet.tasks.task import Scores, Task
from relnet.training.folds import Fold
from relnet.verbs.job import Job


class _Baselines(NamedTuple):
    """The scored examples, and what the baselines predict. Only a forecast has a last window."""

    scored: Ints
    trivial: Floats
    last_window: Floats | None


def summarise(
    job: Job, n_members: int, scored_on: str, folds: Iterable[Fold], predictions: Floats
) -> Summary:
    """Score the predictions for the test examples of some folds, which are in the folds' order."""
    examples = job.examples
    assert examples.labels is not None
    task = job.task
    baselines = _predict_baselines(job, folds)
    scored = baselines.scored
    labels = examples.labels[scored]
    dates = _forecast_dates(job, scored)
    n_distinct = len(np.unique(scored))
    n_independent = n_distinct
    if examples.label_parent and examples.groups is not None:
        # A parent's further rows repeat its label, and add no evidence.
        n_independent = len(np.unique(examples.groups[scored]))
    last_window = None
    if baselines.last_window is not None:
        last_window = task.score_baseline(labels, baselines.last_window, dates)
    return Summary(
        task=job.task_summary,
        network=_describe_network(job, n_members),
        scored_on=scored_on,
        scored_rows=n_distinct,
        metrics=task.score(labels, predictions, dates),
        standard_errors=task.standard_errors(labels, predictions, n_independent, dates),
        trivial=_score_trivial(task, labels, baselines.trivial, dates),
        giveaways=job.suspected_leaks,
        last_window=last_window,
        by_date=() if dates is None else _score_dates(task, labels, predictions, baselines, dates),
    )


def _predict_baselines(job: Job, folds: Iterable[Fold]) -> _Baselines:
    """Predict each fold's test examples from its own training examples."""
    labels = job.examples.labels
    last_labels = job.examples.last_labels
    assert labels is not None
    scored, trivial, last_window = [], [], []
    for fold in folds:
        known = labels[fold.training]
        scored.append(fold.test)
        trivial.append(np.tile(job.task.trivial_prediction(known), (len(fold.test), 1)))
        if last_labels is not None:
            last_window.append(
                job.task.predict_as_last(last_labels[fold.training], known, last_labels[fold.test])
            )
    return _Baselines(
        np.concatenate(scored), np.vstack(trivial), np.vstack(last_window) if last_window else None
    )


def _forecast_dates(job: Job, scored: Ints) -> Ints | None:
    """Return the cutoffs within which a forecast is scored, unless each has only one example."""
    if job.arrays.plan.forecast is None or job.examples.cutoffs is None:
        return None
    dates = job.examples.cutoffs[scored]
    return dates if len(np.unique(dates)) < len(dates) else None


def _score_trivial(task: Task, labels: Floats, guesses: Floats, dates: Ints | None) -> Scores:
    scores = task.score_baseline(labels, guesses, dates)
    # The folds' guesses differ a little, which can rank the rows worse than one guess for all.
    one_guess = np.broadcast_to(guesses[0], guesses.shape)
    for name, value in task.score(labels, one_guess, dates, task.ranking_metrics).items():
        scores[name] = max(scores[name], value)
    return scores


def _score_dates(
    task: Task, labels: Floats, predictions: Floats, baselines: _Baselines, dates: Ints
) -> tuple[DateScores, ...]:
    assert baselines.last_window is not None
    names = task.headline_metrics
    unit = "M8[m]" if (dates % DAY).any() else "M8[D]"
    return tuple(
        DateScores(
            date=str(dates[rows[0]].astype("M8[us]").astype(unit)),
            examples=len(rows),
            metrics=task.score(labels[rows], predictions[rows], names=names),
            trivial=task.score(labels[rows], baselines.trivial[rows], names=names),
            last_window=task.score(labels[rows], baselines.last_window[rows], names=names),
        )
        for rows in rows_by_date(dates)
    )


def _describe_network(job: Job, n_members: int) -> str:
    members = f"{n_members} members" if n_members > 1 else "the best of its starts"
    n_nodes = len(job.arrays.plan.nodes)
    nodes = f"{n_nodes} nodes" if n_nodes > 1 else "1 node"
    return f"{job.architecture.describe()}: {members}, over a tree of {nodes}"
