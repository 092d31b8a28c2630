"""The layouts that reviewers' own extraction sheets have."""

import math
from pathlib import Path

import pandas as pd
import pytest
import xlsxwriter

import evisynth
from evisynth.commands.common.options import SourceOptions
from evisynth.commands.common.sources import load
from evisynth.intake.bibliography import citation_text, read_references
from evisynth.intake.tables import read_table
from support import refused

BODY = "A,2001,12,4,20,10,3,25\nB,2002,9,2,30,11,5,35\n"
HEADERS = {
    "label above": "Study,Year,Treatment,,,Control,,\n,,Mean,SD,n,Mean,SD,n\n",
    "label below": ",,Intervention group,,,Control group,,\nStudy,Year,Mean,SD,N,M,SD,n\n",
    "title": "Table 2\nStudy,Year,Group 1,,,Group 2,,\n,,Mean,SD,Total,Mean,SD,Total\n",
    "repeated": "Study,Year,Exp,Exp,Exp,Ctrl,Ctrl,Ctrl\nStudy,Year,mean,sd,n,mean,sd,n\n",
    "three rows": "Study,Year,Outcome,,,,,\n,,Treated,,,Placebo,,\n,,Mean,SD,n,Mean,SD,n\n",
    "section": "Paper,,Treatment,,,Control,,\nStudy,Year,Mean,SD,n,Mean,SD,n\n",
}


def rows_of(content, **options):
    if isinstance(content, str):
        Path("t.csv").write_text(content, "utf-8")
        content = Path("t.csv")
    return load(content, SourceOptions(**options)).collection.estimates


def check_body(rows):
    assert [(row.study, row.year, row.estimate) for row in rows] == [
        ("A", 2001, 2),
        ("B", 2002, -2),
    ]
    assert rows[0].se == pytest.approx(math.sqrt(16 / 20 + 9 / 25))


@pytest.mark.parametrize("header", HEADERS)
def test_headings_above_the_header(header):
    check_body(rows_of(HEADERS[header] + BODY))


def test_merged_headings_in_a_workbook():
    with xlsxwriter.Workbook("t.xlsx") as book:
        sheet = book.add_worksheet()
        spans = {"A1:A2": "Study", "B1:B2": "Year", "C1:E1": "Treatment", "F1:H1": "Control"}
        for cells, heading in spans.items():
            sheet.merge_range(cells, heading)
        sheet.write_row("C2", ["Mean", "SD", "n"] * 2)
        for i, line in enumerate(BODY.split()):
            sheet.write_row(2 + i, 0, [line[0], *map(int, line.split(",")[1:])])
    check_body(rows_of(Path("t.xlsx")))


def test_headings_say_which_arm_is_which():
    swapped = HEADERS["label above"].replace("Treatment,,,Control", "Control,,,Treatment")
    assert rows_of(swapped + BODY)[0].estimate == -2
    named = HEADERS["label above"].replace("Treatment", "CBT").replace("Control", "Waiting")
    with refused("Its columns are 'Study', 'Year', 'CBT Mean'"):
        rows_of(named + BODY)
    with refused("no column that is known|could be the"):  # centred, but not merged
        rows_of("Study,Year,,Treatment,,,Control,\n,,Mean,SD,n,Mean,SD,n\n" + BODY)


def test_a_total_row_with_a_sum_of_years():
    check_body(rows_of(HEADERS["label above"] + BODY + "Total,4003,21,6,50,21,8,60\n"))


def test_a_level_in_a_heading():
    (row,) = rows_of("Study,Estimate,90% CI,\n,,Lower,Upper\nA,0,-1.645,1.645\n")
    assert row.se == pytest.approx(1, abs=1e-3)


def test_a_first_row_without_figures_is_no_heading():
    rows = rows_of("study,estimate,se,\nA,NR,NR,asked\nB,1,2,\nC,2,2,\n")
    assert [row.study for row in rows] == [*"ABC"]


def test_a_repeated_name_is_refused_only_where_it_matters():
    assert len(rows_of("study,estimate,se,x,x\nA,1,2,3,4\n")[0].moderators) == 2
    with refused("each of 'n .column 4.', 'n .column 5.' could be the n"):
        rows_of("study,estimate,se,n,n\nA,1,2,3,4\n")


def test_a_header_with_tabs_above_aligned_rows():
    Path("t.res").write_text("subj\titem\trt\n  1   10  350\n  2   11 1200\n")
    assert read_table("t.res", ["subj", "rt"]).numbers("rt").tolist() == [350, 1200]


def test_figures_that_are_named_after_the_estimate():
    (row,) = rows_of("author_year,beta,se_beta,beta_ln,se_beta_ln\nA 2001,-3\u202c,1,5,2\n")
    assert (row.study, row.estimate, row.se) == ("A 2001", -3, 1)
    (row,) = rows_of(Path("t.csv"), column="estimate=beta_ln")
    assert (row.estimate, row.se) == (5, 2)


