"""Exclusions are asked for, counted by condition and stored; and the manual's page runs."""

import re
from pathlib import Path

import pandas as pd
import platform_files as files
import pytest

import evisynth
from support import refused

DATA = files.experiment()
PAGE = Path(__file__).parents[2] / "docs" / "raw-results.md"


def by_condition(rows):
    return dict.fromkeys(DATA.condition, 0) | rows.groupby("condition").size().to_dict()


def test_each_rule_counts_what_the_one_before_left():
    result = evisynth.trials(
        files.ibex(DATA), min_accuracy=70, correct_only=True, rt_limits=(250, 600)
    )
    first, attentive = DATA[DATA.region == 1], DATA.query("subject < 8 and correct == 1")
    assert [rule.by_condition for rule in result.exclusions] == [
        by_condition(first.query("subject == 8")),
        by_condition(first.query("subject < 8 and correct == 0")),
        by_condition(attentive.query("rt < 250 or rt > 600")),
    ]
    assert "below 70%: 1 of 8 participants, with 10 of 80 trials" in result.exclusions[0].text
    assert result.rows == len(attentive.query("250 <= rt <= 600"))
    assert [one.accuracy for one in result.participants] == pytest.approx(
        first.groupby("subject").correct.mean().tolist()
    )


def test_accuracy_is_of_all_trials_but_practice_whatever_is_chosen():
    rows = [("practice", 1, 0)] * 1 + [("filler", 2, 1), ("filler", 3, 1), ("filler", 4, 1)]
    lines = [
        line
        for name, item, correct in [*rows, ("rc", 5, 0)]
        for line in (
            *(f"1 {name} {item} a {n} w - 300" for n in range(item)),
            f"1 {name} {item} a ? Y {correct} 900",
        )
    ]
    source = files.written("1.dat", lines)
    assert evisynth.trials(source, where="experiment=rc", min_accuracy=0.75).rows == 5
    with refused("below 76%.*Nothing is left"):
        evisynth.trials(source, min_accuracy=0.76)


def test_subject_8_of_another_experiment_is_judged_apart():
    both = pd.concat([DATA.assign(experiment=1), DATA.assign(experiment=2, correct=1)])
    assert "1 of 16 participants" in evisynth.trials(both, min_accuracy=0.7).exclusions[0].text
    assert evisynth.trials(both, min_accuracy=0.7, labels="shared").rows == len(both)


def test_unasked_questions_are_no_wrong_answers():
    frame = DATA.assign(correct=DATA.correct.where(DATA.item > 4))
    assert evisynth.trials(frame, correct_only=True).rows == (frame.correct != 0).sum()


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (DATA.drop(columns="correct"), {"correct_only": True}, "--column correct="),
        (DATA.assign(correct="F"), {"min_accuracy": 0.8}, "row 1: correct is 'F'"),
        (DATA, {"min_accuracy": 180}, "no accuracy"),
        (DATA, {"rt_limits": (900, 100)}, "lower and a higher"),
        (DATA, {"rt_limits": (0.1, 5)}, "Nothing is left"),
        (DATA, {"split": "a,b,c"}, "No condition has 3 parts"),
    ],
)
def test_bad_rules_are_refused(frame, options, message):
    with refused(message):
        evisynth.trials(frame, **options)


def test_limits_apply_to_each_measure_by_itself():
    frame = DATA.query("region == 5 and item < 1000").rename(columns={"rt": "FPRT"})
    frame["TFT"] = 2 * frame.FPRT
    fits = evisynth.fit(
        frame, "~ condition + (1 | subject)", measure="FPRT,TFT", rt_limits=(1, 900)
    )
    assert [part.n for part in fits.fits] == [(frame[m] <= 900).sum() for m in ("FPRT", "TFT")]


def test_each_file_is_stored_as_an_experiment_of_its_own(cli):
    for name, rows in (("one", DATA.subject <= 4), ("two", DATA.subject > 4)):
        files.ibex(DATA[rows], f"{name}.txt")
    cli("effect add e --scale log-ms")
    cli(
        "fit one.txt two.txt --by file --where region=5 --contrast ungram_plural ungram_singular "
        "--add-to e --study Lab --correct-only"
    )
    rows = cli.json("list e")["estimates"]
    assert [(row["study"], row["subjects"]) for row in rows] == [
        *(("Lab, one.txt", 4), ("Lab, two.txt", 4))
    ]
    assert cli.json("meta e")["k"] == 2


def test_the_manual_goes_from_raw_results_to_the_store_in_three_commands(cli):
    files.ibex(files.experiment(24, 16))
    page = PAGE.read_text(encoding="utf-8")
    block = re.search(r"to the store\n.*?```sh\n(.*?)```", page, re.S)[1]
    first = block.replace("\\\n", "").splitlines()
    assert len(first) == 3
    for line in first:
        cli(line.removeprefix("evisynth "))
    (row,) = cli.json("list attraction")["estimates"]
    assert (row["subjects"], row["items"], row["fitted"]["region"]) == (23, 16, "5")
    assert abs(row["estimate"] - files.EFFECT) < 2 * row["se"] < 0.1
    assert row["fitted"]["file"] == "results.txt"
    html = Path("attraction.html").read_text(encoding="utf-8")
    assert "Secret" not in html
    for sentence in row["fitted"]["exclusions"][:3]:
        assert sentence in re.sub("</?span[^>]*>", "", html)
        assert sentence in " ".join(page.split())
