"""A printed ratio is never pooled as if it were a log."""

import math
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import evisynth
from evisynth.commands.common.options import SourceOptions
from evisynth.commands.common.sources import load
from evisynth.commands.records.options import ImportOptions
from evisynth.core.estimate import Estimate
from evisynth.intake.checks import find_slips
from evisynth.intake.table_units import unit_in
from support import refused

FIGURES = [(0.72, 0.55, 0.94), (0.85, 0.61, 1.18), (0.64, 0.45, 0.91), (0.91, 0.77, 1.08)]


def table(header="estimate", figures=FIGURES):
    return pd.DataFrame(figures, columns=[header, "lower", "upper"])


def rows_of(source, **options):
    return load(source, SourceOptions(**options)).collection.estimates


def common(source, **options):
    return evisynth.meta(source, method="common", **options)


@pytest.mark.parametrize(
    ("header", "asked", "scale"),
    [
        ("estimate", "log-ratio", "log-ratio"),
        ("estimate", "log-odds", "log-odds"),
        ("estimate", None, "log-ratio"),
        ("estimate", "OR", "log-odds"),
        ("HR", None, "log-hazard"),
        ("HR", "log-ratio", "log-ratio"),
        ("Effect (OR)", None, "log-odds"),
        ("Effect (OR)", "log-ratio", "log-ratio"),
        ("Relative risk", None, "log-ratio"),
    ],
)
def test_case_22(header, asked, scale):
    result = common(table(header), scale=asked)
    assert (result.scale, result.mean.estimate) == (scale, pytest.approx(-0.19604, abs=5e-6))


@pytest.mark.parametrize(
    "form", ["{} ({}–{})", "{} [{}, {}]", "{} (95% CI {} to {})", "{} ({}-{})"]
)
def test_a_ratio_and_its_interval_in_one_cell(form):
    cells = pd.DataFrame({"HR (95% CI)": [form.format(*row) for row in FIGURES]})
    assert common(cells).mean.estimate == pytest.approx(-0.19604, abs=5e-6)


def test_a_ratio_beside_its_counts():
    both = table().assign(events1=5, n1=50, events2=7, n2=50)
    assert rows_of(both, scale="log-odds")[0].estimate == math.log(0.72)


def test_ratios_by_import_and_add():
    evisynth.import_table("imported", table("Effect (OR)"))
    evisynth.add_effect("added", scale="log-ratio")
    for i, (estimate, *ci) in enumerate(FIGURES[:3]):
        evisynth.add("added", study=str(i), estimate=estimate, ci=ci)
    evisynth.add("added", study="last", estimate=0.91, ci=(0.77, 1.08), unit="ratio")
    for name in ("imported", "added"):
        assert common(name).mean.estimate == pytest.approx(-0.19604, abs=5e-6)
    with refused("fit a ratio as well as its log"):
        evisynth.add("added", study="narrow", estimate=0.99, ci=(0.97, 1.01))


def test_rounded_tables_are_never_taken_for_the_other_kind():
    rng, settled = np.random.default_rng(2), 0
    for _ in range(60):
        k = rng.integers(1, 6)
        y, se = rng.normal(rng.uniform(-0.5, 1.5), 0.2, k), rng.uniform(0.08, 0.4, k)
        logs = np.column_stack([y, y - 1.96 * se, y + 1.96 * se])
        for printed in (logs, np.exp(logs)):
            try:
                rows = rows_of(table(figures=printed.round(2)), scale="log-odds")
            except evisynth.EvisynthError as refusal:
                assert "ratios" in str(refusal)
            else:
                assert [row.estimate for row in rows] == pytest.approx(y, abs=0.03)
                settled += 1
    assert settled >= 117


