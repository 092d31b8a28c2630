"""The result of `fit` for several regions, measures or experiments."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from evisynth.commands.common.result import Analysis
from evisynth.commands.fit.bayes_result import Comparison
from evisynth.commands.fit.fit_result import Fit
from evisynth.commands.fit.result_parts import Contrasted, InMs, TermTest, Tested, Trimmed
from evisynth.core.estimate import Estimate
from evisynth.core.notes import Note
from evisynth.core.plain import NOT_IN_JSON
from evisynth.mixed.likelihood_ratio import LikelihoodRatio
from evisynth.render.blocks import Block, Cell, Detail, Figure, Quantities, Section, Table, Text
from evisynth.render.figures.regions import Panel, Point, panels_figure
from evisynth.render.numbers import bayes_factor, count, counted, interval, p_value, span

_EXPLANATION = (
    "Each row is a mixed model of its own. Testing many regions or measures makes a small p likely "
    "somewhere, so each effect's p values are also adjusted over all the fits, by Holm's method. "
    "The 95% confidence intervals are not adjusted. Outliers are the trials whose residuals lie "
    "beyond 3 SD; nothing was trimmed from the main result."
)
_MAX_PANELS = 12
_MAX_LISTED = 4  # fits' exclusions


def labels(by: Mapping[str, str]) -> list[str]:
    return [f"{name} {value}" if value[:1].isdigit() else value for name, value in by.items()]


@dataclass(frozen=True, kw_only=True)
class Part:
    """One fit's main findings, or why it failed. In Python, `fit` has all the rest."""

    by: Mapping[str, str]
    measure: str | None
    effect: Tested | None = None
    p_adjusted: float | None = None
    adjusted: Mapping[str, float] = field(default_factory=dict)  # by the name of each effect
    error: str | None = None
    formula: str | None = None
    outcome: str | None = None
    scale: str | None = None
    natural_unit: str | None = None
    n: int | None = None
    exclusions: Sequence[str] = ()
    in_ms: InMs | None = None
    effects: Sequence[Contrasted] = ()
    cells: Sequence[Contrasted] = ()
    tests: Sequence[TermTest] = ()
    trimmed: Trimmed | None = None
    likelihood_ratio: LikelihoodRatio | None = None
    comparisons: Sequence[Comparison] = ()
    stored: Estimate | None = None
    notes: Sequence[str] = ()
    fit: Fit | None = field(default=None, metadata=NOT_IN_JSON)

    @staticmethod
    def of(by: Mapping[str, str], measure: str | None, fit: Fit) -> "Part":
        shared = {name: value for name, value in vars(fit).items() if name in Part.__annotations__}
        return Part(by=by, measure=measure, fit=fit, **shared)

    @property
    def label(self) -> str:
        return ", ".join([*filter(None, [self.measure]), *labels(self.by)])

    @property
    def p_values(self) -> dict[str, float]:
        """Of its effects, that of interest first; where none is defined, of its terms."""
        if self.effect:
            return {effect.name: effect.p or 0.0 for effect in self.effects}
        return {test.term: test.p for test in self.tests}

    def unit(self, one: Contrasted) -> str:
        return str(self.natural_unit if one.natural else self.scale)


