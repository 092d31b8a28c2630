"""References from BibTeX or RIS, as text for a reader, and back as BibTeX.

A reference is a mapping of BibTeX's field names to plain text, with its `type` and `key`.
Abstracts, private notes and paths to files are left behind.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from evisynth.core.errors import EvisynthError
from evisynth.intake.cells import tidy
from evisynth.intake.files import check_file, text_of

type Reference = Mapping[str, str]

DOI = re.compile(r"10\.\d{4,9}/[^\s\"]*[^\s\".,;]")
_MAX_LINES = 1_000_000
_TEXTS = ("title", "journal", "booktitle", "volume", "number", "pages", "publisher", "school")
_RIS_TYPES = {"JOUR": "article", "BOOK": "book", "CHAP": "incollection", "THES": "phdthesis"}
_RIS_TYPES |= {"CONF": "inproceedings", "CPAPER": "inproceedings"}


def read_references(path: Path, encoding: str | None) -> list[Reference]:
    check_file(path)
    text = text_of(path, encoding, _MAX_LINES)().read()
    text = "\n".join(tidy(text.replace("\0", "")).splitlines())
    text = re.sub(r"(?m)^([A-Z][A-Z0-9])  [–—−]", r"\1  -", text)  # a word processor's dashes
    is_ris = re.search(r"^TY  - ", text, re.MULTILINE)
    found = [_tidied(entry) for entry in (_from_ris if is_ris else _from_bibtex)(text, path)]
    if not found:
        raise EvisynthError(
            f"'{path}' holds no references.", "Export them from your library as BibTeX or RIS."
        )
    return _with_distinct_keys(found) if is_ris else found


def _with_distinct_keys(references: list[Reference]) -> list[Reference]:
    """Keys that were made from an author and a year recur. They are numbered, to be chosen by."""
    counts, seen = Counter(one.get("key") for one in references), Counter[str]()
    for i, one in enumerate(references):
        if (key := one.get("key")) and counts[key] > 1:
            seen[key] += 1
            references[i] = {**one, "key": f"{key}-{seen[key]}"}
    return references


def _from_bibtex(text: str, path: Path) -> Iterator[dict[str, str]]:
    from pybtex import errors
    from pybtex.database import parse_string
    from pybtex.database.input.bibtex import UndefinedMacro
    from pybtex.richtext import Text

    def decoded(latex: str) -> str:
        return str(Text.from_latex(re.sub(r"(?<!\\)%", r"\\%", latex)).render_as("text"))

    def name(person: Any) -> str:
        last = " ".join([*person.prelast_names, *person.last_names])
        first = " ".join([*person.first_names, *person.middle_names])
        return decoded(f"{last}, {first}" if first else last)

    with errors.capture() as faults:
        entries = parse_string(text, "bibtex").entries
    for fault in faults:
        if not isinstance(fault, UndefinedMacro):  # such as `month = June`
            raise EvisynthError(f"'{path}' is not sound BibTeX: {fault}.", "Correct that entry.")
    for key, entry in entries.items():
        fields = {field.lower(): value for field, value in entry.fields.items()}
        fields = {"journal": fields.get("journaltitle", "")} | fields
        yield {
            "type": entry.type,
            "key": key,
            "author": " and ".join(map(name, entry.persons.get("author", ()))),
            "year": fields.get("year") or fields.get("date", ""),
            **{field: decoded(fields[field]) for field in _TEXTS if field in fields},
            "doi": re.sub(r"[\\{}]", "", fields.get("doi") or fields.get("url", "")),
        }


def _from_ris(text: str, path: Path) -> Iterator[dict[str, str]]:
    import rispy

    for entry in rispy.loads(f"{text}\n", skip_unknown_tags=True):

        def first(*names: str, entry: Mapping[str, Any] = entry) -> Any:
            return next((entry[name] for name in names if entry.get(name)), "")

        kind = _RIS_TYPES.get(entry["type_of_reference"], "misc")
        within = first("journal_name", "secondary_title", "alternate_title3", "alternate_title1")
        yield {
            "type": kind,
            "key": first("id"),
            "author": " and ".join(map(_surname_first, first("authors", "first_authors"))),
            "year": first("year", "publication_year", "date"),
            "title": first("title", "primary_title"),
            "journal" if kind in ("article", "misc") else "booktitle": within,
            "volume": first("volume"),
            "number": first("number"),
            "pages": "–".join(filter(None, [first("start_page"), first("end_page")])),
            "publisher": first("publisher"),
            "doi": first("doi") or " ".join(first("urls")),
        }


def _surname_first(name: str) -> str:
    """PubMed and Embase put the initials last, with no comma: `Elm AB` or `Elm A.B.`."""
    last, _, initials = name.strip().rpartition(" ")
    bare = initials.replace(".", "").replace("-", "")
    if last and "," not in name and bare.isalpha() and bare.isupper() and len(bare) <= 4:
        return f"{last}, {' '.join(f'{letter}.' for letter in bare)}"
    return name


def _tidied(entry: dict[str, str]) -> Reference:
    entry = {name: " ".join(text.split()) for name, text in entry.items()}
    year, doi = re.search(r"\d{4}", entry["year"]), DOI.search(entry["doi"])
    entry |= {"year": year[0] if year else entry["year"], "doi": doi[0] if doi else ""}
    entry["pages"] = re.sub(r"\s*-+\s*", "–", entry.get("pages", ""))
    entry["key"] = entry["key"] or letters(surname(entry)) + letters(entry["year"])
    return {name: text for name, text in entry.items() if text}


def letters(text: str) -> str:
    """Without accents, case or punctuation: `Jäger (2020)` is `jager2020`."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", text).casefold()))


