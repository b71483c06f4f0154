"""A TOML file that states what `inspect` found, for the user to edit."""

import json
from pathlib import Path

from relnet.errors import RelnetError, option
from relnet.schema.schema import Schema
from relnet.settings import SETTING_OPTIONS, Settings, TableSetting, as_list
from relnet.sources.catalog import Link
from relnet.sources.output_files import check_destination, replacing


def write_config(
    schema: Schema, settings: Settings, doubtful: list[Link], path: Path, skipped: set[str]
) -> None:
    """Write the settings, the links, and each table's key and kinds to a new TOML file.

    The `skipped` tables cannot be read, and get no section.
    """
    if path.exists():
        raise RelnetError(
            f"{path} exists, and is left as it is. Give {option('write_config')} another name."
        )
    check_destination(path, option("write_config"))

    sections = [_setting_lines(settings), _link_lines(schema, doubtful)]
    for table, stated in schema.stated.items():
        if not schema.exclusion(table) and table not in skipped:
            sections.append(_table_lines(schema, table, stated))
    text = "\n\n".join("\n".join(lines) for lines in sections if lines)
    with replacing(path) as draft:
        draft.write_text(text + "\n", encoding="utf-8")


def link_line(link: Link) -> str:
    """Return a link as an entry of the TOML array `links`."""
    fields = ("table", "columns", "parent", "parent_columns")
    pairs = [f"{field} = {_toml(getattr(link, field))}" for field in fields]
    return "{ " + ", ".join(pairs) + " },"


def _setting_lines(settings: Settings) -> list[str]:
    """State the settings that differ from their defaults, but for those with their own sections."""
    lines = []
    for setting in SETTING_OPTIONS:
        value = getattr(settings, setting.field)
        if setting.field not in ("links", "tables") and value != setting.default:
            key = "class" if setting.field == "label" else setting.field
            lines.append(f"{key} = {_toml(value)}")
    return lines


def _link_lines(schema: Schema, doubtful: list[Link]) -> list[str]:
    lines = ["# To cut a link, add its column to `ignore`.", "links = ["]
    for link in schema.links:
        remark = "" if link.declared else " # inferred"
        if link.of_type:
            # A stated link would hold for the rows of every type.
            lines.append(f"  # {link} (inferred)")
        else:
            lines.append(f"  {link_line(link)}{remark}")
    for link in doubtful:
        lines.append(f"  # {link_line(link)} # doubtful")
    lines.append("]")
    return lines


def _table_lines(schema: Schema, table: str, stated: TableSetting) -> list[str]:
    """State one table. A kind that relnet has only guessed is commented out."""
    lines = [f"[tables.{_toml(table)}]", f"key = {_toml(schema.key(table))}"]
    if stated.time:
        lines.append(f"time = {_toml(stated.time)}")
    if stated.known_in_advance:
        lines.append(f"known_in_advance = {_toml(as_list(stated.known_in_advance))}")
    for column in schema.columns(table).values():
        key = f"kinds.{_toml(column.name)}"
        if column.name in stated.kinds:
            lines.append(f"{key} = {_toml(stated.kinds[column.name])}")
        else:
            lines.append(f"# {key} = {_toml(column.kind)}")
    return lines


def _toml(value: object) -> str:
    """Format a string, a number or a list, which TOML writes as JSON does."""
    return json.dumps(value, ensure_ascii=False)
