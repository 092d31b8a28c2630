"""The result of `fit`."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from evisynth.commands.common.result import Analysis
from evisynth.commands.fit.bayes_result import Bayes, Comparison, bayes_section
from evisynth.commands.fit.result_parts import (
    Contrasted,
    InMs,
    RandomEffects,
    TermTest,
    Tested,
    Trimmed,
)
from evisynth.core.components import VarianceComponents
from evisynth.core.estimate import Estimate
from evisynth.core.scale import MS
from evisynth.mixed.likelihood_ratio import LikelihoodRatio
from evisynth.render.blocks import Block, Cell, Detail, Quantities, Section, Table, Text
from evisynth.render.numbers import count, counted, fixed, interval, number, p_text, p_value

_MODEL = (
    "A mixed model lets every subject and every item have its own level and its own effect, and "
    "estimates how much these vary. The interval is a 95% confidence interval on Satterthwaite's "
    "degrees of freedom. The effect is the full difference between the two conditions, averaged "
    "over the other factors and at the mean of any covariates."
)
_GROUPS = (
    "With one row for each subject, the model has no random effects and takes the groups to vary "
    "equally. For two groups, it is Student's t-test. The interval is a 95% confidence interval."
)
_SINGULAR = (
    "The fit is singular: at the best fit, a variance is 0 or some random effects are perfectly "
    "correlated. That is common, and the estimate and its SE stand. It means that these data say "
    "little about those terms, not that the terms are absent."
)


@dataclass(frozen=True, kw_only=True)
class Fit(Analysis):
    """A mixed model of trial data. Each outcome adds its own summaries and checks.

    `coefficients` and `random` are in the model's own coding. `effect`, `components`,
    `comparisons` and `variance_draws` are full differences, whatever that coding is.
    """

    formula: str
    outcome: str
    method: str
    scale: str
    n: int
    rows: int  # in the table, before --where and missing values
    criterion: float
    singular: bool
    converged: bool
    coefficients: Sequence[Tested]
    coding: Mapping[str, str]
    effect: Tested | None
    effects: Sequence[Contrasted]  # that one, then a factorial design's others
    cells: Sequence[Contrasted]
    natural_unit: str | None  # of their `natural`
    tests: Sequence[TermTest]  # type III
    exclusions: Sequence[str]
    random: Sequence[RandomEffects]
    components: VarianceComponents | None
    in_ms: InMs | None = None
    residual_sd: float | None = None
    trimmed: Trimmed | None = None
    likelihood_ratio: LikelihoodRatio | None = None
    bayes: Bayes | None = None
    comparisons: Sequence[Comparison] = ()
    variance_draws: Sequence[VarianceComponents] = ()
    stored: Estimate | None = None
    stored_scale: str | None = None

    frame_key = "coefficients"

    def view(self) -> Section:
        bayes = [bayes_section(self.bayes, self.comparisons)] if self.bayes else []
        model = [*self._fixed_blocks(), *self.parameter_tables()]
        model += [Text(_SINGULAR)] if self.singular else []
        return Section(
            self.title,
            [
                Text(self.headline(self.effect) if self.effect else self._overall()),
                Quantities(list(self._overview())),
                *bayes,
                *self.effect_tables(),
                Detail([self.data_section()]),
                Section(f"The {self.method} fit", model, self.explanation),
                Detail([self.checks_section()]),
            ],
        )

    @property
    def title(self) -> str:
        return "Mixed model of trial data" if self.random else "Comparison of groups"

    @property
    def explanation(self) -> str:
        return _MODEL if self.random else _GROUPS

    def effect_tables(self) -> Iterator[Block]:
        if len(self.effects) > 1:
            yield self._effects_table()

    @abstractmethod
    def data_section(self) -> Section:
        """What to look at before trusting the model."""

    @abstractmethod
    def checks_section(self) -> Section: ...

    def headline(self, effect: Tested) -> str:
        first, scaled = self.effects[0], interval(effect, self.scale)
        text = f"By {self.method}, the {first.kind} ({effect.name}) is"
        if self.in_ms is None or first.natural is None:
            return f"{text} {scaled}."
        at = (
            ""
            if first.kind == "interaction"
            else f" at a baseline of {number(self.in_ms.baseline)} ms"
        )
        return f"{text} {interval(first.natural, MS)}{at}, or {scaled}."

    def _overall(self) -> str:
        """Where no two conditions are singled out."""
        tests = (
            f"{t.term}, F({t.df1:g}, {number(t.df2)}) = {number(t.f)}, {p_text(t.p)}"
            for t in self.tests
        )
        return (
            f"The overall tests give: {'; '.join(tests)}."
            if self.tests
            else "There is no predictor."
        )

    def _sizes(self, rows: Sequence[Contrasted]) -> tuple[list[str], list[list[Cell]]]:
        """Headers and cells, in the natural unit where there is one and on the model's scale."""
        if all(one.natural for one in rows):
            headers = [f"{self.natural_unit} [95% CI]", self.scale]
            return headers, [[interval(one.natural or one), interval(one)] for one in rows]
        return [f"{self.scale} [95% CI]"], [[interval(one)] for one in rows]

    def _effects_table(self) -> Table:
        headers, sizes = self._sizes(self.effects)
        rows = [
            [e.name, e.kind, *own, p_value(e.p)] for e, own in zip(self.effects, sizes, strict=True)
        ]
        return Table("Effects", ["Effect", "Kind", *headers, "p"], rows)

    def _cells_table(self) -> Table:
        headers, sizes = self._sizes(self.cells)
        rows = [[cell.name, *own] for cell, own in zip(self.cells, sizes, strict=True)]
        return Table("The model's cell means", ["Cell", *headers], rows)

    def _overview(self) -> Iterator[tuple[str, Cell]]:
        yield "Model", self.formula
        rows = f" (of {self.rows:,} rows)" if self.rows != self.n else ""
        parts = [
            f"{counted(self.n, 'trial' if self.random else 'subject')}{rows}",
            *(f"{group.levels:,} × {group.group}" for group in self.random),
        ]
        source = ", ".join(Path(name).name for name in self.provenance.sources[:3])
        source += " and others" if self.provenance.sources[3:] else ""
        yield "Data", (f"{source}: " if source else "") + ", ".join(parts)
        if trimmed := self.trimmed:
            unit = MS if trimmed.in_ms else self.scale
            without = (
                f"{interval(trimmed.in_ms or trimmed.effect, unit)}, {p_text(trimmed.effect.p)}"
            )
            text = f"without the {counted(trimmed.n, 'trial')} beyond 3 SD, the effect is {without}"
            yield "Outliers", text if trimmed.n else "no trial is beyond 3 SD"
        if ratio := self.likelihood_ratio:
            other = ratio.smaller if ratio.larger == self.formula else ratio.larger
            cautious = " (cautious: a variance is tested at 0)" if ratio.at_boundary else ""
            yield "Compared with", other
            yield (
                "Likelihood ratio",
                f"χ²({ratio.df}) = {number(ratio.chi_square)}, {p_text(ratio.p)}{cautious}",
            )
        if self.singular:
            yield "Singular fit", "a variance is 0 or a correlation ±1; the estimate and SE stand"
        if self.stored:
            figures = (
                f"{number(self.stored.estimate)} {self.stored_scale}, SE {number(self.stored.se)}"
            )
            yield "Stored", f"{self.stored.study}: {figures}"

    def _fixed_blocks(self) -> Iterator[Block]:
        header = ["Term", f"{self.scale} [95% CI]", "SE", "df", "t", "p"]
        rows: list[list[Cell]] = [
            [c.name, interval(c), number(c.sd), number(c.df), number(c.t), p_value(c.p)]
            for c in self.coefficients
        ]
        if self.in_ms:
            header.append(MS)
            in_ms = {c.name: interval(c) for c in self.in_ms.coefficients}
            for row, c in zip(rows, self.coefficients, strict=True):
                row.append(in_ms.get(c.name, ""))
        yield Table("Fixed effects", header, rows)
        criterion = "REML criterion" if self.method == "REML" else "Deviance"
        yield Quantities([*self.coding.items(), (criterion, fixed(self.criterion, 2))])
        tests: list[list[Cell]] = [
            [t.term, number(t.f), count(round(t.df1)), number(t.df2), p_value(t.p)]
            for t in self.tests
        ]
        table = Table("Type III tests", ["Term", "F", "df", "Error df", "p"], tests)
        if tests:  # on 1 df, they only repeat the table above
            yield table if any(t.df1 > 1 for t in self.tests) else Detail([table])
        if self.cells:
            yield self._cells_table() if len(self.cells) > 2 else Detail([self._cells_table()])

    def parameter_tables(self) -> Iterator[Block]:
        rows: list[list[Cell]] = []
        for group in self.random:
            for i, (term, sd) in enumerate(zip(group.terms, group.sds, strict=True)):
                found = [fixed(r, 2).text for r in group.correlations[i][:i] if r is not None]
                rows.append([group.group, term, number(sd) if sd else count(0), "  ".join(found)])
        if self.residual_sd:
            rows.append(["residual", "", number(self.residual_sd), ""])
        if rows:
            yield Table(
                "Random effects", ["Group", "Term", "SD", "Correlation with those above"], rows
            )
