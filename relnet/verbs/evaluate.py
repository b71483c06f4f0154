"""Measure how well a label can be learned, on rows that each fit never sees."""

import math
import time
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from relnet.display import TextRepr
from relnet.errors import RelnetError, option
from relnet.features.labels import FEWEST_LABELS
from relnet.model.outputs import prediction_table, with_cutoffs, with_labels
from relnet.model.summary import Summary
from relnet.network.cluster import check_agreement, is_first_process
from relnet.progress import progress_bar
from relnet.sources.output_files import check_export, export
from relnet.training.architecture import Architecture
from relnet.training.dated_folds import dated_folds
from relnet.training.fitting import Training
from relnet.training.folds import FOLDS, Fold, random_folds, walk_forward
from relnet.training.stated_folds import divides_a_group, stated_folds
from relnet.verbs.job import Job, deadline_of, locate, prepare
from relnet.verbs.near_perfect import note_near_perfect_score
from relnet.verbs.options import Options, public_verb
from relnet.verbs.processes import joined_cluster
from relnet.verbs.scores import summarise

# A fold with fewer training examples than this is refused.
FEWEST_TRAINING_EXAMPLES = FEWEST_LABELS // 2


@dataclass(frozen=True, repr=False)
class Evaluation(TextRepr):
    """The scores and the held-out predictions that `relnet.evaluate` returns. It prints as text.

    Attributes
    ----------
    metrics : dict of str to float
        The scores by name, over the test rows of all folds.
    summary : Summary
        The task as relnet understood it, the scores with their standard errors, and the scores
        of the baselines.
    predictions : pyarrow.Table
        The prediction for each test row, in the columns of `relnet.predict`, and the true
        `label`. With `repeats`, there is one run of rows for each repeat.

    Examples
    --------
    >>> evaluation = relnet.evaluate("musk1.db", folds=2)  # doctest: +SKIP
    >>> held_out = evaluation.predictions.to_pandas()  # doctest: +SKIP
    """

    summary: Summary
    predictions: pa.Table

    @property
    def metrics(self) -> dict[str, float]:
        """Return the scores by name."""
        return self.summary.metrics

    def __str__(self) -> str:
        return str(self.summary)


@public_verb
def evaluate(options: Options) -> Evaluation:
    """Score a task on rows that each fit never sees.

    Forecasts and rows with a cutoff are tested by date: each period is predicted from earlier
    ones. Other folds are random, unless the column `split` states them. Settings that are not
    given come from the TOML file, if there is one.

    Parameters
    ----------
    {parameters}

    Returns
    -------
    Evaluation
        The scores, and the prediction for each test row.

    Examples
    --------
    With the database that `relnet.demo("musk1")` writes:

    >>> task = {"target": "molecule", "label": "is_musk"}
    >>> evaluation = relnet.evaluate("musk1.db", **task, folds=2)  # doctest: +SKIP
    >>> evaluation.metrics["auroc"] > 0.7  # doctest: +SKIP
    True
    """
    _check_fold_options(options)
    location, settings = locate(options.database, options.task_keywords)
    deadline = deadline_of(settings)
    out = None if options.held_out_file is None else Path(options.held_out_file)

    with joined_cluster(options):
        # A destination that cannot be written must fail now, and not after training.
        if out is not None and is_first_process():
            check_export(out, location)

        job = prepare(location, settings, options.split, options.memory_limit)
        check_agreement(job.digest)
        folds, scored_on = _make_folds(job, options)
        evaluation = _cross_validate(job, folds, options.repeats, scored_on, deadline)
        if options.baseline:
            baseline = _cross_validate(_target_alone(job), folds, options.repeats, scored_on)
            summary = replace(evaluation.summary, target_only=baseline.metrics)
            evaluation = replace(evaluation, summary=summary)

    if out is not None and is_first_process():
        export(evaluation.predictions, out)
    return evaluation


def _check_fold_options(options: Options) -> None:
    if options.split and (options.folds or options.repeats != 1 or options.shuffle):
        raise RelnetError(
            f"{option('split')} already fixes the folds. "
            f"Drop it, or drop {option('folds')}, {option('repeats')} and {option('shuffle')}."
        )
    has_too_few_folds = options.folds is not None and options.folds < 2
    if has_too_few_folds or options.repeats < 1:
        raise RelnetError(f"Give {option('folds', 2)} or more, and {option('repeats', 1)} or more.")


