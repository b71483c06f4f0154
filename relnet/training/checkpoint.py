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

from relnet.network.devices import broadcast_from_first_process, is_first_process
from relnet.sources.output_files import replacing

SECONDS_BETWEEN = 3.0
TIME_SHARE = 0.02  # the most that saving may take

log = logging.getLogger("relnet")


class Checkpoint:
    def __init__(self, model: Path, digest: Callable[[], str]) -> None:
        """`digest` tells this fit's data and settings from any other's."""
        self._path, self._digest = checkpoint_of(model), cache(digest)
        self._due = time.monotonic() + SECONDS_BETWEEN

    def save_if_due(self, arrays: Callable[[], list[NDArray[Any]]]) -> None:
        if time.monotonic() < self._due or not is_first_process():
            return
        digest, started = self._digest(), time.monotonic()
        with replacing(self._path) as draft, draft.open("wb") as file:
            np.savez(file, *arrays(), digest=digest)
        now = time.monotonic()
        self._due = now + max(SECONDS_BETWEEN, (now - started) / TIME_SHARE)

    def load(self) -> list[NDArray[Any]] | None:
        is_there = is_first_process() and self._path.is_file()
        if not (data := broadcast_from_first_process(self._path.read_bytes() if is_there else b"")):
            return None
        with suppress(zipfile.BadZipFile, ValueError, KeyError, EOFError):
            saved = dict(np.load(io.BytesIO(data), allow_pickle=False))
            if saved.pop("digest") == self._digest():
                log.info("Resuming from %s.", self._path)
                return list(saved.values())
        log.info("%s is not of this data and these settings, so the fit starts anew.", self._path)
        return None


def checkpoint_of(model: Path) -> Path:
    return model.with_name(f"{model.name}.checkpoint")
