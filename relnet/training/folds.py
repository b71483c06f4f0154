"""Choose the examples that are held out: from a fit to test it, or from a member to validate it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from relnet.array_types import Ints
from relnet.errors import RelnetError, option
from relnet.features.examples import Examples
from relnet.features.labels import FEWEST_LABELS
from relnet.tasks.task import Task

# An evaluation has this many folds, unless the user asks for another number.
FOLDS = 5
# The members together aim to hold out a tenth of the examples, but within these two bounds.
FEWEST_HELD_OUT = 4000
MOST_HELD_OUT = 20_000
# No member holds out more than one in this many training examples.
FEWEST_PARTS = 5
# These follow the user's seed, so that holdouts and folds draw different random numbers.
HOLDOUT_STREAM = 1
FOLD_STREAM = 2


@dataclass(frozen=True)
class Fold:
    """The examples that one fit learns from, and those that test it.

    If `validation` is given, members hold out only those of the training examples.
    """

    training: Ints
    test: Ints
    validation: Ints | None = None


@dataclass(frozen=True)
class Holdout:
    """The examples that validate each member of an ensemble, and those that train it.

    Attributes:
        by_member: The examples that each member holds out. Members that get none are not listed.
        train_mask: [members, all examples]. True where a member learns from an example.
        is_by_time: Whether the first member holds out the latest examples.
    """

    by_member: list[Ints]
    train_mask: NDArray[np.bool_]
    is_by_time: bool = False

    @property
    def examples(self) -> Ints:
        """All held-out examples, member by member."""
        return np.concatenate(self.by_member)

    @property
    def scored_by_member(self) -> list[Ints]:
        """The examples behind a fit's score. By time, only the first member saw nothing later."""
        return self.by_member[:1] if self.is_by_time else self.by_member

    def scored_folds(self) -> Iterator[Fold]:
        """Yield what each member behind the score learned from, and what it is scored on."""
        for member, held_out in enumerate(self.scored_by_member):
            yield Fold(positions_of(self.train_mask[member]), held_out)


def stratified_group_split(
    examples: Examples, chosen: Ints, task: Task, parts: int, seed: list[int]
) -> Ints:
    """Return a part for each chosen example, so that groups stay whole and labels spread evenly.

    scikit-learn's StratifiedGroupKFold is not used, because it cannot stratify a numeric label,
    and it is slow on many groups.
    """
    assert examples.labels is not None
    groups = chosen if examples.groups is None else examples.groups[chosen]
    _, first_examples, group_ids, group_sizes = np.unique(
        groups, return_index=True, return_inverse=True, return_counts=True
    )
    n_groups = len(group_sizes)
    if n_groups < 2:
        raise RelnetError(
            f"All labelled rows are in one {option('group')}. Group by a column with more values."
        )
    # Groups draw in the order of their first examples, so their ids do not affect the split.
    tie_breakers = np.empty(n_groups)
    tie_breakers[np.argsort(first_examples)] = np.random.default_rng(seed).random(n_groups)

    strata = task.strata(np.bincount(group_ids, weights=examples.labels[chosen]) / group_sizes)

    # The groups are sorted by rough size and then by label, and go to the parts in turn.
    rough_sizes = np.log2(group_sizes).astype(int)
    order = np.lexsort((tie_breakers, strata, rough_sizes))
    part_of_group = np.empty(n_groups, np.int32)
    part_of_group[order] = np.arange(n_groups) % parts
    return part_of_group[group_ids]


