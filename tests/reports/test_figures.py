"""The forest plot as a journal takes it, and figures as files."""

import html
import itertools
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from pypdf import PdfReader

import evisynth
from evisynth.core.summary import Summary
from evisynth.render.blocks import Figure
from evisynth.render.drawing import FONT, text_width
from evisynth.render.figures.axis import Axis
from evisynth.render.figures.regions import Panel, Point, panels_figure
from support import AGREEMENT, TABLE_A, frame

LONG = "Vandenberghe & Oyelaran-Smith 2004, Experiment {}, self-paced reading"
TRIALS = pd.DataFrame(
    [
        (LONG.format(1), 4, 50, 9, 50, "North"),
        (LONG.format(3), 7, 80, 12, 75, "North"),
        ("Cedar", 10, 90, 11, 95, "South"),
        ("Elm", 200, 2000, 310, 1900, "South"),
    ],
    columns=["study", "events1", "n1", "events2", "n2", "region"],
)


def texts(result, **options):
    result.save_plot("f.svg", **options)
    found = re.findall(r"<text[^>]*>([^<]*)<", Path("f.svg").read_text(encoding="utf-8"))
    return [html.unescape(text).replace("\N{NO-BREAK SPACE}", " ") for text in found]


def weights(result):
    return [float(text[:-1]) for text in texts(result) if re.fullmatch(r"[\d.]+%", text)]


def literature(k):
    rng = np.random.default_rng(k)
    return evisynth.meta(frame(rng.normal(size=k), rng.uniform(0.5, 1, k)), method="dl")


def test_a_clinical_forest_plot():
    result = evisynth.meta(TRIALS, scale="log-odds", method="mh", subgroup="region")
    shown = texts(result, size=17)
    whole = " ".join(shown)
    assert {"Study", "Weight", "events/n", "4/50", "310/1900", "Odds ratio", "1"} <= set(shown)
    assert {"region: North", "region: South"} <= set(shown)
    assert all(LONG.format(n) in whole.replace("- ", "-") for n in (1, 3))
    assert "0.396 [0.113, 1.38]" in shown  # 4 × 41 / (46 × 9), with Woolf's interval
    for mean in (result.mean, *(group.mean for group in result.subgroups)):
        assert result.units.cell(mean).text in shown
    assert "Heterogeneity: Q(3)" in whole


def test_weights_are_those_of_the_method():
    # Field case A has tau² = 265.9376 by REML.
    inverse = 1 / (TABLE_A["se"].to_numpy() ** 2 + 265.9376)
    by_reml = weights(evisynth.meta(TABLE_A, method="reml"))
    assert by_reml == pytest.approx(100 * inverse / inverse.sum(), abs=0.051)
    own = ((TRIALS.n1 - TRIALS.events1) * TRIALS.events2 / (TRIALS.n1 + TRIALS.n2)).to_numpy()
    by_mh = weights(evisynth.meta(TRIALS, scale="log-odds", method="mh"))
    assert by_mh == pytest.approx(100 * own / own.sum(), abs=0.051)


def test_with_papers_as_a_level_the_weights_still_give_the_mean():
    table = frame([10, 14, 12, 50, 44, -5], [3, 4, 2, 5, 3, 4], paper=list("aaabbc"))
    result = evisynth.meta(table, method="reml")
    assert np.dot(weights(result), table["estimate"]) / 100 == pytest.approx(
        result.mean.estimate, abs=0.07
    )


def test_reading_times_are_in_ms_and_combined_rows_are_marked():
    result = evisynth.meta(AGREEMENT, bias="none")
    shown = texts(result)
    assert result.units.cell(result.mean).text.replace("-", "−") in shown
    assert sum(text.endswith("†") for text in shown) == 1
    assert {"Subjects", "Items", "Effect (ms at a baseline of 419 ms)"} <= set(shown)


def test_accuracy_data_are_counted_in_subjects_and_items():
    table = frame([0.2, 0.5, 0.1], [0.2, 0.3, 0.2], subjects=40, items=24)
    assert {"Subjects", "Items"} <= set(texts(evisynth.meta(table, scale="log-odds", method="dl")))


def test_a_far_outlier_does_not_squeeze_the_other_studies():
    rng = np.random.default_rng(0)
    table = frame([*rng.normal(size=59), 80], [*rng.uniform(0.5, 1, 59), 30])
    shown = texts(evisynth.meta(table, method="dl"))
    assert "80.0 [21.2, 138.8]" in shown
    assert {"−2", "2"} <= set(shown)


def test_regions_keep_their_order_where_one_lacks_an_effect():
    def panel(*places):
        return Panel("", "ms", [Point(place, "", Summary.around(5, 2), True) for place in places])

    figure = panels_figure([panel("1", "3"), panel("2")], "region", list("123"), True)
    (sheet,) = figure.laid_out(720, np.inf)
    assert [one.text for one in sheet.labels if one.anchor == "middle"][:3] == list("123")


