"""What every input can do, and what it may ask of the rows that it is gathered from.

A node of the plan holds a list of inputs. Batching, the network, the leak check, explanations and
the model file all iterate over that list, and know nothing of the single kinds. An input's fields
are everything that gives it its meaning, and the model file stores them under their names.
"""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Protocol, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from relnet.array_types import Floats, Ints, Mask
from relnet.sources.database import Database

# The last case is for the cutoff's own column, which an example always knows.
Visibility = Literal["always", "before_cutoff", "up_to_cutoff"]
Statistic = Literal["sum", "count", "min", "max", "mean"]

# Indexes some rows of a [batches, rows] array, by their batches and their positions in them.
RowIndex = tuple[Ints, ...]

LONGEST_SHOWN_VALUE = 60


class SetRows(Protocol):
    """For each row of a node, the visible rows of one set below it. Arrays are [batches, rows]."""

    @property
    def sizes(self) -> Ints:
        """The exact number of visible rows, however many of them the batch holds."""

    def timestamps(self, end: Literal["first", "last"]) -> Ints:
        """Return the time of the first or the last row, or POS_INF_TIME if there is none."""

    def statistic(self, name: Statistic, column: str, latest_rows: int | None = None) -> Floats:
        """Return an exact statistic of a column's stored values, over all or the latest rows."""


class NodeRows(Protocol):
    """The rows of one node in some batches. Arrays are [batches, rows]."""

    @property
    def present(self) -> Mask:
        """Whether each row exists. Padding does not, nor does a row that a link fails to name."""

    @property
    def cutoffs(self) -> Ints:
        """The cutoff of the example that each row serves."""

    @property
    def n_later(self) -> Ints:
        """In an ordered set, the number of visible rows after each row."""

    def copy_numbers(self, columns: Sequence[str], out: Floats) -> None:
        """Write the stored values of some number columns to `out`, [batches, columns, rows]."""

    def timestamps(self, column: str, visibility: Visibility) -> Ints:
        """Return a date column, with POS_INF_TIME where it is NULL or the cutoff hides it."""

    def codes(self, column: str) -> Ints:
        """Return a category column, as positions in `category_values`."""

    def category_values(self, column: str) -> pa.Array:
        """Return the distinct values of a category column, without differences of spelling."""

    def spellings(self, column: str) -> pa.Array:
        """Return each value of a category column as the database spells it."""

    def set_below(self, path: str) -> SetRows:
        """Return the set that the node at `path` holds for each of these rows."""


@dataclass(frozen=True)
class Input(ABC):
    """One thing that the network is told about a node's row."""

    kind: ClassVar[str]  # The model file knows the class by this name.
    # A reason that names a row shows the inputs that describe it, but not those that place it.
    describes_row: ClassVar[bool] = True
    # An input that asks `SetRows` for a statistic needs running totals of the set at its path.
    reads_statistics: ClassVar[bool] = False

    path: str  # This is the node that the input describes: its own, or a set below it.
    table: str
    column: str  # This is empty for an input that describes a whole row or set.

    @property
    def feature(self) -> Hashable:
        """Inputs with the same feature are explained as one, by the first of them."""
        return self

    @property
    def source(self) -> str:
        """The column or table that the input comes from, as the option `ignore` takes it."""
        return f"{self.table}.{self.column}" if self.column else self.table

    def create_tables(self, database: Database) -> None:  # noqa: B027
        """Make the tables that the input reads and that the database does not have."""

    def name(self, start: str) -> str:
        """Return the input's name, as it is seen from the node at the path `start`."""
        parts = [relative_path(self.path, start), self.column]
        return ".".join(part for part in parts if part)

    @abstractmethod
    def texts(self, rows: NodeRows, index: RowIndex) -> pa.Array:
        """Return the input's value in some of the rows, as a user would write it."""


@dataclass(frozen=True)
class Exists(Input):
    """Whether the row is there at all. It also serves as the bias of the layer that reads it."""

    kind = "exists"
    describes_row = False

    may_be_absent: bool  # A row that every owner has adds no input to its owner's.

    def name(self, start: str) -> str:
        return f"has {relative_path(self.path, start)}"

    def texts(self, rows: NodeRows, index: RowIndex) -> pa.Array:
        return pa.array(np.where(rows.present[index], "yes", "no"))


@dataclass(frozen=True)
class NumericInput(Input):
    """An input that a batch holds as `width` raw numbers, which the network scales."""

    has_missing: bool  # The network then gets a flag that says where the number is missing.

    @property
    def width(self) -> int:
        return 1

    @abstractmethod
    def gather(self, rows: NodeRows) -> list[Floats]:
        """Return `width` arrays of raw numbers, with NaN where one is missing or hidden."""

    @classmethod
    def gather_all(cls, inputs: Sequence[Self], rows: NodeRows, out: Floats) -> None:
        """Write several inputs of this kind to `out`, which is [batches, their widths, rows]."""
        arrays = (array for spec in inputs for array in spec.gather(rows))
        for position, array in enumerate(arrays):
            out[:, position] = array

    def values(self, rows: NodeRows) -> Floats:
        """Return the input's value in the user's units."""
        return self.gather(rows)[0]

    def value_name(self, start: str) -> str:
        """Return the name of the quantity that `values` gives."""
        return self.name(start)

    def format_value(self, value: np.floating[Any]) -> str:
        """Write one of `values` as text."""
        return np.format_float_positional(value, trim="-")

    def texts(self, rows: NodeRows, index: RowIndex) -> pa.Array:
        values = pa.array(self.values(rows)[index], from_pandas=True)
        return values.cast(pa.string()).fill_null("NULL")


@dataclass(frozen=True)
class CategoricalInput(Input):
    """An input that a batch holds as a position in a vocabulary, or as 0 for any other value."""

    # The spread of the initial vectors. It has no say in a fitted model.
    embedding_std: ClassVar[float] = 0.3

    vocabulary_size: int  # The plan fixes it, so that every fold's network has the same shape.
    encoding: Literal["one_hot", "embedding"]

    def values(self, rows: NodeRows) -> pa.Array:
        """Return the value that each code stands for, as a vocabulary holds it."""
        return rows.category_values(self.column)

    def codes(self, rows: NodeRows) -> Ints:
        """Return the input's value, as codes that `spell` turns into text."""
        return rows.codes(self.column)

    def spell(self, rows: NodeRows, codes: Ints) -> pa.Array:
        """Write some codes as the database spells their values."""
        # A row that does not exist has the code just past the last value.
        spellings = pa.concat_arrays([rows.spellings(self.column), pa.nulls(1, pa.string())])
        shortened = pc.utf8_slice_codeunits(spellings.take(codes), 0, LONGEST_SHOWN_VALUE)
        return shortened.fill_null("NULL")

    def texts(self, rows: NodeRows, index: RowIndex) -> pa.Array:
        return self.spell(rows, self.codes(rows)[index])


def relative_path(path: str, start: str) -> str:
    """Return the part of a path that comes after the node at `start`."""
    return path.removeprefix(start).removeprefix("/")


def round_to_digits(numbers: Floats, digits: int, offset: float | Floats = 0.0) -> Floats:
    """Return numbers + offset, with as many decimals as `digits` significant ones of `numbers`."""
    magnitude = np.floor(np.log10(np.abs(np.nan_to_num(numbers)) + 1e-30, dtype=np.float64))
    scale = 10 ** np.clip(digits - 1 - magnitude, 0, 20)
    return np.round((numbers.astype(np.float64) + offset) * scale) / scale