def _make_folds(job: Job, options: Options) -> tuple[list[Fold], str]:
    """Return the folds, and the words with which the summary describes their test rows."""
    examples = job.examples
    forecast = job.arrays.plan.forecast
    if options.split:
        folds = stated_folds(examples, options.split)
        scored_on = f"test rows, by the column {options.split}"
        if forecast:
            scored_on += ". This is no test by date: each fold learns from the same windows"
        if examples.label_parent and divides_a_group(examples, folds):
            scored_on += (
                f". It divides rows that share {examples.label_parent}, so the scores do not hold "
                "for new values of that"
            )
    elif forecast:
        if options.repeats > 1 or options.shuffle:
            needless = option("shuffle" if options.shuffle else "repeats")
            raise RelnetError(f"A backtest has only one set of folds. Drop {needless}.")
        folds = walk_forward(examples, options.folds, forecast.horizon)
        scored_on = f"examples, in a walk-forward backtest of {_count_periods(folds)}"
    else:
        folds, scored_on = _fold_labelled_rows(job, options)

    if min(len(fold.training) for fold in folds) < FEWEST_TRAINING_EXAMPLES:
        raise RelnetError(
            "A fold has almost no rows to learn from. Label more, or change the folds."
        )
    return folds, scored_on


def _fold_labelled_rows(job: Job, options: Options) -> tuple[list[Fold], str]:
    """Return folds by date where the rows' cutoffs allow it, or else random ones."""
    cutoff = job.arrays.plan.cutoff
    n_folds = options.folds or FOLDS
    if cutoff and not options.shuffle and (folds := dated_folds(job.examples, n_folds)):
        if options.repeats > 1:
            raise RelnetError(
                f"These rows are tested by {cutoff}, which gives only one set of folds. "
                f"Drop {option('repeats')}, or add {option('shuffle', True)} for random folds."
            )
        return folds, f"later rows, in {_count_periods(folds)}, each predicted from earlier rows"

    folds = random_folds(job.examples, job.task, n_folds, options.repeats, job.settings.seed)
    scored_on = f"rows, in {n_folds} folds"
    if options.repeats > 1:
        scored_on += f", {options.repeats} times"
    if cutoff:
        reason = "as asked" if options.shuffle else "because their dates cannot be split"
        scored_on += f". They are dealt at random, {reason}"
    return folds, scored_on


def _count_periods(folds: list[Fold]) -> str:
    return f"{len(folds)} periods" if len(folds) > 1 else "1 period"


def _target_alone(job: Job) -> Job:
    """Return the job without any linked table, for the default network."""
    plan = job.arrays.plan
    arrays = replace(job.arrays, plan=replace(plan, root=plan.root.without_children()))
    return replace(job, arrays=arrays, architecture=Architecture(), unchecked_columns=())


def _cross_validate(
    job: Job, folds: list[Fold], repeats: int, scored_on: str, deadline: float = math.inf
) -> Evaluation:
    examples = job.examples
    training = Training(job.arrays, examples, job.task, job.architecture, folds, job.settings.seed)
    predictions_by_fold = []
    with progress_bar("folds", len(folds), "fold") as bar:
        for fold_number, fold in enumerate(folds):
            # Each fold that is left gets an equal share of the time that is left.
            now = time.monotonic()
            fold_deadline = now + (deadline - now) / (len(folds) - fold_number)
            result = training.fit(fold_number, fold_deadline)
            if fold_number == len(folds) - 1:
                note_near_perfect_score(job, training, result)
            ensemble = result.ensemble
            predictions_by_fold.append(training.predict(ensemble, fold.test))
            bar.update()

    predictions = np.concatenate(predictions_by_fold)
    summary = summarise(job, len(ensemble.members), scored_on, folds, predictions)
    tested = np.concatenate([fold.test for fold in folds])
    repeat_ids = np.arange(len(tested)) // (len(tested) // repeats)
    order = np.lexsort((tested, repeat_ids))
    tested = tested[order]
    predictions = predictions[order]
    in_training = np.zeros(len(tested), bool)
    table = prediction_table(examples.keys.take(tested), job.task, predictions, in_training)
    if job.arrays.plan.forecast and examples.cutoffs is not None:
        table = with_cutoffs(table, examples.cutoffs[tested])
    assert examples.labels is not None
    return Evaluation(summary, with_labels(table, job.task, examples.labels[tested]))
