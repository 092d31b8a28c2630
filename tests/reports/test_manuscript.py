"""Word files, references, the PRISMA flow and the risk of bias."""

from pathlib import Path

import docx
import pandas as pd
import pytest

import evisynth
from pages import read, visible_text
from support import TABLE_A, refused

BIBTEX = r"""
@article{jaeger2020,
  author = {J{\"a}ger, Lena A. and van der Berg, Jean-Paul and {Reading Consortium}},
  title = {Interference in {German}: 95% of it \& more},
  journal = {Journal of Tests}, year = 2020, month = June, volume = {11}, number = {2},
  pages = {10--25}, doi = {https://doi.org/10.1000/x_1}, file = {/home/me/private.pdf}}
@article{a, author = {Elm, A.}, title = {One}, journal = {J}, year = {2015}}
@article{b, author = {Elm, A.}, title = {Two}, journal = {J}, year = {2015}}
@book{c, author = {Li, B.}, title = {Three}, publisher = {Press}, date = {2001-05}}
"""
RIS = """TY  - JOUR
AU  - Oak, Carla
AU  - Ash, D.
TI  - A title?
T2  - Journal of Trees
PY  - 2010/03/01
VL  - 4
SP  - 1
EP  - 9
DO  - 10.1000/oak
ER  - \n"""
JAEGER = (
    "Jäger, L. A., van der Berg, J.-P., & Reading Consortium (2020). Interference in German: "
    "95% of it & more. Journal of Tests, 11(2), 10–25. https://doi.org/10.1000/x_1"
)
COUNTS = "prisma review --databases 100 --registers 5 --duplicates 15 --screened-out 80"


@pytest.fixture(autouse=True)
def review(empty_folder):
    evisynth.add_effect("review", scale="ms")
    table = TABLE_A.assign(
        study=["Jager et al. (2020) E1", "Jager et al. (2020) E2", "Elm 2015", "Lim 2001", "=Oak"],
        paper=["Jager et al. (2020)"] * 2 + ["Elm 2015", "Lim 2001", "Tree paper"],
        citation=[None] * 4 + ["See doi:10.1000/OAK."],
        rob_blinding=["Low", "low risk", "High risk", "unclear", None],
        rob_missing_data=["low", "Some concerns", "low", "low", "low"],
        contrast_strength=["low", "high", "high", "low", "low"],
    )
    evisynth.import_table("review", table)
    Path("library.bib").write_text(BIBTEX, encoding="utf-8")


def citations(result):
    return {paper.paper: paper.citation for paper in result.papers if paper.key}


def test_papers_are_linked_only_where_the_entry_is_certain(cli):
    result = evisynth.references("review", "library.bib")
    assert citations(result) == {"Jager et al. (2020)": JAEGER}
    assert "'a', 'b'" in result.notes[0]
    assert (
        "No entry was found for 'Lim 2001', 'Tree paper'. Name one with --link" in result.notes[1]
    )
    assert "private.pdf" not in cli("export review --format toml").stdout
    chosen = evisynth.references("review", "library.bib", link="Elm 2015=b")
    assert citations(chosen)["Elm 2015"] == "Elm, A. (2015). Two. J."
    cli("undo")
    assert "Elm 2015" not in citations(evisynth.references("review"))


def test_a_numbered_paper_is_linked_by_its_label():
    table = TABLE_A[:2].assign(study=["Jäger 2020 E1", "Li 2001"], paper=[1, 2])
    evisynth.import_table("numbered", table, scale="ms")
    result = evisynth.references("numbered", "library.bib")
    assert [paper.key for paper in result.papers] == ["jaeger2020", "c"]
    assert "2 (Li 2001)" in result.text()


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8-sig", "\r"), ("utf-16", "\r\n")])
def test_ris_is_linked_by_doi(encoding, newline):
    Path("library.ris").write_text(RIS, encoding=encoding, newline=newline)
    assert citations(evisynth.references("review", "library.ris")) == {
        "Tree paper": "Oak, C., & Ash, D. (2010). A title? Journal of Trees, 4, 1–9. "
        "https://doi.org/10.1000/oak"
    }


def test_ris_with_a_word_processors_dashes():
    Path("library.ris").write_text(RIS.replace("  - ", "  – "), encoding="utf-8")
    assert list(citations(evisynth.references("review", "library.ris"))) == ["Tree paper"]


def test_references_go_out_as_bibtex_and_come_back_the_same(cli):
    first = evisynth.references("review", "library.bib", output="out.bib")
    assert r"95\% of it \& more" in Path("out.bib").read_text(encoding="utf-8")
    cli("undo")
    again = evisynth.references("review", "out.bib")
    assert citations(again)["Jager et al. (2020)"] == citations(first)["Jager et al. (2020)"]


@pytest.mark.parametrize(
    ("text", "cause"), [("study,se", "no references"), ("@article{x, title = {open", "not sound")]
)
def test_other_files_are_refused(text, cause):
    Path("library.bib").write_text(text)
    with refused(cause):
        evisynth.references("review", "library.bib")


