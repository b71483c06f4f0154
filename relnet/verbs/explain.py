"""Show what a model's predictions rest on."""

from datetime import date
from pathlib import Path
from typing import Any

from relnet.model.explanation import Explanation
from relnet.model.model import Model, as_model
from relnet.sources.locate import DatabaseLike, find_database


def explain(
    database: DatabaseLike = None,
    model: Model | str | Path = "model.relnet",
    *,
    row: Any = None,
    at: str | date | None = None,
    memory_limit: str | None = None,
) -> Explanation:
    """Which columns and paths matter; or with `row`, a key, what moved that prediction."""
    location = find_database(database)
    return as_model(model).explain(location, row=row, at=at, memory_limit=memory_limit)
