"""Ratings of the risk of bias, which are moderators that are named and worded as such."""

import re
import unicodedata
from typing import Literal

from evisynth.core.estimate import Collection, Estimate
from evisynth.core.text import folded

type Rating = Literal["low", "no information", "some concerns", "high", "critical"]

# From best to worst, each with the words of RoB 1, RoB 2 and ROBINS-I for it.
RATINGS: dict[Rating, tuple[str, ...]] = {
    "low": ("low", "l"),
    "no information": ("no information", "ni"),
    "some concerns": ("some concerns", "some concern", "some", "sc", "unclear", "u", "moderate"),
    "high": ("high", "h", "serious"),
    "critical": ("critical", "very high"),
}
_PREFIX = re.compile(r"(rob2?|risk[\W_]*of[\W_]*bias)([\W_]+|$)", re.IGNORECASE)
DOMAIN_NUMBER = re.compile(r"d[1-7](?![^\W_])", re.IGNORECASE)  # as in `D1` and `D1_randomization`
_BIAS = re.compile(r"(?<![a-z])bias(?![a-z])")
# The tools' own words for their domains, which other moderators may have too.
_TOOLS_WORD = re.compile(
    r"overall|randomi[sz]|deviation|mis+ing|outcome data|measurement|selecti|report|sequence"
    r"|allocation|blinding|attrition|confounding|classification"
)


def rating(value: object) -> Rating | None:
    text = unicodedata.normalize("NFKC", str(value)).replace("_", " ").rstrip(".*†")
    word = re.sub(r" risk( of bias)?$", "", folded(text))
    return next((name for name, words in RATINGS.items() if word in words), None)


def _words(column: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z][a-z])|_", " ", column).strip()


def _says_bias(column: str) -> bool:
    return any(
        [_PREFIX.match(column), DOMAIN_NUMBER.match(column), _BIAS.search(folded(_words(column)))]
    )


def is_domain(column: str) -> bool:
    """Whether a column of this name may hold ratings."""
    return _says_bias(column) or _TOOLS_WORD.search(folded(_words(column))) is not None


def domains(collection: Collection) -> dict[str, str]:
    """Each domain's column by its name for a reader. The overall rating's name is "Overall"."""

    def is_rated(column: str) -> bool:
        values = [
            row.moderators[column] for row in collection.estimates if column in row.moderators
        ]
        share = 0.25 if _says_bias(column) else 0.5
        return sum(rating(value) is not None for value in values) > share * len(values)

    columns = [name for name in collection.moderator_names if is_domain(name) and is_rated(name)]
    # "Attrition: high" on its own is a moderator like any other.
    if sum(not _says_bias(name) for name in columns) < 3:
        marked = list(filter(_says_bias, columns))
        columns = marked + [name for name in columns if marked and folded(name) == "overall"]
    return {_readable(column): column for column in columns}


def _readable(column: str) -> str:
    prefix = _PREFIX.match(column)
    name = _words(column[prefix.end() if prefix else 0 :])
    return (
        "Overall" if not name or folded(name).startswith("overall") else name[0].upper() + name[1:]
    )


def ratings_of(row: Estimate, columns: dict[str, str]) -> dict[str, Rating]:
    """Where no overall rating is stated, it is the worst of the domains'. It comes last."""
    found = {name: rating(row.moderators.get(column)) for name, column in columns.items()}
    overall = found.pop("Overall", None)
    rated = {name: one or "no information" for name, one in found.items()}
    order = list(RATINGS)
    worst = max(rated.values(), key=order.index, default=order[1])
    return rated | {"Overall": overall or worst}