def test_a_slope_is_no_standardised_difference():
    (row,) = rows_of("mExp,mCtrl,sdExp,sdCtrl,nExp,nCtrl,beta\n3,2,1,1,500,500,0.2\n", scale="smd")
    assert row.estimate == pytest.approx(1, abs=0.001)


def test_rows_that_the_sheet_does_not_include():
    sheet = "References,estimate,se,Included in the analysis\nA,1,1,Yes\nB,9,1,No\nC,3,-1,No\n"
    assert [row.excluded for row in rows_of(sheet)] == [None, *["Included in the analysis: No"] * 2]
    assert rows_of(sheet.replace("-1", "1"), column="excluded=")[1].excluded is None


def test_words_that_only_look_like_fields_or_gaps():
    rows = rows_of("study,estimate,se,Location,drug\nA,1,1,Peru,NMN\nB,2,1,Chad,NR\n")
    assert (rows[1].location, rows[1].moderators) == (None, {"Location": "Chad", "drug": "NR"})
    assert rows_of("study,estimate,se,location\nA,1,1,Table 2\n")[0].location == "Table 2"


def test_odds_ratios_and_hazard_ratios_pool_only_as_any_ratio():
    sheet = "effect_measure,estimate,lower,upper\nOR,2,1,4\nHR,3,1,9\n"
    with refused("names 'hazard ratio', 'odds ratio', and the scale is log-odds"):
        rows_of(sheet, scale="log-odds")
    assert len(rows_of(sheet, scale="log-ratio")) == 2
    with refused("names"):
        rows_of(sheet + "beta,2,1,4\nMD,2,1,4\n", scale="log-ratio")


NUMBERED = "paperID,studyID,Author,year,estimate,se\n"
NUMBERED += "7,1,Elm,2001,1,1\n7,2,Elm,2001,2,1\n1,1,Oak,2003,3,1\n"
RATINGS = "paperID,randomizationProcess,missingOutcomeData,selectionOfResult,overallBias,n\n"


def test_a_second_table_describes_the_studies(cli):
    Path("e.csv").write_text(NUMBERED)
    Path("rob.csv").write_text(RATINGS + "1,Low.,L,SC,SC,20\n7,H,L,L,H,30\n8,L,L,L,L,40\n")
    cli("import e e.csv --scale ms")
    assert "--moderators" in cli.refusal("import e rob.csv")
    assert (
        "Not stored, and so left out: '8'" in cli.json("import e rob.csv --moderators")["notes"][-1]
    )
    assert "Nothing changed" in cli("import e e.csv").stdout
    rated = evisynth.risk_of_bias("e").studies
    assert [(one.study, one.ratings["Randomization Process"]) for one in rated] == [
        ("Elm 2001, study 1", "high"),
        ("Elm 2001, study 2", "high"),
        ("Oak 2003", "low"),
    ]
    Path("rob.csv").write_text(RATINGS + "1,L,L,SC,SC,21\n")
    assert "n 20 → 21" in cli.refusal("import e rob.csv --moderators")
    cli("import e rob.csv --moderators --update")
    assert [row.moderators["n"] for row in rows_of_store()] == [30, 30, 21]
    Path("rob.csv").write_text(RATINGS + "1,L,L,SC,SC,21\n1,H,L,SC,SC,21\n")
    assert "several rows for '1'" in cli.refusal("import e rob.csv --moderators")
    Path("rob.csv").write_text(RATINGS + "1,L,L,SC,SC,#DIV/0!\n")
    assert "n: '#DIV/0!' cannot be read" in cli.refusal("import e rob.csv --moderators")


def rows_of_store():
    return load("e", SourceOptions()).collection.estimates


def test_one_author_is_described_year_by_year():
    table = pd.DataFrame({"study": "Elm", "year": [2001, 2005, 2009], "estimate": 1, "se": 1})
    evisynth.import_table("e", table, scale="ms")
    by_column = pd.DataFrame({"study": "Elm", "year": [2005, 2001], "dose": [5, 1]})
    by_label = pd.DataFrame({"study": ["Elm et al. (2009)"], "dose": [9]})
    evisynth.import_table("e", by_column, moderators=True)
    assert [row.moderators.get("dose") for row in rows_of_store()] == [1, 5, None]
    evisynth.import_table("e", by_label, moderators=True)
    assert [row.moderators["dose"] for row in rows_of_store()] == [1, 5, 9]
    with refused("No stored study or paper"):
        evisynth.import_table("e", by_label.assign(study="Yew"), moderators=True)


def test_references_as_pubmed_names_their_authors():
    entry = "TY  - JOUR\nAU  - Van Elm AB\nAU  - Health Board\nPY  - 2019\nTI  - {}\nER  - \n"
    Path("r.ris").write_text(entry.format("One") + entry.format("Two"))
    found = read_references(Path("r.ris"), None)
    assert citation_text(found[0]) == "Van Elm, A. B., & Health Board (2019). One."
    assert [one["key"] for one in found] == ["vanelm2019-1", "vanelm2019-2"]
