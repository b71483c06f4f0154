"""Room for arrays: in memory up to a share of the limit, and past that in memory-mapped files.

The files have no names, so they vanish with the process, however it ends.
"""

import math
import mmap
from collections.abc import Iterable, Iterator
from itertools import chain
from tempfile import TemporaryFile
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray

from relnet.sources.workspace import scratch_errors

MEMORY_SHARE = 0.2
SMALLEST_FILE, BLOCK = 2**20, 2**20  # in bytes, and in values

Chunk = TypeVar("Chunk")


class Store:
    def __init__(self, memory: int) -> None:
        self._room = MEMORY_SHARE * memory
        self._maps: list[mmap.mmap] = []

    def full(self, shape: tuple[int, ...], value: float, dtype: DTypeLike) -> NDArray[Any]:
        count = math.prod(shape)
        size = count * np.dtype(dtype).itemsize
        if size <= max(self._room, SMALLEST_FILE):
            self._room -= size
            return np.full(shape, value, dtype)
        with TemporaryFile(prefix="relnet-") as file:
            # Written out now, so that a full disk is an error here and not a crash later.
            block = np.full(BLOCK, value, dtype)
            file.writelines(block[: count - start].data for start in range(0, count, BLOCK))
            file.flush()
            self._maps.append(mmap.mmap(file.fileno(), size))
        return np.frombuffer(self._maps[-1], dtype).reshape(shape)

    def filling(self, chunks: Iterable[Chunk]) -> Iterator[Chunk]:
        """Hands the files' pages back to the system after each chunk."""
        for chunk in chunks:
            yield chunk
            for mapped in self._maps if hasattr(mmap, "MADV_DONTNEED") else ():
                mapped.madvise(mmap.MADV_DONTNEED)


def spooled(chunks: Iterable[pa.Table]) -> pa.Table:
    """One table of them all. Several chunks go to a file as they come, and are mapped from it."""
    first, second = next(chunks := iter(chunks)), next(chunks, None)
    if second is None:
        return first
    with scratch_errors(), TemporaryFile(prefix="relnet-") as file:
        with pa.ipc.new_stream(file, first.schema) as writer:
            for chunk in chain([first, second], chunks):
                writer.write(chunk)
        file.flush()
        mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    return pa.ipc.open_stream(pa.py_buffer(mapped)).read_all()


def smallest_integer(highest: int) -> np.dtype[Any]:
    """Signed, for the -1 of a row that does not exist."""
    return np.min_scalar_type(-highest - 1)
