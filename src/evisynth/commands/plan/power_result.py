"""The result of `power`, and the tables and figures that `plan` shares with it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from evisynth.commands.common.result import Analysis
from evisynth.commands.plan import looks_result
from evisynth.commands.plan.assumptions import Assumptions, size_text
from evisynth.evidence.rope import MEANINGS
from evisynth.planning.outcome import Outcome
from evisynth.render.blocks import Block, Cell, Detail, Figure, Number, Section, Table, Text
from evisynth.render.figures import power as figures
from evisynth.render.figures.axis import Axis
from evisynth.render.numbers import count, number, percent

EXPLANATION = (
    "Power is the chance of a significant result, of either sign in a two-sided test, if the true "
    "effect is the central one. The effect is uncertain, so power is too; its range covers 95% of "
    "that. "
    "Assurance is the chance of a significant result in the expected direction, averaged over the "
    "effect. Among significant results, Type M is how many times too large the estimate is on "
    "average, and Type S the share with the wrong sign. Type I is the test's real rate of "
    "significant results when the effect is zero. Singular fits are normal, and are kept."
)


@dataclass(frozen=True)
class ZeroSlope:
    """The largest design again, with a plausible value for each slope SD of 0."""

    sd: Mapping[str, float]
    subjects: int
    items: int | None
    power: float


@dataclass(frozen=True, kw_only=True)
class Power(Analysis):
    assumptions: Assumptions
    designs: tuple[Outcome, ...]
    zero_slope: ZeroSlope | None

    frame_key = "designs"

    @property
    def headline(self) -> str:
        """The chances of the smallest design and of the largest."""
        assumed = self.assumptions
        ends = (
            pick(self.designs, key=lambda d: d.subjects * (d.items or 1)) for pick in (min, max)
        )
        said: list[str] = []
        for design in {(one.subjects, one.items): one for one in ends}.values():
            size = ("up to " if design.looks else "") + size_text(design.subjects, design.items)
            text = f"With {size}, power is {percent(design.power)}"
            if assumed.effect.sd:
                name = "assurance" if said else "the chance of success (assurance)"
                text += f" at the mean effect, and {name} is {percent(design.assurance)}"
            said.append(f"{text}.")
        return " ".join([*said, *assumed.provisos])

    def view(self) -> Section:
        assumed, designs = self.assumptions, self.designs
        blocks: list[Block] = [Text(self.headline), assumed.view(common_simulations(designs))]
        blocks += tables(assumed, designs, ("significance", "precision", "evidence", "looks"))
        if row := self.zero_slope:
            size = size_text(row.subjects, row.items)
            blocks.append(
                Text(f"With {slopes_text(row.sd)}, {size} have power {percent(row.power, 1)}.")
            )
        title = "Power: an optimistic bound for a future study" if assumed.optimistic else "Power"
        return Section(title, [*blocks, *pictures(assumed, designs)], EXPLANATION)


def common_simulations(designs: Sequence[Outcome]) -> int:
    counts = {design.simulations for design in designs}
    return counts.pop() if len(counts) == 1 else 0


def slopes_text(sds: Mapping[str, float]) -> str:
    named = (f"{name.replace('_', ' ')} SD {number(value, 2)}" for name, value in sds.items())
    return " and ".join(named) + " instead of 0"


def _range(centre: float, lower: float, upper: float, decimals: int = 0) -> Number:
    text = f"{percent(centre, decimals)} [{percent(lower, decimals)}, {percent(upper, decimals)}]"
    return Number(text, (centre, lower, upper))


def _table(caption: str, designs: Sequence[Outcome], cells: Sequence[Mapping[str, Cell]]) -> Table:
    rows = [
        {"Subjects": count(design.subjects), "Items": count(design.items)} | dict(own)
        for design, own in zip(designs, cells, strict=True)
    ]
    columns = [name for name in rows[0] if name != "Items" or designs[0].items]
    return Table(caption, columns, [[row[name] for name in columns] for row in rows])


def _significance(assumed: Assumptions, design: Outcome) -> dict[str, Cell]:
    cells: dict[str, Cell] = {"Power": percent(design.power, 1)}
    if design.simulations:
        cells["MC error"] = percent(design.mc_error, 1)
    if assumed.uncertain:
        spread = design.power_distribution
        cells["Mean power [range]"] = _range(spread.estimate, spread.lower, spread.upper)
    cells["Assurance"] = percent(design.assurance, 1)
    if design.equivalence is not None:
        cells["Equivalence"] = percent(design.equivalence, 1)
    return cells | {
        "Type M": number(design.type_m),
        "Type S": percent(design.type_s, 1),
        "Type I": percent(design.type_i, 1),
    }


def _precision(assumed: Assumptions, design: Outcome) -> dict[str, Cell]:
    if design.width_in_ms is None:
        cells: dict[str, Cell] = {f"Width {assumed.scale or ''}".strip(): number(design.width)}
    else:
        cells = {"Width ms": number(design.width_in_ms)}
    if design.verdicts:
        cells["As narrow as prediction"] = percent(design.narrow_enough)
        cells |= {letter: percent(chance) for letter, chance in design.verdicts.items()}
    if design.simulations and design.items:
        cells["Singular"] = percent(design.singular_share)
        cells["Failed"] = count(design.failed)
    return cells


def _evidence_table(designs: Sequence[Outcome]) -> Table:
    rows = [
        (design, each, truth, evidence)
        for design in designs
        for each in design.bayes_factors or ()
        for truth, evidence in (("real", each.if_real), ("null", each.if_null))
    ]
    cells: list[dict[str, Cell]] = [
        {
            "Prior": each.prior,
            "Effect is": truth,
            "Strong": percent(evidence.strong),
            "Inconclusive": percent(evidence.inconclusive),
            "Misleading": percent(evidence.misleading),
            "MC error": percent(max(evidence.mc_errors.values()), 1),
        }
        for _, each, truth, evidence in rows
    ]
    first = rows[0][1]
    caption = (
        f"Evidence against a null of {first.null}: strong is a Bayes factor of {first.threshold:g} "
        f"or more for the truth ({first.simulations:,} experiments)"
    )
    return _table(caption, [row[0] for row in rows], cells)


def _errors_text(designs: Sequence[Outcome]) -> str:
    def largest(*names: str) -> float:
        errors = (design.mc_errors.get(name, 0.0) for design in designs for name in names)
        return max((error for error in errors if error > 0), default=0.0)

    parts = [
        f"assurance {percent(largest('assurance'), 1)}",
        f"Type M {number(largest('type_m'), 1)}",
        f"Type S and I {percent(largest('type_s', 'type_i'), 1)}",
        f"width {number(largest('width'), 1)} (on the effect's scale)",
    ]
    if designs[0].verdicts:
        parts.append(f"verdicts and narrowness {percent(largest(*MEANINGS, 'narrow_enough'), 1)}")
    return f"Monte Carlo errors are at most: {', '.join(parts)}."


def tables(assumed: Assumptions, designs: Sequence[Outcome], short: Sequence[str]) -> list[Block]:
    """`short` names the tables that belong to the short answer."""
    verdicts = " and the chance of each verdict" if designs[0].verdicts else ""
    found: dict[str, list[Block]] = {
        "significance": [
            _table("Significance", designs, [_significance(assumed, d) for d in designs])
        ],
        "precision": [
            _table(
                f"Median width of the 95% interval{verdicts}",
                designs,
                [_precision(assumed, design) for design in designs],
            )
        ],
    }
    if verdicts:
        key = " ".join(f"{letter} is {MEANINGS[letter]}." for letter in MEANINGS)
        found["precision"].append(Text(key))
    if any(design.bayes_factors for design in designs):
        found["evidence"] = [_evidence_table(designs)]
    if any(design.looks for design in designs):
        found["looks"] = [b for design in designs for b in looks_result.blocks(assumed, design)]
    if any(design.simulations for design in designs):
        found["errors"] = [Text(_errors_text(designs))]
    blocks: list[Block] = []
    for name, own in found.items():
        blocks += own if name in short else [Detail(own)]
    for design in designs:
        if 0 < design.simulations < 1000 and design.mc_error > 0.01:
            limits = " to ".join(percent(limit).text for limit in design.power_interval)
            size = size_text(design.subjects, design.items)
            blocks.append(Text(f"For {size}, the simulations only place power within {limits}."))
    return blocks


def pictures(
    assumed: Assumptions, designs: Sequence[Outcome], goal: float | None = None
) -> list[Figure]:
    """The figures that these designs allow, the most telling first."""
    points = [
        figures.Point(d.subjects, d.items, d.power, d.assurance, d.power_distribution, d.powers)
        for d in designs
    ]
    subjects, items = ({getattr(d, name) for d in designs} for name in ("subjects", "items"))
    weakest, strongest = (pick(designs, key=lambda d: d.power) for pick in (min, max))
    small, large = (size_text(d.subjects, d.items) for d in (weakest, strongest))
    reach = (
        f"Power is {percent(weakest.power)} with {small}, {percent(strongest.power)} with {large}."
    )
    found = []
    if len(designs) > 1:
        band = ", with a band for 95% of its uncertainty" if assumed.uncertain else ""
        draw = figures.curves(points, assumed.uncertain, goal)
        found.append(Figure("power", f"Power at the central effect{band}.", reach, draw))
    if len(subjects) > 1 and len(items) > 1:
        caption = "Power at the central effect (%), by subjects and items."
        found.append(Figure("power-map", caption, reach, figures.power_map(points)))
    if assumed.uncertain and len(designs) <= 12:
        caption = "How power is distributed, given what is not known. The dot marks its mean."
        found.append(Figure("power-distribution", caption, reach, figures.distributions(points)))
    if strongest.looks:
        return [looks_result.picture(strongest), *found]
    panels = [
        figures.Panel(
            f"{size_text(d.subjects, d.items)}: power {percent(d.power)}",
            d.examples.estimates,
            d.examples.half_widths,
            d.examples.thresholds,
        )
        for d in ([weakest] if weakest is strongest else [weakest, strongest])
    ]
    caption = (
        "Fifty simulated studies, with their 95% intervals. With low power, the significant "
        "estimates are the ones that overshoot the true effect (the solid line)."
    )
    alt = f"With {small}, significant estimates average {number(weakest.type_m, 2)} × the truth."
    axis = Axis(assumed.scale or "the effect's unit", assumed.baseline, assumed.units.plain_unit)
    draw = figures.repetitions(panels, assumed.effect.estimate, axis)
    return [*found, Figure("repetitions", caption, alt, draw)]