def hold_out(
    examples: Examples, fold: Fold, task: Task, members: int, seed: int, horizon: int = 0
) -> Holdout:
    """Give each member different examples to hold out, so that every example trains the others.

    The candidates are cut into parts, and member k holds out part k. `horizon` is that of a
    forecast, and 0 for any other task.
    """
    candidates = fold.training if fold.validation is None else fold.validation
    n_parts = _count_parts(len(fold.training), len(candidates), members)
    periods = _periods(examples, candidates, n_parts, horizon)

    def random_parts() -> Ints:
        grouped = _grouped_by_target_row(examples, candidates) if horizon > 0 else examples
        return stratified_group_split(grouped, candidates, task, n_parts, [seed, HOLDOUT_STREAM])

    if periods is None:
        # With no dates, or too short a history to split by, the parts are random.
        return _hold_out_parts(examples, fold, candidates, random_parts(), members)

    if examples.groups is not None:
        return _hold_out_dated_groups(
            examples, fold, candidates, periods == 0, random_parts(), members, horizon
        )

    if horizon == 0:
        # With dated rows each member holds out one period, and the first gets the latest.
        holdout = _hold_out_parts(examples, fold, candidates, periods, members)
        return replace(_train_first_member_on_past(holdout, examples, horizon), is_by_time=True)

    # A forecast has few cutoffs, so all but the first member hold out whole target rows.
    parts = np.where(periods == 0, 0, random_parts() + 1)
    holdout = _hold_out_parts(examples, fold, candidates, parts, members)
    return replace(_train_first_member_on_past(holdout, examples, horizon), is_by_time=True)


