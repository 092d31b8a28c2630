"""The result of a logistic or cumulative-logit model: its probabilities, data and checks."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from evisynth.commands.fit.fit_result import Fit
from evisynth.commands.fit.result_parts import Tested
from evisynth.core.arrays import Floats
from evisynth.core.plain import NOT_IN_JSON
from evisynth.core.summary import Coefficient, Summary
from evisynth.render.blocks import Block, Cell, Figure, Quantities, Section, Table
from evisynth.render.figures.categories import calibration, proportions, ratings
from evisynth.render.figures.trials import own_effects
from evisynth.render.numbers import count, interval, number, p_text, percent

if TYPE_CHECKING:
    from evisynth.mixed.generalised.natural import ShapeTest

_MODEL = (
    "The model adds the conditions' effects, and each subject's and item's own, on the log-odds "
    "scale. Its 95% intervals and p values come from the likelihood ratio, read as a t on "
    "Satterthwaite's degrees of freedom, so they need not be symmetric, and t is not the estimate "
    "over its SE. A typical subject and item have random effects of 0. The average over all "
    "subjects and items lies nearer the middle of the scale, and is what the raw data show."
)
_DATA = (
    "Look at the data before trusting a model of them. A few subjects or items can carry a "
    "difference by themselves, above all near ceiling. The by-subject and by-item effects are "
    "plain differences of means, not the model's shrunken estimates."
)
_CHECKS = (
    "Each trial is predicted from all the others, and trials with similar predictions are grouped. "
    "If the model is right, about 19 groups in 20 lie inside the band. Subjects who always give "
    "the same response stay in the model, but say little about the effect."
)


@dataclass(frozen=True)
class Natural:
    """The effect for a typical subject and item, as a difference in probability or mean rating."""

    unit: str
    effect: Summary
    compared: Sequence[float] | None  # the two values whose difference it is
    odds_ratio: Summary


@dataclass(frozen=True)
class CellShares:
    """One condition's responses, and the model's probability of each category."""

    condition: str
    n: int
    mean: float
    counts: Sequence[int]
    typical: Sequence[float]  # for a subject and an item whose random effects are 0
    average: Sequence[float]  # over all subjects and items


@dataclass(frozen=True)
class Calibration:
    """Mean responses in groups of trials, and how far chance alone takes them from prediction."""

    predicted: Sequence[float]
    observed: Sequence[float]
    margins: Sequence[float]


@dataclass(frozen=True)
class Picture:
    by_subject: Sequence[Floats]  # mean responses in each condition
    own_effects: Mapping[str, Sequence[float]]


@dataclass(frozen=True, kw_only=True)
class CategoricalResult(Fit):
    response: str
    categories: Sequence[str]  # from lowest to highest
    success: str | None  # of a binary response
    thresholds: Sequence[Coefficient]  # of an ordinal one
    penalised: bool
    natural: Natural | None
    conditions: Sequence[CellShares]
    uniform: Mapping[str, int]  # the subjects and the items with one response throughout
    shape: "ShapeTest | None"
    calibration: Calibration
    picture: Picture = field(metadata=NOT_IN_JSON)

    @property
    def explanation(self) -> str:
        return _MODEL

    @property
    def title(self) -> str:
        family = "Logistic" if self.success else "Cumulative-logit"
        return f"{family} {'mixed model of trial data' if self.random else 'regression'}"

    @property
    def _meaning(self) -> str:
        return f"{self.response} is {self.success}"

    @property
    def _typical(self) -> str:
        return f"a typical {' and '.join(self.uniform) or 'trial'}"

    def headline(self, effect: Tested) -> str:
        assert self.natural
        kind, natural = self.effects[0].kind, self.natural
        what = f"the probability that {self._meaning}" if self.success else "the mean rating"
        compared = natural.compared and " against ".join(number(x).text for x in natural.compared)
        ratio = "a ratio of odds ratios" if kind == "interaction" else "an odds ratio"
        return (
            f"{f'For {self._typical}, the' if self.random else 'The'} {kind} ({effect.name}) on "
            f"{what} is {interval(natural.effect)}{f': {compared}' if compared else ''}. That is "
            f"{ratio} of {interval(natural.odds_ratio)}, or {interval(effect, self.scale)}."
        )

    def effect_tables(self) -> Iterator[Block]:
        yield from super().effect_tables()
        rows: list[list[Cell]]
        if self.success:
            header = ["Condition", "Trials", "Observed", "Model: average", "Model: typical"]
            rows = [
                [c.condition, count(c.n), *(percent(p, 1) for p in shares)]
                for c in self.conditions
                for shares in [(c.mean, c.average[1], c.typical[1])]
            ]
            yield Table(f"How often {self._meaning}", header, rows)
            return
        rows = [[c.condition, *(percent(p, 1) for p in c.typical)] for c in self.conditions]
        caption = f"The probability of each rating{f', for {self._typical}' if self.random else ''}"
        yield Table(caption, ["Condition", *self.categories], rows)

    def parameter_tables(self) -> Iterator[Block]:
        if self.thresholds:
            rows: list[list[Cell]] = [[t.name, interval(t), number(t.sd)] for t in self.thresholds]
            yield Table("Thresholds", ["Between", f"{self.scale} [95% CI]", "SE"], rows)
        yield from super().parameter_tables()

    def data_section(self) -> Section:
        return Section("The data", list(self._data_blocks()), _DATA)

    def checks_section(self) -> Section:
        return Section("Checks", list(self._check_blocks()), _CHECKS)

    def _data_blocks(self) -> Iterator[Block]:
        labels, means = [c.condition for c in self.conditions], [c.mean for c in self.conditions]
        alt = "; ".join(f"{c.condition}: mean {number(c.mean)}" for c in self.conditions)
        yield Table(
            "Trials with each response",
            ["Condition", *self.categories, "Mean"],
            [[c.condition, *map(count, c.counts), number(c.mean)] for c in self.conditions],
        )
        if self.success:
            yield Figure(
                "conditions",
                "Each subject's proportion by condition. A circle's area counts the subjects who "
                "share it, and diamonds mark the proportion of all trials.",
                f"Proportions by subject. {alt}.",
                proportions(self.picture.by_subject, means, labels, self._meaning),
            )
        else:
            observed = np.array([np.divide(c.counts, c.n) for c in self.conditions])
            model = np.array([c.average for c in self.conditions])
            yield Figure(
                "conditions",
                "The ratings by condition (thick bars), and the model's average (thin bars).",
                f"Stacked bars of the ratings. {alt}.",
                ratings(observed, model, means, labels, self.categories),
            )
        if self.effect and (own := self.picture.own_effects):
            yield Figure(
                "own-effects",
                f"Each {' and each '.join(own)}'s own effect: {self.effect.name}.",
                f"Histograms of the effect by {' and by '.join(own)}.",
                own_effects(own, "proportion" if self.success else "rating points"),
            )

    def _check_blocks(self) -> Iterator[Block]:
        predicted, observed, margins = np.array(list(vars(self.calibration).values()))
        inside = f"{np.count_nonzero(np.abs(observed - predicted) <= margins)} of {len(margins)}"
        rows: list[tuple[str, Cell]] = [("Groups of trials as predicted", inside)]
        rows += [
            (f"{name.capitalize()}s with one response", count(n))
            for name, n in self.uniform.items()
        ]
        if shape := self.shape:
            test = f"χ²({shape.df}) = {number(shape.chi_square)}, {p_text(shape.p)}"
            rows.append(("Conditions differ by more than a shift", test))
        yield Quantities(rows)
        unit = "proportion" if self.success else "mean rating"
        yield Figure(
            "calibration",
            "Groups of trials against their prediction from all other trials, with a 95% band.",
            f"Observed against predicted {unit}: {inside} groups lie inside the band.",
            calibration(predicted, observed, margins, unit),
        )
