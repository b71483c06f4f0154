"""Every example in the README and the manual runs as written."""

import re
import shlex
import subprocess
from pathlib import Path

import numpy as np
import pytest
from databases import blocks, rows, sql

from docs.make_cli_reference import reference
from relnet.settings import read_settings

ROOT = Path(__file__).parents[1]
PAGES = ["README.md", *(f"docs/{page.name}" for page in sorted(ROOT.glob("docs/*.md")))]
# These need more than an empty folder. test_scale.py runs the second.
SET_UP_ELSEWHERE = "docs/forecasts.md", "docs/scaling.md"


def run_examples(page, run):
    names = {}
    for block in blocks(page, "python"):
        exec(block, names)
    for line in "".join(blocks(page, "sh")).splitlines():
        program, *arguments = shlex.split(line, comments=True)
        if program == "make":
            subprocess.run(["make", "--dry-run", "-C", ROOT, *arguments], check=True)
        else:
            assert program == "relnet"
            run(*arguments)


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [p for p in PAGES if p not in SET_UP_ELSEWHERE and blocks(p, "(?:sh|python)")]
)
def test_examples_run(page, run):
    run_examples(page, run)


def test_links_lead_somewhere():
    for page in PAGES:
        for link in re.findall(r"\]\((?!https:)([^)#]+)", (ROOT / page).read_text()):
            assert (ROOT / page).parent.joinpath(link).exists(), (page, link)


def test_the_cli_reference_is_current():
    assert (ROOT / "docs/cli.md").read_text() == reference(), "run: make docs"


def test_the_settings_in_the_docs_are_valid():
    for text in blocks("docs/settings.md", "toml") + blocks("docs/time.md", "toml"):
        Path("t.toml").write_text(text)
        assert read_settings({"config": "t.toml"}, None).tables["orders"].time == "placed"


@pytest.mark.slow
def test_the_forecast_guide_runs_as_written(run):
    schema, query = blocks("docs/forecasts.md", "sql")
    rng, n = np.random.default_rng(0), np.arange(500)
    placed = (np.datetime64("2023-01-01") + rng.integers(0, 300, 500)).astype(str)
    customers = rows(n[:50], ["2022-12-01"] * 50, ["north", "south"] * 25)
    orders = rows(n, n % 50, placed, ["sent"] * 500, rng.random(500))
    inserts = (
        f"INSERT INTO {t} VALUES {str(r)[1:-1]}"
        for t, r in (("customer", customers), ("orders", orders))
    )
    sql("shop.db", *schema.split(";"), *inserts)
    run_examples("docs/forecasts.md", run)
    assert len(sql("shop.db", query)) == 20
