"""Fake data, and its way back through `fit`."""

import json
import math
from pathlib import Path

import numpy as np
import pytest

import evisynth


def test_fit_recovers_the_effect_with_its_sign_and_the_components(cli, studies):
    made = evisynth.simulate(studies, subjects=400, items=60, like="Study C", output="fake.csv")
    assert Path("fake.csv").read_text().startswith("subject,item,condition,rt\n")
    assert made.conditions == ("a_singular_attractor", "b_plural_attractor")
    fitted = cli.json("fit fake.csv")
    intercept, slope = fitted["coefficients"]
    assert fitted["n"] == made.rows == 24_000
    assert made.effect < -4 * slope["sd"]
    assert slope["estimate"] == pytest.approx(made.effect, abs=3 * slope["sd"])
    assert slope["sd"] == pytest.approx(
        math.sqrt(0.08**2 / 400 + 0.06**2 / 60 + 1 / 24_000), rel=0.25
    )
    assert intercept["estimate"] == pytest.approx(math.log(450), abs=3 * intercept["sd"])


def test_a_bayesian_fit_supplies_uncertain_components(cli, sd):
    cli(f"simulate --effect 0.1 --sd {sd} --subjects 20 --items 12 --output pilot.csv")
    Path("fit.json").write_text(cli("fit pilot.csv --bayes --draws 2000 --json").stdout)
    size = {"effect": 0.1, "subjects": 100, "items": 24}
    from_file = evisynth.power(**size, sd_from="fit.json").designs[0]
    fit = evisynth.fit("pilot.csv", bayes=True, draws=2000)
    from_result = evisynth.power(**size, sd_from=fit).designs[0]
    assert from_file.power == from_result.power
    assert from_file.power_distribution.upper - from_file.power_distribution.lower > 0.2


@pytest.mark.parametrize("contrast", ["a", "b", "interaction"])
def test_the_effect_lands_on_the_named_contrast_alone(contrast):
    sd = "subject=0,subject_slope=0,item=0,item_slope=0,residual=1e-9"
    frame = evisynth.simulate(
        effect=0.2, sd=sd, subjects=8, items=8, conditions="2x2", contrast=contrast
    ).to_frame()
    (m11, m12), (m21, m22) = np.log(frame.pivot_table("rt", "a", "b").to_numpy())
    effects = {
        "a": (m11 + m12 - m21 - m22) / 2,
        "b": (m11 - m12 + m21 - m22) / 2,
        "interaction": m11 - m12 - m21 + m22,
    }
    assert effects == pytest.approx({name: 0.2 * (name == contrast) for name in effects}, abs=1e-7)
    for factor in ("subject", "item"):
        assert set(frame.groupby([factor, "condition"]).size()) == {2}


def test_lists_missing_trials_and_groups(sd):
    frame = evisynth.simulate(
        effect=0.1, sd=sd, subjects=100, items=40, between="subjects", lists="3,1", missing=0.2
    ).to_frame()
    assert frame.groupby("condition")["subject"].nunique().to_dict() == {"a": 75, "b": 25}
    assert len(frame) == pytest.approx(3200, abs=80)


def test_a_paired_design_has_the_given_sd_of_differences():
    made = evisynth.simulate(effect=0.5, scale="smd-change", subjects=5000)
    wide = made.to_frame().pivot_table("response", "subject", "condition")
    assert ((wide["a"] - wide["b"]).mean(), (wide["a"] - wide["b"]).std()) == pytest.approx(
        (0.5, 1), abs=0.045
    )


def test_the_seed_decides_the_data(cli, sd):
    line = f"simulate --effect 0.1 --sd {sd} --subjects 4 --items 4"
    cli(f"{line} --output one.csv")
    assert cli(line).stdout == Path("one.csv").read_text() != cli(f"{line} --seed 2").stdout
    assert len(json.loads(cli(f"{line} --json").stdout)["trials"]["rt"]) == 16


def test_no_file_is_overwritten_unasked(cli, sd):
    table = "study,estimate,se\nStudy A,0.1,0.03\nStudy B,0.05,0.02\n"
    Path("real.csv").write_text(table)
    line = f"simulate --sd {sd} --subjects 4 --items 4 --output real.csv"
    assert "--overwrite" in cli.refusal(f"{line} --effect 0.1")
    assert "the input" in cli.refusal(f"{line} real.csv --scale log-ms --overwrite")
    assert ".csv" in cli.refusal(line.replace("real.csv", "evidence.db --overwrite"))
    assert Path("real.csv").read_text() == table
    cli(f"{line} --effect 0.1 --overwrite")
    assert Path("real.csv").read_text().startswith("subject")


def test_ms_given_as_log_ms_is_refused(cli):
    sd = "subject=80,subject_slope=20,item=30,item_slope=10,residual=150"
    line = f"simulate --effect 1 --sd {sd} --subjects 4 --items 4"
    assert "--scale ms" in cli.refusal(line)
    assert "Fit rt" in cli(f"{line} --scale ms").stderr


def test_scores_that_cannot_be_log_times_keep_their_unit():
    frame = evisynth.simulate(effect=20, sd=150, design="paired", subjects=2000).to_frame()
    differences = -np.diff(frame["response"].to_numpy().reshape(-1, 2))
    assert (differences.mean(), differences.std()) == pytest.approx((20, 150), abs=8)


def test_paired_scores_in_smd_have_an_sd_of_1():
    made = evisynth.simulate(effect=0.5, scale="smd", design="paired", sd=0.6, subjects=5000)
    wide = made.to_frame().pivot_table("response", "subject", "condition")
    assert [wide["a"].std(), (wide["a"] - wide["b"]).std()] == pytest.approx([1, 0.6], abs=0.03)
