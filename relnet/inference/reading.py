"""Read all that a fitted model needs of a database, and close the database again."""

from dataclasses import dataclass

import pyarrow as pa

from relnet.features.arrays import Arrays, read_arrays
from relnet.features.examples import Examples, examples_to_score
from relnet.features.keys import read_keys
from relnet.features.loading import load_for_plan
from relnet.plan.tree import Plan
from relnet.sources.database import open_database
from relnet.sources.locate import Location


@dataclass(frozen=True)
class ScoringData:
    """A database as a model sees it."""

    arrays: Arrays
    examples: Examples
    keys: dict[str, pa.Table]  # These name the rows of each table, if they were asked for.


def read_for_scoring(
    location: Location,
    plan: Plan,
    *,
    where: str | None,
    at: str | None,
    with_keys: bool,
    memory_limit: str | None,
) -> ScoringData:
    """Read the target rows that meet `where`, with the cutoff `at`, and all that they link to."""
    with open_database(location, memory_limit, needed=plan.tables) as database:
        plan = load_for_plan(database, plan, whole_target=bool(where))
        examples = examples_to_score(database, plan, where, at)
        arrays = read_arrays(database, plan)
        keys = {}
        if with_keys:
            keys = {table: read_keys(database, plan, table) for table in plan.tables}
    return ScoringData(arrays, examples, keys)
