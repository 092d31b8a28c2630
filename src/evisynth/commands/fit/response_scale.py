"""The unit of a model's response: declared, evident, or that of the effect which it is for."""

import re
from collections.abc import Mapping

import numpy as np

from evisynth.commands.fit.trials import Trials
from evisynth.core.arrays import Floats
from evisynth.core.errors import EvisynthError
from evisynth.core.notes import Note
from evisynth.core.scale import LOG_MS, MS, Scale, scale_name
from evisynth.design.formula import Formula, quoted
from evisynth.design.syntax import Node
from evisynth.intake.cells import name_key

_TIME = re.compile(
    r"(?<![a-z])((log|ln|raw|fp|rb|r|t)?rts?|ms|tft|ffd|sfd|gd|tt|rpd)(?![a-z])"
    r"|times?(?![a-z])|duration|latency|fixation"
)
EYE_MEASURE = re.compile(r"ffd|sfd|gd|fprt|rbrt|rpd|rrt|tft|trt|tt|gazeduration|gopast(time)?")
_OTHER_BASE = re.compile(r"log[._]?(10|2)(?!\d)", re.IGNORECASE)
_ROOT_OR_POWER = re.compile(r"sqrt|\^|\*\*", re.IGNORECASE)
_PLAUSIBLE_MS = (30, 30_000)  # for the median
_USUAL_LOG_MS = (4.5, 9)  # for the median: 90 ms to 8 s
_STANDARDISED_SD = (0.5, 2)
_MAX_CATEGORIES = 11


def mismatch(owner: str, scale: str, response: Node, known: str) -> EvisynthError:
    return EvisynthError(
        f"{owner} is in {scale}, and the response {response.text} {known}.",
        f"Fit a response in {scale} (log(rt) is log-ms and rt is ms), or, if it is one, add "
        f"`--scale {scale}`.",
    )


def _call(response: Node) -> str:
    return response.word if response.kind == "call" else ""


def wanted_scale(
    declared: str | None, owners: Mapping[str, str], formula: Formula | None
) -> str | None:
    """The one scale that --scale, the effects and the prior files all ask for, if any."""
    scales = ({} if declared is None else {"--scale": scale_name(declared)}) | dict(owners)
    owner, scale = next(iter(scales.items()), ("", None))
    for other, its in scales.items():
        if its != scale:
            raise EvisynthError(
                f"{other} is in {its}, and {owner} in {scale}. Use one scale throughout."
            )
    known = Scale.of(scale)
    if formula and scale and not known.is_log_time and _call(formula.response).startswith("log"):
        if declared is None:
            raise mismatch(owner, scale, formula.response, "is a logarithm")
        if known.is_time:
            raise _misfit(scale, f"{formula.response.text}, which is a logarithm")
    return scale


def _misfit(scale: str, response: str) -> EvisynthError:
    if Scale.of(scale).is_time:
        remedy = "It names the whole response's unit: ms for rt, and log-ms for its natural log."
    else:
        remedy = "Leave out --scale, and the effect is in the response's own unit."
    return EvisynthError(f"The scale {scale} does not fit {response}.", remedy)


def is_in_ms(times: Floats) -> bool:
    return bool(len(times) and _PLAUSIBLE_MS[0] <= np.median(times) <= _PLAUSIBLE_MS[1])


def is_in_log_ms(times: Floats) -> bool:
    """Seconds can have such a median too, but they spread far more widely around it."""
    times = times[np.isfinite(times)]
    low, median, high = np.quantile(times, [0.25, 0.5, 0.75]) if len(times) else (0, 0, 0)
    return bool(_USUAL_LOG_MS[0] < median < _USUAL_LOG_MS[1] and 0 < high - low < 0.18 * median)


def _is_on(scale: Scale, response: Node, values: Floats) -> bool:
    """Whether differences of these values can be on a known scale."""
    low, median, high = np.quantile(values, [0, 0.5, 1])
    if scale.is_log_time:  # about 5 ms to 20 minutes
        in_range = 1.5 < median < 14 and low > -100 and high < 100
        return bool(in_range and not _OTHER_BASE.search(response.text))
    if scale.is_time:
        return bool(values.std() > 3 and not _ROOT_OR_POWER.search(response.text))
    if scale.counts == "difference":
        return bool(low >= 0 and high <= 1)
    if scale.counts == "risk" and _call(response) == "log":
        return True  # a ratio of geometric means
    # Raw counts, proportions and ratings are on no such scale. What was converted has both signs.
    return bool(low < 0 < high < 20 and len(np.unique(values)) > _MAX_CATEGORIES)


def check_declared(name: str, response: Node, values: Floats) -> None:
    """Refuses a --scale that the response contradicts. Any response can be standardised."""
    scale = Scale.of(name)
    if scale.is_known and not scale.standardised_by and not _is_on(scale, response, values):
        limits = f"{values.min():.3g} to {values.max():.3g}"
        raise _misfit(name, f"{response.text}: a linear model of values from {limits} is not on it")


def could_be_in(name: str, response: Node, values: Floats) -> bool:
    """Whether a response with no evident unit may take that of its effect or prior."""
    scale = Scale.of(name)
    if scale.is_time:
        return not scale.is_log and is_in_ms(values) and _is_on(scale, response, values)
    if scale.standardised_by:
        return bool(_STANDARDISED_SD[0] < values.std() < _STANDARDISED_SD[1])
    return not scale.is_known or _is_on(scale, response, values)


def evident_scale(response: Node, trials: Trials) -> tuple[str | None, list[str]]:
    """ms or log-ms, where the response's name and size say so."""
    logged = response.kind == "call" and response.word == "log"
    inner = response.parts[0] if logged else response
    if inner.kind != "name":
        return None, []
    header = trials.header(inner.word)
    key, values = name_key(header), trials.numbers(inner.word)
    median = float(np.median(values))
    is_time, (low, high) = bool(_TIME.search(header.casefold())), _PLAUSIBLE_MS
    if low <= median <= high and (logged or is_time):
        remedy = "If it is not, name the response's unit with --scale."
        assumed = Note(f"{header} is taken to be in ms.", remedy, kind="assumed")
        return LOG_MS if logged else MS, [] if is_time else [assumed]
    is_named_log = re.match("log(?!10|2)|ln", key) and np.log(low) < median < np.log(high)
    is_log = is_named_log or (header == trials.usual("rt") and is_in_log_ms(values))
    if is_time and is_log and not logged:
        text = f"{header} is taken to be the natural log of a time in ms."
        remedy = f"If it is in seconds, write log(1000 * {quoted(inner.word)}) in a formula."
        return LOG_MS, [Note(text, "" if is_named_log else remedy, kind="assumed")]
    if is_time and logged and median < low:
        text = f"{header} has a median of {median:.3g}, too small for ms, so none are shown."
        remedy = (
            f"If it is in seconds, write log(1000 * {quoted(inner.word)}) and add `--scale log-ms`."
        )
        return None, [Note(text, "If it is a log already, take none." if is_log else remedy)]
    return None, []
