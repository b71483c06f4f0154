"""scikit-learn estimators. X holds keys of the target, and the inputs stay in the database."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    check_array,
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
)

from relnet.array_types import Floats
from relnet.errors import RelnetError
from relnet.features.keys import KeyIndex
from relnet.features.labels import FEWEST_LABELS, Label
from relnet.settings import CellName, NetworkName, TrainerName
from relnet.sources.locate import DatabaseLike
from relnet.verbs.fit import fit_job
from relnet.verbs.job import deadline_of, locate, prepare


class _Estimator(BaseEstimator):
    def __init__(
        self,
        database: DatabaseLike = None,
        *,
        target: str | None = None,
        label: str | None = None,
        ignore: str | Sequence[str] = (),
        group: str | None = None,
        time: str | None = None,
        depth: int | None = None,
        seed: int | None = None,
        network: NetworkName | None = None,
        cell: CellName | None = None,
        trainer: TrainerName | None = None,
        time_budget: float | None = None,
        links: Sequence[dict[str, Any]] = (),
        config: str | Path | None = None,
    ) -> None:
        """As for `relnet.fit`. `label` names the column that y comes from, so that it is hidden."""
        self.database, self.target, self.label = database, target, label
        self.ignore, self.group, self.time, self.depth = ignore, group, time, depth
        self.seed, self.network, self.cell, self.trainer = seed, network, cell, trainer
        self.time_budget, self.links, self.config = time_budget, links, config

    def __sklearn_clone__(self) -> Self:
        """A database is shared, not copied."""
        return type(self)(**self.get_params(deep=False))

    def fit(self, X: Any, y: Any) -> Self:  # noqa: N803
        check_consistent_length(X, y := column_or_1d(y))
        options = self.get_params(deep=False)
        location, settings = locate(options.pop("database"), options)
        if settings.forecast or len(y) < FEWEST_LABELS:
            raise RelnetError(f"Give a label column, and {FEWEST_LABELS} or more of its rows.")
        deadline, job = deadline_of(settings), prepare(location, settings)
        places = KeyIndex(job.examples.keys, f"the labelled rows of {job.task.target}").find(X)
        label, labels = self._read_labels(job.label.name, y)
        order = np.argsort(places, kind="stable")
        examples = replace(job.examples.take(places[order]), labels=labels[order])
        task = replace(job.task, kind=label.kind, classes=label.classes, examples=len(y))
        task = replace(task, positive=label.classes[1] if label.kind == "binary" else None)
        self.model_ = fit_job(replace(job, examples=examples, label=label, task=task), deadline)
        return self

    def _scores(self, keys: Any) -> Floats:
        check_is_fitted(self)
        return self.model_.open(self.database).scores(keys)

    def _read_labels(self, name: str, y: NDArray[Any]) -> tuple[Label, NDArray[np.float64]]:
        raise NotImplementedError


class Classifier(ClassifierMixin, _Estimator):
    """After `fit`, `model_` is an ordinary `relnet.Model`."""

    def predict_proba(self, X: Any) -> Floats:  # noqa: N803
        return self._scores(X)

    def predict(self, X: Any) -> NDArray[Any]:  # noqa: N803
        likeliest = self._scores(X).argmax(axis=1)
        return self.classes_[likeliest]

    def _read_labels(self, name: str, y: NDArray[Any]) -> tuple[Label, NDArray[np.float64]]:
        check_classification_targets(y)
        self.classes_, places = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise RelnetError("y has only one class. Give rows of another class too.")
        classes = tuple(self.classes_.tolist())
        return Label(name, "binary" if len(classes) == 2 else "multiclass", classes), places.astype(
            float
        )


class Regressor(RegressorMixin, _Estimator):
    """After `fit`, `model_` is an ordinary `relnet.Model`."""

    def predict(self, X: Any) -> Floats:  # noqa: N803
        return self._scores(X)[:, 0]

    def _read_labels(self, name: str, y: NDArray[Any]) -> tuple[Label, NDArray[np.float64]]:
        return Label(name, "regression"), check_array(y, ensure_2d=False, dtype=np.float64)
