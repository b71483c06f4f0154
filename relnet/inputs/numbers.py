"""A column of numbers as an input."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from relnet.array_types import Floats
from relnet.inputs.base import NodeRows, NumericInput, round_to_digits

FLOAT32_DIGITS = 6


@dataclass(frozen=True)
class Number(NumericInput):
    """A number or a boolean. It is stored less `origin`, so that float32 keeps its differences."""

    kind = "number"

    origin: float

    def gather(self, rows: NodeRows) -> list[Floats]:
        n_batches, n_rows = rows.present.shape
        numbers = np.empty((n_batches, 1, n_rows), np.float32)
        rows.copy_numbers([self.column], numbers)
        return [numbers[:, 0]]

    @classmethod
    def gather_all(cls, inputs: Sequence[Self], rows: NodeRows, out: Floats) -> None:
        # A row's numbers lie side by side, so one pass over the rows fetches all of them.
        rows.copy_numbers([spec.column for spec in inputs], out)

    def values(self, rows: NodeRows) -> Floats:
        (stored,) = self.gather(rows)
        if not self.origin:
            return stored
        return round_to_digits(stored, FLOAT32_DIGITS, offset=self.origin)
