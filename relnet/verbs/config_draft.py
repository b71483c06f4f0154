"""A TOML file that states what `inspect` found, for the user to edit."""

import json
from pathlib import Path

from relnet.errors import RelnetError
from relnet.schema.schema import Schema
from relnet.settings import Settings, as_list
from relnet.sources.catalog import Link
from relnet.sources.output_files import check_destination, replacing


def _toml(value: object) -> str:
    """TOML spells strings, numbers and lists as JSON does."""
    return json.dumps(value, ensure_ascii=False)


def link_line(link: Link) -> str:
    fields = ("table", "columns", "parent", "parent_columns")
    return "{ " + ", ".join(f"{field} = {_toml(getattr(link, field))}" for field in fields) + " },"


def write_config(schema: Schema, settings: Settings, doubtful: list[Link], path: Path) -> None:
    if path.exists():
        raise RelnetError(f"{path} exists, and is left as it is. Give --write-config another name.")
    check_destination(path, "--write-config")
    lines, defaults = [], Settings()
    for name in Settings.__struct_fields__:
        if name not in ("links", "tables") and (value := getattr(settings, name)) != getattr(
            defaults, name
        ):
            lines.append(f"{'class' if name == 'label' else name} = {_toml(value)}")
    lines += ["", "# To cut a link, add its column to `ignore`.", "links = ["]
    lines += [
        f"  {link_line(link)}{'' if link.declared else ' # inferred'}" for link in schema.links
    ]
    lines += [f"  # {link_line(link)} # doubtful" for link in doubtful] + ["]"]
    for name, stated in schema.stated.items():
        if not schema.exclusion(name):
            lines += ["", f"[tables.{_toml(name)}]", f"key = {_toml(schema.key(name))}"]
            lines += [f"time = {_toml(stated.time)}"] * bool(stated.time)
            lines += [f"known_in_advance = {_toml(as_list(stated.known_in_advance))}"] * bool(
                stated.known_in_advance
            )
            for column in schema.columns(name).values():
                kind = stated.kinds.get(column.name)
                line = f"kinds.{_toml(column.name)} = {_toml(kind or column.kind)}"
                lines.append(line if kind else f"# {line}")
    with replacing(path) as draft:
        draft.write_text("\n".join(lines).lstrip() + "\n", encoding="utf-8")
