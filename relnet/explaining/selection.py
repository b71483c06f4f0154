"""Which kinds of rows the network counts, in the data's own terms.

Random rows are removed from a set, one for each example at a time. A small regression tree then
sorts them by their values into kinds with different effects.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from relnet.array_types import Floats
from relnet.batching.walk import Visit
from relnet.explaining import wording
from relnet.explaining.importance import Importance
from relnet.explaining.trial import Subject, Trial
from relnet.plan.fields import Field
from relnet.plan.numbers import number_inputs

PASSES, COLUMNS, COMMONEST_VALUES = 6, 6, 30
CONDITIONS, FEWEST_ROWS, SMALLEST_GAIN = 3, 10, 0.015
LEAST_SHARE = 0.02  # of the top column's importance
KINDS_SHOWN, VALUES_LISTED = 3, 3


@dataclass(frozen=True)
class Kind:
    """Rows of a path, such as those with `gender = M`, and what one of them does."""

    path: str
    condition: str
    share: float  # of the rows that were tried
    effect: float  # on the prediction, on average
    size: float  # of the effect, whatever its sign

    @property
    def direction(self) -> str:
        """± where it depends on the rest of the set which way a row pushes."""
        return f"{self.effect:+.2g}" if abs(self.effect) > self.size / 2 else f"±{self.size:.2g}"


def find_kinds(trials: list[Trial], path: str, importance: list[Importance]) -> list[Kind]:
    from sklearn.tree import DecisionTreeRegressor  # slow to import

    subject, joined = trials[0].subject, [v.node for v in _visit(trials[0], path).joined()]
    own = {
        field[:3]: field
        for node in joined
        for field in subject.fields[node.path].listed
        if field.path == node.path and field.column
    }
    least = LEAST_SHARE * max((c.score for c in importance), default=0)
    telling = [own.get((c.path, c.table, c.column)) for c in importance if c.score > least]
    fields = list(filter(None, telling))[:COLUMNS]
    samples = [sample for trial in trials for sample in _samples(trial, path, fields)]
    effects, *columns = map(np.concatenate, zip(*samples, strict=True))
    if not fields or len(effects) < 2 * FEWEST_ROWS or not effects.std():
        return []
    inputs = [_as_inputs(field, values) for field, values in zip(fields, columns, strict=True)]
    field_of = np.repeat(np.arange(len(fields)), [block.shape[1] for block in inputs])
    # Its size is a target too: a third son lowers what a second son raises.
    targets = np.stack([effects, np.abs(effects)], axis=1) / effects.std()
    tree = DecisionTreeRegressor(
        max_depth=CONDITIONS,
        min_samples_leaf=max(FEWEST_ROWS, int(len(effects) ** 0.5)),
        min_impurity_decrease=SMALLEST_GAIN,
        random_state=0,
    ).fit(table := np.hstack(inputs), targets)
    leaves, kinds = tree.apply(table), []
    for leaf in np.unique(leaves):
        inside = leaves == leaf
        splits = tree.decision_path(table[[inside.argmax()]]).indices[:-1]
        conditions = []
        for i in dict.fromkeys(field_of[tree.tree_.feature[splits]]):
            cuts = tree.tree_.threshold[splits][field_of[tree.tree_.feature[splits]] == i]
            conditions.append(_condition(subject, path, fields[i], columns[i], inside, cuts))
        scores = inside.mean(), effects[inside].mean(), np.abs(effects[inside]).mean()
        kinds.append(Kind(path, ", ".join(conditions) or "any values", *map(float, scores)))
    kinds.sort(key=lambda kind: -kind.size)
    return [kind for kind in kinds[:KINDS_SHOWN] if kind.size > 1.1 * np.abs(effects).mean()]


def _visit(trial: Trial, path: str) -> Visit:
    return next(visit for visit in trial.walk.descend() if visit.node.path == path)


def _samples(trial: Trial, path: str, fields: list[Field]) -> Iterator[list[NDArray[Any]]]:
    """Effects, and each field's values. Each pass takes another row of every example."""
    visit, arrays = _visit(trial, path), trial.subject.arrays
    batches = wording.by_path(trial.walk, trial.run)
    waiting = np.random.default_rng(0).permutation(np.flatnonzero(visit.rows >= 0))
    filled = np.flatnonzero(trial.walk.example_ids >= 0)
    for _ in range(PASSES):
        examples, firsts = np.unique(visit.example_ids.ravel()[waiting], return_index=True)
        at, waiting = (
            np.unravel_index(waiting[firsts], visit.rows.shape),
            np.delete(waiting, firsts),
        )
        gone = np.zeros(visit.rows.shape, bool)
        gone[at] = True
        slots = filled[np.searchsorted(trial.walk.example_ids.ravel()[filled], examples)]
        sample: list[NDArray[Any]] = [trial.effects({path: gone}).ravel()[slots]]
        for field in fields:
            if _is_category(field):
                rows = _visit(trial, field.path).rows[at]
                sample.append(arrays.tables[field.table].codes[rows, field.place])
            else:
                raw = batches[field.path].numbers.mT[at][:, field.place]
                sample.append(wording.numbers_of(arrays, _as_read(trial.subject, field), raw))
        yield sample


def _is_category(field: Field) -> bool:
    return field.kind in ("category", "identity")


def _as_read(subject: Subject, field: Field) -> Field:
    """Under a cutoff, a date is an age."""
    plan = subject.arrays.plan
    node = next(node for node in plan.root.descend() if node.path == field.path)
    is_age = number_inputs(plan, node)[field.place].part == "age"
    return field._replace(kind="age") if is_age else field


def _as_inputs(field: Field, values: NDArray[Any]) -> Floats:
    if not _is_category(field):
        return values[:, None] * 1.0
    return 1.0 * (values[:, None] == np.argsort(-np.bincount(values))[:COMMONEST_VALUES])


def _condition(
    subject: Subject,
    start: str,
    field: Field,
    values: NDArray[Any],
    inside: NDArray[np.bool_],
    cuts: Floats,
) -> str:
    name, own = wording.field_name(field, start), values[inside]
    if _is_category(field):
        listed, sign, word = np.unique(own), "=", " or "
        if len(listed) > VALUES_LISTED:
            others = np.setdiff1d(values, listed)
            listed = others[np.argsort(-np.bincount(values)[others])][: len(cuts)]
            sign, word = "≠", " and "
        return (
            f"{name} {sign} {word.join(wording.spelled(subject.arrays, field, listed).to_pylist())}"
        )
    if np.isnan(own).all():
        return f"{name} is NULL"
    kind, bounds = _as_read(subject, field).kind, [np.nanmin(own), np.nanmax(own)]
    low, high = (np.datetime64(int(b), "D") if kind == "date" else f"{b:.6g}" for b in bounds)
    name = f"days since {name}" if kind == "age" else name
    is_above, is_below = (cuts < bounds[0]).any(), (np.isfinite(cuts) & (cuts > bounds[1])).any()
    if is_above and is_below:
        return f"{name} from {low} to {high}"
    if is_above or is_below:
        return f"{name} ≥ {low}" if is_above else f"{name} ≤ {high}"
    return f"{name} is not NULL"
