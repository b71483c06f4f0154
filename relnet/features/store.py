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

# Arrays may take this share of the memory limit before they go to files.
MEMORY_SHARE = 0.2
# An array of up to this many bytes always stays in memory.
SMALLEST_FILE = 2**20
# A new file is filled with this many values at a time.
VALUES_PER_WRITE = 2**20

Chunk = TypeVar("Chunk")


class Store:
    """An allocator of arrays that turns to files once its share of the memory is spent."""

    def __init__(self, memory: int) -> None:
        """Start with nothing allocated. `memory` is the whole memory limit, in bytes."""
        self._bytes_left = MEMORY_SHARE * memory
        self._mapped_files: list[mmap.mmap] = []

    def full(self, shape: tuple[int, ...], value: float, dtype: DTypeLike) -> NDArray[Any]:
        """Return a writable array that is filled with one value, as `np.full` does."""
        n_values = math.prod(shape)
        n_bytes = n_values * np.dtype(dtype).itemsize
        if n_bytes <= max(self._bytes_left, SMALLEST_FILE):
            self._bytes_left -= n_bytes
            return np.full(shape, value, dtype)

        with TemporaryFile(prefix="relnet-") as file:
            # The file is written out now, so that a full disk is an error here, not a crash later.
            block = np.full(VALUES_PER_WRITE, value, dtype)
            for start in range(0, n_values, VALUES_PER_WRITE):
                file.write(block[: n_values - start].data)
            file.flush()
            mapped = mmap.mmap(file.fileno(), n_bytes)
        self._mapped_files.append(mapped)
        return np.frombuffer(mapped, dtype).reshape(shape)

    def filling(self, chunks: Iterable[Chunk]) -> Iterator[Chunk]:
        """Yield the chunks, and hand the files' pages back to the system after each one."""
        for chunk in chunks:
            yield chunk
            if hasattr(mmap, "MADV_DONTNEED"):
                for mapped in self._mapped_files:
                    mapped.madvise(mmap.MADV_DONTNEED)


def spooled(chunks: Iterable[pa.Table]) -> pa.Table:
    """Concatenate one or more tables without holding them all in memory.

    Several chunks go to a file as they come, and the result is mapped from that file.
    """
    remaining = iter(chunks)
    first = next(remaining)
    second = next(remaining, None)
    if second is None:
        return first
    with scratch_errors(), TemporaryFile(prefix="relnet-") as file:
        with pa.ipc.new_stream(file, first.schema) as writer:
            for chunk in chain([first, second], remaining):
                writer.write(chunk)
        file.flush()
        mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    return pa.ipc.open_stream(pa.py_buffer(mapped)).read_all()


def smallest_integer(highest: int) -> np.dtype[Any]:
    """Return the smallest type that holds `highest`, and the -1 of a row that does not exist."""
    return np.min_scalar_type(-highest - 1)
