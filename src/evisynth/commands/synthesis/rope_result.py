"""The result of `rope`."""

from dataclasses import dataclass, field

from evisynth.commands.common.result import Analysis
from evisynth.commands.common.units import Units
from evisynth.core.distribution import Distribution
from evisynth.core.plain import NOT_IN_JSON
from evisynth.core.summary import Summary
from evisynth.evidence.rope import MEANINGS
from evisynth.render.blocks import Block, Cell, Detail, Figure, Rows, Section, Table, Text
from evisynth.render.figures import ridge
from evisynth.render.figures.rows import row_sheets
from evisynth.render.numbers import bayes_factor, interval, number, percent, span

_MAX_ROWS_SHOWN = 20
_EXPLANATION = (
    "A prediction is tested by asking where the 95% interval lies against the predicted range, "
    "the region of practical equivalence (ROPE). "
    + " ".join(f"{letter} is {meaning}." for letter, meaning in MEANINGS.items())
    + " Only E supports the prediction, and it takes precise data: an interval that merely "
    "includes the predicted values says little."
)


@dataclass(frozen=True)
class Judgement:
    verdict: str
    p_inside: float
    summary: Summary
    distribution: Distribution = field(metadata=NOT_IN_JSON, compare=False)


@dataclass(frozen=True)
class AdjustedJudgement:
    """Averaged over selective reporting, where the evidence for that calls for it."""

    log_bf_bias: float
    mean: Judgement
    new_study: Judgement


@dataclass(frozen=True, slots=True)
class StudyJudgement:
    study: str
    verdict: str
    p_inside: float
    summary: Summary
    baseline: float | None  # at which the range was converted for this study
    tuned_on: bool


@dataclass(frozen=True, kw_only=True)
class Rope(Analysis):
    model: str
    unit: str
    range: tuple[float, float]
    scale: str
    range_on_scale: tuple[float, float]
    baseline: float | None
    ratio: float
    mean: Judgement
    new_study: Judgement
    mean_without_tuned: Judgement | None
    adjusted: AdjustedJudgement | None
    studies: tuple[StudyJudgement, ...]
    bias_sentence: str = field(metadata=NOT_IN_JSON)
    samples: tuple[float, ...] = field(metadata=NOT_IN_JSON)
    units: Units = field(metadata=NOT_IN_JSON)

    frame_key = "studies"

    @property
    def headline(self) -> str:
        kind, detail = MEANINGS[self.mean.verdict].split(": ")
        against = f"{span(*self.range)} {self.unit}"
        if self._is_natural:
            given = f", or {against}" if self.unit == self.scale else ""
            against = self.units.ends(*self.range_on_scale) + given
        return (
            f"Against {against} ({self.model}), the verdict for the mean is "
            f"{self.mean.verdict}, {kind}: {detail}. The chance that the mean lies in the range "
            f"is {percent(self.mean.p_inside)}.{self.tuning_caveat}{self._bias_caveat}"
        )

    @property
    def _is_natural(self) -> bool:
        """Whether results are in the natural unit, whichever one the range was given in."""
        return self.units.converts and not self.units.baseline

    @property
    def _bias_caveat(self) -> str:
        if not (found := self.adjusted):
            return f" {self.bias_sentence}".rstrip()
        return (
            f" Selective reporting has a Bayes factor of {bayes_factor(found.log_bf_bias)}; "
            f"averaged over it, the verdict is {found.mean.verdict}."
        )

    @property
    def tuning_caveat(self) -> str:
        """A sentence with its leading space, if the model was tuned on any of the studies."""
        if not (tuned := sum(study.tuned_on for study in self.studies)):
            return ""
        lead = f" The model was tuned on {tuned:,} of these estimates"
        if rest := self.mean_without_tuned:
            return f"{lead}; on the others alone, the verdict is {rest.verdict}."
        return f"{lead}, so this is no test of it."

    def view(self) -> Section:
        pooled = {"Mean": self.mean, "New study": self.new_study}
        if self.mean_without_tuned:
            pooled["Mean without tuning studies"] = self.mean_without_tuned
        if found := self.adjusted:
            pooled["Mean, averaged over bias"] = found.mean
            pooled["New study, averaged over bias"] = found.new_study
        heading = f"Estimate ({self.units.plain_unit if self._is_natural else self.unit})"
        converted = (
            f"At a baseline of {number(self.baseline)} ms the range is "
            f"{span(*self.range_on_scale)} {self.scale}."
        )
        blocks: list[Block] = [
            Text(f"{self.headline} {converted}" if self.baseline else self.headline),
            Table(
                "",
                ["Pooled", heading, "Inside", "Verdict"],
                [
                    [
                        name,
                        self._cell(row.summary, self.baseline),
                        percent(row.p_inside),
                        f"{row.verdict}, {MEANINGS[row.verdict]}",
                    ]
                    for name, row in pooled.items()
                ],
            ),
            self._ridge(),
        ]
        columns = ["Study", heading, "Baseline (ms)", "Inside", "Verdict"]
        if not self.baseline:
            columns.remove("Baseline (ms)")
        rows = Rows(self.studies, self._study_row)
        studies = Table("Each study on its own", columns, rows, of_studies=True)
        blocks.append(studies if len(rows) <= _MAX_ROWS_SHOWN else Detail([studies]))
        return Section("Verdict on the prediction", blocks, _EXPLANATION)

    def _in_unit(self, summary: Summary, baseline: float | None) -> Summary:
        return summary.converted(self.scale, self.unit, baseline)

    def _cell(self, summary: Summary, baseline: float | None) -> Cell:
        if self._is_natural:
            return self.units.cell(summary)
        return interval(self._in_unit(summary, baseline), like=Summary(0, 0, *self.range))

    def _study_row(self, row: StudyJudgement) -> list[Cell]:
        meaning = "no test (tuned on it)" if row.tuned_on else MEANINGS[row.verdict].split(":")[0]
        return [
            row.study,
            self._cell(row.summary, row.baseline),
            *([number(row.baseline)] if self.baseline else []),
            percent(row.p_inside),
            f"{row.verdict}, {meaning}",
        ]

    def _ridge(self) -> Figure:
        def of_study(row: StudyJudgement) -> ridge.Ridge:
            normal = Distribution.normal(row.summary.estimate, row.summary.sd)
            verdict = f"{row.verdict}*" if row.tuned_on else row.verdict
            return ridge.Ridge(row.study, verdict, normal, row.baseline)

        ranked = sorted(
            self.studies, key=lambda row: self._in_unit(row.summary, row.baseline).estimate
        )
        shown = ridge.evenly_spaced(ranked)
        plot = ridge.Ridges(
            [of_study(row) for row in shown],
            [
                ridge.Ridge(name, row.verdict, row.distribution, self.baseline)
                for name, row in (("Mean", self.mean), ("New study", self.new_study))
            ],
            self.scale,
            self.unit,
            self.range,
            self.samples,
        )
        caption = (
            "What each study says on its own, ordered by its estimate, with its verdict on the "
            "right. Dashed lines mark the 95% interval of the mean."
        )
        if len(shown) < len(ranked):
            caption += (
                f" Of {len(ranked):,} studies, {len(shown)} are shown, evenly spaced by rank."
            )
        if any(row.tuned_on for row in shown):
            caption += " * The model was tuned on this study."
        alt = f"Ridge plot of the studies against the prediction. {self.headline}"
        return Figure("ridge", caption, alt, row_sheets(plot.plot))
