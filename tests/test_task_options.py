"""The options that shape a task choose the right classes, test rows and validation rows."""

import json

import numpy as np
import pandas as pd
import pytest

import relnet

N_LOANS = 400


@pytest.fixture
def loans():
    """A loan's status is A, B, C or D, and it is B or D exactly when its risk is high."""
    rng = np.random.default_rng(0)
    status = rng.choice(list("ABCD"), N_LOANS)
    is_bad = np.isin(status, ["B", "D"])
    return pd.DataFrame(
        {
            "id": np.arange(N_LOANS),
            "risk": np.where(is_bad, 1.0, -1.0) + rng.uniform(-0.5, 0.5, N_LOANS),
            "status": status,
        }
    )


def as_database(loans, folder):
    """Write the loans as a folder with one CSV file."""
    (folder / "bank").mkdir(exist_ok=True)
    loans.to_csv(folder / "bank" / "loan.csv", index=False)
    return folder / "bank"


@pytest.mark.parametrize(
    ("flags", "kind", "classes"),
    [
        (("--class", "status"), "multiclass", ["A", "B", "C", "D"]),
        (("--class", "status", "--positive", "B"), "binary", ["A,C,D", "B"]),
        (("--class", "status", "--positive", "B,D"), "binary", ["A,C", "B,D"]),
        (("--class", "grade"), "multiclass", [1, 2, 3, 4]),
        (("--class", "grade", "--task", "regression"), "regression", []),
        (("--class", "term"), "regression", []),
        (("--class", "term", "--task", "multiclass"), "multiclass", list(range(12))),
    ],
)
def test_positive_and_task_choose_the_classes(run, loans, tmp_path, flags, kind, classes):
    loans["grade"] = loans["id"] % 4 + 1
    loans["term"] = loans["id"] % 12
    output = run("inspect", as_database(loans, tmp_path), "--target", "loan", *flags, "--json")
    task = json.loads(output.stdout)["task"]
    assert (task["kind"], task["classes"]) == (kind, classes)


def test_task_regression_predicts_numbers_for_a_few_integers(loans):
    grades = np.where(loans.pop("status").isin(["B", "D"]), 5, 1)
    tables = {"loan": loans.assign(grade=grades)}
    model = relnet.fit(tables, target="loan", label="grade", task="regression")
    predictions = model.predict(tables).to_pandas()
    assert "probability" not in predictions
    assert np.abs(predictions["prediction"] - grades).mean() < 0.3


def test_fold_numbers_are_followed_with_several_positive_classes(run, loans, tmp_path):
    """Risk means the opposite in the two folds, so each is predicted by the other's rule."""
    loans["fold"] = pd.array([1, 2, 1, 2, None] * (N_LOANS // 5), dtype="Int64")
    loans.loc[loans["fold"] == 2, "risk"] *= -1
    task = ("--target", "loan", "--class", "status", "--positive", "B,D")
    run("evaluate", as_database(loans, tmp_path), *task, "--split", "fold", "--out", "held_out.csv")

    held_out = pd.read_csv("held_out.csv")
    tested = loans.dropna(subset="fold")
    assert held_out["id"].tolist() == tested["id"].tolist()
    is_bad = tested["status"].isin(["B", "D"]).to_numpy()
    assert held_out["prediction"].tolist() == np.where(is_bad, "A,C", "B,D").tolist()
    assert ((held_out["probability"] > 0.5) == ~is_bad).all()


def test_val_rows_calibrate_and_only_test_rows_are_scored(loans):
    """Labels that are noise make a model unsure if it is validated on them, and not otherwise."""
    loans["status"] = np.where(loans["status"].isin(["B", "D"]), "bad", "good")
    parts = np.array((["train"] * 7 + ["val"] + ["test"] * 2) * (N_LOANS // 10))
    is_val = parts == "val"
    is_test = parts == "test"
    # Half of the val rows of each class get the other label.
    is_flipped = is_val & (loans.groupby([parts, "status"]).cumcount() % 2 == 0)
    loans.loc[is_flipped, "status"] = loans["status"].map({"bad": "good", "good": "bad"})

    def probability_of_truth(parts):
        tables = {"loan": loans.assign(part=parts)}
        task = {"target": "loan", "label": "status", "positive": "bad"}
        held_out = relnet.evaluate(tables, **task, split="part").predictions.to_pandas()
        assert held_out["id"].tolist() == loans["id"][is_test].tolist()
        is_bad = loans["status"][is_test] == "bad"
        return np.where(is_bad, held_out["probability"], 1 - held_out["probability"]).mean()

    assert probability_of_truth(parts) < 0.7
    assert probability_of_truth(np.where(is_val, "train", parts)) > 0.8
