"""From the figures that a paper prints to an estimate and its SE."""

import math
from dataclasses import dataclass, replace
from decimal import Decimal

from evisynth.core.errors import EvisynthError
from evisynth.core.scale import Scale
from evisynth.core.student import critical_value
from evisynth.intake import effect_sizes as sizes
from evisynth.intake.counts import COUNTS, from_counts
from evisynth.intake.effect_sizes import Figures, MissingFiguresError, need
from evisynth.intake.fields import FIGURES, prior_of
from evisynth.intake.groups import uses_medians, with_means_and_sds

_SOURCES_OF_SE = (
    "Give se, a variance, an interval, t, z, F, F1 and F2, p, or SDs with the number of subjects."
)


@dataclass(frozen=True, slots=True)
class Derived:
    """Before any change of coding, direction or unit."""

    estimate: float
    se: float
    route: str  # what the SE came from
    bound: bool = False


@dataclass(frozen=True, slots=True)
class Statistic:
    """A test as the size of its t or z."""

    size: float
    name: str
    bound: bool = False  # the true size is larger


def rounding(value: float) -> float:
    """How far a printed figure may be from the true one: half a unit of its last digit."""
    exponent = int(Decimal(repr(float(value)).removesuffix(".0")).as_tuple().exponent)
    return 0.5 * 10.0**exponent


def statistics(figures: Figures) -> list[Statistic]:
    """Every test that gives an SE, the most trustworthy first."""
    found = []
    if "f1" in figures and "f2" in figures:
        # minF′ adds the two error variances, and so counts the trials' noise twice.
        f, name = min((figures[name], name.upper()) for name in ("f1", "f2"))
        found.append(Statistic(math.sqrt(f), f"the smaller F, {name} = {f:g}"))
    found += [Statistic(abs(figures[name]), name) for name in ("t", "z") if name in figures]
    if "f" in figures:
        found.append(Statistic(math.sqrt(figures["f"]), "F"))
    p = figures.get("p", ">")
    if not str(p).startswith(">") and (value := float(str(p).lstrip("<"))) > 0:
        found.append(Statistic(size_at(value, figures), "p", bound=isinstance(p, str)))
    return found


def size_at(p: float, figures: Figures) -> float:
    """The size of the t or z that has this p value."""
    df = figures.get("df")
    if df is None and figures.keys() & {"sd1", "sd_diff", "n2"} and figures.keys() & {"n", "n2"}:
        df = sizes.design_df(figures)
    return abs(critical_value(df or math.inf, p / figures.get("tails", 2)))


def interval_se(figures: Figures) -> float:
    lower, upper = need(figures, "ci_lower ci_upper", "an interval")
    if lower >= upper:
        raise EvisynthError(f"ci: {lower:g} is not below {upper:g}. Give the lower end first.")
    tail = (1 - figures.get("level", 0.95)) / 2
    return (upper - lower) / (2 * critical_value(figures.get("df", math.inf), tail))


def derive(figures: Figures, scale: str) -> Derived:
    """The estimate and SE, from the most direct of the figures."""
    if "se" in figures and "variance" in figures:
        _check_variance(figures["se"], figures["variance"])
    imputed, figures = uses_medians(figures), with_means_and_sds(figures)
    try:
        derived = _effect_size(figures, Scale.of(scale)) or _difference(figures, scale)
    except (ZeroDivisionError, OverflowError):
        raise EvisynthError("se: these figures imply an SD of 0. Check them, and r.") from None
    if imputed and "estimate" not in figures:
        derived = replace(derived, route=f"{derived.route}, with means and SDs from medians")
    return _without_prior(derived, figures["prior"]) if "prior" in figures else derived


def is_spare(figure: str, figures: Figures) -> bool:
    """Whether the estimate and SE come from others among the figures, whatever this one is."""
    given = figures.keys()
    if figure not in FIGURES or figure in ("estimate", "se", "variance", "se_log", "prior", "unit"):
        return False
    if "estimate" in given and given & {"se", "variance", "se_log"}:
        return True
    if "estimate" in given and {"ci_lower", "ci_upper"} <= given:
        return figure not in ("level", "df")
    counted = "estimate" not in given and given & COUNTS
    return bool(counted) and figure in ("t", "z", "f", "p", "df", "tails", "ci_lower", "ci_upper")


def _check_variance(se: float, variance: float) -> None:
    if abs(se * se - variance) <= 1e-4 * variance:
        return
    slack = rounding(variance)
    lowest, highest = math.sqrt(max(variance - slack, 0)), math.sqrt(variance + slack)
    if not lowest - rounding(se) < se < highest + rounding(se):
        raise EvisynthError(
            f"se, variance: an SE of {se:g} means a variance of {se * se:g}, not {variance:g}.",
            "Correct one, or leave one out.",
        )


def _stated_se(figures: Figures) -> tuple[float, str] | None:
    if "se" in figures:
        return figures["se"], "the SE"
    if "variance" in figures:
        return math.sqrt(figures["variance"]), "the variance"
    if "ci_lower" in figures or "ci_upper" in figures:
        kind = f"t({figures['df']:g})" if "df" in figures else "z"
        se = interval_se(figures)
        return se, f"the {100 * figures.get('level', 0.95):g}% interval, by {kind}"
    return None


