"""Convert between a model's runtime classes and the current format of its file.

Where a runtime class has the same fields as its struct, `_convert` copies them by name. If such a
class is changed, spell its conversion out here, and leave the format as it is.
"""

import dataclasses
from collections.abc import Mapping
from importlib.metadata import version
from typing import Any, TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from relnet.batching.encoders import Encoder, Scales
from relnet.inference.predictor import Ensemble
from relnet.inputs.kinds import INPUT_KINDS
from relnet.model.architectures import ARCHITECTURES
from relnet.model.artifact import ModelArtifact
from relnet.model.profile import Profile
from relnet.model.storage import format2
from relnet.model.summary import Summary
from relnet.network.config import NetworkConfig
from relnet.plan.tree import Edge, Node, Plan
from relnet.tasks.kinds import TASK_KINDS
from relnet.training.held_out import HeldOut, HeldOutSample, ScoredSplit

NamedArrays = dict[str, NDArray[Any]]
Converted = TypeVar("Converted")


class UnknownKindError(Exception):
    """A file has an input, a task or an architecture that this version does not know."""


def to_stored(artifact: ModelArtifact, model_id: str) -> tuple[format2.Document, NamedArrays]:
    """Return what a model's file holds. The same model always gives the same result."""
    ensemble = artifact.ensemble
    held_out = artifact.held_out
    plan = vars(artifact.plan) | {"root": _store_node(artifact.plan.root)}
    document = format2.Document(
        format=format2.FORMAT,
        id=model_id,
        relnet_version=version("relnet"),
        plan=_convert(plan, format2.Plan),
        architecture=_store_component(artifact.architecture.name, artifact.architecture),
        config=_convert(artifact.config, format2.NetworkConfig),
        task=_store_component(ensemble.task.kind, ensemble.task),
        encoders=[
            format2.Encoder(path, encoder.vocabularies)
            for path, encoder in ensemble.encoders.items()
        ],
        weights=list(ensemble.members[0]),
        n_members=len(ensemble.members),
        summary=_convert(artifact.summary, format2.Summary),
        trained_until=artifact.trained_until,
        profile=_convert(artifact.profile, format2.Profile) if artifact.profile else None,
    )

    arrays: NamedArrays = {
        "trained_on": artifact.trained_on,
        "held_out/labels": held_out.labels,
        "held_out/predictions": held_out.predictions,
    }
    for field in format2.SAMPLE_FIELDS:
        arrays[f"held_out/sample/{field}"] = getattr(held_out.sample, field)
    if held_out.split is not None:
        for field in format2.SPLIT_FIELDS:
            arrays[f"held_out/split/{field}"] = getattr(held_out.split, field)
    networks = ensemble.members + held_out.validation_members
    for position, name in enumerate(document.weights):
        arrays[f"weights/{position}"] = np.stack([network[name] for network in networks])
    for position, encoder in enumerate(ensemble.encoders.values()):
        for field in format2.SCALE_FIELDS:
            arrays[f"scales/{position}/{field}"] = getattr(encoder.scales, field)
    return document, arrays


def from_stored(document: format2.Document, arrays: NamedArrays) -> ModelArtifact:
    """Return the model that a file holds."""
    encoders = {}
    for position, encoder in enumerate(document.encoders):
        scales = {field: arrays[f"scales/{position}/{field}"] for field in format2.SCALE_FIELDS}
        encoders[encoder.path] = Encoder(Scales(**scales), encoder.vocabularies)
    stacks = [arrays[f"weights/{position}"] for position in range(len(document.weights))]
    networks = [
        dict(zip(document.weights, weights, strict=True)) for weights in zip(*stacks, strict=True)
    ]
    if len(networks) < document.n_members:
        raise ValueError("some of its members are missing")
    sample = {field: arrays[f"held_out/sample/{field}"] for field in format2.SAMPLE_FIELDS}
    task = _load_component(document.task, TASK_KINDS)
    return ModelArtifact(
        plan=_load_plan(document.plan),
        architecture=_load_component(document.architecture, ARCHITECTURES),
        config=_convert(document.config, NetworkConfig),
        ensemble=Ensemble(encoders, networks[: document.n_members], task),
        summary=_convert(document.summary, Summary),
        held_out=HeldOut(
            sample=HeldOutSample(**sample),
            validation_members=networks[document.n_members :],
            labels=arrays["held_out/labels"],
            predictions=arrays["held_out/predictions"],
            split=_load_split(arrays),
        ),
        trained_on=arrays["trained_on"],
        trained_until=document.trained_until,
        profile=_convert(document.profile, Profile) if document.profile else None,
        saved_id=document.id,
    )


def _load_split(arrays: NamedArrays) -> ScoredSplit | None:
    names = {field: f"held_out/split/{field}" for field in format2.SPLIT_FIELDS}
    if arrays.keys().isdisjoint(names.values()):
        return None
    return ScoredSplit(**{field: arrays[name] for field, name in names.items()})


def _store_node(node: Node) -> format2.Node:
    return format2.Node(
        path=node.path,
        table=node.table,
        edge=_convert(node.edge, format2.Edge) if node.edge else None,
        children=[_store_node(child) for child in node.children],
        hops=node.hops,
        inputs=[_store_component(spec.kind, spec) for spec in node.inputs],
    )


def _load_plan(stored: format2.Plan) -> Plan:
    # Inputs are of many classes, so the tree is loaded apart from the rest.
    bare_root = msgspec.structs.replace(stored.root, children=[], inputs=[])
    plan = _convert(msgspec.structs.replace(stored, root=bare_root), Plan)
    return dataclasses.replace(plan, root=_load_node(stored.root))


def _load_node(stored: format2.Node) -> Node:
    return Node(
        path=stored.path,
        table=stored.table,
        edge=_convert(stored.edge, Edge) if stored.edge else None,
        children=tuple(_load_node(child) for child in stored.children),
        hops=stored.hops,
        inputs=tuple(_load_component(spec, INPUT_KINDS) for spec in stored.inputs),
    )


def _store_component(kind: str, component: Any) -> format2.Component:
    return format2.Component(kind, dataclasses.asdict(component))


def _load_component(stored: format2.Component, classes: Mapping[str, Any]) -> Any:
    if stored.kind not in classes:
        raise UnknownKindError(stored.kind)
    component_class = classes[stored.kind]
    # A default of today's code must never stand in for a constant that the model was fitted with.
    needed = {field.name for field in dataclasses.fields(component_class)}
    if stored.constants.keys() != needed:
        raise ValueError(f"its {stored.kind} should have the constants {sorted(needed)}")
    return _convert(stored.constants, component_class)


def _convert(value: Any, wanted_type: type[Converted]) -> Converted:
    return msgspec.convert(msgspec.to_builtins(value), wanted_type)
