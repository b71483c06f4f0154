"""The papers' networks and trainers, against a few lines of NumPy and through the verbs."""

import jax
import numpy as np
import pytest
from databases import CHURN, bags, job_of, probabilities, sql
from hypothesis import given
from hypothesis import strategies as st

import relnet
from relnet.batching.encoders import Scales
from relnet.batching.gather import Batch
from relnet.network.config import NetworkConfig
from relnet.network.layers import Scope, Signal
from relnet.papers.bpmip import BpmipTrainer, bag_error
from relnet.papers.lanes import with_lanes
from relnet.papers.recurrent import recur
from relnet.plan.tree import Edge, Node
from relnet.sources.catalog import Link
from relnet.training.gradient import FoldConstants, TrainBatch

SET = Node("s", "s", Edge(Link("s", ("a",), "t", ("id",)), False, "Sn"))


def set_batch(sizes, numbers, padding=3):
    """One batch of one set node, with the host's extra first axis."""
    segment_ids = np.repeat(np.arange(len(sizes) + 1), [*sizes, padding])
    numbers = np.vstack([numbers, np.full((padding, numbers.shape[1]), np.nan)]).astype(np.float32)
    slots, sizes = np.zeros((1, 0, len(segment_ids)), np.int32), np.array([sizes])
    return Batch(
        segment_ids[None] < sizes.size, numbers.T[None], slots, (), segment_ids[None], sizes, sizes
    )


def first(tree):
    return jax.tree.map(lambda part: part[0], tree)


@pytest.mark.parametrize("cell", ["elman", "jordan", "williams-zipser"])
def test_a_cell_over_packed_sets_matches_a_plain_loop(cell):
    rng, sizes, width = np.random.default_rng(0), [3, 0, 11, 1, 2, 0, 5], 4
    x = rng.normal(size=(sum(sizes), 2))
    batch = first(with_lanes(SET, set_batch(sizes, x), {"s": 11}, None))
    shapes = {"fixed": (3, 4), "bias": (1, 4), "second": (4, 4), "second bias": (1, 4)}
    shapes["feedback"] = (8 if cell == "williams-zipser" else 4, 4)
    w = {name: rng.normal(size=shape).astype(np.float32) for name, shape in shapes.items()}
    config = NetworkConfig(
        n_outputs=1,
        set_width=width,
        head_width=0,
        embedding_width=0,
        n_bins={},
        max_rows=0,
        max_latest_rows={},
    )
    scope = Scope(None, config, {}, {f"s:{name}": value for name, value in w.items()})
    flagged = np.nan_to_num(np.column_stack([batch.present, batch.numbers.T]))
    found = jax.jit(lambda batch: recur(scope, cell, SET, batch, Signal(flagged, [])))(batch)

    def plain(inputs):
        hidden = output = np.zeros(width)
        for row in inputs:
            back = {"elman": hidden, "jordan": output}.get(cell, np.r_[hidden, output])
            hidden = np.tanh(row @ w["fixed"] + w["bias"][0] + back @ w["feedback"])
            output = np.tanh(hidden @ w["second"] + w["second bias"][0])
        return output

    fed = batch.lanes.rows.T.ravel()
    for owner, size in enumerate(sizes):
        time, lane = divmod(batch.lanes.lasts[owner], batch.lanes.rows.shape[1])
        end = lane * len(batch.lanes.rows) + time + 1
        order = fed[end - size : end]
        assert sorted(order) == np.flatnonzero(batch.segment_ids == owner).tolist()
        expected = plain(flagged[order] if size else np.zeros((1, 3)))
        np.testing.assert_allclose(found[owner], expected, atol=1e-4)


@given(st.lists(st.integers(0, 3), min_size=3, max_size=8), st.randoms())
def test_the_order_at_prediction_follows_from_the_values(values, random):
    def fed(values, rng=None):
        batch = set_batch([len(values)], np.array(values)[:, None])
        lanes = with_lanes(SET, batch, {"s": 8}, rng).lanes
        return [values[row] for row in lanes.rows[0, : len(values), 0]]

    assert fed(values) == fed(random.sample(values, len(values)))
    rng = np.random.default_rng(0)
    assert fed(list(range(8)), rng) != fed(list(range(8)), rng)


def sigmoid(z):
    return 1 / (1 + np.exp(-z))


def published_errors(outputs, positive):
    return np.where((outputs >= 0.5) == positive, 0, (outputs - 0.5) ** 2 / 2)


