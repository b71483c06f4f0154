"""Explain a whole model on its held-out examples, or one row's prediction."""

from dataclasses import replace
from typing import Any

import numpy as np

from relnet.errors import RelnetError, option, verb
from relnet.explaining.ablation import Explainer
from relnet.explaining.explanation import Explanation, Reason, RowExplanation
from relnet.explaining.importance import PermutationImportance
from relnet.explaining.reasons import find_reasons
from relnet.explaining.selection import find_segments
from relnet.features.examples import Examples
from relnet.features.keys import key_texts
from relnet.training.held_out import HeldOut, HeldOutSample

MAX_REASONS = 10
MAX_CANDIDATES = 64
# The rows of this many sets are sorted into segments, if their importance is at least this.
MAX_SEGMENTED_SETS = 3
MIN_SET_IMPORTANCE = 0.005
MIN_EXAMPLES = 3
# A database is another one if the median output has moved by this share of the outputs' spread.
MAX_OUTPUT_SHIFT = 0.2


def explain_row(explainer: Explainer, example: Examples, prediction: dict[str, Any]) -> Explanation:
    """Find the reasons for one example, whose columns from `predict` are given."""
    table = find_reasons(explainer, example, MAX_REASONS, MAX_CANDIDATES)
    reasons = [Reason(**record) for record in table.drop_columns(["example", "rank"]).to_pylist()]
    row = RowExplanation(key_texts(example.keys)[0].as_py(), prediction, reasons)
    return Explanation(explainer.task.name, explainer.task.explained_quantity, row=row)


def explain_model(explainer: Explainer, held_out: HeldOut) -> Explanation:
    """Measure which columns, paths and kinds of rows matter."""
    examples, sample = find_held_out(explainer, held_out.sample)
    networks = explainer.predictor.ensemble.members + held_out.validation_members
    importance = PermutationImportance.of_explainer(
        explainer, examples, networks, sample.network_ids
    )
    shifts = np.abs(importance.outputs[:, 0] - sample.first_outputs)
    if np.median(shifts) > MAX_OUTPUT_SHIFT * sample.first_outputs.std() + 1e-3:
        raise _other_database(explainer)
    columns = importance.of_columns()
    paths = importance.of_paths()

    set_paths = {node.path for node in explainer.network.plan.sets}
    sets = [path for path in paths if path.path in set_paths and path.score > MIN_SET_IMPORTANCE]
    ablations = list(explainer.ablations(examples))
    segments = []
    for path in sets[:MAX_SEGMENTED_SETS]:
        segments += find_segments(ablations, path.path, columns)
    task = explainer.task
    return Explanation(task.name, task.explained_quantity, len(examples), columns, paths, segments)


def find_held_out(explainer: Explainer, sample: HeldOutSample) -> tuple[Examples, HeldOutSample]:
    """Return the held-out examples that this database has, and their part of the sample."""
    known = explainer.data.examples
    sample = sample.take(np.flatnonzero(np.isin(sample.fingerprints, known.fingerprints)))
    if len(sample.fingerprints) < MIN_EXAMPLES:
        raise _other_database(explainer)
    examples = known.with_fingerprints(sample.fingerprints)
    cutoffs = None if known.cutoffs is None else sample.cutoffs
    return replace(examples, cutoffs=cutoffs, labels=sample.labels), sample


def _other_database(explainer: Explainer) -> RelnetError:
    return RelnetError(
        f"The rows of {explainer.network.plan.target} that the model held out are not in this "
        "database as they were, so importance cannot be measured on them. Give the database that "
        f"it was fitted on, or fit again. {verb('explain')} with {option('row')} works on any."
    )
