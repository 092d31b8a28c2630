"""An estimate with its uncertainty."""

from dataclasses import dataclass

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
        return Summary(estimate, se, estimate - critical * se, estimate + critical * se)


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