def test_what_is_left_in_doubt_is_refused():
    narrow = table(figures=[(0.99, 0.97, 1.01), (0.96, 0.94, 0.98)])
    with refused("may be ratios, or their logs.*--ratios"):
        common(narrow, scale="log-ratio")
    assert common(narrow, scale="log-ratio", ratios="yes").mean.estimate < 0
    assert common(narrow, scale="log-ratio", ratios="no").mean.estimate > 0.9
    with refused("4 of the intervals are those of ratios, and 1 those of logs"):
        common(table(figures=[*FIGURES, (-0.2, -0.5, 0.1)]), scale="log-ratio")
    with refused("those of ratios, and the scale is smd"):
        common(table(), scale="smd")
    with refused("is in hazard ratio, and the scale is log-odds"):
        common(table("HR"), scale="log-odds")
    with refused("that of the ratio or of its log"):
        common(pd.DataFrame({"OR": [2.0], "SE": [0.3]}))
    (row,) = rows_of(pd.DataFrame({"OR": [2.0], "SE (log OR)": [0.3]}))
    assert (row.estimate, row.se) == (math.log(2), 0.3)


def test_positive_estimates_without_intervals_may_be_either():
    plain = pd.DataFrame({"estimate": [0.72, 0.85, 1.1], "se": [0.14, 0.17, 0.2]})
    with refused("may be ratios.*--ratios no.*--column se_log=se"):
        rows_of(plain, scale="log-odds")
    with refused("may be ratios.*--ratios yes"):
        rows_of(plain.rename(columns={"se": "p"}), scale="log-odds")
    row = rows_of(plain, scale="log-odds", column="se_log=se")[0]
    assert (row.estimate, row.se) == (math.log(0.72), 0.14)
    assert rows_of(plain, scale="log-odds", ratios="no")[0].estimate == 0.72
    shown_to_be_logs = [
        plain.rename(columns={"estimate": "yi"}),
        plain.rename(columns={"estimate": "logOR"}),
        plain.rename(columns={"estimate": "beta"}),
        plain.assign(z=[5.1, 5.0, 5.5]),
        plain.assign(estimate=[0.72, 0.85, -0.1]),
        plain.assign(estimate=[0.72, 0.3, 0.1]),
        plain[:2],
    ]
    for logs in shown_to_be_logs:
        assert rows_of(logs, scale="log-odds")[0].estimate == 0.72
    doubtful = common(plain.assign(estimate=[0.72, 0.85, 0.4]), scale="log-odds")
    assert "taken as logs, and not as ratios" in doubtful.notes[1]
    for tests in ({"z": [-2.3, -0.96]}, {"p": [0.019, 0.34]}):
        with refused("may be ratios"):
            rows_of(plain[:2].assign(**tests), scale="log-odds")


def test_an_export_names_its_scale():
    logs = pd.DataFrame({"yi": [0.72, 0.85, 1.1], "se": 0.2})
    evisynth.export(logs, scale="log-odds", output="out.csv")
    assert common("out.csv").scale == "log-odds"
    assert rows_of("out.csv") == rows_of(logs, scale="log-odds")
    with refused("exported in 'log-odds', and the scale is smd"):
        common("out.csv", scale="smd")


def test_a_header_names_its_unit():
    logs = pd.DataFrame({"estimate (log ms)": [0.05, 0.02], "se": [0.02, 0.03]})
    assert common(logs).scale == "log-ms"
    with refused("is in log-ms, and the scale is ms"):
        common(logs, scale="ms")
    assert common(logs, scale="ms", column="unit=").scale == "ms"
    units = {"lnHR": "log-hazard", "log(OR)": "log-odds", "log_odds_ratio": "log-odds"}
    units |= {"aOR (95% CI)": "odds ratio", "effect_ms": "ms", "Effect (r)": "r"}
    units |= dict.fromkeys(["yi", "Effect or difference", "d_calc", "Estimate (log)", "ES"])
    assert {header: unit_in(header) for header in units} == units


def test_check_finds_a_ratio_that_was_stored_as_a_log():
    figures = {"estimate": 0.64, "ci_lower": 0.45, "ci_upper": 0.91}
    (finding,) = find_slips([Estimate("A", 0.64, 0.117348, reported=figures)], "log-odds")
    assert (finding.kind, finding.serious) == ("unit", True)


