import json
import os
import shlex

import pytest
from click.testing import CliRunner
from hypothesis import settings

from evisynth.cli import main

# The test workers fill the cores already; they inherit this before they load NumPy.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

settings.register_profile("quick", derandomize=True, database=None, deadline=None, max_examples=60)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    """Every test starts in an empty folder, with no store."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("EVISYNTH_DB", raising=False)


class Cli:
    """Runs a command line (a string, then any further arguments as they are) in this process."""

    def invoke(self, line, *more, **kwargs):
        arguments = [*shlex.split(line), *map(str, more)]
        return CliRunner().invoke(main, arguments, catch_exceptions=False, **kwargs)

    def __call__(self, line, *more, **kwargs):
        result = self.invoke(line, *more, **kwargs)
        assert result.exit_code == 0, result.output
        return result

    def json(self, line, *more):
        return json.loads(self(line, *more, "--json").stdout, parse_constant=pytest.fail)

    def refusal(self, line, *more):
        result = self.invoke(line, *more)
        assert result.exit_code != 0, result.output
        assert result.stdout == ""
        return result.stderr


@pytest.fixture
def cli():
    return Cli()
