"""The result of `influence`."""

from dataclasses import dataclass, field

from evisynth.commands.common.result import Analysis
from evisynth.commands.common.units import Units
from evisynth.commands.synthesis.meta_view import MAX_ROWS_SHOWN
from evisynth.core.plain import NOT_IN_JSON
from evisynth.core.summary import Summary
from evisynth.render.blocks import Block, Cell, Detail, Rows, Section, Table, Text
from evisynth.render.figures import ladder
from evisynth.render.numbers import count, fixed, number, p_value

_MAX_SHOWN = 25
_EXPLANATION = (
    "Each row is the meta-analysis without one study. The shift is how far that moves the mean, "
    "as a share of half its 95% interval. Surprise is how far the study's estimate lies from what "
    "the other studies predict for it, as a normal deviate: about one study in twenty exceeds 2 by "
    "chance. A surprising study is worth checking for a slip in entry; it is no reason in itself "
    "to exclude it."
)


@dataclass(frozen=True, slots=True)
class StudyInfluence:
    """`mean` and `tau` are those of the fit without the study."""

    study: str
    row: int = field(metadata=NOT_IN_JSON)
    mean: Summary
    tau: float
    shift: float
    surprise: float  # the studentised residual
    p: float


@dataclass(frozen=True)
class Step:
    up_to: float
    k: int
    mean: Summary


@dataclass(frozen=True, kw_only=True)
class Influence(Analysis):
    scale: str
    baseline: float | None
    mean: Summary
    studies: tuple[StudyInfluence, ...]
    order: str | None
    cumulative: tuple[Step, ...]
    units: Units = field(metadata=NOT_IN_JSON)

    frame_key = "studies"

    def view(self) -> Section:
        units = self.units
        blocks: list[Block] = []
        if self.studies:
            blocks += self._left_out(units)
        if self.cumulative:
            labels = [f"{step.up_to:.15g}" for step in self.cumulative]
            caption = f"The mean as studies accumulate by {self.order}"
            rows: list[list[Cell]] = [
                [
                    label,
                    count(step.k),
                    units.cell(step.mean, self.mean),
                ]
                for label, step in zip(labels, self.cumulative, strict=True)
            ]
            blocks += [
                ladder.figure(
                    "cumulative",
                    f"{caption}.",
                    [
                        (f"up to {label} (k = {s.k})", s.mean)
                        for label, s in zip(labels, self.cumulative, strict=True)
                    ],
                    self.mean,
                    units,
                ),
                Table(
                    caption,
                    ["Up to", "Studies", f"Mean ({units.plain_unit})"],
                    rows,
                    forest=2,
                    null=units.null,
                    log_axis=units.log_axis,
                ),
            ]
        return Section("Influence of single studies", blocks, _EXPLANATION)

    def _left_out(self, units: Units) -> list[Block]:
        ranked = sorted(self.studies, key=lambda row: -abs(row.shift))
        odd = max(self.studies, key=lambda row: abs(row.surprise))
        lead = (
            f"Leaving out {ranked[0].study} moves the mean most, from {units.phrase(self.mean)} to "
            f"{units.phrase(ranked[0].mean)}{units.at_baseline}. The most surprising study, given "
            f"the others, is {odd.study} (z = {odd.surprise:z.1f})."
        )
        caption = "The mean without each study, the most influential first."
        if len(ranked) > _MAX_SHOWN:
            caption += f" The first {_MAX_SHOWN} of {len(ranked):,} are shown."

        def cells(row: StudyInfluence) -> list[Cell]:
            return [
                row.study,
                units.cell(row.mean, self.mean),
                number(row.tau),
                fixed(row.shift, 2),
                fixed(row.surprise, 2),
                p_value(row.p),
            ]

        columns = [
            "Left out",
            f"Mean ({units.plain_unit})",
            f"Tau ({self.scale})",
            "Shift",
            "Surprise",
            "p",
        ]
        shown = [(row.study, row.mean) for row in ranked[:_MAX_SHOWN]]
        table = Table("Each study left out", columns, Rows(self.studies, cells), of_studies=True)
        return [
            Text(lead),
            ladder.figure("leave-one-out", caption, shown, self.mean, units),
            table if len(ranked) <= MAX_ROWS_SHOWN else Detail([table]),
        ]
