"""A second table that describes the studies, such as their risk of bias, joined by their labels."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from evisynth.core.errors import EvisynthError, one_of
from evisynth.core.estimate import Estimate, Value
from evisynth.core.notes import Note
from evisynth.intake.cells import plain_name
from evisynth.intake.fields import FAULTY, FIELDS
from evisynth.intake.headers import COMPONENTS
from evisynth.intake.merge import with_known_names

# As choices of columns, which leave every one but the label's and the paper's a moderator.
ONLY_LABELS = dict.fromkeys((FIELDS | COMPONENTS.keys()) - {"study", "paper"}, "")

type _Key = tuple[str, str]  # a paper and a label, either of which may be empty


def described(
    stored: Mapping[int, Estimate], table: Sequence[Estimate]
) -> tuple[dict[int, Estimate], list[str]]:
    """The stored rows that the table describes, with its moderators, and notes on the others."""
    table = with_known_names(table, stored.values())
    by_key: dict[_Key, list[Estimate]] = defaultdict(list)
    for row in table:
        paper, label = plain_name(row.paper or ""), plain_name(row.study)
        by_key[paper, "" if label == paper else label].append(row)
    result, used = {}, set[int]()
    for key, row in stored.items():
        found = next(filter(None, (_of_year(by_key.get(k, ()), row) for k in _keys(row))), [])
        if found:
            used.update(map(id, found))
            result[key] = replace(row, moderators={**row.moderators, **_agreed(found)})
    if not result:
        raise EvisynthError(
            f"No stored study or paper has one of the file's labels, which are "
            f"{one_of(dict.fromkeys(row.study for row in table), 3)}.",
            "Name the column that matches them with `--column study=HEADER`.",
        )
    gaps = {
        "The file says nothing of": [row.study for key, row in stored.items() if key not in result],
        "Not stored, and so left out:": [row.study for row in table if id(row) not in used],
    }
    return result, [
        Note(f"{text} {one_of(dict.fromkeys(labels), 8)}.", kind="caution")
        for text, labels in gaps.items()
        if labels
    ]


def _keys(row: Estimate) -> list[_Key]:
    """From the most specific. A row that names no paper is a paper of its own."""
    label, paper = plain_name(row.study), plain_name(row.paper or row.study)
    dated = label + plain_name(str(row.year or "").removesuffix(".0"))
    return [(paper, label), ("", label), ("", dated), (paper, ""), ("", paper)]


def _of_year(candidates: Sequence[Estimate], row: Estimate) -> list[Estimate]:
    """One author's label may stand for studies of several years."""
    of_year = [other for other in candidates if other.year in (None, row.year)]
    return (
        of_year if row.year and (of_year or not any(map(str.isdigit, row.study))) else [*candidates]
    )


def _agreed(rows: Sequence[Estimate]) -> dict[str, Value]:
    values: dict[str, Value] = {}
    for row in rows:
        for name, value in row.moderators.items():
            if name.startswith(FAULTY):
                raise EvisynthError(
                    f"'{row.study}', {name.removeprefix(FAULTY)}: '{value}' cannot be read.",
                    "Mend the cell, or name the decimal mark with --decimal.",
                )
            if values.setdefault(name, value) != value:
                raise EvisynthError(
                    f"The file has several rows for '{row.study}', which differ in '{name}'.",
                    "Keep one row for each study, or choose them with --where.",
                )
    return values
