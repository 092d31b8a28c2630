"""What people do in a spreadsheet that a clean table does not have."""

import re
from collections import Counter
from itertools import accumulate

import numpy as np

from evisynth.core.errors import EvisynthError, one_of
from evisynth.core.estimate import YEAR_NAMES
from evisynth.core.notes import Note
from evisynth.intake.cells import NOT_SIGNIFICANT, is_unreported, name_key
from evisynth.intake.fields import NO, YES, field_value
from evisynth.intake.headers import is_export
from evisynth.intake.reading import Reading

_DETAIL = r"\W*(\(.*\)|\[.*\])?\W*"
_POOLED = r"(overall|pooled|subgroup|subtotal|weighted|meta-?analy(sis|tic))"
_QUALIFIER = (
    r"(d\+l|i-v|m-h|iv|dl|mh|reml|peto|random|fixed|common|effects?|size|es|mean|average"
    r"|difference|estimate|result|model|odds|risk|hazard|ratio)"
)
_SUMMARY = re.compile(
    r"((random|fixed|common|equal|mixed)[- ]effects?( model| estimate)?|[rfce]e model( for .*)?"
    r"|(pooled|overall|summary|combined|mean|average) (estimate|effect( size)?|result|[a-z]{1,3})"
    r"|pooled|(grand |sub-?)totals?|total \(\d+% CI\)|prediction interval|all studies"
    # A pooled result as Stata and others name it: "D+L Overall", "Overall, DL", "Weighted mean".
    rf"|({_QUALIFIER}[ ,-]+)*{_POOLED}([ ,-]+{_QUALIFIER})+|({_QUALIFIER}[ ,-]+)+{_POOLED}"
    rf"|meta-?analysis|(total events|heterogeneity:|test for ).*){_DETAIL}",
    re.IGNORECASE,
)
# These may also name a study, a measure or an author.
_PERHAPS_SUMMARY = re.compile(
    r"(totals?|sum|mean|average|overall|summary|combined|all|random|fixed|theta"
    rf"|gesamt|insgesamt|totaal|totale|合计|合計){_DETAIL}",
    re.IGNORECASE,
)
_WITH_FIGURES = re.compile(r"total events|heterogeneity|test for|[rfce]e model", re.IGNORECASE)
_YEAR = re.compile(r"(1[6-9]|20)\d\d(?!\d)|[^\W\d]")  # or "in press", but not a sum of years
_DITTO = frozenset({'"', "''", "”", "〃", "ditto", "idem", "ibid", "same as above", "同上"})
_AUTHOR_NAMES = ("author", "authors", "firstauthor")
_INCLUSION = re.compile(
    r"(included?|inclusion|used?(?=.))(in|for)?(the)?(meta|ma|main)?(analys[ie]s)?"
)
_EXPERIMENT_NAMES = ("experiment", "exp", "expt", "expno", "expnum", "exptnum", "experimentnumber")


def drop_summary_rows(reading: Reading) -> None:
    if "study" not in reading.mapping or is_export(reading.table):
        return
    table = reading.table
    # The word may stand under the labels, under the papers, or in the first column.
    headers = [reading.mapping["study"], reading.mapping.get("paper"), next(iter(table.columns))]
    columns = [table.columns[header] for header in dict.fromkeys(headers) if header]
    # Most labels end in a year or a number, which a summary has only after one of these.
    texts = [t for c in columns for t in c.texts if not t[-1:].isdigit() or _WITH_FIGURES.match(t)]
    suspects = {*filter(_SUMMARY.fullmatch, texts), *filter(_PERHAPS_SUMMARY.fullmatch, texts)}
    if not suspects:
        return
    labels = [next(filter(None, cells), "") for cells in zip(*columns, strict=True)]
    years = reading.texts(*YEAR_NAMES)
    rows = [i for i, label in enumerate(labels) if label in suspects and not _YEAR.match(years[i])]
    kept = sorted({*range(len(labels))} - {*rows})
    for row in rows:
        if not kept or (row < kept[-1] and not _SUMMARY.fullmatch(labels[row])):
            raise EvisynthError(
                f"{table.name}, {table.place(row)}: '{labels[row]}' looks like a summary of other "
                "rows. Delete it, or give it another label."
            )
    if rows:
        reading.table = table.take(kept)
        dropped = one_of(dict.fromkeys(labels[row] for row in rows), 5)
        reading.notes.append(f"Left out as summaries of other rows: {dropped}.")


