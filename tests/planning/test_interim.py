"""Running a sequential study."""

import json
import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import evisynth
from evisynth.core.estimate import Collection, Effect, Estimate
from evisynth.core.summary import Summary
from evisynth.planning import experiments
from evisynth.planning.adjusting import adjusted
from evisynth.planning.spending import boundaries
from evisynth.planning.stopping import Rule, Stopping
from support import refused

QUICK = {"simulations": 100, "bias": "none", "components": 1, "output": "prereg.json"}


def literature(scale, estimate=0.5):
    rows = tuple(Estimate(f"S{k}", estimate + k / 50, 0.2) for k in (-1, 0, 1))
    return Collection(Effect("e", scale, "treated minus control"), rows)


def groups(subjects, effect):
    """Two groups with an SD of exactly 1, whose means differ by exactly `effect`."""
    scores = stats.zscore(np.arange(subjects // 2), ddof=1)
    response = np.concatenate([scores + effect, scores])
    condition = np.repeat(["treated", "control"], len(scores))
    return pd.DataFrame({"subject": range(subjects), "condition": condition, "response": response})


@pytest.fixture
def registered():
    """A plan for two groups, with three looks unless the rule says otherwise."""

    def freeze(**rule):
        plan = evisynth.freeze(literature("smd"), effect=0.5, **QUICK, **{"looks": 3} | rule)
        return plan.results.plan

    return freeze


def test_looks_that_come_early_and_late_spend_alpha_on_their_own_information(registered):
    largest = registered().subjects
    sizes = [30, 110, largest + 10]
    found = [evisynth.interim("prereg.json", groups(n, 0.3)) for n in sizes]
    fractions = tuple(n / largest for n in sizes)
    looks = found[-1].looks
    assert [look.information for look in looks] == pytest.approx(fractions)
    assert [each.decision for each in found] == ["continue", "continue", "stop"]
    assert looks[1].p == pytest.approx(2 * stats.t.sf(0.3 * math.sqrt(110) / 2, 108))
    # The three tests together have a level of 0.05, whatever the fractions were.
    z, t = stats.norm.isf([look.alpha / 2 for look in looks]), np.array(fractions)
    correlation = np.sqrt(np.minimum.outer(t, t) / np.maximum.outer(t, t))
    inside = stats.multivariate_normal(cov=correlation).cdf(z, lower_limit=-z)
    assert inside == pytest.approx(0.95, abs=2e-4)
    assert found[-1].reason is None
    assert found[0].adjusted is None


def test_the_same_data_spend_nothing_and_a_stop_is_final(registered):
    registered()
    first = evisynth.interim("prereg.json", groups(44, 0.6))
    second = evisynth.interim("prereg.json", groups(88, 0.7))
    record = Path("prereg.looks.json").read_bytes()
    assert (second.decision, second.reason) == ("stop", "effect")
    assert second.adjusted.estimate < second.effect.estimate
    assert evisynth.interim("prereg.json", groups(88, 0.7)[::-1]).looks == second.looks
    assert evisynth.interim("prereg.json", groups(44, 0.6)).looks == first.looks
    with refused("stopped at look 2"):
        evisynth.interim("prereg.json", groups(120, 0.6))
    assert Path("prereg.looks.json").read_bytes() == record


def test_a_fixed_budget_is_registered_and_run(registered):
    plan = registered(subjects=40, looks="20,40")
    assert [look.subjects for look in plan.chosen.looks] == [20, 40]
    found = [evisynth.interim("prereg.json", groups(n, 0.3)) for n in (20, 40)]
    assert [each.decision for each in found] == ["continue", "stop"]
    assert not found[-1].registration.departures


def test_looks_without_a_design_are_not_frozen(sd):
    with refused("no design whose looks"):
        evisynth.freeze(literature("log-ms", 0.1), effect=0.01, sd=sd, items=8, looks=2, **QUICK)
    assert not Path("prereg.json").exists()


def test_the_effect_may_be_weights_on_the_conditions(sd):
    design = {"effect": 0.1, "sd": sd, "conditions": 4, "contrast": ".5,.5,-.5,-.5", "items": 16}
    evisynth.freeze(literature("log-ms", 0.1), subjects=32, looks=2, **design, **QUICK)
    trials = evisynth.simulate(subjects=16, **design).to_frame()
    weights = "a=1/2,b=1/2,c=-1/2,d=-1/2"
    found = evisynth.interim("prereg.json", trials, weights=weights)
    means = np.log(trials["rt"]).groupby(trials["condition"]).mean()
    assert found.effect.estimate == pytest.approx(means @ [0.5, 0.5, -0.5, -0.5], abs=2e-3)


def test_a_faulty_look_is_redone_and_kept(registered):
    registered()
    evisynth.interim("prereg.json", groups(44, 0.6))
    with refused("no more information"):
        evisynth.interim("prereg.json", groups(42, 0.5))
    assert len(evisynth.interim("prereg.json", groups(42, 0.5), redo=True).looks) == 1
    assert json.loads(Path("prereg.looks.json").read_text())["withdrawn"][0]["subjects"] == 44


def test_ending_early_spends_all_of_alpha_and_is_a_departure(registered):
    registered()
    found = evisynth.interim("prereg.json", groups(60, 0.6), final=True)
    assert (found.looks[0].alpha, found.reason) == (pytest.approx(0.05), "effect")
    assert [each.option for each in found.registration.departures] == ["subjects"]


def test_futility_follows_the_registered_sign_and_does_not_bind(registered):
    registered(futility=0.1, tails=1)
    assert evisynth.interim("prereg.json", groups(44, -1.5)).reason == "futility"
    assert evisynth.interim("prereg.json", groups(88, 0.7)).reason == "effect"


def test_a_bayes_factor_stops_for_the_null(registered):
    registered(stop="bf=3", prior="normal(0,1)")
    found = evisynth.interim("prereg.json", groups(100, 0.0))
    assert found.reason == "null"
    assert found.looks[0].log_bf == pytest.approx(-math.log(1 + 1 / 0.2**2) / 2, abs=0.01)


@pytest.mark.parametrize("text", ["my own notes", "[]", '{"frozen_sha256": "0"}'])
def test_another_file_is_never_taken_for_the_record(registered, text):
    registered()
    Path("prereg.looks.json").write_text(text)
    with refused("--record"):
        evisynth.interim("prereg.json", groups(44, 0.6))
    assert Path("prereg.looks.json").read_text() == text


def test_a_plan_without_looks_is_refused(registered):
    registered(looks=1)
    with refused("registers no interim looks"):
        evisynth.interim("prereg.json", groups(44, 0.6))


def test_a_crossed_study_is_fitted_as_registered_and_stored_as_adjusted(cli, studies):
    cli("effect add attraction --scale log-ms --contrast", studies.effect.contrast)
    plan = evisynth.freeze(studies, effect=-0.08, items=24, looks=2, **QUICK).results.plan
    trials = evisynth.simulate("prereg.json", effect=-0.3).to_frame()
    half = trials[trials["look"] == 1]
    store = {"add_to": "attraction", "study": "New"}
    found = evisynth.interim("prereg.json", half, **store)
    fit = evisynth.fit(half, "log(rt) ~ condition + (condition || subject) + (condition || item)")
    assert (found.effect.estimate, found.looks[0].p) == pytest.approx(
        (fit.effect.estimate, fit.effect.p)
    )
    assert found.looks[0].information == pytest.approx(plan.design.looks[0].information)
    [row] = cli.json("list attraction")["estimates"]
    assert row["estimate"] == pytest.approx(found.adjusted.estimate)
    gappy = evisynth.interim("prereg.json", half.sample(frac=0.8, random_state=1), record="b.json")
    assert gappy.looks[0].information < 0.9 * found.looks[0].information
    assert not found.registration.departures


def test_a_directional_prior_keeps_its_sign_whatever_the_conditions_are_called(studies):
    rule = {"looks": 2, "stop": "bf=10", "prior": "normal(-0.2,0.05)"}
    evisynth.freeze(studies, effect=-0.2, items=16, **rule, **QUICK)
    trials = evisynth.simulate("prereg.json").to_frame().query("look == 1")
    renamed = trials.assign(condition=trials["condition"].str[2:])
    first, second = (
        evisynth.interim("prereg.json", each, record=f"{k}.json", contrast=contrast).looks[0]
        for k, (each, contrast) in enumerate(
            [(trials, ()), (renamed, ("plural_attractor", "singular_attractor"))]
        )
    )
    assert (second.estimate, second.log_bf) == pytest.approx(
        (first.estimate, first.log_bf), abs=0.1
    )
    assert first.log_bf > 0


def test_two_proportions_are_tested_by_chi_square():
    evisynth.freeze(literature("log-odds"), effect="0.6,0.4", looks=2, **QUICK)
    trials = groups(100, 0).assign(response=np.repeat([1, 0, 1, 0], [40, 10, 18, 32]))
    found = evisynth.interim("prereg.json", trials, contrast=("treated", "control"))
    expected = stats.chi2_contingency([[40, 10], [18, 32]], correction=False).pvalue
    assert (found.looks[0].p, found.reason) == (pytest.approx(expected), "effect")
    assert found.effect.estimate == pytest.approx(math.log(4 * 32 / 18))


def test_a_correlation_is_tested_by_fishers_z():
    evisynth.freeze(literature("fisher-z"), effect="r=0.3", looks=2, **QUICK)
    pairs = evisynth.simulate("prereg.json").to_frame().query("look == 1")
    z = math.atanh(pairs["x"].corr(pairs["y"])) * math.sqrt(len(pairs) - 3)
    assert evisynth.interim("prereg.json", pairs).looks[0].t == pytest.approx(z)


@pytest.mark.parametrize(("look", "estimate"), [(0, 3.4), (1, 1.0)])
def test_the_adjustment_matches_the_closed_form_for_two_looks(look, estimate):
    """With SEs of √2 and 1, the bias is half the mean of the first error where it stops."""
    rule = Rule(Stopping(2, spending="pocock"), (0.5, 1.0), experiments.Test(), 1)
    first, se = boundaries((0.5, 1.0), 0.05, 2, "pocock")[0], (2**0.5, 1.0)[look]

    def mean(effect):
        densities = stats.norm.pdf(first + np.array([-effect, effect]) / 2**0.5)
        return effect + (densities[0] - densities[1]) / 2**0.5

    observed = Summary(estimate, se, estimate - 1.959964 * se, estimate + 1.959964 * se)
    ours = adjusted(observed, look, rule, None)
    assert ours.estimate == pytest.approx(
        optimize.brentq(lambda x: mean(x) - estimate, -9, 9), abs=0.01
    )
    errors = np.random.default_rng(1).normal(0, 2**0.5, (2, 200_000))
    for limit, tail in ((ours.lower, 0.025), (ours.upper, 0.975)):
        ended = limit + np.where(
            np.abs(limit + errors[0]) > first * 2**0.5, errors[0], errors.mean(axis=0)
        )
        assert np.mean(ended >= estimate) == pytest.approx(tail, abs=0.002)
