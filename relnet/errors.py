"""The one error type for a user's mistake, and the words with which messages suggest a fix."""

import shlex
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from difflib import get_close_matches

NAMES_LISTED = 12

_IS_COMMAND_LINE = ContextVar("is_command_line", default=False)


class RelnetError(Exception):
    """Something the user can put right. The message gives the cause and the fix."""


@contextmanager
def command_line_wording() -> Iterator[None]:
    """Within this block, messages name flags and commands instead of keywords and functions."""
    token = _IS_COMMAND_LINE.set(True)
    try:
        yield
    finally:
        _IS_COMMAND_LINE.reset(token)


def flag_name(keyword: str) -> str:
    """Return the command line's flag for a keyword argument."""
    # Python reserves the word `class`, so the keyword for that flag is `label`.
    if keyword == "label":
        return "--class"
    return "--" + keyword.replace("_", "-")


def option(keyword: str, value: object = None) -> str:
    """Name an option, perhaps with a value, in the way that the user would type it.

    `option("time", "none")` is `--time none` on the command line, and `time='none'` in Python.
    Call it when the message is made, never when a module is imported.
    """
    if not _IS_COMMAND_LINE.get():
        return f"`{keyword}`" if value is None else f"{keyword}={value!r}"
    if value is None or value is True:
        return flag_name(keyword)
    return f"{flag_name(keyword)} {shlex.quote(str(value))}"


def options(keyword: str, values: list[str]) -> str:
    """Name an option that takes several values, as repeated flags or as a keyword with a list."""
    if _IS_COMMAND_LINE.get() or len(values) == 1:
        return " ".join(option(keyword, value) for value in values)
    return option(keyword, values)


def verb(name: str) -> str:
    """Name a verb in the way that the user would call it: `relnet fit`, or `relnet.fit`."""
    return f"relnet {name}" if _IS_COMMAND_LINE.get() else f"relnet.{name}"


def suggest(wanted: str, names: Iterable[str]) -> str:
    """Return a sentence that offers the names closest to `wanted`, or else all of them."""
    by_folded = {name.casefold(): name for name in names}
    close = get_close_matches(wanted.casefold(), by_folded, n=3, cutoff=0.5)
    if close:
        return f"Did you mean {' or '.join(by_folded[name] for name in close)}?"
    if by_folded:
        return f"Choose from: {listing(by_folded.values())}."
    return ""


def listing(names: Iterable[str]) -> str:
    """Join the first names with commas, and count the rest."""
    names = list(names)
    listed = ", ".join(names[:NAMES_LISTED])
    if len(names) > NAMES_LISTED:
        return f"{listed} and {len(names) - NAMES_LISTED} more"
    return listed


def find_name(wanted: str, names: Iterable[str]) -> str | None:
    """Return the stored spelling of a name. SQL ignores letter case, so relnet does too.

    Where a server has both orders and "Orders", the quotes are part of the second name, and the
    letter case decides.
    """
    bare = wanted.replace('"', "")
    matches = [name for name in names if name.replace('"', "").casefold() == bare.casefold()]
    if wanted in matches:
        return wanted
    same_case = [name for name in matches if name.replace('"', "") == bare]
    return next(iter(same_case or matches), None)


def resolve_name(wanted: str, names: Iterable[str], missing: str) -> str:
    """Return the stored spelling of a name, or fail with "<missing> 'wanted'. Did you mean"."""
    names = list(names)
    stored = find_name(wanted, names)
    if stored is None:
        raise RelnetError(f"{missing} '{wanted}'. {suggest(wanted, names)}")
    return stored
