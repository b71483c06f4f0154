"""A model, with all that it needs of one database read in."""

from collections.abc import Callable, Iterator
from datetime import date
from functools import cached_property, partial
from typing import Any

import numpy as np
import pyarrow as pa

from relnet.array_types import Floats, Ints
from relnet.batching.walk import Walker
from relnet.errors import RelnetError
from relnet.explaining.reasons import find_reasons
from relnet.explaining.trial import Subject
from relnet.features.arrays import load_for_plan, read_arrays
from relnet.features.examples import examples_to_score, read_keys
from relnet.features.keys import KeyIndex
from relnet.features.store import spooled
from relnet.model.file import Contents
from relnet.model.instances import top_instances, with_instances
from relnet.model.outputs import (
    check_threshold,
    prediction_table,
    with_column,
    with_cutoffs,
    with_reasons,
)
from relnet.network.devices import check_agreement
from relnet.network.ensemble import Ensemble
from relnet.plan.bags import MULTI_INSTANCE
from relnet.progress import progress_bar
from relnet.sources.database import open_database
from relnet.sources.locate import Location
from relnet.training.scoring import Predictor, Scorer

CHUNK_EXAMPLES = 131_072
FEW_EXAMPLES, FEW_AT_ONCE = 500, 32
MOST_REASONS, SPARE_CANDIDATES = 20, 3


class Snapshot:
    """Made by `Model.open`. It holds no lock on the database, and sees no later change.

    `keys` are values of the target's key, tuples of them, or a table that has its columns.
    Without them, a method covers all rows.
    """

    def __init__(
        self,
        contents: Contents,
        ensemble: Ensemble,
        location: Location,
        where: str | None,
        at: str | date | None,
        names_rows: bool,
        memory_limit: str | None,
    ) -> None:
        """`names_rows` also reads the keys of linked rows, which explanations show."""
        self.contents, self._ensemble, design = contents, ensemble, contents.design
        self._is_dated = bool(at or contents.plan.forecast)
        with open_database(location, memory_limit) as database:
            plan = load_for_plan(database, contents.plan, whole_target=bool(where))
            self.examples = examples_to_score(database, plan, where, str(at) if at else None)
            self.arrays = read_arrays(database, plan)
            named = plan.tables if names_rows or design.network in MULTI_INSTANCE else ()
            self._keys = {table: read_keys(database, plan, table) for table in named}
        check_agreement(lambda: self.arrays.digest(self.examples, contents.summary.curve))
        self._walker = Walker(self.arrays, self.examples, design.max_rows, design.latest)
        self._predictor = Predictor(ensemble, contents.fitted, self.arrays)

    def predict(
        self, keys: Any = None, *, threshold: float | None = None, reasons: int = 0
    ) -> pa.Table:
        check_options(self.contents, threshold, reasons)
        return self._in_chunks(
            keys, partial(self._predictions, threshold=threshold, reasons=reasons)
        )

    def embed(self, keys: Any = None) -> pa.Table:
        """Each row's key, and as `embedding` the vector from which its prediction is made."""

        def embeddings(scorer: Scorer, examples: Ints) -> pa.Table:
            vectors = self._predictor.embed(scorer, examples)
            lists = pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1])
            return with_column(self.examples.keys.take(examples), "embedding", lists)

        return self._in_chunks(keys, embeddings)

    def scores(self, keys: Any) -> Floats:
        """[keys, classes] probabilities, or [keys, (value, lower, upper)]."""
        return self._predictor.predict(*self._chosen(keys))

    def reasons(self, examples: Ints, most: int, tried: int) -> pa.Table:
        """For examples by position, which the column `example` counts anew from 0."""
        trials = self.subject.trials(self.examples.take(examples))
        return pa.concat_tables(find_reasons(trial, most, tried) for trial in trials)

    @cached_property
    def subject(self) -> Subject:
        return Subject(self._ensemble, self.contents.fitted, self.arrays, self._keys)

    @cached_property
    def index(self) -> KeyIndex:
        return KeyIndex(self.examples.keys, f"the rows of {self.contents.plan.target}")

    @cached_property
    def _scorer_of_few(self) -> Scorer:
        """Its small batches fit any row, so that no later call waits for the compiler."""
        return Scorer(self._ensemble, self._walker, np.arange(len(self.examples)), FEW_AT_ONCE)

    def _chosen(self, keys: Any) -> tuple[Scorer, Ints]:
        examples = np.arange(len(self.examples)) if keys is None else self.index.find(keys)
        if keys is not None and len(examples) <= FEW_EXAMPLES:
            return self._scorer_of_few, examples
        return Scorer(self._ensemble, self._walker, np.unique(examples)), examples

    def _in_chunks(self, keys: Any, work: Callable[[Scorer, Ints], pa.Table]) -> pa.Table:
        scorer, examples = self._chosen(keys)

        def chunks() -> Iterator[pa.Table]:
            with progress_bar("scoring", len(examples), "row") as bar:
                for chunk in np.split(
                    examples, range(CHUNK_EXAMPLES, len(examples), CHUNK_EXAMPLES)
                ):
                    yield work(scorer, chunk)
                    bar.update(len(chunk))

        return spooled(chunks())

    def _predictions(
        self, scorer: Scorer, chunk: Ints, threshold: float | None, reasons: int
    ) -> pa.Table:
        contents, examples = self.contents, self.examples.take(chunk)
        places = np.searchsorted(contents.trained_on, examples.fingerprints)
        in_training = contents.trained_on.take(places, mode="clip") == examples.fingerprints
        if contents.trained_until is not None and examples.cutoffs is not None:
            in_training &= examples.cutoffs < contents.trained_until
        predictions = self._predictor.predict(scorer, chunk)
        table = prediction_table(examples.keys, contents.label, predictions, in_training, threshold)
        if self._is_dated and examples.cutoffs is not None:
            table = with_cutoffs(table, examples.cutoffs)
        if contents.design.network in MULTI_INSTANCE:
            keys = self._keys[contents.plan.root.children[0].table]
            top = top_instances(self._predictor, scorer, chunk)
            table = with_instances(table, keys, top, str(contents.label.classes[1]))
        if reasons:
            # Gradients say little about the early rows of a recurrence.
            tried = (2 * reasons + SPARE_CANDIDATES) * (4 if contents.design.is_recurrent else 1)
            found = self.reasons(chunk, reasons, tried)
            table = with_reasons(table, found, reasons)
        return table


def check_options(contents: Contents, threshold: float | None, reasons: int) -> None:
    check_threshold(contents.label, threshold)
    if not 0 <= reasons <= MOST_REASONS:
        raise RelnetError(
            f"--reasons takes up to {MOST_REASONS}, not {reasons}. For more, use explain --row."
        )