def repeat_dittos(reading: Reading) -> None:
    filled = {}
    for header, column in reading.table.columns.items():
        texts = column.texts if isinstance(column.cells, list) else []
        if not any(map(" ".join(texts).casefold().__contains__, _DITTO)):
            continue
        marks = {text for text in texts if text.casefold().rstrip(".") in _DITTO}
        if marks and column[0] not in marks and not is_export(reading.table):
            cells = list(column)
            for i in (i for i, cell in enumerate(cells) if cell in marks):
                cells[i] = cells[i - 1]
            filled[header] = cells
    if filled:
        reading.table = reading.table.with_columns(filled)
        reading.notes.append(f"Ditto marks in {one_of(filled, 8)} stand for the value above them.")


def fill_down(reading: Reading) -> None:
    """A paper or a label that stands only on its first row, and what is said of it there."""
    table, mapping = reading.table, reading.mapping
    if is_export(table):
        return
    filled: dict[str, list[str]] = {}
    keys = [mapping[field] for field in ("paper", "study") if field in mapping]
    for header in dict.fromkeys(keys):
        if "" in table.columns[header].texts:
            cells = list(table.columns[header])
            dated = zip(cells, reading.texts(*YEAR_NAMES), strict=True)
            named = [(cell, year) for cell, year in dated if cell]
            # In a table of labels and figures alone, one empty label was more likely forgotten.
            is_slip = header == mapping.get("study") and len(named) == len(cells) - 1
            is_slip &= table.columns.keys() <= set(mapping.values())
            if cells[0] and len(set(named)) == len(named) and not is_slip:
                filled[header] = [*accumulate(cells, _cell_or_above)]
    if keys:
        groups = list(table.columns[keys[0]])
        if keys[0] in filled:
            later = [i for i, name in enumerate(groups) if not name]
        else:
            later = [i for i in range(1, len(groups)) if groups[i] == groups[i - 1] != ""]
        others = {header for field, header in mapping.items() if field != "citation"}
        for header in (h for h in table.columns if later and h not in others):
            if "" not in table.columns[header].texts:
                continue
            cells = list(table.columns[header])
            showing = sum(1 for i in later if cells[i - 1])
            # Where the paper is repeated, a gap or two may be values that are really missing.
            if showing >= (1 if keys[0] in filled else 3) and not any(cells[i] for i in later):
                for i in later:
                    cells[i] = cells[i - 1]
                filled[header] = cells
    if filled:
        reading.table = table.with_columns(filled)
        reading.notes.append(
            Note(
                f"Empty cells in {one_of(filled, 8)} were given the value above them.",
                "Write NA in a cell that has none.",
                kind="assumed",
            )
        )


def _cell_or_above(above: str, cell: str) -> str:
    return cell or above


def blank_placeholders(reading: Reading) -> None:
    """SDs or sizes that are 0 in both groups stand for figures that are not known."""
    for pair in (("sd1", "sd2"), ("n1", "n2")):
        table, headers = reading.table, [reading.mapping[f] for f in pair if f in reading.mapping]
        if len(headers) == 2:
            unused = (table.row_values(headers[0]) == 0) & (table.row_values(headers[1]) == 0)
            if unused.any():
                cells = {h: np.where(unused, "", list(table.columns[h])).tolist() for h in headers}
                reading.table = table.with_columns(cells)


def nonsignificant_tests(reading: Reading) -> None:
    """`F < 1`, or `n.s.` in place of a statistic, is a bound on p."""
    mapping = reading.mapping
    for header in [mapping[field] for field in ("t", "z", "f", "f1", "f2") if field in mapping]:
        table = reading.table
        if marks := set(filter(NOT_SIGNIFICANT.fullmatch, table.columns[header].texts)):
            cells, own = list(table.columns[header]), mapping.setdefault("p", f"{header}: p")
            bounds = [(">0.3" if "<" in c else ">0.05") if c in marks else "" for c in cells]
            stated = table.columns.get(own, bounds)
            reading.table = table.with_columns(
                {
                    header: ["" if cell in marks else cell for cell in cells],
                    own: [p or bound for p, bound in zip(stated, bounds, strict=True)],
                }
            )


