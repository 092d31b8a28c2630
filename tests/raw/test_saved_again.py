"""Results that R, a spreadsheet or Data Viewer wrote give the same trials, and no more."""

from pathlib import Path

import pandas as pd
import platform_files as files
import pytest

import evisynth
from support import refused

DATA = files.experiment()
MAIN = ["item", "condition", "position", "rt", "correct"]
PLURAL = ("ungram_plural", "ungram_singular")


def main_columns(source, **options):
    frame = evisynth.trials(source, **options).to_frame()
    return frame[MAIN].to_csv()


def lines_of(paths, separator=None):
    texts = (line for path in paths for line in Path(path).read_text().splitlines())
    return pd.DataFrame([dict(enumerate(x.split(separator))) for x in texts if x[0] != "#"])


@pytest.fixture
def linger_table():
    folder = Path(files.linger(DATA))
    frame = lines_of(sorted(folder.glob("*.dat")))
    frame.columns = ["subj", "expt", "item", "cond", "roi", "word", "region", "rt"]
    frame.to_csv("all.txt", sep="\t", index_label=False)  # as write.table does
    return folder


def test_lingers_answers_under_a_header_are_no_regions(linger_table):
    assert main_columns("all.txt") == main_columns(linger_table)
    asked = {"contrast": PLURAL, "min_accuracy": 0.7}
    found = evisynth.fit(
        "all.txt", "log(rt) ~ cond + (1 | subj)", where="expt=agr and roi=4", **asked
    )
    formula = "log(rt) ~ condition + (1 | subject)"
    want = evisynth.fit(linger_table, formula, where="position=4", **asked)
    assert (found.n, found.effect.estimate) == (56, pytest.approx(want.effect.estimate))


def test_lingers_answer_rows_can_still_be_chosen(linger_table):
    where = "roi=? and expt=agr"
    fit = evisynth.fit("all.txt", "region ~ cond + (1 | subj)", where=where, outcome="continuous")
    assert fit.n == 64


def test_ibex_under_a_header_keeps_its_participants_and_their_secrets():
    frame = lines_of([files.ibex(DATA)], ",").add_prefix("V")
    frame.insert(0, "Worker", "Secret" + frame.V0)
    frame.to_csv("all.csv", index=False)
    result = evisynth.trials("all.csv")
    assert main_columns("all.csv") == main_columns("results.txt")
    assert result.subjects == 8
    assert "Secret" not in result.to_csv()
    assert evisynth.trials("all.csv", column="subject=Worker").to_csv().count("Secret") == len(DATA)


def test_pcibex_as_r_saves_it():
    start = {"Time": 1600000000, "MD5": files.ADDRESS, "Controller.name": "PennController"}
    events = [("PennController", "_Trial_", "Start", 1000), ("Scale", "Choice", 6, 1700)]
    rows = [
        start
        | {"Order": n, "Inner": 0, "Label": "ab"[n], "Group": n + 1, "PennElementType": element}
        | {"PennElementName": "s", "Parameter": name, "Value": value, "EventTime": time + n}
        | {"PROLIFIC": "Secret", "Comments": "NA"}
        for n in range(2)
        for element, name, value, time in events
    ]
    pd.DataFrame(rows).to_csv("all.csv", index=False)
    assert evisynth.trials("all.csv").to_csv().splitlines()[1:] == [
        *("1,1,a,1,700,6,PCIbex", "1,2,b,2,700,6,PCIbex")
    ]


@pytest.mark.parametrize(
    "retitled",
    [
        str.upper,
        lambda name: name.replace(".", " ").title(),
        lambda name: name.replace(".", "_"),
        lambda name: name.replace("thisN", "This N").replace("psychopyV", "Psychopy V"),
    ],
)
def test_psychopy_with_other_titles(retitled):
    source = Path(files.psychopy(DATA), "1_spr.csv")
    pd.read_csv(source).rename(columns=retitled).to_csv("one.csv", index=False)
    assert main_columns("one.csv") == main_columns(source)
    assert "Secret" not in evisynth.trials("one.csv").to_csv()


def test_psychopy_rows_of_totals_and_units_are_no_trials():
    source = Path(files.psychopy(DATA), "1_spr.csv")
    frame = pd.read_csv(source).assign(expName="spr")
    units = pd.DataFrame([{"press.rt": "s", "answer.rt": "s"}])
    totals = frame.sum(numeric_only=True).to_frame().T.assign(**{"start.keys": "Total"})
    pd.concat([frame[:0], units, frame, totals]).to_csv("one.csv", index=False)
    assert main_columns("one.csv") == main_columns(source)


def test_a_total_leaves_a_binary_response_binary():
    frame = DATA[DATA.region == 6].drop(columns=["region", "rt"]).reset_index(drop=True)
    want = evisynth.fit(frame, "correct ~ condition + (1 | subject)")
    frame = frame.astype({"subject": object})
    frame.loc[len(frame)] = {"subject": "Total", "correct": frame.correct.sum()}
    found = evisynth.fit(frame, "correct ~ condition + (1 | subject)")
    assert (found.outcome, found.coefficients) == ("binary", want.coefficients)
    assert "Left out as a row of units or totals: row 81." in found.notes
    last = DATA.assign(word=DATA.word.mask(DATA.index == DATA.index[-1], "total"))
    assert evisynth.trials(last).rows == len(DATA)


def test_an_unknown_platforms_personal_columns_stay_out():
    frame = DATA.assign(age=20 + DATA.subject, list=DATA.subject % 4, length=DATA.word.str.len())
    frame["name"] = frame.groupby("subject").cumcount().map({0: "Secret"})
    result = evisynth.trials(frame, where="age>21")
    assert (result.withheld, result.subjects) == (["age", "name"], 7)
    assert {"list", "length"} <= set(result.columns)
    assert "Secret" not in result.to_csv()
    assert evisynth.trials(frame, keep="age").withheld == ["name"]


def test_an_answer_counts_once_however_many_words_repeat_it():
    source = files.ibex(DATA)
    asked = {"contrast": PLURAL, "where": "condition!=filler"}
    formula = "correct ~ condition + (1 | subject)"
    want = evisynth.fit(DATA[DATA.region == 1], formula, **asked)
    for given in (source, DATA):
        found = evisynth.fit(given, formula, **asked)
        assert (found.n, found.effect) == (64, want.effect)
    assert evisynth.fit(source, outcome="binary", **asked).formula.startswith("correct ~")
    both = evisynth.fit(source, "~ condition + (1 | subject)", measure="correct,rt", **asked)
    assert [part.label for part in both.fits[:2]] == ["correct", "rt, region 1"]
    assert both.fits[0].effect == want.effect
    assert "rt, region 6" in str(both)


def test_a_data_viewer_report():
    frame = DATA[DATA.region > 4].assign(rt=lambda d: d.rt.astype(str).mask(d.index % 7 == 0, "."))
    names = {"subject": "RECORDING_SESSION_LABEL", "region": "IA_ID", "word": "IA_LABEL"}
    report = frame.rename(columns=names | {"rt": "IA_FIRST_RUN_DWELL_TIME"})
    report.to_csv("report.txt", sep="\t", index=False, encoding="utf-16")
    with refused("--measure"):
        evisynth.fit(report.drop(columns="correct"), contrast=PLURAL)
    found = evisynth.fit("report.txt", measure="IA_FIRST_RUN_DWELL_TIME", contrast=PLURAL)
    want = evisynth.fit(frame[frame.rt != "."], contrast=PLURAL)
    assert [part.effect for part in found.fits] == [part.effect for part in want.fits]
