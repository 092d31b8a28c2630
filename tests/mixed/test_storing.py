"""--add-to and --prior-from: the sign, the coding, the scale, and no study in its own prior."""

import json
from pathlib import Path

import numpy as np
import pytest

import evisynth
from evisynth.api.fit_store import stored_collection

MAXIMAL = "log(rt) ~ {0} + ({0} | subject) + ({0} | item)"


def start(contrast="hard minus mild sentences", scale="log-ms"):
    evisynth.add_effect("cost", scale=scale, contrast=contrast)


def stored():
    return stored_collection("cost", None).estimates


def test_the_estimate_is_stored_with_all_that_planning_needs(cli, trials):
    start()
    fit = cli.json(
        "fit trials.csv --add-to cost --study A --paper P --sample S --citation C "
        "--moderator language=German"
    )
    (row,) = stored()
    assert (row.estimate, row.se) == (fit["effect"]["estimate"], fit["effect"]["sd"])
    assert (row.subjects, row.items, row.baseline) == (24, 16, fit["in_ms"]["baseline"])
    assert (row.paper, row.sample, row.citation, row.moderators) == (
        "P",
        "S",
        "C",
        {"language": "German"},
    )
    subject, item = fit["random"]
    assert [row.components.subject, row.components.subject_slope] == pytest.approx(subject["sds"])
    assert row.components.item_correlation == pytest.approx(item["correlations"][0][1])
    assert row.components.residual == fit["residual_sd"]


def test_neither_coding_nor_method_nor_prior_changes_what_is_stored(trials):
    start()
    trials["z"] = 2 * trials["x"]
    evisynth.fit(trials, add_to="cost", study="plain")
    evisynth.fit(trials, MAXIMAL.format("z"), add_to="cost", study="coded")
    evisynth.fit(trials, method="ml", add_to="cost", study="ML")
    evisynth.fit(trials, contrast=("mild", "hard"), add_to="cost", study="turned")
    evisynth.fit(trials, prior="normal(0,0.01)", draws=1000, add_to="cost", study="shrunk")
    figures = [
        (r.estimate, r.se, r.baseline, r.components.subject_slope, r.components.subject_correlation)
        for r in stored()
    ]
    assert np.array(figures) == pytest.approx(np.tile(figures[0], (5, 1)), rel=1e-5)


@pytest.mark.parametrize(
    ("text", "levels", "sign"),
    [
        ("mild minus hard", ("hard", "mild"), -1),
        ("Plural − singular attractor", ("singular_attractor", "plural_attractor"), -1),
        ("object minus subject relative", ("obj-ext", "subj-ext"), 1),
        ("ungrammatical minus grammatical", ("gram", "ungram"), -1),
        ("local minus non-local", ("non-local", "local"), -1),
        ("no match minus match", ("match", "mismatch"), None),
        ("high minus low", ("a", "b"), None),
        (None, ("hard", "mild"), None),
    ],
)
def test_the_stored_contrast_sets_the_order_or_else_the_user_must(trials, text, levels, sign):
    start(text)
    frame = trials.assign(condition=np.where(trials["x"] > 0, *levels))
    if sign is None:
        with pytest.raises(evisynth.EvisynthError, match="Add --contrast"):
            evisynth.fit(frame, add_to="cost", study="A")
    fit = evisynth.fit(frame, contrast=() if sign else levels, add_to="cost", study="A")
    want = (sign or 1) * evisynth.fit(trials).effect.estimate
    assert [row.estimate for row in stored()] == pytest.approx([want])
    assert fit.coefficients[1].estimate == pytest.approx(want)


def test_an_interaction_is_stored_as_a_difference_of_differences(trials):
    start("interaction")
    frame = trials.assign(b=np.where(trials["item"] < 8, "p", "q"))
    cells = np.log(frame["rt"]).groupby([frame["condition"], frame["b"]]).mean().to_numpy()
    evisynth.fit(
        frame,
        contrast=[("hard", "mild"), ("p", "q")],
        coefficient="condition:b",
        add_to="cost",
        study="A",
    )
    assert stored()[0].estimate == pytest.approx(cells @ [1, -1, -1, 1])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--add-to cost", "--study"),
        ("--add-to other --study A", "no effect 'other'"),
        ("--add-to cost --study A --formula 'rt ~ x + (1|item)'", "the response rt is in ms"),
        ("--add-to cost --study A --formula 'log10(rt) ~ x + (1|item)'", "has no known unit"),
        (
            "--add-to cost --study A --formula 'log(rt) ~ item + (1|subject)'",
            "more than two values",
        ),
        ("--add-to cost --study A --formula 'log(rt) ~ I(x + 1.5) + (1|item)'", "nothing says"),
        ("--add-to cost --study A --moderator German", "language=German"),
        ("--add-to cost --study A --prior 'normal(0)'", "cannot be read"),
        ("--prior-from cost", "holds no study"),
    ],
)
def test_a_refusal_stores_nothing(cli, trials, options, cause):
    start()
    assert cause in cli.refusal(f"fit trials.csv {options}")
    assert stored() == ()


@pytest.fixture
def earlier(empty_folder):
    """The prior from three earlier studies, which it also saves under ±1 coding."""
    start()
    for study, estimate in (("A", 0.2), ("B", 0.25), ("C", 0.3)):
        evisynth.add("cost", study=study, estimate=estimate, se=0.04)
    Path("prior.json").write_text(evisynth.prior("cost", coding=1).to_json())
    return evisynth.prior("cost").distribution


@pytest.mark.parametrize("label", ["mine", None])
def test_the_prior_leaves_out_these_data_and_their_sample(trials, earlier, label):
    if label:
        evisynth.add("cost", study="mine", sample="S", estimate=-0.4, se=0.01)
    else:
        evisynth.fit(
            trials,
            "log(rt) ~ x + (x||subject) + (x||item)",
            add_to="cost",
            study="mine",
            sample="S",
        )
    evisynth.add("cost", study="sibling", sample="S", estimate=-0.5, se=0.01)
    fit = evisynth.fit(trials, prior_from="cost", study=label, draws=1000)
    assert fit.comparisons[0].prior == str(earlier)
    assert any("'mine'" in note and "'sibling' (the same sample)" in note for note in fit.notes)


def test_a_prior_file_is_undone_from_its_coding_and_follows_the_contrast(trials, earlier):
    for contrast, sign in ((), 1), (("mild", "hard"), -1):
        fit = evisynth.fit(
            trials, contrast=contrast, prior="prior.json", prior_from="cost", draws=1000
        )
        from_file, from_store = fit.comparisons[:2]
        assert from_file.prior == from_store.prior == str(earlier.times(sign))
        assert from_file.log_bf10 == pytest.approx(from_store.log_bf10)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"scale": "ms"}, "is in ms"),
        ({"coding": 0}, "is not a prior"),
        ({"components": []}, "is not a prior"),
        ({"components": [{"weight": 1, "mean": 0}]}, "it lacks 'sd'"),
    ],
)
def test_a_wrong_prior_file_is_refused(cli, trials, earlier, change, cause):
    path = Path("prior.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    assert cause in cli.refusal("fit trials.csv --prior prior.json")
