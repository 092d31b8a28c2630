"""The scales that effects are measured on, and the natural units that people read them in."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any, Literal

from evisynth.core.errors import EvisynthError

MS = "ms"
LOG_MS = "log-ms"
LOG_ODDS = "log-odds"

type Counts = Literal["odds", "risk", "difference", "proportion", "rate", "rate-ratio"]


@dataclass(frozen=True)
class Natural:
    """A unit that readers think in. Each function takes a value and the baseline."""

    unit: str
    of: Callable[[float, float], float]
    back: Callable[[float, float], float]
    slope: Callable[[float, float], float]  # of `of`, for the delta method
    needs_baseline: bool = False
    lead: str = ""  # the words before a value, where the unit cannot follow it
    aliases: tuple[str, ...] = ()  # other names that it is given by
    limits: tuple[float, float] = (-math.inf, math.inf)  # its values lie strictly between

    def is_named(self, unit: str) -> bool:
        return _letters(unit) in map(_letters, (self.unit, *self.aliases))


@dataclass(frozen=True)
class Scale:
    """All that is known about a scale. Of a unit that is not in `SCALES`, only the name is."""

    name: str
    natural: Natural | None = None
    mild_sd: float | None = None  # of a mildly informative prior: a medium effect
    largest: float = math.inf  # a larger difference is in some other unit
    smallest: float = 0.0  # and so is a predicted range that stays below this
    is_time: bool = False
    is_log: bool = False
    is_ratio: bool = False  # of two groups' odds, risks, hazards, rates or means
    counts: Counts | None = None  # what is made of counted events
    compares: bool = True  # two conditions or groups, and not one group's level or association
    has_null: bool = True  # 0 stands for no effect
    is_correlation: bool = False
    standardised_by: Literal["conditions", "change"] | None = None  # whose SD is the unit

    @staticmethod
    def of(name: str | None) -> "Scale":
        return SCALES.get(name or "") or Scale(name or "")

    @property
    def is_known(self) -> bool:
        return self.name in SCALES

    @property
    def is_effect_size(self) -> bool:
        """It has a formula of its own, and is not a plain difference of two means."""
        return self.is_known and not self.is_time

    @property
    def is_experimental(self) -> bool:
        """Whether to speak of conditions, items and coding, and not of groups and participants."""
        return self.is_time or not self.is_known or self.standardised_by == "change"

    @property
    def is_log_time(self) -> bool:
        return self.is_time and self.is_log


def to_ms(difference: float, baseline: float) -> float:
    """A full difference in log-ms as ms, centred on a baseline reading time."""
    try:
        return 2 * baseline * math.sinh(difference / 2)
    except OverflowError:
        return math.copysign(math.inf, difference)


def to_log_ms(difference: float, baseline: float) -> float:
    """The inverse of `to_ms`."""
    return 2 * math.asinh(difference / (2 * baseline))


def _exp(x: float, _: float) -> float:
    return math.exp(x) if x < 709 else math.inf


def _expit(x: float, _: float) -> float:
    return 1 / (1 + _exp(-x, 0))


def _logged(unit: str, *aliases: str) -> Natural:
    lead = f"{'an' if unit[0] in 'aeiou' else 'a'} {unit} of"
    return Natural(unit, _exp, lambda x, _: math.log(x), _exp, False, lead, aliases, (0, math.inf))


def _ratio(name: str, natural: Natural, mild_sd: float, counts: Counts | None) -> Scale:
    return Scale(name, natural, mild_sd, is_log=True, is_ratio=True, counts=counts)


_ODDS = _logged("odds ratio", "ratio", "OR")
_HAZARDS = _logged("hazard ratio", "ratio", "HR")
_RATES = _logged("rate ratio", "ratio", "IRR")
_SPELT_OUT = {
    key: name
    for name, short in {
        "odds ratio": ["or"],
        "risk ratio": ["rr", "relativerisk"],
        "hazard ratio": ["hr"],
        "rate ratio": ["irr", "incidencerateratio"],
        "ratio of means": ["rom"],
        "ratio": [],
    }.items()
    for key in (name.replace(" ", ""), *short)
}
_ANY_RATIO = _logged("ratio", *_SPELT_OUT)
_R = Natural(
    "r",
    lambda x, _: math.tanh(x),
    lambda x, _: math.atanh(x),
    lambda x, _: 1 - math.tanh(x) ** 2,
    lead="a correlation of",
    aliases=("correlation",),
    limits=(-1, 1),
)
_PROPORTION = Natural(
    "proportion",
    _expit,
    lambda x, _: math.log(x / (1 - x)),
    lambda x, _: _expit(x, 0) * _expit(-x, 0),
    lead="a proportion of",
    aliases=("probability", "prevalence"),
    limits=(0, 1),
)
_ONE_GROUP: dict[str, Any] = {"mild_sd": 1.5, "is_log": True, "compares": False, "has_null": False}
_IN_MS = Natural(MS, to_ms, to_log_ms, lambda x, at: math.hypot(at, to_ms(x, at) / 2), True)

# The mild SD in log-ms is that of Vasishth (2023), and the one in ms the same at its 403 ms.
SCALES = {
    scale.name: scale
    for scale in (
        Scale(MS, mild_sd=40.0, smallest=1.0, is_time=True),
        Scale(LOG_MS, _IN_MS, mild_sd=0.1, largest=2.0, is_time=True, is_log=True),
        Scale("smd", mild_sd=0.5, standardised_by="conditions"),
        Scale("smd-change", mild_sd=0.5, standardised_by="change"),
        _ratio(LOG_ODDS, _ODDS, 1.0, "odds"),
        _ratio("log-ratio", _ANY_RATIO, 0.5, "risk"),
        _ratio("log-hazard", _HAZARDS, 0.5, None),
        _ratio("log-rate-ratio", _RATES, 0.5, "rate-ratio"),
        Scale("risk-difference", mild_sd=0.1, largest=1.0, counts="difference"),
        Scale("fisher-z", _R, mild_sd=0.3, is_correlation=True, compares=False),
        Scale("logit", _PROPORTION, counts="proportion", **_ONE_GROUP),
        Scale("log-rate", _logged("rate", "incidence rate"), counts="rate", **_ONE_GROUP),
    )
}


def scale_name(text: str) -> str:
    """A known scale in its usual spelling (`Log_ms` is `log-ms`); any other unit as typed."""
    if not text.strip():
        raise EvisynthError(f"The scale is empty. Name a unit, such as {', '.join(SCALES)}.")
    return next((s for s in SCALES if _letters(s) == _letters(text)), text.strip())


@cache
def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.casefold()))


def unit_name(text: str) -> str:
    """Like `scale_name`, with a ratio spelt out: `OR` is `odds ratio`."""
    return _SPELT_OUT.get(_letters(text)) or scale_name(text)


def scale_behind(unit: str) -> str | None:
    """The scale on which values in a natural unit are analysed: log-odds for `OR`."""
    scales = [s for s in SCALES.values() if s.natural and not s.is_time]
    scales.sort(key=lambda s: s.natural is _ANY_RATIO)  # it answers to the others' names too
    if _letters(unit) == _ANY_RATIO.unit:
        return scales[-1].name
    return next((s.name for s in scales if s.natural and s.natural.is_named(unit)), None)


def check_unit(unit: str, scale: str) -> None:
    """Refuses a unit that values on the scale cannot be given in."""
    if unit != scale:
        _natural_between(unit, scale, 1.0)


def convert(value: float, unit: str, scale: str, baseline: float | None) -> float:
    """A value given in `unit`, on `scale`. One of the two is the other's natural unit."""
    if unit == scale:
        return value
    natural = _natural_between(unit, scale, baseline)
    if natural.is_named(scale):
        return natural.of(value, baseline or math.nan)
    low, high = natural.limits
    if value <= low > -math.inf or value >= high < math.inf:
        within = f"above {low:g}" if math.isinf(high) else f"between {low:g} and {high:g}"
        raise EvisynthError(
            f"{natural.lead.capitalize()} {value:g} has no value in {scale}.", f"Give one {within}."
        )
    return natural.back(value, baseline or math.nan)


def convert_sd(sd: float, at: float, unit: str, scale: str, baseline: float | None) -> float:
    """The SD of a value near `at`, likewise, by the delta method."""
    if unit == scale:
        return sd
    natural = _natural_between(unit, scale, baseline)
    if natural.is_named(scale):
        return sd * natural.slope(at, baseline or math.nan)
    return sd / natural.slope(convert(at, unit, scale, baseline), baseline or math.nan)


@lru_cache(maxsize=256)  # a table converts thousands of values
def _natural_between(unit: str, scale: str, baseline: float | None) -> Natural:
    found = ((Scale.of(one).natural, other) for one, other in ((scale, unit), (unit, scale)))
    natural = next((n for n, other in found if n and n.is_named(other)), None)
    if natural is None:
        own = Scale.of(scale).natural
        raise EvisynthError(
            f"A value in {unit} cannot be converted to {scale}.",
            f"Give it in {scale}{f' or as {own.unit}' if own else ''}.",
        )
    if natural.needs_baseline and baseline is None:
        raise EvisynthError(
            f"Converting {unit} to {scale} needs a baseline reading time, and none is known.",
            "Give one in ms with {option}.",
            "baseline",
        )
    return natural
