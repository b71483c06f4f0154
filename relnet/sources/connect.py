"""Connect to a location through the source that reads its kind of database."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

import duckdb

from relnet.sources.catalog import Source
from relnet.sources.duckdb_file import DuckdbConnection, DuckdbFile
from relnet.sources.folder import Folder
from relnet.sources.frames import Frames
from relnet.sources.locate import Location, file_kind, holds_files
from relnet.sources.sqlite import SqliteFile
from relnet.sources.workspace import Workspace


@contextmanager
def connect(
    location: Location,
    workspace: Workspace,
    *,
    writable: bool,
    needed: Collection[str] | None = None,
) -> Iterator[Source]:
    """Yield the source for a location, and close it when the block ends."""
    with closing(_make_source(location, workspace, writable, needed)) as source:
        workspace.confine(source.files if isinstance(source, Folder) else [])
        yield source


def _make_source(
    location: Location, workspace: Workspace, writable: bool, needed: Collection[str] | None
) -> Source:
    if isinstance(location, Mapping):
        return Frames(location, workspace.connection)
    if isinstance(location, duckdb.DuckDBPyConnection):
        return DuckdbConnection(location, writable)
    if not isinstance(location, Path):
        # SQLAlchemy is slow to import, and only a URL needs it.
        from relnet.sources.server import Server

        return Server(location, workspace.scratch_folder, writable)
    if holds_files(location):
        return Folder(location, workspace.connection, needed)
    if file_kind(location) == "sqlite":
        return SqliteFile(location, writable)
    return DuckdbFile(location, workspace.connection, writable)
