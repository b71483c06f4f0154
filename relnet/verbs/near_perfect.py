"""Name the columns behind a near-perfect score that comes from the target's own row.

Columns can give the label away together, as an actual and a planned time give away a delay. No
check of single columns sees that, but the fitted network does.
"""

import logging

from relnet.errors import listing, options
from relnet.explaining.importance import PermutationImportance
from relnet.tasks.task import Scores
from relnet.training.fitting import FitResult, Training
from relnet.verbs.job import Job

# The first of these that a task has is the one that counts.
METRICS = ("auroc", "r2", "accuracy")
NEAR_PERFECT = 0.95
# The target's row carries the score if this much is left without any linked row.
LEFT_WITHOUT_LINKS = 0.9
# A column carries it if shuffling adds this share of the trivial prediction's error.
CARRYING_IMPORTANCE = 0.2
SAMPLED_EXAMPLES = 2000

log = logging.getLogger("relnet")


def note_near_perfect_score(job: Job, training: Training, result: FitResult) -> None:
    """Warn if a few of the target's columns predict the label nearly perfectly."""
    labels = job.examples.labels
    assert labels is not None
    root = job.arrays.plan.root
    if len(root.column_names) < 2 or not job.unchecked_columns:
        return
    score = _headline(job.task.score(labels[result.scored_examples], result.predictions))
    # On few rows a merely good score can come out that high, so it must clear a rough margin.
    standard_error = (abs(score * (1 - score)) / len(result.scored_examples)) ** 0.5
    if score - 2 * standard_error < NEAR_PERFECT:
        return

    stride = 1 + sum(len(part.examples) for part in result.out_of_fold) // SAMPLED_EXAMPLES
    # The fit's own scorer is compiled already.
    importance = PermutationImportance(
        training.predictor(result.ensemble),
        training.scorer,
        labels,
        networks=[part.weights for part in result.out_of_fold],
        examples_by_network=[part.examples[::stride] for part in result.out_of_fold],
    )
    if _headline(importance.scores_without_links()) < LEFT_WITHOUT_LINKS:
        return
    columns = [
        each.column
        for each in importance.of_columns(root.path)
        if each.score >= CARRYING_IMPORTANCE
    ]
    unchecked = [f"{root.table}.{name}" for name in columns if name in job.unchecked_columns]
    if unchecked:
        log.warning(
            "The score is nearly perfect, and comes from %s. If any of that is not known at the "
            "time of a prediction, leave it out, as with %s",
            listing(f"{root.table}.{name}" for name in columns),
            options("ignore", unchecked[:1]),
        )


def _headline(scores: Scores) -> float:
    return next((scores[name] for name in METRICS if name in scores), 0.0)
