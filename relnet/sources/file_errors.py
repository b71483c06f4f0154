"""The errors that files of several kinds have in common."""

from pathlib import Path

from relnet.errors import RelnetError
from relnet.sources.sql import first_line


def damaged_error(path: Path | str, detail: str) -> RelnetError:
    """Return the error for a database file that cannot be read to its end."""
    return RelnetError(
        f"{path}: the file is truncated or damaged ({detail}). "
        "Copy it again, or restore it from a backup."
    )


def locked_error(path: Path | str) -> RelnetError:
    """Return the error for a database file that another connection holds."""
    return RelnetError(
        f"{path} is locked by another program or connection. "
        "Close it there, or let it finish, and run the command again."
    )


def unusable_error(engine: str, path: Path | str, cause: BaseException) -> RelnetError:
    """Return the error for any other failure, in the words of the database engine."""
    return RelnetError(
        f"{engine} cannot use {path}: {first_line(cause)}. "
        "Check the file, its permissions and the free disk space."
    )


def unreadable_error(file: Path, cause: str) -> RelnetError:
    """Return the error for a file that should hold a table, and cannot be read as one."""
    return RelnetError(
        f"Cannot read {file}: {cause}. Save it again as Parquet, or as CSV in UTF-8 with one "
        "header line, or move it out of the folder."
    )


class NoTableError(Exception):
    """A file, folder or sheet is sound but holds no table. The message gives the reason."""
