"""The fields of an estimate, and what each may hold."""

import math
import re
from collections.abc import Callable, Iterable
from typing import Any

from evisynth.core.errors import EvisynthError
from evisynth.core.estimate import OWN_COLUMNS, Value
from evisynth.core.notation import parse_family
from evisynth.core.scale import unit_name
from evisynth.intake.cells import MISSING_TEXT, is_unreported, parse_number, tidy

MAX_TEXT = 10_000
LARGEST = 1e50

type _Rule = tuple[Callable[[float], bool], str]
_ANY: _Rule = (lambda x: abs(x) <= LARGEST, "a number between -1e50 and 1e50")
_POSITIVE: _Rule = (lambda x: 1e-50 <= x <= LARGEST, "a number above 0 (from 1e-50 to 1e50)")
_NOT_NEGATIVE: _Rule = (lambda x: 0 <= x <= LARGEST, "a number of 0 or more")
_SIZE: _Rule = (lambda x: 1 <= x <= 1e12, "a number from 1 to 1e12")
_DF: _Rule = (lambda x: x == 1 or 2 <= x <= 1e12, "the error df alone: 23 for F(1,23)")
_WHOLE: _Rule = (lambda x: 1 <= x <= 1e12 and x.is_integer(), "a whole number from 1 to 1e12")

_FIGURE_RULES: dict[str, _Rule] = {
    **dict.fromkeys(("estimate", "ci_lower", "ci_upper", "t", "z"), _ANY),
    **dict.fromkeys(("mean1", "mean2", "difference"), _ANY),
    **dict.fromkeys(("se", "variance", "sd_diff"), _POSITIVE),
    **dict.fromkeys(("sd1", "sd2", "se1", "se2"), _NOT_NEGATIVE),  # a group may be at the floor
    **dict.fromkeys(("f", "f1", "f2"), _NOT_NEGATIVE),
    **dict.fromkeys(("events1", "events2", "nonevents1", "nonevents2"), _NOT_NEGATIVE),
    **dict.fromkeys(("events", "nonevents"), _NOT_NEGATIVE),
    **dict.fromkeys(("time", "time1", "time2", "v", "se_log"), _POSITIVE),
    **dict.fromkeys(("iqr1", "iqr2"), _POSITIVE),
    **dict.fromkeys(("median1", "q25_1", "q75_1", "min1", "max1", "o_minus_e"), _ANY),
    **dict.fromkeys(("median2", "q25_2", "q75_2", "min2", "max2"), _ANY),
    "predictors": _WHOLE,
    **dict.fromkeys(("n", "n1", "n2"), _SIZE),
    **dict.fromkeys(("df", "f1_df", "f2_df"), _DF),
    "df_effect": (lambda x: x == 1, "1: only a test with one df is of a single difference"),
    "level": (lambda x: 0.1 <= x < 1 or 10 <= x < 100, "a level such as 95 or 0.9"),
    "tails": (lambda x: x in (1, 2), "1 or 2"),
    "r": (lambda x: -1 <= x <= 1, "a correlation from -1 to 1"),
}
_RULES: dict[str, _Rule] = _FIGURE_RULES | {
    "baseline": _POSITIVE,
    "subjects": _WHOLE,
    "items": _WHOLE,
    "conditions": _WHOLE,
    "trials": _POSITIVE,
    "coding": (lambda x: x in (0.5, 1), "1 for ±1 coding, or 0.5 for ±0.5 and for 0/1 coding"),
}

# What a paper prints. These are kept in `Estimate.reported`.
FIGURES = frozenset({*_FIGURE_RULES, "p", "prior", "unit"})
FAULTY = "faulty:"  # before a figure that is impossible, and was not needed
NUMBERS = frozenset(_RULES)
TEXTS = ("study", "paper", "citation", "sample", "location", "note", "excluded")
FLAGS = ("reversed", "imputed", "bound")
FIELDS = FIGURES | NUMBERS | {*TEXTS, *FLAGS, "design"}

YES = frozenset({"1", "yes", "y", "true", "t", "x", "wahr", "ja"})
NO = frozenset({"0", "no", "n", "false", "f", "falsch", "nein"})
_COUNTED = ("subjects", "items", "conditions")
_DESIGNS = {
    "within": re.compile(r"(?i)\s*(within|paired|repeated|cross.?over)(?!.*between)"),
    "between": re.compile(r"(?i)\s*(between|independent|parallel|unpaired)(?!.*within)"),
}
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")
_P = re.compile(r"p?\s*(<=|<|≤|>=|>|≥|=)?\s*(.*)", re.IGNORECASE | re.DOTALL)
_NUMBER_LIKE = re.compile(r"[-+−]?(?!0\d)[.,]?\d")  # 007 is a code, not a number


