"""The demo's reports in headless Chromium."""

import shutil
from pathlib import Path

import pytest

AXE = Path(__file__).parents[2] / "node_modules" / "axe-core" / "axe.min.js"
PAGES = ["index", "agreement-attraction", "chinese-relative-clauses", "english-relative-clauses"]
QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    found = next(
        filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
    )
    if found is None:
        pytest.skip("needs Chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=found, args=QUIET)


@pytest.fixture
def visit(browser, demo):
    """Opens a page, and fails the test on any console error or further request."""
    problems, contexts = [], []

    def open_page(name="agreement-attraction", width=1000, **options):
        address = Path(demo.index).with_name(f"{name}.html").as_uri()
        contexts.append(browser.new_context(viewport={"width": width, "height": 800}, **options))
        page = contexts[-1].new_page()
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.on("request", lambda request: request.url == address or problems.append(request.url))
        page.goto(address)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert problems == []


@pytest.mark.parametrize("name", PAGES)
def test_no_sideways_scrolling_on_a_phone(visit, name):
    page = visit(name, width=390)
    page.evaluate("document.querySelectorAll('details').forEach(d => d.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


@pytest.mark.parametrize("name", PAGES)
def test_axe_finds_nothing_serious(visit, name):
    if not AXE.exists():
        pytest.skip("needs axe-core: npm install --no-save axe-core")
    page = visit(name)
    page.evaluate(AXE.read_text(encoding="utf-8"))
    violations = page.evaluate("axe.run({resultTypes: ['violations']})")["violations"]
    serious = [v for v in violations if v["impact"] in ("serious", "critical")]
    assert [(v["id"], v["nodes"][0]["html"]) for v in serious] == []


def test_the_planner_shows_the_numbers_of_power(visit, cli, demo):
    page = visit()
    page.get_by_label("Subjects", exact=True).press("ArrowLeft")
    page.get_by_label("Items", exact=True).press("ArrowRight")
    subjects, items = page.locator("#planner output").all_inner_texts()
    plan = demo.effects["agreement-attraction"].plan
    assert int(subjects) < plan.subjects
    assert int(items) > plan.items
    line = f"power agreement-attraction --subjects {subjects} --items {items} --db"
    (design,) = cli.json(line, demo.store)["designs"]
    power, assurance, type_m, *verdicts = page.locator("#planner dd").all_inner_texts()
    assert [power, assurance, type_m] == [
        f"{design['power']:.1%}",
        f"{design['assurance']:.1%}",
        f"{design['type_m']:.2f}",
    ]
    assert verdicts == ["<1%" if 0 < p < 0.01 else f"{p:.0%}" for p in design["verdicts"].values()]


def test_study_tables_sort_and_filter_by_keyboard(visit):
    section = visit().locator("#studies")
    table = section.locator("table").first
    table.get_by_role("button", name="Estimate").press("Enter")
    labels = table.locator("tbody th").all_inner_texts()
    assert (labels[0], labels[-1]) == ("Dillon 2013 E1", "Wagers 2009 E3 singular verb")
    section.get_by_label("Filter rows").first.fill("lago")
    assert table.locator("tbody tr:visible").count() == 4


def test_it_reads_without_javascript(visit):
    page = visit(java_script_enabled=False)
    assert "−22.5 ms [−31.4, −14.0]" in page.locator("header").inner_text()
    assert page.locator("#pooled svg").is_visible()
    assert not page.locator("#planner").is_visible()


def test_the_data_download(visit):
    page = visit()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download the estimates").click()
    assert len(Path(download.value.path()).read_text(encoding="utf-8-sig").splitlines()) == 12
