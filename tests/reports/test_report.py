"""Reports and the site."""

import csv
import html
import json
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import evisynth
from evisynth.render.blocks import Number, Table
from pages import flags_in, read, reproducing_lines, visible_text
from support import TABLE_A, frame

LABELS = [
    "<script>alert(1)</script>",
    "{{ 7 * 7 }}",
    "$x$ and $\\frac{",
    "\\input{a} 5% & b_c",
    "=1+1",
    "中文 | 研究",
]


def test_the_demo_leaves_a_users_store_alone(cli, demo_store):
    cli("effect add mine --scale ms")
    before = Path("evidence.db").read_bytes()
    assert "left as it is" in cli.refusal("demo .")
    assert Path("evidence.db").read_bytes() == before


def test_every_command_on_the_page_gives_the_pages_numbers(cli, demo_store):
    options = "--where year<2020 --rho 0.3 --range -40 -5 --unit ms --items 24"
    options += " --coding 1 --simulations 300"
    cli("exclude agreement-attraction --study 'Lago 2015 E2' --reason 'other region'")
    cli(f"report agreement-attraction {options} --output r.html")
    page = read("r.html")
    shown = " ".join(visible_text(page).split())
    commands = [
        html.unescape(c) for c in re.findall(r"Reproduce: <code>evisynth (.*?)</code>", page)
    ]
    assert {shlex.split(c)[0] for c in commands} == {
        "meta",
        "rope",
        "plan",
        "power",
        "prior",
        "sensitivity",
        "bf",
        "influence",
        "bias",
    }
    for command in commands:
        if not command.startswith("power"):
            numbers = set(re.findall(r"-?\d+\.\d+", cli(command).stdout))
            assert numbers
            assert {n for n in numbers if n not in shown} == set(), command
    for phrase in ("that meet year<2020", "correlation of 0.3", "[-40.0, -5.0] ms", "other region"):
        assert phrase in shown


TRIALS = "simulate agreement-attraction --subjects 20 --items 12 --output trials.csv"
RESULTS = {
    "meta": ("agreement-attraction", {"cluster": "paper", "moderator": "language"}),
    "rope": ("agreement-attraction", {}),
    "bf": ("agreement-attraction", {}),
    "bias": ("agreement-attraction", {}),
    "influence": ("agreement-attraction", {}),
    "prior": ("agreement-attraction", {}),
    "power": ("agreement-attraction", {"subjects": "40,80", "items": "24"}),
    "plan": ("agreement-attraction", {"simulations": 100}),
    "sensitivity": ("agreement-attraction", {"no_sampling": True, "simulations": 100}),
    "fit": ("trials.csv", {}),
}


def floats_in(data):
    if isinstance(data, dict):
        data = list(data.values())
    if isinstance(data, list):
        return [x for item in data for x in floats_in(item)]
    return [data] if isinstance(data, int | float) else []


@pytest.mark.parametrize("command", RESULTS)
def test_terminal_json_and_html_show_the_same_numbers(cli, demo_store, command):
    if command == "fit":
        cli(TRIALS)
    source, options = RESULTS[command]
    result = getattr(evisynth, command)(source, **options)
    line = result.provenance.command_line().removeprefix("evisynth ")
    terminal, data = cli(line, "--details").stdout, cli.json(line)
    result.save_html("page.html")
    page = visible_text(read("page.html"))
    assert flags_in(read("page.html")) == flags_in(result._repr_html_()) == []
    assert floats_in(data) == pytest.approx(floats_in(result.to_dict()))

    # JSON is on the effect's own scale, and holds the logs of Bayes factors.
    known = np.array(floats_in(data), float)
    baselines = set(re.findall(r'"baseline": ([\d.]+)', json.dumps(data)))
    small = known[np.abs(known) < 50]
    known = np.concatenate(
        [known, np.exp(small), *(2 * float(b) * np.sinh(small / 2) for b in baselines)]
    )
    tables = result.view().find(Table)
    cells = [
        cell for table in tables for row in table.rows for cell in row if isinstance(cell, Number)
    ]
    assert cells
    for cell in cells:
        assert cell.text in terminal
        assert cell.text in page
        printed = re.findall(
            r"(?<![<>\d.])(-?[\d,]*\d(?:\.(\d+))?)(%?)(?![\d.e])", cell.text.replace(", ", " ")
        )
        for (digits, decimals, per_cent), value in zip(printed, cell.values, strict=False):
            if len(printed) == len(cell.values) and "e" not in cell.text:
                error = float(digits.replace(",", "")) - value * (100 if per_cent else 1)
                assert abs(error) <= 0.5001 * 10.0 ** -len(decimals), cell
        for value in cell.values:
            assert np.isnan(value) or np.isclose(known, value, rtol=1e-9).any(), cell
    for table in tables:
        assert all(len(row) == len(table.columns) for row in table.rows)


