"""`fit` on binary and ordinal responses, as people record them."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import evisynth
from support import DATA, refused

FOLDER = DATA / "outcomes"


@pytest.fixture(scope="module")
def trials():
    table = pd.read_csv(FOLDER / "balanced.csv")
    return table.assign(condition=np.where(table.pop("x") > 0, "a", "b"))


@pytest.fixture(scope="module")
def binary(trials):
    return evisynth.fit(trials)


@pytest.fixture(scope="module")
def ordinal(trials):
    return evisynth.fit(trials.drop(columns="correct"))


def spelt(trials, failure, success):
    return trials.assign(correct=np.where(trials.correct, success, failure))


@pytest.mark.parametrize(
    "pair",
    [(False, True), ("FALSE", "TRUE"), ("wrong", "correct"), ("no", "yes"), (1, 2), ("F", "T")],
)
def test_spellings_of_success(trials, binary, tmp_path, pair):
    spelt(trials, *pair).to_csv(path := tmp_path / "trials.csv", index=False)
    fit = evisynth.fit(path)
    assert fit.effect == binary.effect
    assert f"correct is {pair[1]}".casefold() in " ".join(fit.text().split()).casefold()


def test_mixed_spellings_and_blanks(trials, tmp_path):
    words = np.where(trials.correct, "True", "false").astype(object)
    words[::3], words[5], words[7] = trials.correct[::3].astype(str), "NA", ""
    trials.assign(correct=words).to_csv(path := tmp_path / "trials.csv", index=False)
    fit = evisynth.fit(path)
    assert fit.effect == evisynth.fit(trials.drop(index=[5, 7])).effect
    assert any("2 rows" in note for note in fit.notes)


def test_two_other_words_follow_the_alphabet_unless_one_is_named(trials, binary, tmp_path):
    table = spelt(trials, "passive", "active")
    fit = evisynth.fit(table)
    assert fit.success == "passive" and "passive counts as success." in fit.notes[0]
    assert fit.effect.estimate == pytest.approx(-binary.effect.estimate, abs=1e-4)
    assert evisynth.fit(table, success="Active").effect == binary.effect
    with refused("never 'middle'; it has 'active', 'passive'"):
        evisynth.fit(table, success="middle")
    evisynth.add_effect("e", scale="log-odds", db=(db := tmp_path / "s.db"))
    with refused("sign is open.*--success"):
        evisynth.fit(table, contrast=("a", "b"), add_to="e", study="New", db=db)


def test_the_effect_in_probabilities(binary):
    centre, effect = (c.estimate for c in binary.coefficients)
    a, b = expit(centre + effect / 2), expit(centre - effect / 2)
    natural = binary.natural
    assert natural.compared == pytest.approx([a, b])
    assert natural.effect.estimate == pytest.approx(a - b)
    assert natural.odds_ratio.upper == pytest.approx(np.exp(binary.effect.upper))
    assert (natural.effect.lower > 0) == (binary.effect.lower > 0) == (binary.effect.p < 0.05)
    for condition in binary.conditions:
        assert condition.average[1] == pytest.approx(condition.mean, abs=0.02)
        assert condition.typical[1] > condition.average[1]
    assert "For a typical subject and item" in binary.text()


def test_the_effect_in_ratings(ordinal):
    cuts = np.array([threshold.estimate for threshold in ordinal.thresholds])
    shares = [np.diff([0, *expit(cuts - s * ordinal.effect.estimate), 1]) for s in (0.5, -0.5)]
    assert np.array([c.typical for c in ordinal.conditions]) == pytest.approx(np.array(shares))
    assert ordinal.natural.effect.estimate == pytest.approx((shares[0] - shares[1]) @ range(1, 6))
    assert [t.name for t in ordinal.thresholds] == ["1|2", "2|3", "3|4", "4|5"]
    assert [c.name for c in ordinal.coefficients] == ["condition"]


def test_an_unused_category_is_no_failure(trials, ordinal):
    fit = evisynth.fit(trials.drop(columns="correct").replace({"rating": {4: 6, 5: 7}}))
    assert fit.effect == ordinal.effect
    assert fit.thresholds[2].name == "3|6" and "response '4', '5'" in fit.notes[0]


def test_ordered_words(trials, ordinal):
    words = ["none", "few", "some", "most", "all"]
    table = trials.drop(columns="correct").assign(rating=np.array(words)[trials.rating - 1])
    assert evisynth.fit(table, order=",".join(words)).natural == ordinal.natural
    with refused("where 'all' of rating stands.*--order"):
        evisynth.fit(table, order=words[:-1])


def test_the_outcome_can_be_chosen(trials, binary):
    timed = trials.assign(rt=400 + np.arange(len(trials)) % 37)
    assert evisynth.fit(timed).outcome == "continuous"
    assert evisynth.fit(timed, outcome="binary").effect == binary.effect
    linear = evisynth.fit(trials, outcome="continuous")
    assert linear.residual_sd and linear.scale != "log-odds"
    errors = evisynth.fit(
        trials, "I(1 - correct) ~ condition + (condition | subject) + (condition | item)"
    )
    assert errors.effect.estimate == pytest.approx(-binary.effect.estimate, abs=1e-4)
    assert evisynth.fit(trials, "scale(rating) ~ condition + (1 | subject)").outcome == "continuous"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scale": "smd"}, "in log-odds and not in smd"),
        ({"where": "correct=1", "outcome": "binary"}, "correct is 1 in every trial"),
        (
            {"formula": "rating ~ condition + (1 | item)", "outcome": "binary"},
            "two values, and rating has '1', '2', '3'",
        ),
        ({"formula": "rating ~ 0 + item + (1 | subject)"}, "cannot go without one"),
        ({"outcome": "ordinal", "success": 1}, "Leave out --success"),
        ({"residual_prior": "halfnormal(1)"}, "no residual SD"),
    ],
)
def test_refusals(trials, options, message):
    with refused(message):
        evisynth.fit(trials, **options)


def test_a_condition_that_only_spreads_the_ratings_is_noticed(trials, ordinal):
    latent = np.random.default_rng(0).logistic(size=len(trials)) * np.where(
        trials.condition == "a", 2, 1
    )
    table = trials.drop(columns="correct").assign(
        rating=np.searchsorted([-2, -0.5, 0.5, 2], latent)
    )
    assert any("spread or shape" in note for note in evisynth.fit(table).notes)
    assert ordinal.shape.p > 0.01


def test_factorial_effects_and_tests_agree_with_the_likelihood_ratio():
    trials, random = pd.read_csv(FOLDER / "two_by_two.csv"), "(1 | subject) + (1 | item)"
    trials["cell"] = trials.a.astype(str) + "/" + trials.b.astype(str)
    fit = evisynth.fit(trials, f"correct ~ cell + {random}", compare=f"correct ~ 1 + {random}")
    (test,) = fit.tests
    assert test.df1 * test.f == pytest.approx(fit.likelihood_ratio.chi_square, rel=0.01)
    crossed = evisynth.fit(trials, f"correct ~ a * b + {random}")
    cells = np.array([cell.natural.estimate for cell in crossed.cells])
    (interaction,) = (e for e in crossed.effects if e.kind == "interaction")
    assert interaction.natural.estimate == pytest.approx(cells @ [1, -1, -1, 1])


def test_pages_have_their_figures(binary, ordinal, tmp_path):
    for fit in binary, ordinal:
        fit.save_html(path := tmp_path / f"{fit.outcome}.html")
        assert path.read_text().count("<figure>") == 3
