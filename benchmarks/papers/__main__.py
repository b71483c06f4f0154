"""Run the papers' experiments, and print their figures beside ours.

Usage: python -m benchmarks.papers [--data FOLDER] [--picture FILE] [--only PART ...]
"""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import relnet
from benchmarks.papers import bpmip, order
from benchmarks.papers.protocols import (
    accuracy,
    folds_for,
    job_for,
    recurrent_networks,
    two_thirds_accuracies,
)
from benchmarks.tables import print_table
from relnet.settings import TrainerName

CONCEPTS = [f"C{number}" for number in range(1, 7)]
PARTS = ("gradient", "evolution", "musk", "order", "financial")
Rows = Iterator[list[object]]


def family_rows(family: Path, trainer: TrainerName) -> Rows:
    for network in recurrent_networks():
        network["trainer"] = trainer
        jobs = (job_for(family, **network | {"label": concept}) for concept in CONCEPTS)
        scores = two_thirds_accuracies(list(jobs))
        yield [network["network"], network["cell"], *scores]


def musk_rows(musks: dict[str, Path], picture: Path) -> Rows:
    def both(options: dict[str, Any]) -> list[float]:
        jobs = [job_for(path, **options) for path in musks.values()]
        return [accuracy(job, folds_for(job, 10)) for job in jobs]

    for network in recurrent_networks():
        yield [f"{network['network']}, {network['cell']}", "79.3-85.9", *both(network)]
    yield ["MINN", "88", *both({"network": "minn"})]
    jobs = {name: job_for(path, network="bpmip") for name, path in musks.items()}
    curves = {name: bpmip.accuracy_by_epoch(job, folds_for(job, 10)) for name, job in jobs.items()}
    bpmip.draw_curves(curves, picture)
    published = map(bpmip.as_published, curves.values())
    best = [f"{curve.max():.1f} (epoch {bpmip.EPOCHS[curve.argmax()]})" for curve in published]
    yield ["BP-MIP, network and epoch chosen on the test folds", "83.8 (epoch 350)", *best]
    yield ["BP-MIP, nothing chosen on the test folds", "", *both({"network": "bpmip"})]
    plain = (bpmip.instance_backpropagation(job, folds_for(job, 10)) for job in jobs.values())
    yield ["backpropagation on instances", "75.0", *plain]
    yield ["relnet's default", "", *both({})]


def order_rows(musk: Path) -> Rows:
    for network in recurrent_networks():
        if network["network"] == "option2":
            yield [network["cell"], *order.movement(job_for(musk, **network))]
    yield ["the default aggregate", *order.movement(job_for(musk))]


def financial_rows(financial: Path) -> Rows:
    task = {
        "target": "loan",
        "label": "status",
        "positive": "B,D",
        "ignore": "trans",
        "time": "none",
        "depth": 2,
    }
    for network in recurrent_networks():
        job = job_for(financial, **task | network)
        yield [f"{network['network']}, {network['cell']}", "74-85", *two_thirds_accuracies([job])]
    assert job.examples.labels is not None
    yield ["majority class", "85", float(100 - 100 * job.examples.labels.mean())]


def main() -> None:
    parser = argparse.ArgumentParser(description="Reproduce the papers' experiments.")
    parser.add_argument("--data", type=Path, help="a folder that holds financial.sqlite")
    parser.add_argument("--picture", type=Path, default=Path("docs/bpmip.png"))
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    args, started = parser.parse_args(), time.perf_counter()
    financial = args.data and args.data / "financial.sqlite"
    if financial and not financial.is_file():
        parser.error(f"there is no {financial}")
    with TemporaryDirectory() as folder:
        musks = {name: relnet.demo(name, Path(folder, f"{name}.db")) for name in ("musk1", "musk2")}
        family = relnet.demo("family", Path(folder, "family.db"))
        by_concept = ["network", "cell", *CONCEPTS]
        tables = {
            "gradient": (
                "Family, by gradient (paper: 100)",
                by_concept,
                family_rows(family, "gradient"),
            ),
            "evolution": ("Family, by evolution", by_concept, family_rows(family, "evolution")),
            "musk": (
                "Musk, ten folds",
                ["system", "paper, Musk1", "Musk1", "Musk2"],
                musk_rows(musks, args.picture),
            ),
            "order": (
                "Musk1, reordered",
                ["component", "mean range", "largest range", "class changes"],
                order_rows(musks["musk1"]),
            ),
            "financial": (
                "Financial, without transactions",
                ["system", "paper", "ours"],
                financial_rows(financial),
            ),
        }
        for part in args.only:
            if part == "financial" and not financial:
                print("\nFinancial was skipped. Give its folder: make reproduce DATA=folder")
            else:
                print_table(*tables[part])
                print(f"\n({time.perf_counter() - started:.0f} s so far)")


if __name__ == "__main__":
    main()
