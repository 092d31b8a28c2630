"""`check` finds each planted slip, and stays quiet on tables that have none."""

from dataclasses import replace

import numpy as np
import pytest

import evisynth
from evisynth.core.estimate import Collection, Effect, Estimate
from evisynth.intake.checks import find_slips
from evisynth.intake.entry import build_estimate, typed_fields
from support import SHARED, needs_shared

FIGURES = [(-41.2, 6.1), (-38.7, 5.3), (-47.9, 7.4), (-35.3, 6.6), (-44.6, 4.8), (-39.1, 4.2)]
CLEAN = [Estimate(f"Study {i}", y, se, subjects=30 + i) for i, (y, se) in enumerate(FIGURES)]


def printed(**fields):
    return build_estimate(typed_fields({"study": "X", "estimate": -40.5, **fields}), "ms", {})


@pytest.mark.parametrize(
    ("row", "kind", "serious", "why"),
    [
        (CLEAN[0], "duplicate", True, "2 times"),
        (replace(CLEAN[0], study="X"), "duplicate", False, "unlikely by chance"),
        (Estimate("study-0", -37, 6), "shared-sample", False, "punctuation"),
        (printed(se=38, subjects=36), "sd-for-se", True, "root of 36"),
        (printed(se=0.3), "small-se", True, "decimal point"),
        (printed(estimate=42, se=6), "sign", True, "opposite sign"),
        (printed(estimate=-20, se=3), "factor-two", True, "±1 coding"),
        (printed(estimate=-84, se=11), "factor-two", True, "half the size"),
        (printed(estimate=-0.09, se=0.02), "unit", True, "log-ms"),
        (printed(se=6, baseline=6.1), "unit", True, "give its exp"),
        (printed(se=6, t=2.1), "contradiction", True, "t is 2.1"),
        (printed(se=6, p=0.04), "contradiction", True, "p is 0.04"),
        (printed(se=6, p="n.s."), "contradiction", True, "p is >0.05"),
        (printed(se=6, ci=(-46.5, -34.5)), "contradiction", True, "implies an SE of 3.06"),
        (printed(ci=(-45, -20)), "contradiction", True, "far from the middle"),
        (printed(se=6, mean1=440, mean2=400), "contradiction", True, "means differ by 40"),
        (printed(se=0.7), "weight", True, "weight"),
        (replace(printed(t=7), se=6.5), "contradiction", False, "reported figures give"),
    ],
)
def test_a_planted_slip(row, kind, serious, why):
    (finding,) = find_slips([*CLEAN, row], "ms")
    assert (finding.kind, finding.serious) == (kind, serious)
    assert finding.rows[-1] == len(CLEAN)
    assert why in finding.reason
    assert find_slips([*CLEAN, replace(row, excluded="a slip")], "ms") == []


@pytest.mark.parametrize(
    "row",
    [
        printed(se=6, t=-6.8, p="<.001", ci=(-53, -28)),
        printed(se=6.0, p=0, f=45),
        printed(se=25, subjects=2),
        printed(estimate=-20.2, se=3, coding=1, mean1=400, mean2=440),
    ],
)
def test_figures_that_agree(row):
    assert find_slips([*CLEAN, row], "ms") == []


def test_ms_among_log_ms():
    rows = [replace(row, estimate=row.estimate / 500, se=row.se / 500) for row in CLEAN]
    (finding,) = find_slips([*rows, CLEAN[0]], "log-ms")
    assert (finding.kind, finding.rows) == ("unit", (6,))


def test_undeclared_and_misdeclared_samples():
    def kinds(*rows):
        made = [
            Estimate(s, i, 5, paper=p, sample=g, subjects=n) for i, (s, p, g, n) in enumerate(rows)
        ]
        return [finding.kind for finding in find_slips(made, "ms")]

    assert kinds(("A E3 plural", None, None, 60), ("A E3 singular", None, None, 60))
    assert not kinds(("A E3", "A", None, 60), ("A E5", "A", None, 60))
    assert not kinds(("A E3 plural", "A", "1", 60), ("A E3 singular", "A", "2", 60))
    assert kinds(("a", "A", "cohort 2019", 60), ("b", "B", "cohort 2019", 60)) == ["shared-sample"]
    assert not kinds(("a", "A", "1", 60), ("b", "B", "1", 60))


def test_few_false_alarms_on_simulated_literatures():
    rng, alarms = np.random.default_rng(5), []
    for k in [3, 5, 10, 20, 50, 200] * 100:
        se = rng.lognormal(2.5, 0.4, k)
        y = rng.normal(-20, np.hypot(se, rng.choice([0, 6, 12])))
        rows = [Estimate(f"S{i}", round(y[i], 1), round(se[i], 1)) for i in range(k)]
        alarms.append(bool(find_slips(rows, "ms")))
    assert np.mean(alarms) < 0.03


def test_import_and_meta_surface_the_serious_ones(cli):
    collection = Collection(Effect("e", "ms"), (*CLEAN, Estimate("X", 42, 6)))
    assert "opposite sign" in evisynth.store_collection(collection).notes[0]
    assert "Check 'X'" in cli("meta e").stderr
    assert "Check 'X'" not in cli("meta e --where study!=X").stderr
    (finding,) = cli.json("check e")["findings"]
    assert (finding["studies"], finding["ids"]) == (["X"], [7])
    assert "Serious: 'X' (id 7)" in cli("check e").stdout


def test_the_bundled_collections_are_clean():
    for collection in evisynth.bundled_collections().values():
        assert evisynth.check(collection).findings == ()


@needs_shared
def test_finds_the_tiny_se_in_buerki():
    table = SHARED / "estimates" / "buerki_2020_semantic_interference.csv"
    findings = evisynth.check(table, scale="ms").findings
    assert {(f.kind, *f.studies) for f in findings} == {
        ("small-se", "Taylor 2002 Exp.2 SOA 150"),  # 0.1 ms
        ("small-se", "La Heij 1995 Exp.2 SOA 0"),  # 0.6 ms, beside a median of 11
    }


@needs_shared
@pytest.mark.parametrize(
    ("name", "scale"),
    [
        ("raw/MetaAnalysisData", "ms"),
        ("estimates/chinese_relative_clauses", "ms"),
        ("estimates/jaeger_2017_interference", "ms"),
        ("estimates/nicenboim_2018_incomplete_neutralization", "ms"),
        ("estimates/mahowald_2016_syntactic_priming", "log-odds"),
        ("estimates/metalab_infant_directed_speech", "smd"),
    ],
)
def test_quiet_on_published_tables(name, scale):
    assert evisynth.check(SHARED / f"{name}.csv", scale=scale).findings == ()


@needs_shared
def test_finds_the_shared_sample_among_the_ten_studies():
    table = SHARED / "estimates" / "agreement_attraction_10_log.csv"
    (finding,) = evisynth.check(table, scale="log-ms").findings
    assert finding.studies == ("Wagers 2009 E3 plural verb", "Wagers 2009 E3 singular verb")
