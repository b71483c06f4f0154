"""The processes that run one job together: joining them, and keeping them in step.

Every process must call a broadcast or a check at the same point. A lone process passes through.
"""

import atexit
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import jax
import numpy as np
from jax.experimental.multihost_utils import broadcast_one_to_all, process_allgather

from relnet.errors import RelnetError, option
from relnet.sources.sql import first_line

# A process waits this long for the others to start.
JOIN_SECONDS = 300
# A process that is silent for this long is taken to have stopped.
HEARTBEAT_SECONDS = 30


@contextmanager
def cluster(
    *,
    distributed: bool = False,
    coordinator: str | None = None,
    processes: int | None = None,
    process_id: int | None = None,
) -> Iterator[None]:
    """Join the other processes if any argument is given, and explain the loss of one.

    With `distributed` alone, JAX takes the other three from Slurm, Open MPI or Kubernetes.
    """
    is_described = any(value is not None for value in (coordinator, processes, process_id))
    if (distributed or is_described) and not jax.distributed.is_initialized():
        _join(coordinator, processes, process_id)
    try:
        yield
    except BaseException as error:
        if not jax.distributed.is_initialized():
            raise
        # At exit JAX would wait for the others, who are gone or are waiting for this one.
        atexit.register(os._exit, 1)
        # Gloo and NCCL are the libraries through which the processes talk.
        if not re.search("gloo|nccl", str(error), re.IGNORECASE):
            raise
        raise RelnetError(
            f"Another process of this job has stopped ({first_line(error)}). "
            "Run the same commands again: a fit resumes from its checkpoint."
        ) from error


def is_first_process() -> bool:
    """Tell whether this is the process that prints and writes for the whole job."""
    return not jax.distributed.is_initialized() or jax.process_index() == 0


def broadcast_flag(flag: bool) -> bool:
    """Return the first process's flag, so that all processes take the same branch."""
    if jax.process_count() == 1:
        return flag
    return bool(broadcast_one_to_all(np.asarray(flag)))


def broadcast_from_first_process(data: bytes) -> bytes:
    """Return the first process's bytes, for what must agree but rests on one machine's disk."""
    if jax.process_count() == 1:
        return data
    size = int(broadcast_one_to_all(np.int32(len(data))))
    if size == 0:
        return b""
    # Every process must pass an array of the same shape, though only the first one's is used.
    buffer = np.frombuffer(data[:size].ljust(size), np.uint8)
    return np.asarray(broadcast_one_to_all(buffer), np.uint8).tobytes()


def check_agreement(digest: Callable[[], str]) -> None:
    """Fail unless `digest` returns the same in every process. A lone process never calls it."""
    if jax.process_count() == 1:
        return
    digests = process_allgather(np.frombuffer(digest().encode(), np.uint8))
    if (digests != digests[0]).any():
        raise RelnetError(
            "The processes differ in their data, their settings or their model. "
            "Give every process the same database and flags."
        )


def _join(coordinator: str | None, processes: int | None, process_id: int | None) -> None:
    try:
        jax.distributed.initialize(
            coordinator_address=coordinator,
            num_processes=processes,
            process_id=process_id,
            # Without this, the coordinator would listen on every interface.
            coordinator_bind_address=coordinator,
            initialization_timeout=JOIN_SECONDS,
            heartbeat_timeout_seconds=HEARTBEAT_SECONDS,
        )
    except (ValueError, RuntimeError) as error:
        raise RelnetError(
            f"Cannot join the other processes: {first_line(error)}. Give each process "
            f"{option('coordinator', 'HOST:PORT')}, {option('processes', 'N')} and its own "
            f"{option('process_id')} from 0, or start them with Slurm, Open MPI or Kubernetes."
        ) from error
    host = (coordinator or "").rpartition(":")[0].strip("[]")
    if re.fullmatch(r"localhost|::1|127\.[\d.]+", host):
        _listen_only_at(host)


def _listen_only_at(host: str) -> None:
    """Have Gloo listen at this address. By itself it takes the one of the machine's hostname."""
    # JAX has no public setting for this, so its CPU backend is registered again.
    from jax._src import distributed, xla_bridge
    from jaxlib import _jax

    def make_client() -> Any:
        collectives = _jax.make_gloo_tcp_collectives(distributed.global_state.client, hostname=host)
        return xla_bridge.make_cpu_client(collectives)

    xla_bridge.register_backend_factory("cpu", make_client, priority=0, fail_quietly=False)
