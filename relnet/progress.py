"""The progress bar that every long step shows."""

from typing import Any

from tqdm import tqdm

# Work that ends sooner than this shows no bar.
DELAY_SECONDS = 1


def progress_bar(description: str, total: int, unit: str) -> "tqdm[Any]":
    """Return a bar on stderr that shows only on a terminal, and once the work has proved long."""
    # To tqdm, `disable=None` means that the bar is off unless stderr is a terminal.
    return tqdm(
        desc=description, total=total, unit=unit, delay=DELAY_SECONDS, leave=False, disable=None
    )
