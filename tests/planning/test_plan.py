"""Searches for a sample size."""

import functools
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

import evisynth
from evisynth.commands.plan.options import PlanningOptions
from evisynth.commands.plan.study import Literature, make_study
from evisynth.core.components import VarianceComponents
from evisynth.core.distribution import Distribution
from evisynth.core.scale import Scale, to_ms
from evisynth.planning.batches import Engine
from evisynth.planning.search import Costs, cheapest, nearly_cheapest, smallest


@given(st.integers(1, 999_990), st.integers(1, 8), st.integers(1, 10**6), st.floats(0.2, 30))
def test_the_search_finds_the_threshold_from_any_guess(threshold, step, guess, bend):
    asked = []

    def surplus(size):
        asked.append(size)
        return math.tanh(bend * math.log(size / threshold))

    assert smallest(surplus, step, guess) == step * max(2, math.ceil(threshold / step))
    assert len(asked) < 60


@given(st.floats(0.1, 50), st.floats(0.1, 50), st.floats(0, 1))
def test_the_cheapest_design_matches_trying_every_one(subject, item, trial):
    costs = Costs(subject, item, trial)

    def needed(items):
        return max(4, 2 * math.ceil((0.5 + 60 / items) / (math.pi / 80 - 0.3 / items) / 2))

    found = cheapest(lambda n, m: math.pi / 80 - 0.5 / n - 0.3 / m - 60 / (n * m), costs, (2, 2), 8)
    least = min(costs.total(needed(items), items) for items in range(8, 3000, 2))
    assert costs.total(*found) == pytest.approx(least, rel=0.0021)

    def solve(subjects, items):
        if not subjects:
            return needed(items)
        spare = math.pi / 80 - 0.5 / subjects
        return 2 * math.ceil((0.3 + 60 / subjects) / spare / 2) if spare > 0 else None

    found = nearly_cheapest(solve, costs, (2, 2), 8)
    assert found[0] >= needed(found[1])
    assert costs.total(*found) == pytest.approx(least, rel=0.01)


@pytest.mark.parametrize(("target", "subjects"), [(0.8, 444), (0.1, 26)])
def test_vasishth_gelman_figure_3(target, subjects):
    """The paper rounds down to 443 and 25, which fall just short."""
    found = evisynth.plan(effect=20, sd=150, design="paired", target={"power": target})
    assert found.subjects == subjects


@pytest.mark.parametrize(
    ("slope", "subjects"), [(-0.01645763, 226), (-0.02781167, 78), (-0.03898816, 40)]
)
def test_vasishth_gelman_subjects_for_80_percent(slope, subjects):
    sd = VarianceComponents(0.30332, 2 * 0.04599, 0.15273, 2 * 0.00598, 0.50272)
    found = evisynth.plan(effect=2 * slope, sd=sd, items=48, test="t2", engine="formula")
    assert found.subjects == subjects


def test_cohens_medium_effect_needs_64_in_each_group(cli):
    assert cli.json("plan --effect 0.5 --scale smd")["subjects"] == 128
    assert cli.json("plan --effect 0.5 --scale smd-change")["subjects"] == 34


@pytest.mark.parametrize(
    ("target", "key", "sign"),
    [
        ("power=0.9", "power", 1),
        ("assurance=0.7", "assurance", 1),
        ("verdict=0.3", "decisive", 1),
        ("width=0.08", "width", -1),
    ],
)
def test_the_answer_is_the_smallest_that_meets_the_target(studies, target, key, sign):
    found = evisynth.plan(studies, target=target, items=48)
    sizes = [found.subjects - 2, found.subjects]
    short, enough = (
        getattr(d, key) for d in evisynth.power(studies, subjects=sizes, items=48).designs
    )
    assert sign * short < sign * found.target.value <= sign * enough
    assert found.achieved == enough == getattr(found.design, key)


def test_items_are_found_for_given_subjects(studies):
    found = evisynth.plan(studies, subjects=80, conditions=4, simulations=300, target="power=0.8")
    sizes = [found.items - 4, found.items]
    designs = evisynth.power(
        studies, subjects=80, items=sizes, conditions=4, simulations=300
    ).designs
    assert designs[0].power < 0.8 <= designs[1].power


def test_missing_trials_ask_for_more_subjects(sd):
    options = {"effect": 0.15, "sd": sd, "items": 12, "simulations": 60, "jobs": 1}
    complete, gappy = (evisynth.plan(**options, missing=share) for share in (0, 0.4))
    assert gappy.design.method == "rows"
    assert 1.3 * complete.subjects < gappy.subjects < 2.2 * complete.subjects


@pytest.mark.parametrize(
    "design", [{"missing": 0.3}, {"lists": "3,1"}, {"lists": "3,1", "between": "subjects"}]
)
def test_the_matched_design_is_as_precise_as_the_unbalanced_one(sd, design):
    study, _ = make_study(PlanningOptions(sd=sd, **design), Literature((), Scale.of(None)))
    matched, rows = (
        study.experiments(
            (40, 15), Distribution.point(0), Engine(1, refit=refit, simulations=40, jobs=1)
        )
        for refit in (False, True)
    )
    assert (matched.method, rows.method) == ("matched", "rows")
    assert matched.spread[0] == pytest.approx(rows.spread.mean(), rel=0.015)


