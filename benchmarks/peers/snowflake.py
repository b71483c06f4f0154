"""Turn a schema graph into the tree that getML needs. Label-free.

Parents are joined into their child's row. Children are followed two levels down, from the
entity table and from its direct parents (loan -> account -> transactions).
"""

from __future__ import annotations

from dataclasses import dataclass, field

import pandas as pd

from benchmarks.peers.tasks import Task


@dataclass
class Node:
    name: str
    df: pd.DataFrame  # features are "f_*"; keys are "k_*"; "time" is the filter column, if any
    on: str = ""  # the key column that this node shares with the node above
    children: list[Node] = field(default_factory=list)


def _widen(task: Task, name: str, skip: str = "", prefix: str = "") -> pd.DataFrame:
    """A table's features and those of its ancestors, indexed by its primary key."""
    table = task.tables[name]
    df = table.df.set_index(table.pk, drop=False)
    parts = [df[table.features].add_prefix(f"f_{prefix}")]
    for column, parent in table.fks.items():
        if column != skip:
            above = _widen(task, parent, prefix=f"{prefix}{column}_")
            parts.append(above.reindex(df[column].to_numpy()).set_axis(df.index))
    return pd.concat(parts, axis=1)


def _below(task: Task, parent: str, skip: str, depth: int) -> list[Node]:
    nodes = []
    for name, table in task.tables.items():
        for column in (c for c, p in table.fks.items() if p == parent and name != skip):
            df = _widen(task, name, skip=column).reset_index(drop=True)
            df[f"k_{parent}"], df[f"k_{name}"] = table.df[column], table.df[table.pk]
            if table.time:
                df["time"] = table.df[table.time]
            node = Node(f"{name}_by_{column}", df, f"k_{parent}")
            nodes.append(node)
            for child in _below(task, name, parent, depth - 1) if depth > 1 else []:
                if "time" in child.df:  # lift it, so that it is compared with the root's cutoff
                    child.df = child.df.merge(df[[f"k_{parent}", child.on]], on=child.on)
                    child.on = node.on
                    nodes.append(child)
                else:
                    node.children.append(child)
    return nodes


def snowflake(task: Task) -> Node:
    """The root has one row per task row, in order."""
    entity, keys = task.tables[task.entity], task.rows["key"].to_numpy()
    df = _widen(task, task.entity).loc[keys].reset_index(drop=True)
    df[f"k_{task.entity}"] = keys
    root = Node("root", df, children=_below(task, task.entity, "", 2))
    for column, parent in entity.fks.items():
        df[f"k_{parent}"] = entity.df.set_index(entity.pk).loc[keys, column].to_numpy()
        root.children += _below(task, parent, task.entity, 2)
    if task.temporal:
        df["time"] = task.rows["cutoff"].to_numpy()
    return root
