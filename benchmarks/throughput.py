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
from relnet.training.folds import Fold
from relnet.training.loop import Training
from relnet.verbs.job import locate, prepare


def main(customers: int = 25_000) -> None:
    with TemporaryDirectory() as folder:
        write_store(store := Path(folder, "store.sqlite"), customers)
        job = prepare(*locate(store, {"target": "customer", "label": "churned", "time": "none"}))
    everyone = np.arange(len(job.examples), dtype=np.int32)
    folds = [Fold(everyone, everyone[:0])]
    outcome = Training(job.arrays, job.examples, job.label, job.settings, folds).fit(0)
    rate = outcome.gathered_rows / outcome.seconds
    print(f"{outcome.gathered_rows:,} rows in {outcome.seconds:.1f} s: {rate / 1e6:.1f}M a second")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