def test_bpmips_error_is_the_published_one():
    for logits in np.random.default_rng(0).normal(-1, 1, size=(20, 3)):
        least = published_errors(sigmoid(logits), True).min()
        greatest = published_errors(sigmoid(logits), False).max()
        found = bag_error(logits.max(), np.array([True, False]))
        np.testing.assert_allclose(found, [least, greatest], atol=1e-7)


def test_bpmip_updates_after_each_bag_by_plain_backpropagation():
    job, rng = job_of(bags(), target="bag", label="y", network="bpmip"), np.random.default_rng(1)
    plan, architecture = job.arrays.plan, job.architecture
    config = architecture.train_config(plan, 100, 5)
    network = architecture.build_network(plan, architecture.network_config(plan, 100, 1, {}))
    sizes, labels, counted = [3, 40, 1, 0, 7, 2, 5], [1, 0, 1, 1, 0, 0, 1], [1, 1, 1, 1, 0, 1, 1]
    z = rng.normal(size=(sum(sizes), 2))
    batch = Batch(np.ones(7, bool), None, None, (first(set_batch(sizes, z)),))
    scales = {"bag/item": Scales(np.zeros(2), np.ones(2), np.zeros((2, 0)), np.zeros((2, 0)))}
    layout = network.layout(scales, batch)
    trainer = BpmipTrainer(network, layout, config, None)
    start = layout.initial_weights(1, rng)[0]
    train_batch = TrainBatch(batch, np.array(labels), np.array(counted), None)
    found = (
        jax.jit(trainer.step)(
            trainer.initial_state(start), FoldConstants(scales, None), train_batch
        ).weights
        - start
    )

    expected = start.astype(float)
    w, v, c = map(layout.unflatten(expected).get, ("instance:fixed", "output", "output:bias"))
    assert (w.shape, config.learning_rate) == ((3, 100), 0.01)
    inputs = np.column_stack([np.ones(len(z)), z / np.sqrt(1 + (z / 4) ** 2)])
    for x, positive, counts in zip(
        np.split(inputs, np.cumsum(sizes)), labels, counted, strict=False
    ):
        if counts and len(x):
            h = sigmoid(x @ w)
            o = sigmoid(h @ v + c)[:, 0]
            errors = published_errors(o, positive)
            i = errors.argmin() if positive else errors.argmax()
            delta = (errors[i] > 0) * (o[i] - 0.5) * o[i] * (1 - o[i])
            w -= 0.01 * np.outer(x[i], delta * v[:, 0] * h[i] * (1 - h[i]))
            v -= 0.01 * delta * h[i][:, None]
            c -= 0.01 * delta
    assert np.abs(expected - start).max() > 1e-4
    np.testing.assert_allclose(found, expected - start, atol=2e-6)


@pytest.mark.slow
@pytest.mark.parametrize("network", ["bpmip", "minn"])
def test_multi_instance_networks_name_the_planted_instance(network):
    relnet.fit(path := bags(), target="bag", label="y", network=network, model="model.relnet")
    predicted = relnet.predict(path).to_pydict()
    planted = [bag * 100 if bag % 2 else None for bag in predicted["id"]]
    assert np.mean(np.equal(predicted["instance_id"], planted)) > 0.95


def test_multi_instance_networks_say_what_they_need(shop):
    with pytest.raises(relnet.RelnetError, match="needs a binary label"):
        relnet.fit(shop, target="customer", label="age", network="minn")
    with pytest.raises(relnet.RelnetError, match=r"exactly one Sn link.*has 2: person/person"):
        relnet.fit(relnet.demo("family"), label="C1", network="bpmip")


@pytest.mark.slow
def test_option1_with_nested_sets_ignores_keys_and_storage_order():
    family = relnet.demo("family")
    options = {"network": "option1", "cell": "williams-zipser", "ignore": "person.mother"}
    in_male_line = "SELECT father FROM person WHERE C1 AND gender = 'M' AND father NOT NULL"
    sql(family, f"UPDATE person SET C6 = id IN ({in_male_line})")
    model = relnet.fit(family, label="C6", model="model.relnet", **options)
    assert model.metrics["accuracy"] > 0.99
    before = probabilities(model.predict(family))
    sql(family, "UPDATE person SET id = -id, father = -father")
    np.testing.assert_allclose(probabilities(relnet.predict(family))[::-1], before, atol=1e-5)


@pytest.mark.slow
def test_evolution_learns(shop):
    options = {"network": "option2", "cell": "jordan", "trainer": "evolution", "ignore": "product"}
    assert relnet.fit(shop, **CHURN, **options).metrics["auroc"] > 0.9
