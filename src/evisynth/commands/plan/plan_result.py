"""The result of `plan`."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from evisynth.commands.common.result import Analysis
from evisynth.commands.plan import plan_text, power_result
from evisynth.commands.plan.assumptions import Assumptions
from evisynth.core.plain import NOT_IN_JSON
from evisynth.evidence.prior_cost import PriorCost
from evisynth.planning.goals import Target
from evisynth.planning.outcome import Outcome
from evisynth.render.blocks import Block, Cell, Detail, Number, Section, Table, Text
from evisynth.render.numbers import count, number

_TABLES = {"width": "precision", "verdict": "precision", "bf": "evidence"}  # that show each target


@dataclass(frozen=True)
class Alternative:
    """The answer under another assumption; the size that is searched is None if none is enough."""

    subjects: int | None
    items: int | None
    cost: float | None
    sd: Mapping[str, float] | None = None


@dataclass(frozen=True)
class Conventional:
    """The size for 80% power at the mean effect, and its real chance; None if none is enough."""

    subjects: int | None
    items: int | None
    assurance: float | None


@dataclass(frozen=True)
class Fallback:
    """A lower target or more items, where the target lies near the ceiling or beyond it."""

    target: Target
    subjects: int
    items: int | None
    cost: float | None
    design: Outcome


@dataclass(frozen=True)
class Narrowing:
    """The width of the pooled mean's 95% interval, now and as expected with the planned study."""

    now: float
    expected: float
    reduction: float
    now_in_ms: float | None
    expected_in_ms: float | None


@dataclass(frozen=True, kw_only=True)
class Plan(Analysis):
    target: Target
    searched: str  # "subjects", "items", "cost" or "nothing"
    reachable: bool
    subjects: int | None
    items: int | None
    achieved: float | None  # a chance, or for a width target the width
    mc_error: float | None
    ceiling: float  # with any number of the size that is searched
    ceiling_mc_error: float
    ceiling_formula: float  # the same, with known variances
    ceiling_any_design: float
    fewest_items: int | None  # that would put an unreachable target within reach
    fewest_subjects: int | None
    cost: float | None
    conventional: Conventional | None
    fallback: Fallback | None
    falls_back: bool  # the fallback is the design to run
    without_looks: Alternative | None  # the size of a study that is analysed once
    design: Outcome | None
    designs: tuple[Outcome, ...]  # around the answer
    alternatives: tuple[Alternative, ...]
    zero_slope: Alternative | None
    narrowing: Narrowing | None
    prior_cost: PriorCost | None  # of analysing the study with the default meta-analytic prior
    assumptions: Assumptions
    resolved: Mapping[str, object] = field(metadata=NOT_IN_JSON)  # defaults, as explicit options

    frame_key = "designs"

    @property
    def chosen(self) -> Outcome | None:
        """The design to run."""
        return self.fallback.design if self.fallback and self.falls_back else self.design

    @property
    def headline(self) -> str:
        """The answer, and beside it the conventional size with its real chance."""
        return plan_text.headline(self)

    @property
    def justification(self) -> str:
        """A sample-size justification, ready for a preregistration."""
        return plan_text.justification(self)

    def _trade_off(self) -> Table:
        def size(value: int | None) -> Cell:
            return count(value) if value else Number("not reachable", count(None).values)

        columns = ["Subjects", "Items"] if self.searched == "items" else ["Items", "Subjects"]
        if any(row.cost for row in self.alternatives):
            columns.append("Cost")
        cells: list[dict[str, Cell]] = [
            {"Subjects": size(row.subjects), "Items": size(row.items), "Cost": number(row.cost)}
            for row in self.alternatives
        ]
        rows = [[row[name] for name in columns] for row in cells]
        return Table(
            "Other ways to meet the target"
            if self.reachable or not self.fallback
            else "Other designs",
            columns,
            rows,
        )

    def view(self) -> Section:
        assumed = self.assumptions
        said = plan_text.consequences(self)
        rest: list[Block] = []
        blocks: list[Block] = [Text(self.headline)]
        if self.falls_back or self.fewest_items or self.fewest_subjects:
            rest.append(Text(plan_text.ceiling_text(self)))  # on its own, it stays a Note
        elif self.searched == plan_text.GIVEN:
            rest += [Text(plan_text.ceiling_text(self))] if self.reachable and self.items else []
        elif not self.reachable:
            blocks.append(Text(plan_text.ceiling_text(self)))
        elif self.achieved is not None:
            achieved = [
                f"That achieves {plan_text.value_text(self, self.achieved, self.mc_error)}."
            ]
            if self.items and self.target.name != "width":
                achieved.append(plan_text.ceiling_text(self))
            said = achieved + said
        blocks.append(assumed.view(power_result.common_simulations(self.designs)))
        if self.designs or self.fallback:
            instead = (
                [self.fallback.design]
                if self.fallback and self.fallback.design not in self.designs
                else []
            )
            table = _TABLES.get(self.target.name, "significance")
            blocks += power_result.tables(assumed, [*self.designs, *instead], [table, "looks"])
        rest += [Text(" ".join(said))] if said else []
        if self.alternatives:
            rest.append(self._trade_off())
        if self.designs:
            aim = self.fallback.target if self.fallback and self.falls_back else self.target
            goal = aim.value if self.target.name in ("power", "assurance") else None
            rest += power_result.pictures(assumed, self.designs, goal)
        rest.append(Section("For a preregistration", [Text(self.justification)]))
        return Section("Sample size", [*blocks, Detail(rest)], power_result.EXPLANATION)
