"""Held-out rows stand for new ones: they are later, and their parents are new."""

import numpy as np
import pandas as pd
import pytest
from businesses import BAD_LOAN, CHURN_FORECAST, START, days, history, loans
from databases import job_of

import relnet
from relnet.schema.values import DAY
from relnet.training.folds import Fold, hold_out, walk_forward
from relnet.verbs.evaluate import _make_folds
from relnet.verbs.options import Options

SICK = {"target": "visit", "label": "sick"}


def clinic(n_patients=120, n_visits=5):
    """A patient's visits share a label, which is a coin toss."""
    rng = np.random.default_rng(0)
    ids = np.arange(n_patients) + 1
    patient = pd.DataFrame({"id": ids, "bmi": rng.normal(26, 4, n_patients)})
    count = n_patients * n_visits
    visit = pd.DataFrame(
        {
            "id": np.arange(count),
            "patient_id": ids.repeat(n_visits),
            "pulse": rng.normal(70, 9, count).round(),
            "sick": rng.integers(2, size=n_patients).repeat(n_visits),
        }
    )
    return patient, visit


def holdout_of(job, horizon=0):
    everyone = np.arange(len(job.examples))
    return hold_out(job.examples, Fold(everyone, everyone[:0]), job.task, 5, 0, horizon)


def assert_apart(groups, folds):
    for fold in folds:
        assert len(fold.test) > 0
        assert not np.isin(groups[fold.test], groups[fold.training]).any()


def assert_later(job, folds):
    for fold in folds:
        assert job.examples.cutoffs[fold.training].max() < job.examples.cutoffs[fold.test].min()


@pytest.mark.parametrize("label", ["same", "noisy", "number"])
def test_the_rows_of_a_parent_with_the_label_stay_together(label):
    rng, (patient, visit) = np.random.default_rng(1), clinic()
    if label == "noisy":
        visit["sick"] ^= rng.random(len(visit)) < 0.05
    if label == "number":
        visit["sick"] = rng.normal(size=120).repeat(5) + 0.2 * rng.normal(size=len(visit))
    job = job_of({"patient": patient, "visit": visit}, **SICK)
    assert job.task_summary.label_parent == "visit.patient_id"
    folds, _ = _make_folds(job, Options())
    assert_apart(visit["patient_id"].to_numpy(), [*folds, *holdout_of(job).scored_folds()])


def test_a_grandparent_is_found_behind_the_parent():
    patient, visit = clinic()
    patient["home_id"] = (patient["id"] + 1) // 2
    home = pd.DataFrame({"id": np.arange(60) + 1, "area": np.random.default_rng(1).random(60)})
    visit["sick"] = visit["sick"].to_numpy()[::10].repeat(10)
    job = job_of({"home": home, "patient": patient, "visit": visit}, **SICK)
    assert job.examples.label_parent == "patient.home_id"


@pytest.mark.parametrize(("spelling", "ignore"), [(int, []), (int, "visit.x"), ("p{}".format, [])])
def test_a_repeated_identifier_needs_no_table(spelling, ignore):
    _, visit = clinic()
    visit["x"] = visit.patient_id.map(spelling)
    if spelling is not int:  # Text is an ordinary category, unless a trait goes with each value.
        assert "belongs" not in str(relnet.inspect({"visit": visit[["x", "sick"]]}, **SICK))
        visit["height"] = np.sin(visit.patient_id)
    del visit["patient_id"]
    assert "belongs to visit.x" in str(relnet.inspect({"visit": visit}, **SICK, ignore=ignore))


def test_lookups_quantities_and_tendencies_are_no_parents():
    rng, (patient, visit) = np.random.default_rng(1), clinic()
    price = rng.integers(1, 150, len(visit))
    district, wards = clinic(n_patients=40, n_visits=30)
    tendency = visit["sick"] ^ (rng.random(len(visit)) < 0.25)
    for tables in (
        {"patient": district, "visit": wards},
        {"patient": patient, "visit": visit.assign(sick=tendency)},
        {"patient": patient, "visit": visit.assign(price=price, sick=price > 70)},
    ):
        assert relnet.inspect(tables, **SICK).task.label_parent is None


def test_a_stated_group_or_split_overrules_the_parent():
    patient, visit = clinic()
    tables = {"patient": patient, "visit": visit.assign(part=visit["id"] % 3)}
    assert len(np.unique(job_of(tables, **SICK, group="part").examples.groups)) == 3
    folds, words = _make_folds(job_of(tables, "part", **SICK), Options(split="part"))
    assert folds[0].test.tolist() == list(range(0, 600, 3))
    assert "divides rows that share visit.patient_id" in words


@pytest.mark.parametrize("group", [None, "ward"])
def test_dated_rows_of_a_group_are_not_on_both_sides_of_the_date(group):
    patient, visit = clinic()
    visit["seen"] = START + days(np.random.default_rng(1).uniform(0, 500, len(visit)))
    visit["ward"] = visit["id"] % 6
    job = job_of({"patient": patient, "visit": visit}, **SICK, time="seen", group=group)
    folds, _ = _make_folds(job, Options())
    folds += holdout_of(job).scored_folds()
    assert len(folds) == 6
    assert_apart(visit[group or "patient_id"].to_numpy(), folds)
    assert_later(job, folds)


def test_dated_rows_are_tested_by_date_unless_they_are_shuffled():
    loan, event = loans(200)
    job = job_of({"loan": loan, "event": event}, **BAD_LOAN)
    folds, _ = _make_folds(job, Options(folds=4))
    assert [(len(fold.training), len(fold.test)) for fold in folds] == [
        (n_earlier, 25) for n_earlier in (100, 125, 150, 175)
    ]
    assert_later(job, folds)
    with pytest.raises(relnet.RelnetError, match="add shuffle=True"):
        _make_folds(job, Options(repeats=2))
    shuffled, _ = _make_folds(job, Options(repeats=2, shuffle=True))
    assert sum(len(fold.test) for fold in shuffled) == 400


def test_rows_of_one_date_are_dealt_at_random():
    loan, event = loans(100)
    tables = {"loan": loan.assign(decided_at=START + days(500)), "event": event}
    folds, words = _make_folds(job_of(tables, **BAD_LOAN, time="decided_at"), Options())
    assert sum(len(fold.test) for fold in folds) == 100
    assert "dates cannot be split" in words


def test_a_short_forecast_is_still_tested_by_date_and_keeps_its_groups():
    customer, orders, _ = history(100)
    tables = {"customer": customer, "orders": orders}
    job = job_of(tables, **CHURN_FORECAST | {"horizon": "165d"})
    cutoffs = job.examples.cutoffs
    (fold,) = holdout_of(job, 165 * DAY).scored_folds()
    assert cutoffs[fold.training].max() + 165 * DAY <= cutoffs[fold.test].min()
    job = job_of(tables, **CHURN_FORECAST, group="region")
    assert_apart(job.examples.groups, walk_forward(job.examples, 2, 30 * DAY))


@pytest.mark.parametrize("label", ["bad", "loss"])
def test_a_cutoff_that_leaves_one_label_is_refused(label):
    loan, event = loans(100)
    loan["loss"] = loan["bad"] * np.linspace(1, 2, 100)
    loan["decided_at"] = loan["decided_at"].where(loan["bad"] == 0)
    with pytest.raises(relnet.RelnetError, match=r"loan\.decided_at have one and the same label"):
        job_of({"loan": loan, "event": event}, target="loan", label=label, time="decided_at")
