from pathlib import Path

from docs.make_cli_reference import reference

ROOT = Path(__file__).parents[1]


def test_the_cli_reference_is_current():
    assert (ROOT / "docs/cli.md").read_text() == reference(), "run: make docs"
