"""How far two coders' tables of the same papers agree."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from evisynth.core.arrays import Floats
from evisynth.core.estimate import Estimate
from evisynth.core.text import folded, same_value
from evisynth.evidence.risk_of_bias import DOMAIN_NUMBER, is_domain, rating
from evisynth.intake.cells import plain_name
from evisynth.intake.entry import LACKING
from evisynth.intake.fields import FAULTY, FIGURES
from evisynth.intake.sharing.three_way import fields

type Coded = dict[str, Any]

_FREE_TEXT = ("study", "citation", "location", "note", "fitted")
_CODER = re.compile(
    r"(coder|rater|reviewer|extractor|assessor)(id|name|initials)?|(coded|extracted)by"
)
_APART = 1e6  # the cost of a pair that is none
_FLAGS = ("reversed", "imputed", "bound")


def coded(row: Estimate) -> Coded:
    """What a coder decided, by field. Of an exclusion, that is the decision and not its wording."""
    values = {}
    for (field, *rest), value in fields(row).items():
        if field == "moderators":
            name = " ".join(rest)
            if domain := DOMAIN_NUMBER.match(name):
                name = domain[0].upper()
            if name.startswith(FAULTY):  # as it was typed, beside the other coder's figure
                name = name.removeprefix(FAULTY)
                name = f"reported {name}" if name in FIGURES else name
            values[name] = rating(value) or value if is_domain(name) else value
        elif field == "paper":
            values[field] = plain_name(value)
        elif field not in _FREE_TEXT and not "".join(rest).startswith(FAULTY):
            values[" ".join([field, *rest])] = str(value) if isinstance(value, list) else value
    if row.is_incomplete and row.reported.keys() <= {"estimate", "se"}:
        for name in ("estimate", "se"):  # in a complete row, these have no printed form apart
            if f"reported {name}" in values:
                values[name] = values.pop(f"reported {name}")
    values |= {name: "yes" if getattr(row, name) else "no" for name in _FLAGS}
    values["excluded"] = "no" if (row.excluded or LACKING).startswith(LACKING) else "yes"
    return values


def codings_of(*sides: Sequence[Estimate]) -> list[list[Coded]]:
    """Each coder's rows, with a column under one name however they spelt it."""
    codings = [list(map(coded, rows)) for rows in sides]
    spellings: dict[str, str] = {}
    names = {
        name: spellings.setdefault("".join(filter(str.isalnum, name.casefold())), name)
        for name in dict.fromkeys(name for rows in codings for row in rows for name in row)
        if not _CODER.fullmatch(plain_name(name))
    }
    return [
        [{names[k]: v for k, v in row.items() if k in names} for row in rows] for rows in codings
    ]


def category(value: object) -> str:
    """Text without its letter case, stray spaces and punctuation."""
    return folded(re.sub(r"[.,;](?!\d)", " ", str(value)))


def agree(one: Any, other: Any, tolerance: float) -> bool:
    if one == other or one is None or other is None:
        return bool(one == other)
    if isinstance(one, str) or isinstance(other, str):
        return same_value(one, other) or category(one) == category(other)
    return math.isclose(one, other, rel_tol=max(tolerance, 1e-9))


def paired(
    first: Sequence[Estimate], second: Sequence[Estimate], codings: Sequence[Sequence[Coded]]
) -> list[tuple[int, int]]:
    """Positions of rows with the same label, or else the same paper. The most alike go together."""
    papers = {plain_name(row.paper) for row in first if row.paper}
    by_paper = papers & {plain_name(row.paper) for row in second if row.paper}
    pairs: list[tuple[int, int]] = []
    for field in ("study", "paper"):
        groups: dict[str, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
        for side, rows in enumerate((first, second)):
            taken = {pair[side] for pair in pairs}
            for n, row in enumerate(rows):
                if n not in taken and (name := getattr(row, field)):
                    groups[plain_name(name)][side].append(n)
        for ones, others in filter(all, groups.values()):
            left = [_Facts.of(codings[0][i]) for i in ones]
            right = [_Facts.of(codings[1][j]) for j in others]
            costs = np.array([[_cost(a, b, by_paper) for b in right] for a in left])
            pairs += [(ones[i], others[j]) for i, j in _cheapest(costs) if costs[i, j] < _APART]
    return sorted(pairs)


def _cheapest(costs: Floats) -> Iterable[tuple[int, int]]:
    if costs.size == 1:
        return [(0, 0)]
    from scipy.optimize import linear_sum_assignment  # slow to load

    return zip(*linear_sum_assignment(costs), strict=True)


class _Facts(NamedTuple):
    """A row as sets, since each is held against every other of its label."""

    paper: str | None
    names: set[str]
    values: set[tuple[str, object]]

    @staticmethod
    def of(row: Coded) -> "_Facts":
        values = {(k, category(v) if isinstance(v, str) else v) for k, v in row.items()}
        return _Facts(row.get("paper"), set(row), values)


def _cost(one: _Facts, other: _Facts, papers: set[str]) -> float:
    """The fields that differ. `E1` of one paper is not `E1` of another, if both know both."""
    if one.paper != other.paper and one.paper in papers and other.paper in papers:
        return _APART
    return len(one.names | other.names) - len(one.values & other.values)


def cohens_kappa(pairs: Sequence[tuple[object, object]]) -> float | None:
    """None where chance alone gives full agreement."""
    first, second = (Counter(side) for side in zip(*pairs, strict=True))
    chance = sum(first[category] * second[category] for category in first) / len(pairs) ** 2
    observed = sum(one == other for one, other in pairs) / len(pairs)
    return None if chance == 1 else (observed - chance) / (1 - chance)


def intraclass_correlation(pairs: Sequence[tuple[float, float]]) -> float | None:
    """ICC(2,1): the absolute agreement of single ratings, with rows and coders random."""
    if (n := len(pairs)) < 3:
        return None
    first, second = np.array(pairs, dtype=float).T
    # With two coders, the mean squares are those of the rows' sums and differences.
    rows, error = np.var(first + second, ddof=1) / 2, np.var(first - second, ddof=1) / 2
    coders = n * np.mean(first - second) ** 2 / 2
    total = rows + error + 2 * (coders - error) / n
    return float((rows - error) / total) if total > 0 else None
