"""Check that the arrays of a model file fit its plan, before anything is predicted with them."""

import numpy as np

from relnet.model.artifact import ModelArtifact
from relnet.model.profile import input_columns


def check_shapes(artifact: ModelArtifact) -> None:
    """Raise a ValueError that names the first array whose shape is not what the plan needs."""
    _check_inputs(artifact)
    _check_encoders(artifact)
    _check_weights(artifact)
    _check_held_out(artifact)
    _check_profile(artifact)


def _check_inputs(artifact: ModelArtifact) -> None:
    for spec in artifact.plan.inputs:
        names = [column.name for column in artifact.plan.tables[spec.table].columns]
        if spec.column and spec.column not in names:
            raise ValueError(f"its input {spec.source} is not among the columns that it reads")


def _check_encoders(artifact: ModelArtifact) -> None:
    for node in artifact.plan.nodes:
        scales, vocabularies = artifact.ensemble.encoders[node.path]
        n_numbers = len(node.number_sources)
        bins_shape = (n_numbers, artifact.config.n_bins[node.path])
        shapes = [array.shape for array in scales]
        _expect(f"the scales of {node.path}", shapes, [(n_numbers,)] * 2 + [bins_shape] * 2)
        _expect(f"the vocabularies of {node.path}", len(vocabularies), len(node.categorical_inputs))
        for spec, vocabulary in zip(node.categorical_inputs, vocabularies, strict=True):
            if len(vocabulary) > spec.vocabulary_size:
                raise ValueError(f"the vocabulary of {spec.source} is too long")


def _check_weights(artifact: ModelArtifact) -> None:
    ensemble = artifact.ensemble
    _expect("the outputs", artifact.config.n_outputs, ensemble.task.n_outputs)
    constants = ensemble.task.loss_constants
    needed_constants = ensemble.task.fitted_to(np.zeros(1)).loss_constants
    _expect("the constants of the task", constants.shape, needed_constants.shape)
    if not ensemble.members:
        raise ValueError("it has no weights")
    network = artifact.architecture.build_network(artifact.plan, artifact.config)
    needed = network.weight_shapes(ensemble.encoders)
    # All networks come from the same stacks, so one speaks for all.
    shapes = {name: weights.shape for name, weights in ensemble.members[0].items()}
    for name in sorted(needed.keys() | shapes.keys()):
        _expect(f"the weights {name}", shapes.get(name), needed.get(name))


def _check_held_out(artifact: ModelArtifact) -> None:
    held_out = artifact.held_out
    _expect("the held-out predictions", len(held_out.predictions), len(held_out.labels))
    for name, array in vars(held_out.sample).items():
        _expect(f"the held-out {name}", array.shape, held_out.sample.labels.shape)
    if (split := held_out.split) is not None:
        for array in (split.test_fingerprints, split.test_cutoffs, split.test_members):
            _expect("the scored examples", array.shape, held_out.labels.shape)
        n_members = int(split.test_members.max(initial=0)) + 1
        for array in (split.training_fingerprints, split.training_cutoffs, split.training_labels):
            _expect("the training examples", (n_members, *array.shape), split.train_mask.shape)
    n_networks = len(artifact.ensemble.members) + len(held_out.validation_members)
    if held_out.sample.network_ids.max(initial=0) >= n_networks:
        raise ValueError("some of its networks are missing")


def _check_profile(artifact: ModelArtifact) -> None:
    plan = artifact.plan
    if (profile := artifact.profile) is None:
        return
    paths = {node.path for node in plan.nodes[1:]}
    is_whole = (
        profile.rows.keys() == plan.tables.keys()
        and profile.links.keys() == profile.influence.keys() == paths
        and all(each.name in profile.columns.get(table, {}) for table, each in input_columns(plan))
    )
    if not is_whole:
        raise ValueError("its profile does not fit its plan")


def _expect(what: str, size: object, needed: object) -> None:
    if size != needed:
        raise ValueError(f"{what} have the size {size}, and should have {needed}")
