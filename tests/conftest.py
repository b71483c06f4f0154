import gc
import os
import shutil

import pytest
from click.testing import CliRunner
from databases import shop_tables, write_sqlite
from hypothesis import settings

import relnet
from relnet.cli.commands import main

# The tests compile many small programs and run each only briefly, so quick compiling pays.
os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=1")
gc.set_threshold(200_000)  # The `relnet` program does the same, for the same reason.

settings.register_profile("quick", max_examples=15, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def _own_environment(tmp_path_factory):
    """The workers share a fresh compile cache, and leave the user's alone."""
    base = tmp_path_factory.getbasetemp()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(base.parent if base.name.startswith("popen") else base))
        patch.delenv("RELNET_DB", raising=False)
        yield


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run():
    """Runs the command line. Any exception but a clean exit fails the test."""

    def invoke(*arguments, fails=False):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert (result.exit_code != 0) == fails, result.output
        return result

    return invoke


@pytest.fixture(scope="session")
def _shop_file(tmp_path_factory):
    return write_sqlite(tmp_path_factory.mktemp("shop") / "shop.db", shop_tables())


@pytest.fixture
def shop(_shop_file, tmp_path):
    return shutil.copy(_shop_file, tmp_path / "shop.db")


@pytest.fixture(scope="session")
def shop_model(_shop_file, _own_environment):
    return relnet.fit(_shop_file, target="customer", label="churned")
