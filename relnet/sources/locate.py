"""Find the user's database, and tell its kind by its first bytes."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, cast

from duckdb import DuckDBPyConnection

from relnet.errors import RelnetError, listing, suggest
from relnet.sources.folder import table_files

if TYPE_CHECKING:
    from sqlalchemy import URL

Location: TypeAlias = "Path | URL | DuckDBPyConnection | Mapping[str, Any]"
DatabaseLike: TypeAlias = "str | Location | None"
FileKind = Literal["sqlite", "duckdb"]


def file_kind(path: Path) -> FileKind | None:
    if not path.is_file():
        return None
    with path.open("rb") as file:
        head = file.read(16)
    if head == b"SQLite format 3\0":
        return "sqlite"
    return "duckdb" if head[8:12] == b"DUCK" else None


def find_database(given: DatabaseLike) -> Location:
    """What was given, else RELNET_DB, else the one database file in the current folder."""
    if isinstance(given, DuckDBPyConnection | Mapping) or hasattr(given, "drivername"):
        return cast(Location, given)
    if not isinstance(given, str | os.PathLike | None):
        raise RelnetError(
            f"A {type(given).__name__} is not a database. Give a path, a URL, a DuckDB "
            "connection, or a dict of tables by name."
        )
    given = given or os.environ.get("RELNET_DB")
    if not given:
        return _only_database_here()
    text = re.sub("^(sqlite|duckdb):///", "", os.fspath(given))
    if re.search(r"://|^\w\w+:/.*@|password\s*=", text):
        return _parse_url(text)
    path = Path(text).expanduser()
    if not path.exists():
        nearby = _databases_in(path.parent) if path.parent.is_dir() else []
        hint = suggest(str(path), map(str, nearby)) or "Check the path."
        raise RelnetError(f"There is no database at {path}. {hint}")
    if not os.access(path, os.R_OK):
        raise RelnetError(f"{path} cannot be read. Check its permissions.")
    if path.is_file() and path.stat().st_size == 0:
        raise RelnetError(f"{path}: the file is empty. Copy or download it again.")
    if path.is_dir() and not table_files(path):
        raise RelnetError(
            f"The folder {path} holds no CSV or Parquet files. Name a database in it."
        )
    if not path.is_dir() and file_kind(path) is None:
        raise RelnetError(
            f"{path}: the file is not a database, or its header is damaged. Give a SQLite or "
            "DuckDB file, a folder of CSV or Parquet files, or a URL."
        )
    return path


def shown(location: Location) -> str:
    """Without a password."""
    if isinstance(location, Path):
        return str(location)
    if isinstance(location, DuckDBPyConnection | Mapping):
        return "The dict" if isinstance(location, Mapping) else "The connection"
    return location.set(query={}).render_as_string(hide_password=True)


def _parse_url(text: str) -> "URL":
    import sqlalchemy  # slow to import, and files do without it

    try:
        url = sqlalchemy.make_url(text)
    except (sqlalchemy.exc.ArgumentError, ValueError):
        url = None
    # An unescaped @ puts part of the password where messages would show it.
    if url is None or text.count("@") > 1 or re.search(r"\?.*=.*@", text):
        raise RelnetError(
            "Cannot read the database URL. Write postgresql://user:password@host:port/database, "
            "with %40 for an @ in the password."
        )
    return url.set(drivername="postgresql") if url.drivername == "postgres" else url


def _databases_in(folder: Path) -> list[Path]:
    return [p for p in sorted(folder.iterdir()) if os.access(p, os.R_OK) and file_kind(p)]


def _only_database_here() -> Path:
    found = _databases_in(Path())
    if len(found) == 1:
        return found[0]
    if found:
        raise RelnetError(
            f"This folder holds several databases: {listing(map(str, found))}. "
            "Name one after the command, or set RELNET_DB."
        )
    raise RelnetError(
        "There is no database in this folder. Name one after the command, set RELNET_DB, "
        "or make an example with: relnet demo family"
    )


def damaged(path: Path | str, detail: str) -> RelnetError:
    return RelnetError(
        f"{path}: the file is truncated or damaged ({detail}). "
        "Copy it again, or restore it from a backup."
    )


def locked(path: Path | str) -> RelnetError:
    return RelnetError(
        f"{path} is locked by another program or connection. "
        "Close it there, or let it finish, and run the command again."
    )
