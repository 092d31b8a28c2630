"""An estimate with its uncertainty."""

from dataclasses import dataclass

from evisynth.core.scale import LOG_MS, MS, convert, convert_sd

LEVEL = 0.95
TAILS = ((1 - LEVEL) / 2, (1 + LEVEL) / 2)
Z = 1.959963984540054  # the normal quantile at TAILS[1]


@dataclass(frozen=True, slots=True)
class Summary:
    """Posterior mean and SD, or an estimate and its SE, with the central 95% interval."""

    estimate: float
    sd: float
    lower: float
    upper: float

    @staticmethod
    def around(estimate: float, se: float, critical: float = Z) -> "Summary":
        estimate, se, reach = float(estimate), float(se), float(critical * se)
        return Summary(estimate, se, estimate - reach, estimate + reach)

    def converted(self, unit: str, scale: str, baseline: float | None) -> "Summary":
        """From `unit` to `scale`; the SD by the delta method."""
        if unit == scale:
            return self
        values = (self.estimate, self.lower, self.upper)
        estimate, lower, upper = (float(convert(x, unit, scale, baseline)) for x in values)
        sd = convert_sd(self.sd, self.estimate, unit, scale, baseline)
        return Summary(estimate, sd, lower, upper)

    def in_ms(self, baseline: float) -> "Summary":
        return self.converted(LOG_MS, MS, baseline)


@dataclass(frozen=True, slots=True)
class Coefficient(Summary):
    """A named summary, with degrees of freedom and a p value where the method has them."""

    name: str
    df: float | None = None
    p: float | None = None

    @staticmethod
    def of(
        name: str, summary: Summary, df: float | None = None, p: float | None = None
    ) -> "Coefficient":
        return Coefficient(summary.estimate, summary.sd, summary.lower, summary.upper, name, df, p)
