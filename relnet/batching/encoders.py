"""What turns a node's raw numbers and categories into inputs. It sees training rows only."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from relnet.array_types import Floats, Ints
from relnet.batching.packing import Packer
from relnet.batching.rows import VisitRows
from relnet.batching.walk import Visit, Walker
from relnet.features.tables import to_numpy

# Encoders are fitted on a sample of about this many rows, and of at most this many inputs.
SAMPLED_ROWS = 1_000_000
SAMPLED_INPUTS = 30_000_000
SCALED_ROWS_PER_NODE = 10_000
# A number is clipped to this many large ordinary deviations from its median before it is scaled.
MAX_DEVIATIONS = 20

Vocabulary = list[str | None]


class Scales(NamedTuple):
    """A number x becomes (x - mean) * inv_std, and a piecewise-linear input for each bin."""

    mean: NDArray[np.float32]  # [numbers]
    inv_std: NDArray[np.float32]  # [numbers]. This is 0 for a number that never varied.
    bin_starts: NDArray[np.float32]  # [numbers, bins]
    inv_bin_widths: NDArray[np.float32]  # [numbers, bins]


class Encoder(NamedTuple):
    """The scales of a node's numeric inputs, and a vocabulary for each categorical one."""

    scales: Scales
    vocabularies: list[Vocabulary]


def sample_walk(walker: Walker, examples: Ints, max_examples: int) -> Visit:
    """Walk once from some of the examples, evenly spaced."""
    stride = -(-len(examples) // max(max_examples, 1))
    return walker.walk(examples[None, ::stride])


def fit_encoders(
    walker: Walker, training: Ints, packer: Packer, n_bins: dict[str, int]
) -> dict[str, Encoder]:
    """Fit each node's encoder on the rows that some training examples reach."""
    n_rows = min(SAMPLED_ROWS, SAMPLED_INPUTS / packer.inputs_per_row)
    walk = sample_walk(walker, training, int(n_rows / packer.rows_per_example))
    encoders = {}
    for visit in walk.descend():
        rows = VisitRows(walker.arrays, visit)
        numbers = rows.numbers().mT[rows.present]
        stride = 1 + len(numbers) // SCALED_ROWS_PER_NODE
        scales = fit_scales(numbers[::stride], n_bins[visit.node.path])
        example_ids = visit.example_ids[rows.present]
        vocabularies = []
        for spec in visit.node.categorical_inputs:
            values = spec.values(rows)
            codes = spec.codes(rows)[rows.present]
            vocabularies.append(fit_vocabulary(values, codes, example_ids, spec.vocabulary_size))
        encoders[visit.node.path] = Encoder(scales, vocabularies)
    return encoders


def scales_of(encoders: dict[str, Encoder]) -> dict[str, Scales]:
    """Return the part of the encoders that a compiled program takes."""
    return {path: encoder.scales for path, encoder in encoders.items()}


def fit_scales(sample: NDArray[np.float32], n_bins: int) -> Scales:
    """Fit scales to [rows, numbers], which has NaN for missing values and may have no rows."""
    missing_row = np.full((1, sample.shape[1]), np.nan, np.float32)
    numbers = np.vstack([sample, missing_row]).T
    median = _quantiles(numbers, np.array([0.5]))
    deviations = np.abs(numbers - median)
    large_deviation = _quantiles(np.where(deviations > 0, deviations, np.nan), np.array([0.9]))
    limit = MAX_DEVIATIONS * large_deviation
    clipped = np.clip(numbers, median - limit, median + limit).astype(np.float64)

    n_filled = np.maximum(np.count_nonzero(~np.isnan(clipped), axis=1), 1)
    mean = np.nansum(clipped, axis=1) / n_filled
    std = np.sqrt(np.nansum((clipped - mean[:, None]) ** 2, axis=1) / n_filled)
    bin_edges = _quantiles(clipped, np.linspace(0, 1, n_bins + 1))
    return Scales(
        mean=mean.astype(np.float32),
        inv_std=_reciprocal(std).astype(np.float32),
        bin_starts=bin_edges[:, :-1].astype(np.float32),
        inv_bin_widths=_reciprocal(np.diff(bin_edges)).astype(np.float32),
    )


def fit_vocabulary(values: pa.Array, codes: Ints, example_ids: Ints, size: int) -> Vocabulary:
    """Return the commonest values. One that a single example has could only memorise its label."""
    uses = np.bincount(codes, minlength=len(values))
    one_user = np.zeros(len(values), np.int32)
    one_user[codes] = example_ids
    is_shared = np.bincount(codes[one_user[codes] != example_ids], minlength=len(values)) > 0
    candidates = pa.table({"value": values, "uses": uses}).filter(is_shared)
    ranked = candidates.sort_by([("uses", "descending"), ("value", "ascending")])
    return ranked["value"][:size].to_pylist()


def category_ids_of(values: pa.Array, vocabulary: Vocabulary) -> NDArray[np.int32]:
    """Return for each code its position in the vocabulary from 1, or 0 if it is not in it."""
    positions = pc.index_in(values, pa.array(vocabulary, pa.string()), skip_nulls=False)
    # The last code is that of a row that does not exist.
    return np.append(to_numpy(positions.fill_null(-1)) + 1, np.int32(0))


def _quantiles(rows: Floats, levels: Floats) -> Floats:
    """Return quantiles along each row, and 0 for a row of NaN. np.nanquantile loops in Python."""
    last = np.maximum(np.count_nonzero(~np.isnan(rows), axis=1) - 1, 0)
    positions = (last[:, None] * levels).astype(np.intp)
    return np.nan_to_num(np.take_along_axis(np.sort(rows, axis=1), positions, axis=1))


def _reciprocal(widths: Floats) -> Floats:
    return np.divide(1, widths, out=np.zeros_like(widths), where=widths > 1e-18)
