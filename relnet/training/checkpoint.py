"""A long fit's progress on disk, from which the same command goes on after a kill."""

import io
import logging
import time
import zipfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from relnet.network.cluster import broadcast_from_first_process, is_first_process
from relnet.sources.output_files import replacing

# At least this many seconds pass before the first save, and between two saves.
SECONDS_BETWEEN = 3.0
# Saving takes at most this share of a fit's time.
TIME_SHARE = 0.02

log = logging.getLogger("relnet")


class Checkpoint:
    """A file beside the model that holds the arrays of an unfinished fit.

    Where several processes train together, only the first one reads and writes it.
    """

    def __init__(self, model: Path, digest: Callable[[], str]) -> None:
        """Prepare the checkpoint of the model file at `model`.

        `digest` returns a text that tells this fit's data and settings from any other's. It reads
        all the data, so it is called only when needed, and at most once.
        """
        self._path = checkpoint_of(model)
        self._digest = cache(digest)
        self._next_save_time = time.monotonic() + SECONDS_BETWEEN

    def save_if_due(self, arrays: Callable[[], list[NDArray[Any]]]) -> None:
        """Save the result of `arrays`, if enough time has passed since the last save."""
        if time.monotonic() < self._next_save_time or not is_first_process():
            return
        # The digest is computed only once, so it does not count as time spent saving.
        digest = self._digest()
        started = time.monotonic()
        with replacing(self._path) as draft, draft.open("wb") as file:
            np.savez(file, *arrays(), digest=digest)
        finished = time.monotonic()
        self._next_save_time = finished + max(SECONDS_BETWEEN, (finished - started) / TIME_SHARE)

    def load(self) -> list[NDArray[Any]] | None:
        """Return the saved arrays, or None if the file is missing, damaged or of another fit."""
        content = b""
        if is_first_process() and self._path.is_file():
            content = self._path.read_bytes()
        content = broadcast_from_first_process(content)
        if not content:
            return None
        with suppress(zipfile.BadZipFile, ValueError, KeyError, EOFError):
            saved = dict(np.load(io.BytesIO(content), allow_pickle=False))
            if saved.pop("digest") == self._digest():
                log.info("Resuming from %s.", self._path)
                return list(saved.values())
        log.info("%s is not of this data and these settings, so the fit starts anew.", self._path)
        return None


def checkpoint_of(model: Path) -> Path:
    """Return the path of the checkpoint that belongs to a model file."""
    return model.with_name(f"{model.name}.checkpoint")