def test_correlations_and_proportions_as_printed():
    rows = rows_of(pd.DataFrame({"Effect (r)": [0.5], "n": [28]}))
    assert (rows[0].estimate, rows[0].se) == pytest.approx((math.atanh(0.5), 0.2))
    rows = rows_of(pd.DataFrame({"prevalence": [0.2], "n": [100]}))
    assert (rows[0].estimate, rows[0].se) == pytest.approx((math.log(0.25), 0.25))


def test_results_and_ranges_are_in_natural_units(cli):
    evisynth.import_table("e", table("OR"))
    assert "Odds ratio" in cli("list e").stdout
    assert "looks like an odds ratio" in cli.refusal("rope e --range 0.8 1.25")
    assert "may be an odds ratio" in cli.refusal("rope e --range 0.5 0.8")
    assert "--unit log-odds" in cli.refusal("prediction add e --model M --range 1.2 2")
    cli("rope e --range 0.5 0.8 --unit log-odds")
    cli("rope e --range 0.1 0.6")
    assert "--unit ratio" in cli.refusal("prediction add e --model M --range 0.8 1.25")
    assert "above 0" in cli.refusal("prediction add e --model M --range 0 1.25 --unit OR")
    as_ratio = evisynth.rope("e", range=(0.8, 1.25), unit="OR")
    as_log = evisynth.rope("e", range=(math.log(0.8), math.log(1.25)))
    assert as_ratio.mean.p_inside == pytest.approx(as_log.mean.p_inside)
    for result in (as_ratio, as_log):
        assert result.headline.startswith("Against odds ratios of 0.800 to 1.25")
        assert "Estimate (odds ratio)" in result.text()


BAD_TABLES = [
    "study,estimate,lower,upper\na,.99,.97,1.01\n",
    "study,estimate,lower,upper\na,.64,.45,.91\nb,-1,-2,0\n",
    "study,odds,lower,upper\na,2,1,4\n",
    "study,estimate (ms),se\na,2,1\n",
    "study,estimate,se,unit\na,20,9,ms\nb,.1,.05,log-ms\n",
    "study,estimate,se\n,1,2\n",
    "study;estimate;se\na;1,234;20\n",
    "study,estimate\na,23 (4.5)\n",
    "study,OR,se\na,2,1\n",
    "study,yi,vi,sample\na,1,1,40\nb,2,1,24\nc,3,1,40\n",
    "Name,Comparison Number,Outcome Number,Total 1\na,1,1,5\nb,1,2,5\n",
    "Autor,Wirkung\na,1\n",
]


@pytest.mark.parametrize("command", ["meta", "check", "import e"])
def test_a_suggested_option_exists_on_the_command(cli, command):
    known = set(re.findall(r"--[a-z-]+", cli(f"{command.split()[0]} --help").stdout))
    for content in BAD_TABLES:
        Path("t.csv").write_text(content)
        message = cli.refusal(f"{command} t.csv --scale log-odds")
        assert set(re.findall(r"--[a-z][a-z-]+", message)) <= known, message


def test_every_option_that_reading_a_table_can_suggest_is_on_each_command():
    """Not only those in the messages above: all in the modules that read tables of estimates."""
    folder = Path(evisynth.__file__).parent / "intake"
    modules = "ambiguities combined_cells counts effect_sizes estimates field_columns files formats"
    modules += " frames groups habits headers layout mapping printed revman revman_analyses"
    modules += " table_units tables workbooks"
    text = "".join((folder / f"{name}.py").read_text("utf-8") for name in modules.split())
    suggested = {flag.replace("-", "_") for flag in re.findall(r"--([a-z][a-z-]+)", text)}
    assert {"column", "ratios", "scale"} <= suggested
    assert suggested <= SourceOptions.declared.keys() & ImportOptions.declared.keys()
