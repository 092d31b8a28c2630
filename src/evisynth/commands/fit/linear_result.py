"""The result of a linear model: its data, residuals and tests on means."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from evisynth.commands.fit.fit_result import Fit
from evisynth.commands.fit.result_parts import ByMeans, Condition, Extremes, Points
from evisynth.core.plain import NOT_IN_JSON
from evisynth.mixed.checks import Residuals
from evisynth.render.blocks import Block, Cell, Figure, Quantities, Section, Table
from evisynth.render.figures.trials import boxes, own_effects, residual_plots
from evisynth.render.numbers import count, fixed, number, p_value

_DATA = (
    "Look at the data before trusting a model of them. A few very long times, or a few subjects "
    "with very large effects, can carry a mean difference by themselves. The by-subject and "
    "by-item effects are plain differences of means, not the model's shrunken estimates."
)
_CHECKS = (
    "The model assumes normal residuals of equal spread. F1 and F2 test the subjects' and the "
    "items' means; minF′ combines them, and is a cautious stand-in for the mixed model."
)


@dataclass(frozen=True, kw_only=True)
class LinearResult(Fit):
    conditions: Sequence[Condition]
    by_means: Sequence[ByMeans]
    residuals: Residuals
    extremes: Extremes | None
    points: Points = field(metadata=NOT_IN_JSON)

    def data_section(self) -> Section:
        return Section("The data", list(self._data_blocks()), _DATA)

    def checks_section(self) -> Section:
        return Section("Checks", list(self._check_blocks()), _CHECKS)

    def _data_blocks(self) -> Iterator[Block]:
        points, unit = self.points, self.points.unit
        labels = {f"{c.condition} ({c.n:,} trials)": c for c in self.conditions}
        yield Quantities(
            [
                (
                    label,
                    f"mean {number(c.mean)}, median {number(c.median)}, SD {number(c.sd)} {unit}",
                )
                for label, c in labels.items()
            ]
        )
        yield Figure(
            "conditions",
            "Every trial by condition. Boxes span the middle half, and diamonds mark the means.",
            "Box plots. "
            + "; ".join(f"{c.condition}: median {number(c.median)}" for c in self.conditions),
            boxes(points.observed, points.cells.codes, points.cells.levels, unit),
        )
        if self.effect and self.by_means:
            last = self.by_means[-1]
            tests = {"subject": last.f1, "item": last.f2}
            if own := {
                name: list(t.effects.values()) for name, t in tests.items() if t and t.effects
            }:
                yield Figure(
                    "own-effects",
                    f"Each {' and each '.join(own)}'s own effect: {self.effect.name}.",
                    f"Histograms of the effect by {' and by '.join(own)}, in {last.scale}.",
                    own_effects(own, last.scale),
                )

    def _check_blocks(self) -> Iterator[Block]:
        shape, points = self.residuals, self.points
        spreads = ", ".join(f"{number(c.residual_sd)} {c.condition}" for c in self.conditions)
        skewness, kurtosis = fixed(shape.skewness, 2), fixed(shape.excess_kurtosis, 2)
        moments = f"skewness {skewness}, excess kurtosis {kurtosis}"
        tails = f"{shape.beyond_3_sd:,}, against {number(shape.expected_beyond_3_sd, 2)} if normal"
        yield Quantities(
            [("Residuals", moments), ("Beyond 3 SD", tails), ("SD by condition", spreads)]
        )
        yield Figure(
            "residuals",
            "Residuals against a normal distribution, and against the fitted values.",
            f"A normal quantile plot and a scatter plot of the residuals: {moments}.",
            residual_plots(points.fitted, points.residuals, self.scale),
        )
        rows: list[list[Cell]] = []
        for means in self.by_means:
            for name, one in (("F1, by subject", means.f1), ("F2, by item", means.f2)):
                if one:
                    name += f" ({one.left_out:,} lack a condition)" if one.left_out else ""
                    tested = [number(one.f), count(round(one.df)), p_value(one.p)]
                    rows.append([name, means.scale, number(one.difference), *tested])
            if both := means.min_f:
                rows.append(
                    ["minF′", means.scale, "", number(both.f), number(both.df), p_value(both.p)]
                )
        if rows:
            yield Table(
                "Tests on means", ["Test", "Scale", "Difference", "F(1, df)", "df", "p"], rows
            )
