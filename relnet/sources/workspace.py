"""relnet's own DuckDB instance, where all joins and conversions run, and the memory it may take."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryDirectory, gettempdir
from typing import NamedTuple

import duckdb

from relnet.errors import RelnetError

DEFAULT_MEMORY, LEAST_MEMORY = 4 * 10**9, 5 * 10**8
DUCKDB_SHARE = 0.35


class Workspace(NamedTuple):
    connection: duckdb.DuckDBPyConnection
    folder: str  # for scratch files
    memory: int  # bytes, for the whole job


@contextmanager
def open_workspace(memory_limit: str | None = None) -> Iterator[Workspace]:
    # Extensions are downloads, and relnet works offline.
    with (
        scratch_errors(),
        TemporaryDirectory(prefix="relnet-") as folder,
        duckdb.connect(
            config={"autoinstall_known_extensions": False, "temp_directory": folder}
        ) as connection,
    ):
        memory = _read_limit(connection, memory_limit)
        connection.execute(
            f"""SET TimeZone = 'UTC'; SET enable_progress_bar = false;
                SET memory_limit = '{int(DUCKDB_SHARE * memory)} B';
                SET threads = least(current_setting('threads'), {memory // 250_000_000})"""
        )
        yield Workspace(connection, folder, memory)


@contextmanager
def scratch_errors() -> Iterator[None]:
    """Explains a lack of memory or of room for scratch files, and lets Ctrl-C through DuckDB."""
    try:
        yield
    except (OSError, RuntimeError, duckdb.Error) as error:
        if isinstance(error, duckdb.InterruptException) or str(error) == "Query interrupted":
            raise KeyboardInterrupt from None
        if is_disk_full(error):
            raise RelnetError(
                f"The disk that holds {gettempdir()} is too full for relnet's scratch files. "
                "Free some space, or set TMPDIR to a folder on a larger disk."
            ) from error
        if isinstance(error, duckdb.OutOfMemoryException):
            raise RelnetError(
                "A step of reading the database needs more memory. Raise --memory-limit."
            ) from error
        raise


def is_disk_full(error: Exception) -> bool:
    signs = ("No space left", "quota exceeded", "File too large", "max_temp_directory_size")
    return getattr(error, "errno", None) == errno.ENOSPC or any(s in str(error) for s in signs)


def _read_limit(connection: duckdb.DuckDBPyConnection, given: str | None) -> int:
    """DuckDB's own default is most of the memory that the machine or container has."""
    query = "SELECT try(parse_formatted_bytes(?::VARCHAR))"
    (available,) = connection.execute("SELECT current_setting('memory_limit')").fetchall()[0]
    (size,) = connection.execute(query, [given or available]).fetchall()[0]
    if not given:
        return max(LEAST_MEMORY, min(DEFAULT_MEMORY, size))
    if size is None or size < LEAST_MEMORY:
        raise RelnetError(f"Cannot use --memory-limit {given}. Give 500MB or more, such as 8GB.")
    return size
