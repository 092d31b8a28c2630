"""`power`, `plan` and `simulate` for binary and ordinal responses."""

import json
from dataclasses import replace

import calibrate_approximation
import numpy as np
import pytest
from scipy.special import expit, logit, stdtrit
from scipy.stats import nct

import evisynth
from evisynth.commands.plan.gathering import gather
from evisynth.commands.plan.options import PlanOptions
from evisynth.core.components import VarianceComponents
from evisynth.core.distribution import Distribution
from evisynth.mixed.cross_products import Grouping
from evisynth.mixed.generalised.fit import fit_generalised
from evisynth.planning import chances
from evisynth.planning.batches import Engine
from evisynth.planning.categorical import CategoricalMixed, PairedResponses
from evisynth.planning.categorical_rows import control_of, simulate_rows
from evisynth.planning.layout import make_layout
from support import DATA, refused

SDS = "subject=0.8,subject_slope=0.5,item=0.5,item_slope=0.5"
BINARY = {"outcome": "binary", "baseline": 0.8, "effect": 0.9, "sd": SDS}
SMALL = {"subjects": 24, "items": 12}
PINNED = json.loads((DATA / "outcomes" / "power.json").read_text())
# Power and Type I error in 800 refits of each design of benchmarks/calibrate_approximation.py.
REFITTED = [
    (0.763, 0.033),
    (0.583, 0.035),
    (0.756, 0.040),
    (0.712, 0.022),
    (0.714, 0.030),
    (0.726, 0.026),
    (0.764, 0.070),
    (0.732, 0.037),
    (0.784, 0.043),
    (0.814, 0.028),
    (0.745, 0.045),
    (0.710, 0.061),
]
PAIRED = PairedResponses(
    sds=(VarianceComponents(1.2, 0, 0, 0),), thresholds=tuple(logit([0.25, 0.6])), central=0.0
)


def study(thresholds=(-1.4,), sd=(0.8, 0.5, 0.5, 0.5), **fields):
    sds = (VarianceComponents(*sd),)
    return CategoricalMixed(sds=sds, thresholds=tuple(thresholds), central=0.0, **fields)


def agrees(power, significant):
    """Within two Monte Carlo SEs."""
    share = np.mean(significant)
    error = np.hypot(power.mc_error, np.sqrt(share * (1 - share) / len(significant)))
    return abs(power.value - share) < 2 * error


def test_each_refit_has_the_likelihood_ratio_of_glmer():
    """tests/data/outcomes/power.R made the experiments and refitted them."""
    item, subject = np.indices((12, 24)).reshape(2, -1)
    x = np.column_stack([np.ones(len(item)), 0.5 - (subject + item) % 2])
    groupings = [Grouping(subject, x, False), Grouping(item, x, False)]
    lines = (DATA / "outcomes" / "power_responses.txt").read_text().split()
    for line, ratio in zip(lines, PINNED["binary"]["ratios"], strict=False):
        profile = fit_generalised(np.array(list(line), int), x, groupings).profile
        null = profile.restricted(profile.search.likelihood.to_given[1:2], np.zeros(1))
        assert profile.fall(null) == pytest.approx(ratio, abs=0.01)


def test_binary_power_is_the_share_of_significant_refits():
    design, effect = study([-logit(0.8)]), Distribution.point(0.9)
    engine = Engine(1, simulations=200, jobs=1)
    rng = np.random.default_rng(2)
    _, _, estimate, se, df, *_ = simulate_rows(design, (24, 12), (0.9,), np.arange(500), rng)
    for refits, method in ("always", "rows"), ("if needed", "approximate"):
        fits = replace(design, refits=refits).experiments((24, 12), effect, engine)
        assert fits.method == method
        assert agrees(chances.power_at(fits, 0.9), np.abs(estimate / se) > stdtrit(df, 0.975))


def test_the_approximation_follows_refits_over_many_designs():
    designs = [planned().designs[0] for planned in calibrate_approximation.PLANNED.values()]
    assert {design.method for design in designs} == {"approximate"}
    misses = np.abs([(design.power, design.type_i) for design in designs] - np.array(REFITTED))
    assert (misses.mean(axis=0) < [0.02, 0.01]).all()  # the refits' own errors are half of that
    assert (misses.max(axis=0) < [0.05, 0.02]).all()


def test_with_endless_subjects_the_approximation_is_a_test_over_items():
    """Its deviance falls by m log(1 + t²/(m − 1)), which is read as a t on m degrees of freedom."""
    design = study(sd=(0, 0, 0, 0.5))
    fits = design.experiments((10**6, 16), Distribution.point(0.3), Engine(1))
    critical = np.sqrt(15 * np.expm1(17 / 16 * np.log1p(stdtrit(16, 0.975) ** 2 / 16)))
    for effect in 0, 0.3:
        t = nct(15, effect / 0.125)
        exact = t.sf(critical) + t.cdf(-critical)
        assert chances.power_at(fits, effect).value == pytest.approx(exact, abs=0.002)


def test_ordinal_power_is_that_of_refits_by_clmm():
    """Its likelihood ratios are read on our typical degrees of freedom."""
    fits = PAIRED.experiments((40, 1), Distribution.point(1), Engine(1, simulations=200, jobs=1))
    df = np.median(fits.df)
    critical = (df + 1) * np.log1p(stdtrit(df, 0.975) ** 2 / df)
    assert agrees(chances.power_at(fits, 1), np.array(PINNED["ordinal"]["ratios"]) > critical)


