"""Rival models against subsets and effects."""

import math
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import evisynth
from evisynth.core.estimate import Collection, Effect, Estimate, Prediction
from evisynth.evidence.discrimination import discrimination
from support import AGREEMENT, refused

Y, SE = np.array([14.0, 6, 11, -22, -8, -17]), np.array([6.0, 8, 7, 9, 7, 8])
TYPES = ["match"] * 3 + ["mismatch"] * 3
TAU = {"tau_prior": "halfnormal(5)"}
PREDICTIONS = (
    Prediction("retrieval", "ms", 5, 30, where=("type=match",)),
    Prediction("retrieval", "ms", -36, -9, where=("type=mismatch",)),
    Prediction("encoding", "ms", 0, 20),
)


def collection(predictions=PREDICTIONS, name="e", shared=False):
    rows = (
        Estimate(f"S{n}", y, se, sample=f"s{n % 3}" if shared else None, moderators={"type": kind})
        for n, (y, se, kind) in enumerate(zip(Y.tolist(), SE.tolist(), TYPES, strict=True))
    )
    return Collection(Effect(name, "ms"), tuple(rows), predictions)


def evidence(means, errors=None, same=0):
    """The likelihood, averaged over rows of means and over the priors on tau."""
    errors, taus = np.diag(SE**2) if errors is None else errors, (np.arange(20) + 0.5) * 1.25
    masses = stats.halfnorm.pdf(taus, 0, 5) * 1.25
    outer = zip(taus, masses, strict=True) if np.any(same) else [(0, 1)]
    return sum(
        w
        * v
        * np.mean(stats.multivariate_normal.pdf(means, Y, errors + t**2 * np.eye(6) + u**2 * same))
        for u, v in outer
        for t, w in zip(taus, masses, strict=True)
    )


def spread(low, high):
    return low + (high - low) * (np.arange(40) + 0.5) / 40


RETRIEVAL = np.array([[a] * 3 + [b] * 3 for a in spread(5, 30) for b in spread(-36, -9)])


def test_the_joint_bayes_factor_matches_brute_force():
    best, rival = evisynth.models(collection(), **TAU).joint
    null, encoding = evidence(np.zeros(6)), evidence(np.outer(spread(0, 20), np.ones(6)))
    assert (best.model, best.k, best.log_bf_best) == ("retrieval", 6, 0)
    assert best.log_bf10 == pytest.approx(math.log(evidence(RETRIEVAL) / null), abs=2e-3)
    assert rival.log_bf10 == pytest.approx(math.log(encoding / null), abs=2e-3)


def test_a_sample_in_two_subsets_has_correlated_errors():
    same = np.equal.outer(np.arange(6) % 3, np.arange(6) % 3)
    errors = np.outer(SE, SE) * (same + np.eye(6)) / 2
    best = evisynth.models(collection(shared=True), **TAU).joint[0]
    want = evidence(RETRIEVAL, errors, same) / evidence(np.zeros(6), errors, same)
    assert (best.k, best.log_bf10) == (3, pytest.approx(math.log(want), abs=0.02))


def test_participants_who_serve_two_effects_count_once():
    once = evisynth.models(collection()).joint[0]
    assert evisynth.models([collection(), collection(name="f")]).joint[0].log_bf10 == pytest.approx(
        once.log_bf10
    )
    others = collection(name="f")
    others = replace(others, estimates=tuple(replace(r, paper="Other") for r in others.estimates))
    twice = evisynth.models([collection(), others]).joint[0]
    assert twice.log_bf10 == pytest.approx(2 * once.log_bf10)
    with refused("given twice"):
        evisynth.models([collection(), collection()])


@pytest.mark.parametrize("width", [0, 12])
def test_predictions_study_by_study(width):
    lower = np.array([8.0, 2, 5, -25, -12, -20])
    ranges = {f"S{n}": (x, x + width) for n, x in enumerate(lower.tolist())}
    found = evisynth.models(collection((Prediction("m", "ms", -25, 20, by_study=ranges),)), **TAU)
    want = evidence(lower + spread(0, width)[:, None]) / evidence(np.zeros(6))
    assert found.joint[0].log_bf10 == pytest.approx(math.log(want), abs=2e-3)
    assert [study.predicted for study in found.tests[0].studies] == list(ranges.values())


