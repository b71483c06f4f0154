"""The indexes, triggers and views that are built on a table of SQLite.

SQLite lists no dependencies, and takes the quoted name of a column that is gone for a string. So
running a statement does not show that it is broken, and its text is searched instead.
"""

import re
from typing import NamedTuple


class Dependent(NamedTuple):
    """An index, a trigger or a view. The `table` of a view is the view itself."""

    kind: str
    name: str
    table: str
    statement: str

    def names(self, identifier: str) -> bool:
        """Tell whether the statement holds this name of a table or a column."""
        spellings = {identifier, identifier.replace('"', '""')}
        pattern = rf"(?<!\w)({'|'.join(map(re.escape, spellings))})(?!\w)"
        return re.search(pattern, self.statement, re.IGNORECASE) is not None


def dependents_of(table: str, candidates: list[Dependent]) -> list[Dependent]:
    """Return the candidates that name the table, or a view over it, in the order given."""
    relations = [table]
    for relation in relations:
        views = (c.name for c in candidates if c.kind == "view" and c.names(relation))
        relations += [view for view in views if view not in relations]
    return [candidate for candidate in candidates if any(map(candidate.names, relations))]