@pytest.mark.parametrize("width", [320, 350, 640, 720])
def test_no_text_overlaps_or_leaves_the_figure(width):
    clinical = evisynth.meta(TRIALS, scale="log-odds", method="dl", subgroup="region")
    results = [clinical, evisynth.rope(AGREEMENT, bias="none"), evisynth.bf(TABLE_A, scale="ms")]
    for figure in (figure for result in results for figure in result.view().find(Figure)):
        (sheet,) = figure.draw.laid_out(width, np.inf)
        boxes = []
        for label in sheet.labels:
            length = text_width(label.text, label.bold)
            left = label.x - length * {"start": 0, "middle": 0.5, "end": 1}[label.anchor]
            assert -0.5 <= left <= left + length <= width + 0.5, label
            assert FONT / 2 <= label.y <= sheet.height - FONT / 2, label
            boxes += [(left, left + length, label)] if label.text else []
        for (a, b, one), (c, d, other) in itertools.combinations(boxes, 2):
            assert min(b, d) <= max(a, c) or abs(one.y - other.y) >= FONT, (one, other)


def test_every_figure_of_a_plan_can_be_saved():
    sd = "subject=.3,subject_slope=.06,item=.04,item_slope=.08,residual=.35"
    study = {"effect": "normal(0.05,0.02)", "sd": sd, "simulations": 50}
    paths = evisynth.power(subjects="20,400", items="16,32", **study).save_plot("{}.pdf")
    paths += evisynth.power(subjects=60, items=16, looks=2, **study).save_plot("looks.pdf")
    names = ["power", "power-map", "power-distribution", "repetitions", "looks"]
    assert [path.stem for path in paths] == names
    assert all("subjects" in PdfReader(path).pages[0].extract_text().lower() for path in paths)


def test_a_long_literature_continues_over_labelled_pages():
    result = literature(130)
    result.save_plot("f.pdf")
    pages = [page.extract_text() for page in PdfReader("f.pdf").pages]
    assert len(pages) == 3
    for n, page in enumerate(pages, 1):
        assert "Weight" in page
        assert f"Page {n} of 3" in page
        assert ("Heterogeneity" in page) == (n == 3)
    assert set(re.findall(r"Study (\d+)\b", " ".join(pages))) >= set(map(str, range(1, 131)))
    assert [p.name for p in result.save_plot("f.svg", size="17x40")] == ["f.svg", "f-2.svg"]


def test_very_many_studies_are_binned():
    assert "Study 17" in texts(literature(400))
    assert "Study 17" not in texts(literature(3000))
    assert Path("f.svg").stat().st_size < 100_000


def test_a_tiff_of_a_size_in_cm(cli):
    TABLE_A.to_csv("a.csv", index=False)
    for command in ("meta", "prior"):
        cli(f"{command} a.csv --plot f.tiff --size 8.5x12")
        with Image.open("f.tiff") as image:
            assert (image.mode, image.info["dpi"]) == ("RGB", (600, 600))
            assert np.array(image.size) / 600 * 2.54 == pytest.approx([8.5, 12], abs=0.01)
    assert "in cm" in cli.refusal("meta a.csv --plot f.pdf --size 1200x800")
    assert "--plot" in cli.refusal("meta a.csv --size 17")


@pytest.mark.parametrize(
    ("scale", "limits", "labels"),
    [
        ("log-odds", (-2.5, 2.5), {"0.1", "1", "10"}),
        ("log-ratio", (-0.05, 0.11), {"1", "1.05", "1.1"}),
        ("fisher-z", (-0.1, 0.7), {"0", "0.2", "0.4"}),
        ("logit", (-5, 0.2), {"0.01", "0.1", "0.5"}),
        ("ms", (-45, 12), {"−40", "0"}),
    ],
)
def test_ticks_are_round_values_of_the_natural_unit(scale, limits, labels):
    axis = Axis(scale)
    ticks = axis.ticks(*limits, 6)
    assert labels <= set(map(axis.label, ticks))
    assert all(limits[0] <= tick <= limits[1] for tick in ticks)


def test_a_users_matplotlib_settings_do_not_reach_a_figure():
    TABLE_A.to_csv("a.csv", index=False)
    Path("matplotlibrc").write_text("text.usetex: True\nsavefig.bbox: tight\n")
    environment = os.environ | {"MPLBACKEND": "module://matplotlib_inline.backend_inline"}
    line = "-m evisynth meta a.csv --method dl --plot f.png --size 10x10"
    subprocess.run([sys.executable, *line.split()], env=environment, check=True)
    assert Image.open("f.png").size == (1181, 1181)
