"""What is known about one effect: its estimates and the models' predictions.

A keyword-only field with a default needs no other code: the store, collections, exported tables,
merges and frozen analyses carry it (see structure.py).
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cache
from typing import Literal

from evisynth.core.components import VarianceComponents
from evisynth.core.text import folded

Value = str | float

# A sample's name holds within its paper, unless it starts with this.
ACROSS_PAPERS = "shared:"

OWN_COLUMNS = ("study", "paper", "sample", "subjects", "items", "baseline", "estimate", "se")

YEAR_NAMES = (  # by their letters alone
    *(f"{of}{year}" for year in ("year", "yr") for of in ("", "study", "pub", "publication")),
    *("yearofstudy", "yearofpublication", "yearpublished", "publicationdate", "pubdate", "py"),
    *("jahr", "jaar", "año", "ano", "anno", "année", "annee", "年份", "年"),
)


@cache
def is_year(name: str) -> bool:
    return "".join(filter(str.isalnum, name.casefold())) in YEAR_NAMES


@dataclass(frozen=True, slots=True)
class Effect:
    """One research question."""

    name: str
    scale: str
    contrast: str | None = None
    question: str | None = None
    _: KW_ONLY
    flow: Mapping[str, int] = field(default_factory=dict)  # the counts of a review's search


@dataclass(frozen=True, slots=True)
class Fitted:
    """The trials and the model that an estimate was fitted from."""

    file: str | None = None  # its name, without the folders
    sha256: str | None = None
    where: tuple[str, ...] = ()
    exclusions: tuple[str, ...] = ()
    formula: str | None = None
    region: str | None = None
    measure: str | None = None
    participants: str | None = None  # a hash that is equal for the same people


@dataclass(frozen=True, slots=True)
class Estimate:
    """One study's full difference between two conditions, on its effect's scale."""

    study: str
    estimate: float
    se: float
    paper: str | None = None
    citation: str | None = None
    sample: str | None = None
    baseline: float | None = None
    subjects: int | None = None
    items: int | None = None
    moderators: Mapping[str, Value] = field(default_factory=dict)
    components: VarianceComponents | None = None
    reported: Mapping[str, Value] = field(default_factory=dict)  # the figures as printed
    location: str | None = None  # their page or table
    coding: float = 0.5  # their ± contrast coding
    reversed: bool = False  # they were printed under the opposite contrast
    imputed: bool = False
    bound: bool = False  # the SE is an upper bound
    note: str | None = None
    excluded: str | None = None  # the reason
    _: KW_ONLY
    design: Literal["within", "between"] | None = None  # subjects, for the two conditions
    conditions: int | None = None  # of the whole experiment
    trials: float | None = None  # for each subject and condition
    outcome: Literal["continuous", "binary", "ordinal"] | None = None
    probability: float | None = None  # for a typical subject, midway between the conditions
    thresholds: tuple[float, ...] = ()  # of an ordinal model, at the centre of the design
    fitted: Fitted | None = None
    reference: Mapping[str, str] = field(default_factory=dict)  # its paper's, by BibTeX's fields

    @property
    def is_incomplete(self) -> bool:
        """Its figures are missing: the estimate and SE are infinite, and it is excluded."""
        return self.se == math.inf

    @property
    def year(self) -> Value | None:
        return next((v for name, v in self.moderators.items() if is_year(name)), None)

    @property
    def sample_key(self) -> tuple[str, ...]:
        """Equal for estimates from the same participants: (paper, sample or else label).

        Names such as "1" and "Exp. 1" recur from paper to paper, so they hold only within one.
        Letter case and spacing do not count.
        """
        name = folded(self.study if self.sample is None else self.sample)
        return ("" if name.startswith(ACROSS_PAPERS) else folded(self.paper or ""), name)

    def column(self, name: str) -> Value | None:
        """A field or moderator, by a name that `Collection.column_names` lists."""
        own: Value | None = getattr(self, name) if name in OWN_COLUMNS else None
        return self.moderators.get(name) if own is None else own


@dataclass(frozen=True, slots=True)
class Prediction:
    """A model's predicted range; where it gave samples, their central 95%."""

    model: str
    unit: str
    lower: float
    upper: float
    samples: tuple[float, ...] = ()
    tuned_on: tuple[str, ...] = ()  # study labels
    citation: str | None = None
    _: KW_ONLY
    where: tuple[str, ...] = ()  # the subset of studies that it holds for
    by_study: Mapping[str, tuple[float, float]] = field(default_factory=dict)  # a range by label

    @property
    def key(self) -> tuple[str, ...]:
        """What names it within an effect: its model and its subset."""
        return folded(self.model), *sorted(map(folded, self.where))

    def relabelled(self, labels: Mapping[str, Iterable[str]]) -> "Prediction":
        """`labels` gives, for a study's old label, those that its rows have now."""
        tuned_on = (new for old in self.tuned_on for new in labels.get(old, [old]))
        by_study = {new: v for old, v in self.by_study.items() for new in labels.get(old, [old])}
        return replace(self, tuned_on=tuple(dict.fromkeys(tuned_on)), by_study=by_study)


@dataclass(frozen=True)
class Collection:
    """An effect with all its evidence, excluded estimates too. Every analysis starts from one."""

    effect: Effect
    estimates: tuple[Estimate, ...]
    predictions: tuple[Prediction, ...] = ()

    @property
    def included(self) -> tuple[Estimate, ...]:
        return tuple(row for row in self.estimates if row.excluded is None)

    def with_years_apart(self) -> "Collection":
        """Where only a label joins rows of different years, each year is a sample of its own."""
        return self._declaring(
            lambda row: f"{row.study} {str(row.year).removesuffix('.0')}" if row.year else None
        )

    def with_years_together(self) -> "Collection":
        """Declares such rows to be one sample, as analyses of format 1 took them."""
        return self._declaring(lambda row: row.study)

    def _declaring(self, sample_of: Callable[[Estimate], str | None]) -> "Collection":
        names = {name for name in self.moderator_names if is_year(name)}
        if not names or len({folded(row.study) for row in self.estimates}) == len(self.estimates):
            return self
        years = defaultdict(set)
        for row in self.estimates:
            if row.sample is None and row.year:
                years[row.sample_key].add(row.year)
        mixed = {key for key, found in years.items() if len(found) > 1}
        rows = (
            replace(row, sample=sample_of(row))
            if not row.sample and row.sample_key in mixed
            else row
            for row in self.estimates
        )
        return replace(self, estimates=tuple(rows)) if mixed else self

    def with_samples_of(self, labels: Iterable[str]) -> list[Estimate]:
        """The rows with these labels, and all others from the same participants."""
        wanted = set(labels)
        samples = {row.sample_key for row in self.estimates if row.study in wanted}
        return [row for row in self.estimates if samples and row.sample_key in samples]

    @property
    def moderator_names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for row in self.estimates for name in row.moderators))

    @property
    def column_names(self) -> tuple[str, ...]:
        return OWN_COLUMNS + self.moderator_names