def test_the_flow_follows_from_the_counts_and_our_own_exclusions(cli):
    cli("exclude review --study 'Lim 2001' --reason 'n < 10 and no SD'")
    cli("exclude review --study 'Jager et al. (2020) E2' --reason 'another region'")
    flow = cli.json(f"{COUNTS} --not-retrieved 2 --excluded 'N < 10 and no SD=4' --assessed 8")
    assert [flow[name] for name in ("screened", "sought", "assessed")] == [90, 10, 8]
    assert (flow["excluded"], flow["reports"], flow["studies"]) == ({"N < 10 and no SD": 5}, 3, 3)
    cli("prisma review --plot flow.svg")
    assert "Records screened (n\xa0=\xa090)" in Path("flow.svg").read_text(encoding="utf-8")
    cli("export review --output shared.toml")
    cli("import review shared.toml --db other.db")
    assert cli.json("prisma review --db other.db") == flow


def test_counts_that_do_not_add_up_are_named(cli):
    result = cli.invoke(COUNTS)
    assert result.exit_code == 1
    assert "leave 10, but the store includes 4" in " ".join(result.stdout.split())
    (problem,) = evisynth.prisma("review", screened=91).problems
    assert "leave 90 to be screened, not the 91" in problem
    assert "no count" in cli.refusal("prisma review --duplicates -3")


def test_ratings_are_read_and_the_worst_is_the_overall_one():
    studies = evisynth.risk_of_bias("review").studies
    assert list(studies[0].ratings) == ["Blinding", "Missing data", "Overall"]
    overall = ["low", "some concerns", "high", "some concerns", "no information"]
    assert [study.ratings["Overall"] for study in studies] == overall
    assert "paper=Elm 2015" in evisynth.risk_of_bias("review", where="paper=Elm 2015").view().about
    with refused("no ratings"):
        evisynth.risk_of_bias(TABLE_A)


def test_every_section_counts_the_studies_alike():
    """A has two outcomes that are rated differently, and B and C share their control group."""
    table = pd.DataFrame(
        [
            ("A", "First", 5.0, 4.0, 30, "low"),
            ("A", "First", 6.0, 4.2, 30, "high"),
            ("B", "Second", 5.5, 4.5, 25, "low"),
            ("C", "Second", 4.9, 4.5, 25, "low"),
            ("D", "Third", 5.1, 4.8, 40, "unclear"),
        ],
        columns=["study", "paper", "mean1", "mean2", "n2", "rob_blinding"],
    ).assign(sd1=2.0, sd2=2.1, n1=28, setting="school")
    evisynth.import_table("trials", table, scale="smd")
    assert evisynth.prisma("trials", databases=3).studies == 4
    ratings = evisynth.risk_of_bias("trials")
    assert [one.ratings["Overall"] for one in ratings.studies] == [
        "high",
        "low",
        "low",
        "some concerns",
    ]
    evisynth.report("trials", method="reml", output="r.html")
    page = " ".join(visible_text(read("r.html")).split())
    for phrase in (
        "5 estimates from 4 studies",
        "so the results count 3",
        "Of 4 studies",
        "Hedges' g",
        "Every estimate has setting = school.",
    ):
        assert phrase in page
    assert "'B'" not in page[page.index("We pooled") :]


def test_sensitivity_leaves_out_the_studies_at_high_risk():
    rows = {row.name: row for row in evisynth.sensitivity("review", no_sampling=True).rows}
    without = evisynth.meta("review", where="study!=Elm 2015").mean
    assert rows["Without studies at high risk of bias"].mean == without


def test_the_word_file_has_real_headings_tables_figures_and_references(cli):
    evisynth.references("review", "library.bib")
    cli(f"{COUNTS} --excluded 'Other=6'")
    cli("edit review --study 'Elm 2015' --note private --moderator", f"remark={'wordy ' * 9}")
    mean = evisynth.report("review", method="reml", output="paper.docx").pages[0].chain.meta.mean
    document = docx.Document("paper.docx")
    headings = [p.text for p in document.paragraphs if p.style.name.startswith("Heading")]
    order = ["Summary", "Methods", "Results", "Selection of studies", "The studies", "Risk of bias"]
    assert headings[:7] == [*order, "Pooled effect"]
    closing = ["References", "Appendix A: Further tables", "Appendix B: The next study"]
    assert [h for h in headings if h in closing] == closing
    assert headings[-1] == "Prior for the next study"
    text = "\n".join(paragraph.text for paragraph in document.paragraphs)
    assert JAEGER in text
    assert " --" not in text
    assert "no prediction" not in text
    links = [link.address for paragraph in document.paragraphs for link in paragraph.hyperlinks]
    assert "https://doi.org/10.1000/x_1" in links
    assert document.element.xml.count("SEQ Table") == text.count("\nTable ") >= 6
    cells = [cell.text for table in document.tables for row in table.rows for cell in row.cells]
    assert any(cell.startswith(f"−{-mean.estimate:.0f}") for cell in cells)
    assert "private" not in text + "".join(cells)
    assert "leave out the free text under 'remark'" in text
    assert "wordy" not in "".join(cells)
    assert len(document.inline_shapes) == text.count("\nFigure ") >= 6


def test_a_table_for_word(cli):
    cli("meta review --table t.docx")
    (table,) = docx.Document("t.docx").tables
    assert [row.cells[0].text for row in table.rows][-3:] == ["=Oak", "Mean", "New study"]
