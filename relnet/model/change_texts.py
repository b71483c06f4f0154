"""The sentences that tell what has changed since a fit, each with both figures."""

import numpy as np

from relnet.batching.encoders import Vocabulary
from relnet.errors import listing
from relnet.features.arrays import Arrays
from relnet.features.tables import CategoryArrays
from relnet.plan.tree import Edge

VALUES_SHOWN = 3


def percent(share: float) -> str:
    """Write a share so that only none is 0%, and only all is 100%."""
    if 0 < share < 0.01:
        return "under 1%"
    return "over 99%" if 0.99 < share < 1 else f"{share:.0%}"


def emptied_text(arrays: Arrays, table: str, before: str) -> str:
    """Say that a table, or a column of text, has lost its contents."""
    noun = "words or entries" if arrays.plan.tables[table].is_words else "rows"
    return f"{table} has {arrays.tables[table].n_rows:,} {noun}, and had {before} at the fit."


def unmatched_text(edge: Edge, share: float, before: str) -> str:
    """Say that the keys of a link no longer match."""
    link = edge.link
    return (
        f"{link.table}.{'+'.join(link.columns)} matches a row of {link.parent} in "
        f"{percent(share)} of the rows, and {before} at the fit."
    )


def undated_text(edge: Edge, share: float, before: str) -> str:
    """Say that the rows of a table have lost the dates without which no cutoff shows them."""
    dates = listing(map(str, edge.time_sources))
    return (
        f"{percent(share)} of the rows of {edge.table} have a date in {dates}, and {before} one "
        "at the fit."
    )


def null_text(name: str, filled: float, before: str) -> str:
    """Say that a column has lost its values."""
    return f"{name} is NULL in {percent(1 - filled)} of the rows, and was in {before} at the fit."


def unit_text(name: str, size: float, before: float) -> str:
    """Say that a column of numbers seems to be in another unit."""
    now, then = (
        np.format_float_positional(figure, 2, fractional=False, trim="-")
        for figure in (size, before)
    )
    return (
        f"{name} is typically about {now}, and was about {then} at the fit. Is it in another unit?"
    )


def new_values_text(
    name: str, category: CategoryArrays, vocabulary: Vocabulary, share: float, before: str
) -> str:
    """Say that a column of categories has none of its old values, and show some of each."""
    values = listing(category.values.drop_null()[:VALUES_SHOWN].to_pylist())
    old_values = listing(map(str, list(dict.fromkeys(vocabulary))[:VALUES_SHOWN]))
    return (
        f"{name} has new values, such as {values}. The model knows {percent(share)} of its "
        f"values, and {before}, such as {old_values}."
    )
