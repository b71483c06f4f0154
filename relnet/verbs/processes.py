"""Run a verb as one of several processes."""

from contextlib import AbstractContextManager

from relnet.network.cluster import cluster
from relnet.verbs.options import Options


def joined_cluster(options: Options) -> AbstractContextManager[None]:
    """Return a context in which this process has joined those that the options name, if any."""
    return cluster(
        distributed=options.distributed,
        coordinator=options.coordinator,
        processes=options.processes,
        process_id=options.process_id,
    )
