"""How many rows a second the training loop gathers and learns from, on the synthetic store.

Usage: python -m benchmarks.throughput [CUSTOMERS]

A row counts once each time it enters a batch, in any node of the tree. Padding does not count,
nor does an ensemble's second look at the same row. The time includes gathering and validation,
and leaves out reading the database and compiling.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.make_store import write_store
from relnet.training.fitting import Training
from relnet.training.folds import Fold
from relnet.verbs.job import locate, prepare

MEASURED_SECONDS = 5


def main(customers: int = 25_000) -> None:
    with TemporaryDirectory() as folder:
        write_store(store := Path(folder, "store.sqlite"), customers)
        job = prepare(*locate(store, {"target": "customer", "label": "churned", "time": "none"}))
    everyone = np.arange(len(job.examples), dtype=np.int32)
    folds = [Fold(everyone, everyone[:0])]
    training = Training(
        job.arrays, job.examples, job.task, job.architecture, folds, job.settings.seed
    )
    rows, seconds = 0, 0.0
    # With no cutoff, later orders give the label away and a fit stops almost at once.
    while seconds < MEASURED_SECONDS:
        result = training.fit(0)
        rows, seconds = rows + result.n_rows_seen, seconds + result.seconds
    print(f"{rows:,} rows in {seconds:.1f} s: {rows / seconds / 1e6:.1f}M a second")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