def test_labels_stay_text_in_every_page_figure_and_table(cli):
    table = frame([1, 2, 3, 4, 6, 9], [1, 2, 1, 2, 3, 1]).assign(study=LABELS, kind=LABELS[::-1])
    evisynth.add_effect(LABELS[0], scale=LABELS[2], contrast=LABELS[1])
    evisynth.import_table(LABELS[0], table)
    evisynth.add_prediction(LABELS[0], model=LABELS[0], range=(0, 5), unit=LABELS[2])
    site = evisynth.report(output="site")
    page = read(site.pages[0].path)
    for text in (page, read(site.path)):
        assert "<script>alert" not in text
        assert LABELS[1] in visible_text(text)
    figures = re.findall(r"<svg.*?</svg>", page, flags=re.DOTALL)
    for label in LABELS:
        assert sum(label in visible_text(figure) for figure in figures) >= 3
        assert f">{html.escape(label, quote=False)}</th>" in page.replace("<wbr>", "")

    for ending in ("md", "tex", "csv"):
        cli(f"meta --table t.{ending}", LABELS[0])
    assert r"\textbackslash{}input\{a\} 5\% \& b\_c &" in read("t.tex")
    assert r"| \<script\>alert(1)\</script\> |" in read("t.md")
    assert r"中文 \| 研究" in read("t.md")
    assert [row[0] for row in csv.reader(read("t.csv").splitlines())][5] == "'=1+1"


def test_saved_tables_keep_full_precision_and_figures_their_format():
    result = evisynth.meta(TABLE_A)
    result.save_table("t.csv")
    assert pd.read_csv("t.csv")["Shrunken upper"][0] == pytest.approx(
        result.studies[0].shrunken.upper, rel=1e-14
    )
    for ending, start in (("png", b"\x89PNG"), ("pdf", b"%PDF"), ("svg", b"<?xml")):
        result.save_plot(f"f.{ending}")
        assert Path(f"f.{ending}").read_bytes().startswith(start)
    assert list(result.to_frame().columns)[:3] == ["study", "estimate", "se"]
    assert "<svg" in result._repr_html_()


def test_templates_can_be_overridden(cli):
    TABLE_A[:2].to_csv("a.csv", index=False)
    Path("mine").mkdir()
    Path("mine/report.html").write_text(
        '{% extends "evisynth/report.html" %}{% block summary %}Our lab{% endblock %}'
    )
    cli("report a.csv --templates mine")
    assert "Our lab" in read("a.html")
    assert "No plan" in read("a.html")
    Path("mine/report.html").write_text("{% oops %}")
    assert "line 1" in cli.refusal("report a.csv --templates mine")


def test_a_report_replaces_only_a_report(cli):
    TABLE_A.to_csv("a.csv", index=False)
    Path("home.html").write_text("my page")
    assert "no record of writing" in cli.refusal("report a.csv --output home.html")
    assert ".html" in cli.refusal("report a.csv --output a.csv")
    assert read("home.html") == "my page"


def test_a_site_survives_an_empty_effect_and_awkward_names(cli, monkeypatch):
    opened = []
    monkeypatch.setattr("webbrowser.open", opened.append)
    for name in ("index", "../index", "empty"):
        cli("effect add --scale ms", name)
    cli("add index --study A --estimate 1 --se 1")
    cli("add ../index --study A --estimate 2 --se 1")
    assert "No report for 'empty'" in cli("report --open").stderr
    assert sorted(p.name for p in Path("reports").glob("*.html")) == [
        "index-2-2.html",
        "index-2.html",
        "index.html",
    ]
    assert opened == [Path("reports/index.html").resolve().as_uri()]


