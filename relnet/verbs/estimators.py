"""scikit-learn estimators. X holds keys of the target, and the inputs stay in the database."""

from dataclasses import replace
from functools import partial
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
from relnet.declarations import bind_arguments, document_parameters, set_signature
from relnet.errors import RelnetError
from relnet.features.keys import KeyIndex
from relnet.features.labels import FEWEST_LABELS
from relnet.sources.urls import keep_private
from relnet.tasks.classification import Binary, Multiclass
from relnet.tasks.regression import Regression
from relnet.tasks.task import Task
from relnet.verbs.fit import fit_job
from relnet.verbs.job import deadline_of, locate, prepare
from relnet.verbs.options import Options, options_of, read_options

_OPTIONS = options_of("estimator")


class _Estimator(BaseEstimator):
    """What the classifier and the regressor share."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        """Store each parameter unchanged as an attribute, as scikit-learn requires."""
        # A subclass may have an `__init__` with other parameters, so this one is named.
        init = partial(_Estimator.__init__, self)
        parameters = bind_arguments(f"relnet.{type(self).__name__}", init, args, kwargs)
        for keyword, value in parameters.items():
            setattr(self, keyword, value)

    # scikit-learn reads an estimator's parameters from this signature.
    set_signature(__init__, _OPTIONS)

    def __setattr__(self, name: str, value: Any) -> None:
        """Keep a URL's password out of the estimator's repr, HTML and pickle."""
        super().__setattr__(name, keep_private(value) if name == "database" else value)

    def __sklearn_clone__(self) -> Self:
        """Return an unfitted estimator that shares the database, instead of copying it."""
        return type(self)(**self.get_params(deep=False))

    def fit(self, X: Any, y: Any) -> Self:  # noqa: N803
        """Learn y from the database's rows around the target rows that X names.

        Parameters
        ----------
        X : array-like or table
            Keys of target rows in which `label` is not NULL: values, tuples for a composite key,
            or a table with the key's columns.
        y : array-like of shape (n_rows,)
            The label of each of those rows.

        Returns
        -------
        self
            The fitted estimator.

        Examples
        --------
        >>> classifier.fit(molecules[["id"]], molecules["is_musk"])  # doctest: +SKIP
        """
        y = column_or_1d(y)
        check_consistent_length(X, y)
        options = self._options()
        location, settings = locate(options.database, options.task_keywords)
        if settings.forecast or len(y) < FEWEST_LABELS:
            raise RelnetError(f"Give a label column, and {FEWEST_LABELS} or more of its rows.")
        deadline = deadline_of(settings)
        job = prepare(location, settings, memory_limit=options.memory_limit)
        labelled_rows = f"the labelled rows of {job.arrays.plan.target}"
        positions = KeyIndex(job.examples.keys, labelled_rows).find(X)
        task, labels = self._read_labels(job.task.name, y)
        job.architecture.check_task(task)
        # Examples are in key order, whatever the order of X.
        order = np.argsort(positions, kind="stable")
        examples = replace(job.examples.take(positions[order]), labels=labels[order])
        task_summary = replace(
            job.task_summary,
            kind=task.kind,
            classes=task.classes,
            positive=task.positive,
            examples=len(y),
        )
        job = replace(job, examples=examples, task=task, task_summary=task_summary)
        self.model_ = fit_job(job, deadline)
        return self

    def _options(self) -> Options:
        parameters = {option.keyword: getattr(self, option.keyword) for option in _OPTIONS}
        return read_options("estimator", parameters)

    def _scores(self, keys: Any) -> Floats:
        check_is_fitted(self)
        options = self._options()
        snapshot = self.model_.open(
            options.database,
            accept_changes=options.accept_changes,
            memory_limit=options.memory_limit,
        )
        return snapshot.scores(keys)

    def _read_labels(self, name: str, y: NDArray[Any]) -> tuple[Task, NDArray[np.float64]]:
        raise NotImplementedError


class Classifier(ClassifierMixin, _Estimator):
    """A scikit-learn classifier of the rows of a table in a relational database.

    X holds keys of the target's rows, and the inputs stay in the database. `label` names the
    column that y comes from, so that it is hidden from the network.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    model_ : Model
        The fitted model, as `relnet.fit` would return it.
    classes_ : ndarray of shape (n_classes,)
        The classes, in the order of the columns of `predict_proba`.

    Examples
    --------
    With the database that `relnet.demo("musk1")` writes:

    >>> import sqlite3
    >>> import pandas as pd
    >>> molecules = pd.read_sql("SELECT * FROM molecule", sqlite3.connect("musk1.db"))
    >>> classifier = relnet.Classifier("musk1.db", target="molecule", label="is_musk")
    >>> classifier.fit(molecules[["id"]], molecules["is_musk"]).classes_  # doctest: +SKIP
    array([0, 1])
    """

    def predict_proba(self, X: Any) -> Floats:  # noqa: N803
        """Return the probability of each class for the rows that X names.

        Parameters
        ----------
        X : array-like or table
            Keys of the target's rows: values, tuples for a composite key, or a table with the
            key's columns.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            The probabilities, in the order of `classes_`.

        Examples
        --------
        >>> classifier.predict_proba([1, 2, 3])  # doctest: +SKIP
        """
        return self._scores(X)

    def predict(self, X: Any) -> NDArray[Any]:  # noqa: N803
        """Return the likeliest class of each row that X names.

        Parameters
        ----------
        X : array-like or table
            Keys of the target's rows: values, tuples for a composite key, or a table with the
            key's columns.

        Returns
        -------
        ndarray of shape (n_rows,)
            The classes, as y had them.

        Examples
        --------
        >>> classifier.predict([1, 2, 3])  # doctest: +SKIP
        """
        likeliest = self._scores(X).argmax(axis=1)
        return self.classes_[likeliest]

    def _read_labels(self, name: str, y: NDArray[Any]) -> tuple[Task, NDArray[np.float64]]:
        check_classification_targets(y)
        self.classes_, class_ids = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise RelnetError("y has only one class. Give rows of another class too.")
        classes = tuple(self.classes_.tolist())
        task_class = Binary if len(classes) == 2 else Multiclass
        return task_class(name, classes), class_ids.astype(float)


class Regressor(RegressorMixin, _Estimator):
    """A scikit-learn regressor for the rows of a table in a relational database.

    X holds keys of the target's rows, and the inputs stay in the database. `label` names the
    column that y comes from, so that it is hidden from the network.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    model_ : Model
        The fitted model, as `relnet.fit` would return it.

    Examples
    --------
    >>> regressor = relnet.Regressor("shop.db", target="customer", label="age", depth=1)
    >>> regressor.fit(customers[["id"]], customers["age"])  # doctest: +SKIP
    """

    def predict(self, X: Any) -> Floats:  # noqa: N803
        """Return the predicted number for each row that X names.

        Parameters
        ----------
        X : array-like or table
            Keys of the target's rows: values, tuples for a composite key, or a table with the
            key's columns.

        Returns
        -------
        ndarray of shape (n_rows,)
            The predictions, in the units of y.

        Examples
        --------
        >>> regressor.predict([1, 2, 3])  # doctest: +SKIP
        """
        return self._scores(X)[:, 0]

    def _read_labels(self, name: str, y: NDArray[Any]) -> tuple[Task, NDArray[np.float64]]:
        return Regression(name), check_array(y, ensure_2d=False, dtype=np.float64)


document_parameters(Classifier, _OPTIONS)
document_parameters(Regressor, _OPTIONS)
