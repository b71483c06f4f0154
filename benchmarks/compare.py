"""relnet and its peers, in one run and on the same folds, as whole processes.

Usage: python -m benchmarks.compare DATA [--tools NAME ...] [--tasks NAME ...] [--work FOLDER]

DATA holds musk1, musk2, mutagenesis, financial and f1 as .sqlite files.
"""

import argparse
import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks.make_store import write_store
from benchmarks.measuring import measure
from benchmarks.suite import SEEDS, SMALL, STORES, TASKS, Spec
from benchmarks.tables import print_table

PEERS = {  # and the tasks that each cannot finish in reasonable time, or has no code for
    "fastdfs": (),
    "getml": (),
    "featuretools": ("store10m",),
    "pyg": ("store10m",),
    "sql": tuple(STORES),
}


class Result(NamedTuple):
    score: float
    seconds: float
    gigabytes: float
    warm_seconds: float = np.nan
    check: str = ""  # on the probabilities or the intervals


def database_for(name: str, data: Path, work: Path) -> Path:
    spec, copy = TASKS[name], work / f"{name}.sqlite"
    if name in STORES:
        copy.unlink(missing_ok=True)
        print(f"{name}: the best possible AUROC is {write_store(copy, STORES[name])[1]:.4f}")
    elif not (source := data / f"{spec.database}.sqlite").is_file():
        raise SystemExit(f"There is no {source}. Add it, or leave {name} out with --tasks.")
    elif spec.folds:
        spec.copy_with_folds(source, copy)
    else:
        return source
    return copy


def run_relnet(spec: Spec, database: Path, work: Path) -> Result:
    split, runs, predictions = "fold" if spec.folds else "split", [], []
    flags = ["--target", spec.target, "--class", spec.label, "--split", split]
    flags += [] if spec.metric == "MAE" else ["--positive", ",".join(spec.positive)]
    program = environment_of("relnet", work), "-m", "relnet"
    for seed in range(SEEDS):
        with TemporaryDirectory() as folder:
            out = Path(folder, "held_out.parquet")
            command = [*program, "evaluate", database, *flags, "--seed", seed, "--out", out]
            runs.append(measure(command, Path(folder)))
            if seed == 0:
                warm = measure(command, Path(folder))
            predictions.append(pd.read_parquet(out).assign(seed=seed))
    with closing(sqlite3.connect(database)) as opened:
        target = pd.read_sql(f"SELECT rowid AS rowid, * FROM {spec.target}", opened)
    keys = list(predictions[0].columns[: predictions[0].columns.get_loc("prediction")])
    rows = pd.concat(predictions).merge(target.astype(predictions[0][keys].dtypes), on=keys)
    rows["answer"] = spec.answers(rows[spec.label])
    value = "prediction" if spec.metric == "MAE" else "probability"
    scores = [spec.score(own["answer"], own[value]) for _, own in rows.groupby(["seed", split])]
    seconds, gigabytes = np.mean([(run.seconds, run.gigabytes) for run in runs], axis=0)
    return Result(float(np.mean(scores)), seconds, gigabytes, warm.seconds, _check(rows))


def _check(rows: pd.DataFrame) -> str:
    if "lower" in rows:
        return f"intervals cover {rows['answer'].between(rows['lower'], rows['upper']).mean():.1%}"
    misses = (rows["answer"] - rows["probability"]).groupby((10 * rows["probability"]).astype(int))
    return f"calibration error {misses.sum().abs().sum() / len(rows):.3f}"


def run_peer(peer: str, name: str, database: Path, work: Path) -> Result:
    python = environment_of(peer, work)
    command = [python, "-m", f"benchmarks.peers.run_{peer}", database, name]
    run = measure(command, work / "cache", until_first_line=True)
    scores = [json.loads(line)["score"] for line in run.output.splitlines()]
    return Result(float(np.mean(scores)), run.seconds, run.gigabytes)


def environment_of(peer: str, work: Path) -> Path:
    folder = work / "peers" / peer
    python, ready = folder / "bin/python", folder / ".installed"
    if not ready.exists():
        shutil.rmtree(folder, ignore_errors=True)
        create = [sys.executable, "-m", "venv", str(folder)]
        if peer == "pyg":
            create = ["micromamba", "create", "-qy", "-p", str(folder), "-c", "conda-forge", "pip"]
            create += ["python=3.11", "pyg-lib=0.4.0=cpu*", "pytorch=2.7.1=cpu*"]
        requirements = Path(__file__).parent / "peers/requirements" / f"{peer}.txt"
        subprocess.run(create, check=True)
        subprocess.run([python, "-m", "pip", "install", "-qr", requirements], check=True)
        ready.touch()
    return python


def print_results(results: dict[str, dict[str, Result]], tools: list[str]) -> None:
    def cells(own: dict[str, Result], shape: str) -> list[str]:
        return [shape.format(own[tool]) if tool in own else "" for tool in tools]

    scores = ([f"{n}, {TASKS[n].metric}", *cells(r, "{0.score:.3f}")] for n, r in results.items())
    print_table("Scores", ["task", *tools], scores)
    small = [own for name, own in results.items() if name in SMALL]
    totals = [f"{sum(own[tool].seconds for own in small):.1f} s" for tool in tools]
    costs = [[n, *cells(r, "{0.seconds:.1f} s, {0.gigabytes:.1f} GB")] for n, r in results.items()]
    print_table("Time and memory", ["task", *tools], [*costs, ["the small tasks", *totals]])
    if "relnet" in tools:
        own = ([n, r["relnet"].warm_seconds, r["relnet"].check] for n, r in results.items())
        print_table("relnet", ["task", "seconds with a warm cache", "held-out rows"], own)


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure relnet beside its peers.")
    parser.add_argument("data", type=Path)
    parser.add_argument("--tools", nargs="+", choices=["relnet", *PEERS])
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    parser.add_argument("--work", type=Path, default=Path("build/bench"))
    args = parser.parse_args()
    tools, work = args.tools or ["relnet", *PEERS], args.work.resolve()
    if "pyg" in tools and not shutil.which("micromamba"):
        print("pyg is left out: its sampler comes from conda-forge, and needs micromamba.")
        tools.remove("pyg")
    work.mkdir(parents=True, exist_ok=True)
    results: dict[str, dict[str, Result]] = {name: {} for name in args.tasks}
    for name, own in results.items():
        database = database_for(name, args.data, work)
        for tool in (tool for tool in tools if name not in PEERS.get(tool, ())):
            is_peer = tool in PEERS
            own[tool] = (
                run_peer(tool, name, database, work)
                if is_peer
                else run_relnet(TASKS[name], database, work)
            )
            print(name, tool, own[tool], file=sys.stderr, flush=True)
    print_results(results, tools)


if __name__ == "__main__":
    main()
