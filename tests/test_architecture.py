"""The shape of the code: the order of the stages, inputs as data, and the model file's checks."""

import ast
import io
import json
import re
import zipfile
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest
from databases import CHURN, job_of, probabilities, sql

import relnet
from relnet.inputs.base import NumericInput
from relnet.inputs.kinds import INPUT_KINDS
from relnet.model.architectures import architecture_for
from relnet.plan.planner import make_plan
from relnet.schema.schema import Schema
from relnet.settings import read_settings
from relnet.sources.database import open_database
from relnet.verbs.fit import fit_job

ROOT = Path(__file__).parents[1]
MODELS = ROOT / "tests/models/format1"


def imported_parts(file):
    """The folders and top-level modules of relnet that a file imports, in any function too."""
    for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        else:
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        yield from (name.split(".")[1] for name in names if name.startswith("relnet."))


def test_each_stage_imports_only_those_above_it_in_the_manual():
    page = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
    stages = re.findall(r"^\| `(\w+)` \|", page, re.MULTILINE)
    package = ROOT / "relnet"
    assert set(stages) == {file.parent.name for file in package.glob("*/__init__.py")}
    for position, stage in enumerate(stages):
        for file in (package / stage).rglob("*.py"):
            assert not set(imported_parts(file)) & set(stages[position + 1 :]), file
    for file in package.glob("[a-z]*.py"):
        assert not set(imported_parts(file)) & set(stages), file


@pytest.mark.parametrize("name", ["format1", "format2"])
def test_a_file_format_depends_on_no_runtime_class(name):
    assert not list(imported_parts(ROOT / f"relnet/model/storage/{name}.py"))


@pytest.mark.parametrize("name", ["text", "binary"])
def test_planning_writes_no_table(name):
    options = json.loads((MODELS / "models.json").read_text(encoding="utf-8"))[name]["options"]
    settings = read_settings(options, None)
    with open_database(MODELS / "shop.sqlite") as database:
        make_plan(Schema(database, settings), settings, architecture_for(settings))
        tables = {table for (table,) in database.rows("SELECT table_name FROM duckdb_tables()")}
        assert settings.target in tables
        assert tables <= database.tables.keys()


@dataclass(frozen=True)
class Remainder(NumericInput):
    kind = "remainder"

    divisor: int

    def gather(self, rows):
        numbers = np.empty((rows.present.shape[0], 1, rows.present.shape[1]), np.float32)
        rows.copy_numbers([self.column], numbers)
        return [numbers[:, 0] % self.divisor]

    def name(self, start):
        return f"{self.column} modulo {self.divisor}"


@pytest.mark.slow
def test_a_new_kind_of_input_is_one_class(shop, monkeypatch):
    monkeypatch.setitem(INPUT_KINDS, "remainder", Remainder)
    sql(shop, "UPDATE customer SET churned = age % 2")
    job = job_of(shop, **CHURN, depth=0)
    root = job.arrays.plan.root
    # The node sees neither age itself nor region, although its table has both.
    root = replace(
        root, inputs=(root.inputs[0], Remainder("customer", "customer", "age", False, 2))
    )
    plan = replace(job.arrays.plan, root=root)
    fit_job(replace(job, arrays=replace(job.arrays, plan=plan))).save("model.relnet")

    model = relnet.load()
    before = probabilities(model.predict(shop))
    ages = np.ravel(sql(shop, "SELECT age FROM customer ORDER BY id"))
    assert np.array_equal(before > 0.5, ages % 2 == 1)
    assert model.explain(shop, row=1).row.reasons[0].text == f"age modulo 2 = {ages[0] % 2}"
    sql(shop, "UPDATE customer SET age = age + 2, region = 'north'")
    np.testing.assert_equal(probabilities(model.predict(shop)), before)

    monkeypatch.delitem(INPUT_KINDS, "remainder")
    with pytest.raises(relnet.RelnetError, match=r"uses 'remainder'.*Upgrade relnet"):
        relnet.load()


def shortened(data):
    np.save(buffer := io.BytesIO(), np.load(io.BytesIO(data))[..., :-1])
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("entry", "change", "cause"),
    [
        ("weights/0.npy", shortened, "the weights output have the size"),
        ("scales/0/mean.npy", shortened, "the scales of customer have the size"),
        ("held_out/labels.npy", shortened, "the held-out predictions have the size"),
        ("model.json", lambda data: data.replace(b'"n_members":5', b'"n_members":0'), "no weights"),
        ("model.json", lambda data: data.replace(b'"n_members":5', b'"n_members":99'), "missing"),
        ("model.json", lambda data: data.replace(b'"log_prior":[', b'"log_prior":[0,'), "the task"),
        ("model.json", lambda data: data.replace(b'"column":"age"', b'"column":"x"'), "not among"),
        ("model.json", lambda data: data.replace(b'"unit":', b'"units":'), "have the constants"),
    ],
)
def test_a_model_file_whose_parts_disagree_is_refused_on_load(entry, change, cause):
    relnet.load(MODELS / "binary.relnet").save("whole.relnet")
    with zipfile.ZipFile("whole.relnet") as whole, zipfile.ZipFile("bad.relnet", "w") as bad:
        for name in whole.namelist():
            bad.writestr(name, change(whole.read(name)) if name == entry else whole.read(name))
    with pytest.raises(relnet.RelnetError, match=f"is damaged.*{cause}"):
        relnet.load("bad.relnet")
