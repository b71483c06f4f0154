"""A fitted model, as the Python API hands it out."""

import hashlib
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow as pa

from relnet.errors import RelnetError
from relnet.model.explanation import Explanation, explain_model, explain_row
from relnet.model.file import Contents, members_of, read_model, write_model
from relnet.model.snapshot import Snapshot, check_options
from relnet.model.summary import Summary
from relnet.model.text import TextRepr
from relnet.network.ensemble import Ensemble
from relnet.sources.locate import DatabaseLike, find_database


class Model(TextRepr):
    """Made by `relnet.fit`, or read from a file by `relnet.load`."""

    def __init__(self, contents: Contents, ensemble: Ensemble | None = None) -> None:
        self.contents = contents
        self._ensemble = ensemble or Ensemble(contents.plan, contents.design)

    @property
    def summary(self) -> Summary:
        return self.contents.summary

    @property
    def metrics(self) -> dict[str, float]:
        """Scores on rows that played no part in training the network that predicted them."""
        return self.summary.metrics

    @cached_property
    def id(self) -> str:
        """A digest of everything in the model file."""
        return hashlib.sha256(b"".join(members_of(self.contents).values())).hexdigest()[:12]

    def save(self, path: str | Path) -> None:
        write_model(self.contents, Path(path))

    def open(
        self,
        database: DatabaseLike = None,
        *,
        where: str | None = None,
        at: str | date | None = None,
        memory_limit: str | None = None,
    ) -> Snapshot:
        """Read a database once, to then score any of its rows within milliseconds."""
        return self._read(database, where, at, True, memory_limit)

    def predict(
        self,
        database: DatabaseLike = None,
        *,
        where: str | None = None,
        at: str | date | None = None,
        threshold: float | None = None,
        reasons: int = 0,
        memory_limit: str | None = None,
    ) -> pa.Table:
        """Score the target's rows, labelled or not, in any database with the same schema."""
        check_options(self.contents, threshold, reasons)
        snapshot = self._read(database, where, at, bool(reasons), memory_limit)
        return snapshot.predict(threshold=threshold, reasons=reasons)

    def embed(
        self,
        database: DatabaseLike = None,
        *,
        where: str | None = None,
        at: str | date | None = None,
    ) -> pa.Table:
        """Each target row's key, and as `embedding` the vector that its prediction is made from."""
        return self._read(database, where, at, False, None).embed()

    def explain(
        self,
        database: DatabaseLike = None,
        *,
        row: Any = None,
        at: str | date | None = None,
        memory_limit: str | None = None,
    ) -> Explanation:
        """Which columns and paths matter; or with `row`, a key, what moved that prediction."""
        if at and row is None:
            raise RelnetError("--at is the moment of one prediction. Add --row KEY, or drop --at.")
        snapshot = self._read(database, None, at, row is not None, memory_limit)
        return explain_model(snapshot) if row is None else explain_row(snapshot, row)

    def _read(self, database: DatabaseLike, *options: Any) -> Snapshot:
        return Snapshot(self.contents, self._ensemble, find_database(database), *options)

    def __reduce__(self) -> tuple[Any, ...]:
        """For pickle and joblib, which cannot hold compiled programs."""
        return Model, (self.contents,)

    def __str__(self) -> str:
        return str(self.summary)


def load(path: str | Path = "model.relnet") -> Model:
    """Read a model file."""
    return Model(read_model(Path(path)))


def as_model(model: Model | str | Path) -> Model:
    return model if isinstance(model, Model) else load(model)
