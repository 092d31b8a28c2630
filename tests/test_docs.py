"""The manual's commands run, and it covers every command and function."""

import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import evisynth
from support import ROOT, TABLE_A, run_examples, run_lines

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


def read(name):
    return (ROOT / name).read_text(encoding="utf-8")


def blocks(name, language):
    return re.findall(rf"^```{language}\n(.*?)^```", read(name), flags=re.DOTALL | re.MULTILINE)


def test_the_tutorial_runs_and_prints_what_it_says(cli, capsys):
    printed = run_examples(read("docs/tutorial.md"), cli, capsys)
    assert "German study added" in printed
    assert "Sequential study" in cli("history").stdout
    assert cli.json("diff prereg.json")["changes"] == []


def test_the_readme_commands_run(cli):
    TABLE_A.to_csv("studies.csv", index=False)
    run_lines(cli, blocks("README.md", "sh")[1])
    assert Path("attraction.html").is_file()


def test_the_python_page_runs_and_names_everything_public(cli, capsys):
    page = read("docs/python.md")
    run_examples(page, cli, capsys)
    assert evisynth.meta("preference").k == 5
    assert [name for name in evisynth.__all__ if not re.search(rf"[`.]{name}\b", page)] == []


def test_the_command_reference_is_current():
    page = runpy.run_path(str(ROOT / "docs/write_commands.py"))["page"]()
    assert read("docs/commands.md") == page, "run docs/write_commands.py"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", read(page)):
        target = page.parent / (name or page.name)
        assert target.exists(), name
        if anchor:
            titles = re.findall(r"^#+ (.*)", read(target).lower(), flags=re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("me", "plain,meta"),
        ("meta att", "plain,attraction"),
        ("meta x", "file,x"),
        ("plan --tar", "plain,--target"),
    ],
)
def test_shell_completion(cli, typed, offered):
    cli("effect add attraction --scale ms")
    shell = {
        "_EVISYNTH_COMPLETE": "bash_complete",
        "COMP_WORDS": f"evisynth {typed}",
        "COMP_CWORD": str(len(typed.split())),
    }
    done = subprocess.run(
        [sys.executable, "-m", "evisynth"],
        env=os.environ | shell,
        capture_output=True,
        text=True,
        check=True,
    )
    assert done.stdout.split() == [offered]
