"""Each table's class as seen from the target, in Blockeel and Uwents's terms."""

from relnet.schema.schema import Schema
from relnet.sources.catalog import Link


def table_classes(schema: Schema, target: str, links: list[Link]) -> dict[str, list[str]]:
    """S1, S01 or Sn for each way in which a table is linked to the target, and otherwise Su.

    A table across a junction counts as Sn.
    """
    found: dict[str, set[str]] = {
        name: set() for name in schema.database.tables if not schema.exclusion(name)
    }
    links = [link for link in links if link.table in found and link.parent in found]
    for link in links:
        if link.table == target:
            found[link.parent].add(schema.counts(link).upward)
        if link.parent == target:
            found[link.table].add(schema.counts(link).downward)
            if schema.is_junction(link.table):
                for across in links:
                    if across.table == link.table and across != link:
                        found[across.parent].add("Sn")
    order = ["S1", "S01", "Sn"]
    return {
        name: sorted(classes, key=order.index) or ["Su"]
        for name, classes in found.items()
        if classes or name != target
    }
