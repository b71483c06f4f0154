"""Each table's class as seen from the target, in Blockeel and Uwents's terms."""

from relnet.schema.schema import Schema
from relnet.sources.catalog import Link

CLASS_ORDER = ("S1", "S01", "Sn")


def table_classes(schema: Schema, target: str, links: list[Link]) -> dict[str, list[str]]:
    """Return S1, S01 or Sn for each way in which a table is linked to the target, or else Su.

    A table across a junction counts as Sn. The target is listed only if it is linked to itself.
    """
    classes: dict[str, set[str]] = {
        table: set() for table in schema.database.tables if not schema.exclusion(table)
    }
    links = [link for link in links if link.table in classes and link.parent in classes]
    for link in links:
        if link.table == target:
            classes[link.parent].add(schema.counts(link).upward)
        if link.parent == target:
            classes[link.table].add(schema.counts(link).downward)
            for table in _tables_across_junction(schema, link, links):
                classes[table].add("Sn")

    ordered = {}
    for table, cardinalities in classes.items():
        if cardinalities:
            ordered[table] = sorted(cardinalities, key=CLASS_ORDER.index)
        elif table != target:
            ordered[table] = ["Su"]
    return ordered


def _tables_across_junction(schema: Schema, link: Link, links: list[Link]) -> list[str]:
    """Return the other parents of a link's child, if that child is a junction."""
    if not schema.is_junction(link.table):
        return []
    return [other.parent for other in links if other.table == link.table and other != link]
