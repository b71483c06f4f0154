"""Time and memory of `fit` and `predict` on DuckDB stores of growing size.

Usage: python -m benchmarks.scaling [CUSTOMERS ...]
"""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import numpy as np
from sklearn.metrics import roc_auc_score

import relnet
from benchmarks.make_store import write_store
from benchmarks.measuring import measure
from benchmarks.tables import print_table

RELNET = [sys.executable, "-m", "relnet"]
TESTED = """SELECT churned, probability FROM customer JOIN predictions USING (customer_id)
            WHERE split = 'test'"""
TASK = ["--target", "customer", "--class", "churned", "--where", "split = 'train'"]
CALLS, ROWS_PER_CALL = 50, 10


def measure_store(customers: int) -> list[str]:
    with TemporaryDirectory() as name:
        folder = Path(name)
        store, model = folder / "store.duckdb", folder / "model.relnet"
        rows, ceiling = write_store(store, customers)
        runs = [
            measure([*RELNET, verb, store, "--model", model, *flags], folder / verb)
            for verb, flags in (("fit", TASK), ("predict", ["--into", "predictions"]))
        ]
        with duckdb.connect(store) as database:
            auroc = roc_auc_score(*database.sql(TESTED).fetchnumpy().values())
        snapshot, seconds = relnet.load(model).open(store), []
        for keys in np.random.default_rng(0).integers(1, customers, (CALLS, ROWS_PER_CALL)):
            started = time.perf_counter()
            snapshot.predict(keys)
            seconds.append(time.perf_counter() - started)
    costs = (f"{run.seconds:.1f} s, {run.gigabytes:.1f} GB" for run in runs)
    return [
        f"{rows:,}",
        *costs,
        f"{1000 * np.median(seconds):.0f} ms",
        f"{auroc:.4f} of {ceiling:.4f}",
    ]


if __name__ == "__main__":
    sizes = list(map(int, sys.argv[1:])) or [25_000, 250_000, 2_500_000]
    header = ["rows", "fit", "predict --into", "10 rows from Python", "test AUROC"]
    print_table("The store", header, map(measure_store, sizes))
