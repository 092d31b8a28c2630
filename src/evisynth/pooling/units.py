"""The rows that are pooled, and codes for groups of them."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from evisynth.core.arrays import Ints
from evisynth.core.estimate import Estimate
from evisynth.core.text import folded


@dataclass(frozen=True, slots=True)
class Unit:
    """One row of the meta-analysis, as reported: an estimate, or one sample's combined."""

    members: tuple[Estimate, ...]
    estimate: float
    se: float
    outcome: str = ""  # where a study has several

    @property
    def label(self) -> str:
        if self.outcome:
            return f"{self.members[0].study} ({self.outcome})"
        if len(self.members) == 1:
            return self.members[0].study
        return " + ".join(dict.fromkeys(member.study for member in self.members))


def joined(words: Iterable[str], by: str = "and") -> str:
    *first, last = [*words] or [""]
    return f"{', '.join(first)} {by} {last}" if first else last


def codes(keys: Iterable[Hashable]) -> Ints:
    """Equal keys get equal numbers, in the order in which they first appear."""
    seen: dict[Hashable, int] = {}
    return np.array([seen.setdefault(key, len(seen)) for key in keys], dtype=np.intp)


def group_codes(estimates: Sequence[Estimate], column: str) -> Ints:
    """An estimate with no value in the column forms a group with the rest of its sample."""
    return codes(
        row.sample_key if (value := row.column(column)) is None else folded(value)
        for row in estimates
    )


def linked(*groupings: Ints) -> Ints:
    """The smallest groups that split none of these."""
    first = np.arange(len(groupings[0]))
    while True:
        before = first
        for groups in groupings:
            lowest = np.full(len(first), len(first))
            np.minimum.at(lowest, groups, first)
            first = first[lowest[groups]]
        if (first == before).all():
            return np.unique(first, return_inverse=True)[1]


def firsts(groups: Ints) -> Ints:
    """The first row of each group."""
    return np.unique(groups, return_index=True)[1]
