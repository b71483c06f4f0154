"""A progress bar on stderr, shown only on a terminal and only once the work has proved long."""

from typing import Any

from tqdm import tqdm


def progress_bar(description: str, total: int, unit: str) -> "tqdm[Any]":
    return tqdm(desc=description, total=total, unit=unit, delay=1, leave=False, disable=None)
