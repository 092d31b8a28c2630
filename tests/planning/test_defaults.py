"""The default target and design, against a known truth and the stored studies."""

import math
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import evisynth
from evisynth.core.estimate import Collection, Effect, Estimate
from evisynth.intake.collection_text import bundled_collections
from evisynth.planning.precedent import conditions_of

BUNDLED = bundled_collections()
ATTRACTION = BUNDLED["agreement-attraction"]
QUICK = {"engine": "formula"}


def with_rows(collection, **changes):
    return replace(collection, estimates=tuple(replace(r, **changes) for r in collection.estimates))


def t_tests_succeed(effects, subjects, rng):
    """The share of two-group studies, one for each true effect, that find a positive one."""
    scores = rng.standard_normal((2, len(effects), subjects // 2))
    test = stats.ttest_ind(scores[0] + effects[:, None], scores[1], axis=1)
    return np.mean((test.pvalue < 0.05) & (test.statistic > 0))


def test_the_default_plan_succeeds_as_often_as_it_says():
    found, rng = evisynth.plan(effect="normal(0.5,0.25)", scale="smd"), np.random.default_rng(1)
    effects, usual = rng.normal(0.5, 0.25, 10_000), found.conventional
    assert (found.target.name, usual.subjects) == ("assurance", 128)
    assert t_tests_succeed(effects, found.subjects, rng) == pytest.approx(0.8, abs=0.012)
    assert t_tests_succeed(effects, 128, rng) == pytest.approx(usual.assurance, abs=0.014)
    assert f"is 128 subjects; its real chance is {usual.assurance:.0%}" in found.headline


def test_a_certain_effect_is_planned_for_power():
    found = evisynth.plan(effect=0.5, scale="smd")
    assert (found.target.name, found.conventional, found.fallback) == ("power", None, None)


def test_a_plan_for_power_gives_its_real_chance():
    found = evisynth.plan(effect="normal(0.5,0.25)", scale="smd", target="power=0.8")
    assert f"expected direction is {found.design.assurance:.0%}" in found.headline


def test_an_effect_of_doubtful_sign_gets_up_to_twice_the_size_for_four_fifths_of_its_ceiling():
    options = {"effect": "normal(0.1,0.4)", "scale": "smd"}
    found = evisynth.plan(**options)
    assert (found.reachable, found.subjects) == (False, None)
    share = math.floor(80 * stats.norm.cdf(0.25)) / 100
    least = evisynth.plan(**options, target=f"assurance={share}").subjects
    assert 1.5 * least < found.chosen.subjects <= 2 * least < found.conventional.subjects
    rng = np.random.default_rng(2)
    real = t_tests_succeed(rng.normal(0.1, 0.4, 5000), found.fallback.subjects, rng)
    assert real == pytest.approx(found.fallback.target.value, abs=0.021)
    assert f"We will test {found.fallback.subjects:,} subjects" in found.justification
    same = evisynth.plan(**options, target=str(found.fallback.target))
    assert same.subjects == found.chosen.subjects


def test_a_fallback_is_not_a_little_smaller_than_the_conventional_size(sd):
    design = {"sd": sd, "items": 48, **QUICK}
    found = evisynth.plan(effect="normal(0.05,0.052)", **design)
    assert found.fallback.subjects == evisynth.plan(effect=0.05, **design).subjects
    assert f"{found.fallback.design.assurance:.0%} chance" in found.headline


def test_the_fallback_does_not_jump_up_as_the_evidence_grows():
    means = np.arange(0.08, 0.3, 0.03)
    plans = [evisynth.plan(effect=f"normal({mean},0.4)", scale="smd") for mean in means]
    steps = np.diff(np.log([plan.chosen.subjects for plan in plans]))
    assert steps.max() < 0.1  # the aim is in whole percent


def test_evidence_of_selective_reporting_is_carried_into_the_plan():
    averaged, plain = (evisynth.plan(ATTRACTION, bias=each, **QUICK) for each in ("auto", "none"))
    assert abs(averaged.assumptions.effect.estimate) < 0.8 * abs(plain.assumptions.effect.estimate)
    assert "averaged over selective reporting" in averaged.headline
    assert plain.prior_cost.false_positive > 0.05
    assert plain.prior_cost.power > plain.prior_cost.power_without


def test_a_target_just_within_reach_stands_only_if_it_was_typed():
    options = {"effect": "normal(0.3,0.33)", "scale": "smd"}
    usual, typed = evisynth.plan(**options), evisynth.plan(**options, target="assurance=0.8")
    assert typed.chosen.subjects == typed.subjects == usual.subjects > 10 * usual.chosen.subjects
    assert usual.headline.startswith(f"Plan for {usual.fallback.subjects} subjects")
    assert "near the ceiling of 82%" in usual.headline
    assert "near the ceiling of 82%" in typed.headline


def test_only_items_that_were_not_given_are_raised(studies):
    options = {"effect": "normal(0.05,0.01)", "sd": "item_slope=0.12", **QUICK}
    free, held = evisynth.plan(studies, **options), evisynth.plan(studies, items=32, **options)
    assert not free.reachable
    assert f"32 items were raised to {free.fallback.items}" in " ".join(free.notes)
    assert free.fallback.design.assurance >= 0.8
    assert held.fallback.items == 32
    assert 0.8 * held.ceiling - 0.01 < held.fallback.design.assurance < held.ceiling


def test_the_whole_chain_runs_on_a_fallback(cli):
    chinese = BUNDLED["chinese-relative-clauses"]
    plan = evisynth.freeze(chinese, output="prereg.json", **QUICK).results.plan
    assert not plan.reachable
    assert evisynth.verify("prereg.json").ok
    made = evisynth.simulate("prereg.json")
    assert (made.subjects, made.items) == (plan.fallback.subjects, plan.fallback.items)
    main = evisynth.sensitivity(chinese, no_sampling=True, **QUICK).rows[0]
    assert (main.subjects, main.items) == (made.subjects, made.items)


def test_the_ses_of_real_studies_show_their_conditions():
    for collection in BUNDLED.values():
        for row in collection.estimates:
            if row.components and row.components.residual and row.conditions:
                assert conditions_of(replace(row, conditions=None, trials=None)) == row.conditions


@pytest.mark.parametrize(
    "source",
    [
        {"source": ATTRACTION, "bias": "none"},
        {
            "source": with_rows(ATTRACTION, conditions=None, trials=None, design=None),
            "bias": "none",
        },
        {"effect": 0.05, "like": "agreement-attraction"},
    ],
)
def test_the_items_are_spread_as_in_the_stored_studies(source):
    found = evisynth.plan(**source, **QUICK)
    assert (found.assumptions.conditions, found.items) == ("4", 48)
    assert "48 items in 4 conditions" in found.headline
    assert evisynth.plan(**source, conditions=2, **QUICK).subjects < 0.7 * found.subjects


@pytest.mark.parametrize(
    ("options", "conditions"),
    [
        ({"contrast": "1,-1"}, "2"),
        ({"contrast": "b"}, "2x2"),
        ({"lists": "3,2"}, "2"),
        ({"between": "items"}, "2"),
    ],
)
def test_options_that_imply_a_design_prevail(options, conditions):
    found = evisynth.power(ATTRACTION, subjects=40, effect=0.05, **options, **QUICK)
    assert found.assumptions.conditions == conditions


def test_a_factor_stays_between_subjects(studies):
    between = with_rows(studies, design="between")
    assert evisynth.power(between, **QUICK).assumptions.between == "subjects"
    assert evisynth.power(between, between="none", **QUICK).assumptions.between is None


@pytest.mark.parametrize("r", [0.3, 0.8])
def test_a_literature_within_subjects_gets_a_paired_plan(cli, r):
    cli("effect add d --scale smd")
    for study, mean, n in (("A", 545, 24), ("B", 552, 30), ("C", 539, 40)):
        cli(f"add d --study {study} --mean1 {mean} --mean2 500 --sd1 100 --sd2 100 --n {n} --r {r}")
    assumed = cli.json("plan d")["assumptions"]
    assert (assumed["design"], assumed["sd"]) == ("paired", pytest.approx(math.sqrt(2 - 2 * r)))
    assert cli.json("plan d --design two-group")["assumptions"]["sd"] == 1


@pytest.mark.parametrize("counted", [20, 40])
def test_two_groups_stay_two_groups_however_their_subjects_were_counted(counted):
    rows = [
        Estimate(f"S{d}", d, math.sqrt(4 / 40 + d**2 / 80), subjects=counted) for d in (0.3, 0.7)
    ]
    found = evisynth.power(Collection(Effect("d", "smd"), tuple(rows)))
    assert found.assumptions.design == "two-group"


def test_trials_in_their_own_unit_lend_their_sd():
    rows = [
        Estimate(f"T{n}", -5.0, 24 / math.sqrt(n), subjects=n, design="between") for n in (60, 90)
    ]
    assumed = evisynth.power(Collection(Effect("pressure", "mmHg"), tuple(rows))).assumptions
    assert (assumed.design, assumed.sd) == ("two-group", pytest.approx(12))


def test_an_interaction_from_a_simple_effect_says_what_it_assumes(studies):
    found = evisynth.plan(studies, conditions="2x2", contrast="interaction", **QUICK)
    assert "absent at the other" in found.headline
    assert "absent at the other" in found.justification
    given = evisynth.plan(studies, contrast="interaction", effect=0.1, **QUICK)
    assert given.assumptions.transfer is None


def test_a_stored_interaction_is_planned_as_one(studies):
    stored = replace(studies, effect=Effect("e", "log-ms", "the interaction of a and b"))
    assumed = evisynth.power(stored, **QUICK).assumptions
    assert (assumed.contrast, assumed.transfer) == ((1, -1, -1, 1), None)


@pytest.mark.parametrize(("conditions", "items"), [(3, 24), (4, 16)])
def test_independent_cells_change_power_by_less_than_half_a_point(sd, conditions, items):
    options = {"effect": 0.12, "sd": sd, "conditions": conditions, "simulations": 400, "jobs": 1}
    quick, exact = (
        evisynth.power(**options, subjects=10 * conditions, items=items, engine=engine).designs[0]
        for engine in ("simulation", "refit")
    )
    assert quick.power == pytest.approx(exact.power, abs=0.005)
