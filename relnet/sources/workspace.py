"""relnet's own DuckDB instance, where all joins and conversions run, and the memory it may take."""

import errno
import glob
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir

import duckdb

from relnet.errors import RelnetError, option

DEFAULT_MEMORY_BYTES = 4 * 10**9
MIN_MEMORY_BYTES = 5 * 10**8
# DuckDB may take this fraction of a job's memory. The rest is for arrays and training.
DUCKDB_MEMORY_FRACTION = 0.35
# Each of DuckDB's threads needs memory, so it gets one for every so many bytes of the job's.
BYTES_PER_THREAD = 250_000_000

_SIGNS_OF_A_FULL_DISK = (
    "No space left",
    "quota exceeded",
    "File too large",
    "max_temp_directory_size",
)


@dataclass(frozen=True)
class Workspace:
    """A DuckDB instance, a folder for scratch files, and the bytes that the whole job may use."""

    connection: duckdb.DuckDBPyConnection
    scratch_folder: Path
    memory: int

    def confine(self, files: list[Path]) -> None:
        """Let DuckDB reach, from now on, only these files, the open ones and its scratch files.

        A view or a setting may come from someone else, and SQL can read and write files.
        """
        # DuckDB checks the pattern that names a file, and then the file.
        names = [str(file.absolute()) for file in files]
        self.connection.execute("SET allowed_paths = ?", [[*names, *map(glob.escape, names)]])
        self.connection.execute("SET allowed_directories = ?", [[str(self.scratch_folder)]])
        self.connection.execute("SET enable_external_access = false")


@contextmanager
def open_workspace(memory_limit: str | None = None) -> Iterator[Workspace]:
    """Yield an empty workspace, and remove it with its scratch files when the block ends."""
    with (
        scratch_errors(),
        TemporaryDirectory(prefix="relnet-") as folder,
        # Extensions are downloads, and relnet works offline.
        duckdb.connect(
            config={"autoinstall_known_extensions": False, "temp_directory": folder}
        ) as connection,
    ):
        memory = _job_memory(connection, memory_limit)
        connection.execute(
            f"""SET TimeZone = 'UTC';
                SET enable_progress_bar = false;
                SET memory_limit = '{int(DUCKDB_MEMORY_FRACTION * memory)} B';
                SET threads = least(current_setting('threads'), {memory // BYTES_PER_THREAD})"""
        )
        yield Workspace(connection, Path(folder), memory)


@contextmanager
def scratch_errors() -> Iterator[None]:
    """Explain a lack of memory or of room for scratch files, and let Ctrl-C through DuckDB."""
    try:
        yield
    except (OSError, RuntimeError, duckdb.Error) as error:
        if isinstance(error, duckdb.InterruptException) or str(error) == "Query interrupted":
            raise KeyboardInterrupt from None
        if _is_disk_full(error):
            raise RelnetError(
                f"The disk that holds {gettempdir()} is too full for relnet's scratch files. "
                "Free some space, or set TMPDIR to a folder on a larger disk."
            ) from error
        if isinstance(error, duckdb.OutOfMemoryException):
            raise RelnetError(
                f"A step of reading the database needs more memory. Raise {option('memory_limit')}."
            ) from error
        raise


def _is_disk_full(error: Exception) -> bool:
    if isinstance(error, OSError) and error.errno == errno.ENOSPC:
        return True
    return any(sign in str(error) for sign in _SIGNS_OF_A_FULL_DISK)


def _job_memory(connection: duckdb.DuckDBPyConnection, memory_limit: str | None) -> int:
    """Return the bytes that the job may use: the user's limit, or else a default that fits."""
    if not memory_limit:
        # DuckDB's own default is most of the memory that the machine or container has.
        (available,) = connection.execute("SELECT current_setting('memory_limit')").fetchall()[0]
        return max(MIN_MEMORY_BYTES, min(DEFAULT_MEMORY_BYTES, _parse_bytes(connection, available)))
    memory = _parse_bytes(connection, memory_limit)
    if memory < MIN_MEMORY_BYTES:
        raise RelnetError(
            f"Cannot use {option('memory_limit', memory_limit)}. Give 500MB or more, such as 8GB."
        )
    return memory


def _parse_bytes(connection: duckdb.DuckDBPyConnection, size: str) -> int:
    """Return the bytes in a size such as "8GB", or 0 if the text is not a size."""
    query = "SELECT coalesce(try(parse_formatted_bytes(?::VARCHAR)), 0)"
    (size_in_bytes,) = connection.execute(query, [size]).fetchall()[0]
    return size_in_bytes
