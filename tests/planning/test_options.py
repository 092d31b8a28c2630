"""Where the assumptions come from, and what bad ones lead to."""

import json
import math
import shlex
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pytest

import evisynth
from evisynth import CannotPlanError, Distribution
from evisynth.core.estimate import Effect
from support import refused


def test_components_are_pooled_as_variances(studies):
    sd = evisynth.power(studies, subjects=40).assumptions.sd
    assert sd.residual == pytest.approx(math.sqrt((0.35**2 + 0.4**2 + 0.5**2) / 3))
    changed = evisynth.power(studies, subjects=40, sd="item_slope=0.2").assumptions.sd
    assert changed == replace(sd, item_slope=0.2)


def test_a_given_effect_keeps_the_stored_components_and_baseline(studies):
    pooled = evisynth.power(studies, subjects=40).assumptions
    effect = Distribution.mixture([1, 1], [0.02, 0.04], 0.01)
    given = evisynth.power(studies, subjects=40, effect=effect).assumptions
    assert (given.sd, given.baseline) == (pooled.sd, pooled.baseline)
    assert given.effect.estimate == pytest.approx(0.03)


def test_drawing_the_components_averages_over_the_studies(studies):
    size = {"effect": -0.045, "subjects": 80, "items": 32}
    [varied] = evisynth.power(studies, **size, vary_sd=True).designs
    sets = [row.components for row in studies.estimates[:3]]
    each = [evisynth.power(studies, **size, sd=sd).designs[0].power for sd in sets]
    spread = varied.power_distribution
    assert varied.power == pytest.approx(np.mean(each), abs=0.005)
    assert (spread.lower, spread.upper) == pytest.approx((min(each), max(each)), abs=0.01)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_components_from_a_saved_fit(cli, studies, encoding):
    draws = [asdict(row.components) for row in studies.estimates[:3]]
    Path("fit.json").write_text(json.dumps({"variance_draws": draws}), encoding=encoding)
    saved = cli.json("power --effect -0.045 --subjects 80 --items 32 --sd-from fit.json")
    stored = evisynth.power(studies, effect=-0.045, subjects=80, items=32, vary_sd=True)
    assert saved["designs"][0]["power"] == stored.designs[0].power


@pytest.mark.parametrize(
    "text", ["", "[]", "{}", '{"variance_draws": null}', '{"variance_draws": [1]}']
)
def test_a_file_without_draws_is_refused(cli, text):
    Path("fit.json").write_text(text)
    assert "--bayes" in cli.refusal("power --effect 0.1 --subjects 8 --items 8 --sd-from fit.json")


def test_one_studys_own_effect_is_an_optimistic_bound(studies):
    for result in (
        evisynth.power(studies, where="study=Study A"),
        evisynth.power(studies, effect=-0.07),
    ):
        assert "optimistic bound for a future study" in result.text()
        assert "observed power" not in repr(result).lower()
    assert "optimistic" not in evisynth.power(studies).text()


def test_a_prediction_that_cannot_be_converted_is_left_out(studies):
    bare = replace(studies, estimates=tuple(replace(r, baseline=None) for r in studies.estimates))
    result = evisynth.power(bare, subjects=40)
    assert result.designs[0].verdicts is None
    assert any("--baseline" in note for note in result.notes)
    with refused("--baseline"):
        evisynth.power(bare, subjects=40, model="retrieval")


def test_without_components_only_a_standardised_effect_can_be_planned(studies):
    bare = replace(
        studies,
        estimates=tuple(replace(r, components=None, subjects=None) for r in studies.estimates),
    )
    with refused(kind=CannotPlanError, match="--sd"):
        evisynth.plan(bare)
    standardised = evisynth.plan(replace(bare, effect=Effect("d", "smd"), predictions=()))
    assert (standardised.assumptions.design, standardised.items) == ("two-group", None)


