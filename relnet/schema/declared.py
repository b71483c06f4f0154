"""Keys, links and exclusions as the database and the settings state them, in stored spellings."""

import logging
from dataclasses import replace
from fnmatch import fnmatchcase

from relnet.errors import RelnetError, find_name, suggest
from relnet.settings import Settings, TableSetting, as_list
from relnet.sources.catalog import Link
from relnet.sources.database import Database

log = logging.getLogger("relnet")


def table_settings(database: Database, settings: Settings) -> dict[str, TableSetting]:
    resolved = {name: TableSetting(key=list(t.key)) for name, t in database.tables.items()}
    for name, setting in settings.tables.items():
        table = database.table(name)
        untimed = setting.time is None or setting.time.casefold() == "none"
        resolved[table.name] = TableSetting(
            key=[table.column(c) for c in as_list(setting.key)] or list(table.key),
            kinds={table.column(c): kind for c, kind in setting.kinds.items()},
            time=(setting.time and "none") if untimed else table.column(str(setting.time)),
            known_in_advance=[table.column(c) for c in as_list(setting.known_in_advance)],
        )
    return resolved


def stated_links(
    database: Database, settings: Settings, tables: dict[str, TableSetting]
) -> list[Link]:
    """A link in the settings replaces one that the database declares on the same columns."""
    links = {}
    for table in database.tables.values():
        for link in table.links:
            try:
                resolved = _resolve(database, link, tables)
                links[resolved.table, resolved.columns, resolved.parent] = resolved
            except RelnetError as error:
                log.warning("A foreign key of %s is broken, and is not used. %s", table.name, error)
    for given in settings.links:
        columns, parent_columns = as_list(given.columns), as_list(given.parent_columns)
        link = Link(given.table, tuple(columns), given.parent, tuple(parent_columns))
        link = _resolve(database, link, tables)
        links = {key: kept for key, kept in links.items() if key[:2] != (link.table, link.columns)}
        links[link.table, link.columns, link.parent] = link
    return list(links.values())


def _resolve(database: Database, link: Link, tables: dict[str, TableSetting]) -> Link:
    child, parent = database.table(link.table), database.table(link.parent)
    referenced = link.parent_columns or as_list(tables[parent.name].key)
    if not link.columns or len(referenced) != len(link.columns):
        raise RelnetError(
            f"The link from {child.name} ({', '.join(link.columns)}) to {parent.name} needs as "
            "many parent_columns as columns. State both under `links` in the TOML."
        )
    return replace(
        link,
        table=child.name,
        columns=tuple(map(child.column, link.columns)),
        parent=parent.name,
        parent_columns=tuple(map(parent.column, referenced)),
    )


def ignored_names(database: Database, patterns: list[str]) -> tuple[set[str], set[tuple[str, str]]]:
    """The tables and the columns that --ignore names. A pattern that names nothing is a typo."""
    if not patterns:
        return set(), set()
    columns = {f"{t.name}.{c}": (t.name, c) for t in database.tables.values() for c in t.types}
    ignored_tables: set[str] = set()
    ignored_columns: set[tuple[str, str]] = set()
    for pattern in patterns:
        tables = _matches(pattern, list(database.tables))
        found = _matches(pattern, list(columns)) if "." in pattern else []
        if not tables and not found:
            owners = [full for full, (_, column) in columns.items() if find_name(pattern, [column])]
            hint = suggest(owners[0] if owners else pattern, owners or [*database.tables, *columns])
            raise RelnetError(f"--ignore '{pattern}' matches no table and no table.column. {hint}")
        ignored_tables.update(tables)
        ignored_columns.update(columns[name] for name in found)
    return ignored_tables, ignored_columns


def _matches(pattern: str, names: list[str]) -> list[str]:
    if exact := find_name(pattern, names):
        return [exact]
    return [name for name in names if fnmatchcase(name.casefold(), pattern.casefold())]