def text_value(value: object) -> str | None:
    """Text without stray spaces; None for none."""
    text = "" if value is None else tidy(str(value))
    if len(text) > MAX_TEXT:
        raise EvisynthError(f"the text is over the limit of {MAX_TEXT:,} characters.")
    if not text.isprintable() and _NOT_TEXT.search(text):
        raise EvisynthError(f"{text[:60]!a} holds bytes that are not text. Type it again.")
    return text or None


def number_value(name: str, value: object) -> float:
    """A number that a field may hold. Typed text may have a decimal comma."""
    number: float | None
    if isinstance(value, str):
        number = parse_number(value, None if "," in value else ".")
    else:
        try:
            number = None if isinstance(value, bool) else float(value)  # type: ignore[arg-type]
        except (TypeError, ValueError, OverflowError):
            number = None
    allowed, rule = _RULES[name]
    if number is None or not allowed(number):
        raise EvisynthError(f"{str(value).removesuffix('.0')[:60]} is not possible. Give {rule}.")
    return number / 100 if name == "level" and number > 1 else number + 0.0  # no -0.0


def are_plain(name: str, numbers: Iterable[float]) -> bool:
    """Whether the field takes each of these numbers just as it is."""
    return name not in (*_COUNTED, "level") and all(map(_RULES[name][0], numbers))


def _doubts(name: str, text: str) -> bool:
    """`?` under `reversed` does not say no."""
    return name in FLAGS and text.strip().casefold() in ("?", "unknown")


def _flag(value: object) -> bool:
    word = str(value).strip().casefold()
    if word not in YES | NO:
        raise EvisynthError(f"'{word[:60]}' is neither yes nor no. Write one of the two.")
    return word in YES


def _design(value: object) -> str:
    design = next((name for name, words in _DESIGNS.items() if words.match(str(value))), None)
    if design is None:
        raise EvisynthError(
            f"'{str(value)[:60]}' is neither within nor between. Write one of them."
        )
    return design


def _p_value(value: object) -> Value:
    """An exact p as a number, and a bounded one as text: "<0.05" or ">0.05"."""
    text = str(value).strip()
    if text.casefold().replace(".", "") == "ns":
        return ">0.05"
    relation, digits = _P.fullmatch(text).groups()  # type: ignore[union-attr]
    p = parse_number(digits, ",")
    if p is None or not 0 <= p <= 1:
        raise EvisynthError(f"'{text}' is not a p value. Write it like 0.03 or <0.05.")
    if relation in (None, "="):
        return p
    return f"{'<' if relation in ('<', '<=', '≤') else '>'}{p!r}"


def prior_of(text: object) -> tuple[float, ...]:
    return parse_family(str(text), "the prior", {"normal": ("mean", "sd")})[1]


def field_value(name: str, value: Any) -> Any:
    """A field's value, typed and checked; None where there is none."""
    if name in TEXTS:
        text = text_value(value)
        if name == "excluded" and str(text).casefold() in NO:  # a column of yes and no
            return None
        if name in ("paper", "sample", "excluded") and is_unreported(text or ""):
            return None
        return None if text in MISSING_TEXT and name != "study" else text
    if value is None or (
        isinstance(value, str) and is_unreported(value.strip()) and not _doubts(name, value)
    ):
        return None
    if name in FLAGS:
        return _flag(value)
    if name == "design":
        return _design(value)
    if name == "p":
        return _p_value(value)
    if name == "prior":
        return "normal({!r}, {!r})".format(*prior_of(value))
    if name == "unit":
        return unit_name(text_value(value) or "")
    if name == "coding" and isinstance(value, str):
        value = re.sub(r"^(±|\+/?-)", "", value.strip())
    number = number_value(name, value)
    return int(number) if name in _COUNTED else number


def moderator_name(name: object) -> str:
    text = text_value(name)
    if text is None or text in OWN_COLUMNS:
        raise EvisynthError(
            f"'{name}' cannot name a moderator: it is empty or names a field. Choose another."
        )
    return text


def looks_like_number(text: str) -> bool:
    return _NUMBER_LIKE.match(text) is not None


def moderator_value(value: object) -> Value | None:
    """A number where it is written as one, else text; None where it is missing."""
    if isinstance(value, float):
        return float(value) + 0.0 if math.isfinite(value) else None
    text = text_value(str(value).upper() if isinstance(value, bool) else value)
    if text is None or text in MISSING_TEXT:
        return None
    if "," in text or not looks_like_number(text):  # 1,2 may be a list
        return text
    try:
        number = parse_number(text)
    except EvisynthError:
        return text
    return number + 0.0 if number is not None and is_quantity(text, number) else text


def is_quantity(text: str, number: float) -> bool:
    """False for codes that a float would spoil: 007, or an id of twenty digits."""
    return looks_like_number(text) and not (text.isdigit() and number > 2**53)
