import logging
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import settings

from gambid_cli.errors import cause_of
from tests.shortfalls import SHORTFALLS

# No deadline: an example that compiles a kernel takes seconds.
settings.register_profile("gambid", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("gambid")

# Whichever test came first would get the notice of compiling among its messages.
logging.getLogger("gambid_cli.core.jit").disabled = True

ROOT = Path(__file__).resolve().parents[1]


@pytest.fixture
def real_data():
    """Real images that may not be redistributed, read in place beside the checkout."""
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real images are not beside this checkout")
    return folder


def _unless_unexpected(error):
    if (cause := cause_of(error)).startswith("unexpected"):
        raise error
    return cause


@pytest.fixture
def gambid(monkeypatch):
    """Run the command in this process, and let any unexpected exception fail the test."""
    from gambid_cli.commands.main import cli

    monkeypatch.setattr("gambid_cli.commands.main.cause_of", _unless_unexpected)
    return lambda *args, **options: CliRunner().invoke(cli, list(map(str, args)), catch_exceptions=False, **options)


def pytest_collection_modifyitems(items):
    for item in items:
        if reason := SHORTFALLS.get(item.nodeid):
            item.add_marker(pytest.mark.xfail(reason=reason))