def _count_parts(n_training: int, n_candidates: int, members: int) -> int:
    """Return how many parts to cut the candidates into. Each member holds out one of them."""
    n_wanted = int(np.clip(n_training // 10, FEWEST_HELD_OUT, MOST_HELD_OUT))
    parts_for_wanted = members * n_candidates // n_wanted
    parts_for_largest_share = math.ceil(FEWEST_PARTS * n_candidates / n_training)
    return max(members, parts_for_largest_share, parts_for_wanted)


def _grouped_by_target_row(examples: Examples, candidates: Ints) -> Examples:
    """Make each target row's examples a group, unless there are groups already or only one row."""
    if examples.groups is not None or np.ptp(examples.rows[candidates]) == 0:
        return examples
    return replace(examples, groups=examples.rows.astype(np.int64))


def _hold_out_parts(
    examples: Examples, fold: Fold, candidates: Ints, parts: Ints, members: int
) -> Holdout:
    """Let each member hold out one part, and learn from the rest of the fold's training set."""
    by_part = [candidates[parts == part] for part in range(members)]
    by_member = [held_out for held_out in by_part if len(held_out) > 0]
    train_mask = np.zeros((members, len(examples)), bool)
    train_mask[:, fold.training] = True
    for member, held_out in enumerate(by_member):
        train_mask[member, held_out] = False
    return Holdout(by_member, train_mask)


def _hold_out_dated_groups(
    examples: Examples,
    fold: Fold,
    candidates: Ints,
    is_latest: NDArray[np.bool_],
    parts: Ints,
    members: int,
    horizon: int,
) -> Holdout:
    """Test the first member on the latest examples of groups that it never saw, if there are any.

    The other members hold out random parts, in which groups are whole.
    """
    assert examples.cutoffs is not None and examples.groups is not None
    latest = candidates[is_latest]
    known_from = examples.cutoffs[fold.training] + max(horizon, 1)
    earlier = fold.training[known_from <= examples.cutoffs[latest].min()]
    first = with_groups_apart(examples, Fold(earlier, latest), turn=0)
    # The other members choose the first one's round, so they do not hold its groups out again.
    is_spare = np.zeros(len(candidates), bool)
    if first is not None:
        is_spare = ~np.isin(examples.groups[candidates], examples.groups[first.test])
    if first is None or not is_spare.any():
        return _hold_out_parts(examples, fold, candidates, parts, members)

    _, spare_parts = np.unique(parts[is_spare], return_inverse=True)
    others = _hold_out_parts(examples, fold, candidates[is_spare], spare_parts, members - 1)
    first_mask = np.zeros(len(examples), bool)
    first_mask[first.training] = True
    train_mask = np.vstack([first_mask, others.train_mask])
    return Holdout([first.test, *others.by_member], train_mask, is_by_time=True)


def with_groups_apart(examples: Examples, fold: Fold, turn: int) -> Fold | None:
    """Take the tested groups out of a fold's training set. Return None if too little is left.

    Where groups last so long that this would take most of it, only every other group is tested,
    and `turn` says which.
    """
    groups = examples.groups
    if groups is None:
        return fold
    tested = np.unique(groups[fold.test])
    if np.isin(groups[fold.training], tested).mean() > 0.5:
        tested = tested[turn % 2 :: 2]
    training = fold.training[~np.isin(groups[fold.training], tested)]
    if len(tested) == 0 or len(training) < FEWEST_LABELS or np.ptp(groups[training]) == 0:
        return None
    return Fold(training, fold.test[np.isin(groups[fold.test], tested)])


def _train_first_member_on_past(holdout: Holdout, examples: Examples, horizon: int) -> Holdout:
    """Let the first member learn only from labels that were known when its period began."""
    assert examples.cutoffs is not None
    period_start = examples.cutoffs[holdout.by_member[0]].min()
    train_mask = holdout.train_mask.copy()
    train_mask[0] &= examples.cutoffs + horizon <= period_start
    return replace(holdout, train_mask=train_mask)


def _periods(examples: Examples, chosen: Ints, n_parts: int, horizon: int) -> Ints | None:
    """Return the period of each chosen example, counted from 0 for the latest.

    Return None if there are no dates, or too few examples to learn from before the latest period.
    """
    if examples.cutoffs is None:
        return None
    timestamps = examples.cutoffs[chosen]

    # Examples with equal timestamps share a period, so there may be fewer periods than parts.
    n_later = len(timestamps) - np.searchsorted(np.sort(timestamps), timestamps, side="right")
    _, periods = np.unique(n_later * n_parts // len(timestamps), return_inverse=True)

    def count_learnable(is_tested: NDArray[np.bool_]) -> int:
        return int(np.count_nonzero(timestamps + max(horizon, 1) <= timestamps[is_tested].min()))

    is_latest = periods == 0
    if count_learnable(is_latest) >= max(FEWEST_LABELS, int(np.count_nonzero(is_latest)) // 2):
        return periods.astype(np.int32)
    # A forecast with a short history is still better tested on its last cutoff than at random.
    is_last = timestamps == timestamps.max()
    if horizon > 0 and count_learnable(is_last) >= FEWEST_LABELS:
        return np.where(is_last, 0, 1).astype(np.int32)
    return None


def walk_forward(examples: Examples, count: int | None, horizon: int) -> list[Fold]:
    """Return a forecast's folds, which test consecutive periods in the later half of the cutoffs.

    Each fold learns from the windows that had closed when its period began.
    """
    assert examples.cutoffs is not None
    cutoffs = np.unique(examples.cutoffs)
    testable = cutoffs[cutoffs >= cutoffs[0] + horizon]
    n_later_half = math.ceil(len(testable) / 2)
    count = count or min(FOLDS, n_later_half)
    if not 0 < count <= len(testable):
        raise RelnetError(
            f"The history allows only {len(testable)} folds. "
            f"Lower {option('folds')}, or shorten {option('horizon')}."
        )
    n_tested = max(count, n_later_half)
    folds = []
    for turn, period in enumerate(np.array_split(testable[-n_tested:], count)):
        training = positions_of(examples.cutoffs + horizon <= period[0])
        test = positions_of(np.isin(examples.cutoffs, period))
        fold = with_groups_apart(examples, Fold(training, test), turn)
        if fold is None:
            raise RelnetError(
                f"A backtest needs more groups. Give another {option('group')}, or drop it."
            )
        folds.append(fold)
    return folds


def random_folds(examples: Examples, task: Task, count: int, repeats: int, seed: int) -> list[Fold]:
    """Return `count` stratified folds that keep groups whole, drawn anew for each repeat."""
    n_units = len(examples) if examples.groups is None else len(np.unique(examples.groups))
    if count > n_units:
        units = "labelled rows" if examples.groups is None else "groups"
        raise RelnetError(
            f"There are only {n_units} {units} for {count} folds. Lower {option('folds')}."
        )
    everyone = np.arange(len(examples), dtype=np.int32)
    folds = []
    for repeat in range(repeats):
        split_seed = [seed, FOLD_STREAM, repeat]
        parts = stratified_group_split(examples, everyone, task, count, split_seed)
        for part in range(count):
            folds.append(Fold(training=everyone[parts != part], test=everyone[parts == part]))
    return folds


def positions_of(mask: NDArray[np.bool_]) -> Ints:
    """Return the positions at which a mask of the examples is true."""
    return np.flatnonzero(mask).astype(np.int32)
