"""A file as people save it gives the result of a clean one, or a message with the cause."""

import csv
import io
import tracemalloc
from pathlib import Path

import pandas as pd
import pyreadstat
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from evisynth import EvisynthError
from evisynth.commands.common.options import SourceOptions
from evisynth.commands.common.sources import load
from evisynth.core.components import complete_components, parse_components
from evisynth.core.estimate import Estimate
from evisynth.intake import files
from evisynth.intake.cells import parse_number, tidy
from evisynth.intake.fields import field_value
from evisynth.intake.tables import read_table
from support import SHARED, needs_shared, refused

DATA = Path(__file__).parent / "data"
CLEAN = (
    "study,estimate,se,subjects,language\n"
    "Étude A,-48.5,14,40,Français\nStudy B,-12,9.5,,English\nStudy C,1230.25,200,24,\n"
)
EXPECTED = (
    Estimate("Étude A", -48.5, 14, subjects=40, moderators={"language": "Français"}),
    Estimate("Study B", -12, 9.5, moderators={"language": "English"}),
    Estimate("Study C", 1230.25, 200, subjects=24),
)
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
VARIANTS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": GERMAN,
    "thousands": GERMAN.replace("1230", "1.230"),
    "quoted thousands": CLEAN.replace("1230.25", '"1,230.25"'),
    "minus": CLEAN.replace("-", "−"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "cr cr lf": CLEAN.replace("\n", "\r\r\n"),
    "titles": 'sep=;\nEffect of attraction, by study\n"Coded in May\n\n' + GERMAN,
    "empty rows": "\n" + CLEAN.replace("\n", "\n,,,,\n\n"),
    "case": CLEAN.replace("study,estimate,se,subjects", "Study,Estimate (ms),SE,N_Subjects"),
    "spaces": CLEAN.replace(",", " , ").replace("Study B", '"Study\u00a0B"'),
    "trailing delimiter": CLEAN.replace("\n", ",\n"),
    "decomposed accents": CLEAN.replace("É", "E\u0301"),
    "bom": CLEAN.encode("utf-8-sig"),
    "cp1252": GERMAN.encode("cp1252"),
    "utf-16 with no mark": CLEAN.encode("utf-16-le"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
}


def rows_of(content, **options):
    if isinstance(content, str | bytes):
        Path("t.csv").write_bytes(content.encode() if isinstance(content, str) else content)
        content = "t.csv"
    return load(content, SourceOptions(**options)).collection.estimates


@pytest.mark.parametrize("variant", VARIANTS)
def test_text_variants(variant):
    assert rows_of(VARIANTS[variant]) == EXPECTED


@pytest.mark.parametrize("name", ["table.rds", "table.rda", "table.txt", "table_csv2.csv"])
def test_files_saved_by_r(name):
    assert rows_of(DATA / name) == EXPECTED


@pytest.mark.parametrize("name", ["t.xlsx", "t.ods", "t.sav", "frame", "indexed frame"])
def test_typed_tables(name):
    frame = pd.read_csv(io.StringIO(CLEAN))
    if name == "t.sav":
        pyreadstat.write_sav(frame, name)
    elif "." in name:
        with pd.ExcelWriter(name) as book:
            pd.DataFrame({"Read me": ["The study table"]}).to_excel(book, sheet_name="Notes")
            frame.to_excel(book, sheet_name="Data", index=False, startrow=3, startcol=1)
    sources = {"frame": frame, "indexed frame": frame.set_index("study")}
    assert rows_of(sources.get(name, Path(name))) == EXPECTED


def test_several_tables_need_a_choice():
    with pd.ExcelWriter("t.xlsx") as book:
        for sheet in ("Old", "New"):
            pd.read_csv(io.StringIO(CLEAN)).to_excel(book, sheet_name=sheet, index=False)
    for path, name in ((Path("t.xlsx"), "new"), (DATA / "two_tables.rda", "studies")):
        with refused("--sheet"):
            rows_of(path)
        assert rows_of(path, sheet=name) == EXPECTED


def test_symbols_do_not_turn_utf_8_into_cp1252():
    for symbols in ("±²×", "≤μ±σ", "×±²′→", "²²²"):
        assert rows_of(f"study,estimate,se\n{symbols},1,2\n")[0].study == symbols


def test_other_encodings_by_name():
    content = "study,estimate,se\n实验一,1,2\n".encode("gb18030")
    assert rows_of(content, encoding="gb18030")[0].study == "实验一"
    for encoding in ("utf-8", "nonsense", "hex"):
        with refused("--encoding"):
            rows_of(content, encoding=encoding)


@pytest.mark.parametrize("cell", ["1,234", "1.234"])
def test_a_mark_that_the_file_does_not_explain(cell):
    content = f"study;estimate;se\na;{cell};20\nb;456;30\n"
    with refused(r"line 2 \(a\), estimate: .*--decimal"):
        rows_of(content)
    assert rows_of(content, decimal=cell[1])[0].estimate == 1.234
    assert rows_of(content, decimal={",": ".", ".": ","}[cell[1]])[0].estimate == 1234
    assert rows_of(content.replace("30", f"30{cell[1]}5"))[0].estimate == 1.234


def test_a_header_may_hold_a_line_break():
    (row,) = rows_of('study,estimate,se,"age\r\nin years",task\na,1,2,5,look\n')
    assert row.moderators == {"age\r\nin years": 5, "task": "look"}


def test_typed_numbers_never_become_text():
    table = read_table(pd.DataFrame({"rt": [0.1 + 0.2, None, 3.0], "item": [1, 2, 2**60 + 1]}))
    assert table.numbers("rt")[[0, 2]].tolist() == [0.1 + 0.2, 3.0]
    assert "texts" not in vars(table.columns["rt"])
    assert list(table.columns["item"]) == ["1", "2", str(2**60 + 1)]


def test_text_stays_text():
    first, second = rows_of(
        'study,estimate,se,code,parts,lag\nNone,1.5,2,007,"1,2",0\n007,1,2,NA,3,0-2\n'
    )
    assert (first.study, second.study) == ("None", "007")
    assert first.moderators == {"code": "007", "parts": "1,2", "lag": 0}
    assert second.moderators == {"parts": 3, "lag": "0-2"}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "has no rows"),
        ("study,estimate,se\n", "has no rows"),
        ("study,estimate,se\n1,-0,5,2\n2,0,7,3\n", "line 2 has 4 cells"),
        ("study estimate se\nSmith 2010 5 2\nJones 2011 7 3\n", "line 2 has 4 cells"),
        ("study estimate se year\na 5 2 2010\nb 3 2011\n", "line 3 has 3 cells"),
        ('study,estimate,se,note\na,1,2,"open\nb,1,2,x\nc,1,2,"y"\n', "line 2 cannot be read"),
        ("study,estimate,se,se\na,1,2,3\n", "two different columns"),
        ("study,estimate (ms),estimate (log),se\na,1,2,3\n", "could be the estimate"),
        ("study,estimate,se\na,1,2\nTotal,1,2\nb,1,2\n", "summary of other rows"),
        ("study,odds,lower,upper\na,2,1,4\n", "--column estimate=odds"),
        ("study,estimate,se,unit\na,20,9,ms\nb,.1,.05,log-ms\n", "--column unit=unit"),
        ("study,yi,vi,sample\na,1,1,40\nb,2,1,24\nc,3,1,40\n", "same participants"),
        ("study,yi,vi,sample\nA 2001,1,1,adults\nB 2005,2,1,adults\n", "same participants"),
        ('study,estimate,p,df\na,30,0.03,"1,23"\n', "error df alone"),
        ("study,estimate,se,reversed\na,1,2,flipped\n", "neither yes nor no"),
        (bytes(range(256)) * 4, "is not text"),
    ],
)
def test_refusals_name_the_cause(content, cause):
    with refused(cause):
        rows_of(content)