def test_one_range_agrees_with_bf_and_rope():
    found = evisynth.models(AGREEMENT)
    assert found.joint[0].log_bf10 == pytest.approx(
        evisynth.bf(AGREEMENT).models[0].log_bf10, abs=1e-3
    )
    assert found.tests[0].mean == evisynth.rope(AGREEMENT, bias="none").mean_without_tuned.summary


def test_tuning_and_gaps_leave_studies_out_for_every_model():
    tuned = (*PREDICTIONS[:2], replace(PREDICTIONS[2], tuned_on=("S0",)))
    assert {row.k for row in evisynth.models(collection(tuned)).joint} == {5}
    assert {row.k for row in evisynth.models(collection(PREDICTIONS[1:])).joint} == {3}
    assert evisynth.models(collection(PREDICTIONS[1:]), model="encoding").joint[0].k == 6
    apart = (PREDICTIONS[0], replace(PREDICTIONS[1], model="other"))
    assert evisynth.models(collection(apart)).joint == ()


def test_the_next_study_goes_where_the_models_differ():
    first, second = evisynth.models(collection()).next_study
    assert (first.subset, second.subset) == ("type=mismatch", "type=match")
    chance, gain = discrimination([np.array([0.0]), np.array([3.0])], 2.0)
    assert [chance, gain] == pytest.approx([stats.norm.cdf(0.75), 9 / 8], abs=2e-3)


def test_other_commands_use_a_subsets_prediction_only_for_that_subset():
    assert evisynth.rope(collection()).model == "encoding"
    assert evisynth.rope(collection(), where="type=mismatch").range == (-36, -9)
    assert [row.model for row in evisynth.bf(collection()).models] == ["encoding"]
    with refused("type=match.*evisynth models"):
        evisynth.rope(collection(), model="retrieval")
    general = replace(PREDICTIONS[2], model="retrieval")
    assert evisynth.rope(collection((general, PREDICTIONS[1])), where="type=match").range == (0, 20)
    with refused("No one range"):
        evisynth.rope(collection((general, PREDICTIONS[1])))


def test_a_subsets_prediction_holds_at_its_values():
    for kind, limits in (("match", (5, 30)), ("mismatch", (-36, -9))):
        assert evisynth.rope(collection(), model="retrieval", at={"type": kind}).range == limits


def test_papers_stay_a_level_where_samples_span_subsets():
    shared, paper = collection(shared=True), np.array([0, 0, 1] * 2)
    rows = (replace(r, paper=f"P{n}") for r, n in zip(shared.estimates, paper, strict=True))
    errors = np.outer(SE, SE) * (np.equal.outer(np.arange(6) % 3, np.arange(6) % 3) + np.eye(6)) / 2
    encoding, same = np.outer(spread(0, 20), np.ones(6)), np.equal.outer(paper, paper)
    want = evidence(encoding, errors, same) / evidence(np.zeros(6), errors, same)
    found = evisynth.models(replace(shared, estimates=tuple(rows)), **TAU)
    assert found.by_effect[0].log_bf10["encoding"] == pytest.approx(math.log(want), abs=5e-3)


def test_a_wrong_pattern_shows_although_it_is_right_on_average():
    ranges = {f"S{n}": (-y - 15, -y + 15) for n, y in enumerate(Y.tolist())}
    found = evisynth.models(collection((Prediction("m", "ms", -30, 40, by_study=ranges),)), **TAU)
    assert "as well as no effect" in found.headline
    assert "on average; 3/6 miss" in str(found)


def test_the_command_takes_several_effects_and_draws_them(cli):
    for name in "ef":
        evisynth.import_table(name, collection(name=name))
    assert "evisynth models e f" in evisynth.models(["e", "f"]).provenance.command_line()
    assert "most telling next study" in cli("models e f --plot models.svg").stdout
