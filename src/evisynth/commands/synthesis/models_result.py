"""The result of `models`."""

import math
from dataclasses import dataclass, field

from evisynth.commands.common.result import Analysis
from evisynth.commands.common.units import Units
from evisynth.core.plain import NOT_IN_JSON
from evisynth.core.summary import Summary
from evisynth.evidence.rope import MEANINGS
from evisynth.render.blocks import Block, Cell, Detail, Figure, Section, Table, Text
from evisynth.render.figures.forest import axis_of
from evisynth.render.figures.predicted import Panel, Point, predicted_against_observed
from evisynth.render.numbers import bayes_factor, count, counted, fixed, number, percent, span

_EXPLANATION = (
    "Theories often agree on one effect and differ in their pattern across conditions. Each "
    "prediction gets a verdict against the pooled mean of the studies that it is about. The joint "
    "Bayes factor takes all of a model's predictions together, on the studies that every model "
    "predicts and none was tuned on, so that a model which allows nearly anything pays for it. "
    + " ".join(f"{letter} is {meaning}." for letter, meaning in MEANINGS.items())
)


@dataclass(frozen=True, slots=True)
class StudyTest:
    study: str
    predicted: tuple[float, float]
    observed: Summary

    @property
    def is_missed(self) -> bool:
        return self.observed.upper < self.predicted[0] or self.observed.lower > self.predicted[1]


@dataclass(frozen=True)
class Test:
    """One prediction, on the effect's scale. For one given study by study, their weighted mean."""

    model: str
    effect: str
    subset: str
    scale: str
    k: int
    predicted: tuple[float, float]
    mean: Summary
    verdict: str
    p_inside: float
    log_bf10: float | None  # None if the model was tuned on all of these studies
    studies: tuple[StudyTest, ...]
    units: Units = field(metadata=NOT_IN_JSON)


@dataclass(frozen=True)
class EffectEvidence:
    effect: str
    k: int
    weight: float  # below 1 where its participants serve another effect too
    log_bf10: dict[str, float]  # by model


@dataclass(frozen=True)
class JointEvidence:
    model: str
    k: int
    log_bf10: float
    log_bf_best: float


@dataclass(frozen=True)
class NextStudy:
    effect: str
    subset: str
    se: float
    chance_correct: float  # that the true model predicts this one study best
    expected_log_bf: float  # for the true model against a rival


@dataclass(frozen=True, kw_only=True)
class Models(Analysis):
    joint: tuple[JointEvidence, ...]  # the best first
    by_effect: tuple[EffectEvidence, ...]
    tests: tuple[Test, ...]
    next_study: tuple[NextStudy, ...]  # the most telling first

    frame_key = "tests"

    @property
    def headline(self) -> str:
        if not self.joint:
            return "No study is predicted by every model and untouched by tuning, so none is best."
        best, *rivals = self.joint
        text = f"On {counted(best.k, 'study', 'studies')}, {best.model} has a Bayes factor of "
        if rivals:
            text += f"{bayes_factor(-rivals[0].log_bf_best)} against its closest rival, "
            text += f"{rivals[0].model}, and of "
        text += f"{bayes_factor(best.log_bf10)} against no effect."
        if best.log_bf10 < 0:
            text += " So no model predicts them as well as no effect at all does."
        elif rivals and -rivals[0].log_bf_best < math.log(3):
            text += " That does not tell the two models apart."
        if len(self.next_study) > 1:
            first = self.next_study[0]
            where = "" if first.subset == "all" else f", where {first.subset}"
            text += f" The most telling next study would be of {first.effect}{where}."
        return text

    def view(self) -> Section:
        blocks: list[Block] = [Text(self.headline)]
        if self.joint:
            columns = ["Model", "BF against no effect", "BF against best"]
            rows: list[list[Cell]] = [
                [row.model, bayes_factor(row.log_bf10), bayes_factor(row.log_bf_best)]
                for row in self.joint
            ]
            blocks.append(Table("All predictions together", columns, rows))
        if self.tests:
            blocks += [*self._test_tables(), self._figure()]
        if self.next_study:
            columns = ["Effect", "Subset", "SE", "True model wins", "Typical BF"]
            rows = [
                [
                    s.effect,
                    s.subset,
                    number(s.se),
                    percent(s.chance_correct),
                    bayes_factor(s.expected_log_bf),
                ]
                for s in self.next_study
            ]
            blocks.append(Table("What one more study of typical size would tell", columns, rows))
        if len(self.by_effect) > 1:
            names = [row.model for row in self.joint]
            rows = [
                [
                    e.effect,
                    count(e.k),
                    fixed(e.weight, 2),
                    *(bayes_factor(e.log_bf10[n]) for n in names),
                ]
                for e in self.by_effect
            ]
            columns = ["Effect", "Studies", "Weight", *names]
            blocks.append(Detail([Table("Each effect's BF against no effect", columns, rows)]))
        return Section("Rival models", blocks, _EXPLANATION)

    def _grouped(self) -> dict[tuple[str, str], list[Test]]:
        groups: dict[tuple[str, str], list[Test]] = {}
        for test in self.tests:
            groups.setdefault((test.effect, test.units.plain_unit), []).append(test)
        return groups

    def _test_tables(self) -> list[Table]:
        def row(test: Test) -> list[Cell]:
            meaning = MEANINGS[test.verdict].split(":")[0]
            if test.studies:
                missed = sum(study.is_missed for study in test.studies)
                meaning = f"on average; {missed}/{len(test.studies)} miss"
            lower, upper = map(test.units.value, test.predicted)
            return [
                test.model,
                test.subset,
                count(test.k),
                span(lower, upper) if lower < upper else number(lower),
                test.units.cell(test.mean),
                f"{test.verdict}, {'no test (tuned)' if test.log_bf10 is None else meaning}",
                number(None) if test.log_bf10 is None else bayes_factor(test.log_bf10),
            ]

        columns = ["Model", "Subset", "Studies", "Predicted", "Observed", "Verdict", "BF10"]
        return [
            Table(f"{effect} ({unit})", columns, list(map(row, tests)))
            for (effect, unit), tests in self._grouped().items()
        ]

    def _figure(self) -> Figure:
        panels = []
        for (effect, _), tests in self._grouped().items():
            axis = axis_of(tests[0].units)
            if means := [t for t in tests if not t.studies]:
                points = [Point(t.model, t.subset, t.predicted, t.mean) for t in means]
                panels.append(Panel(effect, axis, points))
            # Single studies are far less precise, and would bury the means and each other.
            for test in (t for t in tests if t.studies):
                points = [Point(test.model, "", s.predicted, s.observed) for s in test.studies]
                panels.append(Panel(f"{effect}: {test.model}, study by study", axis, points))
        caption = (
            "Predicted against observed. Horizontal bars are predicted ranges, and vertical bars "
            "95% intervals of a subset's mean, or of a single study (rings). A prediction "
            "that is borne out lies on the diagonal."
        )
        return Figure("predicted", caption, self.headline, predicted_against_observed(panels))
