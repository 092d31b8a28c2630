"""The demo, and its pages in headless browsers, opened from file://."""

import contextlib
import json
import re
import shutil
import unicodedata
from pathlib import Path

import numpy as np
import pytest
from pypdf import PdfReader

import evisynth
from firefox import Firefox
from pages import flags_in, read, reproducing_lines
from support import frame

AXE = Path(__file__).parents[2] / "node_modules" / "axe-core" / "axe.min.js"
PAGES = ["index", "agreement-attraction", "wide", "fit"]
QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]
ROWS, MODERATORS = 70, 16


def installed(*names):
    if not (found := next(filter(None, map(shutil.which, names)), None)):
        pytest.skip(f"needs {names[0]} on the PATH")
    return found


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    program = installed("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    with contextlib.chdir(folder):
        return evisynth.demo(folder / "evisynth-demo")


@pytest.fixture(scope="module")
def site(demo, tmp_path_factory):
    """The demo's pages, one with long labels and many moderators, and one of a fit."""
    folder = shutil.copytree(Path(demo.index).parent, tmp_path_factory.mktemp("site") / "site")
    rng = np.random.default_rng(1)
    table = frame(
        [-14.0, -140.0, *rng.uniform(20, 60, ROWS - 2).round()],
        [2.0, 2.0, *rng.uniform(3, 8, ROWS - 2).round()],
        study=[f"Vandenberghe and colleagues, Experiment {n}, reading" for n in range(ROWS)],
        kind=["Match", "Mismatch"] * (ROWS // 2),
        language=["SP", "SPR"] + ["EN"] * (ROWS - 2),
        dose=[0.5, 0.05, 0.25] + [1.0] * (ROWS - 3),
        **{f"feature{n}": [f"value{n}x{row}" for row in range(ROWS)] for n in range(MODERATORS)},
    )
    evisynth.report(table, scale="ms", method="reml", output=folder / "wide.html")
    sd = "subject=.3,subject_slope=.1,item=.1,item_slope=.1,residual=.35"
    trials = evisynth.simulate(effect=0.2, sd=sd, subjects=12, items=8).to_frame()
    evisynth.fit(trials, output=folder / "fit.html")
    return folder


@pytest.fixture(scope="module")
def tab(browser):
    """One for all tests, since each new one starts a process. It notes what should not happen."""
    page, problems = browser.new_page(), []
    page.on("console", lambda message: problems.append(message.text))
    page.on("pageerror", lambda error: problems.append(str(error)))
    page.on("request", lambda one: one.is_navigation_request() or problems.append(one.url))
    return page, problems


@pytest.fixture
def visit(tab, site):
    """Opens a page, and fails the test on any console error or further request."""
    page, problems = tab

    def open_page(name="agreement-attraction", color_scheme="light"):
        page.goto("about:blank")  # or a reload would keep what the last test typed
        page.set_viewport_size({"width": 1000, "height": 800})
        page.emulate_media(color_scheme=color_scheme)
        page.goto((site / f"{name}.html").as_uri())
        return page

    problems.clear()
    yield open_page
    assert problems == []


def test_the_demo_answers_all_four_questions_and_writes_a_site(demo):
    for link in (
        "Pooled effect: From 10",
        "Verdict: Against",
        "Sample size: ",
        "Prior: The prior",
    ):
        assert link in demo.text()
    links = re.findall(r'href="([^"]+\.html)"', read(demo.index))
    assert len(links) == len(demo.effects) == 5
    assert all(name in demo.text() for name in demo.effects)
    assert all(Path(demo.index).with_name(link).is_file() for link in links)
    assert json.loads(demo.to_json())["effects"]["agreement-attraction"]["meta"]["k"] == 10


def test_a_summary_gives_the_evidence_for_bias_once(demo):
    chain = demo.effects["agreement-attraction"]
    answers = chain.answers()
    assert " ".join(answers.values()).count("Bayes factor") == bool(chain.meta.adjusted)
    assert all(
        ("selective reporting" in a.lower()) == bool(chain.meta.adjusted) for a in answers.values()
    )


def test_a_report_names_no_flag_outside_its_reproducing_lines(demo):
    pages = [read(page) for page in Path(demo.index).parent.glob("*.html")]
    assert any("<strong>Note.</strong>" in page for page in pages)
    assert [flag for page in pages for flag in flags_in(page)] == []


def test_the_demos_reproducing_lines_run_where_it_was_made(cli, demo, monkeypatch):
    monkeypatch.chdir(Path(demo.store).parents[1])
    first = reproducing_lines(Path(demo.index).with_name("english-relative-clauses.html"))[0]
    assert str(Path(demo.store).parent) not in first
    mean = cli.json(first.removeprefix("evisynth "))["mean"]["estimate"]
    assert mean == demo.effects["english-relative-clauses"].meta.mean.estimate


SMALLEST_FIGURE_TEXT = """Math.min(99, ...[...document.querySelectorAll('svg text')]
    .filter(text => text.getClientRects().length)
    .map(text => parseFloat(getComputedStyle(text).fontSize)
        * Math.hypot(text.getScreenCTM().a, text.getScreenCTM().b)))"""
# The words, and the numbers with their intervals, that lie on more than one line.
BROKEN = """() => {
    const walker = document.createTreeWalker(document.querySelector('main'), NodeFilter.SHOW_TEXT);
    const broken = [], range = document.createRange();
    while (walker.nextNode()) {
        const node = walker.currentNode;
        if (node.parentElement.closest('svg, code, script')) continue;
        for (const found of node.data.matchAll(/\\[[−\\d.]+, [−\\d.]+\\]|−?[\\d.]+|\\p{L}+/gu)) {
            range.setStart(node, found.index);
            range.setEnd(node, found.index + found[0].length);
            if (new Set([...range.getClientRects()].map(box => box.top)).size > 1)
                broken.push(found[0]);
        }
    }
    return broken;
}"""


LAYOUT = f"""(() => {{
    document.querySelectorAll('details').forEach(one => one.open = true);
    const overflow = element => Math.max(0, element.scrollWidth - element.clientWidth);
    const figures = [...document.querySelectorAll('figure .scroll')];
    return {{
        page_overflow: overflow(document.documentElement),
        figure_overflow: Math.max(0, ...figures.map(overflow)),
        cut_captions: [...document.querySelectorAll('caption')]
            .filter(one => one.getBoundingClientRect().right > innerWidth)
            .map(one => one.innerText),
        small_text: {SMALLEST_FIGURE_TEXT} < 10,
        broken: ({BROKEN})(),
    }};
}})()"""
LEGIBLE = {
    "page_overflow": 0,
    "figure_overflow": 0,
    "cut_captions": [],
    "small_text": False,
    "broken": [],
}
WIDTHS = 390, 720, 1280


@pytest.mark.parametrize("name", PAGES)
def test_it_is_legible_on_a_phone_and_a_laptop(visit, name):
    page = visit(name)
    for width in WIDTHS:
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate(LAYOUT) == LEGIBLE, width


def test_firefox_lays_it_out_and_prints_it_as_well(site, tmp_path):
    with Firefox.started(installed("firefox-esr", "firefox"), tmp_path) as firefox:
        for name in ("agreement-attraction", "fit", "wide"):
            firefox.visit(site / f"{name}.html")
            for width in (390, 1280):
                firefox.resize(width)
                assert firefox.evaluate(LAYOUT) == LEGIBLE, (name, width)
        filtered = """(() => {
            const box = document.querySelector('#studies input');
            box.value = '-14';
            box.dispatchEvent(new Event('input'));
            return document.querySelector('#studies output').value;
        })()"""
        assert firefox.evaluate(filtered) == f"1 of {ROWS} rows"
        firefox.print(Path("report.pdf"))
    check_printed_page("report.pdf")


def test_there_is_a_dark_theme(visit):
    page = visit(color_scheme="dark")
    style = page.evaluate("(s => [s.backgroundColor, s.color])(getComputedStyle(document.body))")
    paper, ink = (max(map(int, re.findall(r"\d+", colour))) for colour in style)
    assert paper < 40
    assert ink > 200


@pytest.mark.parametrize("name", ["index", "agreement-attraction", "fit"])
def test_axe_finds_nothing_serious(visit, name):
    if not AXE.exists():
        pytest.skip("needs axe-core: npm install --no-save axe-core")
    page = visit(name)
    page.evaluate(AXE.read_text(encoding="utf-8"))
    violations = page.evaluate("axe.run({resultTypes: ['violations']})")["violations"]
    serious = [v for v in violations if v["impact"] in ("serious", "critical")]
    assert [(v["id"], v["nodes"][0]["html"]) for v in serious] == []


EVERY_POSITION = """slider => Array.from({length: Number(slider.max) + 1}, (_, place) => {
    slider.value = place;
    slider.dispatchEvent(new Event('input', {bubbles: true}));
    return slider.nextElementSibling.value;
})"""


def sizes(page):
    return [
        int(text.replace(",", "")) for text in page.locator("#planner output").all_inner_texts()
    ]


def test_the_planner_shows_the_numbers_of_power(visit, cli, demo):
    page = visit()
    page.locator("#planner-subjects").press("ArrowLeft")
    page.locator("#planner-items").press("ArrowRight")
    subjects, items = sizes(page)
    line = f"power agreement-attraction --subjects {subjects} --items {items} --db"
    (design,) = cli.json(line, demo.store)["designs"]
    power, assurance, type_m, *verdicts = page.locator("#planner dd").all_inner_texts()
    assert [power, assurance, type_m] == [
        f"{design['power']:.1%}",
        f"{design['assurance']:.1%}",
        f"{design['type_m']:.2f}",
    ]
    assert verdicts == ["<1%" if 0 < p < 0.01 else f"{p:.0%}" for p in design["verdicts"].values()]


@pytest.mark.parametrize("name", ["agreement-attraction", "chinese-relative-clauses"])
def test_the_planner_states_and_reaches_the_size_that_plan_gives(visit, demo, name):
    page = visit(name)
    for end in ("Home", "End"):
        page.locator("#planner-items").press(end)
        plan = evisynth.plan(name, items=sizes(page)[1], target="power=0.8", db=demo.store)
        needed = f"takes {plan.subjects:,} subjects" if plan.reachable else "is out of reach"
        assert f"80% power at the mean effect {needed}" in page.locator(".needed").inner_text()
        offered = page.locator("#planner-subjects").evaluate(EVERY_POSITION)
        assert not plan.reachable or f"{plan.subjects:,}" in offered


def test_filters_match_words_within_cells_and_numbers_sort_as_numbers(visit):
    page = visit("wide")
    section = page.locator("#studies")
    estimates, moderators = (section.locator("table.studies").nth(n) for n in (0, 1))

    def rows(table, place, text):
        section.get_by_label("Filter rows").nth(place).fill(text)
        return table.locator("tbody tr:visible").count()

    assert [rows(estimates, 0, text) for text in ("-14", "−140", "vanden")] == [1, 1, ROWS]
    found = [rows(moderators, 1, text) for text in ("Match", "SP", "matchen", "")]
    assert found == [ROWS // 2, 1, 0, ROWS]
    assert moderators.locator("thead th").last.inner_text() == f"feature{MODERATORS - 1}"
    moderators.get_by_role("button", name="dose").press("Enter")
    doses = moderators.locator("tbody td:nth-of-type(3)").all_inner_texts()
    assert doses[:3] == ["0.05", "0.25", "0.5"]
    page.locator("#pooled").get_by_label("Filter rows").fill("Experiment 1,")
    assert not page.locator("#pooled tfoot").is_visible()


def test_after_going_back_the_controls_agree_with_the_page(visit):
    page = visit()
    page.locator("#planner-subjects").press("End")
    page.locator("#planner-items").press("Home")
    box, table = page.locator("#studies input").first, page.locator("#studies table").first
    box.fill("lago")
    page.get_by_role("link", name="All effects").click()
    page.go_back()
    shown = table.locator("tbody tr:visible").count()
    assert shown == (4 if box.input_value() else table.locator("tbody tr").count())
    before = sizes(page)
    page.locator("#planner-subjects").dispatch_event("input")
    assert sizes(page) == before


def test_print_loses_nothing(visit):
    page = visit("wide")
    page.locator("#studies input").first.fill("-14")
    page.pdf(path="report.pdf", format="A4")
    check_printed_page("report.pdf")


def check_printed_page(path):
    text = "\f".join(sheet.extract_text() for sheet in PdfReader(path).pages)
    text = unicodedata.normalize("NFKC", text)  # of its ligatures
    for n in range(MODERATORS):
        assert all(f"value{n}x{row}" in text for row in (0, ROWS - 1))
    used = text[text.index("Every estimate that was used") : text.index("How the studies differ")]
    assert len(re.findall(r"\d \[−?\d", used)) == ROWS
    sheets = [sheet for sheet in used.split("\f") if "Experiment" in sheet]
    assert len(sheets) > 1
    assert all("Estimate (ms)" in sheet for sheet in sheets)
    studies = text[text.index("Shrunken") : text.index("Four readings")]
    assert len(re.findall(r"^Mean ", studies, re.MULTILINE)) == 1


def test_it_reads_without_javascript(browser, demo):
    page = browser.new_page(java_script_enabled=False)
    page.goto(Path(demo.index).with_name("agreement-attraction.html").as_uri())
    meta = demo.effects["agreement-attraction"].meta
    assert meta.units.phrase(meta.mean).replace("-", "−") in page.locator("header").inner_text()
    assert page.locator("#pooled svg").first.is_visible()
    assert not page.locator("#planner").is_visible()
    page.close()


def test_the_data_download(visit):
    page = visit()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download the estimates").click()
    assert len(Path(download.value.path()).read_text(encoding="utf-8-sig").splitlines()) == 12
