"""The same estimate, or the same participants, counted more than once."""

import re
import statistics
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence

from evisynth.core.estimate import ACROSS_PAPERS, Estimate
from evisynth.intake.checks.finding import Finding
from evisynth.intake.printed import rounding

_EXPERIMENT = re.compile(
    r"(.*?)(?:(?i:exp(?:eriment|t)?|study)|(?<![A-Z])E)[. _]*(\d+[a-z]?\b|\d+)"
)


_MEANINGFUL = re.compile(r"[^\W_]+|(?<!\w)-(?=\d)|(?<=\d)\W(?=\d)|\+")


def _groups(keys: Iterable[Hashable | None]) -> Iterator[tuple[int, ...]]:
    """The positions of each key that occurs more than once."""
    listed = list(keys)
    groups: dict[Hashable, list[int]] = {k: [] for k, n in Counter(listed).items() if k and n > 1}
    for position, key in enumerate(listed if groups else ()):
        if key in groups:
            groups[key].append(position)
    return map(tuple, groups.values())


def _letters(label: str) -> str:
    """Without the punctuation that does not belong to a number."""
    return "".join(_MEANINGFUL.findall(label.casefold())) or label


def entered_twice(rows: Sequence[Estimate], scale: str) -> Iterator[Finding]:
    for group in _groups((row.estimate, row.se) for row in rows):
        described = (
            (_letters(rows[i].study), rows[i].sample, *sorted(rows[i].moderators.items()))
            for i in group
        )
        for twins in _groups(described):
            reason = f"it is there {len(twins)} times, with the same figures. Remove the copies."
            yield Finding("duplicate", tuple(group[i] for i in twins), reason)


def same_figures(rows: Sequence[Estimate], scale: str) -> Iterator[Finding]:
    """Under different labels, where rounding makes a coincidence unlikely."""
    if len(rows) < 2:
        return
    pairs, typical = len(rows) * (len(rows) - 1) / 2, statistics.median(row.se for row in rows)
    distinct = {(abs(row.estimate), row.se) for row in rows}
    near_misses = len(distinct) - len({size for size, _ in distinct})
    for group in _groups((abs(row.estimate), row.se) for row in rows):
        row = rows[group[0]]
        # The share of the usual range that each rounded figure stands for.
        chance = rounding(row.estimate) / typical * min(1, 2 * rounding(row.se) / typical)
        if rounding(row.se) < 1e-5 * row.se:  # computed, maybe from the estimate and a common n
            chance = max(chance, 0.1 * near_misses / pairs)
        is_counted = row.reported.keys() & {"events", "events1"}  # small counts recur
        if row.estimate and not is_counted and pairs * chance < 0.02:
            reason = (
                f"each has an estimate of size {abs(row.estimate):g} and an SE of {row.se:g}, "
                "which is unlikely by chance. One experiment may have been entered twice."
            )
            yield Finding("duplicate", group, reason)


def _experiment(row: Estimate) -> Hashable | None:
    """What is known about who took part, where no sample is declared."""
    if row.sample is not None or row.subjects is None:
        return None
    named = _EXPERIMENT.match(row.study)
    paper = row.paper or row.citation or (named and _letters(named[1]))
    return (paper, named and named[2], row.subjects) if paper else None


def undeclared_samples(rows: Sequence[Estimate], scale: str) -> Iterator[Finding]:
    alike = ((row.paper, _letters(row.study)) if row.sample is None else None for row in rows)
    for keys, why in (
        (alike, "their labels differ only in letter case, spaces or punctuation"),
        (map(_experiment, rows), "they are from one paper and have the same number of subjects"),
    ):
        for group in _groups(keys):
            if len({rows[i].sample_key for i in group}) > 1:
                reason = (
                    f"{why}, yet they count as independent. If the participants were the same, "
                    "give them one sample; if not, give each its own."
                )
                yield Finding("shared-sample", group, reason)


def samples_across_papers(rows: Sequence[Estimate], scale: str) -> Iterator[Finding]:
    for group in _groups(row.sample for row in rows):
        name = rows[group[0]].sample or ""
        keys = {rows[i].sample_key for i in group}
        if len(keys) > 1 and (len(name) > 5 or any(paper == "" for paper, _ in keys)):
            reason = (
                f"the sample '{name}' is named under different papers, and so counts as different "
                f"participants. If they were the same, name it '{ACROSS_PAPERS}{name}'."
            )
            yield Finding("shared-sample", group, reason)
