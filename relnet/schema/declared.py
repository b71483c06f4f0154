"""Keys, links and exclusions as the database and the settings state them.

Every name is resolved to the letter case in which the database stores it.
"""

import logging
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import NamedTuple

from relnet.errors import RelnetError, find_name, option, suggest
from relnet.settings import Settings, TableSetting, as_list
from relnet.sources.catalog import Link, Table
from relnet.sources.database import Database

log = logging.getLogger("relnet")


class Selection(NamedTuple):
    """The tables, and the (table, column) pairs, that the user has named in an option."""

    tables: set[str]
    columns: set[tuple[str, str]]


def table_settings(database: Database, settings: Settings) -> dict[str, TableSetting]:
    """Return the settings of every table, with its declared key unless they state another."""
    resolved = {name: TableSetting(key=list(table.key)) for name, table in database.tables.items()}
    for name, setting in settings.tables.items():
        table = database.table(name)
        key = [table.column(column) for column in as_list(setting.key)]
        resolved[table.name] = TableSetting(
            key=key or list(table.key),
            kinds={table.column(column): kind for column, kind in setting.kinds.items()},
            time=_resolve_time(table, setting.time),
            known_in_advance=[table.column(column) for column in as_list(setting.known_in_advance)],
        )
    return resolved


def stated_links(
    database: Database, settings: Settings, tables: dict[str, TableSetting]
) -> list[Link]:
    """Return the database's foreign keys and the links in the settings.

    A link in the settings replaces any that the database declares on the same columns.
    """
    links = _foreign_keys(database, tables)
    for setting in settings.links:
        unresolved = Link(
            table=setting.table,
            columns=tuple(as_list(setting.columns)),
            parent=setting.parent,
            parent_columns=tuple(as_list(setting.parent_columns)),
        )
        link = _resolve_link(database, unresolved, tables)
        links = [kept for kept in links if (kept.table, kept.columns) != (link.table, link.columns)]
        links.append(link)
    return links


def selected_names(database: Database, keyword: str, patterns: list[str]) -> Selection:
    """Return what the patterns of an option match. One that matches nothing is taken for a typo."""
    selection = Selection(tables=set(), columns=set())
    if not patterns:
        return selection
    columns_by_full_name = {}
    for table in database.tables.values():
        for column in table.types:
            columns_by_full_name[f"{table.name}.{column}"] = (table.name, column)

    for pattern in patterns:
        tables = _matches(pattern, list(database.tables))
        full_names = _matches(pattern, list(columns_by_full_name)) if "." in pattern else []
        if not tables and not full_names:
            hint = _suggest_name(database, pattern, columns_by_full_name)
            raise RelnetError(
                f"{option(keyword)} '{pattern}' matches no table and no table.column. {hint}"
            )
        selection.tables.update(tables)
        selection.columns.update(columns_by_full_name[name] for name in full_names)
    return selection


def _resolve_time(table: Table, time: str | None) -> str | None:
    if time is None:
        return None
    if time.casefold() == "none":
        return "none"
    return table.column(time)


def _foreign_keys(database: Database, tables: dict[str, TableSetting]) -> list[Link]:
    """Return the links that the database declares, once each, and warn of the broken ones."""
    links = {}
    for table in database.tables.values():
        for declared in table.links:
            try:
                link = _resolve_link(database, declared, tables)
            except RelnetError as error:
                log.warning("A foreign key of %s is broken, and is not used. %s", table.name, error)
            else:
                links[link.table, link.columns, link.parent] = link
    return list(links.values())


def _resolve_link(database: Database, link: Link, tables: dict[str, TableSetting]) -> Link:
    """Resolve a link's names. One that names no parent columns refers to the parent's key."""
    child = database.table(link.table)
    parent = database.table(link.parent)
    parent_columns = link.parent_columns or as_list(tables[parent.name].key)
    if not link.columns or len(parent_columns) != len(link.columns):
        raise RelnetError(
            f"The link from {child.name} ({', '.join(link.columns)}) to {parent.name} needs as "
            "many parent_columns as columns. State both under `links` in the TOML."
        )
    return replace(
        link,
        table=child.name,
        columns=tuple(child.column(column) for column in link.columns),
        parent=parent.name,
        parent_columns=tuple(parent.column(column) for column in parent_columns),
    )


def _matches(pattern: str, names: list[str]) -> list[str]:
    """Return the name that equals the pattern, or else all that match it as a glob."""
    if exact := find_name(pattern, names):
        return [exact]
    return [name for name in names if fnmatchcase(name.casefold(), pattern.casefold())]


def _suggest_name(
    database: Database, pattern: str, columns_by_full_name: dict[str, tuple[str, str]]
) -> str:
    """Suggest table.column for a column given without its table, or else any similar name."""
    full_names = [
        full_name
        for full_name, (_, column) in columns_by_full_name.items()
        if find_name(pattern, [column])
    ]
    if full_names:
        return suggest(full_names[0], full_names)
    return suggest(pattern, [*database.tables, *columns_by_full_name])
