"""Which examples are held out: from a whole fit to test it, or from one member to validate it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from relnet.errors import RelnetError, listing
from relnet.features.examples import Examples
from relnet.features.labels import FEWEST_LABELS, Label
from relnet.schema.columns import TEST, TRAIN, VALIDATION

Positions = NDArray[np.int32]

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
    trains: NDArray[np.bool_]  # [members, all examples]

    @property
    def examples(self) -> Positions:
        return np.concatenate(self.by_member)


def deal(
    examples: Examples, chosen: Positions, label: Label, parts: int, seed: list[int]
) -> Positions:
    """A part for each chosen example: whole groups, with about the same labels in each part."""
    assert examples.answers is not None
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
    answers: NDArray[Any] = np.bincount(group, examples.answers[chosen]) / sizes
    if label.kind == "regression":
        answers = np.searchsorted(np.quantile(answers, np.linspace(0, 1, 6)[1:-1]), answers)
    # Dealt like cards, from a pack sorted by rough size and by label.
    pack = np.lexsort((shuffle, answers, np.log2(sizes).astype(int)))
    part = np.empty(len(sizes), np.int32)
    part[pack] = np.arange(len(sizes)) % parts
    return part[group]


def hold_out(examples: Examples, fold: Fold, label: Label, members: int, seed: int) -> Holdout:
    """Each member holds out different examples, so every example trains the other members."""
    candidates = fold.training if fold.validation is None else fold.validation
    fewest_parts = -(-LARGEST_SHARE * len(candidates) // len(fold.training))
    wanted = int(np.clip(len(fold.training) // 10, *HELD_OUT))
    parts = max(members, fewest_parts, members * len(candidates) // wanted)
    part = deal(examples, candidates, label, parts, [seed, 1])
    held = [candidates[part == member] for member in range(members)]
    trains = np.zeros((members, len(examples)), bool)
    trains[:, fold.training] = True
    for member, own in enumerate(held):
        trains[member, own] = False
    return Holdout([own for own in held if len(own)], trains)


def random_folds(
    examples: Examples, label: Label, count: int, repeats: int, seed: int
) -> list[Fold]:
    everyone = np.arange(len(examples), dtype=np.int32)
    units = len(examples) if examples.groups is None else len(np.unique(examples.groups))
    if count > units:
        what = "labelled rows" if examples.groups is None else "groups"
        raise RelnetError(f"There are only {units} {what} for {count} folds. Lower --folds.")
    dealt = [deal(examples, everyone, label, count, [seed, 2, repeat]) for repeat in range(repeats)]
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
