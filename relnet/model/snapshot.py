"""A model, with all that it needs of one database read in."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import Any

import numpy as np
import pyarrow as pa

from relnet.array_types import Floats, Ints, Mask
from relnet.batching.walk import Walker
from relnet.errors import RelnetError, option, verb
from relnet.explaining.ablation import Explainer
from relnet.explaining.explain import explain_row
from relnet.explaining.explanation import Explanation
from relnet.explaining.reasons import find_reasons
from relnet.features.examples import Examples
from relnet.features.keys import KeyIndex
from relnet.features.store import spooled
from relnet.inference.predictor import Predictor
from relnet.inference.reading import ScoringData
from relnet.inference.scorer import Scorer
from relnet.model.artifact import ModelArtifact
from relnet.model.influence import Influence, sampled_examples
from relnet.model.outputs import prediction_table, with_columns, with_cutoffs, with_reasons
from relnet.network.network import Network
from relnet.progress import progress_bar

CHUNK_EXAMPLES = 131_072
# Up to the first number of keys are scored in batches of the second, which compile only once.
FEW_EXAMPLES = 500
SMALL_BATCH_SIZE = 32
MAX_REASONS = 20
SPARE_CANDIDATES = 3


class Snapshot:
    """A database as `Model.open` read it, whose rows can be scored within milliseconds.

    It holds no lock on the database, and sees no later change.

    Examples
    --------
    >>> snapshot = relnet.load("model.relnet").open("musk1.db")
    >>> len(snapshot.predict([1, 2, 3]))
    3
    """

    def __init__(
        self, artifact: ModelArtifact, network: Network, data: ScoringData, shows_cutoffs: bool
    ) -> None:
        self.artifact = artifact
        self.data = data
        self._network = network
        self._shows_cutoffs = shows_cutoffs
        config = artifact.config
        self._walker = Walker(data.arrays, data.examples, config.max_rows, config.max_latest_rows)
        self._predictor = Predictor(network, artifact.ensemble, data.arrays)

    def predict(
        self, keys: Any = None, *, threshold: float | None = None, reasons: int = 0
    ) -> pa.Table:
        """Score some of the target's rows, or all of them.

        Parameters
        ----------
        keys : sequence or table, optional
            Values of the target's key, tuples for a composite key, or a table with its columns.
        threshold : float, optional
            Predict positive from this probability.
        reasons : int, default: 0
            Add this many of each row's strongest reasons.

        Returns
        -------
        pyarrow.Table
            One row for each key, in the columns of `relnet.predict`.

        Examples
        --------
        >>> snapshot = relnet.load("model.relnet").open("musk1.db")
        >>> snapshot.predict([3, 1])["id"].to_pylist()
        [3, 1]
        """
        check_prediction_options(self.artifact, threshold, reasons)
        return self._in_chunks(keys, partial(self._predict, threshold=threshold, n_reasons=reasons))

    def embed(self, keys: Any = None) -> pa.Table:
        """Return the vectors from which the predictions of some rows, or of all, are made.

        Parameters
        ----------
        keys : sequence or table, optional
            Values of the target's key, tuples for a composite key, or a table with its columns.

        Returns
        -------
        pyarrow.Table
            Each row's key, and as `embedding` the last hidden layers of all members, side by side.

        Examples
        --------
        >>> relnet.load("model.relnet").open("musk1.db").embed([1]).column_names
        ['id', 'embedding']
        """
        return self._in_chunks(keys, self._embed)

    def scores(self, keys: Any) -> Floats:
        """Return the predictions for some rows as one array, without their keys.

        Parameters
        ----------
        keys : sequence or table
            Values of the target's key, tuples for a composite key, or a table with its columns.

        Returns
        -------
        ndarray
            For each key, the probability of each class, or a value with its lower and upper bound.

        Examples
        --------
        >>> relnet.load("model.relnet").open("musk1.db").scores([1, 2, 3]).shape
        (3, 2)
        """
        return self._predictor.predict(*self._find(keys))

    def explain(self, key: Any) -> Explanation:
        """Find the linked rows and the values that moved one prediction most.

        Parameters
        ----------
        key : value or tuple
            The key of a row of the target.

        Returns
        -------
        Explanation
            Its `row` holds the prediction and the reasons.

        Examples
        --------
        >>> relnet.load("model.relnet").open("musk1.db").explain(1).row.key
        '1'
        """
        example = self.data.examples.take(self._key_index.find([key]))
        (prediction,) = self.predict([key]).drop_columns(example.keys.column_names).to_pylist()
        return explain_row(self.explainer, example, prediction)

    @cached_property
    def explainer(self) -> Explainer:
        """The model and the data, as explanations use them."""
        return Explainer(self._network, self.artifact.ensemble, self.data)

    @cached_property
    def influence(self) -> Influence:
        """The model on a sample of the rows, as the checks of its inputs use it."""
        examples = sampled_examples(len(self.data.examples))
        scorer = Scorer(self._network, self._walker, examples)
        return Influence(self._predictor, scorer, examples, self.artifact.held_out.predictions)

    @cached_property
    def _key_index(self) -> KeyIndex:
        return KeyIndex(self.data.examples.keys, f"the rows of {self.artifact.plan.target}")

    @cached_property
    def _small_batch_scorer(self) -> Scorer:
        """A scorer whose small batches fit any row, so that no later call waits to compile."""
        all_examples = np.arange(len(self.data.examples))
        return Scorer(self._network, self._walker, all_examples, SMALL_BATCH_SIZE)

    def _find(self, keys: Any) -> tuple[Scorer, Ints]:
        """Return a scorer for the examples that have these keys, and their positions."""
        if keys is None:
            positions = np.arange(len(self.data.examples))
        else:
            positions = self._key_index.find(keys)
            if len(positions) <= FEW_EXAMPLES:
                return self._small_batch_scorer, positions
        return Scorer(self._network, self._walker, np.unique(positions)), positions

    def _in_chunks(self, keys: Any, make_table: Callable[[Scorer, Ints], pa.Table]) -> pa.Table:
        scorer, positions = self._find(keys)
        chunk_starts = range(CHUNK_EXAMPLES, len(positions), CHUNK_EXAMPLES)

        def tables() -> Iterator[pa.Table]:
            with progress_bar("scoring", len(positions), "row") as bar:
                for chunk in np.split(positions, chunk_starts):
                    yield make_table(scorer, chunk)
                    bar.update(len(chunk))

        return spooled(tables())

    def _embed(self, scorer: Scorer, positions: Ints) -> pa.Table:
        vectors = self._predictor.embed(scorer, positions)
        lists = pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1])
        return with_columns(self.data.examples.keys.take(positions), {"embedding": lists})

    def _predict(
        self, scorer: Scorer, positions: Ints, threshold: float | None, n_reasons: int
    ) -> pa.Table:
        architecture = self.artifact.architecture
        examples = self.data.examples.take(positions)
        table = prediction_table(
            examples.keys,
            self.artifact.ensemble.task,
            self._predictor.predict(scorer, positions),
            self._is_in_training(examples),
            threshold,
        )
        if self._shows_cutoffs and examples.cutoffs is not None:
            table = with_cutoffs(table, examples.cutoffs)
        extra = architecture.extra_columns(
            self._predictor, scorer, positions, table, self.data.keys
        )
        table = with_columns(table, extra)
        if n_reasons:
            n_candidates = 2 * n_reasons + SPARE_CANDIDATES
            n_candidates *= architecture.reason_candidates_factor
            reasons = find_reasons(self.explainer, examples, n_reasons, n_candidates)
            table = with_reasons(table, reasons, n_reasons)
        return table

    def _is_in_training(self, examples: Examples) -> Mask:
        is_in_training = self.artifact.has_learned_from(examples.fingerprints)
        if self.artifact.trained_until is not None and examples.cutoffs is not None:
            is_in_training &= examples.cutoffs < self.artifact.trained_until
        return is_in_training


def check_prediction_options(
    artifact: ModelArtifact, threshold: float | None, n_reasons: int
) -> None:
    """Refuse a threshold or a number of reasons that this model cannot give."""
    artifact.ensemble.task.check_threshold(threshold)
    if not 0 <= n_reasons <= MAX_REASONS:
        raise RelnetError(
            f"{option('reasons')} takes up to {MAX_REASONS}, not {n_reasons}. "
            f"For more, use {verb('explain')} with {option('row')}."
        )
