"""Paths and skip marks that tests share."""

import json
import re
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path

import pandas as pd
import pytest

from evisynth.core.errors import EvisynthError

ROOT = Path(__file__).parents[1]
DATA = Path(__file__).parent / "data"
SHARED = Path(__file__).parents[2] / "shared" / "data"
FENCE = re.compile(r"^```(\w+)(?: (\S+))?\n(.*?)^```", flags=re.DOTALL | re.MULTILINE)

needs_shared = pytest.mark.skipif(
    not SHARED.is_dir(), reason="needs other people's data in ../shared/data"
)


def reference_cases(key):
    """The synthetic tables that have exact answers under `key`, as pytest parameters."""
    cases = json.loads((DATA / "reference" / "expected.json").read_text())["cases"]
    return [
        pytest.param(case | {"path": DATA / "reference" / case["file"]}, id=name)
        for name, case in cases.items()
        if case[key]
    ]


def exactly(want, unit=1, rel=1e-6):
    """The tolerance of data/reference/FORMAT.md."""
    return pytest.approx(want, rel=rel, abs=rel * 0.01 * unit)


@contextmanager
def refused(match, kind=EvisynthError):
    """Expects a refusal that matches as the command line words it."""
    with pytest.raises(kind) as caught:
        yield caught
    assert re.search(match, caught.value.note), caught.value.note


def run_lines(cli, script):
    """Runs the commands of a shell example, and gives what they print with its spaces folded."""
    printed = ""
    for line in re.sub(r"\s+#.*|\\\n", "", script).splitlines():
        command, _, file = line.removeprefix("evisynth ").partition(" > ")
        done = cli(command)
        if file:
            Path(file).write_text(done.stdout, encoding="utf-8")
        printed += done.output
    return " ".join(printed.split())


def run_examples(page, cli, capsys):
    """Saves a page's files, runs its code and checks the output that it shows."""
    printed, namespace = "", {}
    for language, name, text in FENCE.findall(page):
        if name:
            Path(name).write_text(text, encoding="utf-8")
        elif language == "sh":
            printed += " " + run_lines(cli, text)
        elif language == "python":
            exec(text, namespace)
            printed += " " + " ".join(capsys.readouterr().out.split())
        elif language == "text":
            shown = [" ".join(line.split()) for line in text.splitlines()]
            lacking = [line for line in shown if line != "…" and line not in printed]
            assert not lacking, f"{lacking} is not in: {printed[-3000:]}"
    return printed


def frame(estimates, ses, **columns):
    labels = [f"Study {n}" for n in range(1, len(estimates) + 1)]
    return pd.DataFrame({"study": labels, "estimate": estimates, "se": ses} | columns)


TABLE_A = frame([-48, -12, -30, 5, -26], [14, 9, 20, 11, 16])
AGREEMENT = Path(str(files("evisynth.studies") / "agreement-attraction.toml"))
