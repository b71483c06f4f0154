"""Musk1 and Musk2, as molecules and their conformations."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv


def musk_tables(path: Path) -> tuple[pa.Table, pa.Table]:
    lines = pyarrow.csv.read_csv(path)
    molecules = lines.group_by(["molecule_id", "is_musk"]).aggregate([]).sort_by("molecule_id")
    conformations = lines.drop_columns("is_musk").add_column(0, "id", [np.arange(len(lines)) + 1])
    return molecules, conformations
