"""The worked example that opens each page of the manual runs, and prints what the page shows."""

import pytest

from support import ROOT, run_examples

# The tutorial is run whole elsewhere; the other pages are for look-up.
NOT_JOBS = {"architecture", "commands", "performance", "tutorial", "validation"}
PAGES = [page for page in sorted(ROOT.glob("docs/*.md")) if page.stem not in NOT_JOBS]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_opening_example_prints_what_it_shows(page, cli, capsys):
    opening = page.read_text(encoding="utf-8").partition("\n## ")[0]
    assert "```text" in opening, "the page does not open with an example and its output"
    assert run_examples(opening, cli, capsys).strip()