def experiments_as_samples(reading: Reading) -> None:
    """Where a label names a whole paper, its numbered experiments had different participants."""
    mapping, header = reading.mapping, reading.header(*_EXPERIMENT_NAMES)
    settled = {*mapping, *reading.choices}
    if not header or "study" not in mapping or "sample" in settled or is_export(reading.table):
        return
    labels, years = reading.table.columns[mapping["study"]], reading.texts(*YEAR_NAMES)
    papers = [a if year in a else f"{a} {year}" for a, year in zip(labels, years, strict=True)]
    numbers = ["" if is_unreported(cell) else cell for cell in reading.table.columns[header]]
    pairs = list(zip(papers, numbers, strict=True))
    counts = Counter(paper for paper, number in set(pairs) if number)
    # A column of words, such as "production" and "comprehension", may describe the same people.
    if max(counts.values(), default=0) < 2 or not all(re.search(r"\d", n) for n in numbers if n):
        return
    added = {"sample": [f"{p}, {header} {n}" if n and counts[p] > 1 else "" for p, n in pairs]}
    if "paper" not in settled:
        added["paper"] = papers
    reading.table = reading.table.with_columns({f"{header}: {f}": c for f, c in added.items()})
    mapping |= {field: f"{header}: {field}" for field in added}
    text = f"Rows with one label and different values of '{header}' are different samples."
    reading.notes.append(Note(text, "If they are not, add `--column sample=`.", kind="assumed"))


def add_years_to_authors(reading: Reading) -> None:
    header = reading.mapping.get("study", "")
    if name_key(header) in _AUTHOR_NAMES and reading.header(*YEAR_NAMES):
        reading.table = reading.table.with_columns({header: _with_years(reading, header)})


def _with_years(reading: Reading, authors: str) -> list[str]:
    pairs = zip(reading.table.columns[authors], reading.texts(*YEAR_NAMES), strict=True)
    return [a and (a if is_unreported(year) or year in a else f"{a} {year}") for a, year in pairs]


def name_numbered_studies(reading: Reading) -> None:
    """Studies that are numbered afresh in each paper need their authors to tell them apart."""
    table, mapping, authors = reading.table, reading.mapping, reading.header(*_AUTHOR_NAMES)
    if not authors or "study" in reading.choices or not {"study", "paper"} <= mapping.keys():
        return
    numbers, papers = (table.columns[mapping[field]] for field in ("study", "paper"))
    if is_export(table) or not all(text.isdigit() for text in numbers.texts):
        return
    studies = set(zip(papers, numbers, strict=True))
    cited: dict[str, str] = {}
    for paper, name in zip(papers, _with_years(reading, authors), strict=True):
        cited[paper] = cited.get(paper) or name
    if len(studies) > len(numbers.texts) and all(cited.values()):
        counts = Counter(paper for paper, _ in studies)
        labels = [
            f"{cited[paper]}, study {number}" if counts[paper] > 1 else cited[paper]
            for paper, number in zip(papers, numbers, strict=True)
        ]
        reading.table = table.with_columns({mapping["study"]: labels})
        reading.notes.append(f"The numbers in '{mapping['study']}' were labelled by '{authors}'.")


def follow_inclusion(reading: Reading) -> None:
    """A row with "no" under a header such as `Included in the analysis` is excluded."""
    table, mapping = reading.table, reading.mapping
    if "excluded" in reading.choices or is_export(table):
        return
    for header, column in table.columns.items():
        if not _INCLUSION.fullmatch(name_key(header)) or header in mapping.values():
            continue
        answers = {text.casefold() for text in column.texts if not is_unreported(text)}
        if answers & NO and answers & YES and answers <= YES | NO:
            own = mapping.setdefault("excluded", f"{header}: excluded")
            stated = reading.table.columns.get(own, [""] * len(table))
            reasons = [
                field_value("excluded", reason)
                or (f"{header}: {cell}" if cell.casefold() in NO else "")
                for reason, cell in zip(stated, column, strict=True)
            ]
            reading.table = reading.table.with_columns({own: reasons})
            text = f"The rows that '{header}' does not include are kept as excluded rows."
            reading.notes.append(Note(text, "To use them all, add `--column excluded=`."))