@pytest.mark.parametrize(
    "line",
    [
        "power --effect normal(0.1,0.05) --subjects 6,9 --items 6 --conditions 3 --contrast -1,1,0",
        "plan --effect 0.1 --subject-cost 3 --item-cost 2 --target width=30 --baseline 400",
    ],
)
def test_the_recorded_command_gives_the_same_result(cli, sd, line, monkeypatch):
    results = []
    command = line.split()[0]
    function = getattr(evisynth, command)
    monkeypatch.setattr(evisynth, command, lambda **k: results.append(function(**k)) or results[-1])
    first = cli.json(f"{line} --sd {sd}")
    assert cli.json(shlex.join(shlex.split(results[0].provenance.command_line())[1:])) == first


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("power --subjects 0", "'0' is no possible value for subjects"),
        ("power --subjects 40.5", "whole number"),
        ("power --subjects ,", "whole number"),
        ("power --subjects 3", "from 4"),
        ("power --items 9999999", "1,000,000"),
        ("power --effect nan", "--effect"),
        ("power --effect 1e200", "--effect"),
        ("power --effect 30 --scale log-ms", "0.075 log-ms"),
        ("power --effect normal(0.1,-1)", "above 0"),
        ("power --of mean", "Leave out --effect or --of"),
        ("power --where language=English", "--where applies to"),
        ("power --sd subject=.3", "lacks"),
        ("power --sd 150", "--design paired"),
        (
            "power --sd subject=900,subject_slope=0,item=0,item_slope=0,residual=.3",
            "effect's scale",
        ),
        ("power --design paired", "one number"),
        ("power --design paired --sd 1", "no items"),
        ("power --design paired --sd 1 --missing .1", "does not apply"),
        ("power --conditions 9", "2 to 8"),
        ("power --conditions 3 --contrast 1,1,1", "sum to 0"),
        ("power --conditions 2 --contrast interaction", "2x2"),
        ("power --contrast nan,nan", "sum to 0"),
        ("power --conditions 3 --between items", "needs two levels"),
        ("power --missing 10", "give 0.1"),
        ("power --missing nan", "--missing"),
        ("power --missing .4 --subjects 100000", "one by one"),
        ("power --lists 1,2,3", "2 lists"),
        ("power --lists 1,0", "--lists"),
        ("power --alpha 5", "--alpha"),
        ("power --alpha .01 --test t2", "Leave out --alpha"),
        ("power --simulations 1", "--simulations"),
        ("power --simulations 1000000000", "2,000,000"),
        ("power --jobs 0", "--jobs"),
        ("power --vary-sd", "two or more"),
        ("power --like A", "--like"),
        ("power --sd-from absent.json", "Check the path"),
        ("power --bf 0.5", "Give --bf a number"),
        ("power --prior cauchy(0,1)", "--prior"),
        ("plan --target power=80", "give 0.8"),
        ("plan --target precision=3", "Choose from"),
        ("plan --target width=-1", "Give --target a number"),
        ("plan --target width", "--range"),
        ("plan --target width=27 --scale log-ms", "--baseline"),
        ("plan --target width=27ms", "--scale"),
        ("plan --target verdict=0.8", "--range"),
        ("plan --chance 0.9", "--chance"),
        ("plan --subject-cost -1", "--subject-cost"),
    ],
)
def test_bad_options_are_refused(cli, sd, options, message):
    command, _, rest = options.partition(" ")
    usual = {"--effect": 0.05, "--sd": sd, "--items": 16, "--subjects": command == "power" and 40}
    others = (f"{flag} {v}" for flag, v in usual.items() if v and flag not in rest.split())
    assert message in cli.refusal(f"{command} {' '.join(others)} {rest}")


def test_the_api_refuses_clearly_too(sd):
    with refused("--effect"):
        evisynth.power(sd=sd, subjects=40, items=16)
    with refused("Unknown option 'simulation'"):
        evisynth.power(effect=0.1, sd=sd, subjects=40, items=16, simulation=10)
    with refused("no cheapest design"):
        evisynth.plan(effect=0.1, sd=sd, subject_cost=1)
    with refused(kind=CannotPlanError, match="--items"):
        evisynth.plan(effect=0.1, sd=sd)


def test_an_effect_of_zero_has_no_type_m_error(cli, sd):
    [design] = cli.json(f"power --effect 0 --sd {sd} --subjects 40 --items 16")["designs"]
    assert (design["power"], design["type_m"], design["type_s"]) == (design["type_i"], None, None)
    assert not cli.json(f"plan --effect 0 --sd {sd} --items 16")["reachable"]


def test_every_figure_is_drawn(studies):
    result = evisynth.power(studies, subjects=np.array([20, 400]), items=(16, 32))
    names = [path.stem for path in result.save_plot("{}.svg")]
    assert names == ["power", "power-map", "power-distribution", "repetitions"]
    assert "16 items" in Path("power.svg").read_text()
    assert list(result.to_frame()["subjects"]) == [20, 20, 400, 400]
