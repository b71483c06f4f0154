"""Which examples are held out: from a whole fit to test it, or from one member to validate it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from relnet.errors import RelnetError, listing
from relnet.features.examples import Examples
from relnet.features.labels import FEWEST_LABELS, Label
from relnet.schema.columns import TEST, TRAIN, VALIDATION

Positions = NDArray[np.int32]

FOLDS = 5
HELD_OUT = (4000, 20_000)  # a tenth of the examples, but within these bounds
LARGEST_SHARE = 5  # no member holds out more than a fifth


@dataclass(frozen=True)
class Fold:
    training: Positions
    test: Positions
    validation: Positions | None = None  # the training examples that members may hold out


@dataclass(frozen=True)
class Holdout:
    by_member: list[Positions]
    train_mask: NDArray[np.bool_]  # [members, all examples]
    is_by_time: bool = False  # the first member holds out the latest examples

    @property
    def examples(self) -> Positions:
        return np.concatenate(self.by_member)


def stratified_group_split(
    examples: Examples, chosen: Positions, label: Label, parts: int, seed: list[int]
) -> Positions:
    """A part for each chosen example: whole groups, with about the same labels in each part."""
    assert examples.labels is not None
    groups = chosen if examples.groups is None else examples.groups[chosen]
    _, first, group, sizes = np.unique(
        groups, return_index=True, return_inverse=True, return_counts=True
    )
    if len(sizes) < 2:
        raise RelnetError(
            "All labelled rows are in one --group. Group by a column with more values."
        )
    rng = np.random.default_rng(seed)
    shuffle = np.empty(len(sizes))
    shuffle[np.argsort(first)] = rng.random(len(sizes))
    labels: NDArray[Any] = np.bincount(group, examples.labels[chosen]) / sizes
    if label.kind == "regression":
        labels = np.searchsorted(np.quantile(labels, np.linspace(0, 1, 6)[1:-1]), labels)
    # Dealt like cards, from a pack sorted by rough size and by label.
    pack = np.lexsort((shuffle, labels, np.log2(sizes).astype(int)))
    part = np.empty(len(sizes), np.int32)
    part[pack] = np.arange(len(sizes)) % parts
    return part[group]


def hold_out(
    examples: Examples, fold: Fold, label: Label, members: int, seed: int, horizon: int = 0
) -> Holdout:
    """Each member holds out different examples, so every example trains the other members."""
    candidates = fold.training if fold.validation is None else fold.validation
    fewest_parts = -(-LARGEST_SHARE * len(candidates) // len(fold.training))
    wanted = int(np.clip(len(fold.training) // 10, *HELD_OUT))
    parts = max(members, fewest_parts, members * len(candidates) // wanted)
    trains = np.zeros((members, len(examples)), bool)
    trains[:, fold.training] = True
    by_time = _periods(examples, candidates, parts, horizon)
    if by_time is None or horizon:
        # A forecast has few cutoffs, so all but the first member hold out whole target rows.
        whole = (
            replace(examples, groups=examples.rows.astype(np.int64))
            if horizon and examples.groups is None and np.ptp(examples.rows[candidates])
            else examples
        )
        part = stratified_group_split(whole, candidates, label, parts, [seed, 1])
    if by_time is not None:
        part = np.where(by_time == 0, 0, part + 1) if horizon else by_time
    held = [candidates[part == member] for member in range(members)]
    held = [own for own in held if len(own)]
    for member, own in enumerate(held):
        trains[member, own] = False
    if (
        by_time is not None
        and examples.cutoffs is not None
        and (horizon or examples.groups is None)
    ):
        trains[0] &= examples.cutoffs + horizon <= examples.cutoffs[held[0]].min()
    return Holdout(held, trains, by_time is not None)


def _periods(examples: Examples, chosen: Positions, parts: int, horizon: int) -> Positions | None:
    """For each example its period, from 0 for the latest; None if they cannot be told apart."""
    if examples.cutoffs is None:
        return None
    moments = examples.cutoffs[chosen]
    if examples.groups is not None and not horizon:
        _, group = np.unique(examples.groups[chosen], return_inverse=True)
        lasts = np.full(group.max() + 1, moments.min())
        np.maximum.at(lasts, group, moments)
        moments = lasts[group]
    later = len(moments) - np.searchsorted(np.sort(moments), moments, side="right")
    _, period = np.unique(later * parts // len(moments), return_inverse=True)
    learnable = moments + max(horizon, 1) <= moments[period == 0].min()
    return (
        period.astype(np.int32)
        if learnable.sum() >= max(FEWEST_LABELS, (period == 0).sum() // 2)
        else None
    )


def walk_forward(examples: Examples, count: int | None, horizon: int) -> list[Fold]:
    """The later half of the cutoffs, in periods that each learn from windows closed by then."""
    assert examples.cutoffs is not None
    everyone, moments = np.arange(len(examples), dtype=np.int32), np.unique(examples.cutoffs)
    testable = moments[moments >= moments[0] + horizon]
    count = count or min(FOLDS, (len(testable) + 1) // 2)
    if not 0 < count <= len(testable):
        raise RelnetError(
            f"The history allows only {len(testable)} folds. Lower --folds, or shorten --horizon."
        )
    periods = np.array_split(testable[-max(count, (len(testable) + 1) // 2) :], count)
    return [
        Fold(
            everyone[examples.cutoffs + horizon <= period[0]],
            everyone[np.isin(examples.cutoffs, period)],
        )
        for period in periods
    ]


def random_folds(
    examples: Examples, label: Label, count: int, repeats: int, seed: int
) -> list[Fold]:
    everyone = np.arange(len(examples), dtype=np.int32)
    units = len(examples) if examples.groups is None else len(np.unique(examples.groups))
    if count > units:
        what = "labelled rows" if examples.groups is None else "groups"
        raise RelnetError(f"There are only {units} {what} for {count} folds. Lower --folds.")
    dealt = [
        stratified_group_split(examples, everyone, label, count, [seed, 2, repeat])
        for repeat in range(repeats)
    ]
    return [Fold(everyone[part != k], everyone[part == k]) for part in dealt for k in range(count)]


def stated_folds(examples: Examples, column: str) -> list[Fold]:
    """From train/val/test values, or fold numbers. Rows with no value take no part."""
    splits = examples.splits
    assert splits is not None
    found = [value for value in np.unique(splits).tolist() if value]

    def having(*values: str) -> Positions:
        return np.flatnonzero(np.isin(splits, values)).astype(np.int32)

    if set(found) <= {*TRAIN, *VALIDATION, *TEST} and having(*TRAIN).size and having(*TEST).size:
        validation = having(*VALIDATION)
        enough = len(validation) >= FEWEST_LABELS
        folds = [Fold(having(*TRAIN, *VALIDATION), having(*TEST), validation if enough else None)]
    elif 2 <= len(found) <= 100 and all(value.isdecimal() for value in found):
        folds = [Fold(having(*set(found) - {k}), having(k)) for k in sorted(found, key=int)]
    else:
        raise RelnetError(
            f"--split {column} must hold train and test (and maybe val), or up to 100 fold "
            f"numbers. In labelled rows it holds: {listing(found) or 'nothing'}."
        )
    for fold in folds:
        if (
            examples.groups is not None
            and np.isin(examples.groups[fold.test], examples.groups[fold.training]).any()
        ):
            raise RelnetError(f"--split {column} divides a --group. Drop one of the two flags.")
    return folds
