"""The `references` command: linking papers to a bibliography, and writing theirs."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from evisynth.commands.common.command import command
from evisynth.commands.common.result import Result
from evisynth.commands.common.sources import store_path
from evisynth.commands.records.transaction import write
from evisynth.commands.report.options import ReferencesOptions, assignments
from evisynth.core.errors import EvisynthError, one_of
from evisynth.core.estimate import Estimate
from evisynth.core.notes import Note
from evisynth.core.text import find_name
from evisynth.intake import bibliography
from evisynth.intake.bibliography import DOI, Reference, letters, surname
from evisynth.render.blocks import Block, Quantities, Section, Text
from evisynth.render.files import write_file
from evisynth.render.numbers import counted
from evisynth.store.reading import reading


@dataclass(frozen=True)
class Paper:
    paper: str
    key: str | None
    doi: str | None
    citation: str | None
    study: str  # one of its labels

    @property
    def name(self) -> str:
        return f"{self.paper} ({self.study})" if self.paper.split()[0].isdigit() else self.paper


@dataclass(frozen=True, kw_only=True)
class References(Result):
    effect: str
    papers: tuple[Paper, ...]
    change: int | None
    path: str | None

    frame_key = "papers"

    def view(self) -> Section:
        linked = sum(paper.key is not None for paper in self.papers)
        blocks: list[Block] = [
            Text(f"Linked to a reference: {linked:,} of {counted(len(self.papers), 'paper')}."),
            Quantities([(one.name, one.citation or "none") for one in self.papers]),
            *([Text(f"Wrote {self.path}")] if self.path else []),
        ]
        return Section(f"References of {self.effect}", blocks)


@command(ReferencesOptions)
def references(options: ReferencesOptions) -> References:
    if options.link and options.file is None:
        raise EvisynthError("There is no bibliography to link to.", "Give its file too.")
    notes: list[str] = []
    change = None if options.file is None else _link(options, Path(options.file), notes)
    with reading(store_path(options.db)) as store:
        collection = store.collection(options.effect)
    papers = {
        name: max(rows, key=lambda row: (bool(row.reference), bool(row.citation)))
        for name, rows in _by_paper(collection.estimates).items()
    }
    if options.output:
        entries = (_entry(name, row) for name, row in papers.items())
        text = bibliography.bibtex(filter(None, entries))
        write_file(Path(options.output), text.encode(), overwrite=options.overwrite)
    return References(
        effect=collection.effect.name,
        papers=tuple(
            Paper(name, row.reference.get("key"), row.reference.get("doi"), cited(row), row.study)
            for name, row in papers.items()
        ),
        change=change,
        path=str(options.output) if options.output else None,
        notes=tuple(notes),
    )


def cited(row: Estimate) -> str | None:
    return bibliography.citation_text(row.reference) if row.reference else row.citation


def _entry(paper: str, row: Estimate) -> Reference | None:
    typed = {"key": letters(paper), "note": row.citation} if row.citation else None
    return row.reference or typed


def _by_paper(rows: Iterable[Estimate]) -> dict[str, list[Estimate]]:
    papers: dict[str, list[Estimate]] = {}
    for row in rows:
        papers.setdefault(_paper(row), []).append(row)
    return papers


def _paper(row: Estimate) -> str:
    """A label with no year may stand for several papers, which the column of years tells apart."""
    name = row.paper or row.study
    has_year = not row.year or re.search(r"\d{4}", name)
    return name if has_year else f"{name} {str(row.year).removesuffix('.0')}"


def _link(options: ReferencesOptions, path: Path, notes: list[str]) -> int | None:
    entries = bibliography.read_references(path, options.encoding)
    keyed = {entry["key"]: entry for entry in entries if "key" in entry}
    with write(options.db) as store:
        key, _ = store.effect(options.effect)
        rows = store.estimates(key)
        papers = _by_paper(rows.values())
        chosen = {
            find_name(paper, papers, "--link", "paper"): keyed[
                find_name(to, keyed, "--link", "key")
            ]
            for paper, to in assignments(options.link, "link").items()
        }
        undecided = set()
        for name, own in papers.items():
            found = [] if name in chosen else _candidates(name, own, entries)
            if len(found) == 1:
                chosen[name] = found[0]
            elif found and not own[0].reference:
                undecided.add(name)
                keys = one_of(entry.get("key") for entry in found)
                text = f"'{name}' was not linked, since it could be any of {keys}."
                notes.append(Note(text, "Choose with {option} PAPER=KEY.", option="link"))
        if missed := [
            n
            for n, own in papers.items()
            if n not in undecided | chosen.keys() and not own[0].reference
        ]:
            text = f"No entry was found for {one_of(missed)}."
            notes.append(Note(text, "Name one with {option} PAPER=KEY.", option="link"))
        new = {
            row_id: replace(row, reference=chosen[_paper(row)])
            for row_id, row in rows.items()
            if chosen.get(_paper(row), row.reference) != row.reference
        }
        if not new:
            return None
        change = store.change("references", key, f"Linked papers to '{path.name}'.")
        change.replace_estimates(new)
    return change.id


def _candidates(name: str, rows: Sequence[Estimate], entries: list[Reference]) -> list[Reference]:
    """By DOI, or else by key, or else by first author and year."""
    texts = (str(text) for row in rows for text in (row.citation, *row.moderators.values()))
    dois = {doi.casefold() for text in texts for doi in DOI.findall(text)}
    if same := [entry for entry in entries if entry.get("doi", "").casefold() in dois]:
        return same[:1] if len(dois) == 1 else same
    by_key = [entry for entry in entries if letters(entry.get("key", "")) == letters(name)]
    by_label = _by_author(f"{rows[0].study} {rows[0].year or ''}", entries)
    if name.split()[0].isdigit():  # a paper's number is a key only by chance
        return by_label
    return by_key or _by_author(name, entries) or by_label


def _by_author(name: str, entries: list[Reference]) -> list[Reference]:
    words = [letters(word) for word in re.findall(r"[^\W\d_]+|\d+", name)]
    starts = {"".join(words[:n]) for n in range(1, len(words) + 1)}
    return [
        entry
        for entry in entries
        if letters(surname(entry)) in starts and entry.get("year") in words
    ]