@dataclass(frozen=True, kw_only=True)
class Fits(Analysis):
    """A mixed model for each region, measure or other part of an experiment."""

    fits: Sequence[Part]
    by: Sequence[str]
    every_effect: bool = field(metadata=NOT_IN_JSON)  # none was singled out

    frame_key = "fits"

    def _shown(self, part: Part) -> list[Contrasted]:
        others = [e for e in part.effects[1:] if self.every_effect and e.kind != "simple effect"]
        return [*part.effects[:1], *others] if part.effect else []

    def view(self) -> Section:
        if len(self.fits) == 1 and (only := self.fits[0].fit):
            return only.view()
        return Section("Mixed models of trial data", list(self._blocks()), _EXPLANATION)

    def _blocks(self) -> Iterator[Block]:
        done = [part for part in self.fits if part.fit]
        shown = {
            part.label: [e.name for e in self._shown(part)] or [*part.p_values] for part in done
        }
        names = list(dict.fromkeys(name for own in shown.values() for name in own))
        lines = []
        for name in names:
            clear = [part.label for part in done if part.adjusted.get(name, 1) < 0.05]
            lines.append((name, "; ".join(clear) or "none"))
        yield Text(f"Of {counted(len(done), 'fit')}, these have p < .05 after Holm's adjustment:")
        yield Quantities(lines)
        yield self._table(done, names)
        for part in self.fits:
            if part.error:
                failure = Note.of(part.error)
                yield Text(Note(f"{part.label} has no result. {failure.text}", failure.remedy))
        yield from self._figures([part for part in done if len(part.by) == len(self.by)])
        yield Quantities(list(self._overview(done)))
        own: dict[str, list[str]] = {}
        for part in done:
            for note in (note for note in part.notes if note not in self.notes):
                own.setdefault(Note.of(note).for_page(), []).append(part.label)
        if rows := [["; ".join(fits), note] for note, fits in own.items()]:
            yield Detail([Table("Notes on single fits", ["Fit", "Note"], rows)])

    def _table(self, done: Sequence[Part], names: Sequence[str]) -> Table:
        rows: list[dict[str, Cell]] = []
        for name in names:
            for part in (part for part in done if name in part.adjusted):
                row: dict[str, Cell] = {"Fit": part.label, "Effect": name, "Trials": count(part.n)}
                if effect := next((e for e in part.effects if e.name == name), None):
                    row["Estimate [95% CI]"] = interval(effect.natural or effect, part.unit(effect))
                row |= {"p": p_value(part.p_values[name]), "Holm": p_value(part.adjusted[name])}
                rows.append(row | (_beside(part) if name == next(iter(part.adjusted)) else {}))
        columns = [
            c
            for c in dict.fromkeys(c for row in rows for c in row)
            if c != "Effect" or len(names) > 1
        ]
        caption = f"The effect: {names[0]}" if len(names) == 1 else "Effects"
        return Table(caption, columns, [[row.get(c, "") for c in columns] for row in rows])

    def _overview(self, done: Sequence[Part]) -> Iterator[tuple[str, Cell]]:
        models: dict[str, list[str]] = {}
        responses: dict[str, None] = {}
        for part in done:
            response, _, terms = str(part.formula).partition("~")
            responses[f"{response}({part.outcome})"] = None
            models.setdefault(terms.strip(), []).append(part.label)
        usual, *others = sorted(models, key=lambda terms: -len(models[terms]))
        yield "Response", ", ".join(responses)
        yield "Model", usual
        for terms in others:
            yield "; ".join(models[terms]), terms
        left = {
            part.label: " ".join(own)
            for part in done
            if (own := [text for text in part.exclusions if text not in self.notes])
        }
        if len(left) <= _MAX_LISTED:
            yield from left.items()
        else:
            yield "Left out", f"{len(left)} fits lose rows, which the notes on single fits count"
        for part in done:
            if part.fit and not part.fit.converged:
                yield part.label, "The search for the best fit did not converge."
        if stored := [part.stored.study for part in done if part.stored]:
            yield "Stored", "; ".join(stored)

    def _figures(self, done: Sequence[Part]) -> Iterator[Figure]:
        """The last column runs along each panel; with measures alone, the effects or cells do."""
        effects: dict[tuple[str, str], list[Point]] = {}
        cells: dict[tuple[str, str], list[Point]] = {}
        for part in done:
            *outer, place = [*part.by.values()] or [""]
            title = ", ".join(
                filter(None, [part.measure, *labels(dict(zip(self.by, outer, strict=False)))])
            )
            for e in self._shown(part):
                key = (": ".join(filter(None, [title, e.name])) if self.by else title), part.unit(e)
                clear = part.adjusted[e.name] < 0.05
                effects.setdefault(key, []).append(
                    Point(place or e.name, "", e.natural or e, clear)
                )
            for c in part.cells:
                point = Point(place or c.name, c.name if self.by else "", c.natural or c, True)
                cells.setdefault((title, part.unit(c)), []).append(point)
        axis = self.by[-1] if self.by else ""
        places = list(dict.fromkeys(part.by[axis] for part in done if axis))
        for name, found, caption in (
            (
                "effects",
                effects,
                "Each effect with its 95% interval. Filled points have an adjusted p below .05.",
            ),
            ("cells", cells, "The models' means for each condition, with 95% intervals."),
        ):
            panels = [Panel(*key, points) for key, points in found.items()][:_MAX_PANELS]
            if panels:
                alt = "; ".join(
                    f"{p.place} {span(p.value.lower, p.value.upper)}" for p in panels[0].points[:20]
                )
                draw = panels_figure(panels, axis, places, name == "effects")
                yield Figure(name, caption, f"{caption} {alt}", draw)


def _beside(part: Part) -> dict[str, Cell]:
    """What else is known of the effect of interest."""
    found: dict[str, Cell] = {}
    if part.comparisons:
        first = part.comparisons[0]
        found |= {"BF10": bayes_factor(first.log_bf10), "Prior": first.prior}
    if part.likelihood_ratio:
        found["Likelihood-ratio p"] = p_value(part.likelihood_ratio.p)
    if part.trimmed:
        found["Without outliers"] = interval(part.trimmed.in_ms or part.trimmed.effect)
    return found
