"""The worked example that opens each page of the manual runs, and prints what the page shows."""

import re
from pathlib import Path

import pytest

from support import ROOT, run_lines

# The tutorial is run whole elsewhere; the other pages are for look-up.
NOT_JOBS = {"architecture", "commands", "performance", "tutorial", "validation"}
PAGES = [page for page in sorted(ROOT.glob("docs/*.md")) if page.stem not in NOT_JOBS]
FENCE = re.compile(r"^```(\w+)(?: (\S+))?\n(.*?)^```", flags=re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_opening_example_prints_what_it_shows(page, cli, capsys):
    opening = page.read_text(encoding="utf-8").partition("\n## ")[0]
    if "```text" not in opening:
        pytest.skip("the page shows no output")
    printed, namespace = "", {}
    for language, name, text in FENCE.findall(opening):
        if name:
            Path(name).write_text(text, encoding="utf-8")
        elif language == "sh":
            printed += " " + run_lines(cli, text)
        elif language == "python":
            exec(text, namespace)
            printed += " " + " ".join(capsys.readouterr().out.split())
        elif language == "text":
            shown = [" ".join(line.split()) for line in text.splitlines()]
            assert [line for line in shown if line != "…" and line not in printed] == []
    assert printed.strip(), "the page does not open with an example"
