"""SQLite types values, not columns. No value may change on its way into DuckDB."""

import numpy as np
import pytest
from databases import rows, write_sqlite

from relnet.sources.database import open_database

PI = 3.141592653589793


@pytest.mark.parametrize("run_length", [3, 2000, 130_000])
@pytest.mark.parametrize(
    ("early", "late", "expected"),
    [
        (1, 2.5, (1.0, 2.5)),
        (PI, "NA", ("3.1415926535897931", "NA")),
        ("NA", PI, ("NA", "3.1415926535897931")),
        (None, "text", (None, "text")),
        (None, PI, (None, PI)),
        (2**62 + 1, 0.5, (str(2**62 + 1), "0.5")),
        (0.5, 2**62 + 1, ("0.5", str(2**62 + 1))),
    ],
)
def test_a_late_change_of_type(early, late, expected, run_length):
    path = write_sqlite("t.db", {"t(x)": rows(np.array([early] * run_length + [late], object))})
    with open_database(path) as database:
        database.load("t", ["x"])
        found = database.rows("SELECT x FROM t")
    assert len(found) == run_length + 1
    assert (found[0][0], found[-1][0]) == expected
