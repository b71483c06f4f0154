"""What turns a node's raw numbers and categories into inputs. Fitted on training rows only."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from relnet.features.tables import to_numpy
from relnet.schema.columns import Column

LARGEST_VOCABULARY = 20_000
OUTLIER_REACH = 20  # in units of a large ordinary deviation from the median

Vocabulary = list[str | None]


class Scales(NamedTuple):
    """A number x becomes (x - centre) * gain, and one ramp for each span between two knots."""

    centre: NDArray[np.float32]  # [numbers]
    gain: NDArray[np.float32]  # [numbers]; 0 for a number that never varied
    knots: NDArray[np.float32]  # [numbers, ramps]: where each ramp starts
    slopes: NDArray[np.float32]  # [numbers, ramps]


class Encoder(NamedTuple):
    scales: Scales
    vocabularies: list[Vocabulary]


def fit_scales(sample: NDArray[np.float32], ramps: int) -> Scales:
    """`sample` is [rows, numbers], with NaN for missing values."""
    sample = np.vstack([sample, np.full((1, sample.shape[1]), np.nan, np.float32)]).T
    median = _quantiles(sample, np.array([0.5]))
    deviation = np.abs(sample - median)
    reach = OUTLIER_REACH * _quantiles(np.where(deviation > 0, deviation, np.nan), np.array([0.9]))
    tame = np.clip(sample, median - reach, median + reach).astype(np.float64)
    filled = np.maximum(np.count_nonzero(~np.isnan(tame), axis=1), 1)
    centre = np.nansum(tame, axis=1) / filled
    spread = np.sqrt(np.nansum((tame - centre[:, None]) ** 2, axis=1) / filled)
    knots = _quantiles(tame, np.linspace(0, 1, ramps + 1))
    parts = centre, _reciprocal(spread), knots[:, :-1], _reciprocal(np.diff(knots))
    return Scales(*(part.astype(np.float32) for part in parts))


def _quantiles(rows: NDArray[np.floating], shares: NDArray[np.float64]) -> NDArray[np.floating]:
    """Like np.nanquantile along each row, which loops in Python. 0 for a row of NaN."""
    last = np.maximum(np.count_nonzero(~np.isnan(rows), axis=1) - 1, 0)
    places = (last[:, None] * shares).astype(np.intp)
    return np.nan_to_num(np.take_along_axis(np.sort(rows, axis=1), places, axis=1))


def _reciprocal(widths: NDArray[np.floating]) -> NDArray[np.floating]:
    return np.divide(1, widths, out=np.zeros_like(widths), where=widths > 1e-18)


def vocabulary_size(column: Column) -> int:
    """Fixed by the plan, so that every fold's network has the same shape."""
    return min(column.distinct + column.has_missing, LARGEST_VOCABULARY)


def fit_vocabulary(
    values: pa.Array, codes: NDArray[Any], examples: NDArray[Any], size: int
) -> Vocabulary:
    """The commonest values. One that a single example has could only memorise its label."""
    count = len(values)
    uses = np.bincount(codes, minlength=count)
    one_user = np.zeros(count, np.int32)
    one_user[codes] = examples
    shared = np.bincount(codes[one_user[codes] != examples], minlength=count) > 0
    candidates = pa.table({"value": values, "uses": uses}).filter(shared)
    ranked = candidates.sort_by([("uses", "descending"), ("value", "ascending")])
    return ranked["value"][:size].to_pylist()


def category_ids_of(values: pa.Array, vocabulary: Vocabulary) -> NDArray[np.int32]:
    """For each code, its place in the vocabulary from 1, or 0 for a value that is not in it."""
    places = pc.index_in(values, pa.array(vocabulary, pa.string()), skip_nulls=False)
    return np.append(to_numpy(places.fill_null(-1)) + 1, np.int32(0))
