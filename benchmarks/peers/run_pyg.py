"""Relational deep learning as RelBench does it, built from the ``relbench`` package's modules.

RelBench's settings: pytorch-frame ResNet row encoders, 2 GraphSAGE layers with sum aggregation,
128 channels, 128 then 64 neighbours sampled by pyg-lib, Adam at 0.005, 10 epochs, best epoch
on validation rows. Changes, made so that it is a fair peer on small data and two cores:
- batches shrink from 512 on small tasks, which would otherwise get ten steps in all;
- the best epoch is chosen by validation loss when there are too few rows for an AUROC;
- a row that occurs many times in a batch is encoded once;
- training stops after three minutes a task;
- TEXT columns are categorical, so there is no GloVe download.
"""

import copy
import time
from typing import Any

import numpy as np
import pandas as pd
import relbench.base
import torch
from relbench.modeling.graph import make_pkey_fkey_graph
from relbench.modeling.nn import HeteroEncoder, HeteroGraphSAGE, HeteroTemporalEncoder
from relbench.modeling.utils import get_stype_proposal, to_unix_time
from sklearn.metrics import roc_auc_score
from torch_frame import stype
from torch_geometric import seed_everything
from torch_geometric.data import HeteroData
from torch_geometric.loader import NeighborLoader

from benchmarks.peers.tasks import THREADS, FitPredict, Fold, Task, main

CHANNELS, NEIGHBOURS, EPOCHS = 128, [128, 64], 10
BUDGET_S = 180


class Net(torch.nn.Module):
    def __init__(self, graph: HeteroData, stats: dict[str, Any], entity: str) -> None:
        super().__init__()
        self.entity = entity
        self.frames = {n: graph[n].tf for n in graph.node_types}
        columns = {n: frame.col_names_dict for n, frame in self.frames.items()}
        self.rows = HeteroEncoder(CHANNELS, columns, stats)
        self.ages = HeteroTemporalEncoder([n for n in columns if "time" in graph[n]], CHANNELS)
        self.sage = HeteroGraphSAGE(graph.node_types, graph.edge_types, CHANNELS, "sum", 2)
        self.head = torch.nn.Linear(CHANNELS, 1)

    def forward(self, batch: HeteroData) -> torch.Tensor:
        ids = {n: batch[n].n_id.unique(return_inverse=True) for n in batch.node_types}
        encoded = self.rows({n: self.frames[n][unique] for n, (unique, _) in ids.items()})
        x = {n: encoded[n].index_select(0, inverse) for n, (_, inverse) in ids.items()}
        seeds = batch[self.entity]
        if "seed_time" in seeds:
            for n, age in self.ages(seeds.seed_time, batch.time_dict, batch.batch_dict).items():
                x[n] = x[n] + age
        x = self.sage(x, batch.edge_index_dict)
        return self.head(x[self.entity][: seeds.batch_size]).squeeze(1)


def build_graph(task: Task) -> tuple[HeteroData, dict[str, Any], torch.Tensor]:
    """RelBench wants keys renumbered 0..n-1. Returns the graph, column statistics and seeds."""
    index = {name: pd.Index(t.df[t.pk]) for name, t in task.tables.items()}
    tables = {}
    for name, t in task.tables.items():
        df = t.df.copy()
        df[t.pk] = np.arange(len(df))
        for column, parent in t.fks.items():
            df[column] = pd.Series(index[parent].get_indexer(df[column])).where(lambda s: s >= 0)
        tables[name] = relbench.base.Table(df, t.fks, t.pk, t.time)
    db = relbench.base.Database(tables)
    stypes = get_stype_proposal(db)
    for name, t in task.tables.items():
        stypes[name] |= {c: stype.categorical for c in t.features if t.df[c].dtype == object}
    graph, stats = make_pkey_fkey_graph(db, stypes)
    return graph, stats, torch.from_numpy(index[task.entity].get_indexer(task.rows["key"]))


def prepare(task: Task) -> FitPredict:
    torch.set_num_threads(THREADS)
    graph, stats, seeds = build_graph(task)
    links = copy.copy(graph)  # the loader needs only the edges and the times
    for store in links.node_stores:
        store.num_nodes = len(store.pop("tf"))
    cutoffs = torch.tensor(to_unix_time(task.rows["cutoff"])) if task.temporal else None
    y = torch.tensor(task.y, dtype=torch.float32)
    loss = torch.nn.L1Loss() if task.regression else torch.nn.BCEWithLogitsLoss()

    def loader(rows: np.ndarray, size: int = 512, shuffle: bool = False) -> NeighborLoader:
        when = {} if cutoffs is None else {"time_attr": "time", "input_time": cutoffs[rows]}
        nodes = (task.entity, seeds[rows])
        return NeighborLoader(
            links, NEIGHBOURS, input_nodes=nodes, batch_size=size, shuffle=shuffle, **when
        )

    def predict(net: Net, batches: NeighborLoader) -> torch.Tensor:
        net.eval()
        with torch.no_grad():
            return torch.cat([net(batch) for batch in batches])

    def fit_predict(fold: Fold, seed: int) -> np.ndarray:
        seed_everything(seed)
        deadline = time.monotonic() + BUDGET_S / len(task.folds)
        train, val = task.with_val(fold)
        batches = loader(train, int(np.clip(len(train) // 16, 16, 512)), shuffle=True)
        val_batches = loader(val)
        net = Net(graph, stats, task.entity)
        optimizer = torch.optim.Adam(net.parameters(), lr=0.005)
        best, best_state, steps = np.inf, net.state_dict(), 0
        while steps < EPOCHS * len(batches) and time.monotonic() < deadline:
            net.train()
            for batch in batches:
                optimizer.zero_grad()
                loss(net(batch), y[train][batch[task.entity].input_id]).backward()
                optimizer.step()
                steps += 1
                if time.monotonic() > deadline:
                    break
            out = predict(net, val_batches)
            by_loss = task.regression or len(val) < 200
            error = float(loss(out, y[val])) if by_loss else -roc_auc_score(y[val], out)
            if error <= best:
                best, best_state = error, copy.deepcopy(net.state_dict())
        net.load_state_dict(best_state)
        out = predict(net, loader(fold.test))
        if task.regression:
            return out.numpy().clip(*np.percentile(task.y[train], [2, 98]))
        return out.sigmoid().numpy()

    return fit_predict


if __name__ == "__main__":
    main(prepare, seeds=1)
