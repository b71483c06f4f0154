"""Tell whether a column is the label in another form: recoded, cut at a threshold, or rescaled.

A copy is exact but for a few exceptions. An honest signal, however strong, is noisy.
"""

import math

import numpy as np

from relnet.array_types import Floats, Ints
from relnet.leaks.sample import Sample

# A copy may be wrong for this share of the examples.
MOST_EXCEPTIONS = 0.015
# So that rare classes count, it may make only this share of the errors of the commonest class.
MOST_TRIVIAL_ERRORS = 0.15
# Exceptions lie anywhere, but the errors of noise lie within this share of a threshold.
NEAR_THRESHOLD = 0.05
FEWEST_NOISY_VALUES = 3
# Apart from its exceptions, a rescaled number explains this share of the variance of the ranks.
RESCALED_SHARE = 0.999
# A column with more values than both of these, such as a model number, is no recoding.
MOST_RECODED_VALUES = 12
MOST_VALUES_PER_CLASS = 3
FEWEST_EXAMPLES_PER_VALUE = 5
# The column must have a value for this share of the sample.
FEWEST_COVERED = 0.15
# Where the labels can be arranged in fewer ways than this, a column may match them by chance.
FEWEST_ARRANGEMENTS = 10**6


def is_copy(sample: Sample, example_ids: Ints, values: Floats, is_ordered: bool) -> bool:
    """Judge a column by its values that are not NULL, of which an example may have several.

    `is_ordered` is True for numbers and dates, and False for the codes of a category.
    """
    covered, first_rows, positions, n_rows = np.unique(
        example_ids, return_index=True, return_inverse=True, return_counts=True
    )
    if len(covered) < FEWEST_COVERED * len(sample.labels):
        return False
    # Numbers that vary within an example's set are measurements, even if all lie on one side.
    is_repeated = np.mean(values != values[first_rows][positions]) <= MOST_EXCEPTIONS
    if sample.class_ids is None:
        labels = sample.labels[covered]
        return bool(is_ordered and is_repeated and _is_rescaled(values[first_rows], labels))
    if not (is_ordered and is_repeated) and len(np.unique(values)) > _most_values(sample):
        return False

    weights = (sample.weights[covered] / n_rows)[positions]
    table = _cross_table(values, sample.class_ids[example_ids], weights)
    if len(table) <= min(_most_values(sample), len(covered) / FEWEST_EXAMPLES_PER_VALUE):
        errors = table.sum() - table.max(axis=1).sum()
    elif is_ordered and is_repeated:
        errors = _errors_of_ranges(table)
    else:
        return False
    trivial_errors = table.sum() - table.sum(axis=0).max()
    allowed = min(MOST_EXCEPTIONS * table.sum(), MOST_TRIVIAL_ERRORS * trivial_errors)
    return bool(errors <= allowed) and _is_beyond_chance(sample.labels[covered])


def _mean_ranks(values: Floats) -> Floats:
    """Return the rank of each value. Equal values share the mean of their ranks."""
    _, value_ids, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(counts) - counts / 2)[value_ids]


def _most_values(sample: Sample) -> int:
    return max(MOST_RECODED_VALUES, MOST_VALUES_PER_CLASS * len(np.unique(sample.labels)))


def _cross_table(values: Floats, class_ids: Ints, weights: Floats) -> Floats:
    """Return the weight of each pair of a value and a class, as [values in order, classes]."""
    distinct_values, value_ids = np.unique(values, return_inverse=True)
    classes, class_positions = np.unique(class_ids, return_inverse=True)
    cells = value_ids * len(classes) + class_positions
    n_cells = len(distinct_values) * len(classes)
    return np.bincount(cells, weights, n_cells).astype(float).reshape(-1, len(classes))


def _errors_of_ranges(table: Floats) -> float:
    """Return the errors if each class but one has its best range of values, and that the rest."""
    totals = table.sum(axis=1)
    errors = sorted(_errors_of_range(in_class, totals - in_class) for in_class in table.T)
    return sum(errors[:-1])


def _errors_of_range(in_class: Floats, in_others: Floats) -> float:
    """Return the errors of a class's best range of values, or infinity if its ends are blurred."""
    running_gains = np.append(0, np.cumsum(in_class - in_others))
    end = int(np.argmax(running_gains - np.minimum.accumulate(running_gains)))
    start = int(np.argmin(running_gains[: end + 1]))
    errors = in_class.copy()
    errors[start:end] = in_others[start:end]

    shares_below = np.append(0, np.cumsum(in_class + in_others)) / (in_class + in_others).sum()
    is_near = np.zeros(len(errors), bool)
    for threshold in {start, end} - {0, len(errors)}:
        is_near |= np.abs(shares_below[:-1] - shares_below[threshold]) < NEAR_THRESHOLD
    # Rounding mixes the classes too, but only in the one value at the threshold.
    is_spread = np.count_nonzero(errors[is_near]) >= FEWEST_NOISY_VALUES
    if is_spread and errors[is_near].sum() > errors[~is_near].sum():
        return math.inf
    return float(errors.sum())


def _is_rescaled(values: Floats, labels: Floats) -> bool:
    """Tell whether the values rank the examples as the labels do, or in reverse."""
    value_ranks = _mean_ranks(values)
    label_ranks = _mean_ranks(labels)
    n_regular = math.ceil((1 - MOST_EXCEPTIONS) * len(labels))
    for ranks in (value_ranks, len(values) - value_ranks):
        differences = ranks - label_ranks
        regular = np.argsort(np.abs(differences))[:n_regular]
        if differences[regular].var() < (1 - RESCALED_SHARE) * label_ranks[regular].var():
            return _is_beyond_chance(labels[regular])
    return False


def _is_beyond_chance(labels: Floats) -> bool:
    n_uncommon = len(labels) - int(np.unique(labels, return_counts=True)[1].max())
    return math.comb(len(labels), min(n_uncommon, len(labels) // 2)) >= FEWEST_ARRANGEMENTS