def test_each_sensitivity_row_is_the_analysis_that_it_names(demo_store):
    name = "agreement-attraction"
    goal = {"target": "assurance=0.5", "items": 48}
    rows = {row.name: row for row in evisynth.sensitivity(name, no_sampling=True, **goal).rows}
    same = {
        "Main analysis": {},
        "Not clustered by paper": {"cluster": "none"},
        "Rho 0.8 in shared samples": {"rho": 0.8},
    }
    for row, options in same.items():
        assert rows[row].mean.upper == pytest.approx(
            evisynth.meta(name, **options).mean.upper, rel=1e-4
        )
        assert rows[row].verdict == evisynth.rope(name, **options).mean.verdict
        plan = evisynth.plan(name, bias="none", **goal, **options)
        assert rows[row].subjects == plan.subjects
    pooled = evisynth.meta(name).pooled
    doubled = pooled.with_priors(pooled.model.priors.widened(2))
    assert rows["Tau prior doubled"].mean == doubled.mean != pooled.mean
    most = max(evisynth.influence(name).studies, key=lambda study: abs(study.shift))
    assert rows[f"Without {most.study}"].mean.upper == pytest.approx(most.mean.upper)
    selected = evisynth.meta(name, family="selection").mean
    assert rows["Bias-adjusted (selection for negative)"].mean == selected
    untuned = evisynth.rope(name).mean_without_tuned.summary
    assert rows["Without the model's tuning studies"].mean == untuned


def test_a_mean_of_doubtful_sign_is_adjusted_for_both_directions():
    rng = np.random.default_rng(3)
    table = frame(rng.normal(0, 2, 60), rng.uniform(0.5, 1.5, 60))
    names = [row.name for row in evisynth.sensitivity(table, no_sampling=True).rows]
    assert sum("selection for" in name for name in names) == 2


def test_a_report_on_two_studies_by_reml(demo_store):
    evisynth.report(
        "chinese-relative-clauses", method="reml", conditions=4, items=48, output="r.html"
    )
    assert re.search(r'id="planner-subjects" type="range" min="0" max="[1-9]', read("r.html"))


@pytest.mark.parametrize(
    "command", ["power", "plan", "bias", "influence", "bf", "rope", "sensitivity", "diff", "verify"]
)
def test_a_saved_page_says_what_it_is_about(demo_store, command):
    source, options = "agreement-attraction", {"where": "language=English"}
    options |= {} if command in ("bias", "bf") else {"method": "reml"}
    if command in ("diff", "verify"):
        source, options = evisynth.freeze(source, output="f.json", **options).path, {}
    getattr(evisynth, command)(source, **options).save_html("page.html")
    page = " ".join(visible_text(read("page.html")).split())
    for fact in ("agreement-attraction", "matching minus", "language=English", "log-ms"):
        assert fact in page[:400]
    if command in ("power", "plan", "rope", "sensitivity", "diff"):
        assert re.search(r"[A-F] is (in)?con(sistent|clusive): ", page)


def test_a_data_frames_reproducing_lines_are_python():
    evisynth.report(TABLE_A, scale="ms", range=(-36, -9), method="reml", output="r.html")
    lines = reproducing_lines("r.html")
    results = [eval(line, {"evisynth": evisynth, "data": TABLE_A}) for line in lines]
    assert results[0].mean.estimate == pytest.approx(-19.95090)
    assert [result.provenance.command_line() for result in results] == lines


def test_the_summary_has_the_prior_and_each_section_its_scope():
    table = TABLE_A.assign(task=list("aabab"))
    evisynth.report(table, scale="ms", at="task=b", output="r.html")
    sections = dict(re.findall(r'<section id="(\w+)">(.*?)</section>', read("r.html"), re.DOTALL))
    assert 'href="#prior">Prior</a></dt>' in read("r.html")
    for name in ("prior", "sensitivity", "bf", "influence"):
        assert "are for task = b" in sections[name]
    assert "all the studies together" in sections["bias"]
    assert "from -48.0 to 5.00" in visible_text(sections["approaches"])


@pytest.mark.parametrize(
    ("scale", "figures", "unit"),
    [
        ("log-odds", {"events1": [4, 7, 9], "n1": 50, "events2": [9, 12, 11], "n2": 50}, "odds"),
        ("fisher-z", {"r": [0.2, 0.4, 0.3], "n": [50, 80, 40]}, "correlation"),
        ("logit", {"events": [4, 7, 9], "n": 50}, "proportion"),
    ],
)
def test_a_report_speaks_in_the_natural_unit(scale, figures, unit):
    evisynth.report(pd.DataFrame({"study": list("ABC")} | figures), scale=scale, output="r.html")
    page = visible_text(read("r.html"))
    assert unit in page[: page.index("Verdict")]
    assert "two conditions" not in page
