"""A fitted model, as the Python API hands it out."""

from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow as pa

from relnet.display import TextRepr
from relnet.errors import RelnetError, option
from relnet.explaining.explain import explain_model
from relnet.explaining.explanation import Explanation
from relnet.inference.reading import read_for_scoring
from relnet.model.artifact import ModelArtifact
from relnet.model.input_checks import check_inputs
from relnet.model.snapshot import Snapshot, check_prediction_options
from relnet.model.storage.archive import from_entries, model_id, read_model, to_entries, write_model
from relnet.model.summary import Summary
from relnet.network.cluster import check_agreement
from relnet.network.network import Network
from relnet.sources.locate import DatabaseLike, find_database


class Model(TextRepr):
    """A fitted model, from `relnet.fit` or `relnet.load`. It prints as the summary of its fit.

    Attributes
    ----------
    metrics : dict of str to float
        The scores by name, on rows that did not train the network that predicted them.
    summary : Summary
        The task as relnet understood it, the scores with their standard errors, and the scores
        of the baselines.
    id : str
        A short digest that tells this model from any other.

    Examples
    --------
    >>> model = relnet.load("model.relnet")
    >>> len(model.predict("musk1.db"))
    92
    """

    def __init__(self, artifact: ModelArtifact, network: Network | None = None) -> None:
        self.artifact = artifact
        # A fit hands its network on, with the programs that it has compiled.
        self._network = network or artifact.architecture.build_network(
            artifact.plan, artifact.config
        )

    @property
    def summary(self) -> Summary:
        """The task as relnet understood it, and the scores."""
        return self.artifact.summary

    @property
    def metrics(self) -> dict[str, float]:
        """The scores by name, on rows that did not train the network that predicted them."""
        return self.summary.metrics

    @cached_property
    def id(self) -> str:
        """A short digest that tells this model from any other."""
        return model_id(self.artifact)

    def save(self, path: str | Path) -> None:
        """Write the model to a file, whole or not at all.

        Parameters
        ----------
        path : str or Path
            The file. It is replaced only if it is a model, or if its name ends in .relnet.

        Examples
        --------
        >>> relnet.load("model.relnet").save("copy.relnet")
        """
        write_model(self.artifact, Path(path))

    def open(
        self,
        database: DatabaseLike = None,
        *,
        where: str | None = None,
        at: str | date | None = None,
        accept_changes: bool = False,
        memory_limit: str | None = None,
    ) -> Snapshot:
        """Read a database once, to then score any of its rows within milliseconds.

        Parameters
        ----------
        database : str, Path, connection or dict, optional
            Any database with the schema that the model was fitted on, as for `relnet.predict`.
        where : str, optional
            Read only the target rows that meet this SQL condition.
        at : str or date, optional
            Predict as of this time, from earlier rows only.
        accept_changes : bool, default: False
            Go on although an input is unlike what the model learned from.
        memory_limit : str, default: 4GB
            Data past this size goes to files in TMPDIR.

        Returns
        -------
        Snapshot
            It holds no lock on the database, and sees no later change.

        Examples
        --------
        >>> snapshot = relnet.load("model.relnet").open("musk1.db")
        >>> len(snapshot.predict([1, 2, 3]))
        3
        """
        snapshot = self._read(
            database, where=where, at=at, with_keys=True, memory_limit=memory_limit
        )
        check_inputs(snapshot, accept_changes, has_stated_time=bool(at))
        return snapshot

    def predict(
        self,
        database: DatabaseLike = None,
        *,
        where: str | None = None,
        at: str | date | None = None,
        threshold: float | None = None,
        reasons: int = 0,
        accept_changes: bool = False,
        memory_limit: str | None = None,
    ) -> pa.Table:
        """Score the target's rows, labelled or not.

        Parameters
        ----------
        database : str, Path, connection or dict, optional
            Any database with the schema that the model was fitted on, as for `relnet.predict`.
        where : str, optional
            Score only the target rows that meet this SQL condition.
        at : str or date, optional
            Predict as of this time, from earlier rows only.
        threshold : float, optional
            Predict positive from this probability.
        reasons : int, default: 0
            Add this many of each row's strongest reasons.
        accept_changes : bool, default: False
            Go on although an input is unlike what the model learned from.
        memory_limit : str, default: 4GB
            Data past this size goes to files in TMPDIR.

        Returns
        -------
        pyarrow.Table
            The key and the prediction of each row, with probabilities for classes, and with an
            interval for numbers.

        Examples
        --------
        >>> relnet.load("model.relnet").predict("musk1.db", where="id <= 10").column_names
        ['id', 'prediction', 'probability', 'in_training']
        """
        check_prediction_options(self.artifact, threshold, reasons)
        snapshot = self._read(
            database, where=where, at=at, with_keys=reasons > 0, memory_limit=memory_limit
        )
        check_inputs(snapshot, accept_changes, has_stated_time=bool(at))
        return snapshot.predict(threshold=threshold, reasons=reasons)

    def embed(
        self,
        database: DatabaseLike = None,
        *,
        where: str | None = None,
        at: str | date | None = None,
        accept_changes: bool = False,
        memory_limit: str | None = None,
    ) -> pa.Table:
        """Return the vector from which each target row's prediction is made.

        Parameters
        ----------
        database : str, Path, connection or dict, optional
            Any database with the schema that the model was fitted on, as for `relnet.predict`.
        where : str, optional
            Embed only the target rows that meet this SQL condition.
        at : str or date, optional
            Embed as of this time, from earlier rows only.
        accept_changes : bool, default: False
            Go on although an input is unlike what the model learned from.
        memory_limit : str, default: 4GB
            Data past this size goes to files in TMPDIR.

        Returns
        -------
        pyarrow.Table
            Each row's key, and as `embedding` the last hidden layers of all members, side by side.

        Examples
        --------
        >>> relnet.load("model.relnet").embed("musk1.db").column_names
        ['id', 'embedding']
        """
        snapshot = self._read(
            database, where=where, at=at, with_keys=False, memory_limit=memory_limit
        )
        check_inputs(snapshot, accept_changes, has_stated_time=bool(at))
        return snapshot.embed()

    def explain(
        self,
        database: DatabaseLike = None,
        *,
        row: Any = None,
        at: str | date | None = None,
        memory_limit: str | None = None,
    ) -> Explanation:
        """Find which columns and paths matter, or what moved one prediction.

        Parameters
        ----------
        database : str, Path, connection or dict, optional
            The database that the model was fitted on. With `row`, any with that schema.
        row : key, optional
            Explain the row with this key, instead of the whole model.
        at : str or date, optional
            With `row`, explain its prediction as of this time.
        memory_limit : str, default: 4GB
            Data past this size goes to files in TMPDIR.

        Returns
        -------
        Explanation
            The importance of columns and paths, or the row's reasons. It prints as text.

        Examples
        --------
        >>> relnet.load("model.relnet").explain("musk1.db", row=1).row.key
        '1'
        """
        if at and row is None:
            raise RelnetError(
                f"{option('at')} is the time of one prediction. "
                f"Add {option('row', 'KEY')}, or drop {option('at')}."
            )
        snapshot = self._read(
            database, where=None, at=at, with_keys=row is not None, memory_limit=memory_limit
        )
        if row is None:
            return explain_model(snapshot.explainer, self.artifact.held_out)
        return snapshot.explain(row)

    def _read(
        self,
        database: DatabaseLike,
        *,
        where: str | None,
        at: str | date | None,
        with_keys: bool,
        memory_limit: str | None,
    ) -> Snapshot:
        plan = self.artifact.plan
        data = read_for_scoring(
            find_database(database),
            plan,
            where=where,
            at=str(at) if at else None,
            with_keys=with_keys or self.artifact.architecture.names_linked_rows,
            memory_limit=memory_limit,
        )
        check_agreement(lambda: data.arrays.digest(data.examples, self.id))
        shows_cutoffs = bool(at) or plan.forecast is not None
        return Snapshot(self.artifact, self._network, data, shows_cutoffs)

    def __reduce__(self) -> tuple[Any, ...]:
        """Give pickle and joblib the contents of the model's file, which later versions read."""
        return unpickle, (to_entries(self.artifact),)

    def __str__(self) -> str:
        return str(self.summary)


def load(path: str | Path = "model.relnet") -> Model:
    """Read a model file, which any released version of relnet may have written.

    Parameters
    ----------
    path : str or Path, default: model.relnet
        The file that `relnet.fit` or `Model.save` wrote.

    Returns
    -------
    Model
        The fitted model.

    Examples
    --------
    >>> relnet.load("model.relnet").summary.task.label
    'molecule.is_musk'
    """
    return Model(read_model(Path(path)))


def unpickle(entries: dict[str, bytes]) -> Model:
    """Undo `Model.__reduce__`. Pickles name this function, so it must keep its name and place."""
    return Model(from_entries(entries, "The pickled model"))


def as_model(model: Model | str | Path) -> Model:
    """Return a model as it is, or read it from the file that is named."""
    return model if isinstance(model, Model) else load(model)
