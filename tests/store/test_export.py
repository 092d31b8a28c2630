"""What is exported comes back exactly."""

import csv
import difflib
import os
import zipfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import evisynth
from evisynth.commands.common.options import SourceOptions
from evisynth.commands.common.sources import load
from evisynth.core.plain import fingerprint
from evisynth.core.text import folded
from evisynth.intake.cells import tidy
from evisynth.intake.fields import field_value
from support import refused

AWKWARD = [
    "=1+1",
    "'=A1",
    "-x",
    "@a",
    "007",
    "1,2",
    "1,234",
    "1.234",
    "None",
    "se",
    "t",
    "a:b",
    '" ,',
]
TEXT = st.sampled_from(AWKWARD) | st.text(
    st.characters(exclude_categories=["Cs"], exclude_characters="\0"), min_size=1, max_size=10
).map(lambda text: f"x{text}")
SIZE = st.floats(1e-6, 1e6)
FIGURES = st.one_of(
    st.fixed_dictionaries({"estimate": st.floats(-1e6, 1e6), "se": SIZE}),
    st.fixed_dictionaries(
        {"estimate": SIZE, "p": st.sampled_from([0.03, "<.05"]), "df": st.just(9)}
    ),
    st.fixed_dictionaries({"ci": st.just((-1.5, 0.25)), "prior": st.just("normal(0, 9)")}),
)
SDS = dict.fromkeys(["subject", "subject_slope", "item", "item_slope", "residual"], SIZE)
DETAILS = st.fixed_dictionaries(
    {"study": TEXT},
    optional=dict.fromkeys(["paper", "citation", "sample", "location", "note", "excluded"], TEXT)
    | dict.fromkeys(["reversed", "imputed"], st.booleans())
    | {
        "subjects": st.integers(1, 10**6),
        "baseline": SIZE,
        "coding": st.sampled_from([0.5, 1]),
        "sd": st.fixed_dictionaries(SDS, optional={"item_correlation": st.floats(-1, 1)}),
        "moderator": st.dictionaries(
            TEXT.filter(lambda name: name != "se"), TEXT | st.floats(-1e30, 1e30), max_size=3
        ),
    },
)


@settings(max_examples=40)
@given(
    st.lists(st.tuples(FIGURES, DETAILS), min_size=1, max_size=3), TEXT, st.lists(SIZE, max_size=3)
)
def test_every_format_round_trips(tmp_path_factory, rows, text, samples):
    folder = tmp_path_factory.mktemp("trip")
    ours, theirs = folder / "ours.db", folder / "theirs.db"
    evisynth.add_effect("e", scale=text, contrast=text, question=text, db=ours)
    for figures, details in {folded(tidy(d["study"])): (f, d) for f, d in rows}.values():
        reason = details.pop("excluded", None)
        added = evisynth.add("e", **figures, **details, db=ours)
        if field_value("excluded", reason):
            evisynth.exclude("e", id=added.estimates[0].id, reason=reason, db=ours)
    evisynth.add_prediction("e", model=text, samples=[*samples, *range(20)], citation=text, db=ours)
    original = load("e", SourceOptions(db=ours)).collection
    for ending in ("toml", "csv", "xlsx"):
        path = folder / f"e.{ending}"
        evisynth.export("e", output=path, db=ours)
        assert load(path, SourceOptions()).collection.estimates == original.estimates
        assert evisynth.import_table("e", path, db=ours).change is None
    evisynth.import_table("e", folder / "e.toml", db=theirs)
    assert fingerprint(load("e", SourceOptions(db=theirs)).collection) == fingerprint(original)


@pytest.fixture
def agreement():
    evisynth.store_collection(evisynth.bundled_collections()["agreement-attraction"])
    return "agreement-attraction"


def test_one_edit_is_one_line_of_a_diff(agreement):
    before = evisynth.export(agreement, format="toml").content.splitlines()
    evisynth.edit(agreement, id=2, se=0.03)
    after = evisynth.export(agreement, format="toml").content.splitlines()
    changed = [line.split("  #")[0] for line in difflib.ndiff(before, after) if line[0] in "+-"]
    assert changed == ["- se = 0.0296133", "+ se = 0.03"]


def test_the_metafor_table(cli, agreement):
    cli(f"exclude {agreement} --id 1 --reason pilot")
    exported = cli(f"export {agreement} --format metafor")
    assert "1 excluded row" in exported.stderr
    rows = list(csv.DictReader(exported.stdout.splitlines()))
    assert [row["sample"] for row in rows] == list("1234566789")
    assert (rows[0]["yi"], float(rows[0]["vi"])) == ("-0.0666717", 0.0296133**2)
    assert rows[1]["subjects"] == "NA"


def test_standard_output_has_single_line_ends(cli, agreement):
    """Windows makes two characters of each line feed, so a carriage return would be doubled."""
    for format in ("csv", "metafor", "toml"):
        assert b"\r" not in cli(f"export {agreement} --format {format}").stdout_bytes.replace(
            os.linesep.encode(), b"\n"
        )


def test_no_formula_reaches_a_spreadsheet(cli):
    cli("effect add e --scale ms")
    cli("add e --study '=1+1' --estimate -1 --se 1 --moderator @m=+A1")
    assert cli("export e").stdout.splitlines() == [
        "study,estimate,se,'@m,field:scale",
        "'=1+1,-1,1,'+A1,ms",
    ]
    cli("export e --output e.xlsx")
    with zipfile.ZipFile("e.xlsx") as book:
        assert b"<f>" not in book.read("xl/worksheets/sheet1.xml")
        assert b"=1+1" in book.read("xl/sharedStrings.xml")


def test_export_overwrites_neither_input_nor_store(cli):
    Path("a.csv").write_text("study,estimate,se\na,1,2\n")
    cli("import e a.csv --scale ms --db store.csv")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert "overwrite the input" in cli.refusal("export a.csv --output ./a.csv")
    assert "overwrite a store" in cli.refusal("export e --db store.csv --output store.csv")
    assert "cannot be written" in cli.refusal("export a.csv --output nowhere/b.csv")
    assert "no export format" in cli.refusal("export a.csv --output b.db")
    assert "needs an --output" in cli.refusal("export a.csv --format xlsx")
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


HEAD = 'format = 1\n[effect]\nname = "e"\nscale = "ms"\n'


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (HEAD.replace("1", "3"), "newer release"),
        ("[project]\nname = 'x'\n", "not an evisynth collection"),
        (HEAD + "<<<<<< HEAD\n", "line 5"),
        (
            HEAD + "[[estimate]]\nstudy = 'a'\nestimate = nan\nse = 1\n",
            r"estimate 1 \(a\), estimate",
        ),
        (HEAD + "[[estimate]]\nstudy = 'a'\nestimate = 1\nsee = 1\n", "'see': not a field"),
        (HEAD + "[[estimate]]\nstudy = 'a'\nestimate = [1]\nse = 1\n", "not possible"),
        (HEAD + "[estimate]\nstudy = 'a'\n", r"\[\[estimate\]\]"),
        (HEAD + "[[prediction]]\nmodel = 'm'\nrange = 3\n", "list of numbers"),
    ],
)
def test_a_bad_collection_is_refused(text, cause):
    Path("c.toml").write_text(text)
    with refused(cause):
        evisynth.import_table("e", "c.toml")
    assert not Path("evidence.db").exists()