def test_a_target_that_no_sample_can_reach(cli, sd):
    """Field case 20."""
    line = f"plan --effect 0.05 --sd {sd} --items 16 --target power=0.8"
    assert "Not reachable with 16 items" in cli(line).stdout
    found = cli.json(line)
    assert (found["reachable"], found["subjects"], found["items"]) == (False, None, 16)
    assert found["ceiling_formula"] == pytest.approx(0.705, abs=5e-4)
    # With endless subjects the test is a t-test over the items, whose power is 0.647 with 16,
    # 0.798 with 22 and 0.834 with 24.
    assert found["ceiling"] == pytest.approx(0.647, abs=3 * found["ceiling_mc_error"])
    assert found["fewest_items"] == 24
    assert cli.json(line.replace("16", "24"))["subjects"] == found["alternatives"][0]["subjects"]
    assert cli.json(f"{line} --engine formula")["fewest_items"] == 22


def test_uncertainty_about_the_sign_caps_assurance(sd):
    found = evisynth.plan(effect="normal(0.05,0.05)", sd=sd, items=16, target="assurance=0.9")
    assert (found.reachable, found.fewest_items) == (False, None)
    assert found.ceiling_any_design == pytest.approx(0.8413, abs=0.002)
    assert "not reachable with any design" in found.headline
    assert "--of mean" in " ".join(found.details().split())


def test_the_cheapest_design(studies):
    options = {"subject_cost": 10, "item_cost": 25, "bias": "none", "simulations": 1000}
    found = evisynth.plan(studies, **options)
    assert found.cost == 10 * found.subjects + 25 * found.items
    assert found.achieved >= 0.8
    for items in range(found.items - 8, found.items + 10, 4):
        other = evisynth.plan(studies, items=items, **options)
        assert other.cost >= found.cost * 0.998


def test_a_given_size_is_justified_with_what_it_achieves(sd):
    options = {"effect": "normal(0.1,0.03)", "sd": sd, "subjects": 28, "items": 24}
    found, design = evisynth.plan(**options), evisynth.power(**options).designs[0]
    assert (found.searched, found.subjects, found.achieved) == ("nothing", 28, design.assurance)
    assert found.conventional.subjects == evisynth.plan(effect=0.1, sd=sd, items=24).subjects
    assert "28 subjects and 24 items. This size was fixed in advance." in found.justification


def test_a_width_is_understood_in_either_unit(studies):
    plan = functools.partial(evisynth.plan, studies, items=48, bias="none", simulations=1000)
    found = plan(target="width=27")
    centre, half = found.assumptions.effect.estimate, found.target.value / 2
    assert to_ms(centre + half, 450) - to_ms(centre - half, 450) == pytest.approx(27)
    assert "The width 27 was read as ms. --unit says otherwise." in found.notes
    for same in (
        {"target": "width=27 ms"},
        {"target": "width=27", "unit": "ms"},
        {"target": "width"},
        {"target": f"width={2 * half}"},
    ):
        assert plan(**same).subjects == found.subjects
    surer = plan(target="width", chance=0.9)
    assert surer.design.narrow_enough == pytest.approx(0.9, abs=0.02)


def test_the_study_narrows_the_meta_analysis(studies):
    found = evisynth.plan(studies, method="common", items=48)
    before = sum(row.se**-2 for row in studies.estimates)
    expected = 1 - math.sqrt(before / (before + found.design.se**-2))
    assert found.narrowing.reduction == pytest.approx(expected)


def test_a_slope_sd_of_zero_is_raised_unless_it_is_typed(studies):
    options = {"like": "Study B", "target": "power=0.8"}
    cautious = evisynth.plan(studies, **options)
    assert cautious.assumptions.sd.item_slope == pytest.approx(0.15 * 0.4)
    found = evisynth.plan(studies, sd="item_slope=0", **options)
    assert any("item slope SD is 0" in note for note in found.notes)
    assert found.zero_slope.subjects == cautious.subjects > found.subjects
    power = evisynth.power(studies, like="Study B", sd="item_slope=0", subjects=100)
    assert power.zero_slope.power < power.designs[0].power


def test_the_justification_follows_the_options(studies):
    found = evisynth.plan(studies, correlated=True, alpha=0.01, of="mean", seed=7, simulations=500)
    assert f"a new study needs {found.subjects} subjects and 32 items." in found.headline
    for words in (
        f"{found.subjects} subjects",
        "maximal",
        "at 0.01",
        "the mean",
        "seed 7",
        "500 experiments",
        "450 ms",
    ):
        assert words in found.justification
    assert "32 items were taken (the stored studies' median)." in [n.text for n in found.notes]