def surname(reference: Reference) -> str:
    return reference.get("author", "").split(" and ")[0].partition(",")[0]


def citation_text(reference: Reference) -> str:
    """In APA's order."""

    def short(author: str) -> str:
        last, _, first = author.partition(", ")
        initials = re.sub(r"(\w)[^\s.-]*\.?", r"\1.", first)
        return f"{last}, {initials}" if initials else last

    get = reference.get
    *others, last = map(short, get("author", "").split(" and "))
    authors = f"{', '.join(others)}, & {last}" if others else last
    authors = authors.replace("& others", "et al.")
    issue = get("volume", "") + (f"({get('number')})" if get("number") else "")
    within = get("journal") or (get("booktitle") and f"In {get('booktitle')}")
    parts = [
        f"{authors} ({get('year', 'n.d.')})".strip(),
        get("title"),
        ", ".join(filter(None, [within, issue, get("pages")])),
        None if get("journal") else get("publisher") or get("school"),
    ]
    text = " ".join(part if part[-1] in ".?!" else f"{part}." for part in parts if part)
    return f"{text} https://doi.org/{get('doi')}" if get("doi") else text


def bibtex(references: Iterable[Reference]) -> str:
    """Text stays text: nothing in a field can act as a LaTeX command."""
    entries: dict[str, str] = {}
    for reference in references:
        key = re.sub(r"[^\w:.-]", "", reference.get("key", "")) or "reference"
        while key in entries:
            key += "a"
        fields = "".join(
            f",\n  {name} = {{{_field(name, text)}}}"
            for name, text in reference.items()
            if name in (*_TEXTS, "author", "year", "doi", "note")
        )
        entries[key] = f"@{letters(reference.get('type', '')) or 'misc'}{{{key}{fields}\n}}\n"
    return "\n".join(entries.values())


def _field(name: str, text: str) -> str:
    text = re.sub(r"[\\{}]", "", text)
    if name == "doi":
        return text
    text = re.sub(r"[&%$#_]", r"\\\g<0>", text).replace("–", "--")
    text = re.sub(r"[~^]", r"\\\g<0>{}", text)
    if name == "author":  # a name with no comma is an institution's
        names = text.split(" and ")
        return " and ".join(n if "," in n or n == "others" else f"{{{n}}}" for n in names)
    return f"{{{text}}}" if name == "title" else text  # which keeps its capitals
