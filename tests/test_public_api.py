"""`help()` explains the Python API, which agrees with the command line."""

import ast
import doctest
import inspect
import pickle
import pydoc
import re
from pathlib import Path

import pytest
from databases import CHURN, sql
from sklearn.base import clone

import relnet
from relnet import RelnetError
from relnet.cli.commands import main

PACKAGE = Path(relnet.__file__).parent
VERBS = ["inspect", "fit", "evaluate", "predict", "explain", "report"]
ESTIMATORS = ["Classifier", "Regressor"]
METHODS = ["Classifier.fit", "Classifier.predict", "Classifier.predict_proba", "Regressor.predict"]
CALLABLES = ["demo", *VERBS, *ESTIMATORS, *METHODS]
RESULTS = ["Inspection", "Evaluation"]
FLAG = re.compile(r"(?<![\w-])--[a-z][a-z-]+")

# These hold lists or tables, which the command line takes from the TOML file alone.
WITHOUT_FLAG = {"paths", "links", "tables"}


def public(name):
    return pydoc.locate(f"relnet.{name}")


def keywords_of(name):
    return [keyword for keyword in inspect.signature(public(name)).parameters if keyword != "self"]


def documented_names(name, section):
    text = inspect.getdoc(public(name)).split(f"{section}\n{'-' * len(section)}\n")[1]
    return re.findall(r"^(\w+) : ", text.split("\n\n")[0], re.MULTILINE)


@pytest.mark.parametrize("name", CALLABLES)
def test_every_parameter_is_named_and_documented(name):
    for parameter in inspect.signature(public(name)).parameters.values():
        assert parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL)
    assert documented_names(name, "Parameters") == keywords_of(name)
    docstring = inspect.getdoc(public(name))
    assert ("Attributes\n---" if name in ESTIMATORS else "Returns\n---") in docstring
    assert "Examples\n---" in docstring
    assert not FLAG.search(docstring)


@pytest.mark.parametrize("name", RESULTS)
def test_every_attribute_of_a_result_is_documented(name):
    assert set(keywords_of(name)) <= set(documented_names(name, "Attributes"))


def test_help_on_the_package_shows_every_name():
    text = pydoc.plain(pydoc.render_doc(relnet))
    for name in relnet.__all__:
        assert re.search(rf"^    (class )?{name}\b", text, re.MULTILINE), name
    assert "fit(database=None, *, target=None, label=None," in text


def test_type_checkers_see_the_names_that_are_imported_lazily():
    tree = ast.parse((PACKAGE / "__init__.py").read_text())
    imported = {node.asname for node in ast.walk(tree) if isinstance(node, ast.alias)}
    assert imported - {None} == set(relnet.__all__)


@pytest.mark.slow
def test_the_examples_run():
    """They run in order in one folder, so that they share the database and the one fit."""
    runner = doctest.DocTestRunner()
    for name in CALLABLES + RESULTS:
        docstring = inspect.getdoc(public(name))
        test = doctest.DocTestParser().get_doctest(docstring, {"relnet": relnet}, name, None, 0)
        assert test.examples, name
        assert not runner.run(test).failed, name


@pytest.mark.parametrize("name", ["demo", *VERBS])
def test_flags_and_keywords_agree(name):
    flags = {parameter.name for parameter in main.commands[name].params} - {"as_json"}
    assert flags == set(keywords_of(name)) - WITHOUT_FLAG


@pytest.mark.parametrize("name", VERBS + ESTIMATORS)
def test_an_unknown_keyword_gets_a_suggestion(name):
    with pytest.raises(RelnetError, match=r"no keyword 'memory_limt'\. Did you mean memory_limit"):
        public(name)(memory_limt="1GB")


@pytest.mark.parametrize(
    ("name", "keyword", "value"),
    [("fit", "cell", "jordan"), ("evaluate", "folds", 1), ("report", "out", "report.pdf")],
)
def test_an_error_names_the_keyword_or_the_flag(run, shop, name, keyword, value):
    assert f"--{keyword}" in run(name, f"--{keyword}", value, fails=True).stderr
    with pytest.raises(RelnetError, match=f"`{keyword}`|{keyword}=") as error:
        public(name)(**{keyword: value})
    assert not FLAG.search(str(error.value))


def test_none_leaves_a_setting_to_the_file(shop):
    Path("shop.relnet.toml").write_text("target = 'customer'\ndepth = 0\nseed = 7")
    assert not relnet.inspect(target=None, depth=None, write_config="copy.toml").tree.children
    assert "seed = 7" in Path("copy.toml").read_text()
    assert relnet.inspect(depth=1).tree.children


def test_estimators_keep_their_parameters(shop):
    given = {
        **CHURN,
        "where": "id <= 100",
        "paths": ["customer/orders/product"],
        "tables": {"customer": {"kinds": {"age": "category"}}},
        "memory_limit": "1GB",
    }
    estimator = pickle.loads(pickle.dumps(clone(relnet.Classifier(shop, **given))))
    assert estimator.get_params().items() >= {"database": shop, **given}.items()

    keys, y = zip(*sql(shop, "SELECT id, churned FROM customer WHERE churned >= 0"), strict=True)
    with pytest.raises(RelnetError, match="101"):
        estimator.fit(list(keys), y)
    with pytest.raises(RelnetError, match="plenty"):
        estimator.set_params(memory_limit="plenty").fit(list(keys), y)


def test_only_the_command_line_spells_out_flags():
    spelled_out = []
    for path in sorted(PACKAGE.rglob("*.py")):
        if path.parent.name == "cli" or path == PACKAGE / "errors.py":
            continue
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Constant) and FLAG.search(str(node.value)):
                spelled_out.append(f"{path.relative_to(PACKAGE)}:{node.lineno}")
    assert not spelled_out