@pytest.mark.parametrize(
    "design",
    [
        study(missing=0.2, shares=(2, 1)),
        study([-1, 0, 1], layout=make_layout(4)),
        study(layout=make_layout(2, None, "subjects")),
    ],
    ids=["lost trials", "two of four conditions", "between subjects"],
)
def test_the_control_has_the_known_se_and_follows_the_fit(design):
    size, (sd,), rng = (24, 16), design.sds, np.random.default_rng(0)
    information, controls = design.information(sd, 0), []
    for _ in range(400):
        random = design.analysed(design.random_part(sd, size, rng))
        category = design.answered(random, 0, rng).response.astype(int)
        controls.append(control_of(design, information, size, 0, random, category))
    standardised = np.array(controls) / design.known_se(size)
    assert (standardised.mean(), standardised.std()) == pytest.approx((0, 1), abs=0.15)
    _, control, estimate, *_ = simulate_rows(design, size, (0.5,), np.arange(30), rng)
    assert np.corrcoef(control, estimate)[0, 1] > 0.85


def test_two_probabilities_are_an_effect_and_a_baseline():
    sides = expit(logit(0.8) + np.array([0.45, -0.45]))
    by_pair = evisynth.power(outcome="binary", effect=tuple(sides), sd=SDS, **SMALL)
    by_logit = evisynth.power(**BINARY, **SMALL)
    assert by_pair.designs[0].power == pytest.approx(by_logit.designs[0].power, abs=1e-3)
    assert by_pair.assumptions.probabilities == pytest.approx((0.2, 0.8))
    assert "a logistic mixed model" in " ".join(by_pair.text().split())


def test_a_plan_has_the_power_that_power_reports():
    options = BINARY | {"items": 12}
    design = evisynth.plan(**options).design
    assert 0.8 <= design.power < 0.83
    assert evisynth.power(**options, subjects=design.subjects).designs[0].power == design.power


def test_the_planned_width_is_that_of_fitted_intervals():
    design = study([-logit(0.9)])
    widths = []
    for seed in range(25):
        trials = design.draw((24, 16), 1.5, np.random.default_rng(seed))
        x = design.layout.coding[trials.condition]
        groupings = [Grouping(trials.subject, x, False), Grouping(trials.item, x, False)]
        lower, upper = fit_generalised(trials.response.astype(int), x, groupings).test([0, 1])[4:]
        widths.append(upper - lower)
    for refits in "always", "if needed":
        engine = Engine(1, simulations=60, jobs=1)
        fits = replace(design, refits=refits).experiments((24, 16), Distribution.point(1.5), engine)
        assert chances.width_quantile(fits).value == pytest.approx(np.median(widths), rel=0.1)


@pytest.mark.parametrize(
    "changes",
    [
        {"correlated": True},
        {"contrast": "1,-.5,-.5", "subjects": 60},
        {"baseline": 0.95},
        {"items": 6},
        {"missing": 0.4, "subjects": 60},
        {"sd": SDS.replace("0.8", "3")},
        {"engine": "refit"},
    ],
    ids=str,
)
def test_designs_beyond_the_approximation_are_refitted(changes):
    def is_approximated(options):
        study = gather(None, PlanOptions(**options)).study
        return study.is_approximated((options["subjects"], options["items"]))

    assert is_approximated(BINARY | SMALL)
    assert not is_approximated(BINARY | SMALL | changes)


def test_two_groups_of_ratings_follow_whiteheads_formula():
    shares = np.array([0.2, 0.3, 0.3, 0.2])
    needed = 12 * (1.96 + 0.8416) ** 2 / (0.5**2 * (1 - np.sum(shares**3)))
    plan = evisynth.plan(categories=shares.tolist(), effect=0.5, design="two-group")
    assert plan.design.subjects == pytest.approx(needed, rel=0.02)


@pytest.mark.parametrize(
    "own", [{"baseline": 0.8, "outcome": "binary"}, {"categories": ".1,.3,.6"}]
)
def test_a_fit_recovers_what_was_simulated(own):
    fit = evisynth.fit(evisynth.simulate(**own, effect=0.9, sd=SDS, subjects=200, items=60))
    assert fit.outcome == own.get("outcome", "ordinal")
    assert fit.effect.estimate == pytest.approx(0.9, abs=3 * fit.effect.sd)
    assert list(fit.components.sds.values()) == pytest.approx([0.8, 0.5, 0.5, 0.5], abs=0.2)
    se = np.sqrt(0.8**2 / 200 + 0.5**2 / 60 + 6 / 12_000)
    top = np.mean([logit(condition.typical[-1]) for condition in fit.conditions])
    assert top == pytest.approx(logit(own.get("baseline", 0.6)), abs=3 * se)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"baseline": None}, "how often the response is a success.*--baseline"),
        ({"baseline": 90}, "for 90%, give 0.9"),
        ({"sd": SDS + ",residual=1.8"}, "no residual SD"),
        ({"sd": None}, "--like .such as the bundled first-pass-regressions"),
        ({"effect": "0.9,0.8"}, "already give the baseline"),
        ({"scale": "log-ms"}, "is in log-odds, and this one is in log-ms"),
        ({"categories": ".5,.3,.2"}, "binary outcome has no categories"),
        ({"outcome": "ordinal", "baseline": None, "categories": ".5,.3,.4"}, "their sum is 1.2"),
        ({"outcome": "ordinal", "baseline": None}, "probability of each"),
        ({"effect": 30}, "too large for log-odds"),
    ],
)
def test_refusals(changes, message):
    options = {name: value for name, value in (BINARY | changes).items() if value is not None}
    with refused(message):
        evisynth.power(**options, **SMALL)
