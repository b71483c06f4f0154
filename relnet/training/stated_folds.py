"""Folds that a column of the target states."""

import numpy as np
from numpy.typing import NDArray

from relnet.errors import RelnetError, listing, option
from relnet.features.examples import Examples
from relnet.features.labels import FEWEST_LABELS
from relnet.schema.columns import TEST, TRAIN, VALIDATION
from relnet.training.folds import Fold, positions_of

# A split column with more distinct numbers than this does not hold fold numbers.
MOST_STATED_FOLDS = 100


def stated_folds(examples: Examples, column: str) -> list[Fold]:
    """Return the folds that a column states, as train, val and test or as fold numbers.

    Rows with no value in that column take no part.
    """
    splits = examples.splits
    assert splits is not None
    names = [name for name in np.unique(splits).tolist() if name]
    if _are_train_and_test(set(names)):
        folds = [_train_test_fold(splits)]
    elif 2 <= len(names) <= MOST_STATED_FOLDS and all(name.isdecimal() for name in names):
        folds = []
        for name in sorted(names, key=int):
            is_test = splits == name
            is_training = (splits != "") & ~is_test
            folds.append(Fold(positions_of(is_training), positions_of(is_test)))
    else:
        raise RelnetError(
            f"{option('split')} {column} must hold train and test (and maybe val), or up to "
            f"{MOST_STATED_FOLDS} fold numbers. "
            f"In labelled rows it holds: {listing(names) or 'nothing'}."
        )

    # Only the groups that the user asked for can contradict the split that the user asked for.
    if examples.label_parent is None and divides_a_group(examples, folds):
        raise RelnetError(
            f"{option('split')} {column} divides a {option('group')}. Drop one of the two."
        )
    return folds


def divides_a_group(examples: Examples, folds: list[Fold]) -> bool:
    """Tell whether any fold tests a group that it also learns from."""
    groups = examples.groups
    if groups is None:
        return False
    return any(np.isin(groups[fold.test], groups[fold.training]).any() for fold in folds)


def _are_train_and_test(names: set[str]) -> bool:
    are_all_known = names <= {*TRAIN, *VALIDATION, *TEST}
    return are_all_known and not names.isdisjoint(TRAIN) and not names.isdisjoint(TEST)


def _train_test_fold(splits: NDArray[np.str_]) -> Fold:
    """Return the one fold of a train and test split. Too few val rows are used as train rows."""
    training = positions_of(np.isin(splits, [*TRAIN, *VALIDATION]))
    test = positions_of(np.isin(splits, [*TEST]))
    validation = positions_of(np.isin(splits, [*VALIDATION]))
    if len(validation) < FEWEST_LABELS:
        return Fold(training, test)
    return Fold(training, test, validation)
