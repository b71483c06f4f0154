"""Musk1 and Musk2, as molecules and their conformations."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv


class MuskTables(NamedTuple):
    """The labelled molecules, and the conformations that each can take."""

    molecules: pa.Table
    conformations: pa.Table


def musk_tables(path: Path) -> MuskTables:
    """Split a CSV file with a line for each conformation into the two tables."""
    lines = pyarrow.csv.read_csv(path)
    molecules = lines.group_by(["molecule_id", "is_musk"]).aggregate([]).sort_by("molecule_id")
    conformation_ids = np.arange(len(lines)) + 1
    conformations = lines.drop_columns("is_musk").add_column(0, "id", [conformation_ids])
    return MuskTables(molecules, conformations)
