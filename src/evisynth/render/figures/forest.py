"""The forest plot: a labelled row for each study, or for very many a band of ranked bins."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from evisynth.core.summary import Summary
from evisynth.render.blocks import Number
from evisynth.render.drawing import RADIUS
from evisynth.render.figures.axis import Axis
from evisynth.render.figures.marks import Interval, Mark, Ring
from evisynth.render.figures.rows import Band, Row, RowPlot
from evisynth.render.figures.style import BLUE, ORANGE
from evisynth.render.numbers import percent, typical

MAX_LABELLED = 1000
BINS = 100
ESTIMATE = "Estimate [95%\N{NO-BREAK SPACE}interval]"
_CLIP_FROM = 15


class Units(Protocol):
    """How values on the scale of the analysis are shown."""

    @property
    def scale(self) -> str: ...
    @property
    def baseline(self) -> float | None: ...
    @property
    def plain_unit(self) -> str: ...
    def cell(self, summary: Summary, like: Summary | None = None) -> Number: ...


def axis_of(units: Units) -> Axis:
    return Axis(units.scale, units.baseline, units.plain_unit)


def estimate_header(units: Units) -> str:
    """A ratio, a correlation or a proportion is named, as journals do."""
    axis = axis_of(units)
    is_named = axis.natural and not axis.natural.needs_baseline
    return ESTIMATE.replace("Estimate", axis.title) if is_named else ESTIMATE


@dataclass(frozen=True, slots=True)
class Study:
    label: str
    observed: Summary
    shrunken: float | None
    weight: float  # its share of its group
    sizes: Sequence[str]  # one for each of the plot's `size_headers`


@dataclass(frozen=True)
class Group:
    """A subgroup, or with no name all the studies."""

    name: str
    studies: Sequence[Study]
    mean: Summary | None


@dataclass(frozen=True)
class Forest:
    groups: Sequence[Group]
    size_headers: Sequence[str]
    mean_label: str
    mean: Summary
    new_study: Summary | None
    remarks: Sequence[str]
    footnote: str
    units: Units
    predicted: tuple[float, float] | None
    limits: tuple[float, float] | None

    def plot(self) -> RowPlot:
        studies = [study for group in self.groups for study in group.studies]
        is_labelled = len(studies) <= MAX_LABELLED
        like = typical(study.observed for study in studies[:500])
        blank = [""] * len(self.size_headers) if is_labelled else []

        def summary_row(label: str, summary: Summary, mark: Mark, space: float) -> Row:
            value = self.units.cell(summary, self.mean).text
            return Row(
                label, [mark], blank, ["", value] if is_labelled else [value], "summary", space
            )

        rows: list[Row] = []
        for group in self.groups:
            if group.name:
                rows.append(Row(group.name, kind="heading", space=6 if rows else 0))
            rows += self._study_rows(group, like) if is_labelled else _bins(group)
            if group.mean:
                rows.append(
                    summary_row("Subgroup mean", group.mean, Interval(group.mean, "diamond", 4), 0)
                )
        rows.append(summary_row(self.mean_label, self.mean, Interval(self.mean, "diamond", 6), 8))
        if self.new_study:
            rows.append(
                summary_row("New study", self.new_study, Interval(self.new_study, "bar"), 0)
            )
        values = ["Weight"] if is_labelled else []
        values.append(estimate_header(self.units))
        bands = [Band(*self.predicted, ORANGE)] if self.predicted else []
        return RowPlot(
            Row("Study", (), self.size_headers if is_labelled else (), values),
            rows,
            axis_of(self.units),
            self.limits or self._limits(studies),
            [*bands, Band(self.mean.estimate, self.mean.estimate, BLUE)],
            "\n".join([*self.remarks, self.footnote]),
        )

    def _study_rows(self, group: Group, like: Summary) -> Iterator[Row]:
        heaviest = max(study.weight for study in group.studies)
        for study in group.studies:
            size = max(1.5, 5 * (max(study.weight, 0) / heaviest) ** 0.5)  # its area is its weight
            marks: list[Mark] = [Interval(study.observed, "square", size)]
            if study.shrunken is not None:  # the smaller of the two lies on top
                marks.insert(1 if size > RADIUS else 0, Ring(study.shrunken))
            values = [percent(study.weight, 1).text, self.units.cell(study.observed, like).text]
            yield Row(study.label, marks, study.sizes, values)

    def _limits(self, studies: Sequence[Study]) -> tuple[float, float]:
        """Among many studies, a few wide intervals or far outliers must not squeeze the rest."""
        table = _table(studies)
        share = 0 if len(table) < _CLIP_FROM else 0.04
        ends = [np.quantile(table[:, 1], share), np.quantile(table[:, 2], 1 - share)]
        reach = (ends[1] - ends[0]) / 4 if share else np.inf
        near = table[(table[:, 0] >= ends[0] - reach) & (table[:, 0] <= ends[1] + reach), 0]
        ends += [near.min(), near.max()]
        pooled = [self.mean, self.new_study, *(group.mean for group in self.groups)]
        ends += [end for s in pooled if s for end in (s.lower, s.upper)]
        return padded([*ends, *(self.predicted or ())], axis_of(self.units))


def padded(values: Sequence[float], axis: Axis) -> tuple[float, float]:
    """Limits around the values, and around no effect."""
    shown = [*values, *([] if axis.null is None else [axis.null])]
    shown = [value for value in shown if np.isfinite(value)]
    margin = 0.04 * (max(shown) - min(shown)) or 1.0
    return float(min(shown) - margin), float(max(shown) + margin)


def _table(studies: Sequence[Study]) -> np.ndarray:
    return np.array([(s.observed.estimate, s.observed.lower, s.observed.upper) for s in studies])


def _bins(group: Group) -> Iterator[Row]:
    table = _table(group.studies)
    for part in np.array_split(table[np.argsort(table[:, 0])], min(BINS, len(table))):
        estimate, lower, upper = np.median(part, axis=0).tolist()
        yield Row("", [Interval(Summary(estimate, 0, lower, upper), "square", 1.2)])
