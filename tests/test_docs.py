import re
import shlex
from pathlib import Path

import numpy as np
from databases import rows, sql

from docs.make_cli_reference import reference
from relnet.settings import read_settings

ROOT = Path(__file__).parents[1]


def blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def test_the_cli_reference_is_current():
    assert (ROOT / "docs/cli.md").read_text() == reference(), "run: make docs"


def test_the_settings_in_the_docs_are_valid():
    for text in blocks("docs/settings.md", "toml") + blocks("docs/time.md", "toml"):
        Path("t.toml").write_text(text)
        assert read_settings({"config": "t.toml"}, None).tables["orders"].time == "placed"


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
    for command in blocks("docs/forecasts.md", "sh"):
        run(*shlex.split(command)[1:])
    assert len(sql("shop.db", query)) == 20