def _effect_size(figures: Figures, scale: Scale) -> Derived | None:
    """An effect size by its own formula, where the figures call for one."""
    given = figures.keys()
    if "estimate" in given and given & {"se", "variance", "ci_lower", "ci_upper"}:
        return None
    if scale.standardised_by:
        return _standardised_difference(figures, scale.name)
    if scale.is_correlation and ("r" in given or ("n" in given and given & {"estimate", "t"})):
        (value, variance), route = sizes.fisher_z(figures), "n"
    elif scale.counts == "proportion" and {"estimate", "n"} <= given:
        value, route = figures["estimate"], "n"
        variance = (2 + 2 * math.cosh(value)) / figures["n"]  # 1 / (n p (1 - p))
    elif "estimate" in given:
        return None
    elif given & COUNTS and (counted := from_counts(figures, scale)):
        (value, variance), route = counted, "the counts"
    elif scale.counts == "risk" and given & {"mean1", "mean2"}:
        (value, variance), route = sizes.log_ratio_of_means(figures), "the SDs and n"
    else:
        return None
    return Derived(value, math.sqrt(max(variance, 0)), route)


def _standardised_difference(figures: Figures, scale: str) -> Derived | None:
    given, difference = figures.keys(), sizes.raw_difference(figures)
    test = next(iter(statistics(figures)), None)
    if "estimate" in given:
        if difference is None and given & {"sd1", "sd2", "sd_diff"}:
            raise EvisynthError(
                f"estimate: on the scale {scale} it is a d, which needs no SDs. "
                "Give a raw difference as difference, or give the two means."
            )
        if not given & {"n", "n2"} or (
            test and Scale.of(scale).standardised_by == "conditions" and not given & {"n2", "r"}
        ):
            return None
        d = figures["estimate"]
    elif test is None and difference is None:
        return None
    else:
        t = None
        if test is not None and not test.bound:
            direction = difference if difference is not None else figures.get("t", figures.get("z"))
            if direction is None:
                raise _no_direction(test.name)
            t = math.copysign(test.size, direction)
        if t and difference and is_paired(figures):
            r = _possible_correlation(figures, abs(difference / t), "t")
            figures = {"r": max(r, -1.0), **figures}
        d = sizes.cohens_d(figures, scale, t)
    g, variance = sizes.hedges_g(d, figures, scale)
    return Derived(g, math.sqrt(variance), f"n, for Hedges' g from d = {d:.5g}")


def _no_direction(name: str) -> EvisynthError:
    return MissingFiguresError(
        "estimate",
        f"missing. {name} alone has no direction or unit. "
        "Give the signed difference, or the two means.",
    )


def _difference(figures: Figures, scale: str) -> Derived:
    estimate, stated = figures.get("estimate"), _stated_se(figures)
    if estimate is None and not Scale.of(scale).is_effect_size:
        estimate = sizes.raw_difference(figures)
    if stated and not figures.keys() & {"se", "variance"}:
        lower, upper = figures["ci_lower"], figures["ci_upper"]
        estimate = (lower + upper) / 2 if estimate is None else estimate
        if not lower <= estimate <= upper:
            raise EvisynthError(
                f"ci: the estimate {estimate:g} lies outside [{lower:g}, {upper:g}]. "
                "Check their signs and units."
            )
    if estimate is None:
        if (tests := statistics(figures)) and not figures.keys() & {"t", "z"}:
            raise _no_direction(tests[0].name)
        raise MissingFiguresError(
            "estimate", f"missing. Give it in {scale}, or the figures behind it."
        )
    if stated:
        return Derived(estimate, *stated)
    return _from_test_or_spread(estimate, figures)


def _from_test_or_spread(estimate: float, figures: Figures) -> Derived:
    test = next((test for test in statistics(figures) if test.size and estimate), None)
    spread = figures.keys() & {"sd1", "sd2", "sd_diff"}
    enough = spread and (sizes.is_between(figures) or figures.keys() & {"r", "sd_diff"})
    if test and not (test.bound and enough):
        se = abs(estimate) / test.size
        if is_paired(figures):
            _possible_correlation(figures, se, test.name)
        return Derived(estimate, se, test.name, test.bound)
    if spread:
        return Derived(estimate, math.sqrt(sizes.difference_variance(figures)), "the SDs and n")
    if str(figures.get("p")).startswith(">"):
        problem = "missing, and a p above some level sets no upper limit to it"
    elif figures.get("p") == 0:
        raise EvisynthError("p: it is never exactly 0; write a printed .000 as <0.001.")
    elif statistics(figures):
        problem = "it cannot be recovered from a test when the estimate or the statistic is 0"
    elif figures.keys() & {"f1", "f2"}:
        problem = "missing, since f1 and f2 each need the other (a lone F goes in as f)"
    else:
        problem = "missing"
    raise MissingFiguresError("se", f"{problem}. {_SOURCES_OF_SE}")


def is_paired(figures: Figures) -> bool:
    """Whether both conditions' SDs are known for one group of subjects."""
    return {"sd1", "sd2", "n"} <= figures.keys() and not sizes.is_between(figures)


def _possible_correlation(figures: Figures, se: float, test: str) -> float:
    r = sizes.implied_correlation(figures, se * math.sqrt(figures["n"]))
    if r > 1.005:
        raise EvisynthError(
            f"{test}, sd1, sd2: together they imply a correlation of r = {r:.2f} between the "
            "conditions, which is impossible. Check them and n, or leave the SDs out."
        )
    return min(r, 1.0)


def _without_prior(posterior: Derived, prior: str) -> Derived:
    """Precisions add, so the data's is the posterior's less the prior's."""
    mean, sd = prior_of(prior)
    share = (posterior.se / sd) ** 2  # of the posterior's precision that is the prior's
    if share >= 1:
        raise EvisynthError(
            f"prior: the posterior SD {posterior.se:.3g} is not below the prior's {sd:g}, so the "
            "data's part cannot be recovered. Check that both are in the same unit and coding."
        )
    return replace(
        posterior,
        estimate=(posterior.estimate - share * mean) / (1 - share),
        se=posterior.se / math.sqrt(1 - share),
        route=f"{posterior.route}, with the prior divided out",
    )
