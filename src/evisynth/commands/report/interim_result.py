"""The result of `interim`."""

import math
from dataclasses import dataclass, field
from typing import Literal

from evisynth.commands.common.result import Result
from evisynth.commands.plan.assumptions import Assumptions
from evisynth.commands.report.interim_record import TakenLook
from evisynth.core.estimate import Estimate
from evisynth.core.plain import NOT_IN_JSON
from evisynth.core.summary import Summary
from evisynth.planning.outcome import Look
from evisynth.render.blocks import Block, Cell, Figure, Quantities, Section, Table, Text
from evisynth.render.figures.power import looks_so_far
from evisynth.render.numbers import count, counted, number, p_value, percent

_FINDINGS = {
    "effect": "the data show an effect",
    "null": "the data support the null",
    "equivalence": "the effect is shown to lie within the bounds of equivalence",
    "futility": "a significant result has become unlikely (this bound is not binding)",
    "width": "the interval is as narrow as was planned",
    "verdict": "the verdict on the prediction is clear",
}
_EXPLANATION = (
    "Information is that of the trials in hand, as a share of the planned study's, under the "
    "registered standard deviations. It sets how much of alpha may have been spent, so a look may "
    "come early or late. A study that stops because its estimate is large tends to overestimate; "
    "the adjusted estimate and its 95% interval allow for that."
)


@dataclass(frozen=True, kw_only=True)
class Interim(Result):
    decision: Literal["stop", "continue"]
    reason: str | None  # None after a last look that shows nothing
    looks: tuple[TakenLook, ...]  # up to this one
    next_subjects: int | None
    effect: Summary  # as fitted
    adjusted: Summary | None  # after a stop
    stored: Estimate | None
    record: str
    analysis: str
    planned: tuple[Look, ...]
    assumptions: Assumptions
    about: str = field(metadata=NOT_IN_JSON)

    frame_key = "looks"

    @property
    def headline(self) -> str:
        look, units = self.looks[-1], self.assumptions.units
        at = (
            f"look {len(self.looks)}, with {counted(look.subjects, 'subject')} and "
            f"{percent(look.information)} of the information"
        )
        if self.adjusted is None:
            return (
                f"Continue: no boundary is reached at {at}. The next look is planned at "
                f"{self.next_subjects:,} subjects."
            )
        finding = _FINDINGS.get(
            self.reason or "", "the study is complete, and no boundary is reached"
        )
        return (
            f"Stop: {finding} at {at}. Adjusted for the stopping rule, the estimate is "
            f"{units.phrase(self.adjusted)}{units.at_baseline}."
        )

    def _cells(self, place: int, look: TakenLook) -> dict[str, Cell]:
        units = self.assumptions.units
        cells: dict[str, Cell] = {
            "Look": count(place),
            "Subjects": count(look.subjects),
            "Information": percent(look.information),
            f"Estimate ({units.plain_unit})": number(units.value(look.estimate)),
            "t" if look.df else "z": number(look.t),
        }
        if look.log_bf is not None:
            cells["Bayes factor"] = number(math.exp(min(look.log_bf, 700)))
        if look.alpha:
            cells |= {"p": p_value(look.p), "Alpha": number(look.alpha, 2)}
        ends = "complete" if look.is_final else "continue"
        return cells | {"Decision": f"stop for {look.reason}" if look.reason else ends}

    def view(self) -> Section:
        assumed = self.assumptions
        rows = [self._cells(place, look) for place, look in enumerate(self.looks, 1)]
        facts: list[tuple[str, Cell]] = [
            ("As fitted", assumed.units.phrase(self.effect)),
            ("Analysis", self.analysis),
            ("Rule", assumed.stopping_text() or ""),
            ("Record", self.record),
        ]
        blocks: list[Block] = [
            Text(self.headline),
            Table("Looks so far", list(rows[0]), [list(row.values()) for row in rows]),
            Quantities(facts),
        ]
        sign = -1 if assumed.effect.estimate < 0 else 1
        draw = looks_so_far(
            [(look.information, sign * look.t) for look in self.looks],
            [(look.information, look.z, look.futility_z) for look in self.planned],
        )
        caption = "The test statistic at each look, beside any boundaries as they were planned."
        blocks.append(Figure("interim", caption, self.headline, draw))
        return Section("Interim look", blocks, _EXPLANATION, about=self.about)
