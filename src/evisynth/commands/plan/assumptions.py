"""What a design analysis assumed, in a table's words and in a preregistration's."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from evisynth.commands.common.units import Units
from evisynth.core.components import VarianceComponents
from evisynth.core.distribution import Distribution
from evisynth.core.plain import NOT_IN_JSON
from evisynth.core.summary import Summary
from evisynth.planning.outcome import Expectation
from evisynth.planning.stopping import Stopping
from evisynth.planning.study import Study
from evisynth.render.blocks import Quantities
from evisynth.render.numbers import counted, interval, number, percent, span

_FACTORIAL_EFFECTS = {
    "a": "the main effect of factor A",
    "b": "the main effect of factor B",
    "interaction": "the interaction (a difference of differences)",
}
_SPENDING = {"obrien-fleming": "O'Brien-Fleming", "pocock": "Pocock"}


@dataclass(frozen=True, kw_only=True)
class Assumptions:
    effect: Summary
    effect_in_ms: Summary | None
    natural: Mapping[str, object] | None  # the unit that readers think in, and the effect in it
    effect_origin: str
    optimistic: bool  # the effect is one study's own estimate
    transfer: str | None  # what is assumed in carrying the stored effect to this contrast
    bias_averaged: bool
    log_bf_bias: float | None
    bias_sentence: str = field(metadata=NOT_IN_JSON)
    scale: str | None
    baseline: float | None
    predicted_range: tuple[float, float] | None
    equivalence: tuple[float, float] | None
    outcome: str
    probabilities: tuple[float, ...] | None  # of each category, midway between the conditions
    design: str
    conditions: str
    contrast: tuple[float, ...]
    between: str | None
    lists: tuple[float, ...] | None
    missing: float
    sd: VarianceComponents | float | None  # where they vary, their root mean square
    sd_origin: str
    sd_varies: bool
    correlated: bool
    alpha: float | None  # None for the rule |t| > 2
    tails: int
    stopping: Stopping | None
    engine: str
    seed: int
    units: Units = field(metadata=NOT_IN_JSON, compare=False)
    study: Study = field(metadata=NOT_IN_JSON, compare=False)
    approximated: set[bool] = field(metadata=NOT_IN_JSON, compare=False)  # for some design or other

    @property
    def uncertain(self) -> bool:
        return self.effect.sd > 0 or self.sd_varies

    @property
    def provisos(self) -> list[str]:
        """What belongs beside any answer."""
        bias = self.bias_sentence.replace("This is", "The expected effect is", 1)
        return list(filter(None, [bias, self.transfer]))

    def effect_text(self) -> str:
        def shown(summary: Summary, unit: str) -> str:
            if self.effect.sd:
                return interval(summary, unit).text
            return f"{number(summary.estimate)} {unit}".strip()

        text = shown(self.effect, self.scale or "")
        if self.effect_in_ms is None:
            if not self.units.converts:
                return text
            plain = (
                self.units.phrase(self.effect)
                if self.effect.sd
                else self.units.amount(self.effect.estimate)
            )
            return f"{plain}, or {text}"
        return f"{text}, or {shown(self.effect_in_ms, 'ms')} at {number(self.baseline)} ms"

    def width_text(self, width: float, in_ms: float | None) -> str:
        text = f"{number(width)} {self.scale or ''}".strip()
        return text if in_ms is None else f"{number(in_ms)} ms ({text})"

    def design_text(self) -> str:
        parts = [self.study.design_text]
        layout = self.study.layout
        if layout.factorial and layout.factorial_effect:
            parts.append(f"testing {_FACTORIAL_EFFECTS[layout.factorial_effect]}")
        elif self.contrast != (1, -1):
            parts.append(f"testing the contrast ({', '.join(f'{w:zg}' for w in self.contrast)})")
        if self.study.response_text:
            parts.append(f"with {self.study.response_text}")
        if self.lists:
            parts.append(f"with subjects shared {':'.join(f'{share:g}' for share in self.lists)}")
        if self.missing:
            parts.append(f"with {100 * self.missing:g}% of trials missing at random")
        return ", ".join(parts)

    def sd_text(self) -> str:
        sd = self.sd
        if not isinstance(sd, VarianceComponents):
            return f"{sd or 0:.4g} {self.study.sd_meaning}"
        named = {name.replace("_", " "): value for name, value in sd.sds.items()}
        correlations = {"subject": sd.subject_correlation, "item": sd.item_correlation}
        named |= {f"{name} correlation": value for name, value in correlations.items() if value}
        text = ", ".join(f"{name} {number(value) if value else 0}" for name, value in named.items())
        return f"on average {text}" if self.sd_varies else text

    def size_text(self, subjects: int, items: int | None) -> str:
        """With whatever it takes to read the numbers rightly."""
        text, conditions = size_text(subjects, items), self.study.layout.conditions
        if self.study.has_groups:
            return f"{text} (two groups together)"
        return f"{text} in {conditions} conditions" if items and conditions > 2 else text

    def analysis_text(self) -> str:
        rule = "the rule |t| > 2"
        if self.alpha is not None:
            kind = "z" if self.engine == "formula" and self.sd else self.study.statistic
            rule = f"a two-sided {kind} test at {self.alpha:g}"
            if side := self.study.test.side:
                sign = "positive" if side > 0 else "negative"
                rule = f"a one-sided {kind} test at {self.alpha:g} for a {sign} effect"
        if self.equivalence:
            rule += (
                "; and two one-sided tests of equivalence within "
                f"{self.range_text(self.equivalence)}"
            )
        return f"{self.study.model_text}, and {rule}" if self.study.model_text else rule

    def range_text(self, limits: tuple[float, float]) -> str:
        plain = map(self.units.value, limits)
        return f"{span(*plain)} {self.units.plain_unit}".strip()

    def stopping_text(self) -> str | None:
        if (rule := self.stopping) is None:
            return None
        if rule.criterion == "bf":
            return (
                f"stop at a Bayes factor of {rule.value:g} or more, for the effect or for the null"
            )
        if rule.criterion == "width":
            width = rule.value or 0
            in_ms = Expectation(
                Distribution.point(self.effect.estimate), None, self.baseline
            ).width_in_ms(width)
            return f"stop at a 95% interval no wider than {self.width_text(width, in_ms)}"
        if rule.criterion == "verdict":
            return "stop at a 95% interval wholly inside or wholly outside the predicted range"
        text = (
            f"stop for significance{' or equivalence' if self.equivalence else ''}, with "
            "alpha spent "
            f"on information by the {_SPENDING[rule.spending or '']} type of function"
        )
        if rule.futility:
            text += (
                f"; stop for futility (non-binding) if the predictive chance of success is below "
                f"{100 * rule.futility:g}%"
            )
        return text

    def method_text(self, simulations: int) -> str:
        if self.engine == "formula" and self.sd:
            return "the known-variance formula, which is optimistic"
        if self.study.calculation and not self.stopping:
            return self.study.calculation
        if True in self.approximated:
            text = "a large-sample approximation to that analysis"
            if self.stopping:
                return f"simulating sequences of looks under {text} (seed {self.seed})"
            if False in self.approximated:
                text += f", and for the smallest designs by refitting it (seed {self.seed})"
            return text
        count = f"{simulations:,} " if simulations else ""
        what = (
            f"and refitting {count}experiments"
            if not self.study.calculation
            else f"{count}sequences"
        )
        return f"simulating {what} for each design (seed {self.seed})"

    def view(self, simulations: int) -> Quantities:
        rows = {
            "Effect": f"{self.effect_text()} ({self.effect_origin})",
            "Prediction": self.predicted_range and self.range_text(self.predicted_range),
            "Design": self.design_text(),
            "SDs": self.sd and f"{self.sd_text()} ({self.sd_origin})",
            "Analysis": self.analysis_text(),
            "At each look": self.stopping_text(),
            "Method": self.method_text(simulations),
        }
        return Quantities([(name, str(text)) for name, text in rows.items() if text])


def size_text(subjects: int, items: int | None) -> str:
    return counted(subjects, "subject") + (f" and {counted(items, 'item')}" if items else "")


def with_error(share: float, mc_error: float | None) -> str:
    """A chance, with its Monte Carlo error if it has one."""
    text = percent(share, 1).text
    return f"{text} (Monte Carlo error {percent(mc_error, 1)})" if mc_error else text
