"""The functions take values as NumPy, pandas and R hand them over, and suit a notebook."""

import re
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import evisynth
from evisynth import r_interface
from evisynth.render import progress
from evisynth.render.blocks import Figure, Table
from support import TABLE_A, refused

SDS = {"subject": 0.3, "subject_slope": 0.05, "item": 0.1, "item_slope": 0.05, "residual": 0.3}
DESIGN = {"effect": 0.05, "subjects": 8, "items": 8, "conditions": 4, "seed": 3, "sd": SDS}


@pytest.mark.parametrize(
    "given",
    [
        {"subjects": 8.0, "items": 8.0, "conditions": 4.0, "seed": 3.0},  # as R has them
        {"subjects": np.int64(8), "effect": np.float64(0.05), "seed": np.array([3])},
        {"sd": pd.Series(SDS), "effect": pd.Series({"condition": 0.05})},
    ],
)
def test_other_types_give_the_same_result_and_record(given):
    assert evisynth.simulate(**DESIGN | given).to_json() == evisynth.simulate(**DESIGN).to_json()


def test_an_option_may_be_repeated_beside_a_pooled_result():
    pooled = evisynth.meta(TABLE_A, where=["se>10"], method="reml")
    assert evisynth.meta(pooled, where=["se>10"], method="REML").mean == pooled.mean


def test_a_series_is_a_pair_or_a_mapping_as_the_option_needs():
    table = TABLE_A.assign(age=[1, 2, 3, 5, 8])
    limits, at = pd.Series({"2.5%": -36, "97.5%": -9}), pd.Series({"age": 4})
    found = evisynth.rope(table, range=limits, at=at, method="reml").to_dict()["mean"]
    wanted = evisynth.rope(table, range=(-36, -9), at={"age": 4}, method="reml").to_dict()["mean"]
    assert found == wanted


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ({"seed": 1.5}, "--seed is a whole number, not 1.5"),
        ({"independent": "false"}, "--independent is true or false, not 'false'"),
        ({"moderators": "age"}, "Did you mean 'moderator'"),
        ({"colour": "red"}, "Choose from 'analysis', 'at'"),
    ],
)
def test_a_wrong_value_or_name_is_refused(given, said):
    with refused(said):
        evisynth.meta(TABLE_A, **given)


def test_another_librarys_frame_is_read_through_pandas():
    class Frame:
        def to_pandas(self):
            return TABLE_A

    assert evisynth.meta(Frame(), method="dl").mean == evisynth.meta(TABLE_A, method="dl").mean


def test_an_integer_na_from_r_is_missing():
    ages = [1, 2, 3, 5]
    from_r = TABLE_A.assign(age=np.array([*ages, -(2**31)], dtype=np.int32))
    found, wanted = (
        evisynth.meta(table, moderator="age", method="reml").coefficients
        for table in (from_r, TABLE_A.assign(age=[*ages, None]))
    )
    assert found == wanted


def test_a_refusal_has_a_short_traceback():
    with pytest.raises(evisynth.EvisynthError) as caught:
        evisynth.meta(TABLE_A, where="colour=red")
    assert len(caught.traceback) == 2


def test_values_read_well_at_a_prompt():
    trials = evisynth.simulate(**DESIGN)
    assert "64 trials" in repr(trials)
    assert "subject,item" in trials.text() and "subject,item" not in repr(trials)
    fitted = evisynth.fit(trials)
    assert repr(fitted.details()) == str(fitted.details())
    assert "np." not in repr(fitted.in_ms)
    assert fitted.to_frame().columns[0] == "name"
    assert len(repr(evisynth.rope(TABLE_A, range=(-36, -9)).mean)) < 600
    assert evisynth.__version__ == evisynth.VERSION


def test_a_cell_shows_the_answer_and_one_figure_and_folds_the_rest():
    fitted = evisynth.fit(evisynth.simulate(**DESIGN).to_frame().drop(columns="item"))
    shown, folded = fitted._repr_html_().split("<summary>Details</summary>")
    whole = fitted.section()
    assert (shown.count("<svg"), folded.count("<svg")) == (1, len(whole.find(Figure)) - 1)
    assert shown.count("<table") + folded.count("<table") == len(whole.find(Table))
    assert "Fixed effects" in shown and "Residuals" in folded and "Reproduce" in folded
    assert shown.count('class="note"') == len(fitted.notes) > 0


def test_progress_outside_a_terminal_is_one_plain_line(monkeypatch, capsys):
    monkeypatch.setenv("FORCE_COLOR", "1")  # as Jupyter's kernel sets it
    monkeypatch.setattr(progress, "_QUIET_SECONDS", -1)
    monkeypatch.setattr(progress, "_SECONDS_BETWEEN_FIGURES", 0)
    with progress.ProgressBars()("Simulating") as advance:
        for done in (0, 25, 26, 50, 100):
            advance(done, 100)
    assert capsys.readouterr().err == "Simulating... 20% 50% done\n"


def test_the_r_methods_name_classes_that_exist():
    code = Path(r_interface.__file__).with_suffix(".R").read_text()
    named = set(re.findall(r"evisynth\.[\w.]+\.[A-Z]\w+", code))
    assert len(named) == 3
    for module, _, name in (one.rpartition(".") for one in named):
        assert getattr(sys.modules[module], name).__module__ == module
