"""Two coders' tables of the same papers."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import evisynth

FIRST = """study,estimate,se,task,age,note
Elm (2001),-48,14,look,5,mine
Oak 2003,-12,9,look,7,
Oak 2003,-30,20,point,7,
Ash 2004,5,11,name,,
Fir 2010,-26,16,name,9,
"""
SECOND = """Study,Estimate,SE,Task,Age,lab
Oak 2003,-30,2,point,7,B
Oak 2003,-12,9,Look,7,B
ash 2004,5,11,look,4,B
Elm 2001,-48.2,14,look,5,B
Yew 2012,-8,12,name,3,B
"""


def test_agreement_by_field_and_what_is_to_settle(cli):
    Path("a.csv").write_text(FIRST)
    Path("b.csv").write_text(SECOND)
    found = cli.json("compare a.csv b.csv")
    assert (found["k"], found["only_first"], found["only_second"]) == (
        4,
        ["Fir 2010"],
        ["Yew 2012"],
    )
    assert [tuple(d.values()) for d in found["disagreements"]] == [
        ("Elm (2001)", "estimate", -48, -48.2, 2, 5),
        ("Oak 2003", "se", 20, 2, 4, 2),
        ("Ash 2004", "task", "name", "look", 5, 4),
        ("Ash 2004", "age", None, 4, 5, 4),
    ]
    assert [f["share"] for f in found["fields"]] == [0.75] * 4
    assert "only one coder has them: 'lab'" in found["notes"][-1]
    assert len(cli.json("compare a.csv b.csv --tolerance 0.01")["disagreements"]) == 3
    cli("import e a.csv --scale ms")
    assert "full agreement" in cli("compare e a.csv").stdout
    cli("compare a.csv b.csv --table settle.csv")
    assert len(pd.read_csv("settle.csv")) == 4
    assert "no share" in cli.refusal("compare a.csv b.csv --tolerance 5")


def test_one_label_in_two_papers_is_two_studies():
    first = pd.DataFrame({"study": "E1", "paper": ["P", "Q"], "estimate": [1, 2], "se": 1})
    found = evisynth.compare(first, first.assign(paper=["Q", "P"]))
    assert [(d.field, d.first, d.second) for d in found.disagreements] == [
        ("estimate", 1, 2),
        ("estimate", 2, 1),
    ]


def test_kappa_and_the_intraclass_correlation():
    codes = [("yes", "yes")] * 20 + [("yes", "no")] * 5 + [("no", "yes")] * 10 + [("no", "no")] * 15
    rng = np.random.default_rng(1)
    numbers = rng.normal(0, 3, (50, 1)) + rng.normal([0, 1], 1, (50, 2))
    tables = (
        pd.DataFrame({"study": [f"S{n}" for n in range(50)], "yi": y, "sei": 1, "blind": blind})
        for y, blind in zip(numbers.T, zip(*codes, strict=True), strict=True)
    )
    found = {f.field: f for f in evisynth.compare(*tables).fields}
    assert found["blind"].kappa == pytest.approx((0.7 - 0.5) / (1 - 0.5))
    centred = numbers - numbers.mean()
    rows, coders = 2 * np.sum(centred.mean(1) ** 2), 50 * np.sum(centred.mean(0) ** 2)
    rows, error = rows / 49, (np.sum(centred**2) - rows - coders) / 49
    icc = (rows - error) / (rows + error + 2 * (coders - error) / 50)
    assert found["estimate"].icc == pytest.approx(icc)


def settled(result):
    return [(d.study, d.field, d.first, d.second) for d in result.disagreements]


def test_ratings_are_compared_however_they_are_spelt():
    Path("a.csv").write_text(
        "study,Coder,D1 randomization,Tool,Overall\n"
        'Elm et al. 2001,A,some concerns,"Ash & Fir, 1992",high\nOak 2003,A,low,X,low\n'
    )
    Path("b.csv").write_text(
        "Study,coder,D1,tool,overall\nElm_2001,B,SC,Ash & Fir 1992,H\nOak 2003,B,H,X,L\n"
    )
    assert settled(evisynth.compare("a.csv", "b.csv")) == [("Oak 2003", "D1", "low", "high")]


def test_a_slip_is_one_disagreement_even_if_it_is_impossible():
    first = pd.DataFrame(
        {"study": [*"ABC"], "m1": 5, "m2": 4, "sd1": 2, "sd2": 2, "n1": 9, "n2": 9}
    )
    second = first.assign(m1=[5, 6, 5], sd2=[2, 2, -2])
    assert settled(evisynth.compare(first, second, scale="smd")) == [
        ("B", "reported mean1", 5, 6),
        ("C", "reported sd2", 2, -2),
    ]


def test_an_estimate_that_is_no_number_is_shown_as_typed():
    first = pd.DataFrame({"study": ["A", "B"], "estimate": [1, 2], "se": 1})
    found = evisynth.compare(first, first.assign(estimate=[1, "about 2"]))
    assert settled(found) == [("B", "estimate", 2, "about 2")]


def test_two_sheets_of_one_workbook_with_numbered_codes():
    codes = pd.DataFrame({"Article": [*"AABC"], "n (pre)": 9, "n (post)": 8, "kind": [1, 2, 3, 3]})
    with pd.ExcelWriter("both.xlsx") as book:
        codes.to_excel(book, sheet_name="one", index=False)
        codes.assign(kind=[2, 1, 3, 1]).to_excel(book, sheet_name="two", index=False)
    found = evisynth.compare("both.xlsx", "both.xlsx", sheet="one", second_sheet="two")
    assert settled(found) == [("C", "kind", 3, 1)]
    chance = (1 * 2 + 1 * 1 + 2 * 1) / 16
    assert found.fields[-1].kappa == pytest.approx((0.75 - chance) / (1 - chance))


def test_studies_that_were_numbered_differently_pair_within_their_paper():
    first = pd.DataFrame({"paper": "P", "study": ["1", "2"], "estimate": [1, 2], "se": 1})
    found = evisynth.compare(first, first.assign(study="1"))
    assert (found.k, settled(found)) == (2, [])