@pytest.mark.parametrize("ending", ["xlsx", "ods", "rds", "rda", "sav", "toml"])
def test_a_file_that_is_not_what_its_name_says(ending):
    Path(f"t.{ending}").write_text(CLEAN)
    with refused("cannot be read as a"):
        rows_of(Path(f"t.{ending}"))


def test_all_bad_rows_are_reported_with_their_lines():
    content = 'Title\n\nstudy,estimate,se\n"two\nlines",1,2\nb,x,-1\n\n,1,2\n\x1b[2Jd,1,0\n'
    with pytest.raises(EvisynthError) as refusal:
        rows_of(content)
    header, *lines = str(refusal.value).splitlines()
    assert "3 bad rows" in header
    assert [line.split()[1] for line in lines[:-1]] == ["6", "8", "9"]
    assert lines[-1].startswith("Columns read as")
    assert "estimate: 'x' is not a number" in lines[0]
    assert "se: -1 is not possible" in lines[0]
    assert "\x1b" not in lines[2]


def test_limits_are_met_in_little_memory():
    with Path("big.csv").open("wb") as file:
        file.truncate(files.MAX_BYTES + 1)
    Path("long.csv").write_bytes(b"study,estimate,se\n" + b"a,1,2\n" * 3_000_000)
    with xlsxwriter.Workbook("far.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write(0, 0, "study")
        sheet.write(1_000_000, 1_000, "stray")
    tracemalloc.start()
    for name in ("big.csv", "long.csv", "far.xlsx"):
        with refused("limit"):
            rows_of(Path(name))
    assert tracemalloc.get_traced_memory()[1] < 20e6
    tracemalloc.stop()


@pytest.mark.parametrize(
    ("content", "scale"),
    [
        ("slab,yi,vi\na,0.5,0.04\n", "smd"),
        ("studlab,TE,seTE,lower,upper\na,0.5,0.2,0.11,0.89\n", "smd"),
        ("study_ID,d,d_calc,d_var_calc,g_calc,g_var_calc\na,9,0.5,0.04,0.4,0.03\n", "smd"),
        ("Study,GIV Mean,GIV SE,Variance,CI start,CI end\na,0.5,0.2,0,1.11,2.44\n", "log-odds"),
        ("study,estimate,90% CI lower,90% CI upper\na,0.5,0.1710293,0.8289707\n", "ms"),
    ],
)
def test_other_programs_column_names(content, scale):
    Path("t.csv").write_text(content)
    loaded = load("t.csv", SourceOptions(scale=scale))
    (row,) = loaded.collection.estimates
    assert (row.study, row.estimate, row.se) == ("a", 0.5, pytest.approx(0.2))
    assert len(loaded.notes) == 1
    assert loaded.notes[0].startswith("Columns read as study = ")


def test_revmans_ratios_give_way_to_its_counts():
    content = "Name,Events 1,Total 1,Events 2,Total 2,Effect Estimate,SE\na,10,20,5,25,4,0.67\n"
    assert rows_of(content, scale="log-odds")[0].estimate == pytest.approx(1.386294)


def test_column_overrides():
    content = "study,d_calc,d_var_calc,g_calc,g_var_calc,SE_diff,CI\na,.5,.04,.4,.09,7,0 to 1\n"
    assert rows_of(content, column="estimate=g_calc")[0].se == pytest.approx(0.3)
    assert rows_of(content, column={"se": "se_diff"})[0].se == 7
    assert rows_of(content, column="ci=CI")[0].se == pytest.approx(0.5 / 1.959964)
    for column, cause in (("sd=x", "no field 'sd'"), ("se=x", "no column 'x'"), ("se", "like se=")):
        with refused(cause):
            rows_of(content, column=column)


def test_words_under_a_fields_name_are_a_moderator():
    (row,) = rows_of("study,estimate,se,coding,level,items\na,1,2,treatment,high,nouns\n")
    assert row.moderators == {"coding": "treatment", "level": "high", "items_column": "nouns"}


@pytest.mark.parametrize(
    ("content", "groups"),
    [
        ("study\na\nA \nb\n", [0, 0, 1]),
        ("study,sample\na,1\na,2\nb,2\n", [0, 1, 1]),
        ("study,paper\nE1,P\nE1,Q\nE1,P\n", [0, 1, 0]),
        ("study,paper,sample\na,P,1\nb,Q,1\nc,P,1\n", [0, 1, 0]),
        ("study,paper,sample\na,P,shared:1\nb,Q,shared:1\nc,P,1\n", [0, 0, 1]),
        ("study_ID,same_infant\nP,1\nQ,1\nP,1\nP,2\n", [0, 1, 0, 2]),
        ("study,sample\na,1\na,2\nb,1\nb,1\n", [0, 1, 2, 2]),
        ("author,year\nA,2001\nA,2002\nA,2001\n", [0, 1, 0]),
    ],
)
def test_who_shares_a_sample(content, groups):
    header, *lines = content.splitlines()
    table = [f"{header},yi,sei", *(f"{line},{i},1" for i, line in enumerate(lines))]
    keys = [row.sample_key for row in rows_of("\n".join(table))]
    assert [list(dict.fromkeys(keys)).index(key) for key in keys] == groups


@given(st.floats(allow_nan=False, allow_infinity=False), st.sampled_from(".,"), st.booleans())
def test_any_float_is_read_back(value, decimal, unicode_minus):
    text = repr(value).replace(".", decimal).replace("-", "−" if unicode_minus else "-")
    assert parse_number(text, decimal) == value


@given(st.integers(-(10**12), 10**12), st.sampled_from([",.", ".,", " ,", "'.", " ."]))
def test_grouped_digits(cents, marks):
    text = f"{cents / 100:,.2f}".translate(str.maketrans(",.", marks))
    assert parse_number(text, None) == cents / 100


@given(st.text("0123456789.,-+eE <>=pnsaif_()−", max_size=9))
def test_parsers_answer_or_refuse(text):
    attempts = [lambda: parse_number(text, None), lambda: parse_components(f"item={text}")]
    attempts += [lambda f=f: field_value(f, text) for f in ("p", "se", "prior", "coding", "level")]
    for attempt in attempts:
        try:
            assert "nan" not in repr(attempt())
        except EvisynthError as refusal:
            assert str(refusal)


@given(st.lists(st.floats(1e-6, 1e6), min_size=5, max_size=5), st.floats(-1, 1))
def test_components_are_read_back(sds, r):
    names = ["subject", "subject_slope", "item", "item_slope", "residual", "item_correlation"]
    values = dict(zip(names, [*sds, r], strict=True))
    text = ", ".join(f"{name.replace('_', '-')} = {value}" for name, value in values.items())
    assert parse_components(complete_components(text)) == values
    assert complete_components("item=0", complete_components(values)).item == 0


CELL = st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0'"), max_size=8)


@given(
    st.lists(st.tuples(CELL, CELL), min_size=1, max_size=6),
    st.sampled_from(",;\t|"),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["utf-8-sig", "utf-16", "utf-8"]),
)
def test_any_written_table_is_read_back(tmp_path_factory, cells, delimiter, line_end, encoding):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    with path.open("w", encoding=encoding, newline="") as file:
        writer = csv.writer(file, delimiter=delimiter, lineterminator=line_end, quoting=1)
        writer.writerows([("id", "one", "two"), *((i, *row) for i, row in enumerate(cells))])
    table = read_table(path, ["one", "two"])
    assert list(table.columns["one"]) == [tidy(one) for one, _ in cells]
    assert list(table.columns["two"]) == [tidy(two) for _, two in cells]


@needs_shared
@pytest.mark.parametrize(
    ("name", "column", "rows"),
    [("GrodnerGibson2005E1.csv", "rawRT", 10332), ("gibsonwu2012data.txt", "rt", 2735)],
)
def test_raw_trial_files(name, column, rows):
    table = read_table(SHARED / "raw" / name, ["item", column])
    peer = pd.read_csv(SHARED / "raw" / name, sep="," if name.endswith("csv") else " ")
    assert len(table) == rows
    assert table.numbers(column).tolist() == peer[column].tolist()
