"""The tasks as the peers take them, and the `main` that their drivers share.

Usage: python -m benchmarks.peers.run_PEER DATABASE TASK

A driver's `prepare(task)` does the label-free work once, and returns a function that fits one fold
and predicts its test rows. For each seed, one line of JSON gives the score.
"""

from __future__ import annotations

import json
import os
import sqlite3
import sys
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

from benchmarks.suite import SEEDS, TASKS

THREADS = 2


@dataclass
class Table:
    df: pd.DataFrame
    pk: str
    fks: dict[str, str]  # column -> referenced table
    time: str | None = None  # a row is visible when this column is <= the cutoff

    @property
    def features(self) -> list[str]:
        return [c for c in self.df if c != self.pk and c not in self.fks]


@dataclass
class Fold:
    """Positions in ``Task.rows``. Only the f1 tasks come with validation rows."""

    train: np.ndarray
    test: np.ndarray
    val: np.ndarray | None = None


@dataclass
class Task:
    name: str
    tables: dict[str, Table]  # the label is in none of them
    entity: str  # the table that predictions are about
    rows: pd.DataFrame  # "key" into the entity table and, if temporal, an inclusive "cutoff"
    y: np.ndarray
    folds: list[Fold]
    regression: bool = False

    @property
    def temporal(self) -> bool:
        return "cutoff" in self.rows

    def with_val(self, fold: Fold, share: float = 0.15) -> tuple[np.ndarray, np.ndarray]:
        """Train and validation rows; validation is cut from train if the task has none."""
        if fold.val is not None:
            return fold.train, fold.val
        train, val = train_test_split(
            fold.train, test_size=share, stratify=self.y[fold.train], random_state=0
        )
        return train, val


FitPredict = Callable[[Fold, int], np.ndarray]


def read_sqlite(path: Path, times: dict[str, str], drop: dict[str, list[str]]) -> dict[str, Table]:
    """Read every table in key order. DATE columns become datetimes, TEXT stays object."""
    tables = {}
    with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as con:
        for (name,) in con.execute("SELECT name FROM sqlite_master WHERE type='table'").fetchall():
            info = con.execute(f'PRAGMA table_info("{name}")').fetchall()
            keys = [c[1] for c in sorted(info, key=lambda c: c[5]) if c[5]]
            order = ", ".join(f'"{k}"' for k in keys) or "rowid"
            df = pd.read_sql(f'SELECT * FROM "{name}" ORDER BY {order}', con)
            for _, col, kind, *_ in info:
                if "DATE" in kind.upper() or "TIMESTAMP" in kind.upper() or col == times.get(name):
                    df[col] = pd.to_datetime(df[col], format="ISO8601").astype("datetime64[ns]")
                elif not pd.api.types.is_numeric_dtype(df[col]):
                    df[col] = df[col].astype(object).where(df[col].notna(), None)
            if len(keys) != 1:
                df, keys = df.assign(row_id=np.arange(len(df))), ["row_id"]
            fks = {r[3]: r[2] for r in con.execute(f'PRAGMA foreign_key_list("{name}")')}
            df = df.drop(columns=drop.get(name, [])).copy()
            tables[name] = Table(df, keys[0], fks, times.get(name))
    return tables


def _take_label(
    tables: dict[str, Table], entity: str, label: str
) -> tuple[pd.DataFrame, pd.Series]:
    table = tables[entity]
    return pd.DataFrame({"key": table.df[table.pk]}), table.df.pop(label)


def _as_category(codes: pd.Series) -> pd.Series:
    return codes.map(str, na_action="ignore").astype(object)


def _k_folds(table: Table) -> list[Fold]:
    folds = table.df.pop("fold").to_numpy()
    return [Fold(np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for k in np.unique(folds)]


def _musk(name: str, path: Path) -> Task:
    # The molecule's name spells the label ("MUSK-188", "NON-MUSK-199").
    tables = read_sqlite(path, {}, {"molecule": ["name"]})
    rows, label = _take_label(tables, "molecule", "is_musk")
    y = label.to_numpy(int)
    return Task(name, tables, "molecule", rows, y, _k_folds(tables["molecule"]))


def _financial(name: str, path: Path) -> Task:
    # Tables without a date (order, disp, client, district) are taken as static.
    times = {"account": "date", "trans": "date", "card": "issued"}
    identifiers = {"district": ["name"], "order": ["account_to"], "trans": ["account"]}
    tables = read_sqlite(path, times, identifiers)
    rows, label = _take_label(tables, "loan", "status")
    rows["cutoff"] = tables["loan"].df["date"] - pd.Timedelta(seconds=1)  # strictly before
    y = label.isin(["B", "D"]).to_numpy(int)
    return Task(name, tables, "loan", rows, y, _k_folds(tables["loan"]))


def _mutagenesis(name: str, path: Path) -> Task:
    tables = read_sqlite(path, {}, {})
    for table, code in (("atom", "atype"), ("bond", "btype")):
        tables[table].df[code] = _as_category(tables[table].df[code])
    rows, label = _take_label(tables, "molecule", "mutagenic")
    y = (label == "yes").to_numpy(int)
    return Task(name, tables, "molecule", rows, y, _k_folds(tables["molecule"]))


def _f1(name: str, path: Path) -> Task:
    # As in RelBench, the three task tables hold labels only and are not inputs.
    labels = {
        "driver_dnf": "did_not_finish",
        "driver_top3": "qualifying",
        "driver_position": "position",
    }
    dated = "races results qualifying driver_standings constructor_standings constructor_results"
    names = {
        "circuits": ["circuitRef", "name", "location"],
        "drivers": ["driverRef", "code", "forename", "surname"],
        "constructors": ["constructorRef", "name"],
    }
    tables = read_sqlite(path, dict.fromkeys(dated.split(), "date"), names)
    which = TASKS[name].target
    df = {table: tables.pop(table).df for table in labels}[which]
    rows = pd.DataFrame({"key": df["driverId"], "cutoff": df["date"]})
    fold = Fold(*(np.flatnonzero(df["split"] == part) for part in ("train", "test", "val")))
    y = df[labels[which]].to_numpy()
    return Task(name, tables, "drivers", rows, y, [fold], regression=which == "driver_position")


def _store(name: str, path: Path) -> Task:
    tables = read_sqlite(path, {"orders": "ordered_at"}, {})
    rows, label = _take_label(tables, "customer", "churned")
    customers = tables["customer"].df
    rows["cutoff"] = customers.pop("scored_on") - pd.Timedelta(seconds=1)
    split = customers.pop("split")
    fold = Fold(*(np.flatnonzero(split == part) for part in ("train", "test")))
    return Task(name, tables, "customer", rows, label.to_numpy(int), [fold])


LOADERS = {"molecule.is_musk": _musk, "molecule.mutagenic": _mutagenesis}
LOADERS |= {"loan.status": _financial, "customer.churned": _store}


def main(prepare: Callable[[Task], FitPredict], seeds: int = SEEDS) -> None:
    database, name = sys.argv[1:]
    results, spec = os.fdopen(os.dup(1), "w"), TASKS[name]
    os.dup2(2, 1)  # whatever the peer prints goes to stderr
    task = LOADERS.get(f"{spec.target}.{spec.label}", _f1)(name, Path(database))
    fit_predict = prepare(task)
    for seed in range(seeds):
        scores = [spec.score(task.y[fold.test], fit_predict(fold, seed)) for fold in task.folds]
        print(json.dumps({"score": np.mean(scores)}), file=results, flush=True)
